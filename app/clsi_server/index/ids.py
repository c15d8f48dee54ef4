"""Finding a document by its id, across segments."""

import numpy as np

from clsi.kernels.compiled import kernel
from clsi_server.index.packed import Packed
from clsi_server.strings import find_piece


@kernel
def live_row(packed: Packed, id: bytes) -> int:
    """The row of the live document that has this id, or -1."""
    wanted = np.frombuffer(id, np.uint8)
    for at, part in enumerate(packed.parts):
        row = find_piece(part.ids, part.id_offsets, wanted, 0, len(wanted))
        if row >= 0 and packed.live[packed.starts[at] + row]:
            return int(packed.starts[at] + row)
    return -1
