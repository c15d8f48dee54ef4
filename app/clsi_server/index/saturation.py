"""How well a document fits a term, as BM25 has it. Blocks of postings keep their best, so it lives with the index."""

import numpy as np

from clsi.kernels.compiled import exact_leaf

K1, B = 1.2, 0.75
# Field weights make counts fractional. They are held as 16-bit sixteenths, whose sums are exact in any order.
COUNT_UNIT = 16
LARGEST_COUNT = 2**16 - 1
# In `hybrid`, no document counts as more than this many times the mean length. A book would otherwise never get into
# the pool, however well one of its passages fits.
LONGEST = 3.0


@exact_leaf
def saturation(count: int, length: float, mean: float, longest: float) -> np.float32:
    """tf / (tf + k1·(1 - b + b·length/mean)), for a count in sixteenths."""
    slope, capped = np.float32(COUNT_UNIT * K1 * B / mean), min(np.float32(length), np.float32(longest * mean))
    return np.float32(count) / (np.float32(count) + np.float32(COUNT_UNIT * K1 * (1 - B)) + slope * capped)


@exact_leaf
def fit_bound(best: int, stretch: float) -> float:
    """A bound on a block's fits, from its best in 255ths, if tf / (k1·(…)) has since grown at most `stretch` times."""
    return 1.0001 * stretch * best / (stretch * best + 255 - best)
