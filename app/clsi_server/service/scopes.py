"""The documents that a search and a topic pick out. This is where searching and exploring meet."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from clsi_server.arrays import Ints, Mask
from clsi_server.budget import spend
from clsi_server.errors import InvalidInput
from clsi_server.explore.divisions import keep_division, kept_division
from clsi_server.explore.sampling import listed
from clsi_server.explore.topic_ids import Narrowing, Step, read_id
from clsi_server.explore.topics import Division, divide
from clsi_server.index import Snapshot
from clsi_server.index.hiding import View
from clsi_server.lazy import lazy
from clsi_server.search import matching
from clsi_server.search.filter.confinement import Confinement, confined
from clsi_server.search.ranking.match_set import Matches
from clsi_server.search.request import Search
from clsi_server.service.live.state import State
from clsi_server.settings import Settings

# These narrow a match set that the other parameters have decided.
_AFTER_MATCHING = {"facet_filters", "distinct"}
# With no query, the other parameters change nothing.
_WITHOUT_QUERY = {"filter", *_AFTER_MATCHING}
_DECIDING = Search.model_fields.keys() - _AFTER_MATCHING - {"topic"}
_PLAIN = Settings()


# How a topic limits a search: the pipeline's `within` and `kept`.
Bounds = tuple[Mask, Mask | None]


@dataclass(frozen=True, eq=False)
class Scope:
    state: State
    members: Mask  # of the snapshot: the live documents picked out
    find_teachers: Callable[[], Mask]  # called only to learn a division that is not kept
    confine: Confinement = ()
    steps: tuple[Step, ...] = ()  # that lead to the topic that it lies in
    narrowing: Narrowing | None = None  # within that topic
    origin: tuple[Search, Mask] | None = None  # the last search that narrowed it, and the rows that it ran among
    hits: Matches | None = None  # of that search, if it has a query and no topic was chosen since
    warnings: Sequence[str] = ()  # about that search

    @lazy
    def rows(self) -> Ints:
        return listed(self.state.snapshot, self.members)

    @lazy
    def teachers(self) -> Mask:
        """Of the generation: the documents that the members' topics are learnt from, since deleted or not."""
        return self.find_teachers()

    def bounds(self, search: Search) -> Bounds:
        """What matches depends on the documents searched. So the search that a topic came from is run as it was then,
        and finds the whole topic.
        """
        if self.origin and all(getattr(search, name) == getattr(self.origin[0], name) for name in _DECIDING):
            return self.origin[1], self.members
        return self.members, None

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


def scope_of(state: State, request: Search) -> Scope:
    scope, search = _topic(state, request.topic, ()), _settled(request, state.settings)
    if scope.origin and scope.origin[0] == search:
        return replace(scope, hits=_matching(scope, search, state.settings) if search.has_query else None)
    if not (search.narrows or state.settings.pin_for("")):
        return scope
    narrowing = Narrowing.of(search)
    narrowed = _narrowed(scope, narrowing)
    if 2 * np.count_nonzero(narrowed.teachers) < min(
        np.count_nonzero(narrowed.members), np.count_nonzero(scope.teachers)
    ):
        in_tail = msgspec.structs.replace(narrowing, in_tail=True)
        return replace(narrowed, find_teachers=lambda: scope.teachers, narrowing=in_tail)
    return narrowed


def hits_of(state: State, request: Search) -> tuple[Mask, Sequence[str]]:
    """The documents that a search finds, and its warnings. A pin for the empty query keeps none out of an export."""
    settings = state.settings if request.has_query else state.settings.model_copy(update={"pins": []})
    matches = _matching(_topic(state, request.topic, ()), _settled(request, settings), settings)
    return _mask(matches, state.snapshot), matches.warnings


def in_topic(state: State, topic: str | None, confine: Confinement = ()) -> Mask | None:
    """The live documents of the topic with this id, if there is one."""
    return _topic(state, topic, confine).members if topic else None


def bounds_of(state: State, request: Search, confine: Confinement) -> Bounds | tuple[None, None]:
    if not request.topic:
        return None, None
    scope = _topic(state, request.topic, confine)
    return scope.bounds(_settled(request, state.settings)) if scope.origin else (scope.members, None)


def _settled(request: Search, settings: Settings) -> Search:
    """The parameters that matter, and the settings that they default to, since those can change without a rebuild."""
    if not request.has_query:
        return Search(**{name: getattr(request, name) or None for name in _WITHOUT_QUERY})
    given = {name: getattr(request, name) for name in Search.model_fields if name != "topic"}
    given |= {name: given[name] or None for name in (*_WITHOUT_QUERY, "search_fields", "min_score")}
    if request.semantic_weight is None and settings.semantic_weight != "auto":
        given["semantic_weight"] = settings.semantic_weight
    search = Search(**given | {"mode": request.mode or settings.mode})
    return Narrowing.of(search).search() if search.vector else search  # rounded as in an id


def _topic(state: State, topic: str | None, confine: Confinement) -> Scope:
    snapshot = state.snapshot
    view, _ = confined(snapshot, state.settings, confine)
    if isinstance(view, View) and view.lacks_vectors:
        raise InvalidInput("invalid_topic", "Topics are learnt from vectors, which this key may not use. Omit `topic`.")
    scope = Scope(state, snapshot.live, lambda: Snapshot.of(snapshot.generation, 0).live, confine)
    for step in read_id(snapshot.generation, topic) if topic else ():
        if step.narrowing is not None:
            scope = _narrowed(scope, step.narrowing)
        scope = _in_cell(scope, step)
    return scope


def _narrowed(scope: Scope, narrowing: Narrowing) -> Scope:
    """Anyone can write an id. So what a confined key's narrowing finds must not depend on documents hidden from it."""
    search = narrowing.search()
    matches = _matching(scope, search, scope.state.settings)
    among, _ = scope.bounds(search)

    def find_teachers() -> Mask:
        state, taught = scope.state, Search() if narrowing.in_tail else search.model_copy(update={"vector": None})
        snapshot, visible = confined(Snapshot.of(state.snapshot.generation, 0), state.settings, scope.confine)
        # With no pins, boosts or neural vectors, which could change while the id lasts.
        return _mask(matching(snapshot, taught, _PLAIN, visible=visible, within=scope.teachers), snapshot)

    return replace(
        scope,
        members=_mask(matches, scope.state.snapshot),
        find_teachers=find_teachers,
        narrowing=narrowing,
        origin=(search, among),
        hits=matches if search.has_query else None,
        warnings=matches.warnings,
    )


def _matching(scope: Scope, search: Search, settings: Settings) -> Matches:
    snapshot, visible = confined(scope.state.snapshot, settings, scope.confine)
    within, kept = scope.bounds(search)
    return matching(snapshot, search, settings, visible=visible, within=within, kept=kept, neural=scope.state.neural)


def _mask(matches: Matches, snapshot: Snapshot) -> Mask:
    spend(snapshot.size // 4 + 5 * len(matches.rows))
    matched = np.zeros(snapshot.size, np.bool_)
    matched[matches.rows] = True
    return matched


def _in_cell(scope: Scope, step: Step) -> Scope:
    snapshot, division = scope.state.snapshot, scope.division(step.count, step.seed)

    def find_teachers() -> Mask:
        return division.in_cell(snapshot, scope.teachers, step.cell)

    members = division.in_cell(snapshot, scope.members, step.cell)
    return Scope(scope.state, members, find_teachers, scope.confine, (*scope.steps, step), origin=scope.origin)
