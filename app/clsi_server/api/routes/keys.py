"""Making and revoking API keys, and making tokens."""

from typing import Annotated

from fastapi import APIRouter, Depends, Response
from pydantic import AwareDatetime, Field

from clsi_server.api.access import require_search_key
from clsi_server.api.encoding import json_response
from clsi_server.api.routing import CurrentCall, InQuery, Route, requires
from clsi_server.errors import Forbidden
from clsi_server.responses import OwnKey, Revoked
from clsi_server.search.filter.parser import Filter
from clsi_server.service import keys
from clsi_server.service.keys import NewKey, NewToken, Page, Role
from clsi_server.validation import Parameters


async def _require_all_collections(call: CurrentCall) -> None:
    """A key that is limited to some collections could otherwise make itself a wider one."""
    if call.allowed_collections is not None:
        raise Forbidden(
            "collection_not_allowed", "This route needs an admin key that is not limited to some collections."
        )


router = APIRouter(route_class=Route, dependencies=[requires("admin"), Depends(_require_all_collections)])
signing = APIRouter(route_class=Route, dependencies=[requires("confined")])

_NO_CONTROLS = r"^[^\x00-\x1f]+$"
_Name = Annotated[str, Field(min_length=1, max_length=200, pattern=_NO_CONTROLS)]
_HiddenFields = Annotated[list[_Name], Field(max_length=100, fail_fast=True)]
_HOUR, _YEAR = 3600, 365 * 86400


class KeyRequest(Parameters):
    role: Role = Field(description="What the key may do.")
    name: _Name | None = Field(None, description="What the key is for. It need not be unique.")
    collections: list[str] | None = Field(None, min_length=1, description="The only collections that it may use.")
    filter: Filter | None = Field(None, description="Confines a `search` key to the documents that pass it.")
    hidden_fields: _HiddenFields | None = Field(None, description="Fields that do not exist to a `search` key.")
    expires_at: AwareDatetime | None = Field(None, description="Such as 2030-01-31T00:00:00Z.")
    allow_unknown_fields: bool = Field(False, description="Let the filter negate a field that no document has yet.")


class TokenRequest(Parameters):
    filter: Filter | None = Field(None, description="Confines the token further than its key's filter does.")
    hidden_fields: _HiddenFields | None = Field(None, description="Fields to hide besides those that the key hides.")
    expires_in: int = Field(_HOUR, ge=1, le=_YEAR, strict=True, description="Seconds until the token expires.")
    allow_unknown_fields: bool = Field(False, description="Let the filter negate a field that no document has yet.")


class KeysQuery(Parameters):
    limit: int | None = Field(None, ge=1, le=1000, description="How many keys to return; by default all.")
    after: str | None = Field(None, description="The `next` of the previous page.")


@router.get("/admin/keys", response_model=Page)
async def list_keys(call: CurrentCall, query: InQuery[KeysQuery]) -> Response:
    """The keys without their secrets, the oldest first."""
    return await call.respond("ordinary", keys.listing, call.service, query.limit, query.after)


@router.post("/admin/keys", response_model=NewKey)
async def create_key(call: CurrentCall, body: KeyRequest) -> Response:
    """Make a key. Only this answer shows its secret."""
    return await call.respond("ordinary", lambda: keys.create(call.service, **vars(body)))


@router.delete("/admin/keys/{id}", response_model=Revoked)
async def revoke_key(call: CurrentCall, id: str) -> Response:
    """Revoke a key and its tokens, at once on this host and within a second on others."""
    await call.run("ordinary", keys.revoke, call.service, id)
    return json_response(Revoked(id))


@signing.get("/key", response_model=OwnKey)
async def own_key(call: CurrentCall) -> Response:
    """What the caller's key or token may do."""
    role = call.key.role if call.key else "admin"
    return json_response(OwnKey(role, call.key.collections if call.key else None, bool(call.confine)))


@signing.post("/tokens", response_model=NewToken)
async def create_token(call: CurrentCall, body: TokenRequest) -> Response:
    """Sign a token with the caller's `search` key. It allows no more than the key, and ends with it."""
    key, secret = require_search_key(call)
    return await call.respond("slow", lambda: keys.create_token(call.service, key, secret, **vars(body)))
