"""Several searches in one request. They share one budget, so together they may cost no more than one may."""

import asyncio
from typing import NamedTuple, Self, cast

import msgspec
from fastapi import APIRouter, Response
from pydantic import Field, SkipValidation, ValidationError, model_validator

from clsi_server.api.access import admit
from clsi_server.api.call import Call
from clsi_server.api.encoding import pydantic_type
from clsi_server.api.errors import CallerLeft
from clsi_server.api.fast_path import respond_soon
from clsi_server.api.inputs import check_lengths, read_body
from clsi_server.api.routing import CurrentCall, Route, requires
from clsi_server.errors import InvalidInput, ServiceError
from clsi_server.responses import Failure, Fault
from clsi_server.search.answer import Answer
from clsi_server.search.merged import Merged, Part, merge
from clsi_server.search.ranking.pins import pin_of
from clsi_server.search.request import SearchRequest
from clsi_server.service import State, names, queries
from clsi_server.validation import Parameters, refusal

router = APIRouter(route_class=Route, dependencies=[requires("confined")])

MOST_SEARCHES = 50
# Every search renders as many hits as the merged page is deep.
MERGED_WINDOW = 1000


class OneSearch(SearchRequest):
    collection: str = Field(names.DEFAULT, min_length=1, description="The collection to search.")
    weight: float = Field(1, gt=0, le=100, description="In a merged list, multiplies this search's scores.")


class MultiSearch(Parameters):
    # Each is validated later, so that a fault in one is that search's error.
    searches: list[SkipValidation[OneSearch]] = Field(max_length=MOST_SEARCHES)
    merge: bool = Field(False, description="Answer with one list of hits, by score.")
    limit: int = Field(10, ge=0, le=MERGED_WINDOW, description="How many hits of the merged list to return.")
    offset: int = Field(0, ge=0, le=MERGED_WINDOW, description="How many hits of the merged list to skip.")

    @model_validator(mode="after")
    def _pages_a_merged_list(self) -> Self:
        if not self.merge and self.model_fields_set & {"limit", "offset"}:
            raise ValueError('limit and offset page a merged list. Add "merge": true, or give them in each search')
        if self.offset + self.limit > MERGED_WINDOW:
            raise ValueError(f"offset + limit may be at most {MERGED_WINDOW} in a merged list")
        return self


class Results(msgspec.Struct):
    results: list[Answer | Failure]


class _Ready(NamedTuple):
    state: State
    search: OneSearch


@router.post("/multi-search", response_model=pydantic_type(Results | Merged))
async def multi_search(call: CurrentCall, body: MultiSearch) -> Response:
    """Run several searches, of any collections: side by side, or merged into one list."""
    searches: list[_Ready | Failure] = []
    for number, given in enumerate(body.searches):
        if number:
            await asyncio.sleep(0)  # Validating them all at once could hold the event loop for too long.
        try:
            searches.append(await _ready(call, _read(given, body)))
        except ServiceError as error:
            searches.append(_failure(error, number, body))
    return await respond_soon(call, _answer, call, searches, body)


async def plain_multi_search(call: Call) -> Response:
    """The same without FastAPI, which takes as long as a search. A shop sends one for each keystroke."""
    call.route = "POST /multi-search"
    await admit(call, "confined")
    return await multi_search(call, cast(MultiSearch, await read_body(call, MultiSearch)))


def _read(given: object, body: MultiSearch) -> OneSearch:
    if not isinstance(given, dict):
        raise InvalidInput("invalid_parameter", 'A search is an object, such as {"collection": "books", "q": "tides"}.')
    try:
        search = OneSearch.model_validate(given)
    except ValidationError as error:
        raise refusal(error, OneSearch.model_fields, "parameter") from None
    if not body.merge:
        if "weight" in given:
            raise InvalidInput("invalid_parameter", "The parameter 'weight' needs \"merge\": true.")
        return search
    if search.sort:
        raise InvalidInput("invalid_parameter", "A merged list goes by score. Remove the parameter 'sort'.")
    if search.offset:
        raise InvalidInput("invalid_parameter", "Give the parameter 'offset' beside 'merge', to page the merged list.")
    depth = body.offset + body.limit
    return search.model_copy(update={"limit": min(search.limit, depth) if "limit" in given else depth})


async def _ready(call: Call, search: OneSearch) -> _Ready:
    """For a moment the call is a single search of that collection, and passes the same checks."""
    call.collection = search.collection
    try:
        await admit(call, "confined")
        check_lengths(vars(search), call.limits)
        return _Ready(await call.state(search.min_revision), search)
    finally:
        call.collection = None


def _answer(call: Call, searches: list[_Ready | Failure], body: MultiSearch) -> Results | Merged:
    results: list[Answer | Failure] = []
    parts = []
    for number, each in enumerate(searches):
        if isinstance(each, Failure):
            results.append(each)
            continue
        try:
            answer = queries.search(each.state, each.search, call.confine)
        except ServiceError as error:
            results.append(_failure(error, number, body))
        else:
            results.append(answer)
            pin = pin_of(each.search, each.state.settings)
            parts.append(Part(each.search.collection, each.search.weight, answer, pin))
    return merge(parts, body.offset, body.limit) if body.merge else Results(results)


def _failure(error: ServiceError, number: int, body: MultiSearch) -> Failure:
    """Raises the error if it is the whole request's. A merged list that lacked one search would look complete."""
    if isinstance(error, CallerLeft) or error.code == "answer_too_large":
        raise error
    if body.merge:
        # A view may keep its error and raise it again, so that one is left as it is.
        raise type(error)(error.code, f"searches[{number}]: {error.message}")
    return Failure(Fault(error.code, error.message))
