"""Postings in packed blocks, against the lists that they were packed from."""

import numba
import numpy as np
import pytest

from clsi_server.arrays import frozen
from clsi_server.index.postings import BLOCK, Postings, new_block, pack_blocks, probe, read_list

# Lists of these lengths, end to end, start and end at every place in a block.
LENGTHS = [0, BLOCK, 2 * BLOCK, *[1] * BLOCK, *[BLOCK + 1] * BLOCK, 0, BLOCK - 1, 3000, 1, 0]


def packed(rows, codes, hidden):
    """Lists drawn from so many rows and codes, and their postings, with this share of the codes hidden."""
    rng = np.random.default_rng(rows)
    lists = [
        dict(
            zip(
                np.sort(rng.choice(rows, size, replace=False)).tolist(),
                rng.integers(codes, size=size).tolist(),
                strict=True,
            )
        )
        for size in np.minimum(LENGTHS, rows)
    ]
    offsets = np.cumsum([0, *map(len, lists)], dtype=np.int32)
    entries = np.array([row << 32 | code for each in lists for row, code in each.items()], np.int64)
    counts = (rng.random(codes) >= hidden).astype(np.uint16)
    arrays = *pack_blocks(entries, frozen(offsets)), counts, np.zeros(codes, np.uint16)
    shown = [{row: code for row, code in each.items() if counts[code]} for each in lists]
    return Postings(*map(frozen, arrays), not counts.all()), zip(
        offsets.tolist(), offsets[1:].tolist(), shown, strict=False
    )


@numba.njit
def probed(postings, start, end, wanted, first, found):
    """Only a kernel can call `probe`."""
    probe(postings, start, end, wanted, first, found, new_block())


SHAPES = pytest.mark.parametrize(
    ("rows", "codes", "hidden"),
    [(1, 1, 0), (3000, 1, 0), (5000, 40, 0), (5000, 40, 0.5), (5000, 400, 0.99), (5000, 3, 1), (2**25, 2**22, 0.1)],
)


@SHAPES
def test_a_list_is_read_back_without_its_hidden_postings(rows, codes, hidden):
    postings, lists = packed(rows, codes, hidden)

    for start, end, expected in lists:
        found = read_list(postings, start, end)
        assert list(zip(found.rows.tolist(), found.codes.tolist(), strict=True)) == list(expected.items())


@SHAPES
@pytest.mark.parametrize("first", [0, 777])
def test_a_probe_finds_the_codes_of_the_rows_that_a_list_has(rows, codes, hidden, first):
    (postings, lists), rng = packed(rows, codes, hidden), np.random.default_rng(0)

    for start, end, expected in lists:
        near = sorted({0, rows, *(max(row + step, 0) for row in expected for step in (-1, 0, 1))})
        for share in 0, 0.01, 0.3, 1:
            wanted = [row for row in near if rng.random() < share]
            found = np.full(len(wanted) + 1, -7, np.int32)
            probed(postings, start, end, np.array(wanted, np.int32) + np.int32(first), first, found)
            assert found.tolist() == [*(expected.get(row, -1) for row in wanted), -7]
