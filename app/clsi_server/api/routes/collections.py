"""Listing, dropping and swapping collections."""

import msgspec
from pydantic import Field

from clsi_server.api.access import require_collection
from clsi_server.api.call import Call
from clsi_server.api.routing import Router
from clsi_server.service import collections
from clsi_server.service.collections import Summary
from clsi_server.validation import Parameters

router = Router("Collections")


class Swap(Parameters):
    other: str = Field(alias="with", description="The collection to exchange names with.")


class Collections(msgspec.Struct):
    collections: list[Summary]


class Dropped(msgspec.Struct):
    dropped: str


class Swapped(msgspec.Struct):
    swapped: list[str]


@router.get("/collections", "admin")
def list_collections(call: Call) -> Collections:
    """The collections that the key may use."""
    listing = collections.listing(call.service)
    return Collections([summary for summary in listing if call.reach is None or summary.name in call.reach])


@router.delete("/collections/{name}", "admin", lane="writes")
def drop_collection(call: Call, name: str) -> Dropped:
    """Delete a collection with its documents and settings. `default` is emptied."""
    collections.drop(call.service, name)
    return Dropped(name)


@router.post("/collections/{name}/swap", "admin", lane="writes")
def swap_collections(call: Call, name: str, body: Swap) -> Swapped:
    """Exchange two collections' names in one step, as after loading a fresh copy beside the one in use."""
    require_collection(call, body.other)
    collections.swap(call.service, name, body.other)
    return Swapped([name, body.other])
