"""What a filter means: a tree of conditions, in which most operators have become spans of keys."""

import dataclasses
import re
from dataclasses import dataclass

import numpy as np

from clsi_server.arrays import Ints
from clsi_server.index import keys
from clsi_server.index.keys import LAST, NUMBER, TEXT
from clsi_server.search.geo import Area

# The keys from the first up to, but without, the second.
Span = tuple[bytes, bytes]

# CONTAINS and the areas read values, where the rest only look them up: each counts as this many conditions.
SCAN_COST = 50

EXISTS: Span = (b"", LAST)
DAY = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)


@dataclass(slots=True)
class Holds:
    """The field has a value in one of the spans. `numeric` spans also take in texts that spell a number in them."""

    field: str
    spans: list[Span]
    numeric: list[Span] = dataclasses.field(default_factory=list)


@dataclass(slots=True)
class Contains:
    """A text of the field holds this folded text, anywhere or at its start."""

    field: str
    text: str
    at_start: bool


@dataclass(slots=True)
class Not:
    condition: "Condition"


@dataclass(slots=True)
class Junction:
    """Every one of the conditions, or any one."""

    every: bool
    conditions: list["Condition"]


Condition = Holds | Contains | Area | Not | Junction


def exactly(key: bytes) -> Span:
    return key, key + b"\0"


def each_code(codes: Ints) -> Ints:
    """A span of a column's codes for each of these."""
    return np.column_stack([codes, codes + 1]).ravel()


def equal_to(text: str) -> list[Span]:
    """The text, the number that it spells, and every moment of the day that it names."""
    key = keys.encode(text)[0]
    spans = [exactly(key)]
    if (number := keys.read_number(text)) is not None:
        spans.append(exactly(keys.number_key(number)))
    elif DAY.fullmatch(text):
        spans.append((key + b"t00:", key + b"t24"))
    return spans


def between(name: str, low: str | None, high: str | None, inclusive: bool) -> Holds:
    """A comparison of numbers if the bounds are numbers, and else of texts. None is no bound."""
    bounds = [bound for bound in (low, high) if bound is not None]
    numbers = [number for number in map(keys.read_number, bounds) if number is not None]
    numeric = len(numbers) == len(bounds)
    if numeric:
        start, end = NUMBER, TEXT
        extents = [exactly(keys.number_key(number)) for number in numbers]
    else:
        # Words sort after digits, yet "unknown" is not later than any date.
        start, end = (TEXT + b"0", TEXT + b":") if DAY.match(bounds[0]) else (TEXT, LAST)
        extents = [_extent(text) for text in bounds]
    if low is not None:
        start = extents[0][0 if inclusive else 1]
    if high is not None:
        end = extents[-1][1 if inclusive else 0]
    spans = [(start, end)] if start < end else []
    return Holds(name, spans, spans.copy() if numeric else [])


def _extent(text: str) -> Span:
    key = max(keys.encode(text)[0], TEXT)
    return (key, key + b"t24") if DAY.fullmatch(text) else exactly(key)


def starting_with(name: str, text: str) -> Holds | Contains:
    prefix = keys.fold(text.lstrip())
    if len(prefix) > keys.KEPT_OF_CUT:  # the key of a cut text may not hold that much
        return Contains(name, prefix, at_start=True)
    key = TEXT + prefix.encode()
    return Holds(name, [(key, key + LAST)])


def cost(condition: Condition) -> int:
    """The work, in plain conditions."""
    match condition:
        case Holds():
            return 1
        case Contains():
            return SCAN_COST
        case Area():
            return SCAN_COST * condition.scans
        case Not():
            return cost(condition.condition)
        case Junction():
            return sum(map(cost, condition.conditions))


def negated(condition: Condition) -> Condition:
    return condition.condition if isinstance(condition, Not) else Not(condition)


def joined(every: bool, conditions: list[Condition]) -> Condition:
    """AND or OR. Alternatives on one field become one condition, so `a = 1 OR a = 2 OR …` costs what IN does."""
    kept: list[Condition] = []
    by_field: dict[str, Holds] = {}
    for condition in conditions:
        # NOT a AND NOT b is NOT (a OR b).
        inner = negated(condition) if every else condition
        if not isinstance(inner, Holds) or (earlier := by_field.setdefault(inner.field, inner)) is inner:
            kept.append(condition)
        else:
            earlier.spans += inner.spans
            earlier.numeric += inner.numeric
    return kept[0] if len(kept) == 1 else Junction(every, kept)
