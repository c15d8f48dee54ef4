"""`facet_filters`, `facet_query` and `facet_ranges` against a plain model, and against their own clicks."""

import json
import random
import re
import unicodedata
from collections import defaultdict
from itertools import pairwise

import msgspec
import pytest

from clsi_server.search import search, similar
from clsi_server.search.request import SearchRequest, SimilarRequest
from clsi_server.settings import Settings
from tests import field_model as model
from tests.indexes import rewritten, snapshot_of

EDGES = {"price": [0, 10.25, 99, 250], "n": [1, 4, 7], "mixed": [-1, 1.5, 9, 10, 2**53 + 1]}
EDGES["a.b"] = [2]
EDGES["when"] = ["2020-01-31", "2020-01-31T12:00:00.250Z", "2020-02-01"]
SIGNS = {"min": ">=", "max": "<=", "below": "<"}


def ask(snapshot, **parameters):
    find, kind = (similar, SimilarRequest) if "text" in parameters else (search, SearchRequest)
    return json.loads(msgspec.json.encode(find(snapshot, kind(**parameters), Settings())))


def ids(answer):
    return [hit["id"] for hit in answer["hits"]]


def listed(answer, name):
    return [(each["value"], each["count"]) for each in answer["facets"][name]["values"]]


@pytest.fixture(scope="module")
def catalogue():
    rng, numbers = random.Random(0), iter(range(10**6))
    return rewritten(lambda: model.random_document(rng, f"x{next(numbers)}"), 320, rank=4)


def random_choices(rng, name, matches):
    held = [value for document in matches for value in model.scalars(document, name)]
    choices = rng.sample(held, min(len(held), rng.choice([0, 1, 3, 40])))
    if name in EDGES and rng.random() < 0.5:
        choices.append({kind: rng.choice(EDGES[name]) for kind in rng.sample(list(SIGNS), rng.randint(1, 3))})
    return choices


def meets(value, choice):
    if isinstance(choice, dict):
        return all(model.compares(value, SIGNS[kind], bound) for kind, bound in choice.items() if bound is not None)
    return model.standing(value) == model.standing(choice)


def narrowed(documents, filters):
    def passes(document, name, choices):
        return not choices or any(meets(value, each) for value in model.scalars(document, name) for each in choices)

    return [document for document in documents if all(passes(document, *entry) for entry in filters.items())]


def begins(value, query):
    text = str(value).lower() if isinstance(value, bool) else value
    if not isinstance(text, str):
        return str(int(text) if text == 10 else text).startswith(query)
    plain = "".join(each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each))
    return bool(re.search(rf"(?<![a-z0-9]){re.escape(query)}", plain.lower()))


@pytest.mark.parametrize("seed", range(40))
def test_each_count_is_the_models_and_the_total_of_its_click(catalogue, seed):
    (snapshot, documents), rng = catalogue, random.Random(seed)
    base = {rng.choice(["q", "q", "text"]): " ".join(rng.sample(model.WORDS, rng.choice([0, 1, 2, 2, 4])))}
    base |= {"mode": rng.choice(["hybrid", "keyword", "semantic"]), "match": rng.choice(["auto", "auto", "any", "all"])}
    base |= {"min_score": rng.choice([None, None, 0.3]), "filter": rng.choice([None, "n != 3"]), "limit": 1000}
    hits = ask(snapshot, **base)["hits"]
    matches, scores = [documents[hit["id"]] for hit in hits], {hit["document"]["id"]: hit["score"] for hit in hits}
    filters = {name: random_choices(rng, name, matches) for name in rng.sample(list(model.POOLS), rng.randrange(4))}
    distinct, ranged = rng.choice([None, "n", "tags", "price"]), rng.choice(list(EDGES))
    names, queries = [*filters, "mixed", "note", ranged], {rng.choice(["tags", "price"]): rng.choice("aces1")}
    base |= {"distinct": distinct}

    def shown(among):
        return model.collapsed(among, distinct) if distinct else among

    def click(name, choice):
        return ask(snapshot, **base | {"limit": 0}, facet_filters=filters | {name: [choice]})["total"]

    counted = {"facets": names, "facet_query": queries, "facet_ranges": {ranged: EDGES[ranged]}}
    answer = ask(snapshot, **base, **counted, facet_filters=filters, facet_limit=1000)

    expected = shown(narrowed(matches, filters))
    assert [(hit["document"], hit["score"]) for hit in answer["hits"]] == [(d, scores[d["id"]]) for d in expected]
    assert answer["total"] == len(expected)
    for name in {*names, *queries}:
        facet, others, holders = answer["facets"][name], narrowed(matches, filters | {name: []}), defaultdict(dict)
        for document in others:
            for value in model.scalars(document, name):
                if name not in queries or begins(value, queries[name]):
                    holders[model.standing(value)][document["id"]] = document
        counts = {value: len(shown(list(held.values()))) for value, held in holders.items()}
        assert {model.standing(value): count for value, count in listed(answer, name)} == counts
        assert [count for _, count in listed(answer, name)] == sorted(counts.values(), reverse=True)
        numbers = [value for each in others for value in model.scalars(each, name) if not model.standing(value)[0]]
        assert (facet.get("min"), facet.get("max")) == (min(numbers, default=None), max(numbers, default=None))
        for value, count in rng.sample(listed(answer, name), min(len(counts), 12)):
            assert click(name, value) == count
    ranges = answer["facets"][ranged]["ranges"]
    assert [(each["min"], each["below"]) for each in ranges] == list(pairwise([None, *EDGES[ranged], None]))
    for each in ranges:
        count = each.pop("count")
        assert count == click(ranged, each) == len(shown(narrowed(matches, filters | {ranged: [each]})))


def test_a_number_and_its_text_stand_for_each_other_unless_a_match_holds_the_one_given():
    documents = {"a": {"t": "lamp", "size": 10}, "b": {"t": "lamp oak", "size": "10"}, "c": {"t": "rug", "size": 10}}
    snapshot = snapshot_of(documents)

    def found(q, size):
        return sorted(ids(ask(snapshot, q=q, mode="keyword", facet_filters={"size": size})))

    assert (found("lamp", 10), found("lamp", "10")) == (["a"], ["b"])
    assert (found("oak", 10), found("rug", "10")) == (["b"], ["c"])


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("TOM H", ["Tom Hanks", "Tom Hardy"]),
        ("hanks", ["Tom Hanks"]),
        ("tom ", ["Tom Hanks", "Tom Hardy"]),
        ("om", []),
        ("penelope", ["Penélope Cruz"]),
        ("pénél", ["Penélope Cruz"]),
        ("lope", []),
        ("toole", ["Peter O’Toole"]),
        ("敏郎", ["三船敏郎"]),
        ("смок", ["Иннокентий Смоктуновский"]),
        ("мок", []),
        ("19", [1984]),
    ],
)
def test_facet_query_finds_the_start_of_any_word(query, expected):
    cast = ["Tom Hanks", "Tom Hardy", "Tomas", "Penélope Cruz", "Peter O’Toole", "三船敏郎", "Иннокентий Смоктуновский"]
    answer = ask(snapshot_of({"a": {"cast": [*cast, 1984, 219]}}), facet_query={"cast": query})

    assert [value for value, _ in listed(answer, "cast")] == expected


def test_facet_query_reaches_values_past_the_limit_and_leaves_the_hits_alone():
    snapshot = snapshot_of({str(n): {"tag": ["common", f"rare {n}"]} for n in range(3000)})

    answer = ask(snapshot, facet_query={"tag": "299"}, facet_limit=2)

    assert listed(answer, "tag") == [("rare 299", 1), ("rare 2990", 1)]
    assert (answer["facets"]["tag"]["truncated"], answer["total"]) == (True, 3000)


def test_a_document_counts_once_in_each_range_that_it_has_a_value_in():
    snapshot = snapshot_of({"a": {"size": [1, 2, 7]}, "b": {"size": [5, "huge"]}}, {"c": {"size": 4.5}, "d": {}})

    ranges = ask(snapshot, facet_ranges={"size": [0, 5]})["facets"]["size"]["ranges"]

    assert [each["count"] for each in ranges] == [0, 2, 2]


@pytest.mark.parametrize("spread", [1, 2**30, 2**60])
def test_many_numbers_are_counted_across_segments(spread):
    rng = random.Random(spread)
    numbers = [rng.choice([1, 0.25]) * rng.randint(-spread * 900, spread * 900) for _ in range(3000)]
    snapshot, documents = rewritten(
        lambda: {"id": str(rng.random()), "v": rng.choice(numbers), "n": rng.randrange(3000)}, 4000
    )

    for below in 2, 100, 3000:
        answer = ask(snapshot, filter=f"n < {below}", facets=["v"], facet_limit=50)
        model.check_facet(answer["facets"]["v"], [each for each in documents.values() if each["n"] < below], "v", 50)


def test_hits_sorted_by_distance_carry_it(catalogue):
    snapshot, _ = catalogue

    for sort in ["_geoPoint(10,-20.5):desc"], ["n:asc", "_geoPoint(10,-20.5):asc"]:
        for hit in ask(snapshot, sort=sort, limit=1000)["hits"]:
            assert hit.get("distance") == pytest.approx(model.metres(hit["document"], 10, -20.5), abs=0.02)
    assert "distance" not in ask(snapshot, sort=["n:asc"])["hits"][0]
