"""The terms of a whole table of words.

Segments share most of their words, and stemming holds the GIL. So a process remembers the terms of the first words
that it meets, which include the common ones, in sorted tables that kernels search.
"""

from typing import NamedTuple

import numpy as np

from clsi_server.strings import Strings, locate
from clsi_server.text.analyser import Analyser

_WORDS_AT_ONCE = 20_000  # A word takes twenty times the memory as a Python string.
_FEWEST_WORDS = 1000  # Fewer are stemmed sooner than they are looked up.
_MOST_KNOWN_BYTES = 4 << 20


class _Known(NamedTuple):
    analyser: Analyser | None
    words: Strings  # sorted
    terms: Strings  # of each word


_NOTHING = _Known(None, Strings.of([]), Strings.of([]))
_known = _NOTHING  # only ever replaced whole, so threads need no lock


def terms_of(words: Strings, analyser: Analyser) -> Strings:
    """One term for each of the distinct, sorted words."""
    global _known
    if len(words) < _FEWEST_WORDS:
        return _analysed(words, analyser)
    known = _known
    if known.analyser != analyser:
        known = _NOTHING
    places = known.words.find(words)
    unknown = np.flatnonzero(places < 0)
    new_words = words.take(unknown)
    terms = Strings.concat([known.terms, _analysed(new_words, analyser)])
    places[unknown] = np.arange(len(known.words), len(terms))
    if len(unknown) and _size(known.words) + _size(new_words) + _size(terms) <= _MOST_KNOWN_BYTES:
        before = locate(*known.words.table, *new_words.table, False)
        order = np.insert(np.arange(len(known.words)), before, places[unknown])
        _known = _Known(analyser, Strings.concat([known.words, new_words]).take(order), terms.take(order))
    return terms.take(places)


def _analysed(words: Strings, analyser: Analyser) -> Strings:
    if len(words) <= _WORDS_AT_ONCE:
        return Strings.of(analyser.terms(words.tolist()))
    blocks = np.array_split(np.arange(len(words)), len(words) // _WORDS_AT_ONCE + 1)
    return Strings.concat([_analysed(words.take(block), analyser) for block in blocks])


def _size(strings: Strings) -> int:
    return strings.data.nbytes + strings.offsets.nbytes
