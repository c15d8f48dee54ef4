"""The setting `vector_field`."""

import numpy as np
import pytest

from clsi_server.service import cleanup, collections, writes
from tests.calls import add, exported, found, ok, refused, reindex, search
from tests.hosts import notes

PHOTOS = [
    {"id": "sea", "title": "harbour at dawn", "v": [1, 0.1, 0]},
    {"id": "boat", "title": "ferry", "v": [0.9, 0.3, 0]},
    {"id": "wood", "title": "forest at dawn", "v": [0, 0.1, 1]},
    {"id": "bare", "title": "scan"},
]


@pytest.fixture
def photos(client):
    ok(client.patch("/settings", json={"vector_field": "v"}))
    add(client, PHOTOS)
    return client


def test_a_vector_ranks_alone_and_with_words_as_soon_as_it_is_written(photos):
    for _ in ("before a rebuild", "after it"):
        hits = search(photos, vector=[5, 0, 0])["hits"]
        assert [hit["id"] for hit in hits] == ["sea", "boat"]
        assert [hit["score"] for hit in hits] == pytest.approx([0.995, 0.949], abs=0.01)
        assert found(photos, "dawn", vector=[0, 0, 1]) == ["wood", "sea"]
        assert found(photos, "dawn", vector=[1, 0, 0], match="all") == ["sea", "wood"]
        assert found(photos, vector=[1, 0, 0], filter="title = ferry") == ["boat"]
        assert "boat" in [hit["id"] for hit in ok(photos.get("/similar?id=sea"))["hits"]]
        reindex(photos)
    for path in "/search", "/%73earch":
        assert ok(photos.get(path, params={"vector": "[0,0,1]"}))["hits"][0]["id"] == "wood"
    assert [each["id"] for each in exported(photos, vector="[0,0,1]")] == ["wood"]
    ok(photos.get("/topics", params={"vector": "[1,1,1]"}))
    assert "`vector` was not used" in search(photos, "dawn", vector=[1, 0, 0], mode="keyword")["warnings"][0]


def test_hits_leave_the_vector_out_unless_it_is_named(photos):
    def document(**parameters):
        return search(photos, "ferry", highlight=True, **parameters)["hits"][0]["document"]

    assert document() == document(fields=["*"]) == {"id": "boat", "title": "ferry"}
    assert document(fields=["*", "v"]) == ok(photos.get("/documents/boat")) == PHOTOS[1]
    assert PHOTOS[1] in exported(photos)


@pytest.mark.parametrize("wrong", [[1, 2], [], "[1, 2, 3]", [1, None, 3], [[1, 2, 3]], {"x": 1}, [True, 1, 1]])
def test_a_wrong_vector_is_refused_by_name_and_nothing_is_stored(photos, wrong):
    sent = [{"id": "good", "v": [1, 1, 1]}, {"id": "odd", "v": wrong}]
    assert "'v' of the document 'odd'" in refused(photos.post("/documents", json=sent), 400, "invalid_vector")
    assert len(exported(photos)) == 4
    assert "'vector'" in refused(photos.post("/search", json={"vector": wrong and [0, 0]}), 400, "invalid_parameter")


def test_the_setting_takes_up_stored_vectors_and_their_length(client):
    add(client, [{"id": "a", "image": {"v": [1, 0]}, "w": [1, 0, 0]}, {"id": "b", "image": {"v": [0, 1]}, "w": [1]}])
    assert ok(client.patch("/settings", json={"vector_field": "image.v"}))["vector_dimensions"] == 2
    (hit,) = search(client, vector=[0, 1])["hits"]
    assert hit["document"] == {"id": "b", "image": {}, "w": [1]}
    assert "'b'" in refused(client.patch("/settings", json={"vector_field": "w"}), 400, "invalid_vector")
    ok(client.patch("/settings", json={"vector_field": "w", "vector_dimensions": 3}))
    assert found(client, vector=[1, 1, 1]) == ["a"]


def test_a_hidden_vector_field_finds_nothing(keyed_server, keyed_client, collection):
    ok(keyed_client.patch("/settings", json={"vector_field": "v"}))
    add(keyed_client, PHOTOS)
    with keyed_server.client() as root:
        key = ok(root.post("/admin/keys", json={"role": "search", "hidden_fields": ["v"]}))["key"]
    with keyed_server.client(collection, key=key) as confined:
        assert "needs a collection with" in refused(confined.post("/search", json={"vector": [1]}), 400)
        assert "boat" not in [hit["id"] for hit in ok(confined.get("/similar?id=sea"))["hits"]]


def test_lists_find_what_a_plain_scan_does_and_their_file_is_shared_and_mended(open_host, monkeypatch):
    monkeypatch.setattr("clsi_server.index.neural._LISTED", 1000)
    monkeypatch.setattr("clsi_server.search.retrieve.neural._SCANNED", 600)
    rng, host = np.random.default_rng(0), open_host()
    vectors = rng.standard_normal((30, 48))[rng.integers(30, size=3000)] + 0.5 * rng.standard_normal((3000, 48))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    collections.change_settings(host, "c", {"vector_field": "v"})
    host.add([{"id": n, "odd": n % 2, "v": v} for n, v in enumerate(vectors.round(4).tolist())])
    host.rebuild()
    host.swap_in("c")
    writes.delete(host, "c", "0")

    def check(each):
        for query in vectors[:5]:
            for filter, allowed in (None, np.arange(1, 3000)), ("odd = 1", np.arange(1, 3000, 2)):
                answer = each.search(vector=query.tolist(), filter=filter)
                expected = np.sort(vectors[allowed] @ query)[::-1][:10]
                assert vectors[[int(hit.id) for hit in answer.hits]] @ query == pytest.approx(expected, abs=0.01)
                assert {int(hit.id) for hit in answer.hits} <= set(allowed)
        assert not each.search(vector=query.tolist()).total_exact
        assert each.search(vector=query.tolist(), exact=True).total_exact

    check(host)
    cleanup.clean_up(host)
    (path,) = host.files("*.neural")
    saved = path.stat().st_ino
    check(open_host())
    assert path.stat().st_ino == saved
    path.unlink()
    path.write_bytes(b"damaged")
    check(open_host())
    collections.drop(host, "c")
    assert host.files("*.neural") == []


def test_a_table_brings_vectors_and_a_patch_keeps_or_removes_one(photos):
    ok(photos.post("/documents", content='id,v\nrow,"[0, 1, 0]"\nempty,\n', headers={"Content-Type": "text/csv"}))
    ok(photos.patch("/documents", json={"id": "row", "title": "from a table"}))
    assert found(photos, vector=[0, 1, 0])[0] == "row"
    ok(photos.patch("/documents", json={"id": "row", "v": None}))
    assert "row" not in found(photos, vector=[0, 1, 0])


def test_the_pins_of_the_empty_query_leave_a_search_by_vector_alone(photos):
    ok(photos.patch("/settings", json={"pins": [{"q": "", "ids": ["wood"], "hide": ["sea"]}]}))
    assert found(photos) == ["wood", "bare", "boat"]
    assert found(photos, vector=[1, 0, 0]) == ["sea", "boat"]


def test_a_topics_examples_leave_the_vector_out_as_hits_do(photos):
    add(photos, [each | {"v": [1, 0, 0]} for each in notes(40)])
    reindex(photos)

    for fields, is_shown in ({}, False), ({"fields": "v"}, True):
        examples = [hit for topic in ok(photos.get("/topics", params=fields))["topics"] for hit in topic["examples"]]
        assert any("v" in hit["document"] for hit in examples) == is_shown
        assert examples
