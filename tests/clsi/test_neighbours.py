import numba
import numpy as np
import pytest

from clsi.arrays import unit_rows
from clsi.kernels import tiles
from clsi.kernels.ordering import top
from clsi.neighbours import (
    Centres,
    arrange,
    cosines_at,
    encode,
    fit_centres,
    nearness,
    sample_size,
    to_unit,
)

NO_CENTRES = Centres(np.empty((0, 24), np.float32))


def clumped(n, seed=0):
    rng = np.random.default_rng(seed)
    points = rng.standard_normal((30, 24))[rng.integers(30, size=n)] + 0.6 * rng.standard_normal((n, 24))
    return (points / np.linalg.norm(points, axis=1, keepdims=True)).astype(np.float32)


def stored(units, centres):
    return arrange([encode(block, centres) for block in np.array_split(units, 3)], len(centres))


@pytest.mark.parametrize("size", [0, 1, 7, 500, 3000])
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

    np.testing.assert_allclose(
        cosines_at(vectors.values, vectors.scales, vectors.slots[rows], units[0]),
        units[rows] @ units[0],
        atol=tolerance,
    )
    np.testing.assert_allclose(vectors.take(rows), units[rows], atol=tolerance)


def test_a_few_lists_hold_nearly_all_of_the_ten_nearest():
    units = clumped(5000)
    count, size = sample_size(len(units))
    centres = fit_centres(units[:size], count, np.random.default_rng(0))
    vectors, found = stored(units, centres), 0

    for query in units[:50]:
        lists = np.argsort(-nearness(*centres.quantised, query))[:12]
        rows = np.concatenate([vectors.rows[vectors.offsets[each] : vectors.offsets[each + 1]] for each in lists])
        assert len(rows) < len(units) / 4
        found += len(set(rows) & set(np.argsort(-units @ query)[:10]))

    assert found >= 0.95 * 500


def test_a_query_of_the_wrong_size_is_refused():
    vectors, query = stored(clumped(10), NO_CENTRES), clumped(1)[0]

    with pytest.raises(ValueError, match="dimension"):
        cosines_at(vectors.values, vectors.scales, vectors.slots.copy(), query[:3])


@pytest.mark.parametrize("portable", [False, True])
def test_tiles_multiply_exactly_on_any_processor(portable, monkeypatch):
    if portable:
        monkeypatch.setattr(tiles, "has_vnni", lambda _: False)
    rng, multiply = np.random.default_rng(0), tiles.multiply
    rows = rng.integers(-128, 128, (tiles.ROWS, 5 * tiles.DEPTH)).astype(np.int8)
    packed = rng.integers(0, 256, (2, 5, tiles.COLUMNS, tiles.DEPTH)).astype(np.uint8)
    rows[0], packed[1, :, 0] = -128, 255
    products = np.zeros((tiles.ROWS, 2 * tiles.COLUMNS), np.int32)

    numba.njit(lambda *arguments: multiply(*arguments))(rows, packed, 1, products)

    columns = packed[1].transpose(0, 2, 1).reshape(-1, tiles.COLUMNS)
    np.testing.assert_array_equal(products[:, tiles.COLUMNS :], rows.astype(np.int64) @ columns)
    assert not products[:, : tiles.COLUMNS].any()


@pytest.mark.parametrize(("size", "rank", "lists"), [(0, 4, 3), (1, 1, 1), (203, 7, 65), (64, 128, 200)])
def test_a_vector_goes_to_the_list_of_its_nearest_centre(size, rank, lists):
    rng = np.random.default_rng(0)
    units, centres = (unit_rows(rng.standard_normal((n, rank), np.float32)) for n in (size, lists))
    units[2:3] = 0

    chosen = encode(units, Centres(centres)).lists

    cosines = units @ centres.T
    np.testing.assert_allclose(cosines[np.arange(size), chosen], cosines.max(axis=1), atol=0.01)
    assert not chosen[2:3].any()
