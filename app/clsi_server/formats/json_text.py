"""JSON and NDJSON: one object, an array of objects, or objects one after another.

A request is split at once by msgspec, which is quick but cannot say where it failed. `scan` goes through the text
piece by piece and knows its line: it explains a refused request, and streams files of any size.
"""

import json
import re
from collections.abc import Iterator
from itertools import count, islice
from typing import Any, NoReturn

import msgspec

from clsi_server.errors import InvalidInput
from clsi_server.formats.decoding import Source, json_encoding, read_blocks
from clsi_server.formats.records import body_too_large, document_too_large, too_deep
from clsi_server.limits import Limits

_ARRAY = re.compile(rb"\s*\[")
_SPACE = re.compile(r"[ \t\n]*")


class JsonText:
    """JSON documents in a source, whose encoding is the declared one, or else the one that its first bytes show."""

    def __init__(self, source: Source, charset: str | None, limits: Limits) -> None:
        self._source = source
        self._encoding = charset or json_encoding(source)
        self._limits = limits

    def split(self) -> list[bytes]:
        """Every document as it was written, on one line."""
        data = self._utf8()
        most = self._limits.body_documents
        try:
            if len(data) > len(b"{}") * most:
                _refuse_too_many(data, most)
            return [_one_line(bytes(raw)) for raw in _decode_each(data, msgspec.Raw)]
        except (msgspec.DecodeError, RecursionError):
            # The scanner names the fault. It lets lone surrogates pass, for `read_records` to find.
            return [body for _, body in islice(self.scan(), most + 1)]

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

    def _utf8(self) -> bytes:
        if self._encoding not in ("utf-8", "utf-8-sig"):
            return b"".join(map(str.encode, read_blocks(self._source, self._encoding)))
        with self._source() as stream:
            return stream.read(-1).removeprefix("\ufeff".encode())


def _decode_each(data: bytes, kind: Any) -> list[Any]:
    if _ARRAY.match(data):
        return msgspec.json.decode(data, type=list[kind])
    return msgspec.json.Decoder(kind).decode_lines(data)


def _refuse_too_many(data: bytes, most: int) -> None:
    """Count first, and stop at the limit: a body of tiny values takes thirty times its size once it is split."""
    counter = count(1)

    class Counted(msgspec.Struct, gc=False):
        def __post_init__(self) -> None:
            if next(counter) > most:
                raise body_too_large(most, "documents")

    _decode_each(data, Counted)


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
