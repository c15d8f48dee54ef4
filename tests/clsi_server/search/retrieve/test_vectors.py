"""The vector scan across segments, against numpy."""

from unittest.mock import patch

import numpy as np
import pytest

from clsi_server.arrays import frozen
from clsi_server.index.rebuild import learning
from clsi_server.search.retrieve.vectors import scan
from tests.indexes import snapshot_of, topical_documents


@pytest.fixture(scope="module", params=[100, 20_000], ids=["in lists", "exact"])
def indexed(request):
    later = topical_documents(300, seed=1) | {f"d{n}": None for n in range(400, 15_000, 20)}
    with patch.object(learning, "EXACT_DOCUMENTS", request.param):
        snapshot = snapshot_of(topical_documents(15_000), later, segment_bytes=500_000, rank=16)
    assert len(snapshot.segments) > 3
    return snapshot, snapshot.vectors(np.arange(snapshot.size, dtype=np.int32))


def scanned(snapshot, query, allowed, floor, probes):
    rows, cosines, complete = scan(snapshot.packed, query.copy(), frozen(allowed), floor, probes)
    assert len(set(rows.tolist())) == len(rows) and allowed[rows].all()
    return dict(zip(rows.tolist(), cosines.tolist(), strict=True)), complete


@pytest.mark.parametrize("floor", [-2.0, 0.3])
@pytest.mark.parametrize("every", [1, 3, 50])
def test_a_full_scan_gives_the_allowed_rows_above_the_floor(indexed, every, floor):
    snapshot, units = indexed
    allowed = snapshot.live if every == 1 else snapshot.live & (np.arange(snapshot.size) % every == 0)
    cosines = units @ units[5]

    found, complete = scanned(snapshot, units[5], allowed, floor, 2**31)

    above, not_below = (set(np.flatnonzero(allowed & (cosines > floor + by)).tolist()) for by in (0.01, -0.01))
    assert complete and above and above <= found.keys() <= not_below
    np.testing.assert_allclose(list(found.values()), cosines[list(found)], atol=0.01)


def test_a_few_lists_hold_nearly_all_of_the_ten_nearest(indexed):
    (snapshot, units), hits = indexed, 0
    live = np.flatnonzero(snapshot.live)

    for query in units[live[::150][:50]]:
        found, complete = scanned(snapshot, query, snapshot.live, -2.0, 12)
        assert len(found) < snapshot.size / 4 if len(snapshot.model.centres) else complete
        assert complete == (len(found) == snapshot.documents)
        hits += len(found.keys() & set(live[np.argsort(-units[live] @ query)[:10]].tolist()))

    assert hits >= 0.95 * 500


@pytest.mark.parametrize("count", [5, 2500])
def test_a_scan_goes_on_until_it_reaches_allowed_vectors_far_from_the_query(indexed, count):
    snapshot, units = indexed
    live = np.flatnonzero(snapshot.live)
    allowed = np.isin(np.arange(snapshot.size), live[np.argsort(units[live] @ units[5])[:count]])

    found, _ = scanned(snapshot, units[5], allowed, -2.0, 2)

    assert len(found) >= min(count, 2 * count / max(len(snapshot.model.centres), 2) if count > 5 else count)
