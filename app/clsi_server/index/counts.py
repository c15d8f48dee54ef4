"""From a batch's words to its terms, and how often each document holds each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clsi.arrays import from_arrays
from clsi.kernels.compiled import kernel
from clsi.kernels.primitives import lowest_bit
from clsi_server.arrays import Bytes, Floats, Ints, Offsets, frozen
from clsi_server.budget import spend
from clsi_server.index.batch import Batch
from clsi_server.index.phrases import Phrase, count_phrases
from clsi_server.index.postings import Counts, Forms, group_forms
from clsi_server.index.searchable import Searchable
from clsi_server.lazy import lazy
from clsi_server.strings import Strings
from clsi_server.text import PART, STOP, Analyser, split, terms_of

# Field weights make counts fractional. They are held as 16-bit sixteenths, whose sums are exact in any order.
COUNT_UNIT = 16
_LARGEST_COUNT = 2**16 - 1


@dataclass(frozen=True, eq=False)
class Lexicon:
    """The part of a model that turns words into counted terms."""

    analyser: Analyser
    searchable: Searchable
    phrases: tuple[Phrase, ...]  # terms that, standing in a row, add one more: a synonym's concept or a collocation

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
class Counted:
    """A batch under a lexicon."""

    terms: Strings  # sorted
    word_terms: Ints  # of each of the batch's words
    field_weights: Ints  # of each of the batch's fields, in sixteenths; 0 where it is not searched
    forms: Forms
    counts: Any  # CSR, documents by terms, in sixteenths. The basis is learnt from these, which omit parts of words.
    keyword_counts: Counts  # of each of its entries, with the parts
    held_forms: Bytes  # of each of its entries, the bits of the words counted
    lengths: Floats  # of each document: its words' weights, less stop words and joined words


def count_terms(batch: Batch, lexicon: Lexicon) -> Counted:
    phrases = lexicon.phrases
    of_words = terms_of(batch.words, lexicon.analyser)
    known = set(of_words.tolist() if phrases else ())
    # A dictionary of synonyms may be far larger than the batch.
    phrases = tuple(phrase for phrase in phrases if known.issuperset(phrase[0]))
    terms, places = Strings.concat([of_words, Strings.of([concept for _, concept in phrases])]).unique()
    word_terms = frozen(places[: len(batch.words)])
    weights = [lexicon.searchable.weight(field) for field in batch.fields.tolist()]
    field_weights = frozen(np.ceil(np.array(weights) * COUNT_UNIT).astype(np.int32))
    stop, joined = terms.starting_with(STOP), batch.joined_words()
    texts = batch.row_offsets, field_weights[batch.text_fields], batch.text_offsets, batch.tokens
    forms, parts = group_forms(word_terms, len(terms)), batch.words.starting_with(PART)
    kinds = _Kinds(parts.start, parts.stop, joined, stop.start, stop.stop)
    values, whole, held_forms, held, offsets, lengths = _count(*texts, word_terms, forms.bits, len(terms), kinds)
    if phrases:
        # An entry's two counts and its forms go through the sum as one number.
        both = _matrix(
            values.astype(np.int64) << 36 | whole.astype(np.int64) << 8 | held_forms, held, offsets, len(terms)
        )
        both += (2**36 + 2**8) * count_phrases(texts, word_terms, joined, terms, phrases).astype(np.int64)
        values, whole = (
            np.minimum(both.data >> shift & 2**28 - 1, _LARGEST_COUNT).astype(np.uint16) for shift in (36, 8)
        )
        held_forms, held, offsets = both.data.astype(np.uint8), both.indices, both.indptr
    counts = _matrix(whole, held, offsets, len(terms))
    return Counted(terms, word_terms, field_weights, forms, counts, values, held_forms, frozen(lengths))


def renumber_terms(counts: Any, numbers: Ints, size: int) -> Any:
    """The counts as float32 CSR over `size` terms. `numbers` ascends, but for -1 at each term to drop."""
    offsets, terms = counts.indptr.astype(np.int64), counts.indices.astype(np.int32, copy=False)
    return _matrix(*_renumber(offsets, frozen(terms), frozen(counts.data), frozen(numbers)), size)


def _matrix(values: NDArray[Any], terms: Ints, offsets: Offsets, size: int) -> Any:
    # scipy wants terms and offsets of one type.
    kind = np.int32 if offsets[-1] < 2**31 else np.int64
    matrix = from_arrays(values, terms.astype(kind, copy=False), offsets.astype(kind, copy=False), size)
    matrix.has_canonical_format = True
    return matrix


class _Kinds(NamedTuple):
    """Where a batch's parts of words and its plain words begin, and its stop words among the terms."""

    first_part: int
    end_part: int
    first_plain: int
    first_stop: int
    end_stop: int


@kernel
def _count(
    row_offsets: Offsets,
    text_weights: Ints,
    text_offsets: Offsets,
    tokens: Ints,
    word_terms: Ints,
    form_bits: Bytes,
    size: int,
    kinds: _Kinds,
) -> tuple[Counts, Counts, Bytes, Ints, Offsets, Floats]:
    counts, terms = np.empty(len(tokens), np.uint16), np.empty(len(tokens), np.int32)
    forms, seen_forms = np.empty(len(tokens), np.uint8), np.zeros(size, np.uint8)
    offsets, lengths = np.zeros(len(row_offsets), np.int64), np.empty(len(row_offsets) - 1, np.float32)
    whole, part_sums = np.empty(len(tokens), np.uint16), np.zeros(size, np.uint16)
    first_part, end_part, joined, first_stop, end_stop = kinds
    # Two levels of bits give a row's terms in order, with no sort.
    sums, seen, seen_blocks = (
        np.zeros(size, np.uint16),
        np.zeros(size // 64 + 1, np.int64),
        np.zeros(size // 4096 + 1, np.int64),
    )
    filled = 0
    for row in range(len(lengths)):
        length = 0
        for text in range(row_offsets[row], row_offsets[row + 1]):
            weight, plain_term = text_weights[text], -1
            for at in range(text_offsets[text], text_offsets[text + 1] if weight else 0):
                word = np.uint32(tokens[np.uint64(at)])
                term = np.uint32(word_terms[word])
                seen_forms[term] |= form_bits[word]
                if word >= joined:
                    plain_term = int(term)
                elif term == plain_term:  # Charlie's is one use of its stem, though it has two spellings.
                    continue
                elif first_part <= word < end_part:
                    part_sums[term] = min(np.int64(part_sums[term]) + weight, _LARGEST_COUNT)
                sums[term] = min(np.int64(sums[term]) + weight, _LARGEST_COUNT)
                seen[term >> 6] |= 1 << (term & 63)
                seen_blocks[term >> 12] |= 1 << ((term >> 6) & 63)
                length += weight * ((word >= joined) & ((term < first_stop) | (term >= end_stop)))
        for group in range(len(seen_blocks)):
            blocks, seen_blocks[group] = seen_blocks[group], 0
            while blocks:
                block = group * 64 + lowest_bit(blocks)
                bits, seen[block] = seen[block], 0
                while bits:
                    held = block * 64 + lowest_bit(bits)
                    whole[filled], part_sums[held] = sums[held] - part_sums[held], 0
                    terms[filled], counts[filled], sums[held] = held, sums[held], 0
                    forms[filled], seen_forms[held] = seen_forms[held], 0
                    filled += 1
                    bits &= bits - 1
                blocks &= blocks - 1
        offsets[row + 1], lengths[row] = filled, length / COUNT_UNIT
    return counts[:filled], whole[:filled], forms[:filled], terms[:filled], offsets, lengths


@kernel
def _renumber(offsets: Offsets, terms: Ints, counts: NDArray[np.uint16], numbers: Ints) -> tuple[Floats, Ints, Offsets]:
    values, kept = np.empty(len(terms) + 1, np.float32), np.empty(len(terms) + 1, np.int32)
    kept_offsets = np.zeros(len(offsets), np.int64)
    filled = 0
    for row in range(len(offsets) - 1):
        for at in range(offsets[row], offsets[row + 1]):
            number = numbers[np.uint32(terms[at])]
            kept[filled], values[filled] = number, counts[at] / COUNT_UNIT
            filled += (number >= 0) & (counts[at] > 0)
        kept_offsets[row + 1] = filled
    return values[:filled], kept[:filled], kept_offsets
