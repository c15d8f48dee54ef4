"""The packed forward list, against the lists that it was packed from."""

from itertools import pairwise

import numba
import numpy as np
import pytest

from clsi_server.arrays import frozen, offsets_of
from clsi_server.index import forward
from clsi_server.index.forward import Texts, head_of, pack

FIRST_PLAIN, WORDS = 500_000, 1_200_000


def texts_of(rows):
    """Each row is a list of (field, tokens)."""
    texts = [text for row in rows for text in row]
    return Texts(
        offsets_of(np.array([len(row) for row in rows], np.int64)),
        frozen(np.array([field for field, _ in texts], np.int32)),
        frozen(offsets_of(np.array([len(tokens) for _, tokens in texts], np.int64))),
        frozen(np.array([token for _, tokens in texts for token in tokens], np.int32)),
    )


def rows_of(texts):
    row_offsets, fields, offsets, tokens = (array.tolist() for array in texts)
    unpacked = [(field, tokens[start:end]) for field, start, end in zip(fields, offsets, offsets[1:], strict=False)]
    return [unpacked[start:end] for start, end in pairwise(row_offsets)]


@pytest.fixture(scope="module")
def varied():
    """Rows that need every head."""
    rng = np.random.default_rng(0)
    edges = [word for step in range(1, 19) for word in ((step << 16) - 1, step << 16)]
    common = np.repeat(FIRST_PLAIN + 1 + 7 * np.arange(13_000), 3)
    tokens = np.concatenate([common, rng.integers(WORDS, size=20_000), edges, [0, FIRST_PLAIN - 1, WORDS - 1]])
    rng.shuffle(tokens)
    pieces = np.split(tokens, np.sort(rng.integers(len(tokens), size=9000)))
    texts = [(int(rng.choice([0, 1, 255, 256, 70_000])), piece.tolist()) for piece in pieces]
    cuts = [0, *np.sort(rng.integers(len(texts), size=4000)), len(texts)]
    rows = [texts[start:end] for start, end in pairwise(cuts)]
    return rows, pack(texts_of(rows), WORDS, FIRST_PLAIN)


def test_rows_come_back_as_they_were_packed_in_any_order(varied):
    rows, packed = varied
    chosen = np.random.default_rng(0).permutation(len(rows)).astype(np.int32)

    assert rows_of(packed.take(chosen)) == [rows[row] for row in chosen]
    assert packed.heads(chosen).tolist() == [sum(1 + len(tokens) for _, tokens in rows[row]) for row in chosen]


def test_a_words_head_is_the_byte_that_stands_for_it(varied):
    rows, packed = varied
    heads, stored = set(), {}
    for row, start in zip(rows, packed.offsets[:, 0].tolist(), strict=False):
        words = [word for _, tokens in row for word in (None, *tokens)]
        own = packed.data[start : start + len(words)].tolist()
        heads.update(own)
        stored.update(zip(words, own, strict=True))
    del stored[None]

    # The plain words start too late here to need the first heads of their kind.
    assert set(range(256)) - heads == set(range(232, 232 + (FIRST_PLAIN >> 16)))
    head = numba.njit(lambda packed, word, first_plain: head_of(packed, word, first_plain))  # only a kernel can call it
    assert {word: head(packed, word, FIRST_PLAIN) for word in stored} == stored


def test_chunks_cover_the_rows_in_order(varied, monkeypatch):
    rows, packed = varied
    monkeypatch.setattr(forward, "_CHUNK", 5000)

    chunks = list(packed.chunks(np.arange(0, len(rows), 2, dtype=np.int32)))

    assert len(chunks) > 3
    assert [row for some, _ in chunks for row in some] == list(range(0, len(rows), 2))
    assert [row for _, texts in chunks for row in rows_of(texts)] == rows[::2]


@pytest.mark.parametrize(
    ("rows", "words", "first_plain"),
    [
        ([], 0, 0),
        ([[], [(3, [])], []], 0, 0),
        ([[(0, [1, 0, 1])]], 2, 2),
        ([[(0, list(range(185)))]], 185, 0),
        ([[(0, list(range(0, 500_000, 13)))]], 500_000, 0),
    ],
    ids=["no rows", "no words", "only extra words", "one word with a tail", "early plain words"],
)
def test_small_and_lopsided_vocabularies(rows, words, first_plain):
    assert rows_of(pack(texts_of(rows), words, first_plain).take(range(len(rows)))) == rows


def test_the_commonest_words_take_one_byte():
    rows = [[(0, [*range(1000, 1184)] * 50)]]

    assert pack(texts_of(rows), 2000, 0).offsets[-1, 0] == 2 + 184 * 50
