"""A long list of ids in a JSON body, read a block at a time."""

import io
from collections.abc import Iterator
from itertools import chain
from typing import Any

import msgspec

from clsi_server.formats.json_cuts import BLOCK_BYTES, LongValue, cut_json


class _IdList(msgspec.Struct, forbid_unknown_fields=True):
    ids: list[Any]
    filter: None = None


_parse = msgspec.json.Decoder(_IdList).decode


def long_id_list(body: bytes) -> Iterator[object] | None:
    """The items of a long `{"ids": […]}`, parsed as they are asked for. None for any other body, valid or not."""

    def pieces() -> Iterator[list[object]]:
        stream = io.BytesIO(body)
        blocks = iter(lambda: stream.read(BLOCK_BYTES), b"")
        return (_parse(text).ids for text in cut_json(blocks, b'{"ids":[', b"]}", BLOCK_BYTES))

    try:
        # An empty piece comes of a stray comma.
        return chain.from_iterable(pieces()) if len(body) > BLOCK_BYTES and all(pieces()) else None
    except (msgspec.DecodeError, UnicodeError, RecursionError, LongValue):
        return None
