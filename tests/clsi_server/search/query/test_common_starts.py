"""An unfinished word whose start is common is completed by reading the documents that hold the other words."""

import random

import numpy as np
import pytest

from clsi_server.search import search
from clsi_server.search.query import graph
from clsi_server.search.query.terms import Alternative, Terms
from clsi_server.search.request import SearchRequest
from clsi_server.settings import Settings
from tests.indexes import rewritten

BEGUN = ["theory", "theme", "thermal", "the", "their", "thorn", "table", "tea"]
RARE = [f"rare{letter}x" for letter in "abcdefghijkl"]
WEIGHTS = {"title": 3.0, "text": 1.0}


@pytest.fixture(scope="module")
def collection():
    rng = random.Random(0)

    def text(most):
        words = rng.choices([*BEGUN, "pad"], [1] * len(BEGUN) + [3 * most], k=rng.randint(1, most))
        return " ".join(words + [word for word in RARE if rng.random() < 0.004])

    return rewritten(lambda: {"title": text(3), "text": text(150), "note": "theory"}, 3000, searchable=WEIGHTS)


@pytest.mark.parametrize("stop_words", [True, False])
@pytest.mark.parametrize("start", ["t", "the", "theo", "zz"])
def test_the_kernel_gives_each_rows_heaviest_completion(collection, start, stop_words):
    snapshot, documents = collection
    rows, expected = np.flatnonzero(snapshot.live)[::3].astype(np.int32), {}
    for row in rows.tolist():
        counts = [
            int(stop_words) if word in ("the", "their") else int(weight * 16) // 2
            for field, weight in WEIGHTS.items()
            for word in documents[snapshot.id(row)][field].split()
            if word.startswith(start)
        ]
        expected |= {row: max(counts)} if any(counts) else {}

    alternatives = [Alternative.term("pad", 99), Alternative.prefix(start, 50)]
    _, runs = Terms.look_up(snapshot, [start]).completed(0, alternatives, rows, stop_words=stop_words)

    assert dict(zip(runs.rows.tolist(), runs.counts.tolist(), strict=True)) == expected


@pytest.mark.parametrize("match", ["all", "auto", "any"])
def test_no_document_with_every_word_is_lost(collection, match, monkeypatch):
    snapshot, documents = collection
    read, completed = [], Terms.completed
    monkeypatch.setattr(graph, "COMMON_START", 100)
    monkeypatch.setattr(Terms, "completed", lambda *given, **named: read.append(1) or completed(*given, **named))

    for rare in RARE:
        request = SearchRequest(q=f"pad of a {rare} th", prefix=True, match=match, limit=1000)
        found = {hit.id for hit in search(snapshot, request, Settings()).hits}
        words = {id: f"{each['title']} {each['text']}".split() for id, each in documents.items()}
        whole = {id for id, own in words.items() if {"pad", rare} <= {*own} and any(w.startswith("th") for w in own)}

        assert whole
        assert found == whole if match == "all" else found >= whole
    assert bool(read) == (match != "any")
