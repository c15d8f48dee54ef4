"""Telling which key a secret or a token belongs to, without asking the database on each request."""

import hashlib
import hmac
from datetime import UTC, datetime

from sqlalchemy import Connection

from clsi_server.errors import Unauthenticated
from clsi_server.lazy import remembered
from clsi_server.service.live import tokens
from clsi_server.service.live.tokens import Token
from clsi_server.service.signals import KEYS
from clsi_server.service.storage import Storage
from clsi_server.store import keys
from clsi_server.store.keys import Key

_REMEMBERED = 5_000


def digest_of(secret: str) -> str:
    """A secret is 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class Keyring:
    """The keys that were used lately. Each is trusted until this host signals a revocation, or a poll finds one."""

    def __init__(self, storage: Storage) -> None:
        self._database, self._signals = storage.database, storage.signals.values
        self._known: dict[str, tuple[Key, int]] = {}  # by digest, each with the signal's value when it was read
        self._tokens: dict[str, tuple[str, Token]] = {}  # verified ones by digest, each with its key's digest
        self._invalidations = 0
        self._admin_digest = digest_of(storage.config.admin_key) if storage.config.admin_key else ""
        self._admin = Key("admin", "admin", None, None, None, datetime.now(UTC))

    def current(self, secret: str) -> Key | None:
        """None where only the database can tell. Does no I/O."""
        digest = digest_of(secret)
        if hmac.compare_digest(digest, self._admin_digest):
            return self._admin
        digest, token = self._tokens.get(digest, (digest, None))
        key, version = self._known.get(digest, (None, None))
        return _unexpired(token or key) if key and version == self._signals[KEYS] + self._invalidations else None

    def find(self, secret: str) -> Key:
        if key := self.current(secret):
            return key
        if tokens.is_token(secret):
            return _unexpired(self._find_token(secret))
        with self._database.reading() as connection:
            key = self._read(connection, [digest_of(secret)]).get(digest_of(secret))
        if key:
            return _unexpired(key)
        raise Unauthenticated("invalid_key", "The key is unknown, or has been revoked.")

    def check(self, connection: Connection) -> None:
        """Forget the keys that were revoked on another host. The transaction must have read nothing yet."""
        for digest in list(self._known)[:-_REMEMBERED]:
            self._known.pop(digest, None)
        if self._known:
            self._read(connection, list(self._known))

    def invalidate(self) -> None:
        """Trust no key until it has been read again. Only the watcher's thread may call this."""
        self._invalidations += 1

    def _find_token(self, secret: str) -> Token:
        version, id = self._signals[KEYS] + self._invalidations, tokens.signer_of(secret)
        with self._database.reading() as connection:
            stored = keys.by_id(connection, id)
        if not (stored and stored.public_key):
            raise tokens.invalid_token()
        digest, key, public_key = stored.digest, stored.key, stored.public_key
        _, token = remembered(
            self._tokens, digest_of(secret), lambda: (digest, tokens.verified(secret, key, public_key)), _REMEMBERED
        )
        self._known[digest] = key, version
        return token

    def _read(self, connection: Connection, digests: list[str]) -> dict[str, Key]:
        version = self._signals[KEYS] + self._invalidations  # A transaction's moment is that of its first query.
        found = keys.by_digest(connection, digests)
        for digest in digests:
            if digest in found:
                self._known[digest] = found[digest], version
            else:
                self._known.pop(digest, None)
        return found


def _unexpired(key: Key) -> Key:
    if key.expires_at and key.expires_at <= datetime.now(UTC):
        kind = "token" if isinstance(key, Token) else "key"
        message = f"The {kind} expired at {key.expires_at.isoformat()}. Ask for a new one."
        raise Unauthenticated(f"expired_{kind}", message)
    return key
