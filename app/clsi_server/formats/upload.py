"""A request's body to documents with ids."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from email.message import Message
from functools import partial

from clsi_server.errors import InvalidInput, UnsupportedMedia
from clsi_server.formats.decoding import declared_encoding
from clsi_server.formats.delimited import read_delimited
from clsi_server.formats.ids import Identifier, unlabel
from clsi_server.formats.json_text import JsonText
from clsi_server.formats.options import UploadOptions, read_types
from clsi_server.formats.patching import merge_fields
from clsi_server.formats.records import Records, Value, body_too_large, parse_body, read_records
from clsi_server.formats.table import Table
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


@dataclass(frozen=True)
class Upload:
    """A request's documents, one for each distinct id, in the order in which the ids first came."""

    ids: list[str]
    bodies: list[bytes]  # one-line JSON, with values as they were sent
    values: list[Value]
    id_field: str | list[str] | None
    column_types: dict[str, str]  # for the collection to keep
    warnings: list[str]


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
    if media_type in (CSV, TSV):
        table = Table(read_delimited(source, charset, "\t" if media_type == TSV else None), options)
        records, column_types, warnings = _table_records(table, limits), table.column_types, table.warnings
    else:
        text = JsonText(source, charset, limits)
        records, column_types = (
            read_records(_counted(text.split(), limits), text.place, limits),
            read_types(options.types),
        )
    identifier = Identifier(options.id_field, limits, generate=not options.patch)
    ids, bodies, values = _distinct(identifier.identify(records), records, options.patch, limits)
    if media_type in (CSV, TSV) and not options.patch and len(ids) < len(records.bodies):
        repeats = len(records.bodies) - len(ids)
        warnings.append(f"An earlier row's id came again in {repeats:,} of the rows; the last with each id was kept.")
    return Upload(ids, bodies, values, identifier.id_field, column_types, warnings)


@contextmanager
def naming_gzip_faults() -> Iterator[None]:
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
    header = Message()
    header["Content-Type"] = content_type or ""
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
        with naming_gzip_faults(), gzip.open(io.BytesIO(body)) as stream:
            body = stream.read(most_bytes + 1)
    if len(body) > most_bytes:
        raise body_too_large(most_bytes)
    return body


def _table_records(table: Table, limits: Limits) -> Records:
    numbers: list[int] = []
    bodies: list[bytes] = []
    room = _TABLE_GROWTH * limits.body_bytes
    for more_numbers, more_bodies in table.pieces():
        numbers += more_numbers
        bodies += more_bodies
        _counted(bodies, limits)
        room -= sum(map(len, more_bodies))
        if room < 0:
            raise body_too_large(_TABLE_GROWTH * limits.body_bytes, "bytes once its rows are JSON")
    return read_records(bodies, lambda index: table.place(numbers[index]), limits)


def _counted(bodies: list[bytes], limits: Limits) -> list[bytes]:
    if len(bodies) > limits.body_documents:
        raise body_too_large(limits.body_documents, "documents")
    return bodies


def _distinct(
    ids: list[str], records: Records, patch: bool, limits: Limits
) -> tuple[list[str], list[bytes], list[Value]]:
    """The last document of each id; or, of patches, all of an id's merged in their order."""
    bodies, values = list(records.bodies), list(records.values)
    for index in [index for index, value in enumerate(values) if "_id" in value and "-" in ids[index]]:
        bodies[index], values[index] = unlabel(ids[index], bodies[index], values[index])
    if len(set(ids)) == len(ids):
        return ids, bodies, values
    last: dict[str, int] = {}
    for index, document_id in enumerate(ids):
        if patch and document_id in last:
            bodies[index] = merge_fields(document_id, bodies[last[document_id]], bodies[index], limits)
            values[index] = parse_body(bodies[index])
        last[document_id] = index
    return list(last), [bodies[index] for index in last.values()], [values[index] for index in last.values()]
