"""Answers as JSON. A large one is sent in pieces, straight from the index files, and is never whole in memory."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from functools import cache
from types import UnionType
from typing import Any, Union, get_args, get_origin

import msgspec
from msgspec import Raw, Struct
from pydantic import BaseModel, Field, create_model
from starlette.responses import Response, StreamingResponse

PIECE_BYTES = 2**20
_MOST_MEMBERS = 1000  # of a page, or of the facets
_JSON = "application/json"
_PLACEHOLDER = b"\0"  # no JSON holds this byte

encode = msgspec.json.Encoder(enc_hook=BaseModel.model_dump).encode


@cache
def pydantic_type(kind: Any) -> Any:
    """The type with a pydantic model in place of each msgspec struct, so that FastAPI can describe it in OpenAPI."""
    origin = Union if get_origin(kind) is UnionType else get_origin(kind)
    if origin in (list, dict, Union):
        return origin[tuple(map(pydantic_type, get_args(kind)))]
    if isinstance(kind, type) and issubclass(kind, Struct):
        fields: dict[str, Any] = {
            field.name: (pydantic_type(field.type), Field() if field.required else Field(default_factory=lambda: None))
            for field in msgspec.structs.fields(kind)
        }
        return create_model(kind.__name__, __doc__=kind.__doc__, **fields)
    return Any if kind is Raw else kind


def json_response(value: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(encode(value), status, headers, media_type=_JSON)


def large_response(value: object) -> Response:
    pieces = [memoryview(piece) for piece in _pieces(value)]
    return StreamingResponse(_sent(pieces), headers={"Content-Length": str(sum(map(len, pieces)))}, media_type=_JSON)


def _pieces(value: object) -> Iterator[bytes | Raw]:
    """The value's JSON in pieces. Each level is encoded with a placeholder for each large member, and split there."""
    if isinstance(value, Raw):
        yield value
        return
    shell, members = value, []
    if isinstance(value, Struct):
        large = {name: each for name, each in msgspec.structs.asdict(value).items() if _may_be_large(each)}
        shell, members = msgspec.structs.replace(value, **dict.fromkeys(large, Raw(_PLACEHOLDER))), list(large.values())
    elif isinstance(value, list) and len(value) <= _MOST_MEMBERS and value and isinstance(value[0], Raw | Struct):
        shell, members = [Raw(_PLACEHOLDER)] * len(value), value
    elif isinstance(value, dict) and len(value) <= _MOST_MEMBERS:
        shell, members = dict.fromkeys(value, Raw(_PLACEHOLDER)), list(value.values())
    first, *rest = encode(shell).split(_PLACEHOLDER)
    yield first
    for member, after in zip(members, rest, strict=True):
        yield from _pieces(member)
        yield after


def _may_be_large(value: object) -> bool:
    return isinstance(value, Raw | list | dict) and len(value) > 0


async def _sent(pieces: list[memoryview]) -> AsyncIterator[bytes]:
    chunk = bytearray()
    for piece in pieces:
        for start in range(0, len(piece), PIECE_BYTES):
            chunk += piece[start : start + PIECE_BYTES]
            if len(chunk) >= PIECE_BYTES:
                yield bytes(chunk)
                chunk.clear()
                await asyncio.sleep(0)  # Let other requests run: sending yields only to a client that reads slowly.
    yield bytes(chunk)
