import numpy as np
import pytest

from clsi.neighbours import Centres, arrange, encode, fit_centres, sample_size, to_unit, top

NO_CENTRES = Centres(np.empty((0, 24), np.float32))


def clumped(n, seed=0):
    rng = np.random.default_rng(seed)
    points = rng.standard_normal((30, 24))[rng.integers(30, size=n)] + 0.6 * rng.standard_normal((n, 24))
    return (points / np.linalg.norm(points, axis=1, keepdims=True)).astype(np.float32)


def stored(units, centres):
    return arrange([encode(block, centres) for block in np.array_split(units, 3)], len(centres))


def mask(values):
    values = np.array(values)
    values.setflags(write=False)
    return values


@pytest.mark.parametrize("size", [0, 1, 7, 500])
@pytest.mark.parametrize("count", [0, 1, 10, 1000])
def test_top_agrees_with_a_sort_and_breaks_ties_by_row(size, count):
    rng = np.random.default_rng(size)
    rows, scores = rng.permutation(size).astype(np.int32), rng.integers(-2, 3, size=size).astype(np.float32)

    assert top(rows, scores, count).tolist() == np.lexsort((rows, -scores))[:count].tolist()


def test_a_negligible_projection_has_no_direction():
    units = to_unit(np.array([[3, 4], [1e-17, 1e-17], [0, 0]], np.float32), np.array([5, 1, 0], np.float32))

    np.testing.assert_allclose(units, [[0.6, 0.8], [0, 0], [0, 0]], atol=1e-7)


@pytest.mark.parametrize(("lists", "tolerance"), [(0, 1e-6), (20, 0.01)])
def test_cosines_agree_with_numpy(lists, tolerance):
    units = clumped(1000)
    units[5] = 0
    vectors = stored(units, fit_centres(units, lists, np.random.default_rng(0)) if lists else NO_CENTRES)
    rows = np.arange(1000, dtype=np.int32)[::-1].copy()

    np.testing.assert_allclose(vectors.cosines(units[0], rows), units[rows] @ units[0], atol=tolerance)
    np.testing.assert_allclose(vectors.take(rows), units[rows], atol=tolerance)


def test_a_full_scan_returns_the_allowed_rows_above_the_floor():
    units, allowed = clumped(500), mask(np.arange(500) % 3 > 0)
    lists = NO_CENTRES.nearness(units[0])

    rows, cosines = stored(units, NO_CENTRES).scan(units[0], lists, allowed, floor=0.2, least_lists=1, least_vectors=0)

    assert sorted(rows) == np.flatnonzero(allowed & (units @ units[0] > 0.2)).tolist()
    np.testing.assert_allclose(cosines, units[rows] @ units[0], atol=1e-6)


def test_a_few_lists_hold_nearly_all_of_the_ten_nearest():
    units = clumped(5000)
    count, size = sample_size(len(units))
    centres = fit_centres(units[:size], count, np.random.default_rng(0))
    vectors, everything, found = stored(units, centres), mask([True] * len(units)), 0

    for query in units[:50]:
        lists = centres.nearness(query)
        rows, _ = vectors.scan(query, lists, everything, floor=-1.0, least_lists=12, least_vectors=0)
        assert len(rows) < len(units) / 4
        found += len(set(rows) & set(np.argsort(-units @ query)[:10]))

    assert found >= 0.95 * 500


def test_a_scan_goes_on_until_it_reaches_allowed_vectors_far_from_the_query():
    units = clumped(3000)
    centres = fit_centres(units, 50, np.random.default_rng(0))
    farthest = np.argsort(units @ units[0])[:5]
    allowed = mask(np.isin(np.arange(len(units)), farthest))

    lists = centres.nearness(units[0])
    rows, _ = stored(units, centres).scan(units[0], lists, allowed, floor=-2.0, least_lists=2, least_vectors=5)

    assert sorted(rows) == sorted(farthest)


def test_a_query_or_mask_of_the_wrong_size_is_refused():
    vectors, query, lists = stored(clumped(10), NO_CENTRES), clumped(1)[0], np.zeros(1, np.int32)

    with pytest.raises(ValueError, match="3 dimensions"):
        vectors.cosines(query[:3], lists)
    with pytest.raises(ValueError, match="mask has 1 entries"):
        vectors.scan(query, lists, mask([True]), floor=0.0, least_lists=1, least_vectors=0)
