"""One field of one batch."""

from dataclasses import dataclass

import numpy as np

from clsi.compiled import kernel
from clsi_server.arrays import Ints, Offsets
from clsi_server.strings import Strings


@dataclass(frozen=True, eq=False)
class Column:
    """A field's distinct values in order. A value's place in that order is its code."""

    size: int
    keys: Strings
    spellings: Strings
    values: Ints
    offsets: Offsets
    rows: Ints
    spelt: Ints


@kernel
def stable_order(groups: Ints, count: int) -> Ints:
    """A stable argsort of numbers below `count`, in linear time."""
    places = np.zeros(count + 1, np.int32)
    for group in groups:
        places[group + 1] += 1
    for group in range(count):
        places[group + 1] += places[group]
    order = np.empty(len(groups), np.int32)
    for i in range(len(groups)):
        order[places[groups[i]]] = i
        places[groups[i]] += 1
    return order
