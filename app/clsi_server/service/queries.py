"""Searching a state. `confine` is the filter of a key that may see only some documents."""

import msgspec

from clsi_server.search import pipeline
from clsi_server.search.answer import Answer
from clsi_server.search.filter.evaluate import visible_rows
from clsi_server.search.filter.parser import Filter
from clsi_server.search.query import suggestions
from clsi_server.search.request import SearchRequest, SimilarRequest, SuggestRequest
from clsi_server.service.live.state import State
from clsi_server.service.scopes import in_topic


class Suggestions(msgspec.Struct):
    suggestions: list[suggestions.Suggestion]


def search(state: State, request: SearchRequest, confine: Filter | None = None) -> Answer:
    within, visible = in_topic(state, request.topic, confine), visible_rows(state.snapshot, confine)
    return pipeline.search(state.snapshot, request, state.settings, visible=visible, within=within)


def similar(state: State, request: SimilarRequest, confine: Filter | None = None) -> Answer:
    within, visible = in_topic(state, request.topic, confine), visible_rows(state.snapshot, confine)
    return pipeline.similar(state.snapshot, request, state.settings, visible=visible, within=within)


def suggest(state: State, request: SuggestRequest, confine: Filter | None = None) -> Suggestions:
    visible = visible_rows(state.snapshot, confine)
    return Suggestions(suggestions.suggest(state.snapshot, request.q, request.limit, visible))
