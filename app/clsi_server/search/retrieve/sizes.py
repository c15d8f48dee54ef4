"""How much a step will read, so that it can ask the budget first."""

import numpy as np

from clsi.kernels.compiled import inlined, kernel
from clsi_server.arrays import Ints, Offsets, frozen
from clsi_server.index import Batch


def tokens_in(batch: Batch, rows: Ints) -> int:
    """The tokens of a batch's rows, with a few more for the start of each text."""
    return _tokens_in(batch.row_offsets, batch.text_offsets, frozen(rows))


@inlined
def tokens_of(row_offsets: Offsets, text_offsets: Offsets, row: int) -> int:
    first, end = row_offsets[np.uint64(row)], row_offsets[np.uint64(row + 1)]
    return int(text_offsets[np.uint64(end)] - text_offsets[np.uint64(first)] + 4 * (end - first))


@kernel
def _tokens_in(row_offsets: Offsets, text_offsets: Offsets, rows: Ints) -> int:
    total = 0
    for row in rows:
        total += tokens_of(row_offsets, text_offsets, row)
    return total
