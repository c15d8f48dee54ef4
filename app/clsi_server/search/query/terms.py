"""Terms looked up in every segment of a snapshot, each as a column with its posting list."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np

from clsi_server.arrays import Ints, Mask, Offsets, frozen
from clsi_server.budget import OverBudget, spend, steps_left
from clsi_server.index import Snapshot
from clsi_server.index.packed import TYPED
from clsi_server.index.postings import BLOCK, WORD, Counts
from clsi_server.search.retrieve import merging
from clsi_server.search.retrieve.completing import completed
from clsi_server.search.retrieve.lists import ANY_FORM, END, FORMS, MERGED, START, TERM, Lists, look_up, pack_strings
from clsi_server.search.retrieve.merging import A_PREFIX, A_TERM, A_WORD
from clsi_server.search.retrieve.phrases import with_phrase
from clsi_server.search.retrieve.postings import ALL, count_rows, intersect
from clsi_server.search.retrieve.sizes import tokens_in

_NS_A_POSTING = 1.5
_ROWS_A_STEP = 4096
_NO_POSTINGS = frozen(np.empty(0, np.int64)), frozen(np.zeros((1, 3), np.int32))


class Alternative(msgspec.Struct, frozen=True, gc=False):
    """The terms or words from `low` up to `high`, which may stand for a word of the query."""

    kind: int
    low: str
    high: str
    weight: int  # in hundredths

    @staticmethod
    def term(term: str, weight: int) -> "Alternative":
        return Alternative(A_TERM, term, term + "\0", weight)

    @staticmethod
    def word(word: str, weight: int) -> "Alternative":
        return Alternative(A_WORD, word, word + "\0", weight)

    @staticmethod
    def prefix(prefix: str, weight: int) -> "Alternative":
        return Alternative(A_PREFIX, prefix, prefix + "\U0010ffff", weight)


class Runs(NamedTuple):
    """The rows, ascending, that have some words side by side, and the weight of the field where they do."""

    rows: Ints
    counts: Counts


NO_RUNS = Runs(np.empty(0, np.int32), np.empty(0, np.uint16))


@dataclass(slots=True)
class Terms:
    """Column i is the term texts[i]. Rows are the snapshot's, and ascend."""

    snapshot: Snapshot
    texts: list[str]
    lists: Lists
    sizes: list[int]  # each column's postings, with those of documents since replaced or deleted
    frequencies: Offsets  # each column's document frequency
    visible: Mask | None

    @staticmethod
    def look_up(
        snapshot: Snapshot, texts: list[str], words: Sequence[str] = (), visible: Mask | None = None
    ) -> "Terms":
        """`words` are the typed spellings of the first terms. A term that no visible document holds is unknown."""
        spend(3000 * len(texts) * len(snapshot.segments))
        table, sizes = look_up(snapshot.packed, pack_strings([*texts, *words]), len(texts), len(words))
        terms = Terms(snapshot, texts, Lists(table, *_NO_POSTINGS), sizes.tolist(), sizes, visible)
        if not snapshot.is_whole:
            terms.frequencies = terms.count(snapshot.live)
        if visible is not None:
            terms.frequencies *= terms.count(visible, 1)
        return terms

    def count(self, allowed: Mask, most: int = ALL) -> Offsets:
        """How many allowed documents hold each column, up to `most`."""
        counts, finished = count_rows(
            self.snapshot.packed, self.lists, frozen(allowed), most, steps_left(_NS_A_POSTING)
        )
        if not finished:
            raise OverBudget
        return counts

    def rows_with_all(self, columns: Sequence[int], allowed: Mask) -> Ints:
        """The allowed rows that hold every one of these columns. With no columns there are no rows."""
        sizes = [self.sizes[column] for column in columns]
        if not (sizes and (least := min(sizes))):
            return NO_RUNS.rows
        # Each row of the shortest list unpacks at most one block of each of the others.
        spend(_NS_A_POSTING * (min(sum(sizes), BLOCK * least * len(sizes)) + 3 * len(sizes) * least))
        return intersect(self.snapshot.packed, self.lists, np.array(columns, np.int32), allowed)

    def in_a_row(self, rows: Ints, *, in_title: bool = False) -> Runs:
        """Those of the rows that have all these terms side by side."""
        return self.runs_among(rows, self.lists.table[:, :, TERM, np.newaxis], by_term=True, in_title=in_title)

    def runs_among(self, rows: Ints, choices: Offsets, *, by_term: bool, in_title: bool = False) -> Runs:
        """Those of the rows that have a phrase. `choices` is (segments, positions, any): the ids for each position."""
        if not len(rows):
            return NO_RUNS
        packed = self.snapshot.packed
        spend(tokens_in(packed, rows) * (8 + choices.shape[1] // 32) + 100 * choices.size)
        choices, found = np.ascontiguousarray(choices), []
        for low in range(0, len(rows), _ROWS_A_STEP):
            # Rows that are not in the cache take several times as long, so the clock is read between steps.
            spend()
            found.append(with_phrase(packed, choices, by_term, in_title, rows[low : low + _ROWS_A_STEP]))
        return Runs(*found[0]) if len(found) == 1 else Runs(*map(np.concatenate, zip(*found, strict=True)))

    def merge(
        self, column: int, alternatives: Sequence[Alternative], runs: Runs = NO_RUNS, context: Ints = NO_RUNS.rows
    ) -> Offsets:
        """Give a column the postings of these alternatives and runs, and their frequency. Returns `resolve`'s table.

        Only the rows of `context` are completed by stop words.
        """
        packed, lists = self.snapshot.packed, self.lists
        table, postings = self._resolve(column, alternatives, sized=True)
        spend(8 * (postings + len(runs.rows) + 8 * len(context)) + self.snapshot.size // 8)
        merged = merging.merge(packed, table, postings, *runs, context, steps_left(1))
        if merged.frequency < 0:
            raise OverBudget
        entries, spans = lists.table[:, column], merged.bounds + BLOCK * (len(lists.headers) - 1)
        entries[:, START], entries[:, END], entries[:, MERGED] = spans[:-1], spans[1:], 1
        entries[:, FORMS] = TYPED if merged.typed else ANY_FORM
        self.lists = Lists(lists.table, *_appended(lists, merged))
        self.sizes[column] = size = int(merged.bounds[-1])
        seen = self.visible is None or self.count(self.visible, 1)[column]
        self.frequencies[column] = max(merged.frequency, 1) if seen and size else 0
        return table

    def completed(
        self, column: int, alternatives: Sequence[Alternative], rows: Ints, *, stop_words: bool
    ) -> tuple[Offsets, Runs]:
        """`resolve`'s table, and those of the rows that have a word of the prefixes among the alternatives."""
        packed, (table, _) = self.snapshot.packed, self._resolve(column, alternatives, sized=False)
        spend(tokens_in(packed, rows) * (4 + len(alternatives)))
        return table, Runs(*completed(packed, table, rows, stop_words))

    def _resolve(self, column: int, alternatives: Sequence[Alternative], *, sized: bool) -> tuple[Offsets, int]:
        spend(4000 * len(alternatives) * len(self.snapshot.segments))
        bounds = pack_strings([text for each in alternatives for text in (each.low, each.high)])
        given = np.array([(column, each.kind, each.weight) for each in alternatives], np.int64).reshape(-1, 3)
        return merging.resolve(self.snapshot.packed, bounds, given, sized)


def _appended(lists: Lists, merged: merging.Merged) -> tuple[Offsets, Ints]:
    if len(lists.headers) == 1:
        return merged.data, merged.headers
    words, headers = lists.headers[-1, WORD], np.concatenate((lists.headers[:-1], merged.headers))
    headers[len(lists.headers) - 1 :, WORD] += words
    return frozen(np.concatenate((lists.data, merged.data))), frozen(headers)
