"""How much a step will read, so that it can ask the budget first."""

import numpy as np

from clsi.kernels.compiled import inlined, kernel
from clsi_server.arrays import Ints
from clsi_server.index.packed import Packed, Part, owner


@inlined
def tokens_of(part: Part, row: int) -> int:
    """A row's tokens, with a few more for the start of each text."""
    first, end = part.row_offsets[np.uint64(row)], part.row_offsets[np.uint64(row + 1)]
    return int(part.text_offsets[np.uint64(end)] - part.text_offsets[np.uint64(first)] + 4 * (end - first))


@kernel
def tokens_in(packed: Packed, rows: Ints) -> int:
    total = 0
    for row in rows:
        at = owner(packed.starts, row)
        total += tokens_of(packed.parts[at], row - packed.starts[at])
    return total
