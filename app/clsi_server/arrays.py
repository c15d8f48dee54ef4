"""Names for the array types that the service passes around."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Ints = NDArray[np.int32]
Offsets = NDArray[np.int64]
Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]

Scalar = TypeVar("Scalar", bound=np.generic)


def frozen(array: NDArray[Scalar]) -> NDArray[Scalar]:
    """A read-only view. Built arrays then look like mapped ones, so a kernel compiles once for both."""
    view = array.view()
    view.flags.writeable = False
    return view


def offsets_of(lengths: NDArray[np.integer]) -> Offsets:
    """Where each of a run of pieces starts, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return frozen(offsets)
