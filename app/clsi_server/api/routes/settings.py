"""A collection's settings and figures."""

from typing import Any

from pydantic import RootModel
from pydantic.json_schema import JsonSchemaValue

from clsi_server.api.call import Call
from clsi_server.api.routing import Router
from clsi_server.explore.profiles import Profiles, profile_fields
from clsi_server.service import State, collections
from clsi_server.settings import Settings

router = Router("Settings", per_collection=True)


class SettingsChange(RootModel[dict[str, Any]]):
    """The service checks these, together with the settings that they leave alone."""

    @classmethod
    def __get_pydantic_json_schema__(cls, *_: object) -> JsonSchemaValue:
        settings = Settings.model_json_schema()
        nullable = {name: {"anyOf": [schema, {"type": "null"}]} for name, schema in settings["properties"].items()}
        return settings | {"title": cls.__name__, "properties": nullable, "examples": [{"language": "english"}]}


@router.get("/settings", "admin")
def get_settings(call: Call) -> Settings:
    """Every setting of the collection."""
    return collections.settings(call.service, call.name)


@router.patch("/settings", "admin", lane="writes")
def change_settings(call: Call, body: SettingsChange) -> Settings:
    """Change the settings that are named; null restores a default. A change that needs a rebuild queues one."""
    return collections.change_settings(call.service, call.name, body.root)


@router.get("/stats", "search", lane="slow")
def stats(state: State) -> dict[str, Any]:
    """The collection's size, and what its last rebuild chose."""
    return collections.stats(state)


@router.get("/fields", "search", lane="slow")
def fields(state: State) -> Profiles:
    """What each field holds, in a sample of up to 1,000 documents or 4 MB."""
    return profile_fields(state.snapshot)
