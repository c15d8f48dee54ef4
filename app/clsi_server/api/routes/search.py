"""Searching. `api.fast_path` answers nearly all of these requests before they reach FastAPI.

These routes describe them in OpenAPI, and answer the rest, such as a HEAD or a percent-encoded path.
"""

from typing import Annotated, Any

from fastapi import APIRouter, Response
from pydantic import AfterValidator, Field

from clsi_server.api.fast_path import run_search
from clsi_server.api.routing import CollectionRoute, CurrentCall, InQuery, requires
from clsi_server.search.answer import Answer
from clsi_server.search.facet_request import FacetQuery, FacetRanges
from clsi_server.search.request import (
    AS_JSON,
    Options,
    SearchRequest,
    SelectionInUrl,
    SimilarRequest,
    SuggestRequest,
    read_boosts,
)
from clsi_server.service import queries

router = APIRouter(route_class=CollectionRoute, dependencies=[requires("confined")])


def _same_as(name: str) -> Any:
    return Field(None, description=Options.model_fields[name].description)


class _InUrl(SelectionInUrl, Options):
    facet_query: Annotated[FacetQuery | None, AS_JSON] = _same_as("facet_query")
    facet_ranges: Annotated[FacetRanges | None, AS_JSON] = _same_as("facet_ranges")
    # FastAPI would gather a parameter that is declared as a list from repeats of its name.
    boost: Annotated[Any, AfterValidator(read_boosts), AS_JSON] = _same_as("boost")


class SearchQuery(_InUrl, SearchRequest):
    pass


class SimilarQuery(_InUrl, SimilarRequest):
    pass


@router.get("/search", response_model=Answer)
async def search(call: CurrentCall, query: InQuery[SearchQuery]) -> Response:
    """Find documents by their words and their meaning."""
    return await run_search(call, queries.search, query)


@router.post("/search", response_model=Answer)
async def search_with_body(call: CurrentCall, body: SearchRequest) -> Response:
    """The same search, with its parameters as JSON."""
    return await run_search(call, queries.search, body)


@router.get("/similar", response_model=Answer)
async def similar(call: CurrentCall, query: InQuery[SimilarQuery]) -> Response:
    """Find the documents that are most like a stored one, or like a text."""
    return await run_search(call, queries.similar, query)


@router.post("/similar", response_model=Answer)
async def similar_with_body(call: CurrentCall, body: SimilarRequest) -> Response:
    """The same, with its parameters as JSON."""
    return await run_search(call, queries.similar, body)


@router.get("/suggest", response_model=queries.Suggestions)
async def suggest(call: CurrentCall, query: InQuery[SuggestRequest]) -> Response:
    """Complete a query from the collection's own words."""
    return await run_search(call, queries.suggest, query)
