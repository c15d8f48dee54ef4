"""The one search pipeline: filter → parse → candidates → score → page → render."""

from dataclasses import replace
from time import perf_counter

import numpy as np
from numpy.typing import NDArray

from clsi_server.arrays import Ints, Mask, Offsets, frozen
from clsi_server.budget import spend
from clsi_server.index import Snapshot
from clsi_server.search.answer import Answer
from clsi_server.search.filter.evaluate import passing_with_warnings
from clsi_server.search.query.graph import Query, parse
from clsi_server.search.query.similar import like_document, like_text
from clsi_server.search.query.syntax import read_pieces
from clsi_server.search.ranking.match_set import Matches, Plan, find_matches
from clsi_server.search.request import Options, SearchRequest, SimilarRequest
from clsi_server.search.rerank.constants import SEMANTIC_WEIGHT
from clsi_server.search.results.distinct import distinct_rows
from clsi_server.search.results.explain import explain
from clsi_server.search.results.facets import count_facets
from clsi_server.search.results.render import render
from clsi_server.search.results.sorting import first_sorted
from clsi_server.search.results.warnings import warnings_of
from clsi_server.settings import Settings


def search(
    snapshot: Snapshot,
    request: SearchRequest,
    settings: Settings,
    *,
    visible: Mask | None = None,
    within: Mask | None = None,
) -> Answer:
    """`visible` is all that the caller may know of; `within` narrows like a filter."""
    started = perf_counter()
    plan = _plan(snapshot, request, settings, visible, within)
    return _answer(_read(snapshot, request, plan, visible, prose=False), plan, request, visible, started)


def similar(
    snapshot: Snapshot,
    request: SimilarRequest,
    settings: Settings,
    *,
    visible: Mask | None = None,
    within: Mask | None = None,
) -> Answer:
    """Search by example. A document is not among its own hits."""
    started = perf_counter()
    plan = _plan(snapshot, request, settings, visible, within)
    if request.match == "auto":
        plan.match = "any"
    if request.id is None:
        query = like_text(snapshot, request.text or "", visible)
    else:
        query, row = like_document(snapshot, request.id, visible)
        others = plan.allowed.copy()
        others[row] = False
        plan.allowed = frozen(others)
    return _answer(query, plan, request, visible, started)


def matching(
    snapshot: Snapshot,
    request: SearchRequest,
    settings: Settings,
    *,
    visible: Mask | None = None,
    within: Mask | None = None,
) -> Matches:
    """The whole match set of a search, with its scores."""
    plan = _plan(snapshot, request, settings, visible, within)
    plan.depth = None
    return find_matches(_read(snapshot, request, plan, visible, prose=False), plan)


def leading_rows(snapshot: Snapshot, request: SearchRequest, settings: Settings) -> Ints:
    """The rows of a search's best hits in order, with its text read as prose, which has no operators."""
    plan = _plan(snapshot, request, settings, None, None)
    matches = find_matches(_read(snapshot, request, plan, None, prose=True), plan)
    return matches.rows.take(snapshot.best(matches.rows, matches.scores, request.limit))


def _plan(snapshot: Snapshot, request: Options, settings: Settings, visible: Mask | None, within: Mask | None) -> Plan:
    allowed = snapshot.live if visible is None else frozen(visible)
    warnings: list[str] = []
    if request.filter:
        passed, warnings = passing_with_warnings(snapshot, request.filter, visible)
        allowed = frozen(passed)
    if within is not None:
        allowed = frozen(allowed & within)
    mode = (request.mode or settings.mode) if snapshot.model.space.rank else "keyword"
    weight = request.semantic_weight if request.semantic_weight is not None else semantic_weight(settings)
    whole = request.facets or request.sort or request.distinct or request.min_score
    depth = None if whole else request.offset + request.limit
    return Plan(mode, request.match, weight, request.exact, depth, allowed, warnings=warnings)


def semantic_weight(settings: Settings) -> float:
    """The cosine's share in the hybrid blend, where a request names none."""
    return SEMANTIC_WEIGHT if settings.semantic_weight == "auto" else settings.semantic_weight


def _read(snapshot: Snapshot, request: SearchRequest, plan: Plan, visible: Mask | None, prose: bool) -> Query:
    text = request.q.strip()
    pieces = read_pieces(text, operators=not prose)
    unfinished = request.prefix and not request.q[-1:].isspace()
    # An id is known to the collection, though it is no word.
    could_name = text and (" " not in text or snapshot.has_spaced_id)
    named = snapshot.row_of(text, text.lower(), text.upper()) if could_name else -1
    named = named if named >= 0 and plan.allowed[named] else -1
    typos = request.typos and named < 0
    query = parse(snapshot, pieces, visible, scope=plan.allowed, typos=typos, prefix=unfinished)
    query.named = named
    query.everything = not text or (bool(query.excluded) and not query.sequence)
    return query


def _answer(query: Query, plan: Plan, request: Options, visible: Mask | None, started: float) -> Answer:
    snapshot = query.terms.snapshot
    matches = find_matches(query, plan)
    spend(10 * len(matches.rows) + 200 * (request.offset + request.limit) * len(snapshot.segments))
    if request.min_score:
        matches = _keep(matches, np.flatnonzero(matches.scores >= np.float32(request.min_score)))
    if request.distinct:
        sort = request.sort or []
        matches = _keep(matches, distinct_rows(snapshot, matches.rows, matches.scores, request.distinct, sort))
    rows, scores, end = matches.rows, matches.scores, request.offset + request.limit
    facets = count_facets(snapshot, rows, request.facets, request.facet_limit) if request.facets else None
    page: NDArray[np.integer]
    if request.sort:
        page = first_sorted(snapshot, rows, scores, request.sort, end)[request.offset :]
    else:
        page = snapshot.best(rows, scores, end)[request.offset :]
    hits = render(query, rows.take(page), scores.take(page), request)
    if request.explain:
        explain(hits, rows.take(page), query, matches, plan)
    warnings = warnings_of(snapshot, request, visible, plan.warnings, matches.total)
    took = round((perf_counter() - started) * 1000, 3)
    corrections = query.corrections or None
    return Answer(hits, matches.total, matches.exact, plan.mode, snapshot.revision, took, facets, corrections, warnings)


def _keep(matches: Matches, indices: Ints | Offsets) -> Matches:
    return replace(matches, rows=matches.rows[indices], scores=matches.scores[indices], total=len(indices))
