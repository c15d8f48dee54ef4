"""Seeing what is in a collection."""

from typing import Any

from fastapi import APIRouter, Response

from clsi_server.api.routing import CollectionRoute, CurrentCall, InQuery, requires
from clsi_server.explore import request
from clsi_server.explore.related import RelatedTerms
from clsi_server.service import State, exploring

router = APIRouter(route_class=CollectionRoute, dependencies=[requires("search")])

_SVG = "image/svg+xml"
_PICTURE: dict[int | str, Any] = {200: {"content": {_SVG: {"schema": {"type": "string"}}}}}


@router.get("/topics", response_model=exploring.Topics)
async def topics(call: CurrentCall, query: InQuery[request.TopicsRequest]) -> Response:
    """Divide the collection, a filter, a query's hits or a topic into topics. An id lasts until the next rebuild."""
    return await call.respond("slow", exploring.topics, await call.state(query.min_revision), query)


@router.get("/map", response_model=exploring.Map)
async def map_of(call: CurrentCall, query: InQuery[request.MapRequest]) -> Response:
    """Places in the plane for a sample of documents, with their topics."""
    return await call.respond("slow", exploring.map_of, await call.state(query.min_revision), query)


@router.get("/dendrogram", response_model=exploring.Dendrogram, responses=_PICTURE)
async def dendrogram(call: CurrentCall, query: InQuery[request.DendrogramRequest]) -> Response:
    """A tree of documents, topics or terms, as JSON or SVG."""

    def draw(state: State) -> exploring.Dendrogram | Response:
        tree = exploring.dendrogram(state, query)
        return Response(tree, media_type=_SVG) if isinstance(tree, str) else tree

    return await call.respond("slow", draw, await call.state(query.min_revision))


@router.get("/terms/related", response_model=RelatedTerms)
async def related_terms(call: CurrentCall, query: InQuery[request.RelatedRequest]) -> Response:
    """The terms that are nearest to a word in the latent space."""
    return await call.respond("slow", exploring.related, await call.state(query.min_revision), query)


@router.get("/terms/clusters", response_model=exploring.TermClusters)
async def term_clusters(call: CurrentCall, query: InQuery[request.TermClustersRequest]) -> Response:
    """Groups of terms that occur in the same kinds of document."""
    return await call.respond("slow", exploring.term_clusters, await call.state(query.min_revision), query)


@router.get("/terms/collocations", response_model=exploring.Collocations)
async def collocations(call: CurrentCall, query: InQuery[request.CollocationsRequest]) -> Response:
    """Pairs of words that stand together far more often than by chance."""
    return await call.respond("slow", exploring.collocations, await call.state(query.min_revision), query)


@router.get("/duplicates", response_model=exploring.Duplicates)
async def duplicates(call: CurrentCall, query: InQuery[request.DuplicatesRequest]) -> Response:
    """Groups of documents that share nearly all their words."""
    return await call.respond("slow", exploring.duplicates, await call.state(query.min_revision), query)
