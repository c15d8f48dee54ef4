"""The BM25 of chosen rows. All scores come from here, so each is the same to the bit however its row was found."""

from typing import NamedTuple

import numpy as np

from clsi.kernels.compiled import exact_leaf, kernel
from clsi_server.arrays import Floats, Ints
from clsi_server.index.packed import Packed, cuts
from clsi_server.index.postings import Postings, new_block, probe
from clsi_server.index.saturation import saturation
from clsi_server.search.retrieve.lists import ANY_FORM, END, FORMS, MERGED, START, Lists, postings_of

# As `longest`, this leaves every document its own length.
UNCAPPED = 1e12
_AT_ONCE = 2048  # rows, so that what is known of them stays in the fastest cache


class Scoring(NamedTuple):
    longest: float  # no document counts as more than this many times the mean length
    inflected: float  # the factor for a document that holds a column only in other forms than the typed one


class Scored(NamedTuple):
    rows: Ints  # ascending
    scores: Floats
    total: int  # the number of matches, of which `rows` may be only the best


@kernel
def score_rows(packed: Packed, lists: Lists, weights: Floats, scoring: Scoring, wanted: Ints) -> Floats:
    """The BM25 of the wanted rows, which ascend."""
    scores, bounds = np.zeros(len(wanted), np.float32), cuts(packed.starts, wanted)
    room, block, mean = np.empty((2, min(len(wanted), _AT_ONCE)), np.int32), new_block(), packed.mean_length
    codes, own_lengths = room[0], room[1].view(np.float32)
    for at, part in enumerate(packed.parts):
        shapes, lengths, first, table = part.shapes, part.lengths, packed.starts[at], lists.table[at]
        for low in range(bounds[at], bounds[at + 1], _AT_ONCE):
            rows = wanted[low : min(low + _AT_ONCE, bounds[at + 1])]
            for i in range(len(rows)):
                own_lengths[i] = lengths[np.uint32(shapes[np.uint64(rows[i] - first)])]
            for column, weight in enumerate(weights):
                if weight > 0 and table[column, START] < table[column, END]:
                    postings = postings_of(packed, part, lists, table[column, MERGED])
                    probe(postings, table[column, START], table[column, END], rows, first, codes, block)
                    _add(
                        postings,
                        codes[: len(rows)],
                        own_lengths,
                        weight,
                        table[column, FORMS],
                        mean,
                        scoring,
                        scores[low:],
                    )
    return scores


@exact_leaf
def _add(
    postings: Postings,
    codes: Ints,
    lengths: Floats,
    weight: float,
    typed: int,
    mean: float,
    scoring: Scoring,
    scores: Floats,
) -> None:
    """The counts and forms are looked up first, into `codes`, so that the arithmetic is done in vectors."""
    counts, forms, other = postings.counts, postings.forms, np.float32(weight * scoring.inflected)
    for i in range(len(codes)):
        code = np.uint32(max(codes[i], 0))
        codes[i] = (2 * counts[code] + ((forms[code] | ANY_FORM) & typed != 0)) * (codes[i] >= 0)
    for i in range(len(codes)):
        scores[i] += (weight if codes[i] & 1 else other) * saturation(codes[i] >> 1, lengths[i], mean, scoring.longest)


@kernel
def keep_above(rows: Ints, scores: Floats, floor: np.float32) -> int:
    """Move the rows that score more than the floor to the front, and return how many they are."""
    kept = 0
    for i in range(len(rows)):
        score = scores[i]
        rows[np.uint64(kept)], scores[np.uint64(kept)] = rows[i], score
        kept += score > floor
    return kept
