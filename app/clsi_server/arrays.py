"""The array types that the service passes around, and runs: pieces of one flat array, marked by offsets."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from clsi.arrays import Doubles as Doubles
from clsi.arrays import Floats as Floats
from clsi.arrays import Ints as Ints
from clsi.arrays import Mask as Mask
from clsi.kernels.compiled import kernel, leaf

Bytes = NDArray[np.uint8]
Offsets = NDArray[np.int64]

Scalar = TypeVar("Scalar", bound=np.generic)

NO_VECTOR: Floats = np.empty(0, np.float32)


def frozen(array: NDArray[Scalar]) -> NDArray[Scalar]:
    """A read-only view. Built arrays then look like mapped ones, so a kernel compiles once for both."""
    if not array.flags.writeable:
        return array
    view = array.view()
    view.setflags(write=False)
    return view


def joined(parts: Sequence[NDArray[Scalar]]) -> NDArray[Scalar]:
    """The parts end to end, with no copy if there is only one."""
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def evenly(size: int, most: int) -> Offsets:
    """At most `most` of the numbers below `size`, spread evenly."""
    return np.linspace(0, size, min(size, most), endpoint=False).astype(np.int64)


def numbering(kept: Mask) -> Ints:
    """Each kept entry's index among those kept, and -1 for the others."""
    return np.where(kept, np.cumsum(kept, dtype=np.int32) - 1, np.int32(-1))


def offsets_of(lengths: NDArray[np.integer]) -> Offsets:
    """Where each of a run of pieces starts, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=offsets[1:])
    return frozen(offsets)


def narrowed(offsets: NDArray[np.integer]) -> Ints:
    """Offsets in 32 bits, as files keep them. Segments are bounded, so theirs fit."""
    if len(offsets) and offsets[-1] >= 2**31:
        raise OverflowError("an array of a segment has more than 2³¹ items")
    return frozen(offsets.astype(np.int32, copy=False))


def joined_offsets(parts: Sequence[NDArray[np.integer]]) -> Offsets:
    """The offsets of several sets of runs, laid end to end."""
    return offsets_of(np.concatenate([np.empty(0, np.int64), *(part[1:] - part[:-1] for part in parts)]))


def take_runs(
    values: NDArray[Scalar], offsets: NDArray[np.integer], indices: NDArray[np.integer]
) -> tuple[NDArray[Scalar], Offsets]:
    """The chosen runs in the order given, with their new offsets."""
    starts = offsets[:-1][indices].astype(np.int64, copy=False)
    lengths = offsets[1:][indices] - starts
    taken_offsets = offsets_of(lengths)
    taken = np.empty(taken_offsets[-1], values.dtype)
    copy_runs(values, starts, lengths, taken, taken_offsets[:-1])
    return frozen(taken), taken_offsets


def copy_runs(
    source: NDArray[Scalar], starts: Offsets, lengths: Offsets, target: NDArray[Scalar], targets: Offsets
) -> None:
    """Copy each run of `source`, given by its start and length, to its start in `target`."""
    size = source.itemsize
    _copy_bytes(frozen(source).view(np.uint8), starts * size, lengths * size, target.view(np.uint8), targets * size)


@kernel
def _copy_bytes(source: Bytes, starts: Offsets, lengths: Offsets, target: Bytes, targets: Offsets) -> None:
    for i in range(len(starts)):
        copy_bytes(source, starts[i], target, targets[i], lengths[i])


@leaf
def copy_bytes(source: Bytes, start: int, target: Bytes, place: int, size: int) -> None:
    for step in range(size):
        target[np.uint64(place + step)] = source[np.uint64(start + step)]
