"""`boost`, against a plain model, and `_score` in a sort."""

import json
import random
import time
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest

from clsi_server.search import search, similar
from clsi_server.search.request import SearchRequest, SimilarRequest
from clsi_server.settings import Settings
from tests.indexes import rewritten, snapshot_of, unbuilt_snapshot_of
from tests.shared_data import shared

DAY = 86_400


@pytest.fixture(scope="module")
def shop():
    rng = random.Random(0)

    def document():
        sales = rng.choice([0, 0, rng.randrange(30), rng.random() * 500 - 20, str(rng.randrange(30)), None, "many"])
        words = " ".join(rng.choices(["kettle", "steel", "red", "lamp", "desk", "oak"], k=rng.randint(1, 8)))
        return {"text": words, "sales": rng.choice([sales] * 5 + [[3, sales]]), "team": rng.choice("ab")}

    return rewritten(document, 400, searchable={"text": 1.0})


def scores(snapshot, visible=None, settings=None, **parameters):
    answer = search(snapshot, SearchRequest(limit=1000, **parameters), settings or Settings(), visible=visible)
    assert answer.total == len(answer.hits)
    assert [hit.score for hit in answer.hits] == sorted((hit.score for hit in answer.hits), reverse=True)
    return {hit.id: hit.score for hit in answer.hits}


def plain_standings(documents):
    def number(value):
        found = [float(each) for each in (value if isinstance(value, list) else [value]) if each not in (None, "many")]
        return max(found, default=None)

    numbers = {id: value for id, each in documents.items() if (value := number(each["sales"])) is not None}
    values = np.array(list(numbers.values()))
    ranks = {id: (values < value).sum() / (values != value).sum() for id, value in numbers.items()}
    sizes = {id: (value - values.min()) / np.ptp(values) for id, value in numbers.items()}
    return dict.fromkeys(documents, 0) | {id: (ranks[id] + sizes[id]) / 2 for id in numbers}


@pytest.mark.parametrize("mode", ["keyword", "hybrid", "semantic"])
@pytest.mark.parametrize("q", ["", "kettle", "red oak desk"])
def test_boosts_multiply_every_match_and_add_or_drop_none(shop, mode, q):
    snapshot, documents = shop
    boost = [{"field": "sales", "weight": 3}, {"filter": "team = a", "weight": -0.5}]
    standings, plain = plain_standings(documents), scores(snapshot, q=q, mode=mode)

    expected = {
        id: score * (1 + 3 * standings[id]) / 4 * (0.5 if documents[id]["team"] == "a" else 1)
        for id, score in plain.items()
    }

    assert len(plain) > 50
    assert scores(snapshot, q=q, mode=mode, boost=boost) == pytest.approx(expected, rel=1e-5)
    cut = {"q": q, "mode": mode, "min_score": 0.5}
    assert scores(snapshot, boost=boost, **cut).keys() == scores(snapshot, **cut).keys()


def test_a_page_is_cut_from_the_whole_boosted_order(shop):
    request = {"q": "kettle", "boost": [{"field": "sales", "weight": 100}]}
    page = search(shop[0], SearchRequest(limit=3, offset=2, **request), Settings()).hits
    assert [hit.id for hit in page] == list(scores(shop[0], **request))[2:5]


def test_a_confined_keys_standings_are_among_its_own_documents(shop):
    snapshot, documents = shop
    for team in "ab":
        own = {id: each for id, each in documents.items() if each["team"] == team}
        visible = np.isin(np.arange(snapshot.size), [snapshot.row_of(id) for id in own])
        expected = {id: (1 + standing) / 2 for id, standing in plain_standings(own).items()}
        assert scores(snapshot, visible, boost=[{"field": "sales"}]) == pytest.approx(expected, rel=1e-5)


def test_one_absurd_value_does_not_flatten_the_others():
    snapshot = unbuilt_snapshot_of({str(n): {"sales": n} for n in range(1500)} | {"typo": {"sales": 1e308}})
    assert scores(snapshot, boost=[{"field": "sales"}], filter="sales = 750")["750"] == pytest.approx(0.75, abs=0.002)


def test_recency_halves_with_age_however_the_date_is_written():
    then = time.time() - 30 * DAY
    moment = datetime.fromtimestamp(then, UTC)
    dates = {
        "seconds": int(then),
        "milliseconds": int(then * 1000),
        "iso": moment.isoformat(),
        "offset": moment.astimezone(timezone(timedelta(hours=-11))).isoformat(),
        "day": moment.date().isoformat(),
        "several": ["1999-01-01", moment.isoformat()],
    }
    others = {
        "future": "2999-01-01",
        "old": "1901-01-01",
        "none": None,
        "word": "soon",
        "no such time": "2020-01-01T25:00",
    }
    snapshot = unbuilt_snapshot_of({id: {"published": value} for id, value in (dates | others).items()})

    found = scores(snapshot, boost=[{"field": "published", "half_life": "30d"}])

    assert found == pytest.approx(dict.fromkeys(dates, 0.75) | dict.fromkeys(others, 0.5) | {"future": 1}, abs=0.007)


def test_a_year_is_a_date_and_a_boolean_a_number():
    year = datetime.now(UTC).year
    snapshot = unbuilt_snapshot_of({"a": {"year": year - 20, "sale": True}, "b": {"year": year - 10, "sale": False}})
    aged = scores(snapshot, boost=[{"field": "year", "half_life": "10y"}])
    assert aged == pytest.approx({"a": 0.625, "b": 0.75}, abs=0.02)
    assert scores(snapshot, boost=[{"field": "sale"}]) == {"a": 1, "b": 0.5}


def test_the_parameter_replaces_the_setting(shop):
    boost, settings = [{"field": "sales"}], Settings(boost=[{"field": "sales"}])
    assert scores(shop[0], settings=settings, q="lamp") == scores(shop[0], q="lamp", boost=boost)
    assert scores(shop[0], settings=settings, q="lamp", boost=[]) == scores(shop[0], q="lamp")


def test_a_document_named_by_its_id_stays_first():
    snapshot = snapshot_of({"ab12": {"text": "bolt", "sales": 0}, "other": {"text": "fits ab12", "sales": 9}})
    assert list(scores(snapshot, q="ab12", boost=[{"field": "sales", "weight": 9}])) == ["ab12", "other"]


def test_explain_gives_each_factor_and_its_parts_still_add_up(shop):
    snapshot, documents = shop
    boost = [{"field": "sales"}, {"filter": "team = a", "weight": 2}]
    hits = similar(snapshot, SimilarRequest(text="red lamp", boost=boost, explain=True, limit=200), Settings()).hits
    standings = plain_standings(documents)
    for hit in hits:
        expected = [1 + standings[hit.id], 3 if documents[hit.id]["team"] == "a" else 1]
        assert hit.explain.boosts == pytest.approx(expected, rel=1e-5)
        assert sum(hit.explain.parts.values()) == pytest.approx(hit.score, rel=1e-5)
    assert hits[0].explain.parts["boost"] > 0


def test_each_boost_that_does_nothing_says_so(shop):
    boost = [{"field": "sale"}, {"field": "team"}]
    unknown, wordy = search(shop[0], SearchRequest(boost=boost), Settings()).warnings
    assert "Did you mean 'sales'" in unknown
    assert "'team' holds no numbers or ISO dates" in wordy


@pytest.mark.parametrize("sort", [["team:asc", "_score:desc"], ["_score:desc", "team:desc"], ["_score:asc"]])
def test_score_is_a_sort_key(shop, sort):
    snapshot, documents = shop
    found = scores(snapshot, q="kettle", mode="keyword")
    expected = list(found)
    for name, direction in (key.split(":") for key in reversed(sort)):
        expected.sort(key=lambda id: documents[id].get(name, found[id]), reverse=direction == "desc")

    answer = search(snapshot, SearchRequest(q="kettle", mode="keyword", sort=sort, limit=40), Settings())

    assert [hit.id for hit in answer.hits] == expected[:40]
    assert answer.warnings is None


def test_popularity_puts_the_phone_before_its_cases():
    products = json.loads(shared("structured/products.json").read_bytes())
    snapshot = snapshot_of({str(number): each for number, each in enumerate(products)})

    def first(q):
        return products[int(next(iter(scores(snapshot, q=q, boost=[{"field": "popularity"}]))))]["name"]

    assert first("iphone 7").startswith("Apple - iPhone 7 ")
    assert "Case for" in first("iphone 7 case")
