"""Texts sort as the collection's language does."""

import random

import icu
import numpy as np
import pytest

from clsi_server.budget import Budget, OverBudget
from clsi_server.search.request import Options
from clsi_server.search.results.facets import count_facets
from clsi_server.search.results.sorting import first_sorted
from clsi_server.text import LANGUAGES
from clsi_server.text.languages import code_of
from tests.calls import add, ok, reindex
from tests.indexes import snapshot_of

ORDERS = [
    ("english", "Essen Évora Exeter Łódź Lyon Øresund Oslo Zagreb"),
    ("other", "_draft (new) 10 9 Æble Afrika"),
    ("german", "Mulde Müller Muster Mutter Straße Strauch"),
    ("swedish", "Arboga Borås Ystad Åre Älmhult Örebro"),
    ("danish", "Odense Viborg Ærø Ølgod Aalborg"),
    ("spanish", "nube nylon ñandú oso"),
    ("french", "cote coté côte côté coteau œuf ogre"),
    ("czech", "cukr čaj hrad chata izba"),
    ("hungarian", "cukor csak dob"),
    ("lithuanian", "yla ilgas jūra"),
    ("estonian", "saar zoo tee õun"),
    ("polish", "lato lody łąka zupa źle żaba"),
    ("turkish", "Hatay Iğdır ılık Isparta İçel ikiz İzmir"),
    ("turkish", "Hatay Isparta iki"),
    ("serbian", "cvet čaj ćup luk ljubav"),
    ("tagalog", "nuno ngayon oo"),
    ("russian", "еда ёж ель яма"),
    ("ukrainian", "гора ґанок дім єнот жук"),
    ("vietnamese", "anh ăn âm dưa đá"),
    ("chinese", "北京 广州 上海 中山"),
    ("japanese", "あさ イヌ うみ ガス かぜ"),
    ("thai", "กา เกม ขา"),
]


def ids(client, **request):
    return [hit["id"] for hit in ok(client.post("/search", json={"limit": 50, **request}))["hits"]]


def facet_values(client):
    return [each["value"] for each in ok(client.post("/search", json={"facets": ["v"]}))["facets"]["v"]["values"]]


def documents(values):
    return [{"id": value, "v": value} for value in values]


def sorted_ids(snapshot, count=1000):
    rows = np.flatnonzero(snapshot.live).astype(np.int32)
    first = first_sorted(snapshot, rows, np.zeros(len(rows), np.float32), ["v:asc"], count)
    return [snapshot.id(row) for row in rows[first].tolist()]


@pytest.mark.parametrize(("language", "words"), ORDERS)
def test_sorts_and_facet_ties_follow_the_language_across_segments(client, language, words):
    expected = words.split()
    ok(client.patch("/settings", json={"language": language, "auto_reindex": False}))
    add(client, documents(expected[::2]))
    reindex(client)
    add(client, documents(expected[1::2]))

    assert ids(client, sort=["v:asc"]) == expected
    assert ids(client, sort=["v:desc"]) == expected[::-1]
    assert facet_values(client) == expected


def test_the_order_follows_a_detected_language_and_then_one_that_is_set(client):
    text = "Staden ligger vid en sjö och har många gamla hus som är byggda av trä, och där bor inte så många människor."
    add(client, [each | {"text": text} for each in documents(["Åre", "Borås"])])
    reindex(client)
    assert ids(client, sort=["v:asc"]) == ["Borås", "Åre"]

    ok(client.patch("/settings", json={"language": "english"}))
    reindex(client)

    assert ids(client, sort=["v:asc"]) == ["Åre", "Borås"]


def test_arrays_and_distinct_go_by_the_language_and_filters_do_not(client):
    ok(client.patch("/settings", json={"language": "swedish"}))
    values = {"1": ["Åre", "Ystad"], "2": "ystad", "3": "Åre", "4": "Visby", "5": None, "6": 7}
    add(client, [{"id": id, "v": value, "shelf": id in "23"} for id, value in values.items()])
    reindex(client)

    assert ids(client, sort=["v:asc"]) == ["6", "4", "1", "2", "3", "5"]
    assert ids(client, sort=["v:desc"]) == ["1", "3", "2", "4", "6", "5"]
    assert ids(client, distinct="v") == ["1", "3", "4", "5", "6"]
    assert ids(client, distinct="shelf", sort=["v:asc"]) == ["6", "2"]
    assert ids(client, filter="v < b") == ["1", "3"]


def test_values_are_the_same_for_facets_and_distinct_just_where_they_are_for_filters(client):
    ok(client.patch("/settings", json={"language": "turkish"}))
    add(client, documents(["IKEA", "ikea", "ab", "a\u200bb"]))  # collation ignores the zero-width space
    reindex(client)

    assert ids(client, filter="v = ikea") == ["IKEA", "ikea"]
    assert facet_values(client) == ["IKEA", "ab", "a\u200bb"]
    assert ids(client, distinct="v") == ["IKEA", "ab", "a\u200bb"]


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_language_agrees_with_icu_whichever_segments_hold_only_ascii(language):
    rng = random.Random(language)
    code = {"serbian": "sr_Latn", "tagalog": "fil", "other": "root"}.get(language) or code_of(language)
    locale = icu.Locale(code)
    letters = [each for each in icu.LocaleData(code).getExemplarSet() if each.isalpha()][:80]
    alphabets = ["acdghjlnsyz", "abvw019", "ab1_:-", letters or "éø"]
    groups = [{"".join(rng.choices(alphabet, k=rng.randint(1, 3))) for _ in range(100)} for alphabet in alphabets]
    collator = icu.Collator.createInstance(locale)
    collator.setStrength(icu.Collator.SECONDARY)

    for count in 1, 2, 4:
        writes = [{word: {"v": word} for word in group} for group in groups[:count]]
        snapshot = snapshot_of(*writes, language=language, rank=1)
        expected = sorted(map(collator.getSortKey, set().union(*groups[:count])))

        assert list(map(collator.getSortKey, sorted_ids(snapshot))) == expected
        assert list(map(collator.getSortKey, sorted_ids(snapshot, 5))) == expected[:5]


def test_dates_and_long_texts_keep_their_order_beside_accented_text():
    values = ["2024-03-09", "2024-03-09T12:00:00+05:00", "2024-03-09T08:00:00Z", "2024-03-09T08:00:00.5Z"]
    values += ["e" * 48 + "z", "e" * 300, "f" * 300]
    plain = {f"{-n}": {"v": value} for n, value in enumerate(values)}

    assert sorted_ids(snapshot_of(plain)) == list(plain)
    assert sorted_ids(snapshot_of(plain, {"last": {"v": "żaba" * 99}})) == [*plain, "last"]


@pytest.mark.parametrize(
    "value",
    [lambda n: n, lambda n: f"{2000 + n % 25}-03-09T10:{n // 25 % 60:02}:00.5Z", lambda n: f"Item {n}-b"],
    ids=["numbers", "dates", "ascii"],
)
def test_values_whose_bytes_are_in_order_are_not_collated(value, monkeypatch):
    snapshot = snapshot_of({str(n): {"v": value(n)} for n in range(100)})
    monkeypatch.delattr("clsi_server.search.results.collation._collate")

    assert sorted_ids(snapshot, 1) == ["0"]


def test_collating_does_not_start_when_the_budget_is_short():
    snapshot = snapshot_of({str(n): {"v": f"é{n}"} for n in range(20_000)})
    rows, request = np.arange(20_000, dtype=np.int32), Options(facets=["v"], facet_limit=1)
    for step in lambda: sorted_ids(snapshot, 1), lambda: count_facets(snapshot, rows, request, None):
        with pytest.raises(OverBudget), Budget(15_000_000):
            step()

    assert sorted_ids(snapshot, 1) == ["0"]
