"""With fields hidden, a collection answers as one that never had them."""

import json
import random
from types import SimpleNamespace

import msgspec
import pytest

from clsi_server.embedding.texts import Texts
from clsi_server.errors import ServiceError
from clsi_server.index import Snapshot, build_segment, empty_generation
from clsi_server.index.neural import unit, with_vectors, without_vectors
from clsi_server.search.filter.confinement import Restriction
from clsi_server.search.request import SearchRequest, SimilarRequest, SuggestRequest
from clsi_server.search.retrieve.neural import NeuralIndex
from clsi_server.service import documents, queries
from clsi_server.settings import Settings
from tests.clsi_server.search.test_visible import CASES, OWN
from tests.embeddings_api import vector_of
from tests.indexes import batch_of, snapshot_of
from tests.odd_searches import PROSE, WORDS, query_of, text_of

HIDDEN = (Restriction(None, ("secret", "cost", "since", "maker.name", "_geo")),)
NAMES = ["secret", "Secret", "secret.title", "secrt", "cost", "COST", "since", "maker.name", "maker", "_geo", "n"]
SHOWN = {"title": 2.0, "text": 1.0, "maker.town": 1.0, "cost": 1.0}
ENGLISH = {"language": "english", "collocations": False}


def unbuilt(*writes, **settings):
    """As a collection is searched before it has vectors."""
    empty = empty_generation(Settings(**settings))
    return Snapshot.of(empty, 0).extended([build_segment(batch_of(each), empty.model) for each in writes], len(writes))


def embedded(snapshot, settings):
    """The snapshot's neural index, with the stand-in API's vectors."""
    texts, parts = Texts("model", Settings(**settings)), []
    for batch in (segment.batch for segment in snapshot.segments):
        found = ((row, unit(vector_of(texts.of(batch.bodies.view(row))))) for row in batch.present().nonzero()[0])
        parts.append(with_vectors(without_vectors("", len(batch)), found, ""))
    embedder = SimpleNamespace(check=list, query=lambda text, **_: unit(vector_of(text)), is_nonsense=lambda _: False)
    return NeuralIndex(snapshot, parts, True, embedder)


def answer(snapshot, find, request, confine, neural=None, **settings):
    try:
        found = find(SimpleNamespace(snapshot=snapshot, settings=Settings(**settings), neural=neural), request, confine)
    except ServiceError as error:
        return error.code, error.message
    text = found if isinstance(found, bytes) else msgspec.json.encode(found)
    return json.loads(text) | {"took_ms": 0}


def twins(rng):
    """Some writes with the hidden fields, and the same without."""
    shown = WORDS[::2]

    def text(size):
        return " ".join(rng.choices(rng.sample(shown, 8), k=size))

    def pair():
        plain = {"title": text(2), "text": text(rng.choice([3, 20])), "n": rng.randrange(5)}
        plain["maker"] = [{"town": text(1)}]
        more = {"cost": rng.randrange(9), "since": "2020-01-01", "_geo": {"lat": rng.randrange(80), "lng": 0}}
        more[rng.choice(["secret", "Secret"])] = rng.choice([text_of(rng, 9), {"title": text_of(rng, 2)}])
        more["maker"] = [{"name": text_of(rng, 2)} | plain["maker"][0]]
        more["maker.name"] = text_of(rng, 1)
        return plain | more, plain

    writes = [{f"d{n}": pair() for n in ids} for ids in (range(150), range(140, 170))]
    writes[1]["d3"] = None, None
    return ([{id: both[side] for id, both in write.items()} for write in writes] for side in (0, 1))


def request_of(rng):
    name = rng.choice(NAMES)
    conditions = ["> 3", "EXISTS", "NOT EXISTS", "!= cat", "CONTAINS cat", "STARTS WITH c", "IS NULL", "< 2024-01-01"]
    choices = {
        "mode": ["keyword", "semantic", "hybrid"],
        "match": ["all", "any"],
        "filter": [f"{name} {rng.choice(conditions)}", f"n > 1 OR {name} = 7", "_geoRadius(0, 0, 900000)"],
        "sort": [[f"{name}:desc"], ["_geoPoint(0, 0):asc"]],
        "facets": [[name, "n"]],
        "fields": [[name], ["*"], ["maker", "n"]],
        "search_fields": [[name], [f"{name}^9", "text"]],
        "facet_filters": [{name: [3, "cat"]}, {name: {"min": 3}}],
        "facet_query": [{name: "c"}],
        "facet_ranges": [{name: [2, 5]}, {name: ["2019-01-01"]}],
        "distinct": [name],
        "boost": [[{"field": name}], [{"field": name, "half_life": "900d"}], [{"filter": f"{name} > 3"}]],
    }
    options = {each: rng.choice(values) for each, values in choices.items() if rng.random() < 0.15}
    if options.keys() & {"facet_query", "facet_ranges"}:
        options["facets"] = [name]
    options |= {"highlight": True, "passages": 2, "explain": True}
    run_together = "".join(rng.choices(PROSE.split(), k=2))[: rng.randrange(6, 12)]
    return rng.choice(
        [
            *[(queries.search, SearchRequest(q=query_of(rng)[:200], prefix=rng.random() < 0.4, **options))] * 5,
            (queries.search, SearchRequest(**options)),
            (queries.search, SearchRequest(q=run_together, prefix=True, **options)),
            (queries.similar, SimilarRequest(id=f"d{rng.randrange(170)}", **options)),
            (queries.similar, SimilarRequest(text=text_of(rng, 5), **options)),
            (queries.suggest, SuggestRequest(q=query_of(rng)[:200] + rng.choice(["", " "]))),
            (documents.get, f"d{rng.randrange(170)}"),
        ]
    )


@pytest.mark.parametrize("searched", [False, True], ids=["with vectors", "without vectors"])
def test_odd_requests_get_the_answers_of_a_collection_without_the_fields(searched, stored_as):
    rng = random.Random(f"{searched} {stored_as}")
    settings = ENGLISH | {"searchable": SHOWN | ({"secret": 2.0, "Secret": 1.0, "maker": 1.0} if searched else {})}
    with_fields, plain = twins(rng)
    whole, twin = snapshot_of(*with_fields, **settings), (unbuilt if searched else snapshot_of)(*plain, **settings)
    assert whole.model.space.rank
    told, settings = 0, settings | {"embed": True}
    neural = embedded(whole, settings), None if searched else embedded(twin, settings)

    for _ in range(150):
        find, request = request_of(rng)
        rules = settings | {"boost": rng.choice([[], [], [{"field": "cost"}]])}
        if (q := getattr(request, "q", "")) and rng.random() < 0.2:
            rules["pins"] = [{"q": q, "ids": ["d7", "d3"], "hide": ["d8"]}]
        of_whole, of_twin = rng.choice([neural, (None, None)])
        expected = answer(twin, find, request, (Restriction("n EXISTS"),), of_twin, **rules)
        assert answer(whole, find, request, HIDDEN, of_whole, **rules) == expected, request
        told += answer(whole, find, request, (), of_whole, **rules) != expected
    assert told > 75


@pytest.mark.parametrize("case", CASES)
def test_a_hidden_field_changes_nothing_in_how_a_query_is_read(case):
    request, secret = CASES[case]
    settings = ENGLISH | {"searchable": {"title": 2.0, "text": 1.0, "secret": 1.0, "secret.title": 2.0}}
    whole = unbuilt({id: each | {"secret": secret} for id, each in OWN.items()}, **settings)
    twin, everything = unbuilt(OWN, **settings), (Restriction("title EXISTS"),)

    for find, asked in (queries.search, SearchRequest(**request)), (queries.suggest, SuggestRequest(q=request["q"])):
        assert answer(whole, find, asked, HIDDEN) == answer(twin, find, asked, everything)


@pytest.mark.parametrize("hidden", ["field", "document"])
@pytest.mark.parametrize(
    ("q", "secret"), [("soapsdis", "soaps"), ("soapsdish", "soaps"), ("baby co", "babycot"), ("cream", "suncream")]
)
def test_a_hidden_word_is_no_part_of_a_split_a_join_or_a_compound(hidden, q, secret):
    own = OWN | {"dish": {"title": "Soap dish", "text": "baby cotton, for a cold"}}
    more = {"dish": own["dish"] | {"secret": secret}} if hidden == "field" else {"other": {"text": secret}}
    control = {} if hidden == "field" else {"other": {"text": "zzz"}}
    confine, request = (Restriction("title EXISTS", ("secret",)),), SearchRequest(q=q, prefix=True, explain=True)

    whole, twin = (unbuilt(each, **ENGLISH) for each in (own | more, own | control))

    assert answer(whole, queries.search, request, confine) == answer(twin, queries.search, request, confine)


def test_a_long_document_is_not_placed_by_hidden_words_beside_its_best_passage():
    rng = random.Random(0)
    base = {f"d{n}": {"text": text_of(rng, 20)} for n in range(100)}

    def scores(secret):
        long = {"secret": f"{secret} " * 30, "text": "kernel " + "of " * 1500}
        snapshot = snapshot_of(base, {"long": long}, searchable={"text": 1.0}, **ENGLISH)
        return answer(snapshot, queries.search, SearchRequest(q="kernel", limit=100, explain=True), HIDDEN)

    assert scores("cat") == scores("apple")


def test_hidden_sections_do_not_make_the_other_documents_rank_as_sections():
    own = {f"a#{n}": {"text": "kernel " + "of " * n, "n": n} for n in range(5)}

    def ranked(other):
        snapshot = unbuilt(own | {"other": other}, searchable={"text": 1.0}, **ENGLISH)
        return answer(snapshot, queries.search, SearchRequest(q="kernel"), (Restriction("n EXISTS"),))

    assert ranked({"page": "p", "anchor": "a", "headings": ["h"]}) == ranked({})
