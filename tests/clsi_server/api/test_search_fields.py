"""The parameter `search_fields`."""

import json

import pytest

from tests.calls import add, found, ok, refused, reindex, search
from tests.hosts import notes

MODES = pytest.mark.parametrize("mode", ["keyword", "hybrid", "semantic"])
DOCUMENTS = [
    *notes(80, title="note", team="a"),
    {"id": "titled", "title": "comet", "text": "planet orbit", "team": "a"},
    {"id": "bodied", "title": "planet", "text": "comet orbit", "team": "a"},
    {"id": "nested", "title": "oven", "text": "flour", "maker": {"name": "comet", "town": "valve"}, "team": "a"},
    {"id": "noted", "title": "oven", "text": "flour", "remarks": "a comet called halley", "team": "a"},
    {"id": "comet", "title": "brake", "text": "tyre", "team": "a"},
    {"id": "hidden", "title": "comet", "text": "orbit", "secret": "comet", "team": "b"},
]
TITLED = {"titled", "hidden"}


@pytest.fixture(scope="module", params=["generation", "tail"])
def shop(request, server):
    with server.client(f"search-fields-{request.param}") as client:
        ok(client.patch("/settings", json={"searchable": {"title": 2, "text": 1, "maker": 1}, "auto_reindex": False}))
        add(client, DOCUMENTS[: None if request.param == "generation" else 80])
        reindex(client)
        if request.param == "tail":
            add(client, DOCUMENTS[80:])
        yield client


@MODES
def test_no_vector_title_or_id_brings_in_a_hit_from_other_fields(shop, mode):
    in_text = {each["id"] for each in DOCUMENTS if "comet" in each["text"]}
    assert set(found(shop, "comet", mode=mode, limit=100)) > TITLED | in_text

    for fields, expected in (["title"], TITLED), (["text"], in_text), (["title", "text^0"], TITLED):
        answer = search(shop, "comet", mode=mode, limit=100, search_fields=fields)
        assert ({hit["id"] for hit in answer["hits"]}, answer["total"]) == (expected, len(expected))
        assert "warnings" not in answer


@MODES
@pytest.mark.parametrize(
    "options", [{"q": "com", "prefix": True}, {"q": "commet"}, {"q": '"comet"'}, {"q": "comet -orbit"}]
)
def test_completions_corrections_phrases_and_exclusions_keep_to_the_fields(shop, mode, options):
    assert set(found(shop, mode=mode, search_fields=["title"], **options)) == TITLED


def test_a_phrase_or_a_word_of_other_fields_finds_nothing(shop):
    assert found(shop, '"comet orbit"', search_fields=["text"])
    for q in '"comet orbit"', "orbit", "orbitt", "halley":
        answer = search(shop, q, search_fields=["title"])
        assert (answer["total"], answer.get("corrections")) == (0, None)
    assert found(shop, "orb", prefix=True, search_fields=["title"]) == []


def test_an_id_finds_its_document_where_the_id_is_among_the_fields(shop):
    assert "comet" in found(shop, "comet", search_fields=["title", "id"])


@pytest.mark.parametrize("mode", ["keyword", "hybrid"])
def test_weights_decide_the_order(shop, mode):
    both = {"mode": mode, "filter": "id IN [nested, bodied]"}

    assert found(shop, "comet", search_fields=["maker^9", "text"], **both) == ["nested", "bodied"]
    assert found(shop, "comet", search_fields=["maker^.1", "text^9"], **both) == ["bodied", "nested"]


@MODES
def test_the_settings_own_weights_change_nothing(shop, mode):
    named = search(shop, "comet orbit", mode=mode, search_fields=["title^2", "text", "maker"])

    assert named["hits"] == search(shop, "comet orbit", mode=mode)["hits"]


def test_get_and_post_give_the_same_hits(shop):
    hits = search(shop, "comet", search_fields=["title^3", "maker.name"])["hits"]

    for fields in "title^3,maker.name", ["title^3", "maker.name"], "title ^ 3.0, maker.name":
        assert ok(shop.get("/search", params={"q": "comet", "search_fields": fields}))["hits"] == hits
    assert {hit["id"] for hit in hits} == {*TITLED, "nested"}
    assert ok(shop.get("/search?q=comet&search_fields="))["hits"] == search(shop, "comet")["hits"]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [(["maker"], ["nested"]), (["maker.name"], ["nested"]), (["maker.town"], []), (["maker", "maker.name^0"], [])],
)
def test_an_object_stands_for_the_fields_in_it(shop, fields, expected):
    answer = search(shop, "comet", search_fields=fields)

    assert ([hit["id"] for hit in answer["hits"]], answer.get("warnings")) == (expected, None)


@pytest.mark.parametrize("mode", ["keyword", "hybrid"])
def test_a_field_that_the_setting_leaves_out_can_be_searched(shop, mode):
    assert found(shop, "halley", mode=mode) == []

    for options in {"q": "halley"}, {"q": "hall", "prefix": True}, {"q": "halely"}, {"q": '"called halley"'}:
        assert found(shop, mode=mode, search_fields=["remarks"], **options) == ["noted"]
    assert found(shop, "halley", mode=mode) == []


def test_highlights_and_passages_come_from_the_fields(shop):
    def shown(id, fields):
        options = {"filter": f"id = {id}", "highlight": True, "passages": 5, "match": "any", "search_fields": fields}
        (hit,) = search(shop, "comet planet", **options)["hits"]
        return hit["highlights"], [passage["field"] for passage in hit["passages"]]

    assert shown("titled", ["title"]) == ({"title": "<mark>comet</mark>"}, ["title"])
    assert shown("titled", ["text"]) == ({"text": "<mark>planet</mark> orbit"}, ["text"])
    assert shown("noted", ["remarks"]) == ({"remarks": "a <mark>comet</mark> called halley"}, ["remarks"])


@MODES
def test_similar_reads_and_matches_only_the_fields(shop, mode):
    def alike(**example):
        answer = ok(shop.post("/similar", json={"mode": mode, "search_fields": ["title"], **example}))
        return {hit["id"] for hit in answer["hits"]}

    assert (alike(id="titled"), alike(text="comet orbit")) == ({"hidden"}, TITLED)


@pytest.mark.parametrize(
    "fields",
    [
        *([entry] for entry in ["title^", "^2", "title^-1", "title^x", "title^101", "title^nan", "title^1e1", " ", ""]),
        *(["title^0"], ["title", "title^2"], [7], [None], {"title": 2}, ["x" * 1001], [f"f{n}" for n in range(101)]),
    ],
    ids=lambda fields: str(fields)[:30],
)
def test_bad_input_is_refused_by_name(shop, fields):
    for path, asked in ("/search", {"q": "comet"}), ("/similar", {"id": "titled"}):
        assert "search_fields" in refused(shop.post(path, json=asked | {"search_fields": fields}), 400)


@MODES
def test_an_unknown_field_is_warned_of_and_holds_nothing(shop, mode):
    answer = search(shop, "comet", mode=mode, search_fields=["titel"])

    assert answer["total"] == 0
    assert any("titel" in warning and "title" in warning for warning in answer["warnings"])
    assert set(found(shop, "comet", mode=mode, search_fields=["titel", "title"])) == TITLED


@MODES
def test_a_confined_key_learns_nothing_of_other_documents_fields(shop, root, mode):
    key = ok(root.post("/admin/keys", json={"role": "search", "filter": "team = a"}))["key"]

    def ask(field):
        body = {"q": "comet", "mode": mode, "search_fields": [field], "highlight": True}
        return ok(shop.post("/search", json=body, headers={"Authorization": f"Bearer {key}"})) | {"took_ms": 0}

    assert [hit["id"] for hit in ask("title")["hits"]] == ["titled"]
    assert found(shop, "comet", mode="keyword", search_fields=["secret"]) == ["hidden"]
    assert json.dumps(ask("secret")).replace("secret", "absent") == json.dumps(ask("absent"))
    assert "secret" not in json.dumps(ask("secrets")).replace("secrets", "")
