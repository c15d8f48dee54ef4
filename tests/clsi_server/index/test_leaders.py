import random

import numpy as np
import pytest

from tests.indexes import snapshot_of


@pytest.mark.parametrize("levels", [1, 3, 60, 10_000])
def test_the_best_rows_go_by_score_and_then_by_id_across_segments(levels):
    rng = random.Random(levels)
    writes = [
        {f"{rng.choice('dé')}{rng.randrange(5000)}": {"text": "oak"} for _ in range(size)} for size in (600, 90, 1)
    ]
    snapshot = snapshot_of(*writes, segment_bytes=20_000)
    assert len(snapshot.segments) > 4

    for size in 0, 1, 9, 200, snapshot.documents:
        rows = rng.sample(np.flatnonzero(snapshot.live).tolist(), size)
        scores = [rng.randrange(levels) for _ in rows]
        expected = sorted(range(size), key=lambda at: (-scores[at], snapshot.id(rows[at])))
        for count in 0, 1, 2, 10, 70, 1000:
            best = snapshot.best(np.array(rows, np.int32), np.array(scores, np.float32), count)
            assert best.tolist() == expected[:count]
