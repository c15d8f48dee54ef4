"""Writing any number of documents, in requests of bounded size."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import count

from clsi_client.answers import Written
from clsi_client.encoding import encode
from clsi_client.errors import ClsiError, InvalidInput, TooLarge

Send = Callable[[bytes], Written]  # stores NDJSON

_BATCH_BYTES = 8 << 20
_LINE = re.compile(r"\bline (\d+)")
_CONTENT_ID = re.compile(r"([0-9a-f]{24})(-\d+)?")


def send_lines(send: Send, lines: Sequence[bytes], place: Callable[[int], str]) -> Iterator[tuple[slice, Written]]:
    """Store documents, in halves while they are too much for one request. Yields each part once it is stored.

    An error names a document as `place(index)`, where the service would count the lines of a request.
    """
    parts = [(0, len(lines))]
    while parts:
        start, end = parts.pop()
        try:
            written = send(b"\n".join(lines[start:end]) or b"[]")
        except ClsiError as error:
            if isinstance(error, TooLarge) and error.code != "document_too_large" and end - start > 1:
                middle = (start + end) // 2
                parts += (middle, end), (start, middle)
                continue
            if (line := _LINE.search(error.message)) and (index := start + int(line[1]) - 1) < end:
                error.message = error.message.replace(line[0], place(index), 1)
            raise
        yield slice(start, end), written


def write_all(send: Send, documents: Iterable[object], batch_size: int) -> Written:
    """Store the documents, and answer as one request with all of them would."""
    ids: dict[str, None] = {}
    copies: dict[str, Iterator[int]] = {}
    warnings: list[str] = []
    written, stored = None, 0
    try:
        for lines in _batches(documents, batch_size):
            for part, written in send_lines(send, lines, partial(_place, stored)):
                stored += len(lines[part])
                warnings += written.warnings
                repeats = _repeats(lines[part], written.ids, ids)
                ids.update(dict.fromkeys(written.ids))
                if repeats:
                    labelled = [_labelled(line, digest, copies, ids) for digest, line in repeats]
                    *_, (_, written) = send_lines(send, labelled, str)
    except ClsiError as error:
        error.message += f" The first {stored:,} documents had been stored." if stored else ""
        raise
    written = written or send(b"[]")
    return Written(len(ids), list(ids), written.id_field, written.revision, warnings)


def _place(first: int, index: int) -> str:
    return f"index {first + index}"


def _batches(documents: Iterable[object], batch_size: int) -> Iterator[list[bytes]]:
    lines: list[bytes] = []
    size = 0
    for index, document in enumerate(documents):
        try:
            line = encode(document)
        except (TypeError, UnicodeError, RecursionError) as error:
            raise InvalidInput("invalid_json", f"The document at index {index} cannot be sent: {error}.") from None
        if line[0] != 0x7B:  # Not `{`. The service would take a list for several documents.
            message = f"The document at index {index} is a {type(document).__name__}. Give each document as a dict."
            raise InvalidInput("invalid_json", message)
        lines.append(line)
        size += len(line)
        if size >= _BATCH_BYTES or len(lines) >= batch_size:
            yield lines
            lines, size = [], 0
    if lines:
        yield lines


def _repeats(lines: list[bytes], ids: list[str], earlier: dict[str, None]) -> list[tuple[str, bytes]]:
    """Documents with no id that took the place of an equal one from an earlier request, each with its hash.

    The service names such a document by its hash, and numbers the copies only within a request.
    """
    if len(lines) != len(ids) or earlier.keys().isdisjoint(ids):
        return []
    hashed = ((_CONTENT_ID.fullmatch(id), line) for id, line in zip(ids, lines, strict=True) if id in earlier)
    return [(match[1], line) for match, line in hashed if match and match[1].encode() not in line]


def _labelled(line: bytes, digest: str, copies: dict[str, Iterator[int]], ids: dict[str, None]) -> bytes:
    """The document under its hash's next free number, which is added to `ids`. The service takes the label off."""
    numbered = (f"{digest}-{number}" for number in copies.setdefault(digest, count(2)))
    ids[id := next(id for id in numbered if id not in ids)] = None
    return b'{"_id":"%b"%b%b' % (id.encode(), b"" if line == b"{}" else b",", line[1:])
