"""A file's documents in pieces, which give the same documents and ids as one request with the whole file would."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, get_args

import msgspec

from clsi_server.cli.files import File, Found
from clsi_server.errors import InvalidInput, ServiceError
from clsi_server.extras import install_command
from clsi_server.formats.delimited import read_delimited
from clsi_server.formats.ids import Identifier, read_id
from clsi_server.formats.json_text import JsonText
from clsi_server.formats.options import UploadOptions
from clsi_server.formats.prose import read_prose
from clsi_server.formats.records import merge_fields, read_records
from clsi_server.formats.sections import read_sections
from clsi_server.formats.table import Grid, Table
from clsi_server.formats.workbook import read_workbook
from clsi_server.grouping import grouped
from clsi_server.limits import MEGABYTE, Limits

Format = Literal["json", "ndjson", "csv", "tsv", "xlsx", "txt", "md", "mdx", "rst", "html", "pdf", "docx"]

_PIECE_BYTES = 8 * MEGABYTE
_PIECE_DOCUMENTS = 20_000
# The service may have raised its limits, so it is left to apply them.
_LIMITS = Limits(document_bytes=1024 * MEGABYTE, nesting=500, id_bytes=sys.maxsize, body_documents=sys.maxsize)

Placed = tuple[str, bytes]  # where a document stood, and its body


@dataclass(frozen=True)
class Piece:
    places: list[str]
    ids: list[str]
    bodies: list[bytes]
    path: str | None = None  # of the file of records that it is from; each document of prose has its own as its place
    id_field: str | None = None
    types: str | None = None  # of columns, for the collection to keep

    def only(self, indexes: Sequence[int]) -> "Piece":
        places, ids = [self.places[index] for index in indexes], [self.ids[index] for index in indexes]
        return replace(self, places=places, ids=ids, bodies=[self.bodies[index] for index in indexes])

    def halves(self) -> list["Piece"]:
        middle = len(self.ids) // 2
        return [self.only(range(middle)), self.only(range(middle, len(self.ids)))]


@dataclass(frozen=True)
class ReadOptions:
    upload: UploadOptions
    charset: str | None
    sheet: str | None
    added: bytes | None  # a JSON object, whose fields every document gets
    sections: bool = False  # whether prose is cut at its headings


@dataclass
class Contents:
    """What a file of records holds. `documents` reads it as it goes."""

    documents: Iterator[Placed]
    column_types: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


@contextmanager
def open_records(file: File, kind: str | None, options: ReadOptions) -> Iterator[Contents]:
    if kind is None:
        formats = ", ".join(get_args(Format))
        raise InvalidInput("unknown_format", f"Its name shows no format that is read. Add --format: one of {formats}.")
    if kind in ("json", "ndjson"):
        yield Contents(JsonText(file, options.charset, _LIMITS).scan())
    elif kind in ("csv", "tsv"):
        yield _table(read_delimited(file, options.charset, "\t" if kind == "tsv" else None, _LIMITS), options)
    else:
        with TemporaryDirectory() as scratch:
            with _reader_errors(kind):
                grid = read_workbook(file, options.sheet, options.upload.decimal, Path(scratch))
            yield _table(grid, options)


def prose_documents(file: File, found: Found, kind: str, options: ReadOptions) -> tuple[list[bytes], tuple[str, ...]]:
    """The file's body, or those of its sections (a page of navigation has none), and any warnings."""
    name = read_id(found.name, _LIMITS, "this path")
    with _reader_errors(kind):
        if options.sections:
            sections, warnings = read_sections(file, kind, options.charset, name)
            return list(map(msgspec.json.encode, sections)), warnings
        title, text, warnings = read_prose(file, kind, options.charset)
    title = title or Path(found.name.removesuffix(".gz")).stem
    return [msgspec.json.encode({"id": name, "title": title, "text": text})], warnings


def in_pieces(documents: Iterable[Placed], options: ReadOptions) -> Iterator[Piece]:
    identifier = Identifier(options.upload.id_field, _LIMITS)
    groups = grouped(documents, lambda placed: len(placed[1]), _PIECE_BYTES, _PIECE_DOCUMENTS)
    return (_piece(group, identifier, options.added) for group in groups)


def _piece(documents: list[Placed], identifier: Identifier, added: bytes | None) -> Piece:
    places, bodies = [place for place, _ in documents], [body for _, body in documents]
    records = read_records(bodies, places.__getitem__, _LIMITS)
    if added:
        merged = [merge_fields("", body, added, _LIMITS) for body in bodies]
        records = read_records(merged, places.__getitem__, _LIMITS)
    ids = identifier.identify(records)
    return Piece(places, ids, identifier.label_copies(ids, records))


def _table(grid: Grid, options: ReadOptions) -> Contents:
    table = Table(grid, options.upload, _LIMITS)
    documents = (
        placed for numbers, bodies in table.pieces() for placed in zip(map(table.place, numbers), bodies, strict=True)
    )
    return Contents(documents, table.column_types, table.warnings)


@contextmanager
def _reader_errors(kind: str) -> Iterator[None]:
    try:
        yield
    except (ServiceError, OSError):
        raise
    except ImportError as error:
        message = f"Reading {kind} needs {error.name}. Run: {install_command('files')}"
        raise InvalidInput("missing_reader", message) from None
    except RecursionError:
        raise InvalidInput("unreadable_file", "Its parts are nested, or refer to each other, too deeply.") from None
    except Exception as error:  # the readers raise errors of every kind on a damaged file
        message = f"It is damaged, locked by a password or not {kind} ({type(error).__name__}: {error})."
        raise InvalidInput("unreadable_file", message) from None
