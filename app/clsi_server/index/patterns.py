"""Patterns: counts by field. A posting names one, and so does a document's length.

Few distinct patterns occur, so a posting needs few bits, and new field weights only mean weighing the patterns again.
A pattern is an earlier one, its parent, and one more field. Pattern 0 is empty.
"""

from typing import NamedTuple

import numpy as np

from clsi.kernels.compiled import kernel, leaf
from clsi.kernels.primitives import read_only
from clsi_server.arrays import Floats, Ints, Offsets
from clsi_server.index.postings import Counts, Forms
from clsi_server.index.saturation import COUNT_UNIT, LARGEST_COUNT

# A pattern is two numbers: its parent × 2³² + its field, and a tally. From its low bits up, a tally has the field's
# count, how many of those are parts of words, and the bits of the forms.
PART_SHIFT, FORM_SHIFT = 25, 48
_COUNT, _PARTS = (1 << PART_SHIFT) - 1, (1 << FORM_SHIFT - PART_SHIFT) - 1


class PatternTable(NamedTuple):
    """Patterns as they are found, in a hash table with open addressing."""

    patterns: Offsets  # (room, 2)
    slots: Ints  # twice as many, and a power of two; 0 is free
    size: Offsets  # (1,)


class Weighed(NamedTuple):
    """Of each pattern, under some field weights."""

    lengths: Floats  # in words
    counts: Counts  # in sixteenths
    whole: Counts  # without the parts of words. The basis is learnt from these.
    forms: Forms


@kernel
def with_room(found: Offsets, more: int) -> PatternTable:
    """A table of these patterns, with room for so many more."""
    room = 16
    while room <= len(found) + more:
        room *= 2
    table = PatternTable(np.empty((room, 2), np.int64), np.zeros(2 * room, np.int32), np.ones(1, np.int64))
    table.patterns[0, 0] = table.patterns[0, 1] = 0
    for i in range(1, len(found)):
        extend(table, found[i, 0] >> 32, found[i, 0] & 0xFFFFFFFF, found[i, 1])
    return table


@leaf
def extend(table: PatternTable, parent: int, field: int, tally: int) -> int:
    """The pattern that is the parent with this field's tally. It is added if it is new."""
    patterns, slots, size = table
    link, last = parent << 32 | field, np.uint64(len(slots) - 1)
    mixed = (np.uint64(link) * np.uint64(0xD6E8FEB86659FD93) + np.uint64(tally)) * np.uint64(0x9E3779B97F4A7C15)
    slot = (mixed >> np.uint64(34) ^ mixed >> np.uint64(56)) & last
    while slots[slot]:
        found = np.uint32(slots[slot])
        if patterns[found, 0] == link and patterns[found, 1] == tally:
            return int(slots[slot])
        slot = (slot + np.uint64(1)) & last
    patterns[size[0], 0], patterns[size[0], 1], slots[slot] = link, tally, size[0]
    size[0] += 1
    return int(slots[slot])


@kernel
def weigh(patterns: Offsets, field_weights: Ints) -> Weighed:
    """`field_weights` are in sixteenths."""
    size = len(patterns)
    sums, parts, forms = np.zeros(size, np.int64), np.zeros(size, np.int64), np.zeros(size, np.uint16)
    lengths, counts, whole = np.zeros(size, np.float32), np.zeros(size, np.uint16), np.zeros(size, np.uint16)
    for i in range(1, size):
        parent, weight, tally = patterns[i, 0] >> 32, field_weights[patterns[i, 0] & 0xFFFFFFFF], patterns[i, 1]
        sums[i] = sums[parent] + weight * (tally & _COUNT)
        parts[i] = parts[parent] + weight * (tally >> PART_SHIFT & _PARTS)
        forms[i] = forms[parent] | (tally >> FORM_SHIFT if weight else 0)
        lengths[i], counts[i] = sums[i] / COUNT_UNIT, min(sums[i], LARGEST_COUNT)
        whole[i] = min(sums[i] - parts[i], LARGEST_COUNT)
    return Weighed(read_only(lengths), read_only(counts), read_only(whole), read_only(forms))
