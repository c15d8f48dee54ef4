"""One description of a search gives the same documents on every route that takes it."""

import json
import uuid

import numpy as np
import pytest

from clsi_client import Client
from tests.calls import add, exported, ok, reindex
from tests.subjects import subject_documents

PINS = [{"q": "yeast", "ids": ["money-3"], "hide": ["cooking-0", "cooking-2"]}]
SEARCHES = [
    {"q": "yeast"},
    {"q": "ro", "prefix": True},
    {"q": "ro"},
    {"q": "dough moons", "mode": "keyword", "match": "any"},
    {"q": "dough butter", "match": "all"},
    {"q": "quasars", "mode": "semantic", "min_score": 0.5, "exact": True},
    {"q": "garlik"},
    {"q": "garlik", "typos": False},
    {"q": "butter -garlic"},
    {"q": "butter -garlic", "operators": False},
    {"q": "craters", "semantic_weight": 0},
    {"q": "craters", "search_fields": "note^2"},
    {"q": "taxes", "filter": "n IN [1, 2, 3, 4]"},
    {"q": "butter taxes", "facet_filters": json.dumps({"kind": [0], "n": {"min": 30}})},
    {"q": "rockets", "distinct": "note"},
    {"facet_filters": json.dumps({"kind": [1, 2]}), "distinct": "n"},
    {"prefix": True, "mode": "semantic"},
]


@pytest.fixture(scope="module")
def notes(server):
    name = f"test-{uuid.uuid4().hex[:12]}"
    documents = [each | {"note": ["craters", "plain", "other"][each["n"] % 3]} for each in subject_documents()]
    with server.client(name) as client:
        add(client, documents)
        reindex(client)
        add(client, [documents[0] | {"id": "copy-0"}, {"id": "wordless-0", "kind": 2, "n": 99}])
        ok(client.patch("/settings", json={"pins": PINS}))
        yield client
    with server.client() as root:
        root.delete(f"/collections/{name}")


def hits(client, search):
    return {hit["id"] for hit in ok(client.get("/search", params=search | {"limit": 1000}))["hits"]}


@pytest.mark.parametrize("search", SEARCHES, ids=str)
def test_every_route_covers_the_hits_of_the_search(notes, search):
    def get(route, **more):
        return ok(notes.get(route, params=search | more))

    wanted, topics = hits(notes, search), get("/topics", count=5)

    assert {document["id"] for document in exported(notes, **search)} == wanted
    assert {point["id"] for point in get("/map")["points"]} == wanted - {"wordless-0"}
    assert {leaf["id"] for leaf in get("/dendrogram", limit=500)["leaves"]} == wanted - {"wordless-0"}
    for route in "/topics", "/terms/clusters", "/terms/collocations", "/duplicates":
        assert get(route)["total"] == len(wanted)
    sizes = {topic["id"]: topic["size"] for topic in topics["topics"]}
    sizes |= {topics["unplaced_id"]: topics["unplaced"]} if topics["unplaced"] else {}
    parts = [hits(notes, {"topic": id}) for id in sizes]
    assert sorted(id for part in parts for id in part) == sorted(wanted)
    for (id, size), part in zip(sizes.items(), parts, strict=True):
        assert hits(notes, search | {"topic": id}) == part, "repeating the search loses none of its topic"
        assert get("/topics", topic=id)["total"] == len(exported(notes, topic=id)) == len(part) == size


def test_the_searches_above_differ_and_the_pin_applies(notes):
    found = [frozenset(hits(notes, search)) for search in SEARCHES]

    assert len(set(found)) >= len(SEARCHES) - 2
    assert "money-3" in found[0] and "cooking-0" not in found[0]


def test_a_models_vector_picks_the_same_documents_and_fits_in_a_topics_id(server, client, collection):
    rng = np.random.default_rng(0)
    centres = rng.standard_normal((3, 384))
    ok(client.patch("/settings", json={"vector_field": "v"}))
    add(client, [each | {"v": rng.normal(centres[each["kind"]], 0.5).tolist()} for each in subject_documents(10)])
    reindex(client)

    with Client(server.url) as service:
        notes, vector = service.collection(collection), centres[1].tolist()
        wanted = {hit.id for hit in notes.search(vector=vector, min_score=0.5, limit=100).hits}
        topics = notes.topics(vector=vector, min_score=0.5, count=2).topics

        assert wanted == {f"space-{number}" for number in range(10)}
        assert {document["id"] for document in notes.export(vector=vector, min_score=0.5)} == wanted
        assert {hit.id for topic in topics for hit in notes.search(topic=topic.id).hits} == wanted


def test_a_pin_for_the_empty_query_hides_from_exploring_but_not_from_an_export(client):
    add(client, subject_documents(3))
    ok(client.patch("/settings", json={"pins": [{"q": "", "hide": ["space-1"]}]}))

    assert ok(client.get("/topics"))["total"] == len(hits(client, {})) == 8
    assert len(exported(client)) == len(exported(client, filter="n >= 0")) == 9
