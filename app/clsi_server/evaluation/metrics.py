"""How good one ranking is, by trec_eval's definitions. A grade of 1 or more is relevant, and is its own gain."""

import numpy as np
from numpy.typing import NDArray

Grades = NDArray[np.int64]

_RECALL_LEVELS = np.arange(11) / 10


def ndcg(ranked: Grades, judged: Grades, depth: int = 10) -> float:
    """`ranked` has the grade of each hit in order, and `judged` every grade that the query has."""

    def gain(grades: Grades) -> float:
        kept = np.maximum(grades[:depth], 0)
        return float((kept / np.log2(np.arange(len(kept)) + 2)).sum())

    ideal = gain(np.sort(judged)[::-1])
    return gain(ranked) / ideal if ideal else 0.0


def measure(ranked: Grades, judged: Grades) -> dict[str, float]:
    relevant = max(int(np.count_nonzero(judged > 0)), 1)
    positions = np.flatnonzero(ranked > 0) + 1
    precisions = np.arange(1, len(positions) + 1) / positions
    # The best precision once each number of relevant documents is found, and 0 past the last that is.
    interpolated = np.append(np.maximum.accumulate(precisions[::-1])[::-1], 0)
    needed = (_RECALL_LEVELS * relevant + 0.9).astype(int)  # rounded as trec_eval does
    return {
        "ndcg@10": ndcg(ranked, judged),
        "map": float(precisions.sum()) / relevant,
        "mrr": float(precisions[:1].sum()),
        "recall@100": int(np.count_nonzero(positions <= 100)) / relevant,
        "precision_11pt": float(interpolated[np.clip(needed - 1, 0, len(positions))].mean()),
    }
