"""Sending files to a collection."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import get_args
from urllib.parse import quote

from clsi_server.cli.client import Client, Refused
from clsi_server.cli.files import Found, opened
from clsi_server.cli.pieces import (
    Format,
    Piece,
    Placed,
    ReadOptions,
    in_pieces,
    new_identifier,
    open_records,
    prose_document,
)
from clsi_server.cli.terminal import Report, counted
from clsi_server.errors import InvalidInput, ServiceError, TooLarge, UnsupportedMedia
from clsi_server.formats.prose import READERS
from clsi_server.formats.upload import NDJSON

_FORMATS = {name: name for name in get_args(Format)} | {
    "jsonl": "ndjson",
    "tab": "tsv",
    "xlsm": "xlsx",
    "markdown": "md",
    "htm": "html",
}
_TYPES_CHARACTERS = 4_000  # proxies allow a URL about 8,000
_BAD_INPUT = (400, 413, 422)
_LINE = re.compile(r"\bline (\d+)")
_PARAMETER = re.compile(r"\b(date_order|decimal|types|id_field|columns)=")


@dataclass
class Outcome:
    count: int = 0  # distinct ids
    files: int = 0
    revision: int | None = None
    failed: list[dict[str, str]] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    warnings: list[dict[str, str]] = field(default_factory=list)


class Importer:
    """One run of `clsi import`. A file that cannot be read is noted, and the others still go."""

    def __init__(self, client: Client, options: ReadOptions, kind: Format | None, report: Report) -> None:
        self.outcome = Outcome()
        self._client = client
        self._options = options
        self._kind = kind
        self._report = report
        self._id_field = options.upload.id_field
        self._seen: set[int] = set()  # the ids' hashes, which take less room than the ids
        self._sent = 0
        self._total_bytes = 1
        self._done_bytes = 0

    def run(self, files: list[Found]) -> None:
        self._adopt_collection()
        self._total_bytes += sum(found.size for found in files)
        prose = []
        for found in files:
            kind = self._kind or _FORMATS.get(found.extension)
            if found.in_folder and (kind is None or found.path.is_fifo()):
                self.outcome.skipped.append(str(found.path))
            elif kind in READERS:
                prose.append((found, str(kind)))
            else:
                self._import_records(found, kind)
        self._import_prose(prose)

    def _adopt_collection(self) -> None:
        """Read files by the collection's id field and column types, as the service would."""
        try:
            stats = self._client.call("GET", self._client.route("/stats"))
        except Refused as error:
            if error.status != 404 or error.code == "unexpected_answer":
                raise
            return  # the first write creates it
        upload = replace(self._options.upload, id_field=self._id_field or stats["id_field"])
        self._options = replace(self._options, upload=upload)
        self._keep_types(stats["column_types"])

    def _keep_types(self, column_types: dict[str, str]) -> None:
        upload = self._options.upload
        upload = replace(upload, column_types={**upload.column_types, **column_types})
        self._options = replace(self._options, upload=upload)

    def _import_records(self, found: Found, kind: str | None) -> None:
        sent, count = self._sent, self.outcome.count
        self._show(found, 0)
        try:
            self._send_records(found, kind)
        except ServiceError as error:
            if not _is_bad_input(error):
                raise
            stored = f" Its first {counted(self._sent - sent, 'document')} had been stored."
            self._fail(str(found.path), f"{error}{stored if self._sent > sent else ''}")
        else:
            self.outcome.files += 1
            if repeats := (self._sent - sent) - (self.outcome.count - count):
                self._warn(found, f"{counted(repeats, 'document')} replaced an earlier one with the same id.")
        self._done_bytes += found.size

    def _send_records(self, found: Found, kind: str | None) -> None:
        sent = self._sent
        with opened(found.path) as file, open_records(file, kind, self._options) as contents:
            types, *more_types = _types_parameters(contents.column_types) or [""]
            pieces = in_pieces(contents.documents, new_identifier(self._options), self._options.added)
            with ThreadPoolExecutor(1) as reader:  # the next piece is read while the service stores this one
                coming = reader.submit(next, pieces, None)
                while piece := coming.result():
                    share = file.share_read()
                    coming = reader.submit(next, pieces, None)
                    self._send(piece, self._id_field, types)
                    self._show(found, share)
        for types in more_types:
            self._client.call("POST", self._client.route("/documents"), [], types=types)
        self._keep_types(contents.column_types)
        for warning in contents.warnings or ([] if self._sent > sent else ["It holds no documents."]):
            self._warn(found, warning)

    def _import_prose(self, files: list[tuple[Found, str]]) -> None:
        options = replace(self._options, upload=replace(self._options.upload, id_field="id"))
        for piece in in_pieces(self._prose_documents(files), new_identifier(options), options.added):
            self._send_each(piece)

    def _prose_documents(self, files: list[tuple[Found, str]]) -> Iterator[Placed]:
        first_with_name: dict[str, Found] = {}
        for found, kind in files:
            self._show(found, 0)
            first = first_with_name.setdefault(found.name, found)
            try:
                if first.path != found.path:
                    message = f"Its id, {found.name!r}, is also that of {first.path}. Import a folder that holds both."
                    raise InvalidInput("duplicate_id", message)
                with opened(found.path) as file:
                    body, warnings = prose_document(file, found, kind, self._options)
                for warning in warnings:
                    self._warn(found, warning)
            except ServiceError as error:
                self._fail(str(found.path), str(error))
            else:
                yield str(found.path), body
            self._done_bytes += found.size

    def _send_each(self, piece: Piece) -> None:
        """Each document is a file, so one that the service refuses must not hold back the rest."""
        try:
            self._send(piece, "id", "")
            self.outcome.files += len(piece.ids)
        except ServiceError as error:
            if not _is_bad_input(error):
                raise
            if len(piece.ids) == 1:
                self._fail(piece.places[0], str(error))
            else:
                for half in piece.halves():
                    self._send_each(half)

    def _send(self, piece: Piece, id_field: object, types: str) -> None:
        parameters = {"id_field": id_field, "types": types or None}
        route = self._client.route("/documents")
        try:
            answer = self._client.send("POST", route, b"\n".join(piece.bodies), parameters, NDJSON)
        except Refused as error:
            if error.status == 413 and error.code != "document_too_large" and len(piece.ids) > 1:
                for half in piece.halves():
                    self._send(half, id_field, types)
                return
            # The service counts the piece's lines, not the file's.
            error.message = _LINE.sub(lambda line: piece.place(int(line[1])), error.message, count=1)
            raise
        self._seen.update(map(hash, piece.ids))
        self._sent += len(piece.ids)
        self.outcome.count = len(self._seen)
        self.outcome.revision = self._client.parse(answer)["revision"]

    def _show(self, found: Found, share: float) -> None:
        label = f"{counted(self.outcome.count, 'document')}  {found.name}"
        self._report(label, (self._done_bytes + share * found.size) / self._total_bytes)

    def _fail(self, path: str, message: str) -> None:
        self.outcome.failed.append({"path": path, "message": _as_flags(message)})

    def _warn(self, found: Found, message: str) -> None:
        self.outcome.warnings.append({"path": str(found.path), "message": _as_flags(message)})


def _types_parameters(column_types: dict[str, str]) -> list[str]:
    """The types for the collection to keep, in as many parts as it takes for each to fit in a URL."""
    parts: list[str] = []
    for name, column_type in column_types.items():
        if parts and len(quote(parts[-1])) < _TYPES_CHARACTERS:
            parts[-1] += f",{name}:{column_type}"
        else:
            parts.append(f"{name}:{column_type}")
    return parts


def _is_bad_input(error: ServiceError) -> bool:
    if isinstance(error, Refused):
        return error.status in _BAD_INPUT
    return isinstance(error, InvalidInput | TooLarge | UnsupportedMedia)


def _as_flags(message: str) -> str:
    """Messages name the query parameters, which here are options."""
    message = message.replace("header=true", "--header")
    return _PARAMETER.sub(lambda name: f"--{name[1].replace('_', '-')} ", message)
