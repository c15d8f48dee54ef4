"""The searched words of some documents, as one sequence of tokens."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clsi_server.arrays import Ints, Mask, Offsets, copy_runs, joined, offsets_of, take_runs
from clsi_server.budget import spend
from clsi_server.explore.boilerplate import boilerplate_of
from clsi_server.explore.syllables import REACH, is_unspaced, whole_word
from clsi_server.index import Segment, Snapshot
from clsi_server.index.originals import Original
from clsi_server.index.tables import merge_sorted
from clsi_server.lazy import lazy
from clsi_server.strings import Strings
from clsi_server.text import JOINED, PART

# Finding how a word was written means parsing its document and splitting its text again.
_SPELLING_BYTES = 50_000
_SPELLINGS = 5
_USES_COMPARED = 16


@dataclass(frozen=True, eq=False)
class Tokens:
    """A position is an index into `words`. Word ids run on from one segment's table of words to the next."""

    snapshot: Snapshot
    rows: Ints
    words: Ints
    texts: Offsets  # each text's number in its row
    text_offsets: Offsets  # each text's run of positions
    row_texts: Offsets  # each row's run of texts
    cut: bool  # some document was read only in part

    @lazy
    def offsets(self) -> Offsets:
        """Each row's run of positions."""
        return self.text_offsets[self.row_texts]

    def documents(self) -> Ints:
        """For each position, its document, as an index into `rows`."""
        return np.repeat(np.arange(len(self.rows), dtype=np.int32), np.diff(self.offsets))

    def _looked_up(self, table: Callable[[Segment], NDArray[Any]]) -> NDArray[Any]:
        """For each position, what its segment's table has for the word."""
        return joined([table(segment) for segment in self.snapshot.segments]).take(self.words)

    def subject_terms(self) -> Ints:
        """For each position, its term in the space. It is -1 for none, for boilerplate, and for a part of a word."""
        boilerplate = boilerplate_of(self.snapshot).terms

        def of_words(segment: Segment) -> Ints:
            terms, parts = segment.basis_rows.take(segment.word_terms), segment.batch.words.starting_with(PART)
            terms[parts.start : parts.stop] = -1
            return terms

        terms = self._looked_up(of_words)
        return np.where(np.isin(terms, boilerplate), -1, terms)

    def plain(self) -> Mask:
        """Which positions hold a plain word, and not an extra one."""
        return self._looked_up(lambda segment: np.arange(len(segment.word_terms)) >= segment.batch.joined)

    def shared_words(self) -> Ints:
        """For each position, a number that rises with the word, and is the same in every segment."""
        tables = [segment.batch.words for segment in self.snapshot.segments]
        words = self.words.copy() if len(tables) == 1 else merge_sorted(tables)[1].take(self.words)
        # Case does not count here, nor do a word's parts: such tokens stand for the word that they follow.
        restated = np.flatnonzero(self._looked_up(_are_restated))
        follows_word = np.diff(restated, prepend=-1) > 1
        words[restated] = words[np.maximum.accumulate((restated - 1) * follows_word)]
        return words

    def terms(self) -> tuple[Strings, Ints]:
        """The terms of all the segments, and for each position its term among them."""
        segments = self.snapshot.segments
        terms, numbers = merge_sorted([segment.terms for segment in segments])
        starts = accumulate((len(segment.terms) for segment in segments), initial=0)
        tables = [numbers[start:].take(segment.word_terms) for segment, start in zip(segments, starts, strict=False)]
        return terms, joined(tables).take(self.words)

    def spell(self, firsts: Offsets, lasts: Offsets) -> str:
        """How people write what stands from each first position to its last: the commonest form, in its usual case.

        Syllables give their whole word, or nothing.
        """
        spread = slice(None, None, -(-len(firsts) // _USES_COMPARED))
        uses = list(zip(firsts[spread].tolist(), lasts[spread].tolist(), strict=True))
        forms = [" ".join(map(self._folded, dict.fromkeys(use))) for use in uses]
        commonest = max(forms, key=forms.count)
        uses = [use for use, form in zip(uses, forms, strict=True) if form == commonest]
        spellings = self._written(uses[:_SPELLINGS], 0)
        # Capitals may be those of a title or a sentence's start. Small letters are the word's own.
        small = [spelling for spelling in spellings if spelling == spelling.lower()]
        spelling = max(small or spellings, key=spellings.count, default=commonest)
        # Each syllable is two tokens: itself, and its pair with the one before.
        return whole_word(spelling, self._written(uses, 2 * REACH + 2)) if is_unspaced(spelling) else spelling

    def _written(self, uses: list[tuple[int, int]], margin: int) -> list[str]:
        """The text of each use, with so many more tokens on each side."""
        found, spent = [], 0
        for first, last in uses:
            text = int(self.text_offsets.searchsorted(first, side="right")) - 1
            segment, row = self._document_of(text)
            size, (start, end) = segment.batch.bodies.sizes.item(row), self.text_offsets[text : text + 2].tolist()
            if spent + size <= _SPELLING_BYTES:
                spent += size
                span = max(first - margin, start) - start, min(last + margin, end - 1) - start
                found.append(" ".join(Original(segment, row).written(int(self.texts[text]), *span).split()))
        return found

    def _folded(self, position: int) -> str:
        word = int(self.words[position])
        for segment in self.snapshot.segments:
            if word < len(segment.word_terms):
                break
            word -= len(segment.word_terms)
        return segment.batch.words[word].lstrip(JOINED + PART)

    def _document_of(self, text: int) -> tuple[Segment, int]:
        return self.snapshot.locate(int(self.rows[self.row_texts.searchsorted(text, side="right") - 1]))


def _are_restated(segment: Segment) -> Mask:
    """Which words are parts of another, or another with its capitals kept."""
    words = segment.batch.words
    mask, parts = np.zeros(len(words), np.bool_), words.starting_with(PART)
    mask[parts.start : parts.stop] = True
    mask[words.lower_bound(JOINED + "A") : words.lower_bound(JOINED + "[")] = True
    return mask


def read_tokens(snapshot: Snapshot, rows: Ints, most: int, left_out: Collection[str] = ()) -> Tokens:
    """The rows in the order given, with no more than the first `most` words of each, less some fields."""
    order, pieces, cut = rows.argsort(), [np.empty(0, np.int32)], False
    tables = [np.empty((3, 0), np.int64)]  # of each text: its row's index in `rows`, its number there, and its length
    first_words = dict(
        zip(
            snapshot.segments, accumulate((len(each.word_terms) for each in snapshot.segments), initial=0), strict=False
        )
    )
    for segment, local, where in snapshot.by_segment(rows[order]):
        done, wanted = where.start, segment.field_weights > 0
        unwanted = segment.batch.fields.find(Strings.of(list(left_out)))
        wanted[unwanted[unwanted >= 0]] = False
        for some, texts in segment.batch.forward.chunks(local):
            spend()
            read = np.flatnonzero(wanted[texts.text_fields] & ~segment.batch.are_numbers(texts))
            owners, whole = texts.row_offsets.searchsorted(read, "right") - 1, np.diff(texts.text_offsets)[read]
            before = offsets_of(whole)
            lengths = np.clip(most - (before[:-1] - before[owners.searchsorted(owners)]), 0, whole)
            places = offsets_of(lengths)
            words = np.empty(places[-1], np.int32)
            copy_runs(texts.tokens, texts.text_offsets[read], lengths, words, places[:-1])
            pieces.append(words + np.int32(first_words[segment]))
            tables.append(np.stack([order[done + owners], read - texts.row_offsets[owners], lengths]))
            done, cut = done + len(some), cut or len(words) < before[-1]
    documents, numbers, lengths = np.concatenate(tables, axis=1)
    by_document = np.argsort(documents, kind="stable")
    words, text_offsets = take_runs(np.concatenate(pieces), offsets_of(lengths), by_document)
    row_texts = offsets_of(np.bincount(documents, minlength=len(rows)))
    return Tokens(snapshot, rows, words, numbers[by_document], text_offsets, row_texts, bool(cut))


def read_tokens_within(snapshot: Snapshot, rows: Ints, budget: int) -> Tokens:
    """The rows without their fields of boilerplate, each with an equal share of a budget of words."""
    return read_tokens(snapshot, rows, budget // max(len(rows), 1), boilerplate_of(snapshot).fields)
