"""A collection's settings and figures."""

from typing import Any

from fastapi import APIRouter, Response
from pydantic import GetJsonSchemaHandler, RootModel
from pydantic.json_schema import JsonSchemaValue

from clsi_server.api.routing import CollectionRoute, CurrentCall, requires
from clsi_server.explore.profiles import Profiles, profile_fields
from clsi_server.responses import Stats
from clsi_server.service import collections
from clsi_server.settings import Settings

router = APIRouter(route_class=CollectionRoute)


class SettingsChange(RootModel[dict[str, Any]]):
    """Any JSON object. The service validates it, merged with the settings that it does not name."""

    @classmethod
    def __get_pydantic_json_schema__(cls, _: object, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        settings = handler.resolve_ref_schema(handler(Settings.__pydantic_core_schema__))
        nullable = {name: {"anyOf": [schema, {"type": "null"}]} for name, schema in settings["properties"].items()}
        return settings | {"title": cls.__name__, "properties": nullable, "examples": [{"language": "english"}]}


@router.get("/settings", dependencies=[requires("admin")], response_model=Settings)
async def get_settings(call: CurrentCall) -> Response:
    """Every setting of the collection."""
    return await call.respond("ordinary", collections.settings, call.service, call.name)


@router.patch("/settings", dependencies=[requires("admin")], response_model=Settings)
async def change_settings(call: CurrentCall, body: SettingsChange) -> Response:
    """Change the settings that are named; null restores a default. A change that needs a rebuild queues one."""
    return await call.respond("writes", collections.change_settings, call.service, call.name, body.root)


@router.get("/stats", dependencies=[requires("search")], response_model=Stats)
async def stats(call: CurrentCall) -> Response:
    """The collection's size, and what its last rebuild chose."""
    return await call.respond("slow", collections.stats, await call.state())


@router.get("/fields", dependencies=[requires("search")], response_model=Profiles)
async def fields(call: CurrentCall) -> Response:
    """What each field holds, in a sample of up to 1,000 documents or 4 MB."""
    return await call.respond("slow", profile_fields, (await call.state()).snapshot)
