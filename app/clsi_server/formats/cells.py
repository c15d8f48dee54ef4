"""The ways in which a table's cell can be read."""

import ast
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial

import msgspec

from clsi_server.formats.dates import iso_date, serial_date
from clsi_server.formats.options import DateOrder, DecimalMark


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
