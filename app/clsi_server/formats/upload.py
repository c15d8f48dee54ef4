"""A request's body to documents with ids."""

import gzip
import io
import zlib
from array import array
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from email.message import Message
from functools import partial
from itertools import accumulate, chain, compress, pairwise
from typing import NamedTuple

import msgspec

from clsi_server.errors import InvalidInput, UnsupportedMedia
from clsi_server.formats.decoding import declared_encoding
from clsi_server.formats.delimited import read_delimited
from clsi_server.formats.ids import Identifier, unlabel
from clsi_server.formats.json_text import BLOCK_BYTES, JsonText
from clsi_server.formats.options import UploadOptions, read_types
from clsi_server.formats.records import body_too_large, merge_patches, read_records
from clsi_server.formats.table import Table
from clsi_server.grouping import grouped
from clsi_server.limits import Limits

JSON, NDJSON, CSV, TSV = MEDIA_TYPES = (
    "application/json",
    "application/x-ndjson",
    "text/csv",
    "text/tab-separated-values",
)
_ALIASES = {
    "application/ndjson": NDJSON,
    "application/jsonl": NDJSON,
    "application/jsonlines": NDJSON,
    "application/x-jsonlines": NDJSON,
    "application/merge-patch+json": JSON,
    "application/csv": CSV,
    "application/vnd.ms-excel": CSV,  # what browsers on Windows call a .csv file
    "text/tsv": TSV,
}
GZIP_MAGIC = b"\x1f\x8b"
_TABLE_GROWTH = 5  # every row repeats the column names, so a small table can make very large documents
_BYTES_A_DOCUMENT = 50  # added to its length, so that a piece of tiny documents is small too


class Packed(NamedTuple):
    """Documents as lines of ids and bodies end to end, since an object for each would outweigh small ones."""

    id_lines: str
    data: bytes
    offsets: Sequence[int]

    @staticmethod
    def of(ids: Sequence[str], bodies: Sequence[bytes]) -> "Packed":
        return Packed("\n".join(ids), b"".join(bodies), array("I", accumulate(map(len, bodies), initial=0)))

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    def ids(self) -> list[str]:
        return self.id_lines.split("\n")

    def bodies(self) -> list[bytes]:
        data = self.data
        return [data[start:end] for start, end in pairwise(self.offsets)]


def _without_repeats(pieces: list[Packed], patch: bool, limits: Limits) -> list[Packed]:
    """One document for each id, where the id first came: the last, or of patches, all merged in their order.

    It empties `pieces` as it goes, so that no document is held twice.
    """
    if len(pieces) == 1 and len(set(ids := pieces[0].ids())) == len(ids):
        return pieces

    import numpy as np  # Slow to import, and the CLI loads this module without calling it.

    def hashes_of(ids: list[str]) -> "np.typing.NDArray[np.int64]":
        return np.fromiter(map(hash, ids), np.int64, len(ids))

    # Equal hashes only narrow down which ids to compare.
    hashes = np.sort(np.concatenate([hashes_of([]), *(hashes_of(piece.ids()) for piece in pieces)]))
    repeated = np.extract(hashes[1:] == hashes[:-1], hashes[1:])
    del hashes
    if not len(repeated):
        return pieces
    later: dict[str, bytearray] = {}  # of each id that may repeat, the bodies that count after its first, one a line
    firsts = []
    for piece in _drained(pieces):
        ids, bodies = piece.ids(), piece.bodies()
        hashes, kept = hashes_of(ids), [True] * len(ids)
        for index in np.flatnonzero(repeated.take(repeated.searchsorted(hashes), mode="clip") == hashes).tolist():
            if (lines := later.get(ids[index])) is None:
                later[ids[index]] = bytearray()
                continue
            kept[index] = False
            if not patch:
                lines.clear()
            lines += bodies[index] + b"\n"
        if any(kept):
            firsts.append(Packed.of(list(compress(ids, kept)), list(compress(bodies, kept))))

    def final(id: str, first: bytes) -> bytes:
        if not (lines := later.pop(id, None)):
            return first
        return merge_patches(id, first, io.BytesIO(lines), limits) if patch else bytes(lines[:-1])

    kept_firsts = (zip(piece.ids(), piece.bodies(), strict=True) for piece in _drained(firsts))
    documents = ((id, final(id, body)) for id, body in chain.from_iterable(kept_firsts))
    groups = grouped(documents, lambda document: len(document[1]), BLOCK_BYTES)
    return [Packed.of(*zip(*group, strict=True)) for group in groups]


def _drained(pieces: list[Packed]) -> Iterator[Packed]:
    pieces.reverse()
    while pieces:
        yield pieces.pop()


@dataclass(frozen=True)
class Upload:
    """A request's documents, one for each distinct id, in the order in which the ids first came."""

    pieces: list[Packed]
    count: int
    id_field: str | list[str] | None
    column_types: dict[str, str]  # for the collection to keep
    warnings: list[str]
    header_line: int | None
    doubted_types: dict[str, str]

    @property
    def size(self) -> int:
        """The bodies' total length, in bytes."""
        return sum(len(piece.data) for piece in self.pieces)

    def each_id(self) -> Iterator[str]:
        return chain.from_iterable(map(Packed.ids, self.pieces))

    def each_body(self) -> Iterator[bytes]:
        """One-line JSON, with values as they were sent."""
        return chain.from_iterable(map(Packed.bodies, self.pieces))

    def ids_as_json(self) -> msgspec.Raw:
        items = (msgspec.json.encode(piece.ids())[1:-1] for piece in self.pieces)
        return msgspec.Raw(b"[%b]" % b",".join(items))


# Some of an upload's bodies, and a function from a body's index to its place in the file, such as `line 900`.
_Piece = tuple[list[bytes], Callable[[int], str]]


def read_upload(
    body: bytes, content_type: str | None, content_encoding: str | None, options: UploadOptions, limits: Limits
) -> Upload:
    """Read all of a request, or refuse all of it."""
    media_type, charset = _media_type(content_type)
    data = decompress(body, content_encoding, limits.body_bytes)
    if not data or data.isspace():
        raise InvalidInput("empty_body", "The body is empty. Send documents, as with curl --data-binary @FILE.")
    source = partial(io.BytesIO, data)
    warnings: list[str] = []
    header_line, doubted_types = None, {}
    if media_type in (CSV, TSV):
        table = Table(read_delimited(source, charset, "\t" if media_type == TSV else None, limits), options, limits)
        pieces, column_types, warnings = _table_pieces(table, limits), table.column_types, table.warnings
        header_line, doubted_types = table.header_line, table.doubted_types
    else:
        text = JsonText(source, charset, limits)
        if len(data) > limits.body_documents and data.count(b"{") > limits.body_documents:
            deque(_json_pieces(text, limits), maxlen=0)  # Counting is far quicker than parsing, so refuse first.
        pieces, column_types = _json_pieces(text, limits), read_types(options.types)
    identifier = Identifier(options.id_field, limits, generate=not options.patch)
    packed = list(_identified(pieces, identifier, limits))
    sent = sum(piece.size for piece in packed)
    packed = _without_repeats(packed, options.patch, limits)
    count = sum(piece.size for piece in packed)
    if media_type in (CSV, TSV) and not options.patch and (repeats := sent - count):
        warnings.append(f"An earlier row's id came again in {repeats:,} of the rows; the last with each id was kept.")
    return Upload(packed, count, identifier.id_field, column_types, warnings, header_line, doubted_types)


@contextmanager
def gzip_errors() -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InvalidInput("invalid_gzip", f"The gzip data is damaged or cut short: {error}.") from None


def _media_type(content_type: str | None) -> tuple[str, str | None]:
    name = (content_type or "").partition(";")[0].strip().lower()
    media_type = _ALIASES.get(name, name)
    if media_type not in MEDIA_TYPES:
        raise UnsupportedMedia(
            "unsupported_media_type",
            f"Documents cannot be read from {repr(name) if name else 'a body with no Content-Type'}. "
            f"Add the header -H 'Content-Type: {JSON}', or {NDJSON}, {CSV} or {TSV} for those formats. "
            "`clsi import` reads workbooks and folders of files.",
        )
    if not content_type or ";" not in content_type:
        return media_type, None
    header = Message()
    header["Content-Type"] = content_type
    charset = header.get_content_charset()
    return media_type, declared_encoding(charset) if charset else None


def decompress(body: bytes, content_encoding: str | None, most_bytes: int) -> bytes:
    """The body, gunzipped if need be. Inflating stops at the limit, however much more there is."""
    coding = (content_encoding or "identity").strip().lower()
    if coding not in ("identity", "gzip", "x-gzip"):
        raise UnsupportedMedia(
            "unsupported_encoding", f"Content-Encoding {coding!r} cannot be read. Send gzip, or no compression."
        )
    if coding != "identity" or body.startswith(GZIP_MAGIC):
        inflated = io.BytesIO()
        with gzip_errors(), gzip.open(io.BytesIO(body)) as stream:
            while inflated.tell() <= most_bytes and (block := stream.read(BLOCK_BYTES)):
                inflated.write(block)
        body = inflated.getvalue()
    if len(body) > most_bytes:
        raise body_too_large(most_bytes)
    return body


def _table_pieces(table: Table, limits: Limits) -> Iterator[_Piece]:
    room = _TABLE_GROWTH * limits.body_bytes
    for numbers, bodies in table.pieces():
        room -= sum(map(len, bodies))
        if room < 0:
            raise body_too_large(_TABLE_GROWTH * limits.body_bytes, "bytes once its rows are JSON")
        yield bodies, partial(_place, table.place, numbers)


def _json_pieces(text: JsonText, limits: Limits) -> Iterator[_Piece]:
    start = 0
    for bodies in text.pieces():
        if start + len(bodies) > limits.body_documents:
            raise body_too_large(limits.body_documents, "documents")
        yield bodies, partial(_place, text.place, range(start, start + len(bodies)))
        start += len(bodies)


def _place(place: Callable[[int], str], numbers: Sequence[int], index: int) -> str:
    return place(numbers[index])


def _identified(pieces: Iterable[_Piece], identifier: Identifier, limits: Limits) -> Iterator[Packed]:
    """Check each document and find its id. Parsed values take many times their text, so few are held at a time."""
    for bodies, place in pieces:
        start = 0
        for some in grouped(bodies, lambda body: len(body) + _BYTES_A_DOCUMENT, BLOCK_BYTES):
            records = read_records(some, partial(_place, place, range(start, len(bodies))), limits)
            ids = identifier.identify(records)
            for index in [index for index, value in enumerate(records.values) if "_id" in value and "-" in ids[index]]:
                some[index] = unlabel(ids[index], some[index], records.values[index])
            start += len(some)
            yield Packed.of(ids, some)
