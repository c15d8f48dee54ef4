"""Exact conditions, and the strict reading that keys and deletes give a filter."""

import pytest

from tests.calls import add, found, ok, refused, reindex, search

LONG = "Tenant of a name too long for any column to keep whole " + "and so on " * 20
VALUES = {
    "aB3x": "aB3x",
    "Ab3X": "Ab3X",
    "ab3x": "ab3x",
    "padded": " aB3x ",
    "wide": "\uff41B3x",
    "both": ["Ab3X", "aB3x"],
    "seven": 7,
    "text7": "7",
    "007": "007",
    "7.0": "7.0",
    "7space": "7 ",
    "1e3": "1e3",
    "thousand": 1000,
    "price": 4.5,
    "true": True,
    "texttrue": "true",
    "TRUE": "TRUE",
    "blank": "",
    "spaces": "  ",
    "long": LONG + "x",
    "LONG": LONG.upper() + "x",
    "day": "2024-03-09",
    "evening": "2024-03-09T20:00:00Z",
    "offset": "2024-03-09T15:00:00-05:00",
    "march": "2024-02-29T23:30:00-05:00",
}
DOCUMENTS = [{"id": id, "v": value} for id, value in VALUES.items()]


def all_but(ids):
    return " ".join(set(VALUES) - set(ids.split()))


@pytest.fixture(scope="module")
def tenants(keyed_server):
    """Half in the generation, and half in the tail."""
    with keyed_server.client("guards") as client:
        ok(client.patch("/settings", json={"auto_reindex": False}))
        add(client, DOCUMENTS[1::2])
        reindex(client)
        add(client, DOCUMENTS[::2])
        yield client


def new_key(admin, filter, collections, **more):
    return admin.post("/admin/keys", json={"role": "search", "filter": filter, "collections": collections, **more})


@pytest.mark.parametrize(
    ("filter", "ids"),
    [
        ("v == aB3x", "aB3x both"),
        ("v==Ab3X OR v==ab3x", "Ab3X ab3x both"),
        ("v !== aB3x", all_but("aB3x both")),
        ("v == 7", "seven text7"),
        ('v == "7"', "seven text7"),
        ('v == "007"', "007"),
        ('v == "7.0"', "7.0"),
        ('v == "7 "', "7space"),
        ("v == true", "true texttrue"),
        ("v == TRUE", "TRUE"),
        ("v == ''", "blank"),
        ("v == '  '", "spaces"),
        (f"v == '{LONG}x'", "long"),
        ("v == 2024-03-09", "day"),
        ("v == 2024-03-09T20:00:00Z", "evening"),
        ("v = aB3x", "aB3x Ab3X ab3x padded wide both"),
    ],
    ids=lambda value: value[:30],
)
def test_two_equals_signs_ask_for_the_same_characters(tenants, filter, ids):
    assert sorted(found(tenants, filter=filter, limit=100)) == sorted(ids.split())


@pytest.mark.parametrize(
    ("filter", "ids"),
    [
        ('v = "aB3x"', "aB3x both"),
        ("id = aB3x", "aB3x"),
        ('v = "007"', "007"),
        ("v = 007", "007"),
        ('v = "1e3"', "1e3"),
        ("v = 1e3", "1e3"),
        ("v = 7", "seven text7"),
        ("v = 4.50", "price"),
        ("v = true", "true texttrue"),
        ('v IN [ab3x, "007", 1000]', "ab3x 007 thousand"),
        ([["v = ab3x", "v = Ab3X"], "id != BOTH"], "ab3x Ab3X"),
        ("v != ab3x", all_but("aB3x Ab3X ab3x padded wide both")),
        ("NOT (v NOT IN [Ab3X] OR id = both)", "Ab3X"),
        ("NOT (v != aB3x AND v != 007)", "aB3x both 007"),
        ("v STARTS WITH aB", "aB3x both"),
        ("v STARTS WITH '7 '", ""),
        ("v STARTS WITH Tenant", "long"),
        (f"v STARTS WITH '{LONG[:70]}'", "long"),
        ("v NOT STARTS WITH tenant", all_but("long LONG")),
        ("v CONTAINS B3", "aB3x padded wide both"),
        ("v CONTAINS 'SO ON'", "LONG"),
        ("v NOT CONTAINS b3", all_but("aB3x Ab3X ab3x padded wide both")),
        ("v aB3x TO aB3x", "aB3x both"),
        ("v 4 TO 5", "price"),
        ("v = 2024-03-09", "day evening offset"),
        ("v = 2024-03-09T21:00:00+01:00", "evening offset"),
        ("v 2024-03-01 TO 2024-03-08", "march"),
        ("v STARTS WITH 2024-03", "day evening offset march"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_key_reads_and_a_delete_removes_only_what_passes_both_readings(
    keyed_server, admin, tenants, keyed_client, filter, ids
):
    with keyed_server.client("guards", key=ok(new_key(admin, filter, ["guards"]))["key"]) as confined:
        assert sorted(found(confined, limit=100)) == sorted(ids.split())
        assert confined.get("/documents/Ab3X").status_code == (200 if "Ab3X" in ids.split() else 404)

    add(keyed_client, DOCUMENTS)
    assert ok(keyed_client.post("/documents/delete", json={"filter": filter}))["count"] == len(ids.split())
    assert sorted(found(keyed_client, limit=100)) == sorted(all_but(ids).split())


def test_two_spellings_in_one_document_count_once_in_a_facet(tenants):
    facet = search(tenants, filter="id = both", facets=["v"])["facets"]["v"]

    assert facet["values"] == [{"value": "Ab3X", "count": 1}]


ORGS = [{"id": 1, "org": "acme", "owner": {"name": "a"}, "_geo": {"lat": 1, "lon": 2}}, {"id": 2, "org": "globex"}]


@pytest.mark.parametrize(
    ("filter", "says"),
    [
        *[
            (filter, "Did you mean 'org'?")
            for filter in ("orgg != globex", "orgg !== x", "orgg NOT EXISTS", "id > 0 AND NOT (org = x OR orgg = y)")
        ],
        ("orgg NOT CONTAINS x", "'orgg'"),
        ("owner != a", "such as 'owner.name'"),
        ("NOT _geoRadius(1, 2, 10)", "'_geo.lng'"),
    ],
)
def test_a_negation_that_excludes_nothing_makes_no_key_and_deletes_nothing(
    admin, keyed_client, collection, filter, says
):
    add(keyed_client, ORGS)

    assert says in refused(new_key(admin, filter, [collection]), 400, "invalid_filter")
    assert says in refused(keyed_client.post("/documents/delete", json={"filter": filter}), 400, "invalid_filter")
    assert search(keyed_client)["total"] == 2
    ok(new_key(admin, filter, [collection], allow_unknown_fields=True))


@pytest.mark.parametrize("blank", [[], "", " ", ["", " "]])
def test_an_empty_item_of_an_array_makes_no_key_and_deletes_nothing(admin, keyed_client, collection, blank):
    add(keyed_client, ORGS)
    filter = ["id > 0", blank]  # as a script writes "in one of this user's organisations" for a user with none

    assert "filter[1]" in refused(new_key(admin, filter, [collection]), 400, "invalid_filter")
    assert "filter[1]" in refused(keyed_client.post("/documents/delete", json={"filter": filter}), 400)
    assert ok(keyed_client.post("/search", json={"filter": filter}))["total"] == 2


def test_a_negated_field_must_be_in_one_of_the_keys_collections(admin, keyed_client, collection):
    add(keyed_client, ORGS)

    for filter in "org != globex", "owner NOT EXISTS", "orgg = acme", "NOT orgg != acme":
        ok(new_key(admin, filter, ["a-later-one", collection]))
    ok(new_key(admin, "org != globex", None))
    assert "allow_unknown_fields" in refused(new_key(admin, "org != globex", ["a-later-one"]), 400)
    refused(new_key(admin, "in_no_collection != 1", None), 400, "invalid_filter")


@pytest.mark.parametrize("filter", ["NOT price < 20", "day < now", "day > 09/03/2024"])
def test_a_bound_of_the_wrong_kind_does_not_widen_a_delete(keyed_client, filter):
    add(keyed_client, [{"id": 1, "price": "$4.50", "day": "2024-03-09"}])

    assert "cannot be compared" in refused(keyed_client.post("/documents/delete", json={"filter": filter}), 400)
    assert found(keyed_client) == ["1"]
