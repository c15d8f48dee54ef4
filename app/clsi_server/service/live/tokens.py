"""Signing and checking tokens, which are JWTs.

A key's secret gives an Ed25519 key pair. The database holds the public half, so any process can check a token, and
only the holder of the key can sign one. That holder can sign anything, so a token's claims only ever narrow its key.
"""

import json
from datetime import UTC, datetime
from typing import Annotated

import jwt
import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from clsi_server.errors import Unauthenticated
from clsi_server.search.filter.confinement import Restriction
from clsi_server.search.filter.parser import Filter
from clsi_server.store.keys import Key

# Proxies commonly refuse a header of more than 8 kB.
LONGEST = 8000
_ALGORITHM = "EdDSA"


class Claims(msgspec.Struct, frozen=True, omit_defaults=True):
    exp: Annotated[int, msgspec.Meta(ge=0, le=2**37)]
    filter: Filter | None = None
    hidden_fields: tuple[str, ...] = ()


class Token(Key, frozen=True, kw_only=True):
    """The key that signed a token, with the earlier of their expiries and what the token adds."""

    restriction: Restriction


def is_token(secret: str) -> bool:
    return secret.count(".") == 2


def public_key_of(secret: str) -> str:
    return _private_key(secret).public_key().public_bytes_raw().hex()


def sign(claims: Claims, key: Key, secret: str) -> str:
    signer = jwt.Key.load(_private_key(secret), _ALGORITHM)
    return jwt.encode(msgspec.to_builtins(claims), signer, headers={"kid": key.id})


def signer_of(token: str) -> str:
    """The id of the key that the token says it is from."""
    try:
        return str(jwt.get_unverified_header(token).get("kid", "")) if len(token) <= LONGEST else ""
    except (jwt.InvalidTokenError, ValueError):
        raise invalid_token() from None


def verified(token: str, key: Key, public_key: str) -> Token:
    """Its expiry is left to the caller, who checks that at each use."""
    checker = jwt.Key.load(Ed25519PublicKey.from_public_bytes(bytes.fromhex(public_key)), _ALGORITHM)
    try:
        payload = jwt.decode(token, checker, options={"verify_exp": False})
        # By way of JSON text, which refuses the lone surrogates that `json` let through.
        claims = msgspec.json.decode(json.dumps(payload), type=Claims)
    except (jwt.InvalidTokenError, ValueError):
        raise invalid_token() from None
    fields = msgspec.structs.asdict(msgspec.structs.replace(key, expires_at=expiry_of(claims, key)))
    return Token(**fields, restriction=Restriction(claims.filter, claims.hidden_fields))


def expiry_of(claims: Claims, key: Key) -> datetime:
    own = datetime.fromtimestamp(claims.exp, UTC)
    return min(own, key.expires_at or own)


def invalid_token() -> Unauthenticated:
    return Unauthenticated("invalid_token", "The token is not valid, or its key has been revoked. Ask for a new one.")


def _private_key(secret: str) -> Ed25519PrivateKey:
    """From the secret itself, and not from its digest, which the database holds."""
    return Ed25519PrivateKey.from_private_bytes(HKDF(SHA256(), 32, None, b"clsi tokens").derive(secret.encode()))
