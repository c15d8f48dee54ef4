"""The searched words of some documents, laid end to end."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clsi_server.arrays import Ints, Mask, Offsets, copy_runs, frozen, joined, offsets_of
from clsi_server.budget import spend
from clsi_server.index import Segment, Snapshot
from clsi_server.index.originals import Original
from clsi_server.index.tables import merge_sorted
from clsi_server.lazy import lazy
from clsi_server.strings import Strings
from clsi_server.text import JOINED

# Finding how a word was written means parsing its document and splitting its text again.
_SPELLING_BYTES = 50_000
_SPELLINGS = 5
_USES_COMPARED = 16


@dataclass(frozen=True, eq=False)
class Reading:
    """A place is an index into `words`. Words are numbered through the segments' tables, one after another."""

    snapshot: Snapshot
    rows: Ints
    words: Ints
    texts: Offsets  # of each text read, its number in its batch
    text_offsets: Offsets  # each text's run of places
    row_texts: Offsets  # each row's run of texts
    cut: bool  # some document was read only in part

    @lazy
    def offsets(self) -> Offsets:
        """Each row's run of places."""
        return self.text_offsets[self.row_texts]

    def owners(self) -> Ints:
        """Of each place, an index into `rows`."""
        return np.repeat(np.arange(len(self.rows), dtype=np.int32), np.diff(self.offsets))

    def _looked_up(self, table: Callable[[Segment], NDArray[Any]]) -> NDArray[Any]:
        """Of each place, what its segment's table has for the word."""
        return joined([table(segment) for segment in self.snapshot.segments]).take(self.words)

    def basis_rows(self) -> Ints:
        """Of each place, its term in the space, or -1."""
        return self._looked_up(lambda segment: segment.basis_rows.take(segment.word_terms))

    def plain(self) -> Mask:
        """Which places hold a word that takes a position, as against a joined one."""
        return self._looked_up(lambda segment: np.arange(len(segment.word_terms)) >= segment.batch.joined_words())

    def shared_words(self) -> Ints:
        """Of each place, a number that rises with the word, and is the same in every segment."""
        tables = [segment.batch.words for segment in self.snapshot.segments]
        words = self.words.copy() if len(tables) == 1 else merge_sorted(tables)[1].take(self.words)
        # Case does not count here: a word that kept its capitals is the folded one before it.
        capitals = np.flatnonzero(self._looked_up(_are_capitals))
        words[capitals] = words[capitals - 1]
        return words

    def terms(self) -> tuple[Strings, Ints]:
        """The terms of all the segments, and of each place its term among them."""
        segments = self.snapshot.segments
        terms, numbers = merge_sorted([segment.terms for segment in segments])
        starts = accumulate((len(segment.terms) for segment in segments), initial=0)
        tables = [numbers[start:].take(segment.word_terms) for segment, start in zip(segments, starts, strict=False)]
        return terms, joined(tables).take(self.words)

    def spell(self, firsts: Offsets, lasts: Offsets) -> str:
        """How people write what stands from each first place to its last: the commonest form, in its usual case."""
        spread = slice(None, None, -(-len(firsts) // _USES_COMPARED))
        uses = list(zip(firsts[spread].tolist(), lasts[spread].tolist(), strict=True))
        forms = [" ".join(map(self._folded, dict.fromkeys(use))) for use in uses]
        commonest = max(forms, key=forms.count)
        spellings, spent = [], 0
        for first, last in [use for use, form in zip(uses, forms, strict=True) if form == commonest][:_SPELLINGS]:
            text = int(self.text_offsets.searchsorted(first, side="right")) - 1
            segment, row = self._document_of(text)
            size, start = len(segment.batch.bodies.view(row)), int(self.text_offsets[text])
            if spent + size <= _SPELLING_BYTES:
                spent += size
                written = Original(segment, row).written(int(self.texts[text]), first - start, last - start)
                spellings.append(" ".join(written.split()))
        # Capitals may be those of a title or a sentence's start. Small letters are the word's own.
        small = [spelling for spelling in spellings if spelling == spelling.lower()]
        return max(small or spellings, key=spellings.count, default=commonest)

    def _folded(self, place: int) -> str:
        word = int(self.words[place])
        for segment in self.snapshot.segments:
            if word < len(segment.word_terms):
                break
            word -= len(segment.word_terms)
        return segment.batch.words[word].removeprefix(JOINED)

    def _document_of(self, text: int) -> tuple[Segment, int]:
        return self.snapshot.locate(int(self.rows[self.row_texts.searchsorted(text, side="right") - 1]))


def _are_capitals(segment: Segment) -> Mask:
    words = segment.batch.words
    mask = np.zeros(len(words), np.bool_)
    mask[words.lower_bound(JOINED + "A") : words.lower_bound(JOINED + "[")] = True
    return mask


def read(snapshot: Snapshot, rows: Ints, most: int) -> Reading:
    """The rows in the order given, with no more than the first `most` words of each."""
    spend()
    owners, holders, texts, starts, lengths = _searched_texts(snapshot, rows)
    row_texts = offsets_of(np.bincount(owners, minlength=len(rows)))
    before = offsets_of(lengths)
    lengths = np.clip(most - (before[:-1] - before[row_texts[owners]]), 0, lengths)
    text_offsets = offsets_of(lengths)
    words = np.empty(text_offsets[-1], np.int32)
    first_words = offsets_of(np.array([len(segment.word_terms) for segment in snapshot.segments]))
    for holder in np.unique(holders).tolist():
        held = holders == holder
        copy_runs(snapshot.segments[holder].batch.tokens, starts[held], lengths[held], words, text_offsets[:-1][held])
    if holders.any():
        words += np.repeat(first_words[holders].astype(np.int32), lengths)
    return Reading(snapshot, rows, frozen(words), texts, text_offsets, row_texts, bool(len(words) < before[-1]))


def read_within(snapshot: Snapshot, rows: Ints, budget: int) -> Reading:
    """The rows, each with an equal share of a budget of words."""
    return read(snapshot, rows, budget // max(len(rows), 1))


def _searched_texts(snapshot: Snapshot, rows: Ints) -> Offsets:
    """(5, texts), by owner: the owner's index in `rows`, its segment, and the text's number, start and length there."""
    order = rows.argsort()
    parts = [np.empty((5, 0), np.int64)]
    for segment, local, where in snapshot.by_segment(rows[order]):
        batch = segment.batch
        firsts = batch.row_offsets[local]
        counts = batch.row_offsets[local + 1] - firsts
        texts = np.arange(counts.sum()) + np.repeat(firsts - offsets_of(counts)[:-1], counts)
        starts, holders = batch.text_offsets[texts], np.full(len(texts), snapshot.segments.index(segment))
        columns = [np.repeat(order[where], counts), holders, texts, starts, batch.text_offsets[texts + 1] - starts]
        parts.append(np.stack(columns)[:, segment.field_weights[batch.text_fields[texts]] > 0])
    table: Offsets = np.concatenate(parts, axis=1)
    return np.take(table, np.argsort(table[0], kind="stable"), axis=1)
