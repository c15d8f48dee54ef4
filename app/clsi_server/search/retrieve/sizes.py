"""How much a step will read, so that it can ask the budget first."""

from clsi.kernels.compiled import kernel
from clsi_server.arrays import Ints
from clsi_server.index.forward import heads_of
from clsi_server.index.packed import Packed, owner


@kernel
def tokens_in(packed: Packed, rows: Ints) -> int:
    """With one more for each text, and a few for each row."""
    total, low, high, forward = 0, 0, 0, packed.parts[0].forward
    for row in rows:
        if not low <= row < high:
            at = owner(packed.starts, row)
            low, high, forward = packed.starts[at], packed.starts[at + 1], packed.parts[at].forward
        total += heads_of(forward, row - low) + 8
    return total
