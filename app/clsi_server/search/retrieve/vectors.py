"""Cosines in the latent space, across a snapshot's segments."""

import math

import numpy as np

from clsi.kernels.compiled import inlined, kernel
from clsi.kernels.ordering import top
from clsi.neighbours import NEGLIGIBLE, cosines_at, nearness
from clsi_server.arrays import Floats, Ints, Mask, Offsets
from clsi_server.index import Snapshot
from clsi_server.index.packed import Packed, Part
from clsi_server.search.retrieve.lists import TERM
from clsi_server.search.retrieve.masks import count_true, rows_of
from clsi_server.search.retrieve.postings import mask_in

# With this few documents to choose from, scanning them all costs no more than choosing lists.
_FEW = 2000
# Below this a float32 cosine is rounding error.
POSITIVE = 1e-6


@kernel
def project(packed: Packed, table: Offsets, frequencies: Offsets, counts: Floats, local: Floats) -> tuple[Ints, Floats]:
    """Each term's row of the basis, or -1 if it is not part of q; and Q_Uᵀq at unit length, empty if it has none.

    q holds the terms that count, that the space has, and that a live document still holds.
    """
    basis = packed.basis
    basis_rows, vector = np.empty(len(counts), np.int32), np.zeros(basis.shape[1], np.float32)
    energy, captured = 0.0, 0.0
    for i in range(len(counts)):
        row = -1
        for at in range(len(table) if counts[i] and frequencies[i] else 0):
            if table[at, i, TERM] >= 0:
                row = packed.parts[at].basis_rows[table[at, i, TERM]]
                break
        basis_rows[i] = row
        if row >= 0:
            weight = local[i] * packed.global_weights[row]
            energy += weight * weight
            for j in range(len(vector)):
                vector[j] += weight * basis[row, j]
    for j in range(len(vector)):
        captured += vector[j] * vector[j]
    if captured <= NEGLIGIBLE**2 * energy:
        return basis_rows, vector[:0]
    for j in range(len(vector)):
        vector[j] /= np.float32(math.sqrt(captured))
    return basis_rows, vector


def scan_time(snapshot: Snapshot, allowed: Mask, probes: int) -> float:
    """A bound on the nanoseconds that `scan` takes."""
    vectors = _FEW + snapshot.most_in_lists(probes)
    masking = 0 if allowed is snapshot.live else snapshot.size // 4
    return masking + vectors * (10 + snapshot.model.space.rank / 4)


@kernel
def scan(packed: Packed, vector: Floats, allowed: Mask, floor: float, probes: int) -> tuple[Ints, Floats, bool]:
    """The allowed rows with a cosine above the floor, in no order; those cosines; and whether all were scanned.

    It reads about `probes` lists, the same ones in every segment. A filter thins the lists out, so more of them are
    read. The scan stops by the number of vectors that passed, so it reaches them however far from the query they lie.
    """
    passing = packed.documents if allowed.ctypes.data == packed.live.ctypes.data else count_true(allowed)
    share = min(probes / max(len(packed.centres), 1), 1.0)
    wanted = passing if passing <= _FEW else round(share * math.sqrt(passing * packed.documents))
    slots = _all_slots(packed, allowed) if wanted >= passing else _near_slots(packed, vector, allowed, probes, wanted)
    size = filled = 0
    for own in slots:
        size += len(own)
    rows, cosines = np.empty(size + 1, np.int32), np.empty(size + 1, np.float32)
    for at, part in enumerate(packed.parts):
        own, begun, slot_rows = slots[at], filled, part.slot_rows
        for i, cosine in enumerate(_cosines(part, own, vector)):
            rows[np.uint64(filled)], cosines[np.uint64(filled)] = own[i], cosine
            filled += cosine > floor
        for i in range(begun, filled):
            rows[i] = packed.starts[at] + slot_rows[np.uint32(rows[i])]
    return rows[:filled], cosines[:filled], size >= passing


@inlined
def _all_slots(packed: Packed, allowed: Mask) -> list[Ints]:
    found = []
    for at, part in enumerate(packed.parts):
        slots, own = rows_of(allowed[packed.starts[at] : packed.starts[at + 1]], len(allowed)), part.slots
        for i in range(len(slots)):
            slots[i] = own[np.uint32(slots[i])]
        found.append(slots)
    return found


@kernel
def _near_slots(packed: Packed, vector: Floats, allowed: Mask, least_lists: int, least_slots: int) -> list[Ints]:
    """Of each segment, the slots of allowed rows in the nearest list, then the next, until there are enough."""
    near = nearness(packed.centres, packed.centre_scales, vector)
    numbers, found = np.arange(len(near), dtype=np.int32), [np.empty(0, np.int32) for _ in range(len(packed.parts))]
    read, total, more = 0, 0, least_lists
    while total < least_slots and read < len(near):
        lists = top(numbers, near, min(read + more, len(near)))[read:]
        for at, part in enumerate(packed.parts):
            # A tombstone's vector is zero, and is passed over with those of the rows that are gone.
            is_open = not len(mask_in(packed, at, allowed)) and part.is_solid
            slots = _slots_in(part, lists, allowed[packed.starts[at] : packed.starts[at + (not is_open)]])
            found[at], total = np.concatenate((found[at], slots)) if read else slots, total + len(slots)
        read += len(lists)
        more = max(min(read * (least_slots - total) // max(total, 1), 2 * read), 1 + read // 8)
    return found


@inlined
def _slots_in(part: Part, lists: Ints, allowed: Mask) -> Ints:
    """An empty mask allows every row. There is no branch on it: a filter would make that unpredictable."""
    offsets, rows, size, count = part.list_offsets, part.slot_rows, 1, 0
    for each in lists:
        size += offsets[each + 1] - offsets[each]
    slots = np.empty(size, np.int32)
    for each in lists:
        for slot in range(offsets[each], offsets[each + 1]):
            slots[np.uint64(count)] = slot
            count += allowed[np.uint32(rows[np.uint32(slot)])] if len(allowed) else 1
    return slots[:count]


@inlined
def _cosines(part: Part, slots: Ints, vector: Floats) -> Floats:
    if part.coarse.shape[1]:
        return cosines_at(part.coarse, part.scales, slots, vector)
    return cosines_at(part.exact, part.scales, slots, vector)


@kernel
def cosine_of(part: Part, row: int, vector: Floats) -> float:
    """NaN where the query or the part's row has no projection."""
    slots = np.full(1, part.slots[row], np.int32)
    return _cosines(part, slots, vector)[0] if len(vector) and part.scales[slots[0]] else math.nan
