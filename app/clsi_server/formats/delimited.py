"""CSV and TSV."""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from clsi_server.errors import InvalidInput
from clsi_server.formats.decoding import Source, encoding_warnings, read_lines, text_encoding
from clsi_server.formats.header import Row
from clsi_server.formats.table import Grid

_DELIMITERS = "\t;,|"  # the first wins a tie: a comma is the likeliest to be part of the text
_EXCEL_HINT = re.compile(r'"?sep=([\t;,|])"?[\s;,]*', re.IGNORECASE)
_HEAD_LINES = 100
_SAMPLE_CHARACTERS = 30_000

csv.field_size_limit(2**31 - 1)  # the limit on a document's size applies instead


def read_delimited(source: Source, charset: str | None, delimiter: str | None) -> Grid:
    """The cells of a text file. `delimiter` is the one that its type or name promises, if any."""
    grid = _dialect_grid(partial(read_lines, source, charset or text_encoding(source)), delimiter)
    return replace(grid, warnings=encoding_warnings(source, charset))


def _dialect_grid(lines: Callable[[], Iterator[str]], delimiter: str | None) -> Grid:
    head = list(islice(lines(), _HEAD_LINES))
    if head and (hint := _EXCEL_HINT.fullmatch(head[0])):
        return _grid(lines, hint[1], skip=1)
    # A file that is called TSV need not be.
    if delimiter and (any(delimiter in line for line in head) or not any(map(_has_delimiter, head[:1]))):
        return _grid(lines, delimiter)
    grid = _grid(lines, _best_delimiter(head))
    _, (_, header), _ = grid.head()
    return grid if len(header) > 1 else _grid(lines, delimiter or ",")  # in a single column, a semicolon is text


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


def _grid(lines: Callable[[], Iterator[str]], delimiter: str, skip: int = 0) -> Grid:
    quoted = delimiter != "\t" or _is_well_quoted(lines())
    return Grid(lambda: _rows(islice(lines(), skip, None), delimiter, quoted, skip), delimiter, "line")


def _is_well_quoted(lines: Iterator[str]) -> bool:
    """Excel quotes the cells of a TSV file as in CSV. In Sheets' and databases' files a quotation mark is text."""
    try:
        deque(csv.reader(lines, delimiter="\t", strict=True, skipinitialspace=True), maxlen=0)
    except csv.Error:
        return False
    return True


def _rows(lines: Iterator[str], delimiter: str, quoted: bool, skipped: int) -> Iterator[Row]:
    reader = csv.reader(
        lines, delimiter=delimiter, quotechar='"' if quoted else None, strict=True, skipinitialspace=True
    )
    start = skipped + 1
    try:
        for cells in reader:
            yield start, cells
            start = skipped + reader.line_num + 1
    except csv.Error as error:
        raise InvalidInput(
            "invalid_csv",
            f"The row at line {start} has a quotation mark that is not closed, or text after a closing one ({error}). "
            'Inside a quoted cell, write a quotation mark as "".',
        ) from None
