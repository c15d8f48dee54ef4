"""`clsi import`: sending files to a collection."""

import re
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Annotated, get_args
from urllib.parse import quote

import msgspec
import typer

from clsi_server.cli.client import DEFAULT_COLLECTION, DEFAULT_URL, AsJson, Client, Collection, Key, Refused, Url
from clsi_server.cli.files import Found, find_files, opened
from clsi_server.cli.pieces import Format, Piece, Placed, ReadOptions, in_pieces, open_records, prose_documents
from clsi_server.cli.terminal import Report, counted, one_line, print_json, progress, remark
from clsi_server.errors import InvalidInput, ServiceError, TooLarge, UnsupportedMedia
from clsi_server.formats.decoding import declared_encoding
from clsi_server.formats.options import DateOrder, DecimalMark, UploadOptions, read_types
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
            pieces = in_pieces(contents.documents, self._options)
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
        for piece in in_pieces(self._prose_documents(files), options):
            self._send_each(piece)
        failed = {failure["path"] for failure in self.outcome.failed}
        self.outcome.files += len({str(found.path) for found, _ in files} - failed)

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
                    bodies, warnings = prose_documents(file, found, kind, self._options)
                for warning in warnings:
                    self._warn(found, warning)
            except ServiceError as error:
                self._fail(str(found.path), str(error))
            else:
                yield from ((str(found.path), body) for body in bodies)
            self._done_bytes += found.size

    def _send_each(self, piece: Piece) -> None:
        """The documents come from many files, so one that the service refuses must not hold back the rest."""
        try:
            self._send(piece, "id", "")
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


def import_files(
    paths: Annotated[list[Path], typer.Argument(help="Files and folders; - is standard input.", readable=False)],
    added: Annotated[
        list[str] | None, typer.Option("--set", metavar="FIELD=VALUE", help="Give every document this field.")
    ] = None,
    id_field: Annotated[str | None, typer.Option(help="The field that holds the id, or several with commas.")] = None,
    types: Annotated[str | None, typer.Option(help="Columns' types, as in zip:string,tags:list.")] = None,
    date_order: Annotated[DateOrder | None, typer.Option(help="How to read 01/02/2024.")] = None,
    decimal: Annotated[DecimalMark | None, typer.Option(help="The decimal mark of a table's numbers.")] = None,
    header: Annotated[bool | None, typer.Option(help="Whether a table has a row of column names.")] = None,
    columns: Annotated[str | None, typer.Option(help="The names for a table with no header, as in id,name.")] = None,
    kind: Annotated[Format | None, typer.Option("--format", help="Where the file's name does not show it.")] = None,
    encoding: Annotated[str | None, typer.Option(help="The text's encoding, where it is guessed wrongly.")] = None,
    sheet: Annotated[str | None, typer.Option(help="A workbook's sheet; by default its fullest.")] = None,
    sections: Annotated[bool, typer.Option("--sections", help="Make a document of each heading's text.")] = False,
    exclude: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Leave out files and folders with such a name.")
    ] = None,
    url: Url = DEFAULT_URL,
    key: Key = None,
    collection: Collection = DEFAULT_COLLECTION,
    as_json: AsJson = False,
) -> None:
    """Add the documents in JSON, NDJSON, CSV, TSV and xlsx files, and txt, md, html, pdf and docx files as such."""
    read_types(types)
    upload = UploadOptions(id_field, date_order, decimal, types, header=header, columns=columns)
    options = ReadOptions(upload, encoding and declared_encoding(encoding), sheet, _added_fields(added or []), sections)
    files = find_files(paths, exclude or [], sections=sections)
    with progress() as report:
        importer = Importer(Client(url, key, collection), options, kind, report)
        try:
            importer.run(files)
        except BaseException:
            _print_remarks(importer.outcome)
            if importer.outcome.count:
                remark(f"Stopped after {counted(importer.outcome.count, 'document')}. It is safe to import again.")
            raise
    outcome = importer.outcome
    _print_remarks(outcome)
    if not (outcome.files or outcome.failed):
        raise InvalidInput("no_files", "There is no file to import. `clsi import --help` lists the formats.")
    if as_json:
        print_json(asdict(outcome))
    else:
        failed = f" {counted(len(outcome.failed), 'file')} could not be imported." if outcome.failed else ""
        documents, files_read = counted(outcome.count, "document"), counted(outcome.files, "file")
        print(one_line(f"Imported {documents} from {files_read} into {collection!r}.{failed}"))
    raise typer.Exit(1 if outcome.failed else 0)


def _added_fields(assignments: list[str]) -> bytes | None:
    fields = {}
    for assignment in assignments:
        name, equals, text = assignment.encode(errors="surrogateescape").decode(errors="replace").partition("=")
        if not (name and equals) or name in ("id", "_id"):
            raise InvalidInput(
                "invalid_option", f"--set {assignment!r} is not FIELD=VALUE for a field other than the id."
            )
        fields[name] = _value(text)
    return msgspec.json.encode(fields) if fields else None


def _value(text: str) -> object:
    """JSON as it was typed, and anything else as a string."""
    try:
        msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return text
    return msgspec.Raw(msgspec.json.format(text, indent=-1))


def _print_remarks(outcome: Outcome) -> None:
    for warning in outcome.warnings:
        remark(f"Warning: {warning['path']}: {warning['message']}")
    if outcome.skipped:
        kinds = Counter(Path(path).suffix.lower() or "no extension" for path in outcome.skipped)
        listed = ", ".join(f"{kind} ({count:,})" for kind, count in kinds.most_common())
        remark(f"Skipped {counted(len(outcome.skipped), 'file')} that import does not read: {listed}.")
    for failure in outcome.failed:
        remark(f"Failed: {failure['path']}: {failure['message']}")
