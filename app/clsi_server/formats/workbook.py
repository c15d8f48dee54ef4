"""Excel workbooks. They need the extra `files`."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, time
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from clsi_server.errors import InvalidInput, did_you_mean
from clsi_server.formats.cells import TextCell
from clsi_server.formats.decoding import Source
from clsi_server.formats.header import Row
from clsi_server.formats.options import DecimalMark
from clsi_server.formats.table import Grid

_ZERO_PADDED = re.compile(r"00+")
# The built-in date formats of East Asian and Thai Excel (ECMA-376, 18.8.30), which openpyxl takes for numbers.
_LOCAL_DATE_FORMATS = frozenset([*range(27, 37), *range(50, 59), *range(71, 79), 81])


@dataclass
class _Copy:
    """A sheet's cells in a file: a line of JSON for each row, with the cells' texts and which are saved as text."""

    path: Path
    filled: int = 0
    width: int = 0
    has_blanks: bool = False  # cells that are there but have no value, as a formula that was never calculated


def read_workbook(source: Source, sheet: str | None, mark: DecimalMark | None, scratch: Path) -> Grid:
    """The named sheet, or else the visible one with the most cells.

    A workbook is slow to read and a table is read twice, so the cells are copied to a file in `scratch`.
    """
    from openpyxl import load_workbook

    with source() as stream, warnings.catch_warnings(action="ignore"):  # of features that hold no cell's value
        book = load_workbook(stream, read_only=True, data_only=True)
        sheets = {each.title: each for each in book.worksheets}
        if sheet is not None and sheet not in sheets:
            raise InvalidInput("unknown_sheet", f"There is no sheet {sheet!r}.{did_you_mean(sheet, sheets)}")
        names = [sheet] if sheet else [name for name, each in sheets.items() if each.sheet_state == "visible"]
        copies = {name: _copy(sheets[name], mark, scratch / str(position)) for position, name in enumerate(names)}
        chosen = max(copies, key=lambda name: copies[name].filled)
        if copies[chosen].has_blanks:
            _refuse_unsaved_formulas(sheets[chosen], load_workbook(stream, read_only=True)[chosen])
    others = [name for name in sheets if name != chosen and (name not in copies or copies[name].filled)]
    note = f"Sheet {chosen!r} was read, and not {', '.join(map(repr, others))}. Choose another with --sheet."
    notes = (note,) if others and not sheet else ()
    return Grid(partial(_rows, copies[chosen]), ",", "row", notes, typed=True, epoch=book.epoch)


def _cells(sheet: Any) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # some programs write a wrong size, which would cut the table short
    yield from sheet.iter_rows()


def _is_blank(cell: Any) -> bool:
    """A formula whose value is the empty text has the type `str`, and a cell that the file omits has no row."""
    return cell.value is None and cell.data_type == "n" and hasattr(cell, "row")


def _refuse_unsaved_formulas(values: Any, formulas: Any) -> None:
    for cells in zip(_cells(values), _cells(formulas), strict=True):
        for value, formula in zip(*cells, strict=True):
            if formula.data_type == "f" and _is_blank(value):
                raise InvalidInput(
                    "unsaved_formula",
                    f"Cell {formula.coordinate} of sheet {values.title!r} has a formula but no saved value. "
                    "Open the workbook in Excel or LibreOffice and save it, so that its formulas are calculated.",
                )


def _copy(sheet: Any, mark: DecimalMark | None, path: Path) -> _Copy:
    copy = _Copy(path)
    with path.open("wb") as file:
        for row in _cells(sheet):
            texts = [_text(cell, mark) for cell in row]
            while texts and not texts[-1]:
                texts.pop()
            copy.width = max(copy.width, len(texts))
            copy.filled += len(texts) - texts.count("")
            copy.has_blanks = copy.has_blanks or any(map(_is_blank, row))
            cells = [(text, cell.data_type == "s") for text, cell in zip(texts, row, strict=False)]
            file.write(msgspec.json.encode(cells) + b"\n")
    return copy


def _rows(copy: _Copy) -> Iterator[Row]:
    with copy.path.open("rb") as file:
        for number, cells in enumerate(map(msgspec.json.decode, file), 1):
            if cells:
                texts = [TextCell(text) if is_text else text for text, is_text in cells]
                yield number, texts + [""] * (copy.width - len(texts))


def _text(cell: Any, mark: DecimalMark | None) -> str:
    """The cell as it would stand in a CSV file that leaves nothing ambiguous."""
    value = _value(cell)
    if value is None:
        return ""
    if isinstance(value, str):
        return _unescaped(value)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat()
    if not isinstance(value, int | float):
        return str(value)
    # Excel shows 15 digits; any further ones are the noise of binary arithmetic.
    text = str(value) if isinstance(value, int) else f"{value:.15g}"
    if text.isdigit() and _ZERO_PADDED.fullmatch(cell.number_format or ""):
        return text.zfill(len(cell.number_format))  # a postcode, shown as 00123
    return text.replace(".", ",") if mark == "comma" else text


def _value(cell: Any) -> Any:
    if cell.data_type == "n" and cell.value is not None and cell.style_array.numFmtId in _LOCAL_DATE_FORMATS:
        from openpyxl.utils.datetime import from_excel

        return from_excel(cell.value, cell.parent.parent.epoch)
    return cell.value


def _unescaped(text: str) -> str:
    """Excel writes what XML cannot hold as `_x000B_`, and a character past U+FFFF as two of these."""
    if "_x" not in text:
        return text
    from openpyxl.utils.escape import unescape

    whole = unescape(text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return whole.replace("\r\n", "\n").replace("\r", "\n")
