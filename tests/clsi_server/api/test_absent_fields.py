"""A change to the data never turns a valid request into an error."""

import json

import pytest

from tests.calls import add, exported, found, ok, refused, reindex, search

KEPT = [{"id": 2, "title": "green tea", "price": "n/a"}, {"id": 3, "title": "black tea", "maker": {"city": "Pune"}}]
GONE = {"id": 1, "title": "tea", "archived": True, "price": 4, "maker": "Acme", "_geo": {"lat": 1, "lng": 2}}


@pytest.fixture(scope="module")
def emptied(server):
    with server.client("absent-fields") as client:
        add(client, [*KEPT, GONE])
        reindex(client)
        ok(client.delete("/documents/1"))
        yield client


@pytest.mark.parametrize(
    ("parameters", "total", "says"),
    [
        ({"filter": "archived != true"}, 2, "No document has the field 'archived'."),
        ({"filter": "archived = true"}, 0, "'archived'"),
        ({"filter": "deleted_at NOT EXISTS"}, 2, "'deleted_at'. The nearest name is"),
        ({"filter": "price < 20"}, 0, "holds no numbers"),
        ({"filter": "_geoRadius(1, 2, 10)"}, 0, "'_geo'"),
        ({"facets": ["archived"], "sort": ["archived:asc"]}, 2, "'archived'"),
        ({"facets": ["maker"]}, 2, "such as 'maker.city'"),
        ({"sort": ["Titel:desc"]}, 2, "Did you mean 'title'?"),
        ({"sort": ["_geoPoint(1,2):asc"]}, 2, "'_geo'"),
        ({"distinct": "archived"}, 2, "'archived'"),
    ],
    ids=str,
)
def test_a_search_on_a_field_that_is_gone_is_answered_with_a_warning(emptied, parameters, total, says):
    answer = search(emptied, "tea", **parameters)

    assert answer["total"] == len(answer["hits"]) == total
    (warning,) = answer["warnings"]
    assert says in warning
    assert all(facet == {"values": [], "truncated": False} for facet in answer.get("facets", {}).values())


@pytest.mark.parametrize("path", ["/topics", "/map", "/dendrogram", "/duplicates", "/terms/clusters"])
def test_so_is_exploring(emptied, path):
    answer = ok(emptied.get(path, params={"filter": "archived != true"}))

    assert answer["total"] == 2
    assert "'archived'" in answer["warnings"][0]
    assert "warnings" not in ok(emptied.get(path, params={"filter": "title EXISTS"}))


def test_an_export_has_its_warning_in_a_header(emptied):
    assert len(exported(emptied, filter="archived != true")) == 2
    header = emptied.get("/export", params={"filter": "'tïtle\r\n' = a"}).headers["X-Warning"]
    assert "'tïtle" in json.loads(header)


@pytest.mark.parametrize(("filter", "says"), [("archived = true", "'archived'"), ("price < 20", "no numbers")])
def test_a_delete_can_be_repeated(client, filter, says):
    add(client, [*KEPT, GONE])

    first, second = (ok(client.post("/documents/delete", json={"filter": filter})) for _ in range(2))

    assert (first["count"], second["count"]) == (1, 0)
    assert "warnings" not in first
    assert says in second["warnings"][0]


def test_a_confined_key_is_warned_alike_whatever_the_other_documents_hold(keyed_server, keyed_client, collection):
    add(keyed_client, [{"id": 1, "tenant": "a", "rate": "high", "pay": {"z": 1}}])
    with keyed_server.client() as admin:
        key = ok(admin.post("/admin/keys", json={"role": "search", "filter": "tenant = a"}))["key"]
    request = {
        "filter": "salary > 1 OR salery = 1 OR rate > 1",
        "facets": ["pay", "boss"],
        "sort": ["_geoPoint(1,2):asc"],
    }

    with keyed_server.client(collection, key=key) as confined:
        before = search(confined, **request)["warnings"]
        hidden = {"salary": 5, "rate": 2, "pay": [3, {"a": 1}], "boss": {"name": "x"}, "_geo": {"lat": 1}}
        add(keyed_client, [{"id": 2, "tenant": "b", **hidden}])

        assert search(confined, **request)["warnings"] == before
    assert len(before) == 6


@pytest.mark.parametrize(("searchable", "says"), [({"titel": 2}, "Did you mean 'title'?"), ({"title": 0}, "are 0")])
def test_searched_fields_that_leave_nothing_to_search_are_refused(client, searchable, says):
    add(client, KEPT)

    assert says in refused(client.patch("/settings", json={"searchable": searchable}), 400, "invalid_setting")
    assert ok(client.get("/settings"))["searchable"] is None
    ok(client.patch("/settings", json={"searchable": {"maker": 1, "later": 1}}))
    reindex(client)
    assert found(client, "pune") == ["3"]


def test_searched_fields_that_were_set_before_the_documents_came_are_named_in_the_empty_answer(client):
    ok(client.patch("/settings", json={"searchable": {"titel": 2}}))
    add(client, KEPT)

    assert "Did you mean 'title'?" in search(client, "tea")["warnings"][0]
    ok(client.patch("/settings", json={"searchable": {"titel": 2}}))
