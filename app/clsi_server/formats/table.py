"""Rows of cells to documents. One pass finds the columns' types and a second converts, so no table is held whole."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest

from clsi_server.errors import InvalidInput, did_you_mean
from clsi_server.formats.column import Column
from clsi_server.formats.header import HEAD_ROWS, Row, column_names, find_header, may_be_title
from clsi_server.formats.ids import id_fields, id_names
from clsi_server.formats.options import UploadOptions, read_types
from clsi_server.formats.records import shown

_CELLS_AT_ONCE = 20_000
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

    def filled_rows(self) -> Iterator[Row]:
        return (row for row in self.rows() if any(map(str.strip, row[1])))

    def head(self) -> tuple[list[Row], Row, list[Row]]:
        """The rows above the header, the header, and the first rows below it."""
        rows = list(islice(self.filled_rows(), HEAD_ROWS))
        if not rows:
            raise InvalidInput("empty_body", "The table is empty. It needs a row of column names, then the data.")
        index = find_header(rows)
        return rows[:index], rows[index], rows[index + 1 :]


class Table:
    """A grid whose every cell has been checked, and whose columns have their types."""

    def __init__(self, grid: Grid, options: UploadOptions) -> None:
        self._grid = grid
        above, (number, header), below = grid.head()
        self._first_row = len(above) + 1
        self._columns = self._name_columns(column_names(header, self.place(number)), options)
        self._ids = [index for index, column in enumerate(self._columns) if column.is_id]
        self.warnings = list(grid.warnings)
        if above:
            self.warnings.append(f"The column names were taken from {self.place(number)}; what is above was skipped.")
        if may_be_title((number, header), below):
            self.warnings.append(f"The column names were taken from {self.place(number)}. If it is a title, remove it.")
        self._observe()
        conventions = set().union(*(column.shown_conventions() for column in self._columns))
        for column in self._columns:
            column.settle(conventions, grid.delimiter)
            self.warnings += column.warnings
        self.column_types = {column.name: column.type for column in self._columns if column.type}

    def place(self, number: int) -> str:
        return f"{self._grid.unit} {number}"

    def pieces(self) -> Iterator[tuple[tuple[int, ...], list[bytes]]]:
        """Row numbers and bodies, some thousands at a time."""
        for rows in self._runs():
            numbers, by_column = _transposed(rows)
            fields = [column.fields(texts) for column, texts in zip(self._columns, by_column, strict=False)]
            # An id's column is there even where no row reaches it, so that the ids are seen to be empty.
            fields += [self._columns[index].fields([""] * len(rows)) for index in self._ids if index >= len(fields)]
            yield numbers, [b"{%b}" % b",".join(filter(None, row)) for row in zip(*fields, strict=True)]

    def _name_columns(self, names: list[str], options: UploadOptions) -> list[Column]:
        asked = read_types(options.types)
        for name in asked.keys() - names:
            raise InvalidInput(
                "invalid_types", f"The table has no column {name!r} to give a type.{did_you_mean(name, names)}"
            )
        ids = id_fields(names, id_names(options.id_field))
        return [Column(name, asked.get(name), options, is_id=name in ids, unit=self._grid.unit) for name in names]

    def _runs(self) -> Iterator[list[Row]]:
        rows = islice(self._grid.filled_rows(), self._first_row, None)
        return iter(lambda: list(islice(rows, _CELLS_AT_ONCE // len(self._columns))), [])

    def _observe(self) -> None:
        width = len(self._columns)
        short: int | None = None
        last: Row | None = None
        for rows in self._runs():
            for number, row in [row for row in rows if len(row[1]) != width]:
                self._refuse_extra_cells(number, row)
                short = short or (number if len(row) < width else None)
            numbers, by_column = _transposed(rows)
            for column, texts in zip(self._columns, by_column, strict=False):
                column.observe(numbers, texts)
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


def _transposed(rows: list[Row]) -> tuple[tuple[int, ...], Iterator[list[str]]]:
    numbers, cells = zip(*rows, strict=True)
    columns = zip_longest(*cells, fillvalue="")
    return numbers, ([text if len(text) > _LONGEST_TRIMMED else text.strip() for text in texts] for texts in columns)
