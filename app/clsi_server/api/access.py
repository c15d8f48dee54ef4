"""Who may do what."""

import re
from functools import lru_cache
from typing import Literal

from clsi_server.api.call import Call
from clsi_server.errors import Forbidden, Unauthenticated
from clsi_server.service.keys import Key, Token, confinement_of

Role = Literal["anyone", "confined", "search", "write", "admin"]
"""`confined` also lets in tokens, and keys with a filter or hidden fields. Such a route must apply `call.confine`."""

_RANKS = {"confined": 1, "search": 2, "write": 3, "admin": 4}
_OWN_MACHINE = re.compile(rb"(([a-z0-9-]+\.)*localhost\.?|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)
_is_own_machine = lru_cache(maxsize=8)(_OWN_MACHINE.fullmatch)


def keep_to_own_machine(call: Call) -> None:
    """Guards a keyless service against web pages, whose requests a browser sends from this machine."""
    config = call.process.config
    if config.admin_key:
        return
    host = call.headers.get(b"host", b"localhost")
    # A page can point its own name at 127.0.0.1, and then counts as the same origin.
    if not _is_own_machine(host):
        raise Forbidden(
            "foreign_host",
            "With no admin key the service answers only as localhost or a loopback address. "
            "Set CLSI_ADMIN_KEY to reach it by another name.",
        )
    origin = call.headers.get(b"origin")
    if origin is not None and origin != b"http://" + host and call.header(b"origin") not in config.cors_origins:
        raise Forbidden(
            "foreign_origin",
            "With no admin key the service refuses requests from other web pages. "
            "Add the page's origin to CLSI_CORS_ORIGINS.",
        )


async def admit(call: Call, role: Role) -> None:
    """Check the caller's key and note it on the call, or refuse."""
    if not admit_without_waiting(call, role):
        _authorise(call, await call.run("ordinary", call.service.keyring.find, _secret(call)), role)


def admit_without_waiting(call: Call, role: Role) -> bool:
    """Like `admit`, but returns False if the key has to be looked up in the database."""
    # A key that is sent counts even where none is needed, so that its filter is never ignored in silence.
    if role == "anyone" or not (call.process.config.admin_key or b"authorization" in call.headers):
        return True
    if key := call.service.keyring.current(_secret(call)):
        _authorise(call, key, role)
    return key is not None


def _secret(call: Call) -> str:
    scheme, _, secret = call.headers.get(b"authorization", b"").decode(errors="replace").partition(" ")
    if scheme.lower() != "bearer":
        raise Unauthenticated("missing_key", "This needs a key. Add the header -H 'Authorization: Bearer KEY'.")
    return secret.strip()


def _authorise(call: Call, key: Key, role: Role) -> None:
    call.key, call.confine = key, confinement_of(key)
    if _RANKS["confined" if call.confine else key.role] < _RANKS[role]:
        needed = f"a key with the role {role}, no filter and no hidden fields"
        raise Forbidden("role_too_low", f"{_described(key)}. This route needs {needed}.")
    if key.collections is not None and call.collection is not None:
        require_collection(call, call.collection)


def _described(key: Key) -> str:
    if isinstance(key, Token):
        return "This is a token"
    if key.filter or key.hidden_fields:
        return "This key is confined by a filter" if key.filter else "This key has hidden fields"
    return f"This key has the role {key.role}"


def require_search_key(call: Call) -> tuple[Key, str]:
    """The caller's key and its secret, if that may sign tokens."""
    secret, key = _secret(call), call.key
    assert key is not None  # A key that is sent has been checked.
    if key.role != "search" or isinstance(key, Token):
        raise Forbidden(
            "search_key_required",
            f"{_described(key)}. Only a key with the role search makes tokens; POST /admin/keys makes such a key.",
        )
    return key, secret


def require_collection(call: Call, name: str) -> None:
    if (allowed := call.allowed_collections) is not None and name not in allowed:
        raise Forbidden(
            "collection_not_allowed", f"This key may not use the collection {name!r}, only {', '.join(allowed)}."
        )
