"""Topics, their ids and the map."""

import base64
import math
from collections import Counter

import msgspec
import numpy as np
import pytest

from clsi_server.explore.request import (
    CollocationsRequest,
    DendrogramRequest,
    DuplicatesRequest,
    MapRequest,
    RelatedRequest,
    TermClustersRequest,
    TopicsRequest,
)
from clsi_server.index import build_segment
from clsi_server.search.filter.confinement import Restriction
from clsi_server.search.request import SearchRequest
from clsi_server.service import exploring, queries
from tests.calls import add, add_texts, exported, found, ok, refused, reindex, search
from tests.indexes import batch_of, snapshot_of, topical_documents
from tests.subjects import SUBJECTS, state_of, subject_documents, subject_of, words_of

ROUTES = {
    "/topics": "topics",
    "/map": "points",
    "/dendrogram": "leaves",
    "/dendrogram?of=topics&metric=mahalanobis": "leaves",
    "/dendrogram?of=terms&metric=mahalanobis&cut=1": "leaves",
    "/terms/related?term=bread": "terms",
    "/terms/clusters": "clusters",
    "/terms/collocations": "collocations",
    "/duplicates": "groups",
}


def topics(client, **parameters):
    return ok(client.get("/topics", params=parameters))["topics"]


def members(client, topic):
    return set(found(client, topic=topic["id"], limit=1000))


def by_id(documents):
    return {document["id"]: document for document in documents}


def written(snapshot, *writes):
    return snapshot.extended([build_segment(batch_of(write), snapshot.model) for write in writes], 2)


def listed(state, topic, filter=None):
    confine = (Restriction(filter),)
    return {hit.id for hit in queries.search(state, SearchRequest(topic=topic.id, limit=1000), confine).hits}


def test_topics_are_the_subjects_and_are_named_in_their_own_words(subjects):
    answer = ok(subjects.get("/topics", params={"count": 3, "examples": 2, "fields": "n"}))

    assert (answer["total"], answer["unplaced"], answer["sampled"]) == (120, 0, False)
    for topic in answer["topics"]:
        subject = subject_of(topic["examples"][0]["id"])
        assert members(subjects, topic) == {f"{subject}-{number}" for number in range(40)}
        assert topic["size"] == 40
        assert set(topic["label"].split(", ")) < set(SUBJECTS[subject][0].split())
        assert set(topic["terms"]) < words_of(subject)
        first, second = topic["examples"]
        assert 1 >= first["score"] >= second["score"] > 0
        assert list(first["document"]) == ["n"]
    assert len(answer["topics"]) == 3


def test_a_topic_narrows_search_similar_and_export(subjects):
    (space,) = [topic["id"] for topic in topics(subjects, count=3) if "NASA" in topic["terms"]]

    assert {subject_of(id) for id in found(subjects, "bread rockets", topic=space, limit=100)} == {"space"}
    assert search(subjects, topic=space, filter="n < 5", facets=["kind"])["total"] == 5
    similar = ok(subjects.post("/similar", json={"text": "bread yeast dough craters", "topic": space}))
    assert {subject_of(hit["id"]) for hit in similar["hits"]} == {"space"}
    assert [document["id"] for document in exported(subjects, topic=space, filter="n < 2")] == ["space-0", "space-1"]


def test_a_topic_splits_into_its_halves(subjects):
    parent = topics(subjects, count=3)[0]

    halves = [members(subjects, topic) for topic in topics(subjects, count=2, topic=parent["id"])]

    assert halves[0] | halves[1] == members(subjects, parent)
    assert sorted({int(id.split("-")[1]) % 2 for id in half}.pop() for half in halves) == [0, 1]
    assert [len(half) for half in halves] == [20, 20]


@pytest.mark.parametrize("scope", [{"filter": "n < 10"}, {"q": "bread moons"}, {"q": "bread moons", "filter": "n > 9"}])
def test_the_topics_of_a_filter_or_a_query_share_out_its_hits(subjects, scope):
    listing = topics(subjects, count=4, **scope)

    parts = [members(subjects, topic) for topic in listing]

    assert [len(part) for part in parts] == [topic["size"] for topic in listing] == sorted(map(len, parts))[::-1]
    assert sorted(id for part in parts for id in part) == sorted(found(subjects, limit=1000, **scope))
    assert len(parts) == 4


def test_an_id_dies_with_its_generation(client):
    add(client, subject_documents())
    reindex(client)
    topic = topics(client, count=3)[0]
    assert len(members(client, topic)) == 40

    reindex(client)

    for route in "/search", "/similar?id=space-1", "/export", "/topics", "/map", "/duplicates":
        url = f"{route}{'&' if '?' in route else '?'}topic={topic['id']}"
        assert "/topics" in refused(client.get(url), 410, "topic_expired")


@pytest.mark.parametrize("scope", [{}, {"filter": "n < 30"}, {"q": "butter rockets taxes"}])
def test_writes_change_who_is_in_a_topic_but_not_what_its_id_means(scope):
    documents, later = by_id(subject_documents()), by_id(subject_documents(30, seed=1, prefix="new-"))
    before = snapshot_of(documents)
    deleted = dict.fromkeys(id for id in documents if not id.endswith("1"))
    after = written(before, deleted, later)
    listing = exploring.topics(state_of(before), TopicsRequest(count=3, **scope)).topics

    for topic in listing:
        (subject,) = {subject_of(id) for id in listed(state_of(before), topic)}
        now = listed(state_of(after), topic)
        assert {subject_of(id) for id in now} == {subject}
        assert len(now & later.keys()) >= 20
        assert not now & deleted.keys()
    assert len(listing) == 3


def test_documents_that_are_all_in_the_tail_still_get_topics():
    later = {id: document | {"new": True} for id, document in by_id(subject_documents(5, prefix="new-")).items()}
    state = state_of(snapshot_of(by_id(subject_documents()), later))

    listing = exploring.topics(state, TopicsRequest(count=3, filter="new = true")).topics

    assert [Counter(map(subject_of, listed(state, topic))).most_common()[0][1] for topic in listing] == [5, 5, 5]


def test_answers_do_not_depend_on_how_the_tail_was_merged():
    documents, later = topical_documents(300), topical_documents(200, seed=1, prefix="n")
    later |= {f"c{id}": documents[id] for id in ("d1", "d2")} | dict.fromkeys(["d5", "d6"])
    ids = sorted(later, reverse=True)
    start = snapshot_of(documents)
    whole = written(start, later)
    pieces = written(start, *({id: later[id] for id in part} for part in (ids[:170], ids[170:200], ids[200:])))
    assert len(pieces.segments) > len(whole.segments)

    for route, request in [
        (exploring.topics, TopicsRequest(count=7)),
        (exploring.map_of, MapRequest(limit=100)),
        (exploring.related, RelatedRequest(term="t1w1")),
        (exploring.term_clusters, TermClustersRequest()),
        (exploring.collocations, CollocationsRequest()),
        (exploring.duplicates, DuplicatesRequest(threshold=0.5)),
        (exploring.dendrogram, DendrogramRequest(metric="mahalanobis")),
    ]:
        assert route(state_of(whole), request) == route(state_of(pieces), request)


def test_a_confined_key_sees_its_own_part_of_a_topic_and_cannot_list_topics(keyed_server, keyed_client, collection):
    add(keyed_client, subject_documents())
    reindex(keyed_client)
    with keyed_server.client() as admin:
        key = ok(admin.post("/admin/keys", json={"role": "search", "filter": "n < 10"}))["key"]
    own = set(found(keyed_client, filter="n < 10", limit=1000))
    confined = {"Authorization": f"Bearer {key}"}

    for topic in topics(keyed_client, count=3) + topics(keyed_client, count=4, filter="n < 10"):
        answer = ok(keyed_client.get("/search", params={"topic": topic["id"], "limit": 100}, headers=confined))
        assert {hit["id"] for hit in answer["hits"]} == members(keyed_client, topic) & own
        assert answer["total"] == len(answer["hits"]) > 0
    for route in ROUTES:
        refused(keyed_client.get(route, headers=confined), 403)


def test_the_filter_in_an_id_tells_a_confined_key_nothing_of_hidden_documents():
    documents = {id: each | {"salary": each["n"]} for id, each in by_id(subject_documents()).items()}
    state = state_of(snapshot_of(documents))

    # Both filters pass all of the key's documents. They differ only in the hidden ones that they pass.
    seen = []
    for filter in "n < 10 OR salary > 30 AND kind = 0", "n < 10 OR salary > 1000":
        mark, (step,) = msgspec.msgpack.decode(
            base64.urlsafe_b64decode(exploring.topics(state, TopicsRequest(count=5, filter=filter)).topics[0].id + "==")
        )
        ids = [base64.urlsafe_b64encode(msgspec.msgpack.encode([mark, [[*step[:2], 0, cell]]])) for cell in range(5)]
        seen.append([listed(state, exploring.Topic(id.decode(), "", [], 0, []), "n < 10") for id in ids])

    assert seen[0] == seen[1]
    assert sum(map(len, seen[0])) == 30


def test_bad_topics_are_refused_with_a_way_out(subjects):
    topic = topics(subjects, count=1)[0]["id"]
    for id in "7", "é", topic[:-3], topic + "AAAA", "A" * 5000:
        assert "/topics" in refused(subjects.get("/search", params={"topic": id}), 400, "invalid_topic")
    assert "'kind'" in subjects.get("/topics", params={"filter": "knid = 1"}).json()["warnings"][0]
    refused(subjects.get("/topics", params={"q": "bread " * 600}), 413, "topic_too_long")
    refused(subjects.get("/topics", params={"count": 0}), 400)
    for _ in range(7):
        topic = topics(subjects, count=1, topic=topic)[0]["id"]
    assert "8 levels" in refused(subjects.get("/topics", params={"topic": topic}), 400, "invalid_topic")


def test_an_id_with_a_bad_search_is_refused(subjects):
    id = topics(subjects, q="bread")[0]["id"]
    mark, (step,) = msgspec.msgpack.decode(base64.urlsafe_b64decode(id + "=="))

    for text in "{", '{"limit": 5}', '{"mode": "other"}':
        id = base64.urlsafe_b64encode(msgspec.msgpack.encode([mark, [[[text], *step[1:]]]])).decode()
        refused(subjects.get("/search", params={"topic": id}), 400, "invalid_topic")


def test_sizes_are_estimated_past_the_bound(monkeypatch):
    for module in "clsi_server.explore.topics", "clsi_server.service.exploring":
        monkeypatch.setattr(f"{module}.COUNTED", 60)

    answer = exploring.topics(state_of(snapshot_of(by_id(subject_documents()))), TopicsRequest(count=3))

    assert answer.sampled
    assert sum(topic.size for topic in answer.topics) == 120


def test_the_map_keeps_subjects_together_and_has_the_same_topics(subjects):
    answer = ok(subjects.get("/map", params={"count": 3, "limit": 90, "label": "n"}))
    points = answer["points"]

    assert (len(points), answer["total"], answer["sampled"]) == (90, 120, True)
    assert answer["topics"] == topics(subjects, count=3, examples=0)
    inside = [members(subjects, topic) for topic in answer["topics"]]
    for point in points:
        others = [other for other in points if other is not point]
        nearest = min(others, key=lambda other: math.dist((point["x"], point["y"]), (other["x"], other["y"])))
        assert subject_of(nearest["id"]) == subject_of(point["id"])
        assert point["id"] in inside[point["topic"]]
        assert point["label"] == point["id"].split("-")[1]
    places = np.array([(point["x"], point["y"]) for point in points])
    assert (places.min(), places.max()) == (0, 1)
    assert "'kind'" in subjects.get("/map", params={"label": "knid"}).json()["warnings"][0]


def test_every_route_answers_for_no_documents_for_one_and_for_wordless_ones(client):
    def sizes():
        assert client.get("/dendrogram?format=svg&cut=0").status_code == 200
        return [len(ok(client.get(route))[listing]) for route, listing in ROUTES.items()]

    ok(client.patch("/settings", json={"auto_reindex": False}))
    assert sizes() == [0] * 9
    add_texts(client, a="Bread is not in the latent space before a rebuild")
    assert sizes() == [0] * 9
    assert ok(client.get("/topics", params={"q": "bread"}))["unplaced"] == 1
    add(client, [{"id": "a", "n": 1}, {"id": "b", "n": 2}])
    reindex(client)
    assert sizes() == [0] * 9
    assert ok(client.get("/topics"))["unplaced"] == 2
    assert found(client, topic=ok(client.get("/topics", params={"filter": "n = 2"}))["unplaced_id"]) == ["b"]

    ok(client.post("/documents/delete", json={"ids": ["a", "b"]}))
    add_texts(client, only="Bread rises")
    reindex(client)
    assert sizes() == [1, 1, 1, 1, 2, 1, 1, 0, 0]

    add_texts(client, same="Bread rises", again="Bread rises")
    reindex(client)
    assert [topic["size"] for topic in topics(client)] == [3]
    assert sizes()[:3] == [1, 3, 3]

    ok(client.post("/documents/delete", json={"ids": ["only", "same", "again"]}))
    assert sizes() == [0] * 9
