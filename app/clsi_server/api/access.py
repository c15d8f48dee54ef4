"""Who may do what."""

import re
from typing import Literal

from clsi_server.api.call import Call
from clsi_server.errors import Forbidden, Unauthenticated

Needs = Literal["anyone", "confined", "search", "write", "admin"]
"""The least that a route needs. `confined` lets in a key with a filter: the route must apply `call.confine`."""

_RANKS = {"confined": 1, "search": 2, "write": 3, "admin": 4}
_OWN_MACHINE = re.compile(rb"(([a-z0-9-]+\.)*localhost\.?|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)


def keep_to_own_machine(call: Call) -> None:
    """Guards a keyless service against web pages, whose requests a browser sends from this machine."""
    host = call.headers.get(b"host", b"localhost")
    # A page can point its own name at 127.0.0.1, and then counts as the same origin.
    if not _OWN_MACHINE.fullmatch(host):
        raise Forbidden(
            "foreign_host",
            "With no admin key the service answers only as localhost or a loopback address. "
            "Set CLSI_ADMIN_KEY to reach it by another name.",
        )
    origin = call.headers.get(b"origin")
    if (
        origin is not None
        and origin != b"http://" + host
        and call.header(b"origin") not in call.process.config.cors_origins
    ):
        raise Forbidden(
            "foreign_origin",
            "With no admin key the service refuses requests from other web pages. "
            "Add the page's origin to CLSI_CORS_ORIGINS.",
        )


async def admit(call: Call, needs: Needs) -> None:
    """Note the caller's key on the call, or refuse."""
    if needs == "anyone":
        return
    header = call.headers.get(b"authorization")
    # A key that is sent counts even where none is needed, so that its filter is never ignored in silence.
    if header is None and not call.process.config.admin_key:
        return
    scheme, _, secret = (header or b"").decode(errors="replace").partition(" ")
    if scheme.lower() != "bearer":
        raise Unauthenticated("missing_key", "This needs a key. Add the header -H 'Authorization: Bearer KEY'.")
    keyring, secret = call.service.keyring, secret.strip()
    key = call.key = keyring.current(secret) or await call.run("ordinary", keyring.find, secret)
    call.confine = key.filter
    if _RANKS["confined" if key.filter else key.role] < _RANKS[needs]:
        held = "is confined by a filter" if key.filter else f"has the role {key.role}"
        raise Forbidden("role_too_low", f"This key {held}. This route needs a key with the role {needs} and no filter.")
    if key.collections is not None and call.names_collection:
        require_collection(call, call.name)


def require_collection(call: Call, name: str) -> None:
    if call.reach is not None and name not in call.reach:
        raise Forbidden(
            "collection_not_allowed", f"This key may not use the collection {name!r}, only {', '.join(call.reach)}."
        )


def require_all_collections(call: Call) -> None:
    if call.reach is not None:
        raise Forbidden(
            "collection_not_allowed", "This route needs an admin key that is not limited to some collections."
        )
