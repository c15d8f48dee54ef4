"""Projected documents, stored for cosines with a query: exact, or as int8 vectors in clustered lists."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clsi.arrays import Floats, Ints, aligned_zeros
from clsi.kernels.compiled import kernel, leaf
from clsi.kernels.primitives import bits_equal, dot, lowest_bit, operand, prefetch
from clsi.kernels.tiles import COLUMNS, DEPTH, ROWS, multiply

# A projection shorter than this share of the vector projected is rounding error, whose direction means nothing.
NEGLIGIBLE = 1e-5

_SAMPLE_PER_LIST = 32
_ITERATIONS = 6
_AHEAD = 24


@dataclass(frozen=True, eq=False)
class Vectors:
    """n unit (or zero) vectors, stored list by list. A row is a vector's number; a slot is where it is stored."""

    values: NDArray[Any]  # (n, k) by slot: float32 where exact, else int8
    scales: Floats  # (n,) by slot: the vector is scale · values; 0 for a zero vector
    rows: Ints  # (n,) by slot
    slots: Ints  # (n,) by row
    offsets: Ints  # (lists + 1,) the first slot of each list

    def __post_init__(self) -> None:
        for array in (self.values, self.scales, self.rows, self.slots, self.offsets):
            array.setflags(write=False)

    def take(self, rows: NDArray[np.integer]) -> Floats:
        """(len(rows), k) the vectors themselves."""
        slots = self.slots[rows]
        vectors: Floats = self.values[slots] * self.scales[slots, None]
        return vectors


class Quantised(NamedTuple):
    values: NDArray[np.int8]  # (n, k)
    scales: Floats  # (n,) the unit vector is scale · values


@dataclass(frozen=True, eq=False)
class Centres:
    """The unit centres of the lists, (lists, k). With none, there is one list, and its vectors stay exact."""

    units: Floats

    @cached_property
    def quantised(self) -> Quantised:
        return _quantise(self.units.copy())

    @cached_property
    def tiled(self) -> tuple[NDArray[np.uint8], Floats]:
        """`quantised` as `tiles.multiply` takes it, with 128 added, and its scales. Copies fill the last tiles."""
        values, scales = self.quantised
        count, depth = -(-len(self) // 64) * 64, -(-values.shape[1] // DEPTH) * DEPTH
        padded, numbers = np.zeros((count, depth), np.uint8), np.arange(count) % len(self)
        padded[:, : values.shape[1]] = values.view(np.uint8)[numbers]
        tiles = (padded ^ 128).reshape(count // COLUMNS, COLUMNS, depth // DEPTH, DEPTH).transpose(0, 2, 1, 3)
        aligned = aligned_zeros(tiles.shape, np.uint8)
        aligned[:] = tiles
        return aligned, scales[numbers]

    def __len__(self) -> int:
        return len(self.units)


def to_unit(projections: Floats, lengths: Floats) -> Floats:
    """Qᵀa / ‖Qᵀa‖ for each row, (n, k), given each ‖a‖, (n,); zero where the projection is negligible."""
    norms = np.sqrt(np.einsum("ij,ij->i", projections, projections))
    scales = np.divide(1, norms, out=np.zeros_like(norms), where=norms > NEGLIGIBLE * lengths)
    units: Floats = projections * scales[:, None]
    return units


def fit_centres(units: Floats, lists: int, rng: np.random.Generator) -> Centres:
    """Centres by spherical k-means. Lists need only be compact, so a few steps are enough."""
    centres, values = (
        Centres(units[rng.choice(len(units), lists, replace=False)]),
        _quantise(np.ascontiguousarray(units)).values,
    )
    for _ in range(_ITERATIONS):
        sums = np.zeros_like(centres.units)
        _add_by_label(units, _nearest(values, *centres.tiled), sums)
        centres = Centres(to_unit(sums, np.zeros(lists, np.float32)))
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


def encode(units: Floats, centres: Centres) -> Encoded:
    """Quantise unit vectors, (n, k), and find the nearest centre of each. With no centres they stay exact."""
    if not len(centres):
        return Encoded(units, np.asarray(units.any(axis=1), np.float32), np.zeros(len(units), np.int32))
    values, scales = _quantise(np.ascontiguousarray(units))
    return Encoded(values, scales, _nearest(values, *centres.tiled))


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
        targets = slots[start : start + len(block.lists)]
        values[targets], scales[targets] = block.values, block.scales
        start += len(targets)
    offsets = np.zeros(max(lists, 1) + 1, np.int32)
    np.add.accumulate(np.bincount(labels, minlength=len(offsets) - 1), out=offsets[1:])
    return Vectors(values, scales, rows, slots, offsets)


@kernel
def _nearest(values: NDArray[np.int8], tiles: NDArray[np.uint8], scales: Floats) -> Ints:
    """For each quantised vector, the first of `Centres.tiled` with the highest cosine."""
    labels, rows = np.empty(len(values), np.int32), np.zeros((ROWS, tiles.shape[1] * DEPTH), np.int8)
    products, scores = np.empty((ROWS, len(scales)), np.int32), np.empty(len(scales), np.int32)
    for first in range(0, len(values), ROWS):
        count = min(ROWS, len(values) - first)
        for i in range(count):
            for j in range(values.shape[1]):
                rows[i, j] = values[np.uint64(first + i), j]
        for tile in range(len(tiles)):
            multiply(rows, tiles, tile, products)
        for i in range(count):
            labels[first + i] = _highest(rows, products, i, scales, scores)
    return labels


@leaf
def _highest(rows: NDArray[np.int8], products: Ints, i: int, scales: Floats, scores: Ints) -> int:
    """Scores are whole numbers, because a loop for the largest of some floats is not vectorised."""
    excess, best = np.int32(0), np.int32(-(2**31))
    for j in range(rows.shape[1]):
        excess = np.int32(excess + 128 * rows[i, j])
    for j in range(len(scales)):
        scores[j] = score = np.int32(np.float32(np.int32(products[i, j] - excess)) * scales[j] * np.float32(4096))
        best = max(best, score)
    for start in range(0, len(scores), 64):
        bits = bits_equal(scores, start, best)
        if bits:
            return start + lowest_bit(bits)
    return 0


@kernel
def _add_by_label(units: Floats, labels: Ints, sums: Floats) -> None:
    for i in range(len(labels)):
        label = np.uint32(labels[i])
        for j in range(units.shape[1]):
            sums[label, j] += units[i, j]


@kernel
def _quantise(units: Floats) -> Quantised:
    values, scales = np.zeros(units.shape, np.int8), np.zeros(len(units), np.float32)
    bits = units.view(np.int32)  # Less the sign, these sort as the floats do, and their loop is vectorised.
    for i in range(len(units)):
        largest = np.int32(0)
        for j in range(units.shape[1]):
            largest = max(largest, np.int32(bits[i, j] & 0x7FFFFFFF))
        if largest > 0:
            step, squares = np.float32(127) / np.int32(largest).view(np.float32), np.float32(0)
            for j in range(units.shape[1]):
                level = np.rint(units[i, j] * step)
                values[i, j] = np.int32(level)
                squares += level * level
            scales[i] = 1 / np.sqrt(squares)
    return Quantised(values, scales)


@kernel
def cosines_at(values: NDArray[Any], scales: Floats, slots: Ints, query: Floats) -> Floats:
    """The cosines of a unit query, (k,), with the `Vectors` in these slots."""
    if len(query) != values.shape[1]:
        raise ValueError("the query and the vectors differ in dimension")
    encoded, unit = operand(values, query)
    cosines = np.empty(len(slots), np.float32)
    for i in range(len(slots)):
        if i + _AHEAD < len(slots):
            prefetch(values, slots[i + _AHEAD] * len(query), len(query))
        slot = np.uint32(slots[i])
        cosines[i] = min(dot(values, slot, encoded) * scales[slot] * unit, np.float32(1))
    return cosines


@kernel
def nearness(values: NDArray[np.int8], scales: Floats, query: Floats) -> Floats:
    """Each list's cosine with a unit query, from `Centres.quantised`."""
    if not len(values):
        return np.ones(1, np.float32)
    return cosines_at(values, scales, np.arange(len(values), dtype=np.int32), query)
