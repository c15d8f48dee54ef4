"""A table's column: which type its cells have, found by ruling out each parser that fails on some cell."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

import msgspec

from clsi_server.errors import InvalidInput
from clsi_server.formats import cells
from clsi_server.formats.cells import LONGEST_VALUE, TEXT, CellParser, TextCell
from clsi_server.formats.options import UploadOptions
from clsi_server.formats.records import shown

# What spreadsheets, databases and data frames write for a number or date that is missing.
_NO_VALUE = frozenset(
    ["-", "–", "—", "n/a", "N/A", "NA", "NaN", "nan", "NaT", "null", "NULL", "None", "\\N"]
    + [f"#{error}" for error in ("N/A", "DIV/0!", "VALUE!", "REF!", "NUM!", "NAME?", "NULL!")]
)
_LIKE_A_QUANTITY = re.compile(r"[^\w\s]{0,2} ?\d[\d.,/:\s-]{0,30}(?:[^\w\s]|[^\W\d]{1,2})?")
_CODE = re.compile(r"\+?\d+")
_LIKE_A_SERIAL = re.compile(r"(?:[34]\d|5[0-4])\d{3}(?:[.,]\d+)?")  # as a count of days, 1982 to 2050
_NAME_OF_A_DATE = re.compile(r"dat[eu]|day|time|due|(?:ed|[ _](?:at|on))$", re.IGNORECASE)
_LIKE_A_VERSION = re.compile(r"\d+\.\d*0")  # 1.10, which as a number is 1.1
_SAMPLE = 200


@dataclass(frozen=True)
class _Cell:
    row: int
    place: str
    text: str

    def __str__(self) -> str:
        return f"{self.place} has {shown(self.text)}"


class Column:
    """Give `observe` every cell, then call `settle`; after that, `fields` turns cells into JSON."""

    def __init__(
        self, name: str, asked: str | None, options: UploadOptions, *, is_id: bool, unit: str, epoch: datetime
    ) -> None:
        self.name = name
        self.warnings: list[str] = []
        self._asked = asked
        self._fixed = asked or options.column_types.get(name)
        if is_id and self._fixed != "string":
            self._fixed = None  # 7 and "7" are one id, so a later upload may bring ids with letters
        self.is_id = is_id
        self._options = options
        self._unit = unit
        self._epoch = epoch
        self._parsers = self._candidates()
        self._parser = TEXT
        self._has_values = False
        self._misfits: dict[CellParser, _Cell] = {}
        self._ambiguous: _Cell | None = None
        self._no_value: _Cell | None = None
        self._sample: list[str] = []
        self._in_doubt = False  # it may have been meant as another type
        # Of a workbook's cells: the first saved as text, the first such like 1.10, and whether any has another type.
        self._text_cell: _Cell | None = None
        self._version_cell: _Cell | None = None
        self._has_typed_cells = False

    @property
    def type(self) -> str | None:
        """The type to keep. None where no cell showed it, or where a corrected file should get another."""
        return self._parser.type if (self._has_values or self._asked) and not self._in_doubt else None

    @property
    def doubted_type(self) -> str | None:
        """The type that the cells were given, where it is not to be kept."""
        return self._parser.type if self._in_doubt else None

    def observe(self, rows: Sequence[int], texts: Sequence[str]) -> None:
        if not self._parsers:
            self._has_values = self._has_values or any(texts)
            return

        def first(wanted: Callable[[str], bool]) -> _Cell:
            row, text = next((row, text) for row, text in zip(rows, texts, strict=True) if wanted(text))
            return _Cell(row, f"{self._unit} {row}", text[:LONGEST_VALUE])

        distinct = dict.fromkeys(filter(None, texts))
        if not self.is_id and self._fixed != "list" and not _NO_VALUE.isdisjoint(distinct):
            self._no_value = self._no_value or first(_NO_VALUE.__contains__)
            distinct = {text: None for text in distinct if text not in _NO_VALUE}
        self._has_values |= bool(distinct)
        self._sample += [text[:LONGEST_VALUE] for text in list(distinct)[: _SAMPLE - len(self._sample)]]
        results = []
        for parser in list(self._parsers):
            # A parser stops at the first cell that it fails on, so a column of text costs little.
            result = list(iter(map(parser.read, distinct).__next__, None))
            if len(result) == len(distinct):
                results.append(result)
            else:
                self._parsers.remove(parser)
                self._misfits[parser] = first(list(distinct)[len(result)].__eq__)
        if self._ambiguous is None and len(results) > 1 and results[0] != results[1]:
            differing = (text for text, one, other in zip(distinct, *results[:2], strict=True) if one != other)
            self._ambiguous = first(next(differing).__eq__)

    def observe_types(self, rows: Sequence[int], texts: Sequence[str]) -> None:
        """Note which of a workbook's cells are saved as text."""
        for row, text in zip(rows, texts, strict=True):
            if not isinstance(text, TextCell):
                self._has_typed_cells |= bool(text)
            elif self._parsers and (trimmed := text.strip()) and trimmed not in _NO_VALUE:
                cell = _Cell(row, f"{self._unit} {row}", trimmed)
                self._text_cell = self._text_cell or cell
                self._version_cell = self._version_cell or (cell if _LIKE_A_VERSION.fullmatch(trimmed) else None)

    def shown_conventions(self) -> set[str]:
        """The decimal mark or date order that this column's cells leave as the only one possible."""
        is_shown = self._has_values and len(self._parsers) == 1 and self._fixed != "string"
        return {self._parsers[0].convention} if is_shown else set()

    def settle(self, conventions: set[str], delimiter: str) -> None:
        """Choose the parser, given what the table's other columns and its delimiter show."""
        if not (self._has_values or self._fixed):
            return
        if self._fixed == "string":
            self._warn_of_kept_text()
            return
        if not self._parsers:
            if self._fixed:
                raise self._wrong_type(self._fixed)
            self._warn_of_text()
            return
        parser = self._parsers[0]
        if parser.type == "number" and self._is_saved_as_text():
            self._doubt(
                f"{self._version_cell or self._text_cell}, which the workbook holds as text", self._as("number")
            )
            return
        if parser.type == "date":
            parser = self._settle_date(conventions)
        elif parser.type == "number" and not self._options.decimal:
            parser = self._settle_number(conventions, delimiter)
        self._parser = parser
        if parser.type == "number" and self._may_count_days():
            self._in_doubt = True
            self.warnings.append(
                f"Column {self.name!r} is stored as numbers, but {self._sample[0]} may be a spreadsheet's date serial. "
                f"Add types={self.name}:date if it is, or else types={self.name}:number."
            )
        if self._no_value and parser is not TEXT:
            self.warnings.append(f"In column {self.name!r}, {self._no_value}; such cells are stored as null.")

    def fields(self, texts: Sequence[str]) -> list[bytes]:
        """Each cell as `"name":value`. An empty cell gives no field, but an empty id must not pass for none."""
        key = msgspec.json.encode(self.name) + b":"
        empty = key + b'""' if self.is_id else b""
        read = self._parser.read
        known = {text: key + (read(text) or b"null") if text else empty for text in set(texts)}
        return list(map(known.__getitem__, texts))

    def _candidates(self) -> list[CellParser]:
        if self._fixed == "string" and (self._asked or self.is_id):
            return []
        if self.is_id:
            return [cells.WHOLE_ID]
        if self._fixed == "list":
            return list(cells.LISTS)
        parsers = [
            *cells.numbers(self._options.decimal, asked=self._asked is not None),
            *cells.dates(self._options.date_order, self._epoch if self._asked else None),
            *cells.booleans(asked=self._fixed == "boolean"),
        ]
        return [parser for parser in parsers if self._fixed in (None, "string", parser.type)]

    def _settle_date(self, conventions: set[str]) -> CellParser:
        order = self._options.date_order
        if order and self._parsers[0].convention != order:
            misfit = next(cell for parser, cell in self._misfits.items() if parser.convention == order)
            raise InvalidInput(
                "invalid_cell",
                f"In column {self.name!r}, {misfit}, which is no date under date_order={order}. "
                f"The cells fit date_order={self._parsers[0].convention}.",
            )
        if order:
            return self._parsers[0]
        return self._agreed(conventions, "ambiguous_date", "day or month first", "date_order=dmy or date_order=mdy")

    def _settle_number(self, conventions: set[str], delimiter: str) -> CellParser:
        if delimiter == "," and self._parsers[0].convention == "comma" and not self._fixed:
            # Where commas part the cells, "1,2" is as likely a list.
            self._warn_of_text("If it has decimal commas, add decimal=comma.")
            return TEXT
        usual, mark = ("comma", ",") if delimiter == ";" else ("point", ".")
        if delimiter == "," or (self._ambiguous and mark in self._ambiguous.text):
            conventions = conventions | {usual}
        choices = "with a decimal or a thousands mark"
        return self._agreed(conventions, "ambiguous_number", choices, "decimal=point or decimal=comma")

    def _agreed(self, conventions: set[str], code: str, choices: str, options: str) -> CellParser:
        if self._ambiguous is None or len(self._parsers) == 1:
            return self._parsers[0]
        agreed = [parser for parser in self._parsers if parser.convention in conventions]
        if len(agreed) != 1:
            raise InvalidInput(
                code,
                f"In column {self.name!r}, {self._ambiguous}, which can be read {choices}. "
                f"Add {options}, or keep it as text with types={self.name}:string.",
            )
        return agreed[0]

    def _latest_misfit(self) -> _Cell:
        """The cell that ruled out the last remaining parser."""
        return max(self._misfits.values(), key=lambda cell: cell.row)

    def _wrong_type(self, fixed: str) -> InvalidInput:
        reason = "by the request's types" if self._asked else "from an earlier upload"
        return InvalidInput(
            "invalid_cell",
            f"Column {self.name!r} has the type {fixed} {reason}, but {self._latest_misfit()}. "
            f"Correct the cell, or change the type, as with types={self.name}:string.",
        )

    def _is_saved_as_text(self) -> bool:
        """A workbook's text stays text, unless it is a stray `12` among numbers."""
        if self._fixed or self.is_id or not self._text_cell:
            return False
        return bool(self._version_cell) or not self._has_typed_cells

    def _may_count_days(self) -> bool:
        if self._fixed or self.is_id or not all(map(_LIKE_A_SERIAL.fullmatch, self._sample)):
            return False
        # Round numbers are amounts. Outside a workbook, most others are postcodes or the like.
        is_round = all(text.endswith("00") for text in self._sample)
        return bool(_NAME_OF_A_DATE.search(self.name)) or (self._has_typed_cells and not is_round)

    def _warn_of_text(self, remedy: str = "Correct the cells if it should hold numbers, dates or booleans.") -> None:
        misfit, parsers = self._latest_misfit(), self._candidates()
        values = sum(
            bool(_LIKE_A_QUANTITY.fullmatch(text) or any(parser.read(text) for parser in parsers))
            for text in self._sample
        )
        if not self.is_id and 2 * values >= len(self._sample) and not _CODE.fullmatch(misfit.text):
            self._doubt(str(misfit), remedy)

    def _warn_of_kept_text(self) -> None:
        if self._has_values and self._parsers:
            self.warnings.append(
                f"Column {self.name!r} is stored as text, as in an earlier upload. {self._as(self._parsers[0].type)}"
            )

    def _doubt(self, cause: str, remedy: str) -> None:
        self._in_doubt = True
        self.warnings.append(f"Column {self.name!r} is stored as text, because {cause}. {remedy}")

    def _as(self, column_type: str) -> str:
        return f"To store {column_type}s, add types={self.name}:{column_type}."
