"""Reading files or a query's rows as a collection's documents, for `import` and `sync`."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from typing import get_args
from urllib.parse import quote

from clsi_client import NotFound
from clsi_server.cli.files import Found, opened
from clsi_server.cli.outcome import BAD_INPUT
from clsi_server.cli.pieces import (
    Contents,
    Format,
    Piece,
    Placed,
    ReadOptions,
    in_pieces,
    open_records,
    prose_documents,
)
from clsi_server.cli.terminal import Report, counted
from clsi_server.cli.writing import Writer
from clsi_server.errors import InvalidInput, ServiceError
from clsi_server.formats.ids import id_names
from clsi_server.formats.prose import READERS

_FORMATS = {name: name for name in get_args(Format)} | {
    "jsonl": "ndjson",
    "tab": "tsv",
    "xlsm": "xlsx",
    "markdown": "md",
    "htm": "html",
}
_TYPES_CHARACTERS = 4_000  # proxies allow a URL about 8,000

# A source of records: what it holds, and a function for how many of its bytes have been read, if that can be known.
Opened = tuple[Contents, Callable[[], float | None]]


class Reader:
    """Gives a writer the pieces of one run. A file that cannot be read is noted, and the others still go."""

    def __init__(self, writer: Writer, options: ReadOptions, report: Report) -> None:
        self._writer = writer
        self._outcome = writer.outcome
        self._options = options
        self._report = report
        self._id_field = ",".join(id_names(options.upload.id_field)) or None
        self._total_bytes = 1
        self._done_bytes = 0
        self._adopt_collection()

    def read_files(self, files: list[Found], given_kind: Format | None) -> None:
        self._total_bytes += sum(found.size for found in files)
        prose = []
        for found in files:
            kind = given_kind or _FORMATS.get(found.extension)
            if found.in_folder and (kind is None or found.path.is_fifo()):
                self._outcome.skipped.append(str(found.path))
            elif kind in READERS:
                prose.append((found, str(kind)))
            else:
                self._show(found.name, 0)
                self._outcome.files += self._read_records(str(found.path), found.name, self._open_file(found, kind))
                self._done_bytes += found.size
        self._read_prose(prose)

    def read_rows(self, url: str, query: str) -> None:
        from clsi_server.cli.rows import open_rows  # SQLAlchemy is slow to import.

        @contextmanager
        def open_query() -> Iterator[Opened]:
            with open_rows(url, query, self._options.upload.id_field) as rows:
                yield Contents(rows), lambda: None

        self._show("", None)
        self._read_records("the query", "", open_query())

    def _adopt_collection(self) -> None:
        """Read by the collection's id field and column types, as the service would."""
        with suppress(NotFound):  # the first write creates it
            stats = self._writer.collection.stats()
            self._outcome.revision = stats.revision
            upload = replace(self._options.upload, id_field=self._id_field or stats.id_field)
            self._options = replace(self._options, upload=upload)
            self._keep_types(stats.column_types)

    def _keep_types(self, column_types: dict[str, str]) -> None:
        upload = self._options.upload
        upload = replace(upload, column_types={**upload.column_types, **column_types})
        self._options = replace(self._options, upload=upload)

    @contextmanager
    def _open_file(self, found: Found, kind: str | None) -> Iterator[Opened]:
        with opened(found.path) as file, open_records(file, kind, self._options) as contents:
            yield contents, lambda: file.share_read() * found.size

    def _read_records(self, path: str, label: str, source: AbstractContextManager[Opened]) -> bool:
        """Whether all of the source was read."""
        ledger = self._writer.ledger
        seen, distinct = ledger.seen, ledger.distinct
        try:
            with source as (contents, bytes_read):
                self._pass_on(path, contents, bytes_read, label)
        except BAD_INPUT as error:
            stored = f" Its first {counted(ledger.seen - seen, 'document')} had been stored."
            self._outcome.fail(path, f"{error}{stored if ledger.seen > seen else ''}")
            return False
        for warning in contents.warnings or ([] if ledger.seen > seen else ["It holds no documents."]):
            self._outcome.warn(path, warning)
        if repeats := (ledger.seen - seen) - (ledger.distinct - distinct):
            self._outcome.warn(path, f"{counted(repeats, 'document')} replaced an earlier one with the same id.")
        return True

    def _pass_on(self, path: str, contents: Contents, bytes_read: Callable[[], float | None], label: str) -> None:
        known = self._options.upload.column_types
        new_types = {name: kind for name, kind in contents.column_types.items() if known.get(name) != kind}
        types, *more_types = _types_parameters(new_types) or [""]
        pieces = in_pieces(contents.documents, self._options)
        with ThreadPoolExecutor(1) as reader:  # the next piece is read while the service stores this one
            coming = reader.submit(next, pieces, None)
            while piece := coming.result():
                done = bytes_read()
                coming = reader.submit(next, pieces, None)
                self._writer.take(replace(piece, path=path, id_field=self._id_field, types=types or None))
                self._show(label, done)
        for types in more_types:
            self._writer.take(Piece([], [], [], path, types=types))
        self._keep_types(new_types)

    def _read_prose(self, files: list[tuple[Found, str]]) -> None:
        options = replace(self._options, upload=replace(self._options.upload, id_field="id"))
        for piece in in_pieces(self._prose_documents(files), options):
            self._writer.take(replace(piece, id_field="id"))
        failed = {failure["path"] for failure in self._outcome.failed}
        self._outcome.files += len({str(found.path) for found, _ in files} - failed)

    def _prose_documents(self, files: list[tuple[Found, str]]) -> Iterator[Placed]:
        first_with_name: dict[str, Found] = {}
        for found, kind in files:
            self._show(found.name, 0)
            first = first_with_name.setdefault(found.name, found)
            try:
                if first.path != found.path:
                    message = f"Its id, {found.name!r}, is also that of {first.path}. Import a folder that holds both."
                    raise InvalidInput("duplicate_id", message)
                with opened(found.path) as file:
                    bodies, warnings = prose_documents(file, found, kind, self._options)
                for warning in warnings:
                    self._outcome.warn(found.path, warning)
            except ServiceError as error:
                self._outcome.fail(found.path, error)
            else:
                yield from ((str(found.path), body) for body in bodies)
            self._done_bytes += found.size

    def _show(self, label: str, bytes_read: float | None) -> None:
        share = None if bytes_read is None else (self._done_bytes + bytes_read) / self._total_bytes
        self._report(f"{counted(self._outcome.count, 'document')}  {label}", share)


def _types_parameters(column_types: dict[str, str]) -> list[str]:
    """The types for the collection to keep, in as many parts as it takes for each to fit in a URL."""
    parts: list[str] = []
    for name, column_type in column_types.items():
        if parts and len(quote(parts[-1])) < _TYPES_CHARACTERS:
            parts[-1] += f",{name}:{column_type}"
        else:
            parts.append(f"{name}:{column_type}")
    return parts
