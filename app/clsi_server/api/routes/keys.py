"""Making and revoking API keys. A key limited to some collections may not: it could make itself a wider one."""

import msgspec
from pydantic import AwareDatetime, Field

from clsi_server.api.access import require_all_collections
from clsi_server.api.call import Call
from clsi_server.api.routing import Router
from clsi_server.search.filter.parser import Filter
from clsi_server.service import keys
from clsi_server.service.keys import Key, NewKey, Role
from clsi_server.validation import Parameters

router = Router("Keys")


class KeyRequest(Parameters):
    role: Role = Field(description="What the key may do.")
    collections: list[str] | None = Field(None, min_length=1, description="The only collections that it may use.")
    filter: Filter | None = Field(None, description="Confines a `search` key to the documents that pass it.")
    expires_at: AwareDatetime | None = Field(None, description="Such as 2030-01-31T00:00:00Z.")
    allow_unknown_fields: bool = Field(False, description="Let the filter negate a field that no document has yet.")


class Keys(msgspec.Struct):
    keys: list[Key]


class Revoked(msgspec.Struct):
    revoked: str


@router.get("/admin/keys", "admin")
def list_keys(call: Call) -> Keys:
    """Every key, without its secret."""
    require_all_collections(call)
    return Keys(keys.listing(call.service))


@router.post("/admin/keys", "admin")
def create_key(call: Call, body: KeyRequest) -> NewKey:
    """Make a key. Only this answer shows its secret."""
    require_all_collections(call)
    return keys.create(
        call.service, body.role, body.collections, body.filter, body.expires_at, body.allow_unknown_fields
    )


@router.delete("/admin/keys/{id}", "admin")
def revoke_key(call: Call, id: str) -> Revoked:
    """Revoke a key, at once on this host and within a second on others."""
    require_all_collections(call)
    keys.revoke(call.service, id)
    return Revoked(id)
