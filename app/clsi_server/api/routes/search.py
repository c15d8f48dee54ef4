"""Searching."""

from collections.abc import Callable
from typing import TypeVar

import msgspec
from pydantic import Field

from clsi_server.api.call import Call
from clsi_server.api.routing import Router
from clsi_server.search.answer import Answer
from clsi_server.search.filter_syntax import Filter
from clsi_server.search.request import SearchRequest, SimilarRequest
from clsi_server.search.suggestions import Suggestion
from clsi_server.service import State, queries
from clsi_server.validation import Parameters

Request = TypeVar("Request", SearchRequest, SimilarRequest)

router = Router("Search", per_collection=True, direct=True)


class SuggestQuery(Parameters):
    q: str = Field("", description="What has been typed so far.")
    limit: int = Field(10, ge=1, le=100, description="How many suggestions to return.")


class Suggestions(msgspec.Struct):
    suggestions: list[Suggestion]


@router.get("/search", "confined")
async def search(call: Call, state: State, query: SearchRequest) -> Answer:
    """Find documents by their words and their meaning."""
    return await _run(queries.search, call, state, query)


@router.post("/search", "confined")
async def search_with_body(call: Call, state: State, body: SearchRequest) -> Answer:
    """The same search, with its parameters as JSON."""
    return await _run(queries.search, call, state, body)


@router.get("/similar", "confined")
async def similar(call: Call, state: State, query: SimilarRequest) -> Answer:
    """Find the documents that are most like a stored one, or like a text."""
    return await _run(queries.similar, call, state, query)


@router.post("/similar", "confined")
async def similar_with_body(call: Call, state: State, body: SimilarRequest) -> Answer:
    """The same, with its parameters as JSON."""
    return await _run(queries.similar, call, state, body)


@router.get("/suggest", "confined", lane="slow")
def suggest(call: Call, state: State, query: SuggestQuery) -> Suggestions:
    """Complete a query from the collection's own words."""
    return Suggestions(queries.suggest(state, query.q, query.limit, call.confine))


async def _run(
    find: Callable[[State, Request, Filter | None], Answer], call: Call, state: State, request: Request
) -> Answer:
    """Most searches end sooner than a thread would take them up."""
    confine = call.confine
    if queries.is_quick(state, request, confine):
        return find(state, request, confine)
    return await call.run("slow", find, state, request, confine)
