"""JSON and NDJSON: one object, an array of objects, or objects one after another.

A request is split a block at a time by msgspec, which is quick but cannot say where it failed. `scan` goes document
by document and knows its line: it explains a refused request, and streams files of any size.
"""

import codecs
import io
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, dropwhile, islice
from typing import Any, NoReturn

import msgspec

from clsi_server.errors import InvalidInput
from clsi_server.formats.decoding import Source, read_blocks
from clsi_server.formats.records import document_too_large, too_deep
from clsi_server.grouping import grouped
from clsi_server.limits import Limits

_ARRAY = re.compile(rb"\s*\[")
_SPACE = re.compile(r"[ \t\n]*")
_split_array = msgspec.json.Decoder(list[msgspec.Raw]).decode
_split_lines = msgspec.json.Decoder(msgspec.Raw).decode_lines

BLOCK_BYTES = 512 << 10

_QUOTE, _COMMA, _OPEN, _CLOSE, _LINE_FEED, _RETURN = b'",{}\n\r'
_BRACE_BIT = ord("[") ^ ord("{")  # all that tells a bracket from a brace


class JsonText:
    """JSON documents in a source, whose encoding is the declared one, or else the one that its first bytes show."""

    def __init__(self, source: Source, charset: str | None, limits: Limits) -> None:
        self._source = source
        with source() as stream:
            self._encoding = charset or json.detect_encoding(stream.read(4))
        self._limits = limits

    def pieces(self) -> Iterator[list[bytes]]:
        """The documents in lists, each from about one block of the text."""
        done = 0
        try:
            for bodies in self._quick_pieces():
                yield bodies
                done += len(bodies)
        except (msgspec.DecodeError, RecursionError, LongValue):
            # The scanner names the fault. It lets lone surrogates pass, for `read_records` to find.
            yield from grouped((body for _, body in islice(self.scan(), done, None)), len, BLOCK_BYTES)

    def place(self, index: int) -> str:
        return next(islice(self.scan(), index, None))[0]

    def scan(self) -> Iterator[tuple[str, bytes]]:
        """Each document's place and body."""
        cursor = _Cursor(read_blocks(self._source, self._encoding), self._limits)
        if not cursor.take("["):
            while cursor.peek():
                yield cursor.document("")
            return
        item = 0
        while not cursor.take("]"):
            if item and not cursor.take(","):
                cursor.refuse(f"a comma or ] must follow item {item}")
            item += 1
            yield cursor.document(f" (item {item})")
        if cursor.peek():
            cursor.refuse("nothing may follow the array")

    def _quick_pieces(self) -> Iterator[list[bytes]]:
        blocks = dropwhile(lambda block: not block.lstrip(b" \t\r\n"), self._utf8_blocks())
        first = next(blocks, b"")
        opening, closing, split = (b"[", b"]", _split_array) if _ARRAY.match(first) else (b"", b"", _split_lines)
        for text in cut_json(chain([first], blocks), opening, closing, self._limits.document_bytes):
            if not (raws := split(text)) and closing:
                raise msgspec.DecodeError  # a stray comma, unless the whole array is empty: the scanner can tell
            yield [_one_line(bytes(raw)) for raw in raws]

    def _utf8_blocks(self) -> Iterator[bytes]:
        if self._encoding not in ("utf-8", "utf-8-sig"):
            yield from map(str.encode, read_blocks(self._source, self._encoding))
            return
        with self._source() as stream:
            yield stream.read(BLOCK_BYTES).removeprefix(codecs.BOM_UTF8)
            yield from iter(lambda: stream.read(BLOCK_BYTES), b"")


def _one_line(body: bytes) -> bytes:
    """JSON strings cannot hold a raw line end, so any that a body has is layout."""
    if _LINE_FEED not in body and _RETURN not in body:
        return body
    return b"".join(map(bytes.strip, body.splitlines()))


def _refuse_constant(name: str) -> NoReturn:
    raise ArithmeticError(name)


class _Cursor:
    """A position in text that arrives in blocks."""

    # Numbers stay text: only their extent matters here.
    _decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=_refuse_constant).raw_decode

    def __init__(self, blocks: Iterator[str], limits: Limits) -> None:
        self._blocks = blocks
        self._limits = limits
        self._text = ""
        self._position = 0
        self._line = 1

    def peek(self) -> str:
        """The next character that is not white space; empty at the end."""
        while True:
            space = _SPACE.match(self._text, self._position)
            self._move(space.end() if space else self._position)
            if self._position < len(self._text) or not self._fill():
                return self._text[self._position : self._position + 1]

    def take(self, character: str) -> bool:
        found = self.peek() == character
        self._position += found
        return found

    def document(self, item: str) -> tuple[str, bytes]:
        if self.peek() != "{":
            self.refuse("a document must be a JSON object, {…}", item)
        place = f"line {self._line}{item}"
        try:
            end = self._end(place, item)
        except RecursionError:
            raise too_deep(place, self._limits) from None
        except ArithmeticError as error:
            message = f"The document at {place} holds {error}, which JSON does not allow. Send null or a number."
            raise InvalidInput("invalid_json", message) from None
        body = self._text[self._position : end].encode()
        self._move(end)
        return place, _one_line(body)

    def refuse(self, cause: str, item: str = "") -> NoReturn:
        ahead = self._text[self._position : self._position + 30].partition("\n")[0]
        found = repr(ahead) if ahead else "the end of the line"
        raise InvalidInput("invalid_json", f"Invalid JSON at line {self._line}{item}: {cause}, but found {found}.")

    def _end(self, place: str, item: str) -> int:
        while True:
            try:
                return self._decode(self._text, self._position)[1]
            except json.JSONDecodeError as error:
                cut_short = error.msg.startswith("Unterminated") or error.pos > len(self._text) - 20
                if cut_short and len(self._text) - self._position > self._limits.document_bytes:
                    raise document_too_large(place, self._limits) from None
                if not (cut_short and self._fill()):
                    start = self._line
                    self._move(error.pos)
                    cause = error.msg[0].lower() + error.msg[1:].removesuffix(" at").removesuffix(" starting")
                    self.refuse(cause, item if self._line == start else f", in the document from {place}")

    def _move(self, position: int) -> None:
        self._line += self._text.count("\n", self._position, position)
        self._position = position

    def _fill(self) -> bool:
        block = next(self._blocks, "")
        if block:
            self._text, self._position = self._text[self._position :] + block, 0
        return bool(block)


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
        # Neither a string nor a nested value can hold this, so there is no need to follow the text before it.
        if self._wanted_depth or (line_end := block.rfind(b"}\n{")) < 0:
            return self._follow(block)
        self._depth, self._quotes, self._escaped = 0, 0, False
        later = self._follow(block[line_end + 1 :])
        return line_end if later is None else line_end + 1 + later

    def _follow(self, block: bytes) -> int | None:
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


_parse_ids = msgspec.json.Decoder(_IdList).decode


def long_id_list(body: bytes) -> Iterator[object] | None:
    """The items of a long `{"ids": […]}`, parsed as they are asked for. None for any other body, valid or not."""

    def pieces() -> Iterator[list[object]]:
        stream = io.BytesIO(body)
        blocks = iter(lambda: stream.read(BLOCK_BYTES), b"")
        return (_parse_ids(text).ids for text in cut_json(blocks, b'{"ids":[', b"]}", BLOCK_BYTES))

    try:
        # An empty piece comes of a stray comma.
        return chain.from_iterable(pieces()) if len(body) > BLOCK_BYTES and all(pieces()) else None
    except (msgspec.DecodeError, UnicodeError, RecursionError, LongValue):
        return None
