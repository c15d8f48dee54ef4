"""Making, listing and revoking keys."""

import secrets
from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec

from clsi_server.errors import InvalidInput, NotFound
from clsi_server.search.filter.guards import read_guard, refuse_empty_items, void_negations
from clsi_server.search.filter.parser import Filter
from clsi_server.service import collections, names
from clsi_server.service.live.keyring import digest_of
from clsi_server.service.live.process import Service
from clsi_server.service.signals import KEYS
from clsi_server.service.storage import Storage
from clsi_server.store import keys
from clsi_server.store.keys import Key, Role

__all__ = ["Key", "NewKey", "Role", "create", "listing", "revoke"]

_LATEST = datetime(9999, 1, 1, tzinfo=UTC)


class NewKey(Key, frozen=True, kw_only=True):
    key: str  # the secret, which cannot be shown again


def create(
    service: Service,
    role: Role,
    collections: Sequence[str] | None = None,
    filter: Filter | None = None,
    expires_at: datetime | None = None,
    allow_unknown_fields: bool = False,
) -> NewKey:
    now = datetime.now(UTC)
    if filter is not None:
        _check_filter(role, filter)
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
    key, secret = Key(secrets.token_hex(8), role, allowed, filter, expiry, now), f"clsi_{secrets.token_urlsafe(32)}"
    with service.database.writing() as connection:
        keys.add(connection, digest_of(secret), key)
    return NewKey(**msgspec.structs.asdict(key), key=secret)


def require_known_negations(service: Service, filter: Filter, allowed: Sequence[str] | None) -> None:
    """Refuse a filter that negates a field which none of the collections has: it would hide nothing. None is all."""
    guard = read_guard(filter)
    unknown = {name: f"No document has the field {name[:200]!r}." for name in guard.negated}
    if not unknown:
        return
    for collection in allowed or [each.name for each in collections.listing(service)]:
        try:
            snapshot = service.refresh(collection).snapshot
        except NotFound:
            continue
        if snapshot.documents:
            void = void_negations(snapshot, guard)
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


def listing(storage: Storage) -> list[Key]:
    with storage.database.reading() as connection:
        return [stored.key for stored in keys.listing(connection)]


def revoke(storage: Storage, id: str) -> None:
    """The key is refused at once on this host, and within a second on others."""
    with storage.signalling(KEYS) as connection:
        if not keys.remove(connection, id):
            raise NotFound("key_not_found", f"There is no key with the id {id[:20]!r}. GET /admin/keys lists them.")


def _check_filter(role: Role, filter: Filter) -> None:
    if role != "search":
        raise InvalidInput("invalid_filter", f"Only a key with the role 'search' takes a filter, not {role!r}.")
    # A tenant's name that a script left empty must not make a key that sees everything.
    if not read_guard(filter).readings:
        raise InvalidInput("invalid_filter", "The filter is empty. Leave it out for a key that sees every document.")
    refuse_empty_items(filter)
