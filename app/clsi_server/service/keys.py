"""Making, listing and revoking keys, and making tokens."""

import math
import re
import secrets
import time
from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec

from clsi_server.budget import spend
from clsi_server.errors import Forbidden, InvalidInput, NotFound, TooLarge, Unauthenticated
from clsi_server.index.batch import ID_NAMES
from clsi_server.index.hiding import HiddenFields
from clsi_server.search.filter.confinement import Confinement, Restriction, confined
from clsi_server.search.filter.guards import read_guard, refuse_empty_items, void_negations
from clsi_server.search.filter.parser import Filter
from clsi_server.service import collections, names
from clsi_server.service.live import tokens
from clsi_server.service.live.keyring import digest_of
from clsi_server.service.live.process import Service
from clsi_server.service.live.tokens import Token
from clsi_server.service.signals import KEYS
from clsi_server.service.storage import Storage
from clsi_server.store import keys
from clsi_server.store.keys import Key, Role

__all__ = [
    "Key",
    "NewKey",
    "NewToken",
    "Page",
    "Role",
    "Token",
    "confinement_of",
    "create",
    "create_token",
    "listing",
    "revoke",
]

_LATEST = datetime(9999, 1, 1, tzinfo=UTC)
_CURSOR = re.compile(r"([0-9]{1,12}\.[0-9]{1,20})-([0-9a-z]{1,100})")


class NewKey(Key, frozen=True, kw_only=True):
    key: str  # the secret, which cannot be shown again


class NewToken(msgspec.Struct, frozen=True):
    token: str
    expires_at: datetime


class Page(msgspec.Struct, frozen=True):
    keys: list[Key]
    next: str | None  # the `after` of the next page


def confinement_of(key: Key) -> Confinement:
    """Empty for a key that sees every document and field."""
    own = (Restriction(key.filter, tuple(key.hidden_fields or ())),) if key.filter or key.hidden_fields else ()
    return (*own, key.restriction) if isinstance(key, Token) else own


def create(
    service: Service,
    role: Role,
    collections: Sequence[str] | None = None,
    filter: Filter | None = None,
    expires_at: datetime | None = None,
    allow_unknown_fields: bool = False,
    name: str | None = None,
    hidden_fields: Sequence[str] | None = None,
) -> NewKey:
    now = datetime.now(UTC)
    if filter is not None:
        _check_filter(role, filter)
    hidden = _checked_fields(role, hidden_fields or ())
    if expires_at is not None and expires_at <= now:
        raise InvalidInput(
            "invalid_expiry", f"expires_at is {expires_at.isoformat()}, which has passed. Give a later time."
        )
    if collections is not None and not collections:
        raise InvalidInput("invalid_collections", "collections is empty. Name some, or leave it out to mean all.")
    allowed = None if collections is None else sorted(set(map(names.checked, collections)))
    if filter is not None and not allow_unknown_fields:
        require_known_negations(service, filter, allowed)
    expiry = expires_at and min(expires_at, _LATEST).astimezone(UTC)
    key = Key(secrets.token_hex(8), role, allowed, filter, expiry, now, name, list(hidden) or None)
    secret = f"clsi_{secrets.token_urlsafe(32)}"
    with service.database.writing() as connection:
        keys.add(connection, digest_of(secret), key, tokens.public_key_of(secret) if role == "search" else None)
    return NewKey(**msgspec.structs.asdict(key), key=secret)


def create_token(
    service: Service,
    key: Key,
    secret: str,
    expires_in: int,
    filter: Filter | None = None,
    hidden_fields: Sequence[str] | None = None,
    allow_unknown_fields: bool = False,
) -> NewToken:
    """`secret` is that of `key`, a search key."""
    claims = tokens.Claims(math.ceil(time.time()) + expires_in, filter, _checked_fields(key.role, hidden_fields or ()))
    token = tokens.sign(claims, key, secret)
    if len(token) > tokens.LONGEST:
        raise TooLarge(
            "token_too_long",
            f"The token would have {len(token):,} characters, and may have {tokens.LONGEST:,}. "
            "Shorten its filter or hidden_fields, or move them to its key.",
        )
    if filter is not None:
        _check_filter(key.role, filter)
        hidden = HiddenFields(key.hidden_fields or ())
        if named := [name for name in read_guard(filter).parsed.fields if hidden.covers(name)]:
            raise InvalidInput("invalid_filter", f"Invalid filter: the key hides the field {named[0][:200]!r}.")
        if not allow_unknown_fields:
            require_known_negations(service, filter, key.collections, confinement_of(key))
    _publish(service, key, secret)
    return NewToken(token, tokens.expiry_of(claims, key))


def _publish(storage: Storage, key: Key, secret: str) -> None:
    """A key from an earlier release has no public key, and only its secret can give one."""
    with storage.database.reading() as connection:
        stored = keys.by_id(connection, key.id)
    if stored is None:
        raise Unauthenticated("invalid_key", "The key has been revoked.")
    if stored.public_key is None:
        with storage.database.writing() as connection:
            keys.set_public_key(connection, key.id, tokens.public_key_of(secret))


def require_known_negations(
    service: Service, filter: Filter, allowed: Sequence[str] | None, confine: Confinement = ()
) -> None:
    """Refuse a filter that negates a field which none of the collections has: it would hide nothing. None is all.

    `confine` is the caller's, who learns nothing beyond it.
    """
    guard = read_guard(filter)
    unknown = {name: f"No document has the field {name[:200]!r}." for name in guard.negated}
    if not unknown:
        return
    for collection in allowed or [each.name for each in collections.listing(service)]:
        spend()
        try:
            state = service.refresh(collection)
            snapshot, visible = confined(state.snapshot, state.settings, confine)
        except (NotFound, Forbidden):
            continue
        if snapshot.documents:
            void = void_negations(snapshot, guard, visible)
            # Each collection gives its own message. Prefer one that suggests a similar field name.
            unknown = {
                name: cause if "Did you mean" in cause else void[name]
                for name, cause in unknown.items()
                if name in void
            }
        if not unknown:
            return
    raise InvalidInput(
        "invalid_filter",
        f"Invalid filter: a negated condition would hide no document. {next(iter(unknown.values()))} "
        "If the field is yet to come, send allow_unknown_fields: true.",
    )


def listing(storage: Storage, limit: int | None = None, after: str | None = None) -> Page:
    """The oldest first. A cursor holds a time and an id, so it outlives the key that it came from."""
    if (cursor := _CURSOR.fullmatch(after or "")) is None and after is not None:
        raise InvalidInput("invalid_parameter", f"The parameter 'after' cannot hold {after[:80]!r}. Pass a `next`.")
    with storage.database.reading() as connection:
        found = keys.listing(connection, limit and limit + 1, (float(cursor[1]), cursor[2]) if cursor else None)
    shown = [stored.key for stored in found[:limit]]
    return Page(shown, f"{shown[-1].created_at.timestamp()}-{shown[-1].id}" if len(found) > len(shown) else None)


def revoke(storage: Storage, id: str) -> None:
    """The key and its tokens are refused at once on this host, and within a second on others."""
    with storage.signalling(KEYS) as connection:
        if not keys.remove(connection, id):
            raise NotFound("key_not_found", f"There is no key with the id {id[:20]!r}. GET /admin/keys lists them.")


def _check_filter(role: Role, filter: Filter) -> None:
    if role != "search":
        raise InvalidInput("invalid_filter", f"Only a key with the role 'search' takes a filter, not {role!r}.")
    # A tenant's name that a script left empty must not make a key that sees everything.
    if not read_guard(filter).readings:
        raise InvalidInput("invalid_filter", "The filter is empty. Leave it out to allow every document.")
    refuse_empty_items(filter)


def _checked_fields(role: Role, fields: Sequence[str]) -> tuple[str, ...]:
    """Refuse the names that would hide less than they seem to."""
    for name in fields:
        if role != "search":
            cause = f"Only a key with the role 'search' hides fields, not {role!r}"
        elif name.lower() in ID_NAMES:
            cause = "Every hit shows its id"
        elif "*" in name or "[]" in name or name.endswith("."):
            cause = "There are no patterns. Name an object or an array to hide all that is in it"
        elif name != name.strip():
            cause = "It begins or ends with white space"
        else:
            continue
        raise InvalidInput("invalid_hidden_fields", f"hidden_fields cannot hold {name!r}. {cause}.")
    return tuple(dict.fromkeys(fields))
