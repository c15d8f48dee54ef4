"""The table of titles, against comparing each document's title."""

import random

import numpy as np
import pytest

from clsi_server.arrays import frozen
from clsi_server.search import search
from clsi_server.search.request import SearchRequest
from clsi_server.search.retrieve.titles import count_titled, rows_of_titles, title_ranges, titles_within
from clsi_server.settings import Settings
from tests.indexes import rewritten

WORDS = ["Sea", "seal", "sealed", "the", "Red", "reed", "море", "red-sea", "redSeal"]


def key_of(title):
    return title.lower().replace("-", " ")


def text(rng, most):
    return " ".join(rng.choices(WORDS, k=rng.randint(1, most)))


@pytest.fixture(scope="module")
def collection():
    rng = random.Random(0)

    def document():
        return {"title": [text(rng, 4) for _ in range(rng.choice([0, 1, 1, 1, 2]))], "text": text(rng, 6)}

    snapshot, live = rewritten(document, 400, language="english", searchable={"title": 2, "text": 1}, rank=4)
    return snapshot, [(key, key_of(title)) for key, each in live.items() for title in each["title"]]


@pytest.mark.parametrize(
    ("look_up", "fits"),
    [
        (lambda packed, key: title_ranges(packed, key, True), lambda title, key: title == key),
        (lambda packed, key: title_ranges(packed, key, False), lambda title, key: title.startswith(key)),
        (titles_within, lambda title, key: f" {title} " in f" {key} "),
    ],
    ids=["equal", "begun", "within"],
)
def test_titles_are_found_that_equal_a_key_begin_with_it_or_lie_in_it(collection, look_up, fits):
    (snapshot, titles), rng, matched = collection, random.Random(1), 0
    every = frozen(np.ones(snapshot.size, np.bool_))

    for _ in range(400):
        key = key_of(text(rng, 5))[: rng.choice([100, rng.randint(1, 20)])]
        expected = [(id, title) for id, title in titles if fits(title, key)]
        ranges = look_up(snapshot.packed, key.encode())

        titled, few = (rows_of_titles(snapshot.packed, ranges, snapshot.live, most) for most in (2000, 3))

        assert set(map(snapshot.id, titled.rows.tolist())) == {id for id, _ in expected}, key
        assert (titled.alone, titled.more) == (len({title for _, title in expected}) <= 1, False), key
        assert (few.rows.tolist(), few.more) == (titled.rows[:3].tolist(), len(titled.rows) > 3)
        assert count_titled(snapshot.packed, ranges) == len(rows_of_titles(snapshot.packed, ranges, every, 9000).rows)
        matched += bool(expected)
    assert matched > 80


def first_ids(snapshot, q, count, **options):
    return {hit.id for hit in search(snapshot, SearchRequest(q=q, limit=count, **options), Settings()).hits}


@pytest.mark.parametrize("prefix", [False, True])
def test_the_documents_whose_title_is_the_query_come_first(collection, prefix):
    snapshot, titles = collection

    for key in sorted({title for _, title in titles}):
        expected = {id for id, title in titles if title == key}
        assert first_ids(snapshot, key, len(expected), prefix=prefix) == expected, key


def test_a_title_comes_first_from_the_letter_at_which_no_other_begins_so(collection):
    (snapshot, titles), tried = collection, 0

    for key in sorted({title for _, title in titles}):
        others = {title for _, title in titles} - {key}
        starts = [key[:end].strip() for end in range(1, len(key))]
        if start := next((each for each in starts if not any(title.startswith(each) for title in others)), None):
            expected, tried = {id for id, title in titles if title == key}, tried + 1
            assert first_ids(snapshot, start, len(expected), prefix=True) == expected, start
    assert tried > 100
