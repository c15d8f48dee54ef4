"""Excel workbooks. They need the extra `files`."""

import csv
import re
import warnings
from collections.abc import Iterator
from datetime import datetime, time
from functools import partial
from pathlib import Path
from typing import Any

from clsi_server.errors import InvalidInput, did_you_mean
from clsi_server.formats.decoding import Source
from clsi_server.formats.header import Row
from clsi_server.formats.options import DecimalMark
from clsi_server.formats.table import Grid

_ZERO_PADDED = re.compile(r"00+")


def read_workbook(source: Source, sheet: str | None, mark: DecimalMark | None, scratch: Path) -> Grid:
    """The named sheet, or else the visible one with the most cells.

    A workbook is slow to read and a table is read twice, so the cells are copied to a file in `scratch`.
    """
    from openpyxl import load_workbook

    with source() as stream, warnings.catch_warnings(action="ignore"):  # of features that hold no cell's value
        sheets = {each.title: each for each in load_workbook(stream, read_only=True, data_only=True).worksheets}
        if sheet is not None and sheet not in sheets:
            raise InvalidInput("unknown_sheet", f"There is no sheet {sheet!r}.{did_you_mean(sheet, sheets)}")
        names = [sheet] if sheet else [name for name, each in sheets.items() if each.sheet_state == "visible"]
        copies = {name: scratch / f"sheet-{position}.csv" for position, name in enumerate(names)}
        sizes = {name: _copy(sheets[name], mark, copy) for name, copy in copies.items()}
    chosen = max(sizes, key=sizes.__getitem__)
    others = ", ".join(repr(name) for name, (filled, _) in sizes.items() if filled and name != chosen)
    notes = (f"Sheet {chosen!r} was read, and not {others}. Choose another with --sheet.",) if others else ()
    return Grid(partial(_rows, copies[chosen], sizes[chosen][1]), ",", "row", notes)


def _copy(sheet: Any, mark: DecimalMark | None, copy: Path) -> tuple[int, int]:
    """How many cells are filled, and across how many columns."""
    sheet.reset_dimensions()  # some programs write a wrong size, which would cut the table short
    filled = width = 0
    with copy.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        for row in sheet.iter_rows():
            texts = [_text(cell, mark) for cell in row]
            while texts and not texts[-1]:
                texts.pop()
            width = max(width, len(texts))
            filled += len(texts) - texts.count("")
            writer.writerow(texts)
    return filled, width


def _rows(copy: Path, width: int) -> Iterator[Row]:
    with copy.open(encoding="utf-8", newline="") as file:
        for number, cells in enumerate(csv.reader(file), 1):
            if cells:
                yield number, cells + [""] * (width - len(cells))


def _text(cell: Any, mark: DecimalMark | None) -> str:
    """The cell as it would stand in a CSV file that leaves nothing ambiguous."""
    value = cell.value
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


def _unescaped(text: str) -> str:
    """Excel writes the CR of a pasted line end as `_x000D_`."""
    return text.replace("_x000D_\n", "\n").replace("_x000D_", "\n")
