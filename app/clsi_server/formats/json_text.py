"""JSON and NDJSON: one object, an array of objects, or objects one after another.

A request is split a block at a time by msgspec, which is quick but cannot say where it failed. `scan` goes document
by document and knows its line: it explains a refused request, and streams files of any size.
"""

import codecs
import json
import re
from collections.abc import Iterator
from itertools import chain, dropwhile, islice
from typing import NoReturn

import msgspec

from clsi_server.errors import InvalidInput
from clsi_server.formats.decoding import Source, json_encoding, read_blocks
from clsi_server.formats.json_cuts import BLOCK_BYTES, LongValue, cut_json
from clsi_server.formats.records import document_too_large, too_deep
from clsi_server.grouping import grouped
from clsi_server.limits import Limits

_ARRAY = re.compile(rb"\s*\[")
_SPACE = re.compile(r"[ \t\n]*")
_split_array = msgspec.json.Decoder(list[msgspec.Raw]).decode
_split_lines = msgspec.json.Decoder(msgspec.Raw).decode_lines


class JsonText:
    """JSON documents in a source, whose encoding is the declared one, or else the one that its first bytes show."""

    def __init__(self, source: Source, charset: str | None, limits: Limits) -> None:
        self._source = source
        self._encoding = charset or json_encoding(source)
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
    if b"\n" not in body and b"\r" not in body:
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
