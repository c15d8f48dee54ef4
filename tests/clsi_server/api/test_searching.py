import gzip
import random

import pytest

from tests.calls import JSON, add, found, ok, refused, reindex, search

PLACES = [
    {"id": 1, "name": "Café Berlin", "kind": "cafe", "stars": 4, "_geo": {"lat": 52.5, "lng": 13.4}},
    {"id": 2, "name": "Café Paris", "kind": "cafe", "stars": 5, "_geo": {"lat": 48.9, "lng": 2.3}},
    {"id": 3, "name": "Harbour fish market", "kind": "market", "stars": 3, "_geo": {"lat": 53.5, "lng": 10.0}},
]


@pytest.fixture(scope="module")
def places(server):
    with server.client("places") as client:
        add(client, PLACES)
        reindex(client)
        yield client


def test_get_and_post_give_the_same_answer(places):
    lists = {"sort": ["_geoPoint(48.0, 2.0):asc", "stars:desc"], "facets": ["kind", "stars"], "fields": ["name"]}
    by_post = search(places, "café", filter="stars >= 4", highlight=True, limit=1, **lists)
    text = {"q": "café", "filter": "stars >= 4", "highlight": "true", "limit": "1"}
    with_commas = ok(places.get("/search", params=text | {name: ",".join(items) for name, items in lists.items()}))
    repeated = ok(places.get("/search", params=text | lists))

    assert [(hit["id"], hit["document"]) for hit in by_post["hits"]] == [("2", {"name": "Café Paris"})]
    assert by_post["facets"]["kind"]["values"] == [{"value": "cafe", "count": 2}]
    assert by_post | {"took_ms": 0} == with_commas | {"took_ms": 0} == repeated | {"took_ms": 0}


def test_a_plain_answer_has_no_optional_parts(places):
    answer = ok(places.get("/search?q=harbour&filter=&sort=&facets="))

    assert list(answer) == ["hits", "total", "total_exact", "mode", "revision", "took_ms"]
    assert list(answer["hits"][0]) == ["id", "score", "cosine", "document"]
    assert answer["hits"][0]["document"] == PLACES[2]


def test_a_json_body_may_be_gzipped_or_start_with_a_bom(places):
    body = '\ufeff{"q": "harbour"}'.encode()

    zipped = places.post("/search", content=gzip.compress(body), headers=JSON | {"Content-Encoding": "gzip"})

    assert ok(zipped)["hits"][0]["id"] == "3"


def test_the_mode_is_keyword_until_there_is_a_basis(client):
    ok(client.patch("/settings", json={"auto_reindex": False}))
    add(client, PLACES)
    before = search(client, "harbour", mode="semantic")
    reindex(client)

    assert (before["mode"], before["hits"][0]["cosine"]) == ("keyword", None)
    assert search(client, "harbour", mode="semantic")["mode"] == "semantic"


def test_similar_takes_an_id_or_a_text(places):
    by_id = ok(places.get("/similar", params={"id": 1}))
    by_text = ok(places.post("/similar", json={"text": "a cafe in Paris", "filter": "stars < 5"}))

    assert by_id["hits"][0]["id"] == "2"
    assert by_id["hits"] == ok(places.post("/similar", json={"id": 1}))["hits"]
    assert by_text["hits"][0]["id"] == "1"
    refused(places.get("/similar", params={"id": 9}), 404)
    refused(places.get("/similar"), 400)


def test_suggestions_complete_a_word(places):
    assert ok(places.get("/suggest", params={"q": "harb"})) == {"suggestions": [{"text": "harbour", "count": 1}]}


def test_min_revision_is_met_by_a_write_that_has_answered(client):
    revision = add(client, PLACES)["revision"]

    assert found(client, "harbour", min_revision=revision) == ["3"]


CHOICES = {
    "q": ["", "cafe", '"fish market"', "-berlin", "cafe -paris", "harbuor", "caf", "1", "the", "東京", '" - (', "\0"],
    "mode": ["hybrid", "semantic", "keyword"],
    "match": ["auto", "all", "any"],
    "filter": ["stars > 3", "NOT kind EXISTS", "_geoRadius(52, 13, 400000)", "stars = 9", [["kind = cafe", "id = 4"]]],
    "sort": [["stars:desc"], ["kind:asc", "_geoPoint(50, 8):asc"]],
    "facets": [["kind"], ["stars", "_geo.lat"]],
    "facet_limit": [0, 1],
    "fields": [[], ["name"], ["_geo.lat"]],
    "distinct": ["kind"],
    "offset": [1, 9000],
    "limit": [0, 1, 1000],
    "min_score": [0, 0.5, 1],
    "semantic_weight": [0, 1],
    "passages": [1, 20],
    **{flag: [True, False] for flag in ("highlight", "prefix", "typos", "exact", "explain")},
}


def test_every_feature_works_together_with_the_others(client):
    ok(client.patch("/settings", json={"auto_reindex": False}))
    add(client, PLACES)
    reindex(client)
    add(client, [{"id": 4, "name": "東京 fish cafe", "stars": [1, "2"]}, {"id": 5}, PLACES[0] | {"stars": None}])
    rng = random.Random(0)
    for _ in range(300):
        request = {name: rng.choice(values) for name, values in CHOICES.items() if name == "q" or rng.random() < 0.3}

        answer = search(client, **request)

        page = min(max(answer["total"] - request.get("offset", 0), 0), request.get("limit", 10))
        assert len({hit["id"] for hit in answer["hits"]}) == page, request
        assert all(request.get("min_score", 0) <= hit["score"] <= 1 for hit in answer["hits"]), request


def test_a_passage_has_the_heading_above_its_first_match(client):
    texts = {
        "markdown": ("# Guide\nIntro.\n## C# tides ##\r\n```sh\n# comment\n```\nA narwhal.\n## Later", "C# tides"),
        "underlined": ("Guide\n=====\n\nTides\n-----\n\nA narwhal.", "Tides"),
        "html": ('<h1>Guide</h1><H2 id="x">Ebb &amp;\n<b>flow</b></H2><p>A narwhal.</p>', "Ebb & flow"),
        "below": ("---\ntitle: x\n---\nA narwhal.\n# Later", None),
        "none": ("A narwhal is # one.", None),
    }
    add(client, [{"id": name, "text": text} for name, (text, _) in texts.items()])

    hits = search(client, "narwhal", passages=1)["hits"]

    assert {hit["id"]: hit["passages"][0].get("heading") for hit in hits} == {
        name: heading for name, (_, heading) in texts.items()
    }
