"""Listing, dropping and swapping collections."""

from fastapi import APIRouter, Response
from pydantic import Field

from clsi_server.api.access import require_collection
from clsi_server.api.encoding import json_response
from clsi_server.api.routing import CollectionName, CurrentCall, Route, requires
from clsi_server.responses import Collections, Dropped, Swapped
from clsi_server.service import collections
from clsi_server.validation import Parameters

router = APIRouter(route_class=Route, dependencies=[requires("admin")])


class Swap(Parameters):
    other: str = Field(alias="with", description="The collection to exchange names with.")


@router.get("/collections", response_model=Collections)
async def list_collections(call: CurrentCall) -> Response:
    """The collections that the key may use."""

    def listing() -> Collections:
        allowed, summaries = call.allowed_collections, collections.listing(call.service)
        return Collections([each for each in summaries if allowed is None or each.name in allowed])

    return await call.respond("ordinary", listing)


@router.delete("/collections/{name}", response_model=Dropped)
async def drop_collection(call: CurrentCall, name: CollectionName) -> Response:
    """Delete a collection with its documents and settings. `default` is emptied."""
    await call.run("writes", collections.drop, call.service, name)
    return json_response(Dropped(name))


@router.post("/collections/{name}/swap", response_model=Swapped)
async def swap_collections(call: CurrentCall, name: CollectionName, body: Swap) -> Response:
    """Exchange two collections' names in one step, as after loading a fresh copy beside the one in use."""
    require_collection(call, body.other)
    await call.run("writes", collections.swap, call.service, name, body.other)
    return json_response(Swapped([name, body.other]))
