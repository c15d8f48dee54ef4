"""A segment: a batch made searchable under one model."""

from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from clsi.arrays import row_span
from clsi.neighbours import Centres, Encoded, Vectors, arrange, encode
from clsi.parallel import run, spans
from clsi_server.arrays import Floats, Ints, Mask, frozen
from clsi_server.budget import spend
from clsi_server.index.batch import Batch
from clsi_server.index.counts import COUNT_UNIT, Counted, count_terms, renumber_terms
from clsi_server.index.model import Model, Space
from clsi_server.index.postings import Forms, Postings, invert
from clsi_server.index.titles import Titles, index_titles
from clsi_server.lazy import lazy
from clsi_server.strings import Strings

_DOCUMENTS_A_TASK = 16_384


@dataclass(frozen=True, eq=False)
class Segment:
    batch: Batch
    model_id: str
    terms: Strings  # sorted; stop words too
    word_terms: Ints  # the term id of each of the batch's words
    forms: Forms
    basis_rows: Ints  # each term's row of the basis, or -1
    field_weights: Ints  # of each of the batch's fields, in sixteenths; 0 where it is not searched
    title_fields: Mask  # which of those fields are titles
    titles: Titles
    postings: Postings
    lengths: Floats  # of each row, as BM25 counts it
    vectors: Vectors
    captured: float  # the sum, over documents, of the share of each that the basis captures
    texts: int  # how many documents have a word that is not a stop word

    def __len__(self) -> int:
        return len(self.lengths)

    def most_in_lists(self, count: int) -> int:
        """How many vectors the `count` longest lists hold."""
        return self._list_totals[min(count, len(self._list_totals)) - 1]

    @lazy
    def _list_totals(self) -> list[int]:
        totals: list[int] = np.sort(np.diff(self.vectors.offsets))[::-1].cumsum().tolist()
        return totals or [0]

    @lazy
    def has_spaced_id(self) -> bool:
        spend(len(self.batch.ids.data))
        return bool((self.batch.ids.data == ord(" ")).any())

    @lazy
    def most_tokens(self) -> int:
        """The tokens of the longest document."""
        spend(10 * len(self))
        return int(np.diff(self.batch.text_offsets[self.batch.row_offsets]).max(initial=0))


def build_segment(batch: Batch, model: Model) -> Segment:
    """Fold a batch into a model."""
    counted = count_terms(batch, model.lexicon)
    return assemble(batch, counted, invert(counted.counts, counted.keyword_counts, counted.held_forms), model, None)


def assemble(batch: Batch, counted: Counted, postings: Postings, model: Model, executor: Executor | None) -> Segment:
    """The one builder of segments: for the tail, and for a generation once its model is learnt."""
    basis_rows = frozen(model.space.terms.find(counted.terms))
    blocks = spans(len(batch), _DOCUMENTS_A_TASK) or [slice(0, 0)]
    tasks = [
        (row_span(counted.counts, rows), counted.lengths[rows], basis_rows, model.space, model.centres)
        for rows in blocks
    ]
    folded = run(_fold_in, tasks, executor)
    title_fields = frozen(np.fromiter(map(model.lexicon.searchable.is_title, batch.fields.tolist()), np.bool_))
    return Segment(
        batch=batch,
        model_id=model.id,
        terms=counted.terms,
        word_terms=counted.word_terms,
        forms=counted.forms,
        basis_rows=basis_rows,
        field_weights=counted.field_weights,
        title_fields=title_fields,
        titles=index_titles(batch, title_fields),
        postings=postings,
        lengths=counted.lengths,
        vectors=arrange([encoded for encoded, _ in folded], len(model.centres)),
        captured=sum(captured for _, captured in folded),
        texts=int(np.count_nonzero(counted.lengths)),
    )


def _fold_in(counts: Any, lengths: Floats, basis_rows: Ints, space: Space, centres: Centres) -> tuple[Encoded, float]:
    known = renumber_terms(counts, basis_rows, len(space.terms))
    units, shares = space.fold_in(known)
    # Words that the space lacks are energy that it does not capture.
    coverage = np.minimum(known.sum(axis=1) / np.maximum(lengths, 1 / COUNT_UNIT), 1)
    return encode(units, centres), float(shares @ coverage)
