"""Exploring a state. Each answer says how many documents were in scope, and whether it rests on a sample of them."""

import msgspec
import numpy as np

from clsi_server.arrays import Ints
from clsi_server.budget import add_to_answer
from clsi_server.explore.collocations import Collocation, list_collocations
from clsi_server.explore.duplicates import Group, find_duplicates
from clsi_server.explore.labels import labels_of
from clsi_server.explore.map_layout import lay_out
from clsi_server.explore.related import RelatedTerms, related_terms
from clsi_server.explore.request import (
    CollocationsRequest,
    DuplicatesRequest,
    MapRequest,
    RelatedRequest,
    TermClustersRequest,
    TopicsRequest,
)
from clsi_server.explore.sampling import sample, with_vectors
from clsi_server.explore.terms import TermCluster, cluster_terms
from clsi_server.explore.topic_ids import Step, write_id
from clsi_server.explore.topics import COUNTED, Division, TopicSummary, divide, summarise_topics
from clsi_server.explore.trees import Leaf
from clsi_server.index import Snapshot
from clsi_server.search.answer import Hit
from clsi_server.search.filter.field_names import valueless_fields
from clsi_server.search.results.projection import Projection
from clsi_server.service.live.state import State
from clsi_server.service.scopes import Scope, scope_of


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
    """`unplaced` documents have no term of the latent space, and so no topic."""

    topics: list[Topic]
    unplaced: int


class Point(msgspec.Struct):
    """`topic` is an index into the map's topics."""

    id: str
    label: str
    x: float
    y: float
    topic: int


class Map(Explored):
    points: list[Point]
    topics: list[Topic]


class TermClusters(Explored):
    clusters: list[TermCluster]


class Collocations(Explored):
    collocations: list[Collocation]


class Duplicates(Explored):
    groups: list[Group]
    total_groups: int


def topics(state: State, request: TopicsRequest) -> Topics:
    scope = scope_of(state, request)
    rows = scope.rows()
    _, found = find_topics(scope, rows, request.count, request.examples)
    shown = [_shown(state.snapshot, id, topic, request.fields) for id, topic in found.items()]
    unplaced = max(len(rows) - sum(topic.size for topic in shown), 0)
    return Topics(len(rows), len(rows) > COUNTED, state.snapshot.revision, shown, unplaced, warnings=warnings_of(scope))


def map_of(state: State, request: MapRequest) -> Map:
    snapshot, scope = state.snapshot, scope_of(state, request)
    rows = scope.rows()
    division, found = find_topics(scope, rows, request.count, 0)
    numbers = {topic.cell: number for number, topic in enumerate(found.values())}
    chosen = sample(rows, request.limit)
    cells = division.assign(snapshot, chosen)
    in_topic = np.isin(cells, list(numbers))
    placed, vectors = with_vectors(snapshot, chosen[in_topic])
    columns = labelled_rows(snapshot, placed, request.label), lay_out(vectors).tolist(), cells[in_topic].tolist()
    points = [
        Point(leaf.id, leaf.label, round(x, 4), round(y, 4), numbers[cell])
        for leaf, (x, y), cell in zip(*columns, strict=True)
    ]
    shown = [_shown(snapshot, id, topic, None) for id, topic in found.items()]
    return Map(
        len(rows),
        len(rows) > request.limit,
        snapshot.revision,
        points,
        shown,
        warnings=warnings_of(scope, request.label),
    )


def related(state: State, request: RelatedRequest) -> RelatedTerms:
    return related_terms(state.snapshot, request.term, request.limit)


def term_clusters(state: State, request: TermClustersRequest) -> TermClusters:
    scope = scope_of(state, request)
    rows = scope.rows()
    clusters, sampled = cluster_terms(state.snapshot, rows, request.count, request.limit)
    return TermClusters(len(rows), sampled, state.snapshot.revision, clusters, warnings=warnings_of(scope))


def collocations(state: State, request: CollocationsRequest) -> Collocations:
    scope = scope_of(state, request)
    rows = scope.rows()
    found, sampled = list_collocations(state.snapshot, rows, request.limit)
    return Collocations(len(rows), sampled, state.snapshot.revision, found, warnings=warnings_of(scope))


def duplicates(state: State, request: DuplicatesRequest) -> Duplicates:
    scope = scope_of(state, request)
    rows = scope.rows()
    groups, count, sampled = find_duplicates(state.snapshot, rows, request.threshold, request.limit)
    return Duplicates(len(rows), sampled, state.snapshot.revision, groups, count, warnings=warnings_of(scope))


def find_topics(scope: Scope, rows: Ints, count: int, examples: int) -> tuple[Division, dict[str, TopicSummary]]:
    """The topics by their ids, largest first."""
    snapshot = scope.state.snapshot
    division = divide(snapshot, scope.teaching_rows(), count)
    return division, {
        write_id(snapshot.model, [*scope.steps, Step(scope.narrowing, count, division.seed, topic.cell)]): topic
        for topic in summarise_topics(snapshot, division, rows, examples)
    }


def _shown(snapshot: Snapshot, id: str, topic: TopicSummary, fields: list[str] | None) -> Topic:
    examples, projection = [], Projection(["*"] if fields is None else fields)
    for row, cosine in zip(topic.typical.tolist(), topic.cosines.tolist(), strict=True):
        body = projection.of(snapshot.body(row))
        add_to_answer(len(body))
        examples.append(Hit(snapshot.id(row), max(cosine, 0), cosine, msgspec.Raw(body)))
    return Topic(id, topic.label, topic.terms, topic.size, examples)


def labelled_rows(snapshot: Snapshot, rows: Ints, field: str | None) -> list[Leaf]:
    return list(map(Leaf, map(snapshot.id, rows.tolist()), labels_of(snapshot, rows, field)))


def warnings_of(scope: Scope, label: str | None = None) -> list[str]:
    labels = [] if label is None else [label]
    return list(dict.fromkeys([*scope.warnings, *valueless_fields(scope.state.snapshot, labels, None)]))
