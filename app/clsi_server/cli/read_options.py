"""The options of `import` and `sync` that say how to read a source."""

from typing import Annotated

import msgspec
import typer

from clsi_server.cli.pieces import Format, ReadOptions
from clsi_server.errors import InvalidInput
from clsi_server.formats.decoding import declared_encoding
from clsi_server.formats.options import DateOrder, DecimalMark, UploadOptions, read_types

Added = Annotated[
    list[str] | None, typer.Option("--set", metavar="FIELD=VALUE", help="Give every document this field.")
]
IdField = Annotated[str | None, typer.Option(help="The field that holds the id, or several with commas.")]
Types = Annotated[str | None, typer.Option(help="Columns' types, as in zip:string,tags:list.")]
Dates = Annotated[DateOrder | None, typer.Option(help="How to read 01/02/2024.")]
Decimals = Annotated[DecimalMark | None, typer.Option(help="The decimal mark of a table's numbers.")]
Header = Annotated[bool | None, typer.Option(help="Whether a table has a row of column names.")]
Columns = Annotated[str | None, typer.Option(help="The names for a table with no header, as in id,name.")]
Kind = Annotated[Format | None, typer.Option("--format", help="Where the file's name does not show it.")]
Sheet = Annotated[str | None, typer.Option(help="A workbook's sheet; by default its fullest.")]
Sections = Annotated[bool, typer.Option("--sections", help="Make a document of each heading's text.")]
Exclude = Annotated[
    list[str] | None, typer.Option(metavar="GLOB", help="Leave out files and folders with such a name.")
]


def read_options(
    upload: UploadOptions, encoding: str | None, sheet: str | None, added: list[str] | None, sections: bool
) -> ReadOptions:
    """Refuses a malformed option before anything is read."""
    read_types(upload.types)
    return ReadOptions(upload, encoding and declared_encoding(encoding), sheet, _added_fields(added or []), sections)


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
