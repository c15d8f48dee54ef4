"""Multi-select facets and `/multi-search`, over HTTP."""

import json

import pytest

from tests.calls import add, ok, refused, reindex, search

LAMPS = [
    {"id": 1, "name": "Brass desk lamp", "brand": "Acme", "price": 49.5, "added": "2023-05-01"},
    {"id": 2, "name": "Paper floor lamp", "brand": "ACME", "price": 20, "added": "2024-01-01T08:00:00Z"},
    {"id": 3, "name": "Steel desk lamp", "brand": "Zed", "price": 35, "added": "2024-06-30"},
    {"id": 4, "name": "Oak desk", "brand": "Zed", "price": 200},
]
GUIDES = [{"id": 1, "title": "Desk lamp"}, {"id": 2, "title": "How to wire a lamp safely"}, {"id": 3, "title": "Rugs"}]
BOTH = [{"collection": "shop-lamps", "q": "desk lamp"}, {"collection": "shop-guides", "q": "desk lamp", "match": "any"}]


@pytest.fixture(scope="module")
def lamps(keyed_server):
    with keyed_server.client("shop-lamps") as client, keyed_server.client("shop-guides") as guides:
        for each, documents in (client, LAMPS), (guides, GUIDES):
            add(each, documents)
            reindex(each)
        yield client


@pytest.fixture(scope="module")
def admin(keyed_server, lamps):
    with keyed_server.client() as client:
        yield client


def multi(client, searches, headers=None, **options):
    return client.post("/multi-search", json={"searches": searches, **options}, headers=headers)


def places(answer):
    return [(hit["collection"], hit["id"]) for hit in answer["hits"]]


def test_a_list_under_all_must_be_met_whole_and_narrows_its_own_facet(client):
    tags = [["a", "b", "c"], ["a", "b"], ["a", "c"], ["b", "d"], ["a", "d"]]
    add(client, [{"id": at, "tags": each, "size": at % 2} for at, each in enumerate(tags)])

    answer = search(client, facet_filters={"tags": {"all": ["a", ["b", "c"]]}, "size": [0]}, facets=["tags", "size"])

    counts = {name: {v["value"]: v["count"] for v in facet["values"]} for name, facet in answer["facets"].items()}
    assert [hit["id"] for hit in answer["hits"]] == ["0", "2"]
    assert counts == {"tags": {"a": 2, "b": 1, "c": 2}, "size": {0: 2, 1: 1}}
    for bad in {"all": "a"}, {"all": ["a"], "min": 1}, {"all": [{"all": []}]}, {"all": [[]] * 101}:
        assert "`all`" in client.post("/search", json={"facet_filters": {"tags": bad}}).json()["error"]["message"]


@pytest.mark.parametrize("route", ["/search", "/%73earch"], ids=["fast path", "FastAPI"])
def test_a_get_takes_the_objects_as_json(lamps, route):
    objects = {
        "facet_filters": {"brand": ["acme"], "price": {"min": 30, "max": 300}},
        "facet_query": {"brand": "z"},
        "boost": [{"field": "price", "weight": 2}, {"filter": "brand = Zed"}],
        "facet_ranges": {"price": [25], "added": ["2024-01-01"]},
    }
    texts = {name: json.dumps(value) for name, value in objects.items()}
    by_post, by_get = search(lamps, **objects), ok(lamps.get(route, params=texts))

    assert by_post | {"took_ms": 0} == by_get | {"took_ms": 0}
    assert [hit["id"] for hit in by_get["hits"]] == ["1"]
    assert by_get["facets"]["brand"]["values"] == [{"value": "Zed", "count": 2}]
    assert (by_get["facets"]["price"]["min"], by_get["facets"]["price"]["max"]) == (20, 49.5)
    assert by_get["facets"]["added"]["ranges"] == [
        {"min": None, "below": "2024-01-01", "count": 1},
        {"min": "2024-01-01", "below": None, "count": 0},
    ]


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("facet_filters", "brand:Acme", "not JSON"),
        ("facet_filters", ["brand"], "Give an object"),
        ("facet_filters", {"brand": [None]}, "'brand' must be a text"),
        ("facet_filters", {"brand": [["Acme"]]}, "'brand' must be a text"),
        ("facet_filters", {"price": {"gte": 1}}, "not 'gte'"),
        ("facet_filters", {"price": {"min": "cheap"}}, "'price' must be a number"),
        ("facet_filters", {"price": {"min": True}}, "'price' must be a number"),
        ("facet_filters", {"price": {"min": 1, "max": "2024-01-01"}}, "mix numbers and dates"),
        ("facet_filters", {"a": [1] * 500, "b": [1] * 501}, "1,000"),
        ("facet_filters", {f"f{n}": 1 for n in range(101)}, "100 fields"),
        ("facet_query", {"brand": 1}, "a text"),
        ("facet_query", {"brand": "a" * 201}, "200 characters"),
        ("facet_ranges", {"price": 10}, "a list"),
        ("facet_ranges", {"price": []}, "a list"),
        ("facet_ranges", {"price": [10, 10.0]}, "must ascend"),
        ("facet_ranges", {"added": ["2024-02-30"]}, "ISO date"),
        ("facet_ranges", {"price": list(range(101))}, "100 bounds"),
    ],
)
def test_bad_facet_parameters_are_refused_by_name(lamps, name, value, cause):
    text = value if isinstance(value, str) else json.dumps(value)
    for response in lamps.post("/search", json={name: value}), lamps.get("/similar", params={"id": 1, name: text}):
        refused(response, 400, "invalid_parameter")
        assert name in response.text
        assert cause in response.json()["error"]["message"]


def test_a_mistyped_field_or_a_bound_of_the_wrong_kind_is_warned_of(lamps):
    answer = search(lamps, facet_filters={"brnd": ["Acme"]}, facet_ranges={"price": ["2024-01-01"]})

    assert answer["total"] == 0
    assert "Did you mean 'brand'?" in answer["warnings"][0]
    assert "holds only numbers" in answer["warnings"][1]


def test_searches_side_by_side_answer_or_fail_alone(admin, lamps):
    faulty = [{"collection": "absent"}, {"collection": "no name"}, {"limt": 1}, 7, {"q": "a" * 10_001}, {"weight": 2}]
    first = {"q": "lamp", "facets": ["brand"], "facet_filters": {"brand": "Zed"}, "highlight": True}

    results = ok(multi(admin, [BOTH[0] | first, *faulty, BOTH[0] | {"filter": "a ="}, BOTH[1]]))["results"]

    assert results[0] | {"took_ms": 0} == search(lamps, **first) | {"took_ms": 0}
    assert [each["error"]["code"] for each in results[1:-1]] == [
        "collection_not_found",
        "invalid_collection_name",
        "unknown_parameter",
        "invalid_parameter",
        "query_too_long",
        "invalid_parameter",
        "invalid_filter",
    ]
    assert results[-1]["hits"][0]["document"] == GUIDES[0]


def test_each_search_is_authorised_alone(admin):
    key = ok(admin.post("/admin/keys", json={"role": "search", "collections": ["shop-lamps"], "filter": "brand = Zed"}))
    headers = {"Authorization": f"Bearer {key['key']}"}

    own, other = ok(multi(admin, [{"collection": "shop-lamps", "facets": ["brand"]}, BOTH[1]], headers))["results"]

    assert own["facets"]["brand"]["values"] == [{"value": "Zed", "count": 2}]
    assert other["error"]["code"] == "collection_not_allowed"
    refused(multi(admin, BOTH, headers, merge=True), 403, "collection_not_allowed")
    refused(multi(admin, BOTH, {"Authorization": "Bearer wrong"}), 401, "invalid_key")


def test_a_merged_list_goes_by_score_and_pages(admin):
    apart = ok(multi(admin, BOTH))["results"]
    merged = ok(multi(admin, BOTH, merge=True))
    pages = [ok(multi(admin, BOTH, merge=True, limit=2, offset=offset)) for offset in range(0, 8, 2)]

    scored = [
        (hit["score"], each["collection"], hit["id"])
        for each, own in zip(BOTH, apart, strict=True)
        for hit in own["hits"]
    ]
    assert sorted((hit["score"], hit["collection"], hit["id"]) for hit in merged["hits"]) == sorted(scored)
    assert [hit["score"] for hit in merged["hits"]] == sorted((score for score, *_ in scored), reverse=True)
    assert places(merged)[0] == ("shop-guides", "1")
    assert [place for page in pages for place in places(page)] == places(merged)
    assert (merged["total"], merged["total_exact"]) == (len(scored), True)
    assert [each["total"] for each in merged["searches"]] == [each["total"] for each in apart]


def test_a_pinned_hit_leads_a_merged_list_whatever_its_weight(admin, keyed_client, collection):
    add(keyed_client, GUIDES)
    ok(keyed_client.patch("/settings", json={"pins": [{"q": q, "ids": ["3", "2"]} for q in ("desk lamp", "")]}))

    for q, weight in ("desk lamp", 0.1), ("", 1):
        searches = [BOTH[0] | {"q": q}, {"collection": collection, "q": q, "weight": weight}]
        merged = ok(multi(admin, searches, merge=True))
        pages = [ok(multi(admin, searches, merge=True, limit=1, offset=offset)) for offset in range(7)]

        assert places(merged)[:3] == [(collection, "3"), (collection, "2"), ("shop-lamps", merged["hits"][2]["id"])]
        assert [hit["score"] for hit in merged["hits"][:2]] == [1, 1]
        assert [place for page in pages for place in places(page)] == places(merged)


def test_a_merged_list_takes_weights_and_caps_and_has_each_document_once(admin):
    weighted = ok(multi(admin, [BOTH[0] | {"weight": 10, "limit": 1}, BOTH[1]], merge=True))
    twice = ok(multi(admin, [{"collection": "shop-lamps", "q": q} for q in ("lamp", "desk")], merge=True))
    alike = ok(multi(admin, [each | {"q": ""} for each in BOTH], merge=True, limit=4))

    assert [name for name, _ in places(weighted)] == ["shop-lamps", "shop-guides", "shop-guides"]
    assert (sorted(hit["id"] for hit in twice["hits"]), twice["total_exact"]) == (["1", "2", "3", "4"], False)
    assert [name for name, _ in places(alike)] == ["shop-lamps", "shop-guides"] * 2


@pytest.mark.parametrize(
    ("searches", "options", "cause"),
    [
        ([{}] * 51, {}, "at most 50"),
        (BOTH, {"limit": 5}, "page a merged list"),
        (BOTH, {"merge": True, "offset": 995}, "at most 1000"),
        ([BOTH[0], BOTH[1] | {"sort": ["id:asc"]}], {"merge": True}, "searches[1]: A merged list goes by score"),
        ([BOTH[0] | {"offset": 1}], {"merge": True}, "searches[0]: Give the parameter 'offset'"),
        ([{"collection": ""}], {"merge": True}, "'collection'"),
        ([BOTH[0] | {"weight": 0}], {"merge": True}, "'weight'"),
    ],
)
def test_a_bad_multi_search_is_refused(admin, searches, options, cause):
    response = multi(admin, searches, **options)

    refused(response, 400, "invalid_parameter")
    assert cause in response.json()["error"]["message"]


def test_a_web_page_may_multi_search_up_to_the_size_of_one_answer(start_server):
    origin = {"Origin": "https://shop.example"}
    server = start_server(CLSI_CORS_ORIGINS=origin["Origin"], CLSI_LIMITS_ANSWER_BYTES="8000000")
    with server.client() as client:
        add(client, {"id": 1, "text": "lamp " * 600_000})
        preflight = client.options("/multi-search", headers=origin | {"Access-Control-Request-Method": "POST"})
        two = multi(client, [{}, {}], origin)

        assert preflight.headers["access-control-allow-origin"] == two.headers["access-control-allow-origin"]
        assert [len(each["hits"][0]["document"]["text"]) for each in ok(two)["results"]] == [3_000_000] * 2
        refused(multi(client, [{}, {}, {}], origin), 413, "answer_too_large")
