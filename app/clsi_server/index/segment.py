"""A segment: a batch made searchable under one model, with some field weights."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np

from clsi.arrays import Sparse, row_span
from clsi.neighbours import Encoded, Vectors, arrange, encode
from clsi.parallel import SERIAL, spans, spread
from clsi_server.arrays import Floats, Ints, Mask, frozen
from clsi_server.budget import spend
from clsi_server.index.batch import Batch
from clsi_server.index.inverted import Inverted, invert
from clsi_server.index.model import Model
from clsi_server.index.patterns import Weighed, weigh
from clsi_server.index.postings import Postings
from clsi_server.index.saturation import COUNT_UNIT
from clsi_server.index.searchable import Searchable
from clsi_server.index.titles import Titles, index_titles
from clsi_server.lazy import lazy, remembered
from clsi_server.strings import Strings

_DOCUMENTS_A_TASK = 4096


@dataclass(frozen=True, eq=False)
class Projected:
    """What a batch gains from a basis."""

    model_id: str
    basis_rows: Ints  # each term's row of the basis, or -1
    vectors: Vectors
    captured: float  # the sum, over documents, of the share of each that the basis captures
    texts: int  # how many documents have a word that is not a stop word


@dataclass(frozen=True, eq=False)
class Segment:
    batch: Batch
    inverted: Inverted
    projected: Projected
    field_weights: Ints  # of each of the batch's fields, in sixteenths; 0 where it is not searched
    title_fields: Mask  # which of those fields are titles

    def __len__(self) -> int:
        return len(self.inverted.shapes)

    @property
    def terms(self) -> Strings:
        return self.inverted.vocabulary.terms

    @property
    def word_terms(self) -> Ints:
        return self.inverted.vocabulary.word_terms

    @property
    def basis_rows(self) -> Ints:
        return self.projected.basis_rows

    @property
    def vectors(self) -> Vectors:
        return self.projected.vectors

    def weights_under(self, searchable: Searchable) -> tuple[Ints, Mask]:
        """What `field_weights` and `title_fields` would be."""
        return searchable.of_fields(self.batch.fields)

    def weighted(self, searchable: Searchable) -> "Segment":
        """The same arrays, searched with other field weights."""
        weights, titles = self.weights_under(searchable)
        key = weights.tobytes(), titles.tobytes()
        if key == (self.field_weights.tobytes(), self.title_fields.tobytes()):
            return self
        return remembered(self._variants, key, lambda: replace(self, field_weights=weights, title_fields=titles))

    @lazy
    def _variants(self) -> "dict[tuple[bytes, bytes], Segment]":
        return {}

    @lazy
    def weighed(self) -> Weighed:
        spend(20 * len(self.inverted.patterns))
        return weigh(self.inverted.patterns, self.field_weights)

    @lazy
    def postings(self) -> Postings:
        inverted, weighed = self.inverted, self.weighed
        counts, forms = frozen(weighed.counts.take(inverted.coded)), frozen(weighed.forms.take(inverted.coded))
        return Postings(inverted.data, inverted.headers, counts, forms, not counts.all())

    @lazy
    def titles(self) -> Titles:
        if self.title_fields.tobytes() == self.inverted.title_fields.tobytes():
            return self.inverted.titles
        spend(5 * int(self.batch.forward.offsets[-1, 1]) + 500 * len(self))
        return index_titles(self.batch, self.title_fields)

    def lengths(self, rows: Ints) -> Floats:
        """As BM25 counts them."""
        return self.weighed.lengths.take(self.inverted.shapes.take(rows))

    @lazy
    def total_length(self) -> float:
        spend(5 * len(self))
        return float(self.weighed.lengths.take(self.inverted.shapes).sum(dtype=np.float64))

    def most_in_lists(self, count: int) -> int:
        """How many vectors the `count` longest lists hold."""
        return int(self._list_totals[min(count, len(self._list_totals)) - 1])

    @lazy
    def _list_totals(self) -> Ints:
        return np.sort(np.diff(self.vectors.offsets))[::-1].cumsum(dtype=np.int32)

    @lazy
    def has_spaced_id(self) -> bool:
        spend(len(self.batch.ids.data))
        return bool((self.batch.ids.data == ord(" ")).any())


def build_segment(batch: Batch, model: Model, inverted: Inverted | None = None) -> Segment:
    """Fold a batch into a model. Postings from an earlier model are kept, if they still hold."""
    if inverted is None or inverted.lexicon != model.lexicon.digest:
        inverted = invert(batch, model.lexicon)
        weights, titles = inverted.field_weights, inverted.title_fields
    else:
        weights, titles = model.lexicon.searchable.of_fields(batch.fields)
    return Segment(batch, inverted, project(inverted, weights, model, SERIAL), weights, titles)


def project(inverted: Inverted, field_weights: Ints, model: Model, executor: Executor | None) -> Projected:
    space, size = model.space, len(inverted.shapes)
    basis_rows = frozen(space.terms.find(inverted.vocabulary.terms))
    if not space.rank:
        nothing = encode(np.empty((size, 0), np.float32), model.centres)
        return Projected(model.id, basis_rows, arrange([nothing], len(model.centres)), 0.0, 0)
    weighed = weigh(inverted.patterns, field_weights)
    counts = inverted.matrix(weighed.whole, np.arange(size, dtype=np.int32), basis_rows, len(space.terms))

    def fold_in(block: slice) -> tuple[Encoded, float, int]:
        known, lengths = row_span(counts, block), weighed.lengths.take(inverted.shapes[block])
        units, shares = space.fold_in(known)
        # Words that the space lacks are energy that it does not capture.
        coverage = np.minimum(_row_sums(known) / np.maximum(lengths, 1 / COUNT_UNIT), 1)
        return encode(units, model.centres), float((shares * coverage).sum()), int(np.count_nonzero(lengths))

    blocks = spans(size, _DOCUMENTS_A_TASK) or [slice(0, 0)]
    encoded, captured, texts = zip(*spread(fold_in, [(block,) for block in blocks], executor), strict=True)
    return Projected(model.id, basis_rows, arrange(encoded, len(model.centres)), sum(captured), sum(texts))


def _row_sums(counts: Sparse) -> Floats:
    """scipy's own takes longer to check its arguments than a small write takes to fold in."""
    starts = counts.indptr[:-1]
    sums, filled = np.zeros(len(starts), np.float32), counts.indptr[1:] > starts
    sums[filled] = np.add.reduceat(counts.data, starts[filled])
    return sums
