"""Cosine top-n among projected documents: exact, or over clustered lists of int8 vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clsi.compiled import dot, inlined, kernel, prefetch

Floats = NDArray[np.float32]
Ints = NDArray[np.int32]
Mask = NDArray[np.bool_]

# A projection shorter than this share of the vector projected is rounding error, whose direction means nothing.
NEGLIGIBLE = 1e-5

# A unit query times this fits int16, and its product with an int8 vector fits int32.
_QUERY_SCALE = 16384
_SAMPLE_PER_LIST = 24
_ITERATIONS = 4
_BLOCK = 1024


@dataclass(frozen=True, eq=False)
class Vectors:
    """n unit (or zero) vectors, stored list by list. A row is a vector's number; a slot is where it is stored."""

    values: NDArray[Any]  # (n, k) by slot: float32 where exact, else int8
    scales: Floats  # (n,) by slot: the vector is scale · values
    rows: Ints  # (n,) by slot
    slots: Ints  # (n,) by row
    offsets: Ints  # (lists + 1,) the first slot of each list

    def __post_init__(self) -> None:
        for array in (self.values, self.scales, self.rows, self.slots, self.offsets):
            array.setflags(write=False)

    @property
    def exact(self) -> bool:
        return self.values.dtype.itemsize > 1

    def take(self, rows: NDArray[np.integer]) -> Floats:
        """(len(rows), k) the vectors themselves."""
        slots = self.slots[rows]
        vectors: Floats = self.values[slots] * self.scales[slots, None]
        return vectors

    def cosines(self, query: Floats, rows: Ints) -> Floats:
        """The cosines of a unit query, (k,), with the given rows."""
        return _cosines(self.values, self.scales, self.slots.take(rows), *self._encode(query))

    def scan(
        self, query: Floats, lists: Ints, allowed: Mask, *, floor: float, least_lists: int, least_vectors: int
    ) -> tuple[Ints, Floats]:
        """The allowed rows whose cosine with a unit query is above the floor, and those cosines, in no order.

        Goes through `lists` until it has seen both `least_lists` of them and `least_vectors` allowed vectors.
        """
        if len(allowed) != len(self.rows):
            raise ValueError(f"the mask has {len(allowed)} entries for {len(self.rows)} vectors")
        encoded, unit = self._encode(query)
        stored = self.values, self.scales, self.rows, self.offsets
        return _scan(*stored, encoded, unit, lists, allowed, floor, least_lists, least_vectors)

    def _encode(self, query: Floats) -> tuple[NDArray[Any], float]:
        if len(query) != self.values.shape[1]:
            raise ValueError(f"the query has {len(query)} dimensions and the vectors have {self.values.shape[1]}")
        return (query, 1.0) if self.exact else (_quantise_query(query), 1 / _QUERY_SCALE)


def to_unit(projections: Floats, lengths: Floats) -> Floats:
    """Qᵀa / ‖Qᵀa‖ for each row, (n, k), given each ‖a‖, (n,); zero where the projection is negligible."""
    norms = np.sqrt(np.einsum("ij,ij->i", projections, projections))
    scales = np.divide(1, norms, out=np.zeros_like(norms), where=norms > NEGLIGIBLE * lengths)
    units: Floats = projections * scales[:, None]
    return units


def fit_centres(units: Floats, lists: int, rng: np.random.Generator) -> Floats:
    """(lists, k) unit centres by spherical k-means. Lists need only be compact, so a few steps are enough."""
    centres = units[rng.choice(len(units), lists, replace=False)]
    for _ in range(_ITERATIONS):
        sums = np.zeros_like(centres)
        _add_by_label(units, _nearest(units, centres), sums)
        centres = to_unit(sums, np.zeros(lists, np.float32))
    return centres


def sample_size(n: int) -> tuple[int, int]:
    """How many lists n vectors are kept in, and how many of the vectors `fit_centres` should see."""
    lists = min(n, round(2 * n**0.5))
    return lists, min(n, _SAMPLE_PER_LIST * lists)


@dataclass(frozen=True, eq=False)
class Encoded:
    """A block of vectors, ready to be put into lists."""

    values: NDArray[Any]
    scales: Floats
    lists: Ints


def encode(units: Floats, centres: Floats) -> Encoded:
    """Quantise unit vectors, (n, k), and find the nearest centre of each. With no centres they stay exact."""
    if not len(centres):
        return Encoded(units, np.ones(len(units), np.float32), np.zeros(len(units), np.int32))
    return Encoded(*_quantise(units), _nearest(units, centres))


def arrange(blocks: Sequence[Encoded], lists: int) -> Vectors:
    """Store blocks of consecutive rows list by list."""
    labels = np.concatenate([block.lists for block in blocks])
    rows = np.argsort(labels.astype(np.min_scalar_type(lists)), kind="stable").astype(np.int32)
    slots = np.empty_like(rows)
    slots[rows] = np.arange(len(rows), dtype=np.int32)
    values = np.empty((len(rows), blocks[0].values.shape[1]), blocks[0].values.dtype)
    scales = np.empty(len(rows), np.float32)
    start = 0
    for block in blocks:
        places = slots[start : start + len(block.lists)]
        values[places], scales[places] = block.values, block.scales
        start += len(places)
    offsets = np.searchsorted(labels[rows], np.arange(max(lists, 1) + 1)).astype(np.int32)
    return Vectors(values, scales, rows, slots, offsets)


def nearest_lists(centres: Floats, query: Floats) -> Ints:
    """Every list, the one whose centre is nearest to the query first."""
    if not len(centres):
        return np.zeros(1, np.int32)
    return np.argsort(centres @ -query).astype(np.int32)


@kernel
def top(rows: Ints, scores: Floats, count: int) -> Ints:
    """Indices of the `count` highest scores, best first; of equal scores, the lowest row first."""
    size = min(count, len(scores))
    heap = np.empty(size, np.int32)  # the worst at its root
    for i in range(size):
        heap[i] = i
    for at in range(size // 2 - 1, -1, -1):
        _sift(heap, size, at, rows, scores)
    worst = scores[heap[0]] if size else np.float32(np.inf)
    for i in range(size, len(scores)):
        if scores[i] >= worst and (scores[i] > worst or rows[i] < rows[heap[0]]):
            heap[0] = i
            _sift(heap, size, 0, rows, scores)
            worst = scores[heap[0]]
    for end in range(size - 1, 0, -1):
        heap[0], heap[end] = heap[end], heap[0]
        _sift(heap, end, 0, rows, scores)
    return heap


@inlined
def _worse(a: int, b: int, rows: Ints, scores: Floats) -> bool:
    return bool((scores[a] < scores[b]) | ((scores[a] == scores[b]) & (rows[a] > rows[b])))


@inlined
def _sift(heap: Ints, size: int, at: int, rows: Ints, scores: Floats) -> None:
    moving = heap[at]
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size:
            child += _worse(heap[child + 1], heap[child], rows, scores)
        if not _worse(heap[child], moving, rows, scores):
            break
        heap[at], at = heap[child], child
    heap[at] = moving


def _nearest(units: Floats, centres: Floats) -> Ints:
    labels = np.empty(len(units), np.int32)
    for start in range(0, len(units), _BLOCK):
        labels[start : start + _BLOCK] = (units[start : start + _BLOCK] @ centres.T).argmax(axis=1)
    return labels


@kernel
def _add_by_label(units: Floats, labels: Ints, sums: Floats) -> None:
    for i in range(len(labels)):
        for j in range(units.shape[1]):
            sums[labels[i], j] += units[i, j]


@kernel
def _quantise(units: Floats) -> tuple[NDArray[np.int8], Floats]:
    values, scales = np.zeros(units.shape, np.int8), np.zeros(len(units), np.float32)
    for i in range(len(units)):
        largest = np.float32(0)
        for j in range(units.shape[1]):
            largest = max(largest, abs(units[i, j]))
        if largest > 0:
            step, squares = np.float32(127) / largest, np.float32(0)
            for j in range(units.shape[1]):
                level = np.rint(units[i, j] * step)
                values[i, j] = level
                squares += level * level
            scales[i] = 1 / np.sqrt(squares)
    return values, scales


@kernel
def _quantise_query(query: Floats) -> NDArray[np.int16]:
    encoded = np.empty(len(query), np.int16)
    for j in range(len(query)):
        encoded[j] = np.rint(query[j] * np.float32(_QUERY_SCALE))
    return encoded


@kernel
def _cosines(values: NDArray[Any], scales: Floats, slots: Ints, query: NDArray[Any], unit: float) -> Floats:
    cosines = np.empty(len(slots), np.float32)
    for i in range(len(slots)):
        if i + 8 < len(slots):
            prefetch(values, slots[i + 8] * len(query), len(query))
        cosines[i] = min(dot(values, slots[i], query) * scales[slots[i]] * np.float32(unit), np.float32(1))
    return cosines


@kernel
def _scan(
    values: NDArray[Any],
    scales: Floats,
    rows: Ints,
    offsets: Ints,
    query: NDArray[Any],
    unit: float,
    lists: Ints,
    allowed: Mask,
    floor: float,
    least_lists: int,
    least_vectors: int,
) -> tuple[Ints, Floats]:
    # The allowed slots come first, with no branch on the mask: a filter would make it unpredictable.
    slots = np.empty(min(len(rows), 2 * least_vectors) + 1, np.int32)
    count = 0
    for seen in range(len(lists)):
        if seen >= least_lists and count >= least_vectors:
            break
        start, end = offsets[lists[seen]], offsets[lists[seen] + 1]
        if count + end - start >= len(slots):
            wider = np.empty(2 * (count + end - start), np.int32)
            for i in range(count):
                wider[i] = slots[i]
            slots = wider
        for slot in range(start, end):
            slots[count] = slot
            count += allowed[rows[slot]]
    cosines = _cosines(values, scales, slots[:count], query, unit)
    kept = 0
    for i in range(count):
        slots[kept], cosines[kept] = rows[slots[i]], cosines[i]
        kept += cosines[i] > floor
    return slots[:kept], cosines[:kept]
