"""Cosines in the latent space, across a snapshot's segments."""

import math

import numpy as np

from clsi.kernels.compiled import inlined, kernel
from clsi.neighbours import NEGLIGIBLE, cosines_at, nearness, scan_lists
from clsi_server.arrays import Floats, Ints, Mask, Offsets
from clsi_server.index import Snapshot
from clsi_server.index.packed import Packed, Part
from clsi_server.search.retrieve.lists import TERM
from clsi_server.search.retrieve.masks import count_true, rows_of

# With this few documents to choose from, scanning them all costs no more than choosing lists.
_FEW = 2000


@kernel
def project(packed: Packed, table: Offsets, frequencies: Offsets, counts: Floats, local: Floats) -> tuple[Ints, Floats]:
    """Each term's row of the basis, or -1 if it is not part of q; and Q_Uᵀq at unit length, empty if it has none.

    q holds the terms that count, that the space has, and that a live document still holds.
    """
    basis = packed.basis
    basis_rows, vector = np.empty(len(counts), np.int32), np.zeros(basis.shape[1], np.float32)
    energy, captured = 0.0, 0.0
    for i in range(len(counts)):
        term = table[0, i, TERM]
        row = packed.parts[0].basis_rows[term] if counts[i] and frequencies[i] and term >= 0 else -1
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


def scan_time(snapshot: Snapshot, probes: int) -> float:
    """A bound on the nanoseconds that `scan` takes."""
    vectors = sum(max(min(len(segment), _FEW), segment.most_in_lists(probes)) for segment in snapshot.segments)
    return 2 * snapshot.size + vectors * (10 + snapshot.model.space.rank / 4)


@kernel
def scan(packed: Packed, vector: Floats, allowed: Mask, floor: float, probes: int) -> tuple[Ints, Floats, bool]:
    """The allowed rows with a cosine above the floor, part by part; those cosines; and whether all were scanned.

    It reads about `probes` lists. A filter thins the lists out, so more of them are read. The scan stops by the
    number of vectors that passed, so it reaches them however far from the query they lie.
    """
    lists = nearness(packed.centres, packed.centre_scales, vector)
    share = min(probes / len(lists), 1.0)
    rows, cosines = np.empty(len(allowed) + 1, np.int32), np.empty(len(allowed) + 1, np.float32)
    unfiltered = allowed.ctypes.data == packed.live.ctypes.data
    filled, complete = 0, True
    for at, part in enumerate(packed.parts):
        first = packed.starts[at]
        mask = allowed[first : packed.starts[at + 1]]
        # A tombstone's vector is zero, so only a filter or a later write makes the mask worth reading.
        masked = not unfiltered or packed.shadowed[at] > 0
        passing = count_true(mask) if masked else len(mask)
        wanted = passing if passing <= _FEW else round(share * math.sqrt(passing * len(mask)))
        if wanted >= passing:
            slots = rows_of(mask, passing)
            for i in range(len(slots)):
                slots[i] = part.slots[slots[i]]
        else:
            read = mask if masked else mask[:0]
            slots = scan_lists(part.slot_rows, part.list_offsets, lists, read, min(probes, len(lists)), wanted)
            complete &= len(slots) == passing
        begun = filled
        for i, cosine in enumerate(_cosines(part, slots, vector)):
            rows[np.uint64(filled)], cosines[np.uint64(filled)] = slots[i], cosine
            filled += cosine > floor
        slot_rows = part.slot_rows
        for i in range(begun, filled):
            rows[i] = first + slot_rows[np.uint32(rows[i])]
    return rows[:filled], cosines[:filled], complete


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
