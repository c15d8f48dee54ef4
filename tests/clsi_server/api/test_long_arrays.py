"""Long arrays of numbers, which are stored but not indexed."""

import pytest

DOCUMENTS = [
    {"id": "floats", "v": [5, *[0.5] * 100]},
    {"id": "integers", "v": list(range(1001))},
    {"id": "most-floats", "v": [5, *[0.5] * 99]},
    {"id": "most-integers", "v": list(range(1000))},
    {"id": "none"},
    {"id": "other", "v": 6},
]


@pytest.mark.parametrize(
    ("filter", "expected", "warns"),
    [
        ("v EXISTS", "floats integers most-floats most-integers other", False),
        ("v NOT EXISTS", "none", False),
        ("v IS NOT EMPTY AND id = floats", "floats", False),
        ("v = 5", "most-floats most-integers", True),
        ("v != 5", "none other", True),
        ("NOT (v < 6 OR id = none)", "other", True),
        ("NOT v != 5", "most-floats most-integers", True),
        ("v != 5 OR id = floats", "floats none other", True),
    ],
)
def test_a_long_array_exists_but_passes_no_comparison(client, filter, expected, warns):
    client.post("/documents", json=DOCUMENTS).raise_for_status()

    answer = client.get("/search", params={"filter": filter}).json()

    assert sorted(hit["id"] for hit in answer["hits"]) == expected.split()
    assert any("not indexed" in warning for warning in answer.get("warnings", [])) == warns


def test_a_delete_spares_a_long_array_and_says_so(client):
    client.post("/documents", json=DOCUMENTS).raise_for_status()

    answer = client.post("/documents/delete", json={"filter": "v != 5"}).json()

    assert (answer["count"], "not indexed" in answer["warnings"][0]) == (2, True)
    assert client.get("/documents/floats").json() == DOCUMENTS[0]


def test_a_key_does_not_see_a_long_array_through_a_negation(keyed_server, keyed_client, collection):
    keyed_client.post("/documents", json=DOCUMENTS).raise_for_status()
    with keyed_server.client() as admin:
        made = admin.post("/admin/keys", json={"role": "search", "collections": [collection], "filter": "v != 5"})

    with keyed_server.client(collection, key=made.json()["key"]) as confined:
        assert sorted(hit["id"] for hit in confined.get("/search").json()["hits"]) == ["none", "other"]
