"""The documents that a request's `q`, `filter` and `topic` pick out. This is where searching and exploring meet."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from clsi_server.arrays import Floats, Ints, Mask
from clsi_server.explore.request import Scoped
from clsi_server.explore.sampling import listed
from clsi_server.explore.topic_ids import Narrowing, Query, Step, read_id
from clsi_server.explore.topics import divide
from clsi_server.index import Snapshot
from clsi_server.lazy import lazy
from clsi_server.search import matching, semantic_weight
from clsi_server.search.filter.evaluate import filter_warnings, passing, visible_rows
from clsi_server.search.filter.parser import Filter, parse
from clsi_server.search.request import SearchRequest
from clsi_server.service.live.state import State


@dataclass(frozen=True, eq=False)
class Scope:
    state: State
    members: Mask  # of the snapshot: the live documents picked out
    teachers: Mask  # of the generation: the documents that their topics are learnt from, deleted or not
    steps: tuple[Step, ...] = ()  # that lead to the topic that it lies in
    narrowing: Narrowing | None = None  # within that topic
    hits: tuple[Ints, Floats] | None = None  # the rows and scores of the last query
    warnings: Sequence[str] = ()  # about the request's filter

    @lazy
    def rows(self) -> Ints:
        return listed(self.state.snapshot, self.members)

    def teaching_rows(self) -> Ints:
        return np.flatnonzero(self.teachers).astype(np.int32)


def scope_of(state: State, request: Scoped) -> Scope:
    scope, settings = _topic(state, request.topic, None), state.settings
    if not (request.q.strip() or request.filter.strip()):
        return scope
    scope = replace(scope, warnings=filter_warnings(state.snapshot, parse(request.filter)))
    query = Query(request.q, settings.mode, semantic_weight(state.snapshot, settings)) if request.q.strip() else None
    narrowing = Narrowing(query, request.filter)
    narrowed = _narrowed(scope, narrowing, None)
    if 2 * np.count_nonzero(narrowed.teachers) < min(
        np.count_nonzero(narrowed.members), np.count_nonzero(scope.teachers)
    ):
        return replace(narrowed, teachers=scope.teachers, narrowing=msgspec.structs.replace(narrowing, in_tail=True))
    return narrowed


def in_topic(state: State, topic: str | None, confine: Filter | None = None) -> Mask | None:
    """The live documents of the topic with this id, if there is one."""
    return _topic(state, topic, confine).members if topic else None


def _topic(state: State, topic: str | None, confine: Filter | None) -> Scope:
    snapshot = state.snapshot
    scope = Scope(state, snapshot.live, Snapshot.of(snapshot.generation, 0).live)
    for step in read_id(snapshot.model, topic) if topic else ():
        if step.narrowing is not None:
            scope = _narrowed(scope, step.narrowing, confine)
        scope = _in_cell(scope, step)
    return scope


def _narrowed(scope: Scope, narrowing: Narrowing, confine: Filter | None) -> Scope:
    """Anyone can write an id. So what a confined key's narrowing finds must not depend on documents hidden from it."""
    state = scope.state
    members, hits = _matching(state, state.snapshot, scope.members, narrowing, confine)
    taught = Narrowing(None, "") if narrowing.in_tail else narrowing
    teachers, _ = _matching(state, Snapshot.of(state.snapshot.generation, 0), scope.teachers, taught, confine)
    return replace(scope, members=members, teachers=teachers, narrowing=narrowing, hits=hits)


def _matching(
    state: State, snapshot: Snapshot, among: Mask, narrowing: Narrowing, confine: Filter | None
) -> tuple[Mask, tuple[Ints, Floats] | None]:
    visible = visible_rows(snapshot, confine)
    among = among & passing(snapshot, narrowing.filter, visible)
    if narrowing.query is None:
        return among, None
    request = SearchRequest(**msgspec.structs.asdict(narrowing.query))
    matches = matching(snapshot, request, state.settings, visible=visible, within=among)
    matched = np.zeros(snapshot.size, np.bool_)
    matched[matches.rows] = True
    return matched, (matches.rows, matches.scores)


def _in_cell(scope: Scope, step: Step) -> Scope:
    snapshot, older = scope.state.snapshot, len(scope.teachers)
    division = divide(snapshot, scope.teaching_rows(), step.count, step.seed)
    cell = scope.members.copy()
    cell[:older] |= scope.teachers
    rows = np.flatnonzero(cell).astype(np.int32)
    cell[rows] = division.assign(snapshot, rows) == step.cell
    return Scope(scope.state, scope.members & cell, scope.teachers & cell[:older], (*scope.steps, step))
