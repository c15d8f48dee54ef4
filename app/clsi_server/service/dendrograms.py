"""Choosing the leaves of a dendrogram: documents, topics or terms."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from clsi_server.arrays import Floats, Ints
from clsi_server.errors import InvalidInput
from clsi_server.explore.related import direction_of
from clsi_server.explore.request import DendrogramRequest
from clsi_server.explore.sampling import listed, sample, with_vectors
from clsi_server.explore.terms import leading_terms, term_units
from clsi_server.explore.topics import COUNTED
from clsi_server.explore.trees import COVARIANCE_FROM, Leaf, build_tree, draw, whitened
from clsi_server.index import Snapshot
from clsi_server.service.exploring import Explored, find_topics, labelled_rows, warnings_of
from clsi_server.service.live.state import State
from clsi_server.service.scopes import Scope, scope_of

# Not a tuple, whose schema has `"items": false`, which client generators refuse.
Join = Annotated[list[int | float], Meta(min_length=4, max_length=4)]


class Dendrogram(Explored):
    """Row i of `linkage` joins two nodes, at a height, into node len(leaves) + i, which has so many leaves."""

    leaves: list[Leaf]
    linkage: list[Join]
    order: list[int]
    cophenetic: float | None
    clusters: list[int] | None


def dendrogram(state: State, request: DendrogramRequest) -> Dendrogram | str:
    """The tree, or with `format=svg` its picture."""
    scope = scope_of(state, request)
    rows = scope.rows()
    choose = {"documents": _document_leaves, "topics": _topic_leaves, "terms": _term_leaves}[request.of]
    leaves, vectors, sampled = choose(scope, rows, request)
    points = whitened(vectors, _population(state.snapshot, request)) if request.metric == "mahalanobis" else vectors
    tree = build_tree(points, request.metric, request.p, request.linkage, request.cut)
    if request.format == "svg":
        return draw(tree, leaves, request.cut)
    joins = [[int(a), int(b), height, int(size)] for a, b, height, size in tree.linkage.tolist()]
    total = len(rows) if request.ids is None else len(leaves)
    shape = joins, tree.order, tree.cophenetic, tree.clusters
    return Dendrogram(
        total, sampled, state.snapshot.revision, leaves, *shape, warnings=warnings_of(scope, request.label)
    )


def _document_leaves(scope: Scope, rows: Ints, request: DendrogramRequest) -> tuple[list[Leaf], Floats, bool]:
    snapshot = scope.state.snapshot
    if request.ids is not None:
        chosen = np.array([_row_with_vector(snapshot, id) for id in dict.fromkeys(request.ids)], np.int32)
    elif scope.hits is not None:
        chosen = scope.hits[0][snapshot.best(*scope.hits, request.limit)]
    else:
        chosen = sample(rows, request.limit)
    placed, vectors = with_vectors(snapshot, chosen)
    return labelled_rows(snapshot, placed, request.label), vectors, request.ids is None and len(chosen) < len(rows)


def _row_with_vector(snapshot: Snapshot, id: str) -> int:
    row = snapshot.require_row(id)
    if not snapshot.vectors(np.array([row], np.int32)).any():
        raise _no_vector(f"The document {id!r} has no word of the latent space")
    return row


def _topic_leaves(scope: Scope, rows: Ints, request: DendrogramRequest) -> tuple[list[Leaf], Floats, bool]:
    _, found = find_topics(scope, rows, request.limit, 0)
    centres = _stacked(scope, [topic.centre for topic in found.values()])
    return [Leaf(id, topic.label) for id, topic in found.items()], centres, len(rows) > COUNTED


def _term_leaves(scope: Scope, rows: Ints, request: DendrogramRequest) -> tuple[list[Leaf], Floats, bool]:
    snapshot = scope.state.snapshot
    if request.terms is not None:
        directions = {term: direction_of(snapshot, term)[0] for term in request.terms}
        for term, direction in directions.items():
            if not direction.any():
                raise _no_vector(f"The term {term!r} is a stop word, or in no document of the latent space")
        return [Leaf(term, term) for term in directions], _stacked(scope, list(directions.values())), False
    occurrences, terms, _ = leading_terms(snapshot, rows)
    terms = terms[term_units(snapshot.model, terms).any(axis=1)]
    words = occurrences.spell_first(terms, request.limit)
    units = term_units(snapshot.model, np.array(list(words), np.int32))
    return [Leaf(word, word) for word in words.values()], units, len(words) < len(terms)


def _population(snapshot: Snapshot, request: DendrogramRequest) -> Floats:
    """A sample of all the collection's terms, or else of its documents, for their covariance."""
    if request.of == "terms":
        return term_units(
            snapshot.model, sample(np.arange(len(snapshot.model.space.terms), dtype=np.int32), COVARIANCE_FROM)
        )
    return with_vectors(snapshot, sample(listed(snapshot, snapshot.live), COVARIANCE_FROM))[1]


def _stacked(scope: Scope, vectors: list[Floats]) -> Floats:
    return np.array(vectors, np.float32).reshape(len(vectors), scope.state.snapshot.model.space.rank)


def _no_vector(cause: str) -> InvalidInput:
    return InvalidInput("no_vector", f"{cause}, so it has no place in a tree. Leave it out, or rebuild if it is new.")
