"""Rows of cells to documents. One pass finds the columns' types and a second converts, so no table is held whole."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice, zip_longest

from clsi_server.errors import InvalidInput, did_you_mean
from clsi_server.formats.cells import SERIAL_EPOCH
from clsi_server.formats.column import Column
from clsi_server.formats.header import HEAD_ROWS, Row, check_header, column_names, find_header, may_be_title
from clsi_server.formats.ids import id_fields, id_names
from clsi_server.formats.options import UploadOptions, read_types
from clsi_server.formats.records import body_too_large, shown
from clsi_server.grouping import grouped
from clsi_server.limits import Limits

_CELLS_AT_ONCE = 20_000
_CHARACTERS_AT_ONCE = 2**19
_HEAD_CELL = 2_000  # enough of a cell to tell a name from a value, and to see that a name is too long
# Spaces around a short cell are padding, which would defeat filters. Around a long text they are left as they are.
_LONGEST_TRIMMED = 1_000
_TOTAL = re.compile(r"(grand )?totals?:?|sum(me)?:?|gesamt:?", re.IGNORECASE)


@dataclass(frozen=True)
class Grid:
    """Cells from a text file or a workbook."""

    rows: Callable[[], Iterator[Row]]  # from the start, at each call
    delimiter: str  # it hints at the decimal mark
    unit: str  # what the rows' numbers count: "line" or "row"
    warnings: tuple[str, ...] = ()
    typed: bool = False  # the file gives each cell a type, and those that it calls text are `TextCell`s
    epoch: datetime = SERIAL_EPOCH

    def filled_rows(self) -> Iterator[Row]:
        return (row for row in self.rows() if any(map(str.strip, row[1])))

    def head(self) -> tuple[list[Row], Row, list[Row]]:
        """The rows above the header, the header, and the first rows below it."""
        first = islice(self.filled_rows(), HEAD_ROWS)
        rows = [(number, [cell[:_HEAD_CELL] for cell in cells]) for number, cells in first]
        if not rows:
            raise InvalidInput("empty_body", "The table is empty. It needs a row of column names, then the data.")
        index = find_header(rows)
        return rows[:index], rows[index], rows[index + 1 :]


class Table:
    """A grid whose every cell has been checked, and whose columns have their types."""

    def __init__(self, grid: Grid, options: UploadOptions, limits: Limits) -> None:
        self._grid = grid
        self.warnings = list(grid.warnings)
        self.header_line: int | None = None  # only if something stands above the header
        self._first_row, names = self._read_header(options)
        self._columns = self._name_columns(names, options)
        self._ids = [index for index, column in enumerate(self._columns) if column.is_id]
        self._observe(limits.body_documents)
        conventions = set().union(*(column.shown_conventions() for column in self._columns))
        for column in self._columns:
            column.settle(conventions, grid.delimiter)
            self.warnings += column.warnings
        self.column_types = {column.name: column.type for column in self._columns if column.type}
        self.doubted_types = {column.name: column.doubted_type for column in self._columns if column.doubted_type}

    def place(self, number: int) -> str:
        return f"{self._grid.unit} {number}"

    def pieces(self) -> Iterator[tuple[tuple[int, ...], list[bytes]]]:
        """Row numbers and bodies, some thousands at a time."""
        for rows in self._runs():
            numbers, by_column = _transposed(rows)
            fields = [column.fields(_trimmed(texts)) for column, texts in zip(self._columns, by_column, strict=False)]
            # An id's column is there even where no row reaches it, so that the ids are seen to be empty.
            fields += [self._columns[index].fields([""] * len(rows)) for index in self._ids if index >= len(fields)]
            yield numbers, [b"{%b}" % b",".join(filter(None, row)) for row in zip(*fields, strict=True)]

    def _read_header(self, options: UploadOptions) -> tuple[int, list[str]]:
        """How many filled rows come before the data, and the columns' names."""
        above, header, below = self._grid.head()
        place = self.place(header[0])
        named = column_names(options.columns.split(","), "columns") if options.columns else None
        if options.header is False or (named and not options.header):
            return 0, named or column_names([""] * max(len(cells) for _, cells in [*above, header, *below]), place)
        self.header_line = header[0] if header[0] > 1 else None
        if above:
            self.warnings.append(f"The column names were taken from {place}; what is above was skipped.")
        if may_be_title(header, below):
            self.warnings.append(f"The column names were taken from {place}. If it is a title, remove it.")
        if options.header is None:
            self.warnings += check_header(header, below, place)
        return len(above) + 1, named or column_names(header[1], place)

    def _name_columns(self, names: list[str], options: UploadOptions) -> list[Column]:
        asked = read_types(options.types)
        for name in asked.keys() - names:
            raise InvalidInput(
                "invalid_types", f"The table has no column {name!r} to give a type.{did_you_mean(name, names)}"
            )
        ids = id_fields(names, id_names(options.id_field))
        unit, epoch = self._grid.unit, self._grid.epoch
        return [Column(name, asked.get(name), options, is_id=name in ids, unit=unit, epoch=epoch) for name in names]

    def _runs(self) -> Iterator[list[Row]]:
        """The rows of data, in lists of a bounded size however wide the rows or long the cells are."""
        rows = islice(self._grid.filled_rows(), self._first_row, None)
        most_rows = _CELLS_AT_ONCE // len(self._columns)
        return grouped(rows, lambda row: len(row[1]) + sum(map(len, row[1])), _CHARACTERS_AT_ONCE, most_rows)

    def _observe(self, most_rows: int) -> None:
        width = len(self._columns)
        short: int | None = None
        last: Row | None = None
        count = 0
        for rows in self._runs():
            count += len(rows)
            if count > most_rows:
                raise body_too_large(most_rows, "documents")
            for number, row in [row for row in rows if len(row[1]) != width]:
                self._refuse_extra_cells(number, row)
                short = short or (number if len(row) < width else None)
            numbers, by_column = _transposed(rows)
            for column, texts in zip(self._columns, by_column, strict=False):
                column.observe(numbers, _trimmed(texts))
                if self._grid.typed:
                    column.observe_types(numbers, texts)
            last = rows[-1]
        if short:
            self.warnings.append(f"Some rows, first at {self.place(short)}, have fewer cells than the header.")
        if last is None:
            self.warnings.append("The table has a header but no rows.")
        elif _TOTAL.fullmatch(next(filter(None, map(str.strip, last[1])))):
            self.warnings.append(f"The last row, at {self.place(last[0])}, looks like totals, but is stored as well.")

    def _refuse_extra_cells(self, number: int, row: list[str]) -> None:
        width = len(self._columns)
        extra = next(filter(str.strip, row[width:]), None)
        if extra is not None:
            raise InvalidInput(
                "extra_cells",
                f"The row at {self.place(number)} has {len(row)} cells, but the header has {width}; "
                f"{shown(extra)} has no column. Name the column, or quote a cell that holds {self._grid.delimiter!r}.",
            )


def _transposed(rows: list[Row]) -> tuple[tuple[int, ...], Iterator[tuple[str, ...]]]:
    numbers, cells = zip(*rows, strict=True)
    return numbers, zip_longest(*cells, fillvalue="")


def _trimmed(texts: tuple[str, ...]) -> list[str]:
    return [text if len(text) > _LONGEST_TRIMMED else text.strip() for text in texts]
