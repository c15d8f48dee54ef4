"""Exploring a state. Each answer says how many documents were in scope, and whether it rests on a sample of them."""

from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta

from clsi_server.arrays import Floats, Ints
from clsi_server.budget import add_to_answer, spend
from clsi_server.errors import InvalidInput
from clsi_server.explore.cells import UNPLACED
from clsi_server.explore.collocations import Collocation, list_collocations
from clsi_server.explore.duplicates import find_duplicates
from clsi_server.explore.labels import labels_of
from clsi_server.explore.map_layout import lay_out
from clsi_server.explore.related import RelatedTerms, direction_of, related_terms
from clsi_server.explore.request import (
    CollocationsRequest,
    DendrogramRequest,
    DuplicatesRequest,
    MapRequest,
    RelatedRequest,
    TermClustersRequest,
    TopicsRequest,
)
from clsi_server.explore.sampling import listed, sample, with_vectors
from clsi_server.explore.terms import TermCluster, cluster_terms, leading_terms, term_units
from clsi_server.explore.topic_ids import Step, write_id
from clsi_server.explore.topics import COUNTED, Division, TopicSummary, summarise_topics
from clsi_server.explore.trees import COVARIANCE_FROM, Leaf, build_tree, draw, whitened
from clsi_server.index import Snapshot
from clsi_server.search.answer import Hit
from clsi_server.search.filter.field_names import valueless_fields
from clsi_server.search.results.projection import Projection, projection_of
from clsi_server.service.live.state import State
from clsi_server.service.scopes import Scope, scope_of

# Not a tuple, whose schema has `"items": false`, which client generators refuse.
Join = Annotated[list[int | float], Meta(min_length=4, max_length=4)]


class Warned(msgspec.Struct, kw_only=True, omit_defaults=True):
    warnings: list[str] = []


class Explored(Warned):
    total: int
    sampled: bool
    revision: int


class Topic(msgspec.Struct):
    id: str
    label: str
    terms: list[str]
    size: int
    examples: list[Hit]


class Topics(Explored):
    """`unplaced` documents have no term of the latent space, and so no topic. `unplaced_id` lists them as if one."""

    topics: list[Topic]
    unplaced: int
    unplaced_id: str | None


class Point(msgspec.Struct):
    """`topic` is an index into the map's topics."""

    id: str
    label: str
    x: float
    y: float
    topic: int


class Map(Topics):
    points: list[Point]


class TermClusters(Explored):
    clusters: list[TermCluster]


class Collocations(Explored):
    collocations: list[Collocation]


class Group(msgspec.Struct):
    """Each of the `size` documents is at least `similarity` alike to another of them. `ids` is a page of them."""

    ids: list[str]
    size: int
    similarity: float


class Duplicates(Explored):
    groups: list[Group]
    total_groups: int


def topics(state: State, request: TopicsRequest) -> Topics:
    scope = scope_of(state, request)
    division, found = _find_topics(scope, request.count, request.examples)
    shown = [
        _shown(state.snapshot, id, topic, projection_of(request.fields, state.settings.vector_field))
        for id, topic in found.items()
    ]
    unplaced, total = _unplaced(scope, division, request.count), len(scope.rows)
    return Topics(total, total > COUNTED, state.snapshot.revision, shown, *unplaced, warnings=_warnings_of(scope))


def map_of(state: State, request: MapRequest) -> Map:
    snapshot, scope = state.snapshot, scope_of(state, request)
    division, found = _find_topics(scope, request.count, 0)
    numbers = {topic.cell: number for number, topic in enumerate(found.values())}
    chosen = sample(scope.rows, request.limit)
    cells = division.assign(snapshot, chosen)
    in_topic = np.isin(cells, list(numbers))
    placed, vectors = with_vectors(snapshot, chosen[in_topic])
    columns = _labelled_rows(snapshot, placed, request.label), lay_out(vectors).tolist(), cells[in_topic].tolist()
    points = [
        Point(leaf.id, leaf.label, round(x, 4), round(y, 4), numbers[cell])
        for leaf, (x, y), cell in zip(*columns, strict=True)
    ]
    shown = [_shown(snapshot, id, topic, None) for id, topic in found.items()]
    total, warnings = len(scope.rows), _warnings_of(scope, request.label)
    unplaced = _unplaced(scope, division, request.count)
    return Map(total, total > request.limit, snapshot.revision, shown, *unplaced, points, warnings=warnings)


def related(state: State, request: RelatedRequest) -> RelatedTerms:
    return related_terms(state.snapshot, request.term, request.limit)


def term_clusters(state: State, request: TermClustersRequest) -> TermClusters:
    scope = scope_of(state, request)
    clusters, sampled = cluster_terms(state.snapshot, scope.rows, request.count, request.limit)
    return TermClusters(len(scope.rows), sampled, state.snapshot.revision, clusters, warnings=_warnings_of(scope))


def collocations(state: State, request: CollocationsRequest) -> Collocations:
    scope = scope_of(state, request)
    found, sampled = list_collocations(state.snapshot, scope.rows, request.limit)
    return Collocations(len(scope.rows), sampled, state.snapshot.revision, found, warnings=_warnings_of(scope))


def duplicates(state: State, request: DuplicatesRequest) -> Duplicates:
    snapshot, scope = state.snapshot, scope_of(state, request)
    found = find_duplicates(snapshot, scope.rows, request.threshold)
    chosen = range(len(found)) if request.id is None else found.holding(snapshot.row_of(request.id))
    groups = []
    for number in chosen[request.offset : request.offset + request.limit]:
        spend()
        rows, end = np.sort(found.rows(number)), request.member_offset + request.member_limit
        page = rows[snapshot.best(rows, np.ones(len(rows), np.float32), end)][request.member_offset :]
        similarity = float(found.similarities[number])
        shown = min(round(similarity, 4), 0.9999) if similarity < 1 else 1.0
        groups.append(Group(list(map(snapshot.id, page.tolist())), len(rows), shown))
    warnings = _warnings_of(scope)
    return Duplicates(len(scope.rows), found.sampled, snapshot.revision, groups, len(found), warnings=warnings)


def _find_topics(scope: Scope, count: int, examples: int) -> tuple[Division, dict[str, TopicSummary]]:
    """The topics by their ids, largest first."""
    snapshot = scope.state.snapshot
    division = scope.division(count)
    division.place(snapshot, scope.members)
    return division, {
        _id_of(scope, division, count, topic.cell): topic
        for topic in summarise_topics(snapshot, division, scope.rows, examples)
    }


def _unplaced(scope: Scope, division: Division, count: int) -> tuple[int, str | None]:
    size = int(np.count_nonzero(division.in_cell(scope.state.snapshot, scope.members, UNPLACED)))
    return size, _id_of(scope, division, count, UNPLACED) if size else None


def _id_of(scope: Scope, division: Division, count: int, cell: int) -> str:
    return write_id(scope.state.snapshot.generation, [*scope.steps, Step(scope.narrowing, count, division.seed, cell)])


def _shown(snapshot: Snapshot, id: str, topic: TopicSummary, projection: Projection | None) -> Topic:
    examples = []
    for row, cosine in zip(topic.typical.tolist(), topic.cosines.tolist(), strict=True):
        body = projection.of(snapshot.body(row)) if projection else snapshot.body(row)
        add_to_answer(len(body))
        examples.append(Hit(snapshot.id(row), max(cosine, 0), cosine, msgspec.Raw(body)))
    return Topic(id, topic.label, topic.terms, topic.size, examples)


def _labelled_rows(snapshot: Snapshot, rows: Ints, field: str | None) -> list[Leaf]:
    return list(map(Leaf, map(snapshot.id, rows.tolist()), labels_of(snapshot, rows, field)))


def _warnings_of(scope: Scope, label: str | None = None) -> list[str]:
    labels = [] if label is None else [label]
    return list(dict.fromkeys([*scope.warnings, *valueless_fields(scope.state.snapshot, labels, None)]))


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
    choose = {"documents": _document_leaves, "topics": _topic_leaves, "terms": _term_leaves}[request.of]
    leaves, vectors, sampled = choose(scope, request)
    points = whitened(vectors, _population(state.snapshot, request)) if request.metric == "mahalanobis" else vectors
    tree = build_tree(points, request.metric, request.p, request.linkage, request.cut)
    if request.format == "svg":
        return draw(tree, leaves, request.cut)
    joins = [[int(a), int(b), height, int(size)] for a, b, height, size in tree.linkage.tolist()]
    total = len(scope.rows) if request.ids is None else len(leaves)
    shape = joins, tree.order, tree.cophenetic, tree.clusters
    return Dendrogram(
        total, sampled, state.snapshot.revision, leaves, *shape, warnings=_warnings_of(scope, request.label)
    )


def _document_leaves(scope: Scope, request: DendrogramRequest) -> tuple[list[Leaf], Floats, bool]:
    snapshot = scope.state.snapshot
    if request.ids is not None:
        chosen = np.array([_row_with_vector(snapshot, id) for id in dict.fromkeys(request.ids)], np.int32)
    elif scope.hits is not None:
        chosen = scope.hits.rows[snapshot.best(scope.hits.rows, scope.hits.scores, request.limit)]
    else:
        chosen = sample(scope.rows, request.limit)
    placed, vectors = with_vectors(snapshot, chosen)
    return (
        _labelled_rows(snapshot, placed, request.label),
        vectors,
        request.ids is None and len(chosen) < len(scope.rows),
    )


def _row_with_vector(snapshot: Snapshot, id: str) -> int:
    row = snapshot.require_row(id)
    if not snapshot.vectors(np.array([row], np.int32)).any():
        raise _no_vector(f"The document {id!r} has no word of the latent space")
    return row


def _topic_leaves(scope: Scope, request: DendrogramRequest) -> tuple[list[Leaf], Floats, bool]:
    _, found = _find_topics(scope, request.limit, 0)
    centres = _stacked(scope, [topic.centre for topic in found.values()])
    return [Leaf(id, topic.label) for id, topic in found.items()], centres, len(scope.rows) > COUNTED


def _term_leaves(scope: Scope, request: DendrogramRequest) -> tuple[list[Leaf], Floats, bool]:
    snapshot = scope.state.snapshot
    if request.terms is not None:
        directions = {term: direction_of(snapshot, term)[0] for term in request.terms}
        for term, direction in directions.items():
            if not direction.any():
                raise _no_vector(f"The term {term!r} is a stop word, or in no document of the latent space")
        return [Leaf(term, term) for term in directions], _stacked(scope, list(directions.values())), False
    occurrences, terms, _ = leading_terms(snapshot, scope.rows)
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
