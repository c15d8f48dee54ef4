"""Cutting long JSON text between its values, so that a parser can take it a block at a time."""

import io
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import msgspec

BLOCK_BYTES = 512 << 10

_QUOTE, _COMMA, _OPEN, _CLOSE = b'",{}'
_BRACE_BIT = ord("[") ^ ord("{")  # all that tells a bracket from a brace


class LongValue(Exception):
    """No place to cut came within the limit."""


def cut_json(blocks: Iterable[bytes], opening: bytes, closing: bytes, longest: int) -> Iterator[bytes]:
    """The text as several JSON texts, each about a block long, or as long as one value needs.

    An array is cut at its commas. `opening` and `closing` are what surrounds its items, such as `[` and `]`, and go
    on each side of a cut. Where they are empty, the text is objects one after another, and is cut after an object.
    Nothing is checked: a piece of invalid text is invalid, except that a stray comma can leave an empty array.
    """
    cutter = _Cutter(len(closing))
    blocks = iter(blocks)
    held = [next(blocks, b"")]
    size = 0
    for following in blocks:
        block = held.pop()
        if (cut := cutter.last_cut(block)) is None:
            held.append(block)
            if (size := size + len(block)) > longest:
                raise LongValue
        else:
            yield b"".join([*held, block[: cut if closing else cut + 1], closing])
            held, size = [opening, block[cut + 1 :]], 0
        held.append(following)
    yield b"".join(held)


class _Cutter:
    """Follows strings and nesting from one block of UTF-8 to the next."""

    def __init__(self, wanted_depth: int) -> None:
        self._wanted_depth = wanted_depth
        self._depth = 0
        self._quotes = 0
        self._escaped = False

    def last_cut(self, block: bytes) -> int | None:
        """The position of the block's last comma at the wanted depth; at depth 0, of its last closing bracket."""
        import numpy as np  # Slow to import, and most commands read no JSON file.

        if self._escaped:
            block = b"_" + block[1:]
        codes = np.frombuffer(block, np.uint8)
        braces = codes | _BRACE_BIT
        marked = (codes == _QUOTE) | (codes == _COMMA) | (braces == _OPEN) | (braces == _CLOSE)
        # In a run of backslashes, the first, third and so on each escape the next character.
        backslashes = np.flatnonzero(codes == ord("\\"))
        run_starts = np.maximum.accumulate(np.where(np.diff(backslashes, prepend=-2) > 1, backslashes, 0))
        escaped = np.extract((backslashes - run_starts) & 1 == 0, backslashes) + 1
        self._escaped = bool(len(escaped) and escaped[-1] == len(block))
        marked[escaped[escaped < len(block)]] = False
        positions = np.flatnonzero(marked)
        if not len(positions):
            return None
        marks = braces[positions]  # quotes and commas have that bit already
        quotes = self._quotes + np.cumsum(marks == _QUOTE, dtype=np.int32)
        marks[quotes & 1 == 1] = _QUOTE
        depths = self._depth + np.cumsum((marks == _OPEN).astype(np.int8) - (marks == _CLOSE), dtype=np.int32)
        self._depth, self._quotes = int(depths[-1]), int(quotes[-1]) & 1
        cuts = positions[(depths == self._wanted_depth) & (marks == (_COMMA if self._wanted_depth else _CLOSE))]
        return int(cuts[-1]) if len(cuts) else None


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
