"""The one search pipeline: filter → parse → candidates → score → page → render."""

from dataclasses import replace
from time import perf_counter

import numpy as np
from numpy.typing import NDArray

from clsi_server.arrays import Ints, Mask, Offsets, frozen
from clsi_server.budget import spend
from clsi_server.index import Snapshot
from clsi_server.index.batch import ID_NAMES
from clsi_server.search.answer import Answer
from clsi_server.search.filter.evaluate import passing_with_warnings
from clsi_server.search.filter.field_names import selects_a_field, unknown_fields
from clsi_server.search.query.fields import read_weights, within_fields
from clsi_server.search.query.graph import Query
from clsi_server.search.query.meaning import meaning_of, usable
from clsi_server.search.query.reader import Reading, read_query
from clsi_server.search.query.similar import like_document, like_text
from clsi_server.search.ranking.boosts import Factor, boosted, factors_of
from clsi_server.search.ranking.match_set import Matches, Plan, find_matches
from clsi_server.search.ranking.pages import find_sections, holds_sections
from clsi_server.search.ranking.pins import pin_of, pinned
from clsi_server.search.request import Options, Search, SearchRequest, SimilarRequest
from clsi_server.search.rerank.constants import RECIPE, automatic_weight
from clsi_server.search.results.distances import add_distances
from clsi_server.search.results.distinct import distinct_rows
from clsi_server.search.results.explain import explain
from clsi_server.search.results.facets import count_facets
from clsi_server.search.results.narrowing import Narrowing
from clsi_server.search.results.render import render
from clsi_server.search.results.sorting import PINNED_FIRST, first_sorted
from clsi_server.search.results.warnings import warnings_of
from clsi_server.search.retrieve.neural import NeuralIndex
from clsi_server.settings import Settings


def search(
    snapshot: Snapshot,
    request: SearchRequest,
    settings: Settings,
    *,
    visible: Mask | None = None,
    within: Mask | None = None,
    kept: Mask | None = None,
    neural: NeuralIndex | None = None,
) -> Answer:
    """`visible` is all that the caller may know of. `within` narrows like a filter, and `kept` narrows the matches."""
    started = perf_counter()
    snapshot, scope, plan = _plan(snapshot, request, settings, visible, within, neural)
    if kept is not None:
        plan.kept, plan.depth = kept, None
    return _answer(_read(snapshot, request, plan, scope, visible), plan, request, visible, started)


def similar(
    snapshot: Snapshot,
    request: SimilarRequest,
    settings: Settings,
    *,
    visible: Mask | None = None,
    within: Mask | None = None,
    neural: NeuralIndex | None = None,
) -> Answer:
    """Search by example. A document is not among its own hits."""
    started = perf_counter()
    snapshot, scope, plan = _plan(snapshot, request, settings, visible, within, neural)
    plan.recipe = RECIPE._replace(exact=0.0)
    if request.match == "auto":
        plan.match = "any"
    if request.id is None:
        query = like_text(snapshot, request.text or "", scope, visible)
    else:
        spend(len(scope) // 4)
        row, others = snapshot.require_row(request.id, visible), scope.copy()
        others[row] = False
        query = like_document(snapshot, row, frozen(others), visible)
    return _answer(query, plan, request, visible, started)


def matching(
    snapshot: Snapshot,
    search: Search,
    settings: Settings,
    *,
    visible: Mask | None = None,
    within: Mask | None = None,
    kept: Mask | None = None,
    neural: NeuralIndex | None = None,
) -> Matches:
    """Every hit of a search with no sort, with its score."""
    request = SearchRequest.model_construct(**{name: getattr(search, name) for name in Search.model_fields})
    snapshot, scope, plan = _plan(snapshot, request, settings, visible, within, neural)
    plan.kept, plan.depth = kept, None
    query = _read(snapshot, request, plan, scope, visible)
    matches = _matches(query, plan, request)
    narrowing = Narrowing(snapshot, matches.rows, request.facet_filters) if request.facet_filters else None
    matches = _hits(snapshot, matches, narrowing, request.distinct, [])
    matches.warnings = warnings_of(snapshot, request, visible, [*plan.warnings, *query.warnings], matches.total) or ()
    return matches


def leading_rows(
    snapshot: Snapshot, request: SearchRequest, settings: Settings, neural: NeuralIndex | None = None
) -> Ints:
    """The rows of a search's best hits, in order."""
    snapshot, scope, plan = _plan(snapshot, request, settings, None, None, neural)
    matches = _matches(_read(snapshot, request, plan, scope, None), plan, request)
    return matches.rows.take(snapshot.best(matches.rows, matches.scores, request.limit))


def _plan(
    snapshot: Snapshot,
    request: Options,
    settings: Settings,
    visible: Mask | None,
    within: Mask | None,
    neural: NeuralIndex | None,
) -> tuple[Snapshot, Mask, Plan]:
    """The snapshot under the search's field weights, its scope, and its other choices."""
    scope = snapshot.live if visible is None else frozen(visible)
    warnings: list[str] = []
    if request.filter:
        passed, warnings = passing_with_warnings(snapshot, request.filter, visible)
        scope = frozen(passed)
    if within is not None:
        scope = frozen(scope & within)
    mode = request.mode or settings.mode
    weight = request.semantic_weight if request.semantic_weight is not None else semantic_weight(snapshot, settings)
    by_id = True
    if request.search_fields:
        weights = read_weights(request.search_fields)
        absent = [name for name in weights if not selects_a_field(snapshot, name, visible)]
        warnings = [*warnings, *unknown_fields(snapshot, absent, visible)]
        by_id = any(weights[name] and (name.lower() in ID_NAMES or name == settings.id_field) for name in weights)
        snapshot = within_fields(snapshot, weights)
    if not snapshot.model.space.rank and mode != "keyword":
        # With no basis yet, the reranker still has all that the words give.
        mode, weight = "hybrid", 0.0
    factors: list[Factor] = []
    pin = pin_of(request, settings) if settings.pins else None
    if boosts := settings.boost if request.boost is None else request.boost:
        factors, doubts = factors_of(snapshot, boosts, visible)
        # A confined key is not told what the setting names.
        warnings = [*warnings, *doubts] if request.boost or visible is None else warnings
    whole = request.faceted or request.facet_filters or request.sort or request.distinct or request.min_score
    depth = None if whole or factors or pin else request.offset + request.limit
    neighbours = (settings.semantic_weight if request.semantic_weight is None else request.semantic_weight) != 0
    plan = Plan(mode, request.match, weight, request.exact, depth, RECIPE, neighbours, by_id, warnings, factors, pin)
    plan.by_page = mode == "hybrid" and isinstance(request, SearchRequest) and holds_sections(snapshot, visible)
    if neural or request.vector or settings.vector_field:
        plan.neural, doubts = usable(neural, snapshot, request, settings)
        plan.warnings, plan.vector_field = [*warnings, *doubts], settings.vector_field
    return snapshot, scope, plan


def semantic_weight(snapshot: Snapshot, settings: Settings) -> float:
    """The cosine's share in the hybrid blend, where a request names none."""
    return automatic_weight(snapshot.mean_length) if settings.semantic_weight == "auto" else settings.semantic_weight


def _read(snapshot: Snapshot, request: SearchRequest, plan: Plan, scope: Mask, visible: Mask | None) -> Query:
    text = request.q.strip()
    # An id is known to the collection, though it is no word.
    could_name = plan.by_id and text and (" " not in text or snapshot.has_spaced_id)
    named = snapshot.row_of(text, text.lower(), text.upper()) if could_name else -1
    named = named if named >= 0 and scope[named] else -1
    how = Reading(scope, visible, request.operators, request.typos and named < 0, request.prefix, plan.mode, plan.match)
    query = read_query(snapshot, request.q, how)
    query.named = named
    return query


def _matches(query: Query, plan: Plan, request: Options) -> Matches:
    """`min_score` comes before the boosts, so that they add and drop no match."""
    if plan.neural:
        plan.meaning, doubts = meaning_of(plan.neural, query, request)
        plan.warnings = [*plan.warnings, *doubts]
    matches = find_sections(query, plan) if plan.by_page else find_matches(query, plan)
    if request.min_score:
        spend(10 * len(matches.rows))
        matches = _keep(matches, np.flatnonzero(matches.scores >= np.float32(request.min_score)))
    if plan.factors:
        scores = boosted(matches.scores, matches.rows, plan.factors)
        if query.named >= 0 and plan.mode != "semantic":  # it still comes first, if it did
            scores[matches.scores == 1] = 1
        matches.scores = scores
    if plan.pin:
        matches = pinned(query.terms.snapshot, matches, plan.pin, query.scope)
    if plan.kept is not None:
        spend(10 * len(matches.rows))
        matches = _keep(matches, np.flatnonzero(plan.kept[matches.rows]))
    return matches


def _hits(
    snapshot: Snapshot, matches: Matches, narrowing: Narrowing | None, distinct: str | None, sort: list[str]
) -> Matches:
    """The matches that `facet_filters` and `distinct` leave."""
    if narrowing:
        matches = _keep(matches, narrowing.without(None)[0])
    if distinct:
        matches = _keep(matches, distinct_rows(snapshot, matches.rows, matches.scores, distinct, sort))
    return matches


def _answer(query: Query, plan: Plan, request: Options, visible: Mask | None, started: float) -> Answer:
    snapshot = query.terms.snapshot
    matches = _matches(query, plan, request)
    sort = [PINNED_FIRST, *request.sort] if plan.pin and request.sort else request.sort or []
    spend(10 * len(matches.rows) + 200 * (request.offset + request.limit) * len(snapshot.segments))
    narrowing = Narrowing(snapshot, matches.rows, request.facet_filters) if request.facet_filters else None
    facets = count_facets(snapshot, matches.rows, request, narrowing) if request.faceted else None
    matches = _hits(snapshot, matches, narrowing, request.distinct, sort)
    rows, scores, end = matches.rows, matches.scores, request.offset + request.limit
    page: NDArray[np.integer]
    if request.sort:
        page = first_sorted(snapshot, rows, scores, sort, end)[request.offset :]
    else:
        page = snapshot.best(rows, scores, end)[request.offset :]
    shown = rows.take(page)
    hits = render(
        query, shown, scores.take(page).clip(max=1) if plan.pin else scores.take(page), request, plan.vector_field
    )
    if request.sort:
        add_distances(snapshot, hits, shown, request.sort)
    if request.explain:
        explain(hits, shown, query, matches, plan)
    warnings = warnings_of(snapshot, request, visible, [*plan.warnings, *query.warnings], matches.total)
    took = round((perf_counter() - started) * 1e6) / 1000
    corrections, mode = query.corrections or None, plan.mode if snapshot.model.space.rank or plan.meaning else "keyword"
    return Answer(hits, matches.total, matches.exact, mode, snapshot.revision, took, facets, corrections, warnings)


def _keep(matches: Matches, indices: Ints | Offsets) -> Matches:
    return replace(matches, rows=matches.rows.take(indices), scores=matches.scores.take(indices), total=len(indices))
