"""`clsi import`."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from clsi_server.cli.client import DEFAULT_COLLECTION, DEFAULT_URL, AsJson, Client, Collection, Key, Url
from clsi_server.cli.files import find_files
from clsi_server.cli.importer import Importer, Outcome
from clsi_server.cli.pieces import Format, ReadOptions
from clsi_server.cli.terminal import counted, one_line, print_json, progress, remark
from clsi_server.errors import InvalidInput
from clsi_server.formats import DateOrder, DecimalMark, UploadOptions
from clsi_server.formats.decoding import declared_encoding
from clsi_server.formats.options import read_types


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
    url: Url = DEFAULT_URL,
    key: Key = None,
    collection: Collection = DEFAULT_COLLECTION,
    as_json: AsJson = False,
) -> None:
    """Add the documents in JSON, NDJSON, CSV, TSV and xlsx files, and txt, md, html, pdf and docx files as such."""
    read_types(types)
    upload = UploadOptions(id_field, date_order, decimal, types, header=header, columns=columns)
    options = ReadOptions(upload, encoding and declared_encoding(encoding), sheet, _added_fields(added or []))
    files = [found for path in paths for found in find_files(path)]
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
