"""A snapshot packed for kernels, which take it as one pointer and go through its segments themselves.

A call from Python costs as much as a small search step, so the steps must not cost one call for each segment.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from clsi.kernels.compiled import kernel, leaf, struct
from clsi.kernels.primitives import bisect, borrowed
from clsi_server.arrays import Bytes, Floats, Ints, Mask, Offsets, frozen
from clsi_server.budget import spend
from clsi_server.index.forward import Forward
from clsi_server.index.model import Model
from clsi_server.index.postings import Counts, Forms, Postings
from clsi_server.index.saturation import COUNT_UNIT
from clsi_server.index.segment import Segment
from clsi_server.text import PART

# Lists of this many postings or more keep their number of live documents, once it has been counted.
LONG_LIST = 1024
# The code of a posting that is merged for one query is its count, and above that a bit if it is of the typed spelling.
TYPED_BIT = 1 << 14
TYPED, OTHER = 1, 2  # the forms that such codes stand for
_MERGED_CODES = np.arange(2 * TYPED_BIT)
_MERGED = (_MERGED_CODES % TYPED_BIT).astype(np.uint16), np.where(_MERGED_CODES < TYPED_BIT, OTHER, TYPED).astype("u2")
_UNBOUNDED = 1e6
_STEPS_TO_MEAN = 32
_VERSIONS = itertools.count(1)


class Deletions(NamedTuple):
    """How many of a segment's documents were replaced or deleted, and a number that changes with them."""

    count: int  # type: ignore[assignment]
    version: int

    def plus(self, more: int) -> "Deletions":
        return Deletions(self.count + more, next(_VERSIONS)) if more else self


NO_DELETIONS = Deletions(0, 0)


@struct
@dataclass
class Part:
    """A segment. The fields are those of `Segment`, and of its `Batch`, `Vocabulary`, `Inverted` and `Vectors`."""

    ids: Bytes
    id_offsets: Ints
    bodies: Bytes
    body_offsets: Ints
    terms: Bytes
    term_offsets: Ints
    words: Bytes
    word_offsets: Ints
    titles: Bytes
    title_offsets: Ints
    body_sizes: Ints
    term_heads: NDArray[np.uint64]
    title_heads: NDArray[np.uint64]
    title_row_offsets: Ints
    title_rows: Ints
    title_fields: Mask
    form_offsets: Ints
    form_words: Ints
    form_bits: Forms
    word_terms: Ints
    offsets: Ints
    postings: Postings
    shapes: Ints
    lengths: Floats  # of each shape
    coarse_lengths: Bytes  # of each row, rounded down
    length_unit: float  # what a step of those is
    forward: Forward
    field_weights: Ints
    first_part: int  # of the words: joined ones come before it
    joined: int  # the first plain word
    most_tokens: int  # of any row, with one more for each text
    is_solid: bool  # it has no tombstone
    heaviest: float  # the largest weight of a field
    # The most that counts have grown, and lengths shrunk, since the blocks' best fits were found; and the mean then.
    raised: float
    lowered: float
    first_mean_length: float
    basis_rows: Ints
    # One of these two holds the vectors and the other is empty, so that one compiled kernel serves both kinds.
    exact: Floats
    coarse: NDArray[np.int8]
    scales: Floats
    slot_rows: Ints
    slots: Ints
    list_offsets: Ints
    frequencies: Offsets  # by a long list's start // LONG_LIST: (its deletions' version + 1) × 2³² + its live documents
    owners: Any  # of the arrays above, which are borrowed


@struct
@dataclass
class Packed:
    parts: list[Part]
    starts: Offsets  # each part's first row, and then the number of rows
    shadowed: Offsets  # the count of each part's `Deletions`
    versions: Offsets  # and their version
    live: Mask
    documents: int
    mean_length: float
    heaviest: float
    most_tokens: int
    most_rows: int  # of any part
    merged_counts: Counts
    merged_forms: Forms
    basis: Floats
    global_weights: Floats
    bursts: Floats
    coherences: Floats
    substance: Floats
    centres: NDArray[np.int8]
    centre_scales: Floats
    owners: Any


# Kept for each segment, because many snapshots in turn share it.
_PARTS: WeakKeyDictionary[Segment, Part] = WeakKeyDictionary()


def pack(
    model: Model,
    segments: Sequence[Segment],
    deletions: Sequence[Deletions],
    live: Mask,
    documents: int,
    mean_length: float,
    heaviest: float,
) -> Packed:
    sizes = list(map(len, segments))
    starts, (shadowed, versions) = np.cumsum([0, *sizes], dtype=np.int64), np.array(deletions, np.int64).T.copy()
    totals = starts, shadowed, versions, live, documents, mean_length, heaviest, 0, max(sizes), *_MERGED
    space, topicality = model.space, model.topicality
    learnt = space.basis, space.weighting.weights, topicality.bursts, topicality.coherences, topicality.substance
    first, *rest = map(part_of, segments)
    packed = _packed(first, *_read_only([*totals, *learnt, *model.centres.quantised]))
    for part in rest:
        _append(packed, part)
    return packed


def part_of(segment: Segment) -> Part:
    if (part := _PARTS.get(segment)) is None:
        spend(5 * len(segment))
        frequencies = np.zeros(segment.inverted.offsets[-1] // LONG_LIST + 1, np.int64)
        part = _PARTS[segment] = _part(*_read_only(_fields_of(segment)), frequencies)
    return part


def _fields_of(segment: Segment) -> list[Any]:
    batch, inverted, vectors = segment.batch, segment.inverted, segment.vectors
    strings = batch.ids, batch.bodies.stored, segment.terms, batch.words, segment.titles.keys
    tables = [array for table in strings for array in (table.data, table.offsets)]
    titles = segment.titles.offsets, segment.titles.rows, segment.title_fields
    vocabulary = inverted.vocabulary
    forms = vocabulary.form_offsets, vocabulary.form_words, vocabulary.form_bits, vocabulary.word_terms
    lengths, unit = segment.weighed.lengths, (segment.total_length or 1.0) / max(len(segment), 1) / _STEPS_TO_MEAN
    coarse = (lengths / np.float32(1.0001 * unit)).clip(0, 255).astype(np.uint8)
    keywords = inverted.offsets, segment.postings, inverted.shapes, lengths, coarse.take(inverted.shapes), unit
    heads, now, then = batch.forward.offsets[:, 1], segment.field_weights.tolist(), inverted.field_weights.tolist()
    forward = batch.forward, segment.field_weights, batch.words.lower_bound(PART), batch.joined
    largest = (
        int((heads[1:] - heads[:-1]).max(initial=0)),
        bool(batch.bodies.sizes.all()),
        max(now, default=0) / COUNT_UNIT,
    )
    bounds = _most_ratio(now, then), _most_ratio(then, now), inverted.mean_length
    values = vectors.values
    kinds = [values if values.dtype == kind else np.empty((0, 0), kind) for kind in (np.float32, np.int8)]
    latent = segment.basis_rows, *kinds, vectors.scales, vectors.rows, vectors.slots, vectors.offsets
    return [
        *tables,
        batch.bodies.sizes,
        segment.terms.heads,
        segment.titles.keys.heads,
        *titles,
        *forms,
        *keywords,
        *forward,
        *largest,
        *bounds,
        *latent,
    ]


def _most_ratio(above: list[int], below: list[int]) -> float:
    return max([1.0, *(a / b if b else _UNBOUNDED for a, b in zip(above, below, strict=True) if a > b)])


def _read_only(fields: list[Any]) -> list[Any]:
    return [frozen(each) if isinstance(each, np.ndarray) and each.flags.writeable else each for each in fields]


@kernel
def _part(*fields: Any) -> Part:
    return Part(*(borrowed(fields) + (fields,)))  # noqa: RUF005


@kernel
def _packed(first: Part, *fields: Any) -> Packed:
    packed = Packed([first], *(borrowed(fields) + (fields,)))  # noqa: RUF005
    packed.heaviest, packed.most_tokens = max(packed.heaviest, first.heaviest), first.most_tokens
    return packed


@kernel
def _append(packed: Packed, part: Part) -> None:
    packed.parts.append(part)
    packed.heaviest, packed.most_tokens = max(packed.heaviest, part.heaviest), max(packed.most_tokens, part.most_tokens)


@leaf
def owner(starts: Offsets, row: int) -> int:
    """The number of the part that holds a row."""
    return bisect(starts, 1, len(starts) - 1, row + 1) - 1


@kernel
def cuts(starts: Offsets, rows: Ints) -> Offsets:
    """Offsets that split `rows` by part. The rows must be grouped by part, in the parts' order."""
    bounds = np.zeros(len(starts), np.int64)
    for at in range(1, len(starts)):
        bounds[at] = bisect(rows, bounds[at - 1], len(rows), starts[at])
    return bounds
