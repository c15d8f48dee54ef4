"""A snapshot packed for kernels, which take it as one pointer and go through its segments themselves.

A call from Python costs as much as a small search step, so the steps must not cost one call for each segment.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from clsi.kernels.compiled import inlined, kernel, struct
from clsi.kernels.ordering import top
from clsi.kernels.primitives import bisect
from clsi_server.arrays import Bytes, Floats, Ints, Mask, Offsets, frozen
from clsi_server.index.counts import COUNT_UNIT
from clsi_server.index.model import Model
from clsi_server.index.postings import Counts
from clsi_server.index.segment import Segment
from clsi_server.strings import compare
from clsi_server.text import PART


@struct
@dataclass
class Part:
    """A segment. The fields are those of `Segment`, and of its `Batch`, `Forms`, `Titles`, `Postings` and `Vectors`."""

    ids: Bytes
    id_offsets: Offsets
    bodies: Bytes
    body_offsets: Offsets
    terms: Bytes
    term_offsets: Offsets
    words: Bytes
    word_offsets: Offsets
    titles: Bytes
    title_offsets: Offsets
    title_row_offsets: Offsets
    title_rows: Ints
    title_fields: Mask
    form_offsets: Offsets
    form_words: Ints
    form_bits: Bytes
    basis_rows: Ints
    offsets: Offsets
    rows: Ints
    counts: Counts
    forms: Bytes
    lengths: Floats
    row_offsets: Offsets
    text_fields: Ints
    field_weights: Ints
    text_offsets: Offsets
    tokens: Ints
    word_terms: Ints
    first_part: int  # of the words: joined ones come before it
    joined: int  # the first plain word
    # One of these two holds the vectors and the other is empty, so that one compiled kernel serves both kinds.
    exact: Floats
    coarse: NDArray[np.int8]
    scales: Floats
    slot_rows: Ints
    slots: Ints
    list_offsets: Ints


@struct
@dataclass
class Packed:
    parts: list[Part]
    starts: Offsets  # each part's first row, and then the number of rows
    shadowed: Offsets  # of each part
    live: Mask
    documents: int
    mean_length: float
    heaviest: float  # the largest weight of a field
    most_tokens: int  # of any document
    basis: Floats
    global_weights: Floats
    bursts: Floats
    coherences: Floats
    substance: Floats
    centres: NDArray[np.int8]
    centre_scales: Floats


# Kept for each segment, because many snapshots in turn share it.
_PARTS: WeakKeyDictionary[Segment, Part] = WeakKeyDictionary()


def pack(
    model: Model, segments: Sequence[Segment], shadowed: Sequence[int], live: Mask, documents: int, mean_length: float
) -> Packed:
    starts = np.cumsum([0, *map(len, segments)], dtype=np.int64)
    # Before the first rebuild the model knows no field.
    heaviest = max(
        model.lexicon.searchable.heaviest, *(each.field_weights.max(initial=0) / COUNT_UNIT for each in segments)
    )
    sizes = documents, mean_length, float(heaviest), max(each.most_tokens for each in segments)
    totals = starts, np.array(shadowed, np.int64), live, *sizes
    space, topicality = model.space, model.topicality
    learnt = space.basis, space.weighting.weights, topicality.bursts, topicality.coherences, topicality.substance
    first, *rest = map(part_of, segments)
    packed = _packed(first, *_read_only([*totals, *learnt, *model.centres.quantised]))
    for part in rest:
        _append(packed, part)
    return packed


def part_of(segment: Segment) -> Part:
    if (part := _PARTS.get(segment)) is None:
        part = _PARTS[segment] = _part(*_read_only(_fields_of(segment)))
    return part


def _fields_of(segment: Segment) -> list[Any]:
    batch, postings, vectors = segment.batch, segment.postings, segment.vectors
    strings = batch.ids, batch.bodies, segment.terms, batch.words, segment.titles.keys
    tables = [array for table in strings for array in (table.data, table.offsets)]
    titles = segment.titles.offsets, segment.titles.rows, segment.title_fields
    forms = segment.forms.offsets, segment.forms.words, segment.forms.bits
    keywords = segment.basis_rows, postings.offsets, postings.rows, postings.counts, postings.forms, segment.lengths
    texts = batch.row_offsets, batch.text_fields, segment.field_weights, batch.text_offsets
    forward = *texts, batch.tokens, segment.word_terms, batch.words.lower_bound(PART), batch.joined_words()
    values = vectors.values
    kinds = [values if values.dtype == kind else np.empty((0, 0), kind) for kind in (np.float32, np.int8)]
    latent = *kinds, vectors.scales, vectors.rows, vectors.slots, vectors.offsets
    return [*tables, *titles, *forms, *keywords, *forward, *latent]


def _read_only(fields: list[Any]) -> list[Any]:
    return [frozen(field) if isinstance(field, np.ndarray) else field for field in fields]


@kernel
def _part(*fields: Any) -> Part:
    return Part(*fields)


@kernel
def _packed(first: Part, *fields: Any) -> Packed:
    return Packed([first], *fields)


@kernel
def _append(packed: Packed, part: Part) -> None:
    packed.parts.append(part)


@inlined
def owner(starts: Offsets, row: int) -> int:
    """The number of the part that holds a row."""
    at = 0
    while starts[at + 1] <= row:
        at += 1
    return at


@kernel
def cuts(starts: Offsets, rows: Ints) -> Offsets:
    """Offsets that split `rows` by part. The rows must be grouped by part, in the parts' order."""
    bounds = np.zeros(len(starts), np.int64)
    for at in range(1, len(starts)):
        bounds[at] = bisect(rows, bounds[at - 1], len(rows), starts[at])
    return bounds


@kernel
def best(packed: Packed, rows: Ints, scores: Floats, count: int) -> Ints:
    """Indices of the `count` highest scores, best first; ties go by id. The rows must come part by part."""
    if len(packed.parts) == 1:
        return top(rows, scores, count)
    # Rows are in id order only within a part, so take each part's best and merge them, comparing ids on ties.
    bounds, leaders = cuts(packed.starts, rows), np.empty(0, np.int32)
    for at in range(len(packed.parts)):
        low, high = bounds[at], bounds[at + 1]
        own = top(rows[low:high], scores[low:high], count)
        merged = np.empty(min(len(leaders) + len(own), count), np.int32)
        a = b = 0
        for position in range(len(merged)):
            if b == len(own) or (a < len(leaders) and _before(packed, rows, scores, leaders[a], low + own[b])):
                merged[position], a = leaders[a], a + 1
            else:
                merged[position], b = low + own[b], b + 1
        leaders = merged
    return leaders


@inlined
def _before(packed: Packed, rows: Ints, scores: Floats, i: int, j: int) -> bool:
    if scores[i] != scores[j]:
        return bool(scores[i] > scores[j])
    starts = packed.starts
    left, right = owner(starts, rows[i]), owner(starts, rows[j])
    a, b = packed.parts[left], packed.parts[right]
    return compare(a.ids, a.id_offsets, rows[i] - starts[left], b.ids, b.id_offsets, rows[j] - starts[right]) < 0
