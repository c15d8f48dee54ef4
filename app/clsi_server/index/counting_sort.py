"""Sorting small numbers in linear time."""

import numpy as np

from clsi.kernels.compiled import kernel
from clsi_server.arrays import Ints, Offsets


@kernel
def run_offsets(groups: Ints, count: int) -> Offsets:
    """Where the run of each number below `count` starts once they are sorted, and then their length."""
    offsets = np.zeros(count + 1, np.int64)
    for group in groups:
        offsets[np.uint32(group + 1)] += 1
    for group in range(count):
        offsets[group + 1] += offsets[group]
    return offsets


@kernel
def stable_order(groups: Ints, count: int) -> Ints:
    """A stable argsort of numbers below `count`."""
    starts, order = run_offsets(groups, count), np.empty(len(groups), np.int32)
    for i in range(len(groups)):
        order[starts[groups[i]]] = i
        starts[groups[i]] += 1
    return order
