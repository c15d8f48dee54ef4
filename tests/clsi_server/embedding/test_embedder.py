"""The setting `embed`, on a stand-in for an embeddings API."""

import random
import time

import pytest
import sqlalchemy as sa

from clsi_server.budget import Budget, OverBudget
from clsi_server.errors import InvalidInput
from clsi_server.search.filter.confinement import Restriction
from clsi_server.search.request import SearchRequest, SimilarRequest
from clsi_server.service import backups, collections, queries, writes
from clsi_server.service.jobs.embedding import BacklogEmbedder
from clsi_server.store import tables
from tests.calls import add, found, ok, refused, search
from tests.embeddings_api import KEY
from tests.hosts import notes
from tests.odd_searches import document_of, request_of
from tests.servers import ADMIN_KEY, eventually

THINGS = [
    {"id": "car", "title": "red car", "text": "fast", "price": 1},
    {"id": "doctor", "title": "doctor", "text": "sees patients", "price": 2},
    {"id": "cat", "title": "cat", "text": "naps", "price": 3},
]


def embed_all(host):
    backlog = BacklogEmbedder(host, host.embedder)
    while backlog.round():
        pass


def stored_ids(host):
    with host.database.reading() as connection:
        return sorted(id.decode() for id in connection.scalars(sa.select(tables.embeddings.c.id)))


def hybrid(host, q, **parameters):
    return host.found(q, mode="hybrid", typos=True, **parameters)


def times_embedded(api):
    return sum("sees patients" in text for text in api.texts)


@pytest.fixture
def open_things(open_host, api):
    def open_(**config):
        host = open_host(**api.config | config)
        collections.change_settings(host, "c", {"embed": True})
        host.add(THINGS + notes(40))
        embed_all(host)
        return host

    return open_


def test_a_synonym_that_no_document_holds_is_found_in_hybrid_alone(open_things):
    host = open_things()
    for _ in ("before the first rebuild", "after it"):
        (hit,) = host.search("automobile", explain=True).hits
        assert hit.id == "car"
        assert hit.explain.parts["neural"] == pytest.approx(hit.score)
        assert hybrid(host, "xqzvk") == []
        for without in {"mode": "keyword"}, {"mode": "semantic"}, {"match": "all"}, {"semantic_weight": 0}:
            assert host.search("automobile", **without).total == 0
        for narrowed in {"filter": "price > 1"}, {"search_fields": ["title"]}:
            assert host.search("automobile", **narrowed).total == 0
        assert hybrid(host, "automobile", search_fields=["title^5", "text", "price"]) == ["car"]
        assert hybrid(host, "automobile -red") == hybrid(host, '"automobile"') == []
        host.rebuild()
    like = queries.similar(host.catch_up("c"), SimilarRequest(text="a physician"))
    assert [hit.id for hit in like.hits] == ["doctor"]


@pytest.mark.parametrize("match", ["auto", "any", "all"])
def test_pages_share_one_match_set_and_parts_add_up(open_things, match):
    host = open_things()
    host.add(notes(900, 40))
    host.rebuild()
    embed_all(host)
    for q in "heart", "heart automobile", "clot valve oven":
        whole = host.search(q, match=match, limit=1000, explain=True, facets=["price"])
        assert whole.total == len(whole.hits)
        assert all(hit.explain.parts["neural"] > 0 for hit in whole.hits[:1])
        for hit in whole.hits:
            assert sum(hit.explain.parts.values()) == pytest.approx(hit.score, abs=1e-5)
        for offset in 0, 7, 95, 180:
            page = host.search(q, match=match, offset=offset, limit=7)
            assert page.total == whole.total
            assert [(h.id, h.score) for h in page.hits] == [(h.id, h.score) for h in whole.hits[offset : offset + 7]]


def test_a_document_that_waits_for_its_vector_does_not_sink(open_things):
    host = open_things()
    host.add([{"id": "waiting", "text": "heart clot heart clot"}])
    assert host.stats()["unembedded"] == 1
    assert host.found("heart clot")[0] == hybrid(host, "heart clot")[0] == "waiting"


def test_no_text_is_embedded_twice(open_things, open_host, api, database_url, tmp_path):
    host = open_things(database_url=database_url)
    host.rebuild()
    host.add([{"id": "doctor", "price": 9}], patch=True)
    assert host.stats()["unembedded"] == 0
    collections.change_settings(host, "copy", {"embed": True})
    host.add(THINGS, "copy")
    embed_all(host)
    backups.back_up(host, tmp_path / "backup")
    replica = open_host("replica", database_url=database_url, **api.config)
    restored = open_host("restored", database_url=f"sqlite:///{tmp_path / 'restored.db'}", **api.config)
    backups.restore(restored, tmp_path / "backup")

    for each in host, replica, restored:
        assert hybrid(each, "physician") == hybrid(each, "physician", name="copy") == ["doctor"]
    embed_all(restored)
    assert times_embedded(api) == 1


def test_a_vector_goes_with_its_text_its_document_and_its_collection(open_things, database_url):
    host = open_things(database_url=database_url)
    host.add([{"id": "car", "title": "cat"}])
    assert (hybrid(host, "automobile"), host.stats()["unembedded"]) == ([], 1)
    embed_all(host)
    assert hybrid(host, "feline") == ["car", "cat"]
    writes.delete_matching(host, "c", "title NOT EXISTS")
    writes.delete(host, "c", "cat")
    assert (hybrid(host, "feline"), stored_ids(host)) == (["car"], ["car", "doctor"])
    collections.drop(host, "c")
    assert stored_ids(host) == []


def test_a_document_deleted_while_it_is_embedded_leaves_no_vector(open_things, monkeypatch):
    host = open_things()
    host.add([{"id": "brief", "text": "mayfly"}])
    documents = host.embedder.documents
    monkeypatch.setattr(
        host.embedder, "documents", lambda texts: writes.delete(host, "c", "brief") and documents(texts)
    )
    embed_all(host)
    assert "brief" not in stored_ids(host)


def test_another_model_or_other_fields_embed_again(open_things, open_host, api):
    open_things()
    host = open_host("other", **api.config | {"embedder_model": "large"})
    assert (hybrid(host, "physician"), host.stats()["unembedded"]) == ([], 43)
    embed_all(host)
    assert (hybrid(host, "physician"), times_embedded(api)) == (["doctor"], 2)
    collections.change_settings(host, "c", {"searchable": {"text": 1}})
    assert hybrid(host, "physician") == []
    embed_all(host)
    assert (hybrid(host, "physician"), host.stats()["unembedded"]) == ([], 0)


def test_a_second_worker_leaves_a_collection_to_the_first(open_things):
    host = open_things()
    host.add(notes(300, 40))
    first, second = (BacklogEmbedder(host, host.embedder) for _ in range(2))
    assert [first.round(), second.round(), first.round(), first.round()] == [True, False, True, False]
    host.add([{"id": "new", "text": "narwhal"}])
    assert second.round()


def test_requests_shrink_to_what_the_api_takes_and_one_refused_text_holds_up_no_other(open_things, api):
    api.most_inputs, api.most_characters, api.refused_word = 20, 500, "forbidden"
    host = open_things()
    host.add(
        [{"id": "long", "text": "oven " * 500 + "car " * 1000}, {"id": "bad", "text": "forbidden"}, {"id": "none"}]
    )
    embed_all(host)
    assert host.stats()["unembedded"] == 0
    assert hybrid(host, "automobile") == ["long", "car"]


def test_the_worker_waits_as_the_api_asks_and_then_goes_on(open_things, api, monkeypatch):
    host = open_things()
    host.add([{"id": "kitten", "text": "cat"}])
    backlog, now = BacklogEmbedder(host, host.embedder), time.monotonic
    api.status, api.retry_after = 429, "60"
    backlog.round()
    api.status, before = 200, api.requests
    monkeypatch.setattr(time, "monotonic", lambda: now() + 55)
    assert not backlog.round()
    assert api.requests == before
    monkeypatch.setattr(time, "monotonic", lambda: now() + 61)
    assert backlog.round()
    assert hybrid(host, "feline")[0] == "kitten"


def test_an_api_that_refuses_everything_loses_no_document(open_things, api):
    api.status = 400
    assert open_things().stats()["unembedded"] == 43


def test_a_query_is_not_embedded_within_the_event_loops_budget(open_things, api):
    state = open_things().catch_up("c")
    with pytest.raises(OverBudget), Budget(500_000_000):
        queries.search(state, SearchRequest(q="automobile"))
    assert "automobile" not in api.texts


def test_embed_needs_an_embedder_and_excludes_own_vectors(open_things, open_host):
    with pytest.raises(InvalidInput, match="either"):
        collections.change_settings(open_things(), "c", {"vector_field": "v"})
    bare = open_host("bare")
    with pytest.raises(InvalidInput, match="CLSI_EMBEDDER"):
        collections.change_settings(bare, "other", {"embed": True})
    assert "CLSI_EMBEDDER" in bare.search("heart").warnings[0]


def test_a_service_embeds_by_itself_and_searches_on_through_an_outage(start_server, api):
    variables = {f"CLSI_{name.upper()}": value for name, value in api.config.items()}
    server = start_server(CLSI_ADMIN_KEY=ADMIN_KEY, CLSI_LOG_LEVEL="debug", **variables)
    with server.client() as client:
        ok(client.patch("/settings", json={"embed": True}))
        # More than a request waits for, so that they are taken in in the background.
        add(client, THINGS + notes(2100))
        eventually(lambda: ok(client.get("/stats"))["unembedded"] == 0, 60)
        eventually(lambda: found(client, "automobile") == ["car"])
        assert "embedder" not in ok(client.get("/settings"))
        for hidden, expected in ("title", []), ("price", ["car"]):
            key = ok(client.post("/admin/keys", json={"role": "search", "hidden_fields": [hidden]}))["key"]
            with server.client(key=key) as confined:
                assert found(confined, "automobile") == expected
        refused(client.post("/search", json={"vector": [1]}), 400, "invalid_parameter")

        api.status = 500
        answer = search(client, "red automobile")
        assert answer["hits"][0]["id"] == "car"
        assert answer["warnings"] == ["Searched without the embedder, because it answered with status 500."]
        api.status = 200
        eventually(lambda: found(client, "automobile") == ["car"])

        api.awake.clear()
        before = api.requests
        for _ in range(20):
            assert "Searched without the embedder" in search(client, "red")["warnings"][0]
        assert api.requests <= before + 3
    assert KEY not in server.log()
    assert not any("onnxruntime" in each.path for child in server.process.children() for each in child.memory_maps())


def test_odd_searches_give_sound_scores_and_one_match_set(open_things):
    host, rng = open_things(), random.Random(0)
    host.add([{"id": n} | document_of(rng) for n in range(200)])
    host.rebuild()
    embed_all(host)
    host.add([{"id": n} | document_of(rng) for n in range(190, 210)])
    state = host.catch_up("c")
    for _ in range(150):
        find, request, visible = request_of(rng, state.snapshot)
        whole, page = (
            find(state.snapshot, request.model_copy(update=more), state.settings, visible=visible, neural=state.neural)
            for more in ({"limit": 1000}, {"offset": 1, "limit": 2, "explain": True})
        )
        assert whole.total == page.total == len(whole.hits), request
        assert [(h.id, h.score) for h in page.hits] == [(h.id, h.score) for h in whole.hits[1:3]], request
        assert all(0 <= hit.score <= 1 for hit in whole.hits), request
        assert visible is None or all(visible[state.snapshot.row_of(hit.id)] for hit in whole.hits), request


@pytest.mark.parametrize("searchable", [None, {"text": 1, "extra": 1}])
@pytest.mark.parametrize("secret", ["feline", "https://pictures.example/a.jpg"], ids=["words", "pictures"])
def test_no_vector_tells_what_a_hidden_field_holds(open_host, api, searchable, secret):
    """A rebuild leaves a field of pictures out of the keywords, but a caption in it is still embedded."""
    host, hidden = open_host(**api.config), (Restriction(None, ("extra",)),)
    for name, caption in ("c", "car"), ("twin", "doctor"):
        collections.change_settings(host, name, {"embed": True, "searchable": searchable})
        host.add(notes(60, extra=secret), name)
        host.rebuild(name)
        host.add([{"id": "new", "text": "heart", "extra": caption}], name)
    embed_all(host)

    def answers(name, confine):
        state, shown = host.catch_up(name), {"explain": True, "limit": 100}
        found = [queries.search(state, SearchRequest(q=q, **shown), confine) for q in ("automobile", "heart physician")]
        found += [
            queries.similar(state, SimilarRequest(**by, **shown), confine) for by in ({"id": "new"}, {"text": "car"})
        ]
        return [(each.hits, each.total, each.warnings) for each in found]

    assert answers("c", hidden) == answers("twin", hidden)
    assert [hit.id for hit in host.search("automobile").hits] == ["new"]
