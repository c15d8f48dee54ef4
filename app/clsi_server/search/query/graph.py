"""The query graph: a column for each word of the query, with the alternatives that may stand for it.

Matching, scoring, highlighting and suggesting all read this one structure.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from clsi_server.arrays import NO_VECTOR, Floats, Ints, Mask, Offsets
from clsi_server.index import Snapshot
from clsi_server.search.query.spans import Run, Span, Whole
from clsi_server.search.query.terms import NO_RUNS, Alternative, Runs, Terms
from clsi_server.search.retrieve.lists import FORMS, Asked
from clsi_server.search.retrieve.masks import rows_of
from clsi_server.search.retrieve.merging import A_PREFIX, FULL
from clsi_server.search.retrieve.vectors import project
from clsi_server.text import CONCEPT, JOINED

# A longer query is taken as it was typed, with no alternatives but its words' inflections.
MOST_WORDS = 64
# Fewer documents than this that hold every word are few.
FEW = 25
# A query of up to this many words that few documents answer is read in other ways too.
SHORT = 3
# The start of a word is common if so many documents, and this share of them, have a word that begins so.
COMMON_START, _COMMON_SHARE = 5000, 0.03
# Reading a document costs as much as merging the postings of this many.
_READING_COST = 25

NO_ROWS = np.empty(0, np.int32)
_NO_ALTERNATIVES = np.empty((0, 0, 5), np.int64)


class Titles(NamedTuple):
    """The titles that stand for the whole query, or for some of its words in a row."""

    rows: Ints  # ascending
    gains: Floats
    within: Offsets  # from `titles_within`


NO_TITLES = Titles(NO_ROWS, NO_VECTOR, np.empty((0, 3), np.int64))


@dataclass(slots=True)
class Column:
    """What a column has beside its own term."""

    alternatives: list[Alternative] = field(default_factory=list)
    splits: list[tuple[str, ...]] = field(default_factory=list)  # terms that stand for it when side by side
    runs: Runs = NO_RUNS  # the rows that have such a split
    unknown: bool = False  # no document holds its own term
    optional: bool = False  # it is an unfinished stop word, which scores only by what it may become
    resolved: Offsets | None = None

    def is_unfinished(self) -> bool:
        return any(each.kind == A_PREFIX for each in self.alternatives)


@dataclass(slots=True)
class Query:
    terms: Terms
    scope: Mask  # the documents that alternatives may come from
    spans: list[Span]  # the plain words in order, stop words too, but not excluded ones
    wholes: list[tuple[int, Whole]]  # with their columns
    counts: list[float]  # of each column; 0 for one that does not score, such as a stop word
    required: list[int]  # the columns that "every word" asks for
    phrases: list[list[Span]]
    excluded: list[list[Span]]  # phrases, of one word or more
    columns: dict[int, Column] = field(default_factory=dict)
    held: list[int] = field(init=False)  # of each column, 0 if no document in scope holds it
    full: Ints = field(init=False)  # the rows in scope that hold every required column that any of them holds
    corrections: dict[str, str] = field(default_factory=dict)
    may_narrow: bool = False  # a common start may be completed only in the documents that hold the other words
    settled: bool = False
    doubtful: bool = False  # a word that the collection has was read as another too
    warnings: Sequence[str] = ()
    titles: Titles = NO_TITLES
    basis_rows: Ints = field(init=False)  # of each column, or -1 if it is not part of q
    vector: Floats | None = None  # Q_Uᵀq at unit length
    everything: bool = False  # the text was blank, or only excluded
    named: int = -1  # the row whose id is the whole text

    def add(self, column: int, alternatives: Sequence[Alternative] = (), runs: Runs = NO_RUNS) -> None:
        """Let these stand for the column too. They apply from the next `settle`."""
        if (own := self.columns.get(column)) is None:
            own = self.columns[column] = Column(unknown=not self.terms.frequencies[column])
        own.alternatives += alternatives
        own.resolved, self.settled = None, False
        if not len(own.runs.rows):
            own.runs = runs
        elif len(runs.rows):
            rows, firsts = np.unique(np.concatenate([own.runs.rows, runs.rows]), return_index=True)
            own.runs = Runs(rows, np.concatenate([own.runs.counts, runs.counts])[firsts])

    def settle(self) -> bool:
        """Merge new alternatives, and find the documents in scope that hold the whole query. True if none was new."""
        if self.settled:
            return True
        self.settled = True
        terms, scope = self.terms, self.scope
        if self.columns:
            # The unfinished word comes last, since what completes it depends on the others.
            last = self.spans[-1].column if self.spans else -1
            for column, own in sorted(
                self.columns.items(), key=lambda item: (item[1].is_unfinished(), item[0] == last)
            ):
                if own.resolved is None:
                    self._merge(column, own)
        unfiltered = scope is terms.snapshot.live and (not self.columns or terms.snapshot.is_whole)
        self.held = (terms.frequencies if unfiltered else terms.count(scope, 1)).tolist()
        self.full = terms.rows_with_all(self._held_among(self.required), scope)
        return False

    def holding(self, columns: list[int]) -> Ints:
        """As `full`, for some of the required columns."""
        held = self._held_among(columns)
        is_full = self.settled and held == self._held_among(self.required)
        return self.full if is_full else self.terms.rows_with_all(held, self.scope)

    def _held_among(self, columns: list[int]) -> list[int]:
        return [column for column in columns if self.held[column]]

    def _holding_others(self, column: int) -> Ints:
        held = self.terms.count(self.scope, 1).tolist()
        others = [each for each in self.required if each != column and held[each]]
        return self.terms.rows_with_all(others, self.scope) if others else rows_of(self.scope, len(self.scope))

    def _may_become_stop_word(self, start: str) -> bool:
        """A JSON number is kept as a stop word, so that it stays out of the basis."""
        return start.isdigit() or self.terms.snapshot.model.lexicon.begins_stop_word(start)

    def _merge(self, column: int, own: Column) -> None:
        terms, typed = self.terms, [Alternative.term(self.terms.texts[column], FULL - 1)]
        if word := next((span.word for span in self.spans if span.column == column), None):
            typed += Alternative.word(word, FULL), Alternative.word(JOINED + word, FULL)
        before, typed = int(terms.frequencies[column]), [] if own.optional else typed
        if not (self.may_narrow and self._merge_common_start(column, own, typed)):
            context = NO_ROWS
            if word and own.is_unfinished() and not own.optional and self._may_become_stop_word(word):
                context = self._holding_others(column)
            own.resolved = terms.merge(column, typed + own.alternatives, own.runs, context)[:, len(typed) :]
        if own.optional:
            terms.lists.table[:, column, FORMS] = 0
        # A word is as rare as it is, whatever may stand for it. An unfinished one is as common as its completions.
        if not own.unknown and not own.is_unfinished():
            terms.frequencies[column] = before

    def _merge_common_start(self, column: int, own: Column, typed: list[Alternative]) -> bool:
        """A start that very many documents have says little, and has thousands of lists. So it is completed only in
        the documents that hold all the other words, if those are few and answer the query. Says whether it was."""
        terms, span = self.terms, self.spans[-1]
        others = [each for each in self.required if each != column]
        if column != span.column or not others or len(own.runs.rows) or not own.is_unfinished():
            return False
        if not (frequency := _common_start(terms.snapshot, span.word)):
            return False
        context = terms.rows_with_all(others, self.scope)
        if not 0 < _READING_COST * len(context) < frequency:
            return False
        table, runs = terms.completed(column, own.alternatives, context, stop_words=not own.optional)
        if len(context if own.optional else runs.rows) < (FEW if len(self.spans) <= SHORT else 1):
            return False
        terms.merge(column, typed + [each for each in own.alternatives if each.kind != A_PREFIX], runs)
        if terms.frequencies[column]:
            terms.frequencies[column] = max(terms.frequencies[column], min(frequency, terms.snapshot.documents))
        own.resolved = table
        return True

    def project(self, further: dict[str, float] | None = None) -> None:
        """Find Q_Uᵀq. `further` has the counts of more terms, such as those that an unfinished word may become."""
        terms, counts = self.terms, self.counts
        if further:
            terms = Terms.look_up(terms.snapshot, [*terms.texts, *further], visible=terms.visible)
            counts = [*counts, *further.values()]
        given = np.array(counts, np.float32)
        local = terms.snapshot.model.space.weighting.local(given)
        rows, vector = project(terms.snapshot.packed, terms.lists.table, terms.frequencies, given, local)
        self.basis_rows, self.vector = rows[: len(self.counts)], vector if len(vector) else None

    def asked(self, inflected: float) -> Asked:
        alternatives, listed = _NO_ALTERNATIVES, []
        if self.columns:
            alternatives = np.concatenate(
                [own.resolved for own in self.columns.values() if own.resolved is not None], 1
            )
            listed = [column for column, own in self.columns.items() if len(own.runs.rows)]
        if self.terms.snapshot.model.lexicon.phrases:
            listed += [column for column, text in enumerate(self.terms.texts) if text[0] == CONCEPT or " " in text]
        return Asked(
            self.terms.frequencies,
            np.array(self.counts, np.float32),
            np.array([span.column for span in self.spans], np.int32),
            alternatives,
            np.array(listed, np.int32) if listed else NO_ROWS,
            inflected,
            self.basis_rows,
            NO_VECTOR if self.vector is None else self.vector,
            *self.titles,
        )


def _common_start(snapshot: Snapshot, start: str) -> int:
    """About how many documents had a word that begins so at the last rebuild, or 0 if that is not common."""
    model = snapshot.model
    if model.documents < COMMON_START or snapshot.is_narrowed:
        return 0
    terms = model.space.terms.starting_with(start)
    share = -math.expm1(-int(model.frequencies[terms.start : terms.stop].sum()) / model.documents)
    return int(share * model.documents) if share >= max(_COMMON_SHARE, COMMON_START / model.documents) else 0


def build(snapshot: Snapshot, runs: list[Run], scope: Mask, visible: Mask | None) -> Query:
    """The graph of the words as they were typed, with no alternatives yet."""
    kept = [run for run in runs if not run.piece.excluded]
    spans = kept[0].spans if len(kept) == 1 else [span for run in kept for span in run.spans]
    columns: dict[str, int] = {}
    words: list[str] = []
    only_stop_words = True
    for span in spans:
        if span.term not in columns:
            columns[span.term] = len(words)
            words.append(span.word)
        span.column = columns[span.term]
        only_stop_words &= not span.counts
    wholes = [(columns.setdefault(whole.term, len(columns)), whole) for run in kept for whole in run.wholes]
    terms = Terms.look_up(snapshot, list(columns), words, visible)
    frequencies = terms.frequencies

    counts = [0.0] * len(columns)
    required: dict[int, None] = {}
    phrases = []
    for run in kept:
        # Stop words are left out, but not where the query or a phrase has nothing else.
        keep_all = only_stop_words or (run.piece.required and not any(span.counts for span in run.spans))
        if run.piece.required:
            phrases.append(run.spans)
        for span in run.spans:
            if span.counts or keep_all:
                counts[span.column] += 1
                required[span.column] = None
    for column, whole in wholes:
        counts[column] += whole.weight if frequencies[column] else 0
        # `AT&T` is a word, though its pieces are stop words.
        if whole.is_pair or (whole.written and frequencies[column] and not any(span.counts for span in whole.spans)):
            required[column] = None
    excluded = [run.spans for run in runs if run.piece.excluded] if len(kept) < len(runs) else []
    return Query(terms, scope, spans, wholes, counts, list(required), phrases, excluded)
