"""CSV and TSV."""

import csv
import io
import re
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

from clsi_server.errors import InvalidInput, TooLarge
from clsi_server.formats.decoding import Source, guess_warnings, read_blocks, text_encoding
from clsi_server.formats.header import MOST_COLUMNS, Row, too_many_columns
from clsi_server.formats.table import Grid
from clsi_server.limits import Limits

_DELIMITERS = "\t;,|"  # the first wins a tie: a comma is the likeliest to be part of the text
_EXCEL_HINT = re.compile(r'"?sep=([\t;,|])"?[\s;,]*', re.IGNORECASE)
_HEAD_LINES = 100
_SAMPLE_CHARACTERS = 30_000
# The last place where a line can be cut, so that the parser reads both parts as it would read them in the whole.
_CUT = re.compile(r'.*[^"](?=[^" ])')

csv.field_size_limit(2**31 - 1)  # the limit on a document's size applies instead


@dataclass(frozen=True)
class _Text:
    blocks: Callable[[], Iterator[str]]
    longest_row: int


def read_delimited(source: Source, charset: str | None, delimiter: str | None, limits: Limits) -> Grid:
    """The cells of a text file. `delimiter` is the one that its type or name promises, if any."""
    encoding = charset or text_encoding(source)
    grid = _dialect_grid(_Text(partial(read_blocks, source, encoding), limits.document_bytes), delimiter)
    return grid if charset else replace(grid, warnings=guess_warnings(encoding))


def _dialect_grid(text: _Text, delimiter: str | None) -> Grid:
    head = io.StringIO(next(text.blocks(), "")).readlines()[:_HEAD_LINES]
    if head and (hint := _EXCEL_HINT.fullmatch(head[0])):
        return _grid(text, hint[1], skip=len(head[0]))
    # A file that is called TSV need not be.
    if delimiter and (any(delimiter in line for line in head) or not any(map(_has_delimiter, head[:1]))):
        return _grid(text, delimiter)
    grid = _grid(text, _best_delimiter(head))
    _, (_, header), _ = grid.head()
    return grid if len(header) > 1 else _grid(text, delimiter or ",")  # in a single column, a semicolon is text


def _has_delimiter(line: str) -> bool:
    return any(delimiter in line for delimiter in _DELIMITERS)


def _best_delimiter(head: list[str]) -> str:
    # Slow to import, and most commands read no CSV.
    from clevercsv.consistency import ConsistencyDetector
    from clevercsv.dialect import SimpleDialect

    # The header and one row tell best. Titles would spoil the true delimiter's score, and one cell of many lines,
    # such as a Markdown table, would outvote it.
    lines = [line for line in head if _has_delimiter(line) and not line.startswith("# ")][:2]
    sample = "".join(lines)[:_SAMPLE_CHARACTERS].replace("\0", "")
    dialects = [SimpleDialect(delimiter, '"', "") for delimiter in _DELIMITERS]
    scores = ConsistencyDetector().compute_consistency_scores(sample, dialects)
    return str(max(dialects, key=lambda dialect: scores[dialect].Q or 0).delimiter)


def _grid(text: _Text, delimiter: str, skip: int = 0) -> Grid:
    """`skip` is the length of a first line that is no part of the table."""

    def rows(quoted: bool) -> Iterator[Row]:
        blocks = text.blocks()
        first = "\n" + next(blocks)[skip:] if skip else ""
        return _Parser(delimiter, quoted, text.longest_row).rows(chain([first], blocks))

    quoted = delimiter != "\t" or _is_well_quoted(rows(True))
    return Grid(partial(rows, quoted), delimiter, "line")


def _is_well_quoted(rows: Iterator[Row]) -> bool:
    """Excel quotes the cells of a TSV file as in CSV. In Sheets' and databases' files a quotation mark is text."""
    try:
        deque(rows, maxlen=0)
    except (InvalidInput, TooLarge):
        return False
    return True


class _Parser:
    """One pass over a text. `csv` holds the GIL for all of a line, so a long line is given to it in parts."""

    def __init__(self, delimiter: str, quoted: bool, longest_row: int) -> None:
        self._reader = partial(
            csv.reader, delimiter=delimiter, quotechar='"' if quoted else None, strict=True, skipinitialspace=True
        )
        self._longest_row = longest_row
        self._start = 1  # the line on which the row being read starts
        self._cuts = 0
        self._at_cut = False

    def rows(self, blocks: Iterator[str]) -> Iterator[Row]:
        reader = self._reader(self._lines(blocks))
        begun: list[list[str]] = []  # of a row that was cut, each cell's parts
        try:
            for cells in reader:
                if len(begun[1:]) + len(cells) > MOST_COLUMNS:
                    raise too_many_columns(f"line {self._start}")
                if begun:
                    begun[-1] += cells[:1]
                    begun += ([cell] for cell in cells[1:])
                elif self._at_cut:
                    begun = [[cell] for cell in cells]
                if not self._at_cut:
                    yield self._start, list(map("".join, begun)) if begun else cells
                    begun, self._start = [], reader.line_num - self._cuts + 1
        except csv.Error as error:
            raise InvalidInput(
                "invalid_csv",
                f"The row at line {self._start} has a quotation mark that is not closed, or text after a closing one "
                f'({error}). Inside a quoted cell, write a quotation mark as "".',
            ) from None

    def _lines(self, blocks: Iterator[str]) -> Iterator[str]:
        rest, row_length = "", 0
        for block in blocks:
            start = self._start
            whole, line_end, rest = (rest + block).rpartition("\n")
            yield from io.StringIO(whole + line_end)
            if not line_end and (cut := _CUT.match(rest, max(len(rest) - len(block), 0))):
                self._cuts += 1
                self._at_cut = True
                yield rest[: cut.end()]
                self._at_cut = False
                rest = rest[cut.end() :]
            row_length = row_length + len(block) if start == self._start else 0
            if row_length > self._longest_row:
                raise TooLarge(
                    "document_too_large",
                    f"The row at line {start} is over the limit of {self._longest_row:,} bytes. "
                    "Split it into several, or close a quotation mark that it leaves open.",
                )
        yield rest
