"""The pipeline and its kernels against plain Python and numpy, on a generation with a tail and deletions."""

import math
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from clsi_server.index import Snapshot, build_generation
from clsi_server.search import search, similar
from clsi_server.search.request import SearchRequest, SimilarRequest
from clsi_server.settings import Settings
from tests.indexes import batch_of, snapshot_of, topical_documents

QUERIES = ["t1w0", "t2w0 t2w1", "t3w5 t7w2 t3w5", "t0w30 t4w31 t5w0 t9w9"]


def ask(snapshot, q, **options):
    return search(snapshot, SearchRequest(q=q, **{"limit": 1000, "typos": False} | options), Settings())


def scores(answer):
    return {hit.id: hit.score for hit in answer.hits}


def changed(size):
    """A snapshot after adds, replaces and deletes, and the words of each document that should be live."""
    documents = topical_documents(size)
    writes = [topical_documents(150, seed=1), topical_documents(30, seed=2, prefix="a")]
    writes += [{f"d{n}": None} | topical_documents(2, seed=n, prefix=f"e{n % 4}") for n in range(140, 160)]
    latest = {key: document for write in [documents, *writes] for key, document in write.items()}
    live = {key: document["text"].split() for key, document in latest.items() if document}
    return snapshot_of(documents, *writes, collocations=False), live, documents


@pytest.fixture(scope="module")
def small():
    return changed(5000)


@pytest.fixture(scope="module")
def large():
    return changed(21_000)


def plain_bm25(live, words):
    mean, found = sum(map(len, live.values())) / len(live), Counter()
    for word in words:
        holders = {key: text.count(word) for key, text in live.items() if word in text}
        idf = math.log(1 + (len(live) - len(holders) + 0.5) / (len(holders) + 0.5))
        for key, count in holders.items():
            found[key] += idf * count / (count + 1.2 * (0.25 + 0.75 * len(live[key]) / mean))
    return found


def plain_cosines(snapshot, live, fitted, words):
    """cos(Q_Uᵀq, Q_Uᵀa), with nothing taken from the index but Q_U and the order of its rows."""
    space = snapshot.model.space
    row = {term: at for at, term in enumerate(space.terms.tolist())}

    def count(texts):
        counts = np.zeros((len(texts), len(row)))
        for at, text in enumerate(texts):
            np.add.at(counts[at], [row[word] for word in text], 1)
        return counts

    known, counts = count([document["text"].split() for document in fitted.values()]), count(live.values())
    holders = (known > 0).sum(axis=0)
    idf = np.log(1 + (len(known) - holders + 0.5) / (holders + 0.5))
    relative = counts.sum(axis=1, keepdims=True) / known.sum(axis=1).mean()
    documents = idf * counts / (counts + 1.2 * (0.25 + 0.75 * relative)) @ space.basis
    query = idf * count([words])[0] @ space.basis
    return dict(zip(live, documents @ query / np.linalg.norm(documents, axis=1) / np.linalg.norm(query), strict=True))


@pytest.mark.parametrize("q", QUERIES)
def test_keyword_scores_are_bm25_over_the_live_documents(small, q):
    snapshot, live, _ = small
    expected = plain_bm25(live, q.split())

    answer = ask(snapshot, q, mode="keyword", match="any")

    assert answer.total == len(expected)
    found = scores(answer)
    best = sorted(expected.values(), reverse=True)[: len(found)]
    np.testing.assert_allclose([expected[key] for key in found], best, rtol=1e-5)
    np.testing.assert_allclose(
        np.array(list(found.values())) / answer.hits[0].score, np.array(best) / best[0], rtol=1e-5
    )


@pytest.mark.parametrize("mode", ["keyword", "hybrid"])
@pytest.mark.parametrize(
    ("q", "holds"),
    [
        ("t2w0 t2w3", lambda text: " t2w0 " in text and " t2w3 " in text),
        ('"t2w0 t2w1"', lambda text: " t2w0 t2w1 " in text),
        ('"t1w0 t1w0 t1w1" -t1w5', lambda text: " t1w0 t1w0 t1w1 " in text and " t1w5 " not in text),
        ('t4w2 -"t4w2 t4w0"', lambda text: " t4w2 " in text and " t4w2 t4w0 " not in text),
        ("t5w1 t5w2 absent", lambda text: False),
    ],
)
def test_words_phrases_and_exclusions_match_as_plain_text_does(small, mode, q, holds):
    snapshot, live, _ = small

    found = scores(ask(snapshot, q, mode=mode, match="all"))

    assert set(found) == {key for key, words in live.items() if holds(f" {' '.join(words)} ")}


def test_a_prefix_matches_every_word_that_it_begins(small):
    snapshot, live, _ = small

    found = scores(ask(snapshot, "t6w0 t6w3", prefix=True, match="all"))

    assert set(found) == {k for k, words in live.items() if "t6w0" in words and any(w[:4] == "t6w3" for w in words)}


@pytest.mark.parametrize(("collection", "tolerance"), [("small", 1e-5), ("large", 0.01)])
def test_a_semantic_score_is_the_cosine_of_the_projections(request, collection, tolerance):
    snapshot, live, fitted = request.getfixturevalue(collection)
    expected = plain_cosines(snapshot, live, fitted, QUERIES[2].split())

    answer = ask(snapshot, QUERIES[2], mode="semantic", exact=True)

    found = scores(answer)
    np.testing.assert_allclose(list(found.values()), [expected[key] for key in found], atol=tolerance)
    np.testing.assert_allclose(list(found.values()), sorted(expected.values(), reverse=True)[:1000], atol=tolerance)
    assert all(hit.cosine == hit.score for hit in answer.hits)
    assert answer.total_exact


def test_approximate_search_finds_nearly_what_exact_search_does_and_says_that_it_is_approximate(large):
    snapshot, live, _ = large
    queries = [" ".join(words[:4]) for words in list(live.values())[:40]]

    quick = [ask(snapshot, q, mode="semantic", limit=10) for q in queries]
    exact = [ask(snapshot, q, mode="semantic", limit=10, exact=True) for q in queries]

    assert sum(len(scores(a).keys() & scores(b).keys()) for a, b in zip(quick, exact, strict=True)) >= 0.95 * 400
    assert not any(answer.total_exact for answer in quick)


@pytest.mark.parametrize("mode", ["keyword", "hybrid", "semantic"])
@pytest.mark.parametrize("q", ["", *QUERIES])
def test_pages_join_up_in_order_of_score_then_id(large, mode, q):
    snapshot = large[0]
    whole = ask(snapshot, q, mode=mode, limit=100)

    pages = [ask(snapshot, q, mode=mode, limit=10, offset=offset) for offset in range(0, 100, 10)]

    listed = [(-hit.score, hit.id) for hit in whole.hits]
    assert [(-hit.score, hit.id) for page in pages for hit in page.hits] == listed == sorted(listed)
    assert {page.total for page in pages} == {whole.total}


def test_documents_are_listed_in_id_order_across_segments(small):
    snapshot, live, _ = small

    listed = [snapshot.id(row) for row in snapshot.in_id_order(snapshot.live, after="a3")]

    assert listed == sorted(key for key in live if key > "a3")
    assert snapshot.documents == len(live)


def test_many_small_writes_leave_few_segments():
    snapshot = snapshot_of({}, *({str(n): {"text": f"w{n}"}} for n in range(200)))

    assert len(snapshot.segments) <= 7
    assert list(scores(ask(snapshot, "w77"))) == ["77"]


def test_merging_the_tail_keeps_replacements_and_deletes():
    rng = np.random.default_rng(0)
    documents = {str(n): {"text": f"w{n % 7} w7"} for n in range(40)}
    texts = [" ".join(f"w{n}" for n in rng.integers(8, size=rng.integers(4))) for _ in range(150)]
    writes = [{str(rng.integers(60)): {"text": text} if text else None} for text in texts]
    snapshot = snapshot_of(documents, *writes, collocations=False)
    for write in writes:
        documents |= write
    live = {key: document["text"].split() for key, document in documents.items() if document}

    assert len(snapshot.segments) <= 7
    assert [snapshot.id(row) for row in snapshot.in_id_order(snapshot.live)] == sorted(live)
    for word in ("w0", "w7"):
        assert set(scores(ask(snapshot, word, mode="keyword", limit=100))) == set(plain_bm25(live, [word]))


def test_drift_falls_when_the_tail_is_on_other_subjects():
    documents = topical_documents(2000)
    foreign = {f"x{n}": {"text": f"t1w0 z{n} z{n + 1} z{n + 2}"} for n in range(100)}

    assert snapshot_of(documents, topical_documents(100, seed=5, prefix="x")).drift > 0.75
    assert snapshot_of(documents, foreign).drift < 0.5


def test_a_rebuild_ranks_alike_whatever_the_order_of_upload_or_the_number_of_threads():
    documents = list(topical_documents(21_000).items())
    answers = []
    for parts, threads in ([documents], 1), ([documents[9000:][::-1], documents[:9000]], 3):
        with ThreadPoolExecutor(threads) as executor:
            generation = build_generation([batch_of(dict(p)) for p in parts], Settings(), executor, lambda *_: None)
        answers.append([list(scores(ask(Snapshot.of(generation, 1), q)).items()) for q in QUERIES])

    assert answers[0] == answers[1]


def test_similar_by_id_ranks_by_the_documents_own_vector_and_leaves_it_out(small):
    snapshot = small[0]
    vectors = snapshot.vectors(np.arange(snapshot.size, dtype=np.int32))
    cosines = np.sort((vectors @ vectors[snapshot.row_of("a7")])[snapshot.live])[::-1]

    found = scores(similar(snapshot, SimilarRequest(id="a7", mode="semantic"), Settings()))

    assert "a7" not in found
    np.testing.assert_allclose(list(found.values()), cosines[1:11], atol=1e-5)
