"""`boost` and `pins`, as settings and over HTTP."""

import json

import pytest

from tests.calls import add, found, ok, refused, reindex, search

DOCUMENTS = [
    {"id": "1", "title": "car charger", "brand": "Acme", "price": 5, "sales": 1},
    {"id": "2", "title": "fast car charger kit", "brand": "Acme", "price": 9, "sales": 900},
    {"id": "3", "title": "old car charger", "brand": "Zed", "price": 1, "sales": 2},
    {"id": "4", "title": "slim car charger", "brand": "Acme", "price": 7, "sales": 3},
    {"id": "5", "title": "gift card", "brand": "Own", "price": 50, "sales": 0},
]
PINS = [{"q": "Car charger", "ids": ["5", "gone", 4], "hide": ["3"]}]


@pytest.fixture(scope="module")
def shop(server):
    with server.client("rules") as client:
        add(client, DOCUMENTS)
        reindex(client)
        ok(client.patch("/settings", json={"pins": PINS}))
        yield client


@pytest.mark.parametrize("mode", ["keyword", "hybrid", "semantic"])
@pytest.mark.parametrize("q", ["car charger", "  CAR   Charger "])
def test_pins_come_first_and_hidden_documents_are_not_counted(shop, mode, q):
    answer = search(shop, q, mode=mode, facets=["brand"], explain=True)
    ids = [hit["id"] for hit in answer["hits"]]

    assert ids[:2] == ["5", "4"]
    assert sorted(ids[2:]) == ["1", "2"]
    assert answer["total"] == 4
    assert {each["value"]: each["count"] for each in answer["facets"]["brand"]["values"]} == {"Acme": 3, "Own": 1}
    assert [(hit["score"], hit["explain"]["parts"]) for hit in answer["hits"][:2]] == [(1, {"pinned": 1})] * 2


def test_pins_hold_under_pages_sorts_and_distinct_but_not_past_a_filter(shop):
    assert [found(shop, "car charger", limit=1, offset=at) for at in range(3)] == [["5"], ["4"], ["1"]]
    assert found(shop, "car charger", sort=["price:asc"]) == ["5", "4", "1", "2"]
    assert found(shop, "car charger", sort=["price:asc"], distinct="brand") == ["5", "4"]
    assert found(shop, "car charger", filter="price < 10") == ["4", "1", "2"]
    assert "3" in found(shop, "charger")


def test_a_boost_setting_applies_at_once_with_no_rebuild(shop):
    jobs = ok(shop.get(shop.base_url.join("/admin/jobs?collection=rules")))
    assert found(shop, "charger")[0] != "2"

    assert ok(shop.patch("/settings", json={"boost": [{"field": "sales"}]}))["boost"] == [
        {"field": "sales", "weight": 1}
    ]
    assert found(shop, "charger")[0] == "2"
    cheap = {"q": "charger", "boost": json.dumps([{"filter": "price < 2", "weight": 5}])}
    assert ok(shop.get("/search", params=cheap))["hits"][0]["id"] == "3"

    assert ok(shop.patch("/settings", json={"boost": None}))["boost"] == []
    assert ok(shop.get(shop.base_url.join("/admin/jobs?collection=rules"))) == jobs


@pytest.mark.parametrize(
    ("boost", "cause"),
    [
        ([{}], "either `field` or `filter`"),
        ([{"field": "sales", "filter": "price > 1"}], "either `field` or `filter`"),
        ([{"filter": "price > 1", "half_life": "1d"}], "`half_life` goes with"),
        ([{"field": "sales", "half_life": "a month"}], "such as `30d`"),
        ([{"field": "sales", "half_life": "0d"}], "such as `30d`"),
        ([{"field": "sales", "weight": -1}], "greater than -1"),
        ([{"field": "sales", "wieght": 2}], "wieght"),
        ([{"field": "sales"}, {"filter": "price >"}], "entry 2"),
        ([{"field": "sales"}] * 17, "at most 16"),
        ("sales", "boost"),
    ],
)
def test_a_bad_boost_is_refused_by_name(shop, boost, cause):
    for response in shop.post("/search", json={"boost": boost}), shop.patch("/settings", json={"boost": boost}):
        message = refused(response, 400)
        assert "boost" in message
        assert cause in message


@pytest.mark.parametrize(
    ("pins", "cause"),
    [
        ([{"ids": ["1"]}], "`q`"),
        ([{"q": "a", "ids": ["1"], "hide": ["1"]}], "both"),
        ([{"q": "a b"}, {"q": "A  B"}], "same query"),
        ([{"q": "a", "ids": list(map(str, range(101)))}], "at most 100"),
    ],
)
def test_bad_pins_are_refused_by_name(shop, pins, cause):
    message = refused(shop.patch("/settings", json={"pins": pins}), 400, "invalid_setting")
    assert "'pins'" in message
    assert cause in message
