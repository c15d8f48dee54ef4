"""The filter language, through HTTP."""

import pytest

from clsi_server.errors import InvalidInput
from clsi_server.search.filter import evaluate
from tests.calls import found, refused, search
from tests.indexes import snapshot_of

LONG = "A long text that starts like many others and goes on " + "and on " * 40
DOCUMENTS = [
    {"id": "number", "v": 10, "year": 9007199254740992, "at": "2024-03-09T23:30:00-05:00", "n": 1},
    {"id": "text", "v": "10", "year": 9007199254740993, "at": "2024-03-09", "n": 2},
    {"id": "null", "v": None, "at": "2024-03-10T04:30:00Z", "n": 1, "long": LONG + "cat"},
    {"id": "array", "v": [10, 11], "at": "unknown", "n": [1, 2], "long": [LONG + "dog", "short"]},
    {"id": "empty", "v": [], "name": "", "n": 2, "maker": {"city": "Łódź"}, "ok": True},
    {"id": "quotes", "name": 'The "Rock" AND roll', "two words": "it's", "a.b": "C:\\new", "n": 1, "ok": False},
    {"id": "milan", "name": "Café", "_geo": {"lat": 45.4642, "lng": 9.19}, "a": {"b": "C++"}, "n": 1, "not": 1},
    {"id": "fiji", "name": "cafe", "_geo": {"lat": "-17.7", "lng": "178.1"}, "zip": "00123", "n": 2},
    {"id": "samoa", "_geo": {"lat": -13.8, "lng": -172.1}, "zip": "123", "n": 2},
    {"id": "nowhere", "_geo": {"lat": 45.4642, "lng": 369.19}, "n": 2},
]
EVERY = " ".join(document["id"] for document in DOCUMENTS)


@pytest.fixture(scope="module")
def shop(server):
    with server.client("filters") as client:
        client.post("/documents", json=DOCUMENTS).raise_for_status()
        yield client


def passing(client, filter):
    return sorted(found(client, filter=filter, limit=100))


def warning(client, filter):
    return " ".join(search(client, filter=filter).get("warnings", []))


def refusal(client, filter):
    return refused(client.post("/search", json={"filter": filter}), 400, "invalid_filter")


@pytest.mark.parametrize(
    ("filter", "ids"),
    [
        ("v = 10", "number text array"),
        ("v = '10' AND v != 11", "number text"),
        ("v = 1e1", "number array"),
        ("v > 9.5 AND v <= 10", "number text array"),
        ("v 11 TO 12", "array"),
        ("v 12 TO 11", ""),
        ("v IS NULL", "null"),
        ("v = null", "null"),
        ("v IS EMPTY OR name IS EMPTY", "empty"),
        ("name = ''", "empty"),
        ("v EXISTS AND v IS NOT NULL AND v IS NOT EMPTY", "number text array"),
        ("v NOT EXISTS AND NOT _geo EXISTS", "quotes"),
        ("n NOT IN [1, 2]", ""),
        ("n IN []", ""),
        ("v in [11, 12,]", "array"),
        ("year = 9007199254740993", "text"),
        ("year < 9007199254740993", "number"),
        ("ok = true", "empty"),
        ("ok = FALSE", "quotes"),
        ('name = "the \\"rock\\" AND roll"', "quotes"),
        ("name = 'The \"Rock\" AND roll'", "quotes"),
        ("'two words' = 'it\\'s'", "quotes"),
        ("a.b = 'C:\\new' AND a.b = 'C:\\\\new'", "quotes"),
        ("a.b = c++", "milan"),
        ("not = 1", "milan"),
        ("maker.city = ŁÓDŹ AND maker EXISTS", "empty"),
        ("name = CAFE\u0301", "milan"),
        ("name > cafe AND name < d", "milan"),
        ("zip = 00123", "fiji"),
        ("name CONTAINS ROCK", "quotes"),
        ("name STARTS WITH caf AND name NOT CONTAINS é", "fiji"),
        ("name EXISTS AND name NOT STARTS WITH c", "empty quotes"),
        (f"long = '{LONG}cat'", "null"),
        ("long CONTAINS 'on DOG'", "array"),
        (f"long STARTS WITH '{LONG}c'", "null"),
        ("at = 2024-03-10T05:30:00+01:00", "number null"),
        ("at = 2024-03-10", "number null"),
        ("at <= 2024-03-10", "number text null"),
        ("at > 2024-03-09", "number null"),
        ("at < '2024-03-09 00:00:01'", "text"),
        ("at STARTS WITH 2024-03", "number text null"),
        ("v = 11 OR n = 2 AND zip EXISTS", "array fiji samoa"),
        ("(v = 11 OR n = 2) AND NOT NOT zip EXISTS", "fiji samoa"),
        (["n = 2", ["zip = 123", "v = 10"], [], " "], "samoa text array"),
        ("  ", EVERY),
        # Milan to Turin is 125.5 km.
        ("_geoRadius(45.0703, 7.6869, 126000)", "milan"),
        ("_geoRadius(45.0703, 7.6869, 125000)", ""),
        ("_geoRadius(45.4642, 9.19, 0)", "milan"),
        ("_geoRadius(0, 0, 1e9)", "milan fiji samoa"),
        ("_geoBoundingBox([46, 10], [45, 9])", "milan"),
        ("_geoBoundingBox([-10, -170], [-20, 170])", "fiji samoa"),
        ("_geoPolygon([45, 9], [46, 9], [45, 10])", "milan"),
        ("_geoPolygon([46, 10], [46, 9], [45, 10])", ""),
    ],
    ids=lambda value: str(value)[:50],
)
def test_a_filter_passes_the_documents_that_it_describes(shop, filter, ids):
    assert passing(shop, filter) == sorted(ids.split())


@pytest.mark.parametrize(
    ("filter", "says"),
    [
        ("v =", "position 4: expected a value, but the filter ends"),
        ("v === 1", "position 5: expected a value, but found `=`"),
        ("v:10", "position 5: expected an operator"),
        ("two words = 1", "position 5: expected an operator"),
        ("name = film noir", "position 13: expected AND or OR, but found `noir`. Put quotes"),
        ("v = 1 AND", "position 10: expected a field's name"),
        ("(v = 1", "position 7: expected AND, OR or `)`"),
        ("v IN (1, 2)", "position 6: expected a list"),
        ("v IN [1 2]", "position 9: expected `,` or `]`"),
        ("v IS TRUE", "position 6: expected NULL or EMPTY"),
        ("v NOT 1", "position 7: expected IN, EXISTS"),
        ("name = 'it\\'", "position 8: this quote is never closed"),
        (["v = 1", ["v = 2", "v <"]], "filter[1][1] at position 4"),
        ("v = 1 OR _geoRadius(91, 0, 5)", "position 10: the latitude 91 is not between"),
        ("_geoRadius(1, 2)", "Write _geoRadius(lat, lng, metres)"),
        ("_geoRadius(1, nan, 3)", "position 15: expected a number"),
        ("_geoBoundingBox([1, 2], [3, 4])", "south of"),
        ("_geoPoint(1, 2)", "position 1: expected _geoRadius"),
        ("name = “cafe”", "position 8: “ is not a quote here"),
        ("(" * 40_000 + "v = 1" + ")" * 40_000, "nests more than 100 deep"),
        ("NOT " * 20_000 + "v = 1", "nests more than 100 deep"),
        (" AND ".join(f"n > {n}" for n in range(1001)), "more than 1000 conditions"),
        (" OR ".join(f"name CONTAINS {n}" for n in range(21)), "more than 1000 conditions"),
    ],
    ids=lambda value: str(value)[:50],
)
def test_a_bad_filter_is_refused_with_its_cause_and_place(shop, filter, says):
    assert says in refusal(shop, filter)


KINDS = [
    {"id": 1, "unix": 1700000000, "day": "2024-03-09", "price": "$4.50", "spelt": "19.90", "none": None},
    {"id": 2, "unix": 1800000000, "day": "2024-04-01T10:00:00Z", "price": "$12", "spelt": "n/a"},
]


@pytest.mark.parametrize(
    ("filter", "says"),
    [
        *[(f"unix {test}", "only numbers") for test in ("> 2024-01-01", "= 2024-01-01", "1 TO x", "< $5")],
        *[(f"day < {bound}", "only dates") for bound in ("1700000000", "2024-04", "09/03/2024", "2024-13-01", "now")],
        ("NOT price < 20", "'20' cannot be compared with 'price', which holds no numbers"),
    ],
)
def test_a_range_of_another_kind_than_its_field_is_warned_of(client, filter, says):
    client.post("/documents", json=KINDS).raise_for_status()

    assert says in warning(client, filter)
    assert passing(client, "spelt < 20 AND price > $2 AND day < 2024-04-01 AND NOT none > 1") == ["1"]


def test_only_live_and_visible_values_give_a_field_its_kind():
    snapshot = snapshot_of({"a": {"v": 1}, "b": {"v": "x"}, "c": {"v": "7"}}, {"c": None})

    def warned(filter, confine):
        return " ".join(evaluate.passing_with_warnings(snapshot, filter, evaluate.visible_rows(snapshot, confine))[1])

    assert "only numbers" in warned("v > w", "v = 1")
    assert "no numbers" in warned("v > 0", "v = x")
    assert not warned("v > w OR v > 0", None)
    assert evaluate.passing_with_warnings(snapshot, "v > w OR v > 0")[0].sum() == 2


def test_long_lists_of_alternatives_are_one_condition(shop):
    assert passing(shop, f"v IN {list(range(11, 10_011))}") == ["array"]
    assert passing(shop, " OR ".join(f"v={n}" for n in range(11, 5000))) == ["array"]
    assert passing(shop, " AND ".join(f"n!={n}" for n in range(2, 5000))) == ["milan", "null", "number", "quotes"]


def test_a_field_is_known_only_while_a_live_document_has_it(client):
    assert passing(client, "colour = red") == []
    client.post("/documents", json=[{"id": 1, "colour": "red"}, {"id": 2, "size": 3}])
    assert passing(client, "colour = red") == ["1"]

    client.delete("/documents/1")

    assert "No document has the field 'colour'" in warning(client, "colour = red")
    assert "'colour'" not in warning(client, "color = red")


def test_the_rarest_of_many_fields_can_be_filtered(client):
    client.post("/documents", json=[{"id": n, "zone": n % 2, f"k{n:04}": "lamp"} for n in range(1100)])

    assert passing(client, "zone = 1 AND k0997 = lamp") == ["997"]
    assert passing(client, "k0998 = lamp") == ["998"]


def test_a_confined_key_learns_nothing_of_other_documents_fields_or_spellings(keyed_server, keyed_client, collection):
    documents = [{"id": 1, "tenant": "a", "colour": "RED", "salary": 5}, {"id": 2, "tenant": "b", "colour": "Red"}]
    keyed_client.post("/documents", json=documents).raise_for_status()
    with keyed_server.client() as admin:
        key = admin.post("/admin/keys", json={"role": "search", "filter": "tenant = b"}).json()["key"]

    with keyed_server.client(collection, key=key) as confined:
        facet = confined.get("/search", params={"facets": "colour"}).json()["facets"]["colour"]
        assert facet["values"] == [{"value": "Red", "count": 1}]
        assert passing(confined, "tenant = a OR colour = red") == ["2"]
        assert warning(confined, "salary > 1").startswith("No document has the field 'salary'")
        for name, value in [("filter", "salery > 1"), ("sort", "salery:asc"), ("facets", "salery")]:
            (message,) = confined.get("/search", params={name: value}).json()["warnings"]
            assert "salery" in message
            assert "salary" not in message


def test_contains_refuses_to_read_too_much_prose(monkeypatch):
    snapshot = snapshot_of({str(n): {"text": f"{LONG}{n}"} for n in range(10)})
    assert evaluate.passing_with_warnings(snapshot, "text CONTAINS 7")[0].sum() == 1

    monkeypatch.setattr(evaluate, "MOST_REREAD_BYTES", 5 * len(LONG))

    with pytest.raises(InvalidInput, match="quoted phrase"):
        evaluate.passing_with_warnings(snapshot, "text CONTAINS 7")
