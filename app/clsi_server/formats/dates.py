"""Dates as people write them in tables, to ISO 8601."""

import re
from datetime import date, datetime, timedelta

from clsi_server.formats.options import DateOrder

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
