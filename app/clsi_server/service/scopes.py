"""The documents that a request's `q`, `filter` and `topic` pick out. This is where searching and exploring meet."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from clsi_server.arrays import Floats, Ints, Mask
from clsi_server.errors import InvalidInput
from clsi_server.explore.divisions import keep_division, kept_division
from clsi_server.explore.request import Scoped
from clsi_server.explore.sampling import listed
from clsi_server.explore.topic_ids import Narrowing, Query, Step, read_id
from clsi_server.explore.topics import Division, divide
from clsi_server.index import Snapshot
from clsi_server.index.hiding import View
from clsi_server.lazy import lazy
from clsi_server.search import matching, semantic_weight
from clsi_server.search.filter.confinement import Confinement, confined
from clsi_server.search.filter.evaluate import filter_warnings, passing
from clsi_server.search.filter.parser import parse
from clsi_server.search.request import SearchRequest
from clsi_server.service.live.state import State


@dataclass(frozen=True, eq=False)
class Scope:
    state: State
    members: Mask  # of the snapshot: the live documents picked out
    find_teachers: Callable[[], Mask]  # called only to learn a division that is not kept
    confine: Confinement = ()
    steps: tuple[Step, ...] = ()  # that lead to the topic that it lies in
    narrowing: Narrowing | None = None  # within that topic
    hits: tuple[Ints, Floats] | None = None  # the rows and scores of the last query
    warnings: Sequence[str] = ()  # about the request's filter

    @lazy
    def rows(self) -> Ints:
        return listed(self.state.snapshot, self.members)

    @lazy
    def teachers(self) -> Mask:
        """Of the generation: the documents that the members' topics are learnt from, since deleted or not."""
        return self.find_teachers()

    def division(self, count: int, seed: int | None = None) -> Division:
        """Into `count` topics, from the start that a seed names, or the best of several."""
        snapshot = self.state.snapshot
        if seed is not None and (kept := kept_division(snapshot, self._key(count, seed))):
            return kept
        learnt = divide(snapshot, self.teachers, count, seed)
        return keep_division(snapshot, self._key(count, learnt.seed), learnt)

    def _key(self, count: int, seed: int) -> bytes:
        """All that a division depends on, besides the generation. Only a narrowing reads the confinement."""
        narrowed = self.narrowing is not None or any(step.narrowing is not None for step in self.steps)
        return msgspec.msgpack.encode([self.steps, self.narrowing, count, seed, self.confine if narrowed else None])


def scope_of(state: State, request: Scoped) -> Scope:
    scope, settings = _topic(state, request.topic, ()), state.settings
    if not (request.q.strip() or request.filter.strip()):
        return scope
    scope = replace(scope, warnings=filter_warnings(state.snapshot, parse(request.filter)))
    query = Query(request.q, settings.mode, semantic_weight(state.snapshot, settings)) if request.q.strip() else None
    narrowing = Narrowing(query, request.filter)
    narrowed = _narrowed(scope, narrowing)
    if 2 * np.count_nonzero(narrowed.teachers) < min(
        np.count_nonzero(narrowed.members), np.count_nonzero(scope.teachers)
    ):
        in_tail = msgspec.structs.replace(narrowing, in_tail=True)
        return replace(narrowed, find_teachers=lambda: scope.teachers, narrowing=in_tail)
    return narrowed


def in_topic(state: State, topic: str | None, confine: Confinement = ()) -> Mask | None:
    """The live documents of the topic with this id, if there is one."""
    if not topic:
        return None
    view, _ = confined(state.snapshot, state.settings, confine)
    if isinstance(view, View) and view.lacks_vectors:
        raise InvalidInput("invalid_topic", "Topics are learnt from vectors, which this key may not use. Omit `topic`.")
    return _topic(state, topic, confine).members


def _topic(state: State, topic: str | None, confine: Confinement) -> Scope:
    snapshot = state.snapshot
    scope = Scope(state, snapshot.live, lambda: Snapshot.of(snapshot.generation, 0).live, confine)
    for step in read_id(snapshot.generation, topic) if topic else ():
        if step.narrowing is not None:
            scope = _narrowed(scope, step.narrowing)
        scope = _in_cell(scope, step)
    return scope


def _narrowed(scope: Scope, narrowing: Narrowing) -> Scope:
    """Anyone can write an id. So what a confined key's narrowing finds must not depend on documents hidden from it."""
    state, confine = scope.state, scope.confine
    members, hits = _matching(state, state.snapshot, scope.members, narrowing, confine)

    def find_teachers() -> Mask:
        taught = Narrowing(None, "") if narrowing.in_tail else narrowing
        return _matching(state, Snapshot.of(state.snapshot.generation, 0), scope.teachers, taught, confine)[0]

    return replace(scope, members=members, find_teachers=find_teachers, narrowing=narrowing, hits=hits)


def _matching(
    state: State, snapshot: Snapshot, among: Mask, narrowing: Narrowing, confine: Confinement
) -> tuple[Mask, tuple[Ints, Floats] | None]:
    snapshot, visible = confined(snapshot, state.settings, confine)
    among = among & passing(snapshot, narrowing.filter, visible)
    if narrowing.query is None:
        return among, None
    request = SearchRequest(**msgspec.structs.asdict(narrowing.query))
    matches = matching(snapshot, request, state.settings, visible=visible, within=among)
    matched = np.zeros(snapshot.size, np.bool_)
    matched[matches.rows] = True
    return matched, (matches.rows, matches.scores)


def _in_cell(scope: Scope, step: Step) -> Scope:
    snapshot, division = scope.state.snapshot, scope.division(step.count, step.seed)

    def find_teachers() -> Mask:
        return division.in_cell(snapshot, scope.teachers, step.cell)

    members = division.in_cell(snapshot, scope.members, step.cell)
    return Scope(scope.state, members, find_teachers, scope.confine, (*scope.steps, step))
