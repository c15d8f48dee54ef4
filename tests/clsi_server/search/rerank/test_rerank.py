"""The kernels that rank hybrid's pool, against their formula written plainly."""

import math
from collections import Counter
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest

from clsi_server.index.saturation import LONGEST
from clsi_server.search.query.reader import Reading, read_query
from clsi_server.search.ranking.match_set import Plan, asked_of
from clsi_server.search.rerank import reranker
from clsi_server.search.rerank.blend import COVERING_TEMPERATURE, ISOLATED
from clsi_server.search.rerank.constants import LONG, RECIPE, SEMANTIC_WEIGHT, automatic_weight
from clsi_server.search.rerank.features import BLOCK, OPENING, REST, TRAILING
from clsi_server.search.rerank.weights import column_weights
from clsi_server.search.retrieve.bm25 import Scoring, score_rows
from clsi_server.search.retrieve.titles import LEADS
from tests.indexes import snapshot_of

FIELDS = {"tags": 0.5, "text": 1.0, "title": 2.0}
WORDS = ["of", "graph", "graphic", "graphit", "tree", "trees", "ébène", "ébènex", "12345", "123456", "rivers", "oak"]
QUERIES = [
    *("graph", "trees", "tree of graph", "oak oak rivers tree", "ébène 12345 absent graphic"),
    *("graph trees", "oak of"),
]
FILLER = [f"x{a}{b}" for a in "bcdfg" for b in "hjklmn"]
STEMS = {"trees": "tree", "rivers": "river", "ebene": "eben"}


@pytest.fixture(scope="module")
def collection():
    rng = np.random.default_rng(0)

    def text(size):
        return " ".join(rng.choice(WORDS) if rng.random() < 6 / (size + 6) else rng.choice(FILLER) for _ in range(size))

    documents = {
        f"d{n:02}": {"hidden": "graph tree", "tags": [text(1), text(2)], "text": text(size), "title": text(n % 4)}
        for n, size in enumerate([*rng.integers(0, 40, 60), 1100, 1500])
    }
    documents["d60"]["text"] += " graph tree oak"
    documents |= {"empty": {}, "same": {"title": "tree of graph"}, "alike": {"title": "trees of graph"}}
    first, tail = dict([*documents.items()][::2]), dict([*documents.items()][1::2])
    settings = {"language": "english", "stop_words": ["of"], "searchable": FIELDS, "rank": 6}
    return snapshot_of(first, tail, **settings), documents


def rerank(snapshot, q, semantic_weight=SEMANTIC_WEIGHT):
    """With every document in the pool."""
    query = read_query(snapshot, q, Reading(snapshot.live))
    packed, lists, rows = snapshot.packed, query.terms.lists, np.arange(snapshot.size, dtype=np.int32)
    asked = asked_of(query, Plan("hybrid", "any", semantic_weight, False, None))
    weights = column_weights(packed, lists, asked, True, RECIPE)
    bm25 = score_rows(packed, lists, weights, Scoring(LONGEST, asked.inflected), rows)
    blended, fits = reranker.rerank(packed, lists, asked, weights, rows, bm25, float(semantic_weight), RECIPE)
    ends = reranker.features_of(packed, lists, asked, weights, rows, RECIPE).passage_ends
    return query, weights, bm25, SimpleNamespace(rows=rows, fits=fits, passage_ends=ends, **blended._asdict())


def spelled(text):
    return text.replace("è", "e").replace("é", "e").split()


def stems(words):
    return [STEMS.get(word, word) for word in words]


def plain_in_title(title, typed, weights, worth):
    """The query's weight that the title holds, times a power of the share of the title that the query has."""
    words, held = stems(typed), stems(title)
    covered = sum(weights[word] * worth[word] ** RECIPE.strictness for word in weights.keys() & held)
    size = sum(0.3 if word == "of" else 1 for word in held)
    asked = sum(0.3 if word == "of" else weights[word] > 0 for word in held if word in words)
    return covered and covered**RECIPE.coverage * (asked / size) ** RECIPE.tightness


def plain_fits(document, typed, weights, mean_length):
    """Each word's saturated count, the score for pairs, and that for the whole query in a text and in the title."""
    words = stems(typed)
    scoring = [(at, word) for at, word in enumerate(words) if weights[word]]
    pairs = {}
    for (before, first), (at, second) in pairwise(scoring):
        if first != second:
            pairs.setdefault(second, (first, at - before))
    values = weights | {(a, b): RECIPE.pairs * (weights[a] + weights[b]) / 2 for b, (a, _) in pairs.items()}
    texts = [(0.5, tag) for tag in document.get("tags", [])] + [
        (FIELDS[f], document.get(f, "")) for f in ("text", "title")
    ]
    tokens, verbatim, length = [], 0, 0
    for weight, text in texts:
        held = stems(spelled(text))
        length += weight * sum(word != "of" for word in held)
        for at, word in enumerate(held):
            counts = Counter()
            for _, asked in scoring:
                if word == asked:
                    counts[asked] = weight * (1 + RECIPE.opening / (1 + at / OPENING) ** 2)
                elif asked.isalpha() and len(asked) >= 5 and word[:5] == asked[:5]:
                    counts[asked] = weight * RECIPE.shared_start
            if word in pairs and pairs[word][0] in held[max(at - pairs[word][1], 0) : at]:
                counts[pairs[word][0], word] = weight
            tokens.append(counts)
        if f" {' '.join(words)} " in f" {' '.join(held)} ":
            gain = (
                RECIPE.phrase * (TRAILING if words[-1] == "of" else 1) * min(weight, 1) * (len(words) > 1)
                + RECIPE.title * (held == words) * (weight / 2) ** 2
            )
            verbatim = max(verbatim, gain)

    def saturated(some, halfway):
        total = sum(some, Counter())
        return {key: total[key] / (total[key] + halfway) for key in values}

    fits = saturated(tokens, 1.2 * (1 - RECIPE.length + RECIPE.length * length / mean_length))
    if len(tokens) > LONG:
        windows = [saturated(tokens[max(at - BLOCK, 0) : at + BLOCK], 1.2) for at in range(0, len(tokens) + 1, BLOCK)]
        near = max(windows, key=lambda window: sum(values[key] * window[key] for key in values))
        fits = {key: near[key] + (1 - near[key]) * REST * fits[key] for key in values}
    # A word is worth less where the document has it only in another form.
    written, other = {word for _, text in texts for word in spelled(text)}, 1 - RECIPE.exact / len({*words} - {"of"})
    worth = {word: 1 if form in written else other for word, form in zip(words, typed, strict=True)}
    title = spelled(document.get("title", ""))
    verbatim *= min(worth[word] for _, word in scoring) ** RECIPE.strictness
    verbatim += RECIPE.in_title * plain_in_title(title, typed, weights, worth)
    return [
        *(worth[word] * fits[word] for word in weights),
        sum(values[key] * fits[key] for key in values.keys() - weights),
        max(verbatim, LEADS * (title == typed)),
    ]


@pytest.mark.parametrize("q", QUERIES)
def test_reading_the_pool_counts_forms_shared_starts_pairs_phrases_titles_and_passages(collection, q):
    snapshot, documents = collection

    _, weights, _, reranked = rerank(snapshot, q)

    by_word = dict(zip(dict.fromkeys(stems(spelled(q))), weights.tolist(), strict=True))
    rows = range(snapshot.size)
    expected = [plain_fits(documents[snapshot.id(row)], spelled(q), by_word, snapshot.mean_length) for row in rows]
    np.testing.assert_allclose(reranked.fits, expected, atol=1e-5)


def plain_vectors(snapshot, passage_ends):
    """A document with a best passage lies where the words of that passage do."""
    vectors, space = snapshot.vectors(np.arange(snapshot.size, dtype=np.int32)).astype(float), snapshot.model.space
    for segment, first in zip(snapshot.segments, snapshot.starts, strict=True):
        batch = segment.batch
        for row in np.flatnonzero(passage_ends[first : first + len(segment)]):
            words = batch.forward.take([row]).tokens[: passage_ends[first + row]][-2 * BLOCK :]
            terms = segment.basis_rows[segment.word_terms[words]]
            vector = space.weighting.weights[terms[terms >= 0]] @ space.basis[terms[terms >= 0]]
            vectors[first + row] = vector / np.linalg.norm(vector)
    return vectors


def test_only_long_documents_have_a_best_passage_and_it_is_where_the_words_meet(collection):
    snapshot, _ = collection

    ends = rerank(snapshot, "graph tree oak")[3].passage_ends

    assert {snapshot.id(row) for row in np.flatnonzero(ends)} == {"d60", "d61"}
    row, batch = snapshot.row_of("d60"), snapshot.segments[0].batch
    passage = batch.forward.take([row]).tokens[ends[row] - 2 * BLOCK : ends[row]]
    assert "graph tree oak" in " ".join(batch.words[word] for word in passage)


def softmax(scores, temperature):
    shares = np.exp(scores / scores.max() / temperature)
    return shares / shares.sum()


@pytest.mark.parametrize("a", [0, 0.05, SEMANTIC_WEIGHT, 0.6, 1])
@pytest.mark.parametrize("q", QUERIES)
def test_blending_follows_the_formula(collection, q, a):
    snapshot, documents = collection

    query, first, bm25, reranked = rerank(snapshot, q, a)

    latent, fits = min(a / SEMANTIC_WEIGHT, 1), reranked.fits[:, :-2].astype(float)
    vectors, rows = plain_vectors(snapshot, reranked.passage_ends), np.array(query.basis_rows)
    weights = first * np.exp(-RECIPE.novelty * softmax(bm25, COVERING_TEMPERATURE) @ (fits > 0))
    weights *= first.sum() / weights.sum()
    terms = snapshot.model.space.basis[rows]
    terms = terms / np.linalg.norm(terms, axis=1, keepdims=True) * (rows >= 0)[:, None]
    related = latent * RECIPE.related * (1 - fits) * np.maximum(vectors @ terms.T, 0)
    words = np.column_stack([fits @ weights, reranked.fits[:, -2:], related @ weights])
    best, cosines = words.sum(axis=1).max(), np.maximum(vectors @ query.vector, 0)
    parts = np.column_stack([(1 - a) * words / best, np.where(bm25 > 0, a, max(a, 0.01)) * cosines])
    own, gram = parts.sum(axis=1), vectors @ vectors.T
    leaders = softmax(own, RECIPE.temperature)
    feedback = latent * own.max() * RECIPE.feedback * np.maximum(gram @ leaders, 0)
    closeness = np.maximum(gram, 0) ** 8
    np.fill_diagonal(closeness, ISOLATED)
    neighbours = latent * RECIPE.smoothing * (closeness @ (own + feedback)) / closeness.sum(axis=1)
    parts = np.column_stack([parts, feedback, neighbours])
    leads = np.array([documents[snapshot.id(row)].get("title") == q for row in reranked.rows])
    if leads.any():
        parts[leads, 2] += max(1.02 * parts[~leads].sum(axis=1).max() - parts[leads].sum(axis=1).min(), 0)
    level = (1 - a) * math.tanh(2 * best) + a * cosines.max() * first.sum()
    parts *= max(level, 0.01 * cosines.max()) / parts.sum(axis=1).max()
    # The kernel rounds vectors to 1/2048.
    np.testing.assert_allclose(reranked.parts, parts, atol=3e-3)
    np.testing.assert_allclose(reranked.scores, reranked.parts.sum(axis=1), atol=1e-6)
    assert (bm25 * np.float32(reranked.least_ratio) <= reranked.scores).all()


@pytest.mark.parametrize(
    ("mean_length", "weight"), [(0, 0), (10, 0), (15, 0.075), (20, 0.15), (2000, 0.15), (6000, 0.05)]
)
def test_the_automatic_weight_is_low_for_names_and_for_books(mean_length, weight):
    assert automatic_weight(mean_length) == pytest.approx(weight)
