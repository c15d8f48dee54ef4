"""The kernels that rank hybrid's pool, against the formula in docs/reranker.md written plainly."""

import math
from collections import Counter
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest

from clsi_server.search.query.graph import parse
from clsi_server.search.query.syntax import read_pieces
from clsi_server.search.rerank import reranker
from clsi_server.search.rerank.blend import COVERING_TEMPERATURE, ISOLATED
from clsi_server.search.rerank.constants import LONGEST, RECIPE, SEMANTIC_WEIGHT
from clsi_server.search.rerank.features import BLOCK, LONG, OPENING, REST, TRAILING
from tests.indexes import snapshot_of

FIELDS = {"tags": 0.5, "text": 1.0, "title": 2.0}
WORDS = ["of", "graph", "graphic", "graphit", "tree", "treet", "ébène", "ébèneur", "node7", "node71", "rivers", "oak"]
QUERIES = ["graph", "tree of graph", "oak oak rivers tree", "ébène node7 absent graphic", "graph tree", "oak of"]


@pytest.fixture(scope="module")
def collection():
    rng = np.random.default_rng(0)

    def text(size):
        return " ".join(
            rng.choice(WORDS) if rng.random() < 6 / (size + 6) else f"x{rng.integers(30)}" for _ in range(size)
        )

    documents = {
        f"d{n:02}": {"hidden": "graph tree", "tags": [text(1), text(2)], "text": text(size), "title": text(n % 4)}
        for n, size in enumerate([*rng.integers(0, 40, 60), 1100, 1500])
    }
    documents["d60"]["text"] += " graph tree oak"
    documents |= {"empty": {}, "same": {"title": "tree of graph"}}
    first, tail = dict([*documents.items()][::2]), dict([*documents.items()][1::2])
    settings = {"language": "other", "stop_words": ["of"], "searchable": FIELDS, "rank": 6}
    return snapshot_of(first, tail, **settings), documents


def rerank(snapshot, q, semantic_weight=SEMANTIC_WEIGHT):
    query = parse(snapshot, read_pieces(q, operators=False))
    packed, asked, rows = snapshot.packed, query.asked(), np.arange(snapshot.size, dtype=np.int32)
    weights = reranker.term_weights(packed, asked, True, RECIPE)
    bm25 = query.terms.score_rows(weights, rows, LONGEST)
    scores, scale, parts, _, fits = reranker.rerank(packed, asked, weights, rows, bm25, float(semantic_weight), RECIPE)
    return query, weights, bm25, SimpleNamespace(rows=rows, scores=scores, keyword_scale=scale, parts=parts, fits=fits)


def plain_fits(document, words, weights, mean_length):
    """Each word's saturated count, the score for pairs, and that for the verbatim query."""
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
        held = text.replace("è", "e").replace("é", "e").split()
        length += weight * sum(word != "of" for word in held)
        for at, word in enumerate(held):
            counts = Counter()
            for _, asked in scoring:
                if word == asked:
                    counts[asked] = weight * (1 + RECIPE.opening / (1 + at / OPENING) ** 2)
                elif asked.isalpha() and len(asked) >= 5 and word[:5] == asked[:5]:
                    counts[asked] = weight * RECIPE.kin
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
    return [
        *(fits[word] for word in weights),
        sum(values[key] * fits[key] for key in values.keys() - weights),
        verbatim,
    ]


@pytest.mark.parametrize("q", QUERIES)
def test_reading_the_pool_counts_terms_kin_pairs_phrases_and_passages(collection, q):
    snapshot, documents = collection

    query, weights, _, reranked = rerank(snapshot, q)

    by_word = dict(zip(dict.fromkeys(query.words), weights.tolist(), strict=True))
    rows = range(snapshot.size)
    expected = [plain_fits(documents[snapshot.id(row)], query.words, by_word, snapshot.mean_length) for row in rows]
    np.testing.assert_allclose(reranked.fits, expected, atol=1e-5)


def softmax(scores, temperature):
    shares = np.exp(scores / scores.max() / temperature)
    return shares / shares.sum()


@pytest.mark.parametrize("a", [0, 0.05, SEMANTIC_WEIGHT, 0.6, 1])
@pytest.mark.parametrize("q", QUERIES)
def test_blending_follows_the_formula(collection, q, a):
    snapshot, _ = collection

    query, first, bm25, reranked = rerank(snapshot, q, a)

    latent, fits = min(a / SEMANTIC_WEIGHT, 1), reranked.fits[:, :-2].astype(float)
    vectors, rows = snapshot.vectors(reranked.rows).astype(float), np.array(query.basis_rows)
    weights = first * np.exp(-RECIPE.novelty * softmax(bm25, COVERING_TEMPERATURE) @ (fits > 0))
    weights *= first.sum() / weights.sum()
    terms = snapshot.model.space.basis[rows]
    terms = terms / np.linalg.norm(terms, axis=1, keepdims=True) * (rows >= 0)[:, None]
    related = latent * RECIPE.related * (1 - fits) * np.maximum(vectors @ terms.T, 0)
    words = np.column_stack([fits @ weights, reranked.fits[:, -2:], related @ weights])
    best, cosines = words.sum(axis=1).max(), np.maximum(vectors @ query.vector, 0)
    parts = np.column_stack([(1 - a) * words / best, a * cosines])
    own, gram = parts.sum(axis=1), vectors @ vectors.T
    leaders = softmax(own, RECIPE.temperature)
    feedback = latent * own.max() * RECIPE.feedback * np.maximum(gram @ leaders, 0)
    closeness = np.maximum(gram, 0) ** 8
    np.fill_diagonal(closeness, ISOLATED)
    neighbours = latent * RECIPE.smoothing * (closeness @ (own + feedback)) / closeness.sum(axis=1)
    parts = np.column_stack([parts, feedback, neighbours])
    parts *= ((1 - a) * math.tanh(2 * best) + a * cosines.max() * first.sum()) / parts.sum(axis=1).max()
    # The kernel rounds vectors to 1/2048.
    np.testing.assert_allclose(reranked.parts, parts, atol=3e-3)
    np.testing.assert_allclose(reranked.scores, reranked.parts.sum(axis=1), atol=1e-6)
    assert (bm25 * np.float32(reranked.keyword_scale) <= reranked.scores).all()
