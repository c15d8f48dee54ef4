"""From a batch's words to its terms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import xxhash

from clsi.kernels.compiled import kernel
from clsi_server.arrays import Ints, frozen
from clsi_server.budget import spend
from clsi_server.index.counting_sort import run_offsets
from clsi_server.index.phrases import Phrase
from clsi_server.index.postings import Forms
from clsi_server.index.searchable import Searchable
from clsi_server.lazy import lazy
from clsi_server.strings import Strings
from clsi_server.text import Analyser, split, terms_of

# A term's first 14 words each have a bit of their own, and the rest share this one.
OWN_FORMS = 14
SHARED_FORM = 1 << OWN_FORMS


@dataclass(frozen=True, eq=False)
class Lexicon:
    """The part of a model that turns words into counted terms."""

    analyser: Analyser
    searchable: Searchable
    phrases: tuple[Phrase, ...]  # terms that, standing in a row, add one more: a synonym's concept or a collocation

    @lazy
    def digest(self) -> str:
        """The same for lexicons that give the same terms, and so the same postings, whatever their fields' weights."""
        return xxhash.xxh3_128_hexdigest(msgspec.msgpack.encode((self.analyser, self.phrases)))

    @lazy
    def _by_first(self) -> dict[str, list[Phrase]]:
        by_first: dict[str, list[Phrase]] = {}
        for phrase in self.phrases:
            by_first.setdefault(phrase[0][0], []).append(phrase)
        return by_first

    @lazy
    def synonym_words(self) -> Strings:
        """The synonyms of one word, sorted. A query may mean one that no document spells."""
        spend(20_000 * sum(map(len, self.analyser.synonyms)))
        entries = (split(entry) for group in self.analyser.synonyms for entry in group)
        return Strings.of(sorted({words[0].text for words in entries if len(words) == 1}))

    def begins_stop_word(self, prefix: str) -> bool:
        return len(self._stop_words.starting_with(prefix)) > 0

    @lazy
    def _stop_words(self) -> Strings:
        return Strings.of(sorted(self.analyser.stopped))

    def phrases_in(self, terms: Sequence[str]) -> Iterator[tuple[range, str]]:
        """The positions and the added term of each phrase in a query's run of terms."""
        if self.phrases:
            for start, first in enumerate(terms):
                for parts, concept in self._by_first.get(first, ()):
                    if tuple(terms[start : start + len(parts)]) == parts:
                        yield range(start, start + len(parts)), concept


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """A batch's words under a lexicon. The words of a term are its forms: `book`, `books` and `booking`."""

    terms: Strings  # sorted; stop words too
    word_terms: Ints  # of each of the batch's words
    form_offsets: Ints  # each term's run of `form_words`
    form_words: Ints  # descending within a term, so that plain words come before extra ones
    form_bits: Forms  # of each word


def build_vocabulary(words: Strings, lexicon: Lexicon) -> Vocabulary:
    of_words = terms_of(words, lexicon.analyser)
    if lexicon.phrases:
        # A dictionary of synonyms may be far larger than the batch.
        known = set(of_words.tolist())
        added = [concept for parts, concept in lexicon.phrases if known.issuperset(parts)]
        of_words = Strings.concat([of_words, Strings.of(added)])
    terms, places = of_words.unique()
    word_terms = frozen(places[: len(words)])
    return Vocabulary(terms, word_terms, *map(frozen, _group_forms(word_terms, len(terms))))


@kernel
def _group_forms(word_terms: Ints, terms: int) -> tuple[Any, ...]:
    offsets = run_offsets(word_terms, terms).astype(np.int32)
    following = offsets.copy()
    words, bits = np.empty(len(word_terms), np.int32), np.empty(len(word_terms), np.uint16)
    for word in range(len(word_terms) - 1, -1, -1):
        term = word_terms[word]
        words[following[term]], bits[word] = word, 1 << min(following[term] - offsets[term], OWN_FORMS)
        following[term] += 1
    return offsets, words, bits
