"""Seeing what is in a collection."""

from starlette.responses import Response

from clsi_server.api.routing import Router
from clsi_server.explore import request
from clsi_server.explore.related import RelatedTerms
from clsi_server.service import State, dendrograms, exploring
from clsi_server.service.dendrograms import Dendrogram

router = Router("Exploring", per_collection=True)

_SVG = "image/svg+xml"


@router.get("/topics", "search", lane="slow")
def topics(state: State, query: request.TopicsRequest) -> exploring.Topics:
    """Divide the collection, a filter, a query's hits or a topic into topics. An id lasts until the next rebuild."""
    return exploring.topics(state, query)


@router.get("/map", "search", lane="slow")
def map_of(state: State, query: request.MapRequest) -> exploring.Map:
    """Places in the plane for a sample of documents, with their topics."""
    return exploring.map_of(state, query)


@router.get("/dendrogram", "search", lane="slow", answers={200: {"application/json": Dendrogram, _SVG: str}})
def dendrogram(state: State, query: request.DendrogramRequest) -> Dendrogram | Response:
    """A tree of documents, topics or terms, as JSON or SVG."""
    tree = dendrograms.dendrogram(state, query)
    return Response(tree, media_type=_SVG) if isinstance(tree, str) else tree


@router.get("/terms/related", "search", lane="slow")
def related_terms(state: State, query: request.RelatedRequest) -> RelatedTerms:
    """The terms that are nearest to a word in the latent space."""
    return exploring.related(state, query)


@router.get("/terms/clusters", "search", lane="slow")
def term_clusters(state: State, query: request.TermClustersRequest) -> exploring.TermClusters:
    """Groups of terms that occur in the same kinds of document."""
    return exploring.term_clusters(state, query)


@router.get("/terms/collocations", "search", lane="slow")
def collocations(state: State, query: request.CollocationsRequest) -> exploring.Collocations:
    """Pairs of words that stand together far more often than by chance."""
    return exploring.collocations(state, query)


@router.get("/duplicates", "search", lane="slow")
def duplicates(state: State, query: request.DuplicatesRequest) -> exploring.Duplicates:
    """Groups of documents that share nearly all their words."""
    return exploring.duplicates(state, query)
