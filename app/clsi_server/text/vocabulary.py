"""The terms of a whole table of words.

Segments share most of their words, and stemming holds the GIL. So a process remembers the terms of the first words
that it meets, which include the common ones, in sorted tables that kernels search.
"""

from typing import NamedTuple

import numpy as np

from clsi_server.strings import Strings, locate
from clsi_server.text.analyser import Analyser

_WORDS_AT_ONCE = 20_000  # A word takes twenty times the memory as a Python string.
_FEWEST_WORDS = 1000  # Fewer are found sooner in a dict.
_MOST_KNOWN_BYTES = 4 << 20
_LEAST_GROWTH = 16  # The tables grow by at least one part in this many.
_MOST_RECENT = 8192


class _Known(NamedTuple):
    analyser: Analyser | None
    words: Strings  # sorted
    terms: Strings  # of each word


_NOTHING = _Known(None, Strings.of([]), Strings.of([]))
_known = _NOTHING  # only ever replaced whole, so threads need no lock
# The same for small writes, whose words are met again each time that their segments are merged.
_recent: tuple[Analyser | None, dict[bytes, bytes]] = None, {}


def terms_of(words: Strings, analyser: Analyser) -> Strings:
    """One term for each of the distinct, sorted words."""
    global _known
    if len(words) < _FEWEST_WORDS:
        return _of_few(words, analyser)
    known = _known
    if known.analyser != analyser:
        known = _NOTHING
    places = known.words.find(words)
    is_known, unknown = places >= 0, np.flatnonzero(places < 0)
    new_words = words.take(unknown)
    new_terms = _analysed(new_words, analyser)
    # Remembering copies both tables, which a few new words do not repay.
    fits = sum(map(_size, (known.words, known.terms, new_words, new_terms))) <= _MOST_KNOWN_BYTES
    if fits and len(new_words) * _LEAST_GROWTH > len(known.words):
        old, new = np.split(np.arange(len(known.words) + len(new_words)), [len(known.words)])
        order = np.insert(old, locate(*known.words.table, *new_words.table, False), new)
        all_words, all_terms = Strings.concat([known.words, new_words]), Strings.concat([known.terms, new_terms])
        _known = _Known(analyser, all_words.take(order), all_terms.take(order))
    order = np.where(is_known, np.cumsum(is_known) - 1 + len(unknown), np.cumsum(~is_known) - 1)
    return Strings.concat([new_terms, known.terms.take(places[is_known])]).take(order)


def _of_few(words: Strings, analyser: Analyser) -> Strings:
    global _recent
    owner, terms = _recent
    if owner != analyser or len(terms) > _MOST_RECENT:
        _recent = _, terms = analyser, {}
    spelt = words.pieces()
    new = [word for word in spelt if word not in terms]
    terms.update(zip(new, map(str.encode, analyser.terms(list(map(bytes.decode, new)))), strict=True))
    return Strings.of_bytes([terms[word] for word in spelt])


def _analysed(words: Strings, analyser: Analyser) -> Strings:
    if len(words) <= _WORDS_AT_ONCE:
        return Strings.of(analyser.terms(words.tolist()))
    blocks = np.array_split(np.arange(len(words)), len(words) // _WORDS_AT_ONCE + 1)
    return Strings.concat([_analysed(words.take(block), analyser) for block in blocks])


def _size(strings: Strings) -> int:
    return strings.data.nbytes + strings.offsets.nbytes
