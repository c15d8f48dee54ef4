"""The same documents give the same answers, however they lie in segments."""

import random

import pytest

from clsi_server.index import Snapshot
from clsi_server.index.rebuild.learning import EXACT_DOCUMENTS
from clsi_server.search import search, similar, suggest
from clsi_server.search.request import SearchRequest, SimilarRequest
from clsi_server.settings import Settings
from tests.indexes import generation_of

STEMS = "garden market engine planet silver window harbour violin carpet lantern meadow pepper rocket saddle"
ENDINGS = "", "s", "ing", "wood", "light", "house"
WORDS = [*(stem + ending for stem in STEMS.split() for ending in ENDINGS), "the", "AB-12"]


def document(rng):
    words = rng.choices(WORDS[(start := rng.randrange(0, 70, 10)) : start + 16], k=rng.randint(2, 12))
    return {"title": " ".join(rng.choices(WORDS, k=2)), "text": " ".join(words), "n": rng.randrange(3)}


@pytest.fixture(scope="module", params=[1500, EXACT_DOCUMENTS + 2000])
def documents(request):
    rng = random.Random(0)
    documents = {f"d{n}": document(rng) for n in range(request.param)}
    return documents, Snapshot.of(generation_of([documents], rank=12), 1)


@pytest.fixture(scope="module", params=["small segments", "shuffled", "dead rows"])
def pair(request, documents):
    (documents, whole), rng = documents, random.Random(1)
    bound, items = whole.segments[0].batch.weight // 5, rng.sample(list(documents.items()), len(documents))
    writes, previous = [documents], None
    if request.param == "shuffled":
        writes = [dict(items[at::7]) for at in range(7)]
    elif request.param == "dead rows":
        writes = [dict(items[: len(items) // 10])]
        earlier = {key: {"text": f"gardener marketeer {document(rng)['text']}", "old": "x"} for key in writes[0]}
        previous = generation_of([documents | earlier], segment_bytes=bound, rank=12)
    generation = generation_of(writes, previous, bound, rank=12)
    assert len(generation.segments) >= 5
    assert any(map(len, generation.dead)) == bool(previous)
    return whole, Snapshot.of(generation, 1)


def requests(rng):
    for _ in range(20):
        words = rng.sample(WORDS, rng.choice([1, 1, 2, 3, 7]))
        q, last = " ".join(words), words[-1]
        yield {"q": q, "match": rng.choice(["auto", "any", "all"])}
        yield {"q": q[: len(q) - len(last) + rng.randint(1, len(last))], "prefix": True}
        yield {"q": q[:-3] + q[-2:]}
        yield {"q": f'"{last} {WORDS[WORDS.index(last) - 1]}" -{rng.choice(WORDS)}'}
        yield {"q": q, "filter": "n = 1", "search_fields": rng.choice([None, ["title"], ["text^3", "title"]])}
    yield from (
        {"q": q, "prefix": prefix} for q in ("gardener", "marketeer", "markete", "") for prefix in (False, True)
    )


def summary(answer):
    return answer.total, answer.corrections, [hit.id for hit in answer.hits], [hit.score for hit in answer.hits]


@pytest.mark.parametrize("mode", ["keyword", "hybrid", "semantic"])
def test_hits_scores_and_totals_do_not_depend_on_the_segments(pair, mode):
    asked = [(search, SearchRequest(mode=mode, limit=30, **options)) for options in requests(random.Random(0))]
    asked += [(similar, SimilarRequest(mode=mode, id=f"d{n}")) for n in range(10)]
    answered = 0

    for answer, request in asked:
        expected, found = (summary(answer(snapshot, request, Settings())) for snapshot in pair)
        assert found[:3] == expected[:3], request.model_dump(exclude_defaults=True)
        # Sums of vectors go by row, so their rounding may differ.
        assert found[3] == pytest.approx(expected[3], rel=0, abs=0 if mode == "keyword" else 1e-6)
        answered += bool(expected[0])

    assert answered > len(asked) / 2


def test_suggestions_do_not_depend_on_the_segments(pair):
    for q in "g", "garden", "markete", "silver w", "the rocket ":
        assert suggest(pair[1], q, 10) == suggest(pair[0], q, 10)
