import math
import random

import pytest

from tests.calls import add, add_texts, found, ok, reindex, search
from tests.indexes import topical_documents

MODES = ["hybrid", "semantic", "keyword"]


def test_an_empty_collection_has_no_hits_and_can_be_rebuilt(client):
    before = search(client, "anything", facets=["absent"], filter="absent = 1", sort=["absent:asc"])
    reindex(client)

    assert (before["hits"], before["total"]) == ([], 0)
    assert [found(client, q, mode=mode) for q in ("", "anything") for mode in MODES] == [[]] * 6
    assert ok(client.get("/suggest", params={"q": "a"})) == {"suggestions": []}
    assert ok(client.post("/similar", json={"text": "anything"}))["hits"] == []
    assert ok(client.get("/documents")) == {"documents": [], "next": None}
    assert ok(client.get("/stats"))["documents"] == 0


@pytest.mark.parametrize("count", [1, 2, 3])
def test_rank_and_clusters_are_lowered_to_a_few_documents(client, count):
    words = ["walrus", "trumpet", "granite"][:count]
    ok(client.patch("/settings", json={"rank": 100, "clusters": 8}))
    add_texts(client, **{word: f"about the {word}" for word in words})
    reindex(client)

    stats = ok(client.get("/stats"))

    assert 1 <= stats["rank"] <= count
    assert 1 <= stats["clusters"] <= count
    assert [found(client, word)[0] for word in words] == words


@pytest.mark.parametrize(
    "fields", [{"text": "the same old song"}, {"year": 1999}, {"text": "?!… —"}, {"text": "the of and"}]
)
def test_degenerate_documents_rebuild_and_tie_in_id_order(client, fields):
    ids = [f"{number:02}" for number in range(50)]
    add(client, [{"id": each, **fields} for each in reversed(ids)])
    reindex(client)

    assert found(client, limit=50) == ids
    for mode in MODES:
        hits = search(client, "old song", mode=mode, limit=50)["hits"]
        assert [hit["id"] for hit in hits] == (ids if "song" in str(fields) else [])
        assert all(math.isfinite(hit["score"]) for hit in hits)


def test_a_word_that_every_document_has_finds_them_all(client):
    add_texts(client, a="common apple", b="common pear", c="common plum")
    reindex(client)

    hits = search(client, "common")["hits"]

    assert len(hits) == 3
    assert all(hit["score"] > 0 for hit in hits)


def test_documents_of_digits_are_found(client):
    add_texts(client, a="1 2", b="3 4")
    reindex(client)

    assert found(client, "3") == ["b"]


@pytest.mark.parametrize("mode", MODES)
def test_unknown_words_find_nothing(client, mode):
    add_texts(client, a="red apple", b="green pear")
    reindex(client)

    assert search(client, "xylophone quagmire", mode=mode)["total"] == 0


def test_a_query_outside_the_basis_keeps_only_its_keyword_hits(client):
    ok(client.patch("/settings", json={"rank": 1, "clusters": 1, "min_df": 1}))
    add_texts(client, lone="zeppelin", **{f"fruit{number}": "apple pear" for number in range(9)})
    reindex(client)

    assert found(client, "zeppelin", mode="semantic") == []
    assert found(client, "zeppelin") == ["lone"]


def test_the_one_document_with_a_word_comes_first_among_100_000(client):
    documents = [{"id": n, "text": f"a{n % 97} b{n % 101} c{n % 103}"} for n in range(100_000)]
    documents[61_803]["text"] += " needle"
    add(client, documents)
    reindex(client)

    assert found(client, "needle")[0] == "61803"


def test_the_order_of_upload_does_not_change_the_ranking(server, client, collection):
    documents = [{"id": name, **fields} for name, fields in topical_documents(300).items()]
    add(client, documents)
    reindex(client)
    random.Random(0).shuffle(documents)
    with server.client(f"{collection}-shuffled") as other:
        for start in range(0, 300, 70):
            add(other, documents[start : start + 70])
        reindex(other)

        for mode in MODES:
            hits = search(client, "t1w0 t1w3 t4w2", mode=mode, match="any", limit=50)["hits"]
            assert len(hits) == 50
            assert search(other, "t1w0 t1w3 t4w2", mode=mode, match="any", limit=50)["hits"] == hits
