"""Making and revoking API keys."""

import msgspec
from fastapi import APIRouter, Depends, Response
from pydantic import AwareDatetime, Field

from clsi_server.api.encoding import json_response
from clsi_server.api.routing import CurrentCall, Route, requires
from clsi_server.errors import Forbidden
from clsi_server.responses import Revoked
from clsi_server.search.filter.parser import Filter
from clsi_server.service import keys
from clsi_server.service.keys import Key, NewKey, Role
from clsi_server.validation import Parameters


async def _require_all_collections(call: CurrentCall) -> None:
    """A key that is limited to some collections could otherwise make itself a wider one."""
    if call.allowed_collections is not None:
        raise Forbidden(
            "collection_not_allowed", "This route needs an admin key that is not limited to some collections."
        )


router = APIRouter(route_class=Route, dependencies=[requires("admin"), Depends(_require_all_collections)])


class KeyRequest(Parameters):
    role: Role = Field(description="What the key may do.")
    collections: list[str] | None = Field(None, min_length=1, description="The only collections that it may use.")
    filter: Filter | None = Field(None, description="Confines a `search` key to the documents that pass it.")
    expires_at: AwareDatetime | None = Field(None, description="Such as 2030-01-31T00:00:00Z.")
    allow_unknown_fields: bool = Field(False, description="Let the filter negate a field that no document has yet.")


class Keys(msgspec.Struct):
    keys: list[Key]


@router.get("/admin/keys", response_model=Keys)
async def list_keys(call: CurrentCall) -> Response:
    """Every key, without its secret."""
    return await call.respond("ordinary", lambda: Keys(keys.listing(call.service)))


@router.post("/admin/keys", response_model=NewKey)
async def create_key(call: CurrentCall, body: KeyRequest) -> Response:
    """Make a key. Only this answer shows its secret."""
    return await call.respond("ordinary", lambda: keys.create(call.service, **vars(body)))


@router.delete("/admin/keys/{id}", response_model=Revoked)
async def revoke_key(call: CurrentCall, id: str) -> Response:
    """Revoke a key, at once on this host and within a second on others."""
    await call.run("ordinary", keys.revoke, call.service, id)
    return json_response(Revoked(id))
