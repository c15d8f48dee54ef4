"""`clsi import`: sending files to a collection."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from clsi_server.cli import read_options as how
from clsi_server.cli.files import find_files
from clsi_server.cli.ledger import Ledger, scratch_errors
from clsi_server.cli.options import DEFAULT_COLLECTION, DEFAULT_URL, AsJson, Collection, Encoding, Key, Url, connect
from clsi_server.cli.outcome import Outcome
from clsi_server.cli.reading import Reader
from clsi_server.cli.terminal import counted, one_line, print_json, progress, remark
from clsi_server.cli.writing import Writer
from clsi_server.errors import InvalidInput
from clsi_server.formats.options import UploadOptions


def import_files(
    paths: Annotated[list[Path], typer.Argument(help="Files and folders; - is standard input.", readable=False)],
    added: how.Added = None,
    id_field: how.IdField = None,
    types: how.Types = None,
    date_order: how.Dates = None,
    decimal: how.Decimals = None,
    header: how.Header = None,
    columns: how.Columns = None,
    kind: how.Kind = None,
    encoding: Encoding = None,
    sheet: how.Sheet = None,
    sections: how.Sections = False,
    exclude: how.Exclude = None,
    url: Url = DEFAULT_URL,
    key: Key = None,
    collection: Collection = DEFAULT_COLLECTION,
    as_json: AsJson = False,
) -> None:
    """Add the documents in JSON, NDJSON, CSV, TSV and xlsx files, and txt, md, mdx, rst, html, pdf and docx files."""
    upload = UploadOptions(id_field, date_order, decimal, types, header=header, columns=columns)
    options = how.read_options(upload, encoding, sheet, added, sections)
    files = find_files(paths, exclude or [], sections=sections)
    outcome = Outcome()
    with progress() as report, scratch_errors(), closing(Ledger()) as ledger:
        writer = Writer(connect(url, key).collection(collection), ledger, outcome)
        try:
            Reader(writer, options, report).read_files(files, kind)
        except BaseException:
            outcome.print_remarks()
            if outcome.count:
                remark(f"Stopped after {counted(outcome.count, 'document')}. It is safe to import again.")
            raise
    outcome.print_remarks()
    if not (outcome.files or outcome.failed):
        raise InvalidInput("no_files", "There is no file to import. `clsi import --help` lists the formats.")
    if as_json:
        print_json(outcome)
    else:
        failed = f" {counted(len(outcome.failed), 'file')} could not be imported." if outcome.failed else ""
        documents, files_read = counted(outcome.count, "document"), counted(outcome.files, "file")
        print(one_line(f"Imported {documents} from {files_read} into {collection!r}.{failed}"))
    raise typer.Exit(1 if outcome.failed else 0)
