"""Where a table starts, and what its columns are called."""

import re
from collections.abc import Sequence

from clsi_server.errors import InvalidInput, TooLarge

Row = tuple[int, list[str]]  # its line or row number, from 1, and its cells

HEAD_ROWS = 50
MOST_COLUMNS = 16_384  # Excel's limit
_LONGEST_NAME = 1_000
_NUMERIC = re.compile(r"[-+\d.,/: ]+")
_NUMBER = re.compile(r"[-+]?\d+(?:[.,]\d+)*")
_YEAR = re.compile(r"(?:19|20)\d\d")
_ADDRESS = re.compile(r"https?://.*|[^\s@]+@[^\s@.]+\.\S+")


def find_header(rows: Sequence[Row]) -> int:
    """Which of a table's first rows, none of them empty, names the columns. Any before it are titles or notes."""
    for index in range(1, len(rows) - 1):
        names = _filled(rows[index])
        if len(names) > max(len(_filled(row)) for row in rows[:index]):
            if (
                _is_labels(rows[index])
                and _heads(rows[index], rows[index - 1], rows[index + 1 :])
                and _are_notes(rows[:index], rows[index])
            ):
                return index
            if len(names) > 2:
                break
    return 0


def may_be_title(header: Row, below: Sequence[Row]) -> bool:
    """Whether the header stands alone over rows that could be a table themselves, as a title of its width would."""
    return (
        len(below) > 1
        and _is_set_apart(below[0], header)
        and not _is_set_apart(below[1], below[0])
        and _is_labels(below[0])
    )


def check_header(header: Row, below: Sequence[Row], place: str) -> list[str]:
    """Refuse a header that is by all signs a row of data, which would be lost. Return a warning if it may be one."""
    like_data = like_names = doubtful = False
    rows = [cells for _, cells in below if cells != header[1]]
    for position, name in enumerate(map(str.strip, header[1])):
        cells = [cell for row in rows if position < len(row) and (cell := row[position].strip())]
        shapes = list(map(_shape, cells))
        if shape := _shape(name):
            like_data |= shape in shapes
            doubtful |= shape in shapes or bool(_NUMERIC.fullmatch(name))
        elif name:
            like_names |= 2 * shapes.count("") < len(shapes)
            doubtful |= name in cells
    remedy = "If the table has no header, name its columns, as with columns=id,name; if it is one, add header=true."
    if like_data and not like_names:
        raise InvalidInput("missing_header", f"The row at {place} looks like data, not like column names. {remedy}")
    return [f"The column names were taken from {place}, which may be data. {remedy}"] if doubtful else []


def too_many_columns(place: str) -> TooLarge:
    return TooLarge("too_many_columns", f"The row at {place} has over {MOST_COLUMNS:,} columns. Remove some.")


def column_names(header: list[str], place: str) -> list[str]:
    """The names without spaces around them; a column with none is `column_N`."""
    if len(header) > MOST_COLUMNS:
        raise too_many_columns(place)
    positions: dict[str, int] = {}
    for position, cell in enumerate(header, 1):
        name = cell.strip() or f"column_{position}"
        if len(name) > _LONGEST_NAME or "\0" in name:
            raise InvalidInput(
                "invalid_header",
                f"Column {position} at {place} has a name with NUL or over {_LONGEST_NAME:,} characters. "
                "A table is text, and starts with a row of names; UTF-16 needs a byte-order mark or a named charset.",
            )
        if name in positions:
            raise InvalidInput(
                "duplicate_column",
                f"Columns {positions[name]} and {position} at {place} are both named {name!r}. Rename one.",
            )
        positions[name] = position
    return list(positions)


def _shape(cell: str) -> str:
    """What values of one kind share, such as `$0` for prices or `0/0/0` for dates. Empty for words, as names are."""
    if _YEAR.fullmatch(cell):
        return "year"  # years often head columns of other numbers
    if cell.lower() in ("true", "false"):
        return "boolean"
    if _ADDRESS.fullmatch(cell):
        return "address"
    shape, numbers = _NUMBER.subn("0", cell)
    return shape if numbers else ""


def _filled(row: Row) -> list[str]:
    return [cell for cell in row[1] if cell.strip()]


def _is_labels(row: Row) -> bool:
    cells = _filled(row)
    return 2 * sum(1 for cell in cells if _NUMERIC.fullmatch(cell)) < len(cells)


def _is_set_apart(row: Row, previous: Row) -> bool:
    return row[0] > previous[0] + 1


def _heads(row: Row, previous: Row, below: Sequence[Row]) -> bool:
    """Whether a wider table starts here, and this is not one stray row in a table of one column."""
    if _is_set_apart(row, previous):
        return any(len(cells) > 1 for _, cells in below)
    return 2 * sum(len(_filled(each)) > 1 for each in below) > len(below)


def _are_notes(above: Sequence[Row], header: Row) -> bool:
    """Whether the rows above are titles or notes. If not, one is the real header and `header` is a row of data."""
    set_apart = _is_set_apart(header, above[-1])
    width = len(_filled(header))
    for row in above:
        filled = _filled(row)
        if len(row[1]) == 2 and not row[1][0].strip() and width == 2:
            return False  # a data frame's unnamed index, beside one column
        is_title = len(filled) == 1 or filled[0].startswith("#") or filled[0].rstrip().endswith(":")
        is_padded = len(row[1]) >= len(header[1]) and 2 * len(filled) <= width
        if not (is_title or is_padded or (set_apart and len(filled) <= 2)):
            return False
    return True
