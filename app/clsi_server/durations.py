"""Lengths of time as people write them, such as `30d`."""

import re
from collections.abc import Container

_SECONDS = {"ms": 0.001, "": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800, "y": 31_557_600}
_DURATION = re.compile(r"(\d{1,9}(?:\.\d{1,9})?) ?(ms|[smhdwy]?)", re.ASCII)


def seconds_of(duration: str, units: Container[str] = ("s", "m", "h", "d", "w", "y")) -> float:
    """0 unless the text is a number and one of the units. The unit "" lets a bare number stand for seconds."""
    match = _DURATION.fullmatch(duration)
    return float(match[1]) * _SECONDS[match[2]] if match and match[2] in units else 0.0
