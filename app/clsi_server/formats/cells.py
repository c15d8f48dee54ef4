"""The ways in which a table's cell can be read: as a number, a date, a boolean or a list."""

import ast
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import partial

import msgspec

from clsi_server.formats.options import DateOrder, DecimalMark

SERIAL_EPOCH = datetime(1899, 12, 30)  # the day that spreadsheets count from
_SERIAL = re.compile(r"[1-9]\d{4}(?:[.,]\d{1,15})?", re.ASCII)  # 1927 to 2173: a year is not mistaken for one

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:length]: number for number, name in enumerate(_NAMES.split(), 1) for length in (3, 4, 9)}

_TIME = (
    r"(?:(?:T|,? +)(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d{1,9})?))?"
    r"(?: ?(?P<half>[ap]m))?(?: ?(?P<zone>Z|UTC|[+-](?:[01]\d|2[0-3])(?::?[0-5]\d)?))?)?"
)
_SHAPES = [
    re.compile(shape + _TIME, re.ASCII | re.IGNORECASE)
    for shape in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        r"(?P<first>\d\d?)(?P<mark>[-/.])(?P<middle>\d\d?)(?P=mark)(?P<last>\d{4}|\d\d)",
        r"(?P<day>\d\d?)\.?[ -](?P<month>[a-z]{3,9})[.,]?[ -](?P<year>\d{4}|\d\d)",
        r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?),? (?P<year>\d{4})",
    )
]


class TextCell(str):
    """A workbook's cell that is saved as text, whatever it looks like."""


@dataclass(frozen=True)
class CellParser:
    """One way to read a column. `read` gives a cell's JSON, or None where the cell does not fit."""

    type: str
    convention: str  # the decimal mark, date order or list separator that it takes the column to use
    read: Callable[[str], bytes | None]


# A float holds no more digits exactly, so a longer run is a card number or the like.
_DIGITS = 15
_PLAIN_INTEGER = re.compile(rf"0|-?[1-9][0-9]{{0,{_DIGITS - 1}}}")
_WHOLE_ID = re.compile(rf"({_PLAIN_INTEGER.pattern})(?:\.0+)?")
_PHONE_DIGITS = 7
_TO_ASCII = str.maketrans("０１２３４５６７８９．，－−\u00a0\u202f\u2009’", "0123456789.,--___'")
_NUMBERS = {
    mark: re.compile(
        rf"([-+]?)(\d*|[1-9]\d{{0,2}}(?:(?:[{group}_']| (?=[\d ]+[{point}]))\d{{3}}){{1,4}})"
        rf"(?:[{point}](\d+))?([eE](?:-\d{{1,3}}|\+?0?\d\d?))?",
        re.ASCII,
    )
    for mark, point, group in (("point", ".", ","), ("comma", ",", "."))
}
LONGEST_VALUE = 100  # no number, date or boolean is longer
_NOT_DIGIT = re.compile(r"\D")
_BOOLEANS = {"true": b"true", "false": b"false"}
_MORE_BOOLEANS = _BOOLEANS | {"yes": b"true", "no": b"false", "y": b"true", "n": b"false", "1": b"true", "0": b"false"}
_SEPARATORS = ",;|"
_PYTHON_LIST = re.compile(r"""\[(?:(?:'[^'\\]*'|"[^"\\]*"),? ?){1,1000}\]""")
_parse_array = msgspec.json.Decoder(list[str | int | float | bool | None]).decode

TEXT = CellParser("string", "", msgspec.json.encode)


def _number(cell: str, mark: DecimalMark, asked: bool) -> bytes | None:
    if _PLAIN_INTEGER.fullmatch(cell):
        return cell.encode()
    if len(cell) > LONGEST_VALUE or "_" in cell:
        return None
    match = _NUMBERS[mark].fullmatch(cell if cell.isascii() else cell.translate(_TO_ASCII))
    if match is None:
        return None
    sign, whole, fraction, exponent = match.groups("")
    digits = whole if whole.isdigit() else _NOT_DIGIT.sub("", whole)
    if not (digits or fraction) or (not asked and _is_code(sign, digits, fraction, exponent)):
        return None
    return f"{sign.strip('+')}{digits.lstrip('0') or '0'}{fraction and '.'}{fraction}{exponent}".encode()


def _is_code(sign: str, digits: str, fraction: str, exponent: str) -> bool:
    """Whether it is like 00123, a card number, +4930123456 or 12E3, which would lose something as a number."""
    if len(digits) > _DIGITS or (len(digits) > 1 and digits[0] == "0"):
        return True
    return not fraction and ((sign == "+" and len(digits) >= _PHONE_DIGITS) or exponent[1:].isdigit())


def _whole_id(cell: str) -> bytes | None:
    match = _WHOLE_ID.fullmatch(cell)
    return match[1].encode() if match else None


def _date(cell: str, order: DateOrder, asked: bool, epoch: datetime | None) -> bytes | None:
    text = iso_date(cell, order, asked=asked) if len(cell) <= LONGEST_VALUE else None
    text = text or (serial_date(cell, epoch) if epoch else None)
    return f'"{text}"'.encode() if text else None


def _list(cell: str, separator: str) -> bytes | None:
    if cell.startswith("["):
        with suppress(msgspec.DecodeError):
            return msgspec.json.encode(_parse_array(cell))
        if _PYTHON_LIST.fullmatch(cell):  # as data frames write them
            with suppress(SyntaxError, ValueError):
                return msgspec.json.encode(ast.literal_eval(cell))
    if any(stronger in cell for stronger in _SEPARATORS.partition(separator)[2]):
        return None
    return msgspec.json.encode(list(filter(None, map(str.strip, cell.split(separator)))))


WHOLE_ID = CellParser("number", "", _whole_id)
LISTS = [CellParser("list", separator, partial(_list, separator=separator)) for separator in _SEPARATORS]


def numbers(mark: DecimalMark | None, *, asked: bool) -> list[CellParser]:
    """`asked` says that the caller called the column a number, so that what looks like a code is read as one too."""
    marks: list[DecimalMark] = [mark] if mark else ["point", "comma"]
    return [CellParser("number", each, partial(_number, mark=each, asked=asked)) for each in marks]


def dates(order: DateOrder | None, epoch: datetime | None) -> list[CellParser]:
    """The order that the caller named, if any, comes first. With an epoch, a count of days is a date too."""
    orders: list[DateOrder] = list(dict.fromkeys([order or "dmy", "dmy", "mdy"]))
    return [CellParser("date", each, partial(_date, order=each, asked=each == order, epoch=epoch)) for each in orders]


def booleans(*, asked: bool) -> list[CellParser]:
    words = _MORE_BOOLEANS if asked else _BOOLEANS
    return [CellParser("boolean", "", lambda cell: words.get(cell[:LONGEST_VALUE].lower()))]


def iso_date(cell: str, order: DateOrder, *, asked: bool) -> str | None:
    """The date, with its time if it has one; None if the cell is no date in this order.

    `asked` says that the caller named the order, which admits forms that are otherwise more likely something else.
    """
    match = next(filter(None, (shape.fullmatch(cell) for shape in _SHAPES)), None)
    if match is None:
        return None
    parts = match.groupdict()
    if "first" in parts:
        if not asked and _is_unlikely(parts, order):
            return None
        by_letter = dict(zip(order, (parts["first"], parts["middle"], parts["last"]), strict=True))
        parts |= {"year": by_letter["y"], "month": by_letter["m"], "day": by_letter["d"]}
    year, month = int(parts["year"]), parts["month"]
    if len(parts["year"]) <= 2:
        year += 2000 if year < 69 else 1900  # POSIX's rule
    try:
        day = date(year, int(month) if month.isdigit() else _MONTHS.get(month.lower(), 0), int(parts["day"]))
    except ValueError:
        return None
    return day.isoformat() + _time(parts)


def serial_date(cell: str, epoch: datetime) -> str | None:
    """The date that a spreadsheet holds as a count of days, such as 45376 for 25 March 2024."""
    if not _SERIAL.fullmatch(cell):
        return None
    moment = epoch + timedelta(seconds=round(float(cell.replace(",", ".")) * 86_400))
    return moment.isoformat().removesuffix("T00:00:00")


def _is_unlikely(parts: dict[str, str], order: DateOrder) -> bool:
    """No country puts the month first with points; 1.2.10 is a version, and 10-11-12 a code."""
    short_year = len(parts["last"]) == 2
    if parts["mark"] == ".":
        return order != "dmy" or (short_year and len(parts["first"] + parts["middle"]) < 4)
    return parts["mark"] == "-" and short_year


def _time(parts: dict[str, str]) -> str:
    if not parts["hour"]:
        return ""
    hour = int(parts["hour"])
    if parts["half"]:
        hour = hour % 12 + (12 if parts["half"].lower() == "pm" else 0)
    zone = (parts["zone"] or "").upper().replace("UTC", "Z").replace(":", "")
    if len(zone) > 1:
        zone = f"{zone[:3]}:{zone[3:] or '00'}"
    return f"T{hour:02}:{parts['minute']}:{parts['second'] or '00'}{zone}"
