"""`explain=true`: the parts of each hit's score, and the words that link it to the query."""

import math

import numpy as np

from clsi_server.arrays import Floats, Ints, Offsets
from clsi_server.budget import spend
from clsi_server.index.saturation import LONGEST
from clsi_server.search.answer import Explanation, Hit
from clsi_server.search.query.graph import Query
from clsi_server.search.ranking.match_set import Matches, Plan, asked_of
from clsi_server.search.rerank.blend import PARTS
from clsi_server.search.rerank.reranker import reading_time, rerank
from clsi_server.search.rerank.weights import column_weights
from clsi_server.search.retrieve.bm25 import UNCAPPED, Scoring, score_rows
from clsi_server.search.retrieve.sizes import tokens_in
from clsi_server.text import CONCEPT, STOP

_LINKS = 5


def explain(hits: list[Hit], rows: Ints, query: Query, matches: Matches, plan: Plan) -> None:
    """Give each hit, of which `rows` are the rows, its explanation."""
    packed, lists, hybrid = query.terms.snapshot.packed, query.terms.lists, plan.mode == "hybrid"
    names, asked = _names(query), asked_of(query, plan)
    weights = column_weights(packed, lists, asked, hybrid, plan.recipe)
    scoring, columns = Scoring(LONGEST if hybrid else UNCAPPED, asked.inflected), np.flatnonzero(weights)
    shares = _bm25_shares(query, columns, weights, scoring, rows)
    pool = {}
    if matches.pool is not None and len(matches.pool):
        spend(tokens_in(packed, matches.pool) * reading_time(asked) + 5000 * len(weights))
        bm25, weight = score_rows(packed, lists, weights, scoring, matches.pool), float(plan.semantic_weight)
        blended, fits = rerank(packed, lists, asked, weights, matches.pool, bm25, weight, plan.recipe)
        by_column = blended.weights[columns] * fits[:, columns]
        pool = dict(zip(matches.pool.tolist(), zip(blended.parts, by_column, strict=True), strict=True))
    gains = np.array([1 + factor.boost.weight * factor.values(rows) for factor in plan.factors])
    for at, (hit, row, share) in enumerate(zip(hits, rows.tolist(), shares, strict=True)):
        boosts = gains[:, at].tolist() if plan.factors else None
        score = hit.score / math.prod(boosts or ())
        neural = score * (matches.neural_shares or {}).get(row, 0)
        if plan.pin and hit.id in plan.pin.ids:
            parts, boosts = {"pinned": hit.score}, None
        elif query.everything:
            parts = {"neural" if plan.meaning else "everything": score}
        elif plan.mode == "semantic":
            parts = {"cosine": score}
        elif row == query.named:
            parts, boosts = {"id": hit.score}, None
        elif row in pool:
            values, share = pool[row]
            parts = dict(zip(PARTS, _scaled(values, score - neural), strict=True))
        else:
            parts = {"keyword": score - neural}
        if plan.meaning and "keyword" in parts:
            parts["neural"] = neural
        if boosts:
            parts["boost"] = hit.score - score
        spend(500 * len(columns))
        held = [names[column] for column in columns[share != 0].tolist()]
        scores = _scaled(share[share != 0], parts.get("keyword", 0))
        terms = sorted(zip(held, scores, strict=True), key=lambda pair: -pair[1])
        hit.explain = Explanation(parts, {name: score for name, score in terms if score}, _links(query, row), boosts)


def _scaled(values: Floats, total: float) -> list[float]:
    exact = values.astype(np.float64)
    scaled: list[float] = (exact * (total / (exact.sum() or 1))).tolist()
    return scaled


def _names(query: Query) -> list[str]:
    """Each term as the query wrote it, where it stands for one word."""
    written = {span.column: span.word for span in reversed(query.spans)}
    return [written.get(term, text.lstrip(STOP + CONCEPT)) for term, text in enumerate(query.terms.texts)]


def _bm25_shares(query: Query, columns: Offsets, weights: Floats, scoring: Scoring, rows: Ints) -> Floats:
    """(rows, columns) what each of these columns adds to each row's BM25."""
    shares, order, lists = np.zeros((len(rows), len(columns)), np.float32), rows.argsort(), query.terms.lists
    for at, column in enumerate(columns.tolist()):
        spend(200 * len(rows))
        alone = lists._replace(table=lists.table[:, column : column + 1].copy())
        shares[order, at] = score_rows(query.terms.snapshot.packed, alone, weights[[column]], scoring, rows[order])
    return shares


def _links(query: Query, row: int) -> list[str]:
    """The document's words that pull its vector most towards the query's, other than the query's own."""
    if query.vector is None:
        return []
    snapshot = query.terms.snapshot
    segment, local = snapshot.locate(row)
    batch, space = segment.batch, snapshot.model.space
    spend(50 * int(batch.bodies.sizes[local]) + 50 * len(query.basis_rows))
    _, fields, offsets, words = batch.forward.take([local])
    words = words[np.repeat(segment.field_weights[fields] > 0, np.diff(offsets)) & (words >= batch.joined)]
    basis_rows, firsts = np.unique(segment.basis_rows[segment.word_terms[words]], return_index=True)
    kept = (basis_rows >= 0) & ~np.isin(basis_rows, query.basis_rows)
    pulls = space.weighting.weights[basis_rows[kept]] * (space.basis[basis_rows[kept]] @ query.vector)
    strongest = np.argsort(-pulls, kind="stable")[:_LINKS]
    return batch.words.take(words[firsts[kept][strongest[pulls[strongest] > 0]]]).tolist()
