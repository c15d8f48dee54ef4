"""Searching."""

from collections.abc import Callable
from typing import TypeVar

import msgspec
from pydantic import Field

from clsi_server.api.call import Call
from clsi_server.api.routing import Router
from clsi_server.budget import Budget, OverBudget
from clsi_server.search.answer import Answer
from clsi_server.search.filter.parser import Filter
from clsi_server.search.query.suggestions import Suggestion
from clsi_server.search.request import SearchRequest, SimilarRequest
from clsi_server.service import State, queries
from clsi_server.validation import Parameters

Request = TypeVar("Request")

_QUICK_NANOSECONDS = 15_000_000

router = Router("Search", per_collection=True, direct=True)


class SuggestQuery(Parameters):
    q: str = Field("", description="What has been typed so far.")
    limit: int = Field(10, ge=1, le=100, description="How many suggestions to return.")


class Suggestions(msgspec.Struct):
    suggestions: list[Suggestion]


@router.get("/search", "confined", answers={200: Answer})
async def search(call: Call, state: State, query: SearchRequest) -> object:
    """Find documents by their words and their meaning."""
    return await _run(queries.search, call, state, query)


@router.post("/search", "confined", answers={200: Answer})
async def search_with_body(call: Call, state: State, body: SearchRequest) -> object:
    """The same search, with its parameters as JSON."""
    return await _run(queries.search, call, state, body)


@router.get("/similar", "confined", answers={200: Answer})
async def similar(call: Call, state: State, query: SimilarRequest) -> object:
    """Find the documents that are most like a stored one, or like a text."""
    return await _run(queries.similar, call, state, query)


@router.post("/similar", "confined", answers={200: Answer})
async def similar_with_body(call: Call, state: State, body: SimilarRequest) -> object:
    """The same, with its parameters as JSON."""
    return await _run(queries.similar, call, state, body)


@router.get("/suggest", "confined", answers={200: Suggestions})
async def suggest(call: Call, state: State, query: SuggestQuery) -> object:
    """Complete a query from the collection's own words."""
    return await _run(_suggest, call, state, query)


def _suggest(state: State, query: SuggestQuery, confine: Filter | None) -> Suggestions:
    return Suggestions(queries.suggest(state, query.q, query.limit, confine))


async def _run(
    find: Callable[[State, Request, Filter | None], object], call: Call, state: State, request: Request
) -> object:
    """Most searches end sooner than a thread would take them up, so each starts on the event loop."""
    try:
        with Budget(_QUICK_NANOSECONDS, call.process.config.limits.answer_bytes):
            return find(state, request, call.confine)
    except OverBudget:
        pass
    return await call.respond("slow", find, state, request, call.confine)
