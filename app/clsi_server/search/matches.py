"""The pipeline's middle: the match set and its scores. They depend on query, filter and snapshot, never on the page."""

from dataclasses import dataclass

import numpy as np

from clsi.compiled import gallop, kernel
from clsi_server.arrays import Floats, Ints, Mask, frozen, joined
from clsi_server.search import ranking
from clsi_server.search.postings import GALLOP_COST, rows_of
from clsi_server.search.query import Query
from clsi_server.search.recipe import COSINE_FLOOR, LONGEST, NEIGHBOURS, POOL, RECIPE, Recipe
from clsi_server.search.semantic import scan

# `match=auto` asks for every word if this many documents hold them all.
_ENOUGH = 10

# Vector lists read in each mode. Hybrid needs only the few closest neighbours, and has keywords besides.
_SEMANTIC_PROBES = 160
_HYBRID_PROBES = 12

# Below this a float32 cosine is rounding error.
_POSITIVE = 1e-6

# Only the document that the query names by its id scores 1.
_BELOW_NAMED = np.float32(0.9999)

_NO_ROWS = np.empty(0, np.int32)
_NO_SCORES = np.empty(0, np.float32)


@dataclass(slots=True)
class Plan:
    """A request's choices, settled."""

    mode: str
    match: str
    semantic_weight: float
    exact: bool
    depth: int | None  # only this many of the best matches will be looked at; None for all
    visible: Mask  # the documents that the caller may know of
    allowed: Mask  # those that also pass the filter
    recipe: Recipe = RECIPE


@dataclass(slots=True)
class Matches:
    rows: Ints  # ascending: the whole match set, or at least its `depth` best
    scores: Floats
    total: int
    exact: bool = True
    weights: Floats | None = None  # of the terms in BM25
    reranked: ranking.Reranked | None = None


def find_matches(query: Query, plan: Plan) -> Matches:
    allowed = _within_operators(query, plan.allowed)
    if query.everything:
        return _everything(query, allowed, plan.depth)
    if plan.mode == "semantic":
        return _by_cosine(query, plan, allowed)
    return _by_keywords(query, plan, allowed)


def _within_operators(query: Query, allowed: Mask) -> Mask:
    """Phrases and exclusions bind every hit, however it was found, so they narrow the filter."""
    for phrase in query.phrases:
        allowed = _mask_of(query.terms.holders_of_phrase(phrase, allowed), len(allowed))
    if query.excluded:
        remaining = allowed.copy()
        for phrase in query.excluded:
            remaining[query.terms.holders_of_phrase(phrase, allowed)] = False
        allowed = frozen(remaining)
    return allowed


def _everything(query: Query, allowed: Mask, depth: int | None) -> Matches:
    """All score alike, so the best are each segment's first."""
    snapshot, total = query.terms.snapshot, int(np.count_nonzero(allowed))
    most = total if depth is None else min(depth, total)
    spans = zip(snapshot.starts, map(len, snapshot.segments), strict=True)
    rows = joined([rows_of(allowed[start : start + size], most) + start for start, size in spans])
    return Matches(rows, np.ones(len(rows), np.float32), total)


def _by_cosine(query: Query, plan: Plan, allowed: Mask) -> Matches:
    if query.vector is None:
        return Matches(_NO_ROWS, _NO_SCORES, 0)
    snapshot = query.terms.snapshot
    if plan.match == "all" and query.clauses:
        allowed = _mask_of(query.terms.holders_of_all(query.clauses, allowed), len(allowed))
    found = scan(snapshot, query.vector, allowed, _POSITIVE, None if plan.exact else _SEMANTIC_PROBES)
    kept = np.arange(len(found.rows)) if plan.depth is None else snapshot.best(found.rows, found.cosines, plan.depth)
    kept = kept[found.rows[kept].argsort()]
    return Matches(found.rows[kept], found.cosines[kept], len(found.rows), found.complete)


def _by_keywords(query: Query, plan: Plan, allowed: Mask) -> Matches:
    """The documents that hold the words, with hybrid's close neighbours and the document that the query names."""
    terms, snapshot = query.terms, query.terms.snapshot
    hybrid = plan.mode == "hybrid"
    weights = ranking.term_weights(query, plan.recipe if hybrid else None)
    if hybrid:
        terms.longest = LONGEST
    pooled = POOL if hybrid else 0
    depth = None if plan.depth is None else pooled + plan.depth
    with_all = _holders_of_all(query, plan, allowed)
    if with_all is not None and GALLOP_COST * len(with_all) * len(query.clauses) < _postings_read(query):
        rows, keyword, total = with_all, terms.score_rows(weights, with_all), len(with_all)
    else:
        among = allowed if with_all is None else _mask_of(with_all, len(allowed))
        rows, keyword, total = terms.score_holders(weights, among, depth)

    others = _neighbours(query, plan, allowed) if hybrid and not _only_phrases(query) else _NO_ROWS
    named = query.named >= 0 and allowed[query.named]
    if named:
        others = np.union1d(others, np.array([query.named], np.int32))
    other_scores = terms.score_rows(weights, others)
    total += other_scores.tolist().count(0) if with_all is None else _count_absent(with_all, others)
    if not total:
        return Matches(_NO_ROWS, _NO_SCORES, 0)

    leaders = snapshot.best(rows, keyword, pooled if depth is None else depth)
    if plan.depth is None:
        in_pool = np.zeros(len(rows), np.bool_)
        in_pool[leaders] = True
    else:
        order = leaders.argsort()
        rows, keyword, in_pool = rows[leaders[order]], keyword[leaders[order]], order < pooled
    rows, scores, pool = _merge(rows, keyword, in_pool, others, other_scores)
    reranked = None
    if hybrid:
        reranked = ranking.rerank(query, weights, rows[pool], scores[pool], plan.semantic_weight, plan.recipe)
        scores *= reranked.keyword_scale
        scores[pool] = reranked.scores
    np.minimum(scores, _BELOW_NAMED, out=scores)
    if named:
        scores[rows.searchsorted(np.int32(query.named))] = 1
    return Matches(rows, scores, total, weights=weights, reranked=reranked)


def _holders_of_all(query: Query, plan: Plan, allowed: Mask) -> Ints | None:
    """The allowed documents that hold every word; None where one word is enough."""
    if _only_phrases(query):
        return rows_of(allowed, len(allowed))
    if plan.match == "any" or not query.clauses:
        return None
    if plan.match == "all":
        return query.terms.holders_of_all(query.clauses, allowed)
    if len(query.clauses) == 1:
        return None
    # `auto` decides before the request's filter, so that narrowing a search never widens it.
    rows = query.terms.holders_of_all(query.clauses, plan.visible)
    if len(rows) < _ENOUGH:
        return None
    return rows if allowed is plan.visible else rows[allowed.take(rows)]


def _only_phrases(query: Query) -> bool:
    """If so, every document that is still allowed holds every word."""
    return bool(query.phrases) and sum(map(len, query.phrases)) == len(query.sequence)


def _postings_read(query: Query) -> int:
    return sum(frequency for frequency, count in zip(query.terms.frequencies, query.counts, strict=True) if count)


def _neighbours(query: Query, plan: Plan, allowed: Mask) -> Ints:
    if query.vector is None or plan.match == "all" or not plan.semantic_weight:
        return _NO_ROWS
    snapshot = query.terms.snapshot
    found = scan(snapshot, query.vector, allowed, COSINE_FLOOR, None if plan.exact else _HYBRID_PROBES)
    rows = found.rows.take(snapshot.best(found.rows, found.cosines, NEIGHBOURS))
    rows.sort()
    return rows


def _mask_of(rows: Ints, size: int) -> Mask:
    mask = np.zeros(size, np.bool_)
    mask[rows] = True
    return frozen(mask)


@kernel
def _count_absent(rows: Ints, wanted: Ints) -> int:
    at, absent = 0, 0
    for row in wanted:
        at = gallop(rows, at, len(rows), row)
        absent += at == len(rows) or rows[at] != row
    return absent


@kernel
def _merge(rows: Ints, scores: Floats, in_pool: Mask, others: Ints, other_scores: Floats) -> tuple[Ints, Floats, Ints]:
    """Two ascending sets of scored rows as one, and the indices in it of the pool, which all the others join."""
    merged, merged_scores = np.empty(len(rows) + len(others), np.int32), np.empty(len(rows) + len(others), np.float32)
    pool = np.empty(len(merged), np.int32)
    a = b = filled = pooled = 0
    while a < len(rows) or b < len(others):
        pool[pooled] = filled
        if b < len(others) and (a == len(rows) or others[b] <= rows[a]):
            merged[filled], merged_scores[filled] = others[b], other_scores[b]
            a += a < len(rows) and others[b] == rows[a]
            pooled, b = pooled + 1, b + 1
        else:
            merged[filled], merged_scores[filled] = rows[a], scores[a]
            pooled, a = pooled + in_pool[a], a + 1
        filled += 1
    return merged[:filled], merged_scores[:filled], pool[:pooled]
