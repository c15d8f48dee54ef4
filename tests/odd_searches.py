"""Seeded collections and requests of every odd shape. Under NUMBA_BOUNDSCHECK=1 they also test the kernels' bounds."""

import gc
import random
from unittest.mock import patch

import numpy as np
from numba.core.dispatcher import Dispatcher

from clsi_server.explore import request as asks
from clsi_server.index import Generation, Segment, Snapshot, build_segment, files
from clsi_server.index.hiding import without
from clsi_server.index.rebuild import learning
from clsi_server.search import search, similar, suggest
from clsi_server.search.request import SearchRequest, SimilarRequest
from clsi_server.service import exploring, warm_up
from clsi_server.settings import Settings
from tests.indexes import batch_of, generation_of
from tests.subjects import state_of

PROSE = "cat cats catalog catalogue caterpillar cattle cab car cart carton run running number kernel new york big apple"
STOP_WORDS = "the of a to be it IT"
CODES = "AB-1234 ab1234 e-mail C++ v2.10.1 don't 7 https://example.org/a_b ann@example.org snake_case"
SCRIPTS = "東京 東京都に住む 京 ภาษาไทย हिन्दी Straße İstanbul ﬁn ﷺ ½ ℃ 😀 \u0301 \u200b ﾞ \x00 \x01 \x02 \x03"
WORDS = f"{PROSE} {PROSE} {PROSE} {STOP_WORDS} {CODES} {SCRIPTS}".split(" ")
SYNONYMS = [["new york", "big apple", "nyc"], ["cab", "car"], ["the cat", "東京"], ["cat", "kernel"], ["ab-1234", "it"]]

# The generation's size, each later write's (negative where it only deletes), and the settings.
SHAPES = {
    "empty": (0, [], {}),
    "only tombstones": (0, [-20], {}),
    "no generation": (0, [300, 5, -3], {}),
    "one document": (1, [1], {}),
    "rank 0": (40, [2, -1], {"min_df": 1000}),
    "rank 1": (70, [-30, 0], {"rank": 1, "weighting": "lpx"}),
    "nothing searched": (20, [2], {"searchable": {"absent": 1.0}}),
    "one segment": (300, [], {}),
    "phrases": (
        200,
        [90, 2],
        {"synonyms": SYNONYMS, "collocations": True, "searchable": {"text": 0.01, "title": 99.0}},
    ),
    "lists": (2600, [400, 80, -18, 0], {"rank": 8}),
    "segments": (2100, [200, -150, 3], {"rank": 8, "segment_bytes": 200_000}),
}


def text_of(rng, size):
    return " ".join(rng.choices(rng.sample(WORDS, rng.choice([2, 8, 40])), k=size))


def document_of(rng):
    size = rng.choices([0, 1, 5, 20, 64, 1100], [3, 5, 50, 30, 5, 1])[0]
    document = {"text": text_of(rng, size), "title": [text_of(rng, rng.randrange(3)) for _ in range(rng.randrange(3))]}
    place = {"lat": rng.randrange(80), "lng": 0}
    return document | {"n": rng.randrange(5), "tag": rng.choice("xyz"), "_geo": place} if rng.random() < 0.95 else {}


def snapshot_shaped(shape, folder=None):
    """A generation and a tail with replaced and deleted documents, mapped from files if there is a folder."""
    (size, writes, settings), rng = SHAPES[shape], random.Random(shape)

    def kept(value, kind):
        if folder is None:
            return value
        files.save(folder / "index", value)
        return files.load(folder / "index", kind)

    documents = {f"d{n}": document_of(rng) for n in range(size)}
    with patch.object(learning, "EXACT_DOCUMENTS", 2000):
        built = kept(generation_of([documents], **settings), Generation)
    snapshot = Snapshot.of(built, 0)
    for turn, count in enumerate(writes):
        ids = [f"d{n}" for n in rng.sample(range(size + 2 * abs(count)), abs(count))]
        write = {key: None if count < 0 or rng.random() < 0.2 else document_of(rng) for key in ids}
        snapshot = snapshot.extended([kept(build_segment(batch_of(write), built.model), Segment)], turn + 1)
    return snapshot


def query_of(rng):
    def piece():
        word, phrase = rng.choice(WORDS), text_of(rng, rng.randrange(4))
        odd = [f'"{phrase}"', f'-"{phrase}"', f"-{word}", word[:2], word[:-2] + word[-1], '"', "d7", "absent"]
        return rng.choice(odd) if rng.random() < 0.3 else word

    if rng.random() < 0.02:
        return " ".join(f"{rng.choice(WORDS)} w{n}" for n in range(900))[:10_000]
    return " ".join(piece() for _ in range(rng.choice([0, 1, 1, 1, 2, 2, 3, 6])))


def request_of(rng, snapshot):
    """A search or a `/similar`, with the function that answers it, and what the caller may see."""
    choices = {
        "mode": ["keyword", "semantic", "hybrid"],
        "match": ["all", "any"],
        "filter": ["n > 1", "tag = x", "n > 9", "tag CONTAINS y", "_geoRadius(0, 0, 900000)"],
        "semantic_weight": [0, 0.5, 1],
        "exact": [True],
        "boost": [[{"field": "n"}], [{"field": "tag", "half_life": "1s"}, {"filter": "n > 1", "weight": -0.9}]],
        "search_fields": [["title"], ["text^0.01", "title^100"], ["text^3", "tag", "n"], ["absent"], ["title^0", "id"]],
    }
    options = {name: rng.choice(values) for name, values in choices.items() if rng.random() < 0.35}
    visible = snapshot.live & (np.arange(snapshot.size) % 3 > 0) if rng.random() < 0.2 else None
    if visible is not None or not has_fields(snapshot):
        options.pop("filter", None)
    rows = (snapshot.live if visible is None else visible).nonzero()[0].tolist()
    if rows and rng.random() < 0.1:
        return similar, SimilarRequest(id=snapshot.id(rng.choice(rows)), **options), visible
    if rng.random() < 0.1:
        return similar, SimilarRequest(text=query_of(rng), **options), visible
    return search, SearchRequest(q=query_of(rng), prefix=rng.random() < 0.4, **options), visible


def has_fields(snapshot):
    return snapshot.documents >= 5


def ask_everything(snapshot, rng):
    """One request, with every way of presenting its hits."""
    if rng.random() < 0.15:
        snapshot = without(snapshot, rng.choice([("n", "_geo"), ("title",), ("tag", "text", "title")]))
    answer, request, visible = request_of(rng, snapshot)
    extras = [{"limit": 0}, {"explain": True}, {"highlight": True, "passages": 2}, {"min_score": 0.3, "offset": 3}]
    if has_fields(snapshot):
        extras += [
            {"facets": ["n", "tag"], "distinct": "tag"},
            {"sort": ["tag:desc", "_score:asc", "n:asc"], "fields": ["n"]},
        ]
        extras += [{"sort": ["_geoPoint(0, 0):asc"], "distinct": "n"}]
    chosen = {"tag": rng.sample("xyz", rng.randrange(3)), "n": [{"min": 1, "below": rng.randrange(5)}, "4"]}
    counted = {"facet_query": {"title": rng.choice(WORDS)[:2], "n": "1"}, "facet_ranges": {"n": [1, 3], "absent": [0]}}
    extras += [{"facet_filters": chosen, "facets": ["tag"], "distinct": rng.choice([None, "title"]), **counted}]
    extras += [{"facet_filters": {"title": {"all": [rng.sample(WORDS, 30), [], {"min": 1}]}}, "facets": ["title"]}]
    extras += [{"facet_filters": {"title": rng.sample(WORDS, 30), "absent": rng.choice([[], 1])}, "facet_limit": 0}]
    pinning = Settings(pins=[{"q": getattr(request, "q", "")[:1000], "ids": ["d7", "d1", "absent"], "hide": ["d0"]}])
    for extra in extras:
        answer(snapshot, request.model_copy(update=extra), rng.choice([Settings(), pinning]), visible=visible)
    suggest(snapshot, query_of(rng) + rng.choice(["", " "]), rng.choice([1, 10]), visible)


def explore(snapshot):
    state = state_of(snapshot)
    exploring.related(state, asks.RelatedRequest(term="cat"))
    for q in "", "cat run":
        exploring.topics(state, asks.TopicsRequest(q=q))
        exploring.map_of(state, asks.MapRequest(q=q, limit=20))
        exploring.term_clusters(state, asks.TermClustersRequest(q=q))
        exploring.collocations(state, asks.CollocationsRequest(q=q))
        exploring.duplicates(state, asks.DuplicatesRequest(q=q))


def late_kernels(folder):
    """The kernels that are compiled or loaded after the warm-up. It needs a process of its own."""
    warm_up()
    before = {kernel: len(kernel.signatures) for kernel in gc.get_objects() if isinstance(kernel, Dispatcher)}
    assert sum(before.values()) > 20
    for shape in SHAPES:
        for place in None, folder:
            snapshot, rng = snapshot_shaped(shape, place), random.Random(0)
            for _ in range(25):
                ask_everything(snapshot, rng)
            explore(snapshot)
    return [f"{each.__name__}{late}" for each, count in before.items() for late in each.signatures[count:]]
