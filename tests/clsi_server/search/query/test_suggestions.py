import random
from collections import Counter

import numpy as np
import pytest

from clsi_server.search import suggest
from tests.indexes import snapshot_of

TEXTS = [
    "Prime numbers, prime numbers",
    "The prime minister has a new theory",
    "A new minister, past his prime",
    "A primer on the Café Straße",
    "Part AB-1234 and a printer",
    "東京の夜 東京 東北",
    "東京",
]


def suggestions(client, q, **options):
    found = client.get("/suggest", params={"q": q, **options}).raise_for_status().json()["suggestions"]
    return [(each["text"], each["count"]) for each in found]


@pytest.fixture
def filled(client):
    client.post("/documents", json=[{"id": n, "text": text} for n, text in enumerate(TEXTS)]).raise_for_status()
    return client


@pytest.mark.parametrize(
    ("q", "expected"),
    [
        ("PRI", [("prime", 3), ("primer", 1), ("printer", 1)]),
        ("minister pri", [("minister prime", 2)]),
        ("Prime n", [("Prime numbers", 1), ("Prime new", 2)]),
        ("prime ", [("prime minister", 2), ("prime numbers", 1)]),
        ("prime pr", []),
        ("zebra pri", []),
        ("th", [("theory", 1)]),
        ("hi", [("his", 1)]),
        ("cafe stras", [("cafe straße", 1)]),
        ("caf", [("café", 1)]),
        ("part ab-12", [("part ab-1234", 1)]),
        ("東", [("東", 2), ("東京", 2), ("東北", 1)]),
        ("東京", [("東京", 2), ("東京の", 1)]),
        ("xyz", []),
        ("", []),
        ('" -', []),
    ],
)
def test_the_last_word_is_completed_as_documents_write_it(filled, q, expected):
    assert suggestions(filled, q) == expected


@pytest.mark.parametrize(
    ("q", "expected"),
    [
        ("minsiter pri", [("minister prime", 2)]),
        ("prime minsit", [("prime minister", 2)]),
        ("thoer", [("theory", 1)]),
        ("pirme ", [("prime minister", 2), ("prime numbers", 1)]),
        ("strsase caf", [("straße café", 1)]),
        ("part ab-13", []),
    ],
)
def test_a_slip_is_corrected_in_the_last_word_and_before_it(filled, q, expected):
    assert suggestions(filled, q) == expected


def test_suggestions_follow_writes_and_keep_to_the_limit(filled):
    filled.post("/admin/reindex", params={"wait": True})
    filled.post("/documents/delete", json={"ids": [0, 1, 3]})
    filled.post("/documents", json=[{"id": "new", "text": "printer prison"}])

    assert suggestions(filled, "pri") == [("printer", 2), ("prime", 1), ("prison", 1)]
    assert suggestions(filled, "pri", limit=1) == [("printer", 2)]


@pytest.mark.parametrize("confined", [False, True])
@pytest.mark.parametrize("earlier", ["", "w1 ", "w2 w25 "])
def test_counts_are_those_of_live_visible_documents_with_every_word(earlier, confined):
    rng = random.Random(0)
    words, chances = [f"w{n}" for n in range(400)], [1 / (n + 1) for n in range(400)]

    def documents(ids):
        return {str(n): {"text": " ".join(rng.choices(words, chances, k=30)), "other": "w399"} for n in ids}

    writes = [documents(range(300)), documents(range(280, 340)), dict.fromkeys(map(str, range(0, 340, 9)))]
    snapshot = snapshot_of(*writes, searchable={"text": 1.0})
    held = {id: set(each["text"].split()) for id, each in (writes[0] | writes[1] | writes[2]).items() if each}
    visible = None
    if confined:
        held = {id: each for id, each in held.items() if int(id) % 2}
        visible = np.isin(np.arange(snapshot.size), [snapshot.row_of(id) for id in held])

    for prefix in "w3", "w39":
        counts = Counter(word for each in held.values() if each >= set(earlier.split()) for word in each)
        expected = {earlier + word: count for word, count in counts.items() if word.startswith(prefix)}
        assert {each.text: each.count for each in suggest(snapshot, earlier + prefix, 200, visible)} == expected
        assert expected
