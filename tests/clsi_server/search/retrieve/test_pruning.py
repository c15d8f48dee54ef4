"""Pruning changes no hit, score or total: searches against a plain BM25 that reads every document."""

import math
import random
from collections import Counter
from functools import cache

import numpy as np
import pytest

from clsi_server.arrays import frozen
from clsi_server.index import Snapshot, build_segment
from clsi_server.index.packed import LONG_LIST
from clsi_server.index.saturation import LONGEST
from clsi_server.index.searchable import Searchable
from clsi_server.search import search
from clsi_server.search.query.terms import Terms
from clsi_server.search.request import SearchRequest
from clsi_server.search.retrieve.bm25 import UNCAPPED, Scoring, score_rows
from clsi_server.search.retrieve.pruning import Cut, score_union
from clsi_server.settings import Settings
from tests.indexes import batch_of, generation_of

# Too short to be split, and none is two others joined.
WORDS = [f"{a}{b}x" for a in "bcdfg" for b in "bcdfghjklmnpqrstvwxz"]
CHANCES = [1 / rank**1.2 for rank in range(1, len(WORDS) + 1)]
BUILT = {"title": 2, "text": 1}
WEIGHTS = {
    "as built": BUILT,
    "raised": {"title": 40, "text": 1},
    "lowered": {"title": 2, "text": 0.125},
    "narrowed": {"title": 1},
    "widened": {"text": 1, "notes": 3},
}
STATES = ["built", "deleted from", "longer", "shorter", "dead rows kept"]


def document(rng, size=20):
    sizes = {"title": rng.randrange(4), "text": rng.randint(1, size), "notes": rng.randrange(3)}
    return {field: " ".join(rng.choices(WORDS, CHANCES, k=k)) for field, k in sizes.items()} | {"n": rng.randrange(3)}


def written(snapshot, documents, write):
    extended = snapshot.extended([build_segment(batch_of(write), snapshot.model)], snapshot.revision + 1)
    return extended, {key: each for key, each in (documents | write).items() if each}


@cache
def state(name):
    """A snapshot of several segments, and its live documents."""
    rng, settings = random.Random(name), {"language": "other", "searchable": BUILT, "rank": 2, "segment_bytes": 900_000}
    if name == "built":
        documents = {f"d{n}": document(rng) for n in range(7000)}
        snapshot = Snapshot.of(generation_of([documents], collocations=False, **settings), 1)
        assert sum(np.diff(each.inverted.offsets).max() > LONG_LIST for each in snapshot.segments) > 1
        return snapshot, documents
    snapshot, documents = state("built")
    if name == "dead rows kept":
        write = {key: document(rng) for key in rng.sample(sorted(documents), 500)}
        generation = generation_of([write], snapshot.generation, collocations=False, **settings)
        assert any(map(len, generation.dead))
        return Snapshot.of(generation, 2), documents | write
    writes = {
        "deleted from": lambda: {f"d{n}": rng.choice([None, document(rng)]) for n in rng.sample(range(8000), 900)},
        "longer": lambda: {f"e{n}": document(rng, 3000) for n in range(150)},
        "shorter": lambda: {key: None for key, each in documents.items() if len(each["text"]) > 20},
    }
    return written(snapshot, documents, writes[name]())


class Plain:
    """BM25 with the weights of the fields in counts and lengths."""

    def __init__(self, documents, weights):
        self.documents, self.counts, self.lengths = documents, {word: Counter() for word in WORDS}, Counter()
        for key, each in documents.items():
            for field, weight in weights.items():
                self.lengths[key] += weight * len(words := each[field].split())
                for word in words:
                    self.counts[word][key] += weight
        self.mean = self.lengths.total() / len(documents)

    def idf(self, word):
        frequency = len(self.counts[word])
        return math.log(1 + (len(self.documents) - frequency + 0.5) / (frequency + 0.5))

    def scores(self, words, only=None, longest=math.inf):
        """In [0, 1]."""
        scores, total = Counter(), sum(map(self.idf, words))
        for word in words:
            share = self.idf(word) / total
            for key, count in self.counts[word].items():
                if only is None or self.documents[key]["n"] == only:
                    length = min(self.lengths[key] / self.mean, longest)
                    scores[key] += share * count / (count + 1.2 * (0.25 + 0.75 * length))
        return scores


@pytest.fixture(scope="module", params=[(s, w) for s in STATES for w in WEIGHTS], ids=", ".join)
def case(request):
    (snapshot, documents), weights = state(request.param[0]), WEIGHTS[request.param[1]]
    return snapshot, weights, Plain(documents, weights), random.Random(str(request.param))


def query(rng, plain, size):
    held = [word for word in WORDS if plain.counts[word]]
    return rng.sample(held[:3] + rng.sample(held[3 : rng.choice([10, 100])], 5), size)


def test_a_cut_leaves_out_only_the_rows_that_it_may(case):
    snapshot, weights, plain, rng = case
    snapshot, pruned = snapshot.weighted(Searchable(weights, automatic=False)), 0
    ids = [id for segment in snapshot.segments for id in segment.batch.ids.tolist()]
    filtered = frozen(snapshot.live & np.array([plain.documents.get(id, {}).get("n") == 1 for id in ids]))

    for size in 1, 1, 1, 2, 2, 2, 3, 3, 5, 8:
        words, only, longest = query(rng, plain, size), rng.choice([None, 1]), rng.choice([UNCAPPED, LONGEST])
        terms, idfs = Terms.look_up(snapshot, words), np.array(list(map(plain.idf, words)), np.float32)
        given = snapshot.packed, terms.lists, idfs / idfs.sum(), Scoring(longest, 1.0)
        allowed, expected = snapshot.live if only is None else filtered, plain.scores(words, only, longest)

        rows, scores, total = score_union(*given, allowed, Cut(snapshot.size, 0.0, 0.0, True))

        assert terms.frequencies.tolist() == [len(plain.counts[word]) for word in words]
        assert total == len(rows) == len(expected)
        np.testing.assert_allclose(scores, [expected[ids[row]] for row in rows], rtol=1e-5)
        assert np.array_equal(score_rows(*given, rows[::7].copy()), scores[::7])
        ranked, everything = np.sort(scores)[::-1], snapshot.size
        cuts = [(1, 0, 0), (10, 0, 0), (300, 0, 0), (everything, ranked[len(ranked) // 50], 0), (everything, 0, 0.9)]
        for depth, floor, share in [*cuts, (10, ranked[-1], 0.4)]:
            cut = score_union(*given, allowed, Cut(depth, float(floor), float(share), True))
            above = scores > max(np.float32(floor), ranked[0] * np.float32(share))
            needed = above & (scores >= ranked[min(depth, total) - 1])
            assert np.isin(rows[needed], cut.rows).all() and np.isin(cut.rows, rows[above]).all(), (words, depth)
            assert np.array_equal(cut.scores, scores[rows.searchsorted(cut.rows)])
            assert cut.total == total
            pruned += len(cut.rows) < above.sum() / 2
    assert pruned > 10


def check_page(answer, expected, limit):
    """Equal scores may come in either order here, as float32 tells fewer apart."""
    best = sorted(expected.values(), reverse=True)[:limit]
    assert answer.total == len(expected)
    np.testing.assert_allclose([hit.score for hit in answer.hits], best, atol=2e-6)
    np.testing.assert_allclose([expected[hit.id] for hit in answer.hits], best, atol=2e-6)


def ask(snapshot, words, **options):
    return search(snapshot, SearchRequest(q=" ".join(words), typos=False, **options), Settings())


@pytest.mark.parametrize("match", ["any", "all", "auto"])
def test_a_keyword_search_gives_the_best_of_a_plain_bm25_and_its_total(case, match):
    snapshot, weights, plain, rng = case
    fields = None if weights is BUILT else [f"{field}^{weight}" for field, weight in weights.items()]

    for size in 1, 1, 2, 2, 3, 4, 8:
        words, only = query(rng, plain, size), rng.choice([None, 1])
        options = {"match": match, "search_fields": fields, "filter": only and "n = 1"}
        scores = plain.scores(words, only)
        lists = [plain.counts[word].keys() & scores.keys() for word in words]
        full = set(scores).intersection(*(lists if match == "all" else filter(None, lists)))
        floor = {"any": 0, "all": 1}.get(match)
        if floor is None:
            share = 0.4 if size > 6 else 1 if size < 3 or len(full) >= 10 else 0.65
            floor = max(share * max((scores[key] for key in full), default=0), 0.4 * max(scores.values(), default=0))
        expected = {key: score for key, score in scores.items() if key in full or score > floor}

        for limit in 1, 10, 100:
            check_page(ask(snapshot, words, mode="keyword", limit=limit, **options), expected, limit)
        # Facets need the whole match set, so that search is not pruned.
        page, whole = (ask(snapshot, words, mode="hybrid", facets=facets, **options) for facets in (None, ["n"]))
        assert [(hit.id, hit.score) for hit in page.hits] == [(hit.id, hit.score) for hit in whole.hits]
        assert page.total == whole.total


def test_kept_frequencies_follow_writes_and_do_not_leak_between_snapshots():
    rng, history = random.Random(0), [state("built")]
    for _ in range(4):
        # Two of the snapshots branch from one, with as many deletions each.
        snapshot, documents = history[-2 if len(history) == 3 else -1]
        history.append(written(snapshot, documents, dict.fromkeys(rng.sample(sorted(documents), 200))))
    checks = [(snapshot, Plain(documents, weights), fields) for snapshot, documents in history
              for weights, fields in ((BUILT, None), ({"text": 1}, ["text"]))]  # fmt: skip

    for snapshot, plain, fields in checks + checks[::-1]:
        answer = ask(snapshot, WORDS[:3], mode="keyword", match="any", search_fields=fields)
        check_page(answer, plain.scores(WORDS[:3]), 10)


@pytest.mark.parametrize("change", ["a count is raised", "a length is lowered", "the mean length grows"])
def test_a_block_that_was_poor_when_it_was_built_is_read_once_it_may_be_the_best(change):
    word, filler, fields = WORDS[0], f" {WORDS[1]}", {"title": 0.0625, "text": 1, "notes": 1}
    blank = dict.fromkeys(fields, "")
    rising, changed = {
        "a count is raised": ({"title": word, "text": filler * 20}, {"title": 100}),
        "a length is lowered": ({"text": word, "notes": filler * 40}, {"notes": 0.0625}),
        "the mean length grows": ({"text": f"{word} {word}" + filler * 100}, {}),
    }[change]
    # In each segment, a few fair documents lie in other blocks than the one that rises.
    poor, fair = {"text": word + filler * 30}, {"text": word + filler * 8}
    documents = {
        f"d{n:04}": blank | (rising if n % 1000 == 700 else fair if n % 1000 < 20 else poor) for n in range(4000)
    }
    settings = {"language": "other", "searchable": fields, "collocations": False, "rank": 1}
    snapshot = Snapshot.of(generation_of([documents], segment_bytes=350_000, **settings), 1)
    if not changed:
        snapshot, documents = written(snapshot, documents, {"long": blank | {"text": filler * 1_500_000}})
    weights = fields | changed
    expected = Plain(documents, weights).scores([word])

    answer = ask(snapshot, [word], mode="keyword", search_fields=[f"{field}^{weights[field]}" for field in weights])

    assert len(snapshot.segments) > 2
    assert [hit.id for hit in answer.hits[:4]] == ["d0700", "d1700", "d2700", "d3700"]
    check_page(answer, expected, 10)
