"""The translations in docs/migrating.md do what the page says. Expected hits follow the other engines' own docs."""

import re
from pathlib import Path

from tests.calls import add, found, ok, refused, search

PAGE = (Path(__file__).parents[1] / "docs" / "migrating.md").read_text()


def test_the_recipe_for_exists_keeps_blank_text_and_leaves_out_null_and_empty_lists(client):
    (recipe,) = re.findall(r"^\| `exists` \| `(.+)` \|$", PAGE, re.MULTILINE)
    present = {"text": "a", "blank": "", "zero": 0, "false": False, "mixed": [None, "a"], "object": {"a": 1}}
    absent = {"null": None, "empty-list": [], "empty-object": {}}
    exceptions = {"only-nulls": [None], "object-of-nulls": {"a": None}}
    add(client, [{"id": "none"}, *({"id": name, "f": f} for name, f in (present | absent | exceptions).items())])

    assert found(client, filter=recipe, limit=20) == sorted(present | exceptions)


def test_a_patch_replaces_a_nested_object_and_creates_a_missing_document(client):
    add(client, {"id": 1, "name": "desk", "size": {"width": 120, "depth": 60}})

    ok(client.patch("/documents", json=[{"id": 1, "size": {"width": 140}}, {"id": 2, "name": "shelf"}]))

    assert ok(client.get("/documents/1")) == {"id": 1, "name": "desk", "size": {"width": 140}}
    assert ok(client.get("/documents/2")) == {"id": 2, "name": "shelf"}


def test_should_beside_must_is_left_out_and_should_alone_is_or(client):
    rows = [("desk", "oak"), ("desk", "steel"), ("shelf", "oak"), ("shelf", "steel")]
    add(client, [{"id": f"{of}-{kind}", "kind": kind, "of": of} for kind, of in rows])

    assert found(client, filter="kind = desk") == ["oak-desk", "steel-desk"]
    assert found(client, filter="kind = desk OR of = oak") == ["oak-desk", "oak-shelf", "steel-desk"]


def test_term_is_the_exact_comparison_and_the_others_ignore_case(client):
    add(client, [{"id": 1, "sku": "aB3"}, {"id": 2, "sku": "Ab3"}])

    assert found(client, filter="sku == aB3") == ["1"]
    for forgiving in ("sku = aB3", "sku IN [aB3]", "sku STARTS WITH aB", "sku aB3 TO aB3"):
        assert found(client, filter=forgiving) == ["1", "2"]


def test_a_null_query_is_sent_as_none_or_as_blank(client):
    add(client, {"id": 1, "name": "desk"})

    refused(client.post("/search", json={"q": None}), 400, "invalid_parameter")
    assert ok(client.post("/search", json={}))["total"] == search(client, "")["total"] == 1


def test_every_facet_is_had_by_naming_the_listed_fields(client):
    add(client, {"id": 1, "kind": "desk", "tags": ["oak"]})
    names = [field["name"] for field in ok(client.get("/fields"))["fields"]]

    assert search(client, facets=names)["facets"].keys() == {"id", "kind", "tags"}
    assert "'*'" in search(client, facets=["*"])["warnings"][0]


def test_a_geojson_point_is_found_once_it_is_copied_into_geo(client):
    point = {"type": "Point", "coordinates": [9.19, 45.46]}
    add(client, [{"id": 1, "_geojson": point}, {"id": 2, "_geojson": point, "_geo": {"lng": 9.19, "lat": 45.46}}])

    assert found(client, filter="_geoRadius(45.46, 9.19, 100)") == ["2"]
    assert ok(client.get("/documents/1"))["_geojson"] == point
