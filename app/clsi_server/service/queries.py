"""Searching a state. `confine` is what the caller's key or token may see."""

import msgspec

from clsi_server.search import pipeline
from clsi_server.search.answer import Answer
from clsi_server.search.filter.confinement import Confinement, confined
from clsi_server.search.query import suggestions
from clsi_server.search.request import SearchRequest, SimilarRequest, SuggestRequest
from clsi_server.service.live.state import State
from clsi_server.service.scopes import bounds_of, in_topic


class Suggestions(msgspec.Struct):
    suggestions: list[suggestions.Suggestion]


def search(state: State, request: SearchRequest, confine: Confinement = ()) -> Answer:
    snapshot, visible = confined(state.snapshot, state.settings, confine)
    within, kept = bounds_of(state, request, confine)
    return pipeline.search(
        snapshot, request, state.settings, visible=visible, within=within, kept=kept, neural=state.neural
    )


def similar(state: State, request: SimilarRequest, confine: Confinement = ()) -> Answer:
    snapshot, visible = confined(state.snapshot, state.settings, confine)
    within = in_topic(state, request.topic, confine)
    return pipeline.similar(snapshot, request, state.settings, visible=visible, within=within, neural=state.neural)


def suggest(state: State, request: SuggestRequest, confine: Confinement = ()) -> Suggestions:
    snapshot, visible = confined(state.snapshot, state.settings, confine)
    return Suggestions(suggestions.suggest(snapshot, request.q, request.limit, visible))
