"""Real records, loaded with no settings and searched as a shop's front end would."""

import json

import pytest

from tests import field_model as model
from tests.calls import JSON, NDJSON, found, ok, reindex, search
from tests.shared_data import shared


def load(client, name, headers):
    body = shared(f"structured/{name}").read_bytes()
    ok(client.post("/documents", content=body, headers=headers))
    reindex(client)
    return body


def documents(answer):
    return [hit["document"] for hit in answer["hits"]]


def test_ticking_a_facets_value_finds_as_many_films_as_it_promised(client):
    films = json.loads(load(client, "movies.json", JSON))
    for name, facet in search(client, facets=["genres", "year", "cast"])["facets"].items():
        model.check_facet(facet, films, name, 100)

    request = {"q": "space", "mode": "keyword", "facets": ["genres", "cast"], "facet_limit": 10}
    for name, facet in search(client, **request)["facets"].items():
        assert len(facet["values"]) == 10
        for item in facet["values"]:
            ticked = f"{name} = {json.dumps(item['value'], ensure_ascii=False)}"
            assert search(client, **request, filter=ticked)["total"] == item["count"]


def test_talks_are_filtered_by_an_array_and_sorted_by_a_nested_count(client):
    talks = [json.loads(line) for line in load(client, "talks.ndjson", NDJSON).splitlines()]
    short = [talk for talk in talks if "German" in talk["languages"] and talk["duration_range"] < 2]
    expected = model.in_order(sorted(short, key=lambda talk: talk["objectID"]), ["ratings.funny:desc"])

    answer = search(client, filter="languages = german AND duration_range < 2", sort=["ratings.funny:desc"], limit=1000)

    assert documents(answer) == expected
    (message,) = search(client, sort=["ratings:desc"])["warnings"]
    assert "holds only objects. Name a field within them, such as 'ratings." in message


def test_talks_about_chinese_come_before_those_only_translated_into_it(client):
    talks = [json.loads(line) for line in load(client, "talks.ndjson", NDJSON).splitlines()]
    about = {talk["objectID"] for talk in talks if "Chinese" in talk["name"] + talk["description"]}

    assert len(about) == 9
    assert set(found(client, "chinese", limit=9)) == about


@pytest.mark.parametrize(("name", "headers"), [("recipes.json", JSON), ("recipes.csv", {"Content-Type": "text/csv"})])
def test_recipes_listed_twice_are_shown_once_best_rated_first(client, name, headers):
    load(client, name, headers)
    request = {"q": "apple pie", "filter": "cuisine_path STARTS WITH /desserts/ AND rating >= 4.5", "limit": 1000}

    recipes = documents(search(client, **request, distinct="url", sort=["rating:desc"], fields=["url", "rating"]))

    assert 10 < len(recipes) < len(found(client, **request))
    assert sorted(each["url"] for each in recipes) == sorted(
        {each["url"] for each in documents(search(client, **request))}
    )
    ratings = [recipe["rating"] for recipe in recipes]
    assert ratings == sorted(ratings, reverse=True)
    assert ratings[-1] >= 4.5
