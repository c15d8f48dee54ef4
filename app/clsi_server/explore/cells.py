"""Which topic each document of a segment falls in: a byte a row, filled in when the row is first asked about.

A row's cell depends only on its own vector and the centres, so it is the same in whichever segment the row lies.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clsi.kernels.compiled import kernel
from clsi.kernels.primitives import dot, operand
from clsi.neighbours import Vectors
from clsi.parallel import spans
from clsi_server.arrays import Floats, Ints, Mask, frozen
from clsi_server.budget import spend

Cells = NDArray[np.int8]

UNPLACED = -1  # the row has no projection
UNKNOWN = -2

_BLOCK = 32_768


def unknown_cells(rows: int) -> Cells:
    return np.full(rows, UNKNOWN, np.int8)


def fill_cells(cells: Cells, wanted: Mask, vectors: Vectors, centres: Floats, shifts: Floats) -> None:
    """Give each wanted row that has no cell yet the first centre c with the highest v · centres[c] − shifts[c].

    Threads may fill the same cells at once, since they write the same values.
    """
    if not len(cells) == len(wanted) == len(vectors.rows) or centres.shape != (len(shifts), vectors.values.shape[1]):
        raise ValueError("the cells, the mask or the centres do not belong to these vectors")
    spend(len(cells))
    missing = wanted & (cells == UNKNOWN)
    if not (count := np.count_nonzero(missing)):
        return
    spend(3 * len(cells) + count * (50 + 10 * len(centres) + centres.size / 4))
    for slots in spans(len(cells), _BLOCK):
        spend()
        stored = vectors.values[slots], vectors.scales[slots], vectors.rows[slots]
        _fill(cells, missing, *stored, frozen(centres), frozen(shifts))


def select_cell(cells: Cells, among: Mask, cell: int, selected: Mask) -> bool:
    """Set `selected` to the rows of `among` that are in the cell. False if any of `among` has no cell yet."""
    if not len(cells) == len(among) == len(selected):
        raise ValueError("the masks do not belong to these cells")
    return _select(cells, frozen(among.view(np.uint8)), cell, selected.view(np.uint8))


@kernel
def _fill(
    cells: Cells, wanted: Mask, values: NDArray[Any], scales: Floats, rows: Ints, centres: Floats, shifts: Floats
) -> None:
    first, unit = operand(values, centres[0])
    encoded = np.empty(centres.shape, first.dtype)
    for centre in range(len(centres)):
        converted = operand(values, centres[centre])[0]
        for j in range(len(converted)):
            encoded[centre, j] = converted[j]
    for slot in range(len(rows)):
        row = np.uint32(rows[slot])
        if wanted[row]:
            scale, nearest, highest = scales[slot] * unit, UNPLACED, np.float32(-np.inf)
            for centre in range(len(encoded) if scale else 0):
                score = np.float32(dot(values, slot, encoded[centre]) * scale - shifts[centre])
                nearest, highest = (centre if score > highest else nearest), max(score, highest)
            cells[row] = nearest


@kernel
def _select(cells: Cells, among: NDArray[np.uint8], cell: int, selected: NDArray[np.uint8]) -> bool:
    # Everything stays a byte, so that an instruction handles 32 rows.
    chosen, unknown = np.int8(cell), np.uint8(0)
    for row in range(len(cells)):
        found, asked = cells[row], among[row]
        selected[row] = asked & np.uint8(found == chosen)
        unknown = np.uint8(unknown | (asked & np.uint8(found == np.int8(UNKNOWN))))
    return not unknown
