"""Totals, paging, facets, sort, distinct and fields, through HTTP."""

import pytest

from tests.calls import add, ok, reindex
from tests.indexes import topical_documents

MODES = ["hybrid", "keyword", "semantic"]


def load(client, documents):
    add(client, documents)
    reindex(client)


def search(client, **params):
    """As a GET, whose lists are comma-separated."""
    return ok(client.get("/search", params=params))


def ids(client, **params):
    return [hit["id"] for hit in search(client, **params)["hits"]]


@pytest.fixture(scope="module")
def large(server):
    """Enough documents for approximate search, with a tail. Five on other subjects mention t0w0 once."""
    documents = [{"id": id, "shelf": n % 7, **each} for n, (id, each) in enumerate(topical_documents(21_000).items())]
    strays = [
        {"id": f"stray{n}", "shelf": 0, "stray": True, "text": f"t{n}w0 t{n}w1 " * 9 + "t0w0"} for n in range(1, 6)
    ]
    with server.client("results") as client:
        client.patch("/settings", json={"auto_reindex": False})
        load(client, documents[:20_500] + strays)
        client.post("/documents", json=documents[20_400:]).raise_for_status()
        yield client


@pytest.mark.parametrize("mode", MODES)
def test_a_narrow_filter_returns_its_matches_however_far_from_the_query(large, mode):
    request = {"q": "t0w0", "mode": mode, "filter": "stray = true"}

    found = ids(large, **request)

    assert found == ids(large, **request, exact=True)
    assert sorted(found) == [f"stray{n}" for n in range(1, 6)]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("options", [{}, {"sort": "shelf:desc"}, {"filter": "shelf < 3", "distinct": "text"}])
def test_ten_pages_of_ten_are_one_page_of_a_hundred(large, mode, options):
    request = {"q": "t3w2 t3w5", "mode": mode, **options}

    pages = [id for offset in range(0, 100, 10) for id in ids(large, **request, offset=offset)]

    assert pages == ids(large, **request, limit=100)
    assert len(set(pages)) == 100


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("q", ["", "t3w2 t3w5", " ".join(f"t{topic}w0" for topic in range(12))], ids=len)
def test_the_counts_of_a_single_valued_field_sum_to_the_total(large, mode, q):
    answer = search(large, q=q, mode=mode, facets="shelf")

    assert sum(item["count"] for item in answer["facets"]["shelf"]["values"]) == answer["total"] > 0


def test_the_total_is_the_same_on_every_page_and_under_any_sort(client):
    cats = ["a cat sleeps on the warm sofa", "my cat chases a mouse"]
    tyres = [
        f"{kind} tyres grip the road" for kind in ["winter", "summer", "wide", "worn", "new", "bike", "van", "bus"]
    ]
    load(client, [{"id": n, "text": text, "n": n} for n, text in enumerate(cats + tyres)])

    for options in [{}, {"offset": 1}, {"offset": 5}, {"limit": 0}, {"sort": "n:desc"}, {"sort": "text:asc"}]:
        assert search(client, q="cat", **options)["total"] == 2
    assert ids(client, q="cat", sort="n:desc") == ["1", "0"]


def test_distinct_joins_a_hit_by_keyword_with_its_twin_by_meaning(client):
    cars = [f"{name} engine wheels brakes motor driver" for name in ["car", "automobile", "car automobile"]]
    others = ["soup onion garlic broth", "onion garlic stew pot", "violin cello bow strings", "cello strings concert"]
    client.patch("/settings", json={"rank": 3, "clusters": 1})
    load(client, [{"id": n, "text": text, "model": 0 if n < 3 else n} for n, text in enumerate(cars + others)])
    assert sorted(ids(client, q="car")) == ["0", "1", "2"]

    answer = search(client, q="car", distinct="model")

    assert [hit["id"] for hit in answer["hits"]] == ids(client, q="car")[:1]
    assert answer["total"] == 1


def test_distinct_keeps_the_first_in_sort_order_and_every_document_without_a_value(client):
    skus = ["a", "A", "b", None, None, "", ""]
    client.post("/documents", json=[{"id": n, "sku": sku, "price": n} for n, sku in enumerate(skus)])

    assert ids(client, distinct="sku", sort="price:desc") == ["6", "5", "4", "3", "2", "1"]


def test_a_phrase_does_not_run_from_one_field_or_item_into_the_next(client):
    documents = [
        {"id": "fields", "a": "deep blue", "b": "whale song"},
        {"id": "items", "a": ["deep blue", "whale song"]},
        {"id": "whole", "a": "deep blue whale song"},
    ]
    load(client, documents)

    for mode in ["hybrid", "keyword"]:
        assert ids(client, q='"blue whale"', mode=mode) == ["whole"]


def test_mixed_types_sort_numbers_then_text_and_no_value_last(client):
    values = [None, "b", 10, "", "10", [3, "zz"], True, "Ab", -2.5, [], "éa", "9"]
    client.post("/documents", json=[{"id": f"{n:02}", "v": value} for n, value in enumerate(values)])

    def order(direction):
        return [values[int(id)] for id in ids(client, sort=f"v:{direction}", limit=20)]

    assert order("asc") == [-2.5, [3, "zz"], 10, "10", "9", "Ab", "b", "éa", True, None, "", []]
    assert order("desc") == [[3, "zz"], True, "éa", "b", "Ab", "9", "10", 10, -2.5, None, "", []]


def test_a_get_sorts_by_distance_and_then_by_a_field(client):
    places = [("rome", 41.9, 12.5), ("turin", 45.07, 7.69), ("torino", 45.07, 7.69)]
    client.post("/documents", json=[{"id": id, "_geo": {"lat": lat, "lng": lng}} for id, lat, lng in places])
    client.post("/documents", json={"id": "atlantis"})

    assert ids(client, sort="_geoPoint(45.46, 9.19):asc,id:desc") == ["turin", "torino", "rome", "atlantis"]
    assert ids(client, sort="_geoPoint(45.46,9.19):desc") == ["rome", "torino", "turin", "atlantis"]


@pytest.mark.parametrize(
    ("name", "value", "says"),
    [
        ("sort", "shelf:asc,text", "key 2, 'text', at position 5: expected a field and its direction"),
        ("sort", "shelf:up", "position 7"),
        ("sort", "_geo:asc", "expected the point to measure from"),
        ("sort", "_geoPoint(1,200):asc", "the longitude 200"),
    ],
)
def test_a_bad_sort_key_is_refused_even_when_nothing_matches(large, name, value, says):
    error = large.get("/search", params={"q": "zzzzzzzz", name: value}).json()["error"]

    assert error["code"] == f"invalid_{name}"
    assert says in error["message"]


def test_facets_show_values_as_written_and_the_range_of_all_numbers(client):
    long = "Prose " * 100
    values = [["Drama", "DRAMA"], "drama", long, long, long + "!", True, 2**53 + 1, -1.5, None]
    client.post("/documents", json=[{"id": n, "v": value} for n, value in enumerate(values)])

    def facet(**options):
        return search(client, facets="v", **options)["facets"]["v"]

    counts = [("Drama", 2), (long, 2), (-1.5, 1), (2**53 + 1, 1), (long + "!", 1), (True, 1)]
    listed = [{"value": value, "count": count} for value, count in counts]
    assert facet() == {"values": listed, "truncated": False, "min": -1.5, "max": 2**53 + 1}
    assert facet(facet_limit=1) == {"values": listed[:1], "truncated": True, "min": -1.5, "max": 2**53 + 1}
    assert facet(filter="id = 8") == {"values": [], "truncated": False}


@pytest.mark.parametrize(
    ("fields", "document"),
    [
        ("big,price", '{"price":1.10,"big":123456789012345678901234567890}'),
        ("a.b", '{"a":{"b":[1.0]}}'),
        ("a", '{"a":{"b":[1.0],"c":2},"a.d":3}'),
        ("parts.sku,price.cents,absent", '{"parts":[{"sku":"x"},{"sku":null}]}'),
    ],
)
def test_fields_returns_the_named_paths_as_they_were_sent(client, fields, document):
    body = '{"id":1,"price":1.10,"big":123456789012345678901234567890,"a":{"b":[1.0],"c":2},"a.d":3,'
    body += '"parts":[{"sku":"x","n":1},{"n":2},7,{"sku":null}]}'
    client.post("/documents", content=body, headers={"Content-Type": "application/json"}).raise_for_status()

    assert f'"document":{document}' in client.get("/search", params={"fields": fields}).text
