"""What a filter means: a tree of conditions, in which most operators have become spans of keys."""

import dataclasses
import heapq
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from itertools import chain
from typing import Generic, TypeAlias, TypeVar

import numpy as np

from clsi_server.arrays import Ints
from clsi_server.index import sort_keys
from clsi_server.index.sort_keys import LAST, NUMBER, TEXT
from clsi_server.search.filter.geo import Area
from clsi_server.strings import Strings

Inner = TypeVar("Inner")

# The keys from the first up to, but without, the second.
Span = tuple[bytes, bytes]
# A key and its spelling, as `sort_keys.encode` gives them.
Spelt = tuple[bytes, bytes]

# CONTAINS and the areas read values, where the rest only look them up: each counts as this many conditions.
SCAN_COST = 50

EXISTS: Span = (b"", LAST)
DAY = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_START_OF_DATE = re.compile(r"\d{4}-(0[1-9]|1[0-2])(-\d\d(T[\d:]*)?|-)?", re.ASCII)
_DECIMAL = re.compile(r"-?(0|[1-9]\d*)\.\d+([eE][+-]?\d+)?", re.ASCII)
# Sorting holds the GIL, so a long list is sorted in runs of this length.
_SORTED_AT_ONCE = 4000


@dataclass(slots=True)
class Values:
    """The field has a value in one of the `spans`, or one of those in `spelt` in just that spelling.

    `numeric` spans also take in texts that spell a number in them.
    """

    field: str
    spans: list[Span]
    numeric: list[Span] = dataclasses.field(default_factory=list)
    spelt: list[Spelt] = dataclasses.field(default_factory=list)


@dataclass(slots=True)
class Holds:
    """`Values` as sorted tables, ready to be looked up. None stands for an empty one."""

    field: str
    spans: Strings | None  # starts and ends
    numeric: Strings | None
    spelt: tuple[Strings, Strings] | None  # keys, and the spellings beside them
    compares_values: bool  # and does not only ask whether the field is there, null or empty


@dataclass(slots=True)
class Contains:
    """A text of the field holds this folded text, anywhere or at its start."""

    field: str
    text: str
    at_start: bool


@dataclass(slots=True)
class AsWritten:
    """A text of the field, as the UTF-8 that it was written in, lies in the span and holds the part."""

    field: str
    among: Span  # the keys that such a text can have
    span: Span
    part: bytes = b""


@dataclass(slots=True)
class Not(Generic[Inner]):
    condition: Inner


@dataclass(slots=True)
class Junction(Generic[Inner]):
    """Every one of the conditions, or any one."""

    every: bool
    conditions: list[Inner]


Leaf: TypeAlias = Holds | Contains | AsWritten | Area
Condition: TypeAlias = Leaf | Not["Condition"] | Junction["Condition"]
# A condition while it is being parsed, when more values may yet join its lists.
Draft: TypeAlias = Values | Contains | AsWritten | Area | Not["Draft"] | Junction["Draft"]


def exactly(key: bytes) -> Span:
    return key, key + b"\0"


def each_code(codes: Ints) -> Ints:
    """A span of a column's codes for each of these."""
    return np.column_stack([codes, codes + 1]).ravel()


def is_date(text: str) -> bool:
    """Whether the text begins with a day of the calendar."""
    try:
        return bool((day := DAY.match(text)) and date.fromisoformat(day[0]))
    except ValueError:
        return False


def is_moment(text: str) -> bool:
    """Whether the whole text is a day of the calendar, with or without a time."""
    return is_date(text) and bool(DAY.fullmatch(text) or sort_keys.DATE_TIME.fullmatch(text.lower()))


def equal_to(text: str) -> list[Span]:
    """The spans that `=` matches: the text, the number that it spells, and every time of the day that it names."""
    key = sort_keys.encode(text)[0]
    spans = [exactly(key)]
    if (number := sort_keys.read_number(text)) is not None:
        spans.append(exactly(sort_keys.number_key(number)))
    elif DAY.fullmatch(text):
        spans.append((key + b"t00:", key + b"t24"))
    return spans


def same_text(text: str) -> list[Spelt]:
    """What `==` matches among texts: this exact spelling, and for `true` or `false` the boolean too."""
    key, spelling = sort_keys.encode(text)
    return [(key, spelling), (key, sort_keys.BOOLEAN)] if text in ("true", "false") else [(key, spelling)]


def same_number(text: str, quoted: bool) -> list[Span]:
    """What `==` matches among numbers. `007` and `1e3` match none, as they may be codes; an unquoted `4.50` is 4.5."""
    number = sort_keys.read_number(text)
    if number is None:
        return []
    plainest = str(number) == text and not text.endswith(".0")
    return [exactly(sort_keys.number_key(number))] if plainest or (not quoted and _DECIMAL.fullmatch(text)) else []


def between(name: str, low: str | None, high: str | None, inclusive: bool, exact: bool) -> Values | AsWritten:
    """A comparison of numbers if the bounds are numbers, and else of texts. None is no bound."""
    bounds = [bound for bound in (low, high) if bound is not None]
    numbers = [number for number in map(sort_keys.read_number, bounds) if number is not None]
    numeric = len(numbers) == len(bounds)
    as_written = exact and not numeric and not all(map(is_moment, bounds))
    if numeric:
        start, end = NUMBER, TEXT
        extents = [exactly(sort_keys.number_key(number)) for number in numbers]
    elif as_written:
        start, end = b"", LAST
        extents = [exactly(text.encode()) for text in bounds]
    else:
        # Words sort after digits, yet "unknown" is not later than any date.
        start, end = (TEXT + b"0", TEXT + b":") if DAY.match(bounds[0]) else (TEXT, LAST)
        extents = [_extent(text) for text in bounds]
    if low is not None:
        start = extents[0][0 if inclusive else 1]
    if high is not None:
        end = extents[-1][1 if inclusive else 0]
    if as_written:
        return AsWritten(name, keys_starting_with(""), (start, end))
    spans = [(start, end)] if start < end else []
    return Values(name, spans, spans.copy() if numeric else [])


def _extent(text: str) -> Span:
    key = max(sort_keys.encode(text)[0], TEXT)
    return (key, key + b"t24") if DAY.fullmatch(text) else exactly(key)


def containing(name: str, text: str, exact: bool) -> Contains | AsWritten:
    if exact:
        return AsWritten(name, keys_starting_with(""), (b"", LAST), text.encode())
    return Contains(name, sort_keys.fold(text), at_start=False)


def starting_with(name: str, text: str, exact: bool) -> Values | Contains | AsWritten:
    prefix = sort_keys.fold(text.lstrip())
    if exact and not _START_OF_DATE.fullmatch(text):
        # Keys are trimmed, so the prefix must be too.
        return AsWritten(name, keys_starting_with(prefix.rstrip()), (text.encode(), text.encode() + LAST))
    if len(prefix) > sort_keys.KEPT_OF_CUT:  # the key of a cut text may not hold that much
        return Contains(name, prefix, at_start=True)
    return Values(name, [keys_starting_with(prefix)])


def keys_starting_with(folded: str) -> Span:
    """The keys of the texts that begin so, as far as the key of a cut text can tell."""
    key = TEXT + folded[: sort_keys.KEPT_OF_CUT].encode()
    return key, key + LAST


def cost(condition: Draft) -> int:
    """The work of evaluating a condition, counted in simple look-ups."""
    match condition:
        case Values():
            return 1
        case Contains() | AsWritten():
            return SCAN_COST
        case Area():
            return SCAN_COST * condition.scans
        case Not():
            return cost(condition.condition)
        case Junction():
            return sum(map(cost, condition.conditions))


def flatten_condition(condition: Condition | None, negated: bool = False) -> Iterator[tuple[Leaf, bool]]:
    """Each plain condition, and whether it lies under an odd number of negations."""
    if isinstance(condition, Not):
        yield from flatten_condition(condition.condition, not negated)
    elif isinstance(condition, Junction):
        for each in condition.conditions:
            yield from flatten_condition(each, negated)
    elif condition is not None:
        yield condition, negated


def negated(condition: Draft) -> Draft:
    return condition.condition if isinstance(condition, Not) else Not(condition)


def joined(every: bool, conditions: list[Draft]) -> Draft:
    """AND or OR. Alternatives on one field become one condition, so `a = 1 OR a = 2 OR …` costs what IN does."""
    kept: list[Draft] = []
    by_field: dict[str, Values] = {}
    for condition in conditions:
        # NOT a AND NOT b is NOT (a OR b).
        inner = negated(condition) if every else condition
        if not isinstance(inner, Values) or (earlier := by_field.setdefault(inner.field, inner)) is inner:
            kept.append(condition)
        else:
            earlier.spans += inner.spans
            earlier.numeric += inner.numeric
            earlier.spelt += inner.spelt
    return kept[0] if len(kept) == 1 else Junction(every, kept)


def finished(draft: Draft) -> Condition:
    match draft:
        case Values():
            spelt = None
            if draft.spelt:
                pairs = list(_in_order(draft.spelt))
                spelt = Strings.of_bytes([key for key, _ in pairs]), Strings.of_bytes([how for _, how in pairs])
            compares = any(start >= NUMBER for start, _ in chain(draft.spans, draft.spelt))
            spans = span_table(draft.spans)
            numeric = spans if draft.numeric == draft.spans else span_table(draft.numeric)
            return Holds(draft.field, spans, numeric, spelt, compares)
        case Not():
            return Not(finished(draft.condition))
        case Junction():
            return Junction(draft.every, [finished(each) for each in draft.conditions])
        case _:
            return draft


def span_table(spans: list[Span]) -> Strings | None:
    """The spans' starts and ends in order, those that overlap being joined so that no entry is read twice."""
    if not spans:
        return None
    bounds: list[bytes] = []
    for start, end in _in_order(spans):
        if bounds and start <= bounds[-1]:
            bounds[-1] = max(bounds[-1], end)
        else:
            bounds += start, end
    return Strings.of_bytes(bounds)


def _in_order(pairs: list[tuple[bytes, bytes]]) -> Iterable[tuple[bytes, bytes]]:
    if len(pairs) <= _SORTED_AT_ONCE:
        return sorted(pairs)
    return heapq.merge(*[sorted(pairs[at : at + _SORTED_AT_ONCE]) for at in range(0, len(pairs), _SORTED_AT_ONCE)])
