"""The pipeline's middle: the match set and its scores. They depend on query, filter and snapshot, never on the page."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from clsi_server.arrays import Floats, Ints, Mask, frozen, joined
from clsi_server.budget import OverBudget, spend, steps_left
from clsi_server.search.query.graph import Query
from clsi_server.search.ranking.candidates import ALL, ANY, AUTO, GIVEN, rank_keywords
from clsi_server.search.rerank.constants import RECIPE, Recipe
from clsi_server.search.rerank.reranker import reading_time
from clsi_server.search.retrieve.masks import mask_of, rows_of
from clsi_server.search.retrieve.vectors import scan, scan_time

# Vector lists read in each mode. Hybrid needs only the few closest neighbours, and has keywords besides.
_SEMANTIC_PROBES = 160
_HYBRID_PROBES = 10
_EVERY_LIST = 2**31

# Below this a float32 cosine is rounding error.
_POSITIVE = 1e-6

_MATCH = {"any": ANY, "auto": AUTO, "all": ALL}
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
    allowed: Mask  # the scope: the documents that the caller may know of, and that pass the filter
    recipe: Recipe = RECIPE
    warnings: Sequence[str] = ()  # about the filter


@dataclass(slots=True)
class Matches:
    rows: Ints  # ascending: the whole match set, or at least its `depth` best
    scores: Floats
    total: int
    exact: bool = True
    pool: Ints | None = None  # the rows that hybrid ranked in full


def find_matches(query: Query, plan: Plan) -> Matches:
    spend(len(plan.allowed) // 2)
    allowed = _within_operators(query, plan.allowed)
    if query.everything:
        return _everything(query, allowed, plan.depth)
    if plan.mode == "semantic":
        return _by_cosine(query, plan, allowed)
    if query.named >= 0 and allowed[query.named] and query.terms.snapshot.id(query.named).isdecimal():
        return _with_numeric_id(query, plan, allowed)
    return _by_keywords(query, plan, allowed)


def _within_operators(query: Query, allowed: Mask) -> Mask:
    """Phrases and exclusions bind every hit, however it was found, so they narrow the filter."""
    if query.phrases:
        for phrase in dict.fromkeys(map(tuple, query.phrases)):
            allowed = mask_of(query.terms.holders_of_phrase(phrase, allowed), len(allowed))
    if query.excluded:
        remaining = allowed.copy()
        allowed = frozen(remaining)
        for phrase in dict.fromkeys(map(tuple, query.excluded)):
            remaining[query.terms.holders_of_phrase(phrase, allowed)] = False
    return allowed


def _everything(query: Query, allowed: Mask, depth: int | None) -> Matches:
    """All score alike, so the best are each segment's first."""
    snapshot, total = query.terms.snapshot, int(np.count_nonzero(allowed))
    most = total if depth is None else min(depth, total)
    spend(5 * most)
    spans = zip(snapshot.starts, map(len, snapshot.segments), strict=True)
    rows = joined([rows_of(allowed[start : start + size], most) + start for start, size in spans])
    return Matches(rows, np.ones(len(rows), np.float32), total)


def _by_cosine(query: Query, plan: Plan, allowed: Mask) -> Matches:
    if query.vector is None:
        return Matches(_NO_ROWS, _NO_SCORES, 0)
    snapshot = query.terms.snapshot
    if plan.match == "all" and query.clauses:
        allowed = mask_of(query.terms.holders_of_all(query.clauses, allowed), len(allowed))
    probes = _EVERY_LIST if plan.exact else _SEMANTIC_PROBES
    spend(scan_time(snapshot, probes))
    rows, cosines, complete = scan(snapshot.packed, query.vector, allowed, _POSITIVE, probes)
    spend(len(rows) * (100 if plan.depth is None else 10) + 200 * (plan.depth or 0))
    kept = np.arange(len(rows)) if plan.depth is None else snapshot.best(rows, cosines, plan.depth)
    kept = kept[rows[kept].argsort()]
    return Matches(rows[kept], cosines[kept], len(rows), complete)


def _by_keywords(query: Query, plan: Plan, allowed: Mask) -> Matches:
    match, hybrid = _MATCH[plan.match], plan.mode == "hybrid"
    if query.phrases and sum(map(len, query.phrases)) == len(query.sequence):
        match = GIVEN
    elif len(query.clauses) < (2 if match == AUTO else 1):
        match = ANY
    probes = _EVERY_LIST if plan.exact else _HYBRID_PROBES
    if not hybrid or not plan.semantic_weight or plan.match == "all" or match == GIVEN:
        probes = 0
    named = query.named if query.named >= 0 and allowed[query.named] else -1
    depth = len(allowed) if plan.depth is None else plan.depth
    snapshot, terms = query.terms.snapshot, len(query.counts)
    postings = sum(compress(query.terms.postings, query.counts.tolist()))
    spend(6 * postings + terms * (5000 + len(allowed) // 1000) + (scan_time(snapshot, probes) if probes else 0))
    wanted = plan.allowed, allowed, match, named, depth, hybrid, probes, float(plan.semantic_weight), plan.recipe
    rows, scores, total, pool = rank_keywords(snapshot.packed, query.asked(), *wanted, steps_left(reading_time(terms)))
    if total < 0:
        raise OverBudget
    return Matches(rows, scores, total, True, pool if hybrid else None)


def _with_numeric_id(query: Query, plan: Plan, allowed: Mask) -> Matches:
    """A number is an id by chance, and in a title by choice. So the document that has it as its id comes right after
    the last of those that have it in their titles.
    """
    titled = query.terms.holders_of_phrase(query.sequence, allowed, in_title=True)
    if not (titled != query.named).any():
        return _by_keywords(query, plan, allowed)
    if query.named in titled:
        query.named = -1
        return _by_keywords(query, plan, allowed)
    matches = _by_keywords(query, replace(plan, depth=None), allowed)
    lowest = matches.scores[np.isin(matches.rows, titled)].min(initial=1)
    matches.scores[matches.rows == query.named] = np.nextafter(lowest, np.float32(0))
    return matches
