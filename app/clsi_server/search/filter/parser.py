"""The filter language, read by recursive descent: a parser generator would take longer than the whole search.

any       = every {OR every}
every     = term {AND term}
term      = NOT term | "(" any ")" | area | field test
test      = ("=" | "!=" | "==" | "!==" | "<" | "<=" | ">" | ">=") value | value TO value | IS [NOT] (NULL | EMPTY)
          | [NOT] (IN "[" values "]" | EXISTS | CONTAINS value | STARTS WITH value)
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice
from typing import Annotated, NamedTuple

from pydantic import Field

from clsi_server.budget import spend
from clsi_server.errors import InvalidInput
from clsi_server.index import sort_keys
from clsi_server.search.filter import conditions, geo
from clsi_server.search.filter.conditions import Condition, Draft, Holds, Not, Values

# One string, or Meilisearch's array: its items are joined by AND, and those of an inner array by OR.
Filter = str | Annotated[list[str | Annotated[list[str], Field(fail_fast=True)]], Field(fail_fast=True)]

DEEPEST = 100
MOST_CONDITIONS = 1000
_NANOSECONDS_A_CHARACTER = 3000
# An application sends the same few short filters again and again, so those used lately are kept parsed.
_LONGEST_KEPT, _MOST_KEPT = 256, 512

_TOKEN = re.compile(
    r""""[^"\\]*(?:\\.[^"\\]*)*"|'[^'\\]*(?:\\.[^'\\]*)*'|["'].*|!==|[<>!=]=|[^\s()\[\],=<>!"']+|\S""", re.S
)
_QUOTED = re.compile(r"""(["'])((?:(?!\1)[^\\]|\\.)*)\1""", re.S)
_ESCAPE = re.compile(r"""\\(["'\\])""")
_SURROGATE = re.compile("[\ud800-\udfff]")
_COMPARISONS = frozenset(["=", "!=", "==", "!==", "<", "<=", ">", ">="])
_PUNCTUATION = _COMPARISONS | {*"()[],!", ""}
_OPERATORS = "an operator (=, !=, ==, !==, <, <=, >, >=, IN, EXISTS, IS, CONTAINS, STARTS WITH) or a range (`1 TO 5`)"
_AREAS = {
    "_geoRadius": "_geoRadius(lat, lng, metres)",
    "_geoBoundingBox": "_geoBoundingBox([north, east], [south, west])",
    "_geoPolygon": "_geoPolygon([lat, lng], [lat, lng], [lat, lng], …)",
}


class Bound(NamedTuple):
    """A field and the kind of value that a range compares it with. `= 2024-03-09` counts, as it spans a day."""

    field: str
    kind: str  # number, date or text


class Parsed(NamedTuple):
    condition: Condition | None  # None for a blank filter
    fields: list[str]  # that it names, in order
    compared: list[str]  # the fields whose values it looks up
    bounds: dict[Bound, str]  # the first text of each, for warnings to quote


def parse(source: str | Sequence[str | Sequence[str]], exact: bool = False) -> Parsed:
    """Raises `invalid_filter` with the position of the first fault, or for a filter that would be too much work.

    In the `exact` reading texts compare as they were written, and only numbers and dates by value. Guards use it,
    after an ordinary parse that has already checked the limit on work.
    """
    return (_parse_short if isinstance(source, str) and len(source) <= _LONGEST_KEPT else _parse)(source, exact)


def _parse(source: str | Sequence[str | Sequence[str]], exact: bool) -> Parsed:
    parser = _Parser(exact)
    condition = parser.read(source, "filter") if isinstance(source, str) else _array(source, parser)
    work = 0 if condition is None or exact else conditions.cost(condition)
    if work > MOST_CONDITIONS:
        raise InvalidInput(
            "invalid_filter",
            f"Invalid filter: it has more than {MOST_CONDITIONS} conditions, where each CONTAINS or area counts as "
            f"{conditions.SCAN_COST}. Use IN […], which is one condition however long its list.",
        )
    finished = None if condition is None else conditions.finished(condition)
    leaves = conditions.flatten_condition(finished)
    compared = [leaf.field for leaf, _ in leaves if isinstance(leaf, Holds) and leaf.compares_values]
    return Parsed(finished, list(parser.fields), compared, parser.bounds)


_parse_short = lru_cache(_MOST_KEPT)(_parse)


def _array(items: Sequence[str | Sequence[str]], parser: "_Parser") -> Draft | None:
    required = []
    for i, item in enumerate(items):
        spend(1000 * len(item))
        texts = [("", item)] if isinstance(item, str) else [(f"[{j}]", text) for j, text in enumerate(item)]
        parsed = [parser.read(text, f"filter[{i}]{inner}") for inner, text in texts]
        if alternatives := [condition for condition in parsed if condition is not None]:
            required.append(conditions.joined(False, alternatives))
    return conditions.joined(True, required) if required else None


class _Parser:
    def __init__(self, exact: bool) -> None:
        self.exact = exact
        self.fields: dict[str, None] = {}
        self.bounds: dict[Bound, str] = {}

    def read(self, text: str, place: str) -> Draft | None:
        spend(_NANOSECONDS_A_CHARACTER * len(text))
        self.text, self.place, self.at = text, place, 0
        self.tokens: list[str] = [*_TOKEN.findall(text), "", ""]
        if not self.text.isascii() and (broken := _SURROGATE.search(self.text)):
            raise self._error_at(broken.start(), "half of a surrogate pair is not a character")
        if not self.tokens[0]:
            return None
        condition = self._any(0)
        if self.tokens[self.at]:
            raise self._expected("AND or OR", " Put quotes around a value that holds spaces or punctuation.")
        return condition

    def _any(self, depth: int) -> Draft:
        alternatives = []
        while True:
            terms = [self._term(depth)]
            while self._skip("AND"):
                terms.append(self._term(depth))
            alternatives.append(conditions.joined(True, terms) if len(terms) > 1 else terms[0])
            if not self._skip("OR"):
                return conditions.joined(False, alternatives) if len(alternatives) > 1 else alternatives[0]

    def _term(self, depth: int) -> Draft:
        if depth > DEEPEST:
            raise self._error(self.at, f"it nests more than {DEEPEST} deep. Remove parentheses, or use IN […]")
        token, following = self.tokens[self.at], self.tokens[self.at + 1]
        if following not in _COMPARISONS and self._skip("NOT"):
            return conditions.negated(self._term(depth + 1))
        if token == "(":
            self.at += 1
            condition = self._any(depth + 1)
            self._require(")", "AND, OR or `)`")
            return condition
        if following == "(" and token.startswith("_geo"):
            return self._area()
        name = self._value("a field's name")
        self.fields[name] = None
        return self._test(name)

    def _test(self, name: str) -> Draft:
        operator = self.tokens[self.at]
        if operator in _COMPARISONS:
            self.at += 1
            if operator.startswith(">"):
                return conditions.between(name, self._bound(name), None, operator == ">=", self.exact)
            if operator.startswith("<"):
                return conditions.between(name, None, self._bound(name), operator == "<=", self.exact)
            equal = Values(name, [])
            self._add_value(equal, same=operator.endswith("=="))
            return Not(equal) if operator.startswith("!") else equal
        if self._skip("IS"):
            return Not(self._state(name)) if self._skip("NOT") else self._state(name)
        if self._skip("NOT"):
            if condition := self._named_test(name):
                return Not(condition)
            raise self._expected("IN, EXISTS, CONTAINS or STARTS WITH")
        if condition := self._named_test(name):
            return condition
        if self.tokens[self.at + 1].upper() != "TO":
            raise self._expected(_OPERATORS, " Put quotes around a field's name that holds spaces.")
        low = self._bound(name)
        self.at += 1
        return conditions.between(name, low, self._bound(name), inclusive=True, exact=self.exact)

    def _state(self, name: str) -> Values:
        if self._skip("NULL"):
            return Values(name, [conditions.exactly(sort_keys.NULL)])
        self._require("EMPTY", "NULL or EMPTY")
        return Values(name, [conditions.exactly(sort_keys.EMPTY), conditions.exactly(sort_keys.BLANK)])

    def _named_test(self, name: str) -> Draft | None:
        if self._skip("IN"):
            self._require("[", "a list such as `[a, b]`")
            listed = Values(name, [])
            while not self._skip("]"):
                self._add_value(listed, same=False)
                if self.tokens[self.at] != "]":
                    self._require(",", "`,` or `]`")
            return listed
        if self._skip("EXISTS"):
            return Values(name, [conditions.EXISTS])
        if self._skip("CONTAINS"):
            return conditions.containing(name, self._value(), self.exact)
        if self._skip("STARTS"):
            self._require("WITH", "WITH")
            return conditions.starting_with(name, self._value(), self.exact)
        return None

    def _add_value(self, values: Values, same: bool) -> None:
        """`same` asks for the same characters, even of a date."""
        token, text = self.tokens[self.at], self._value()
        if token == "null":
            values.spans.append(conditions.exactly(sort_keys.NULL))
        if same or (self.exact and not conditions.is_moment(text)):
            values.spelt += conditions.same_text(text)
            values.spans += conditions.same_number(text, quoted=token != text)
            return
        values.spans += conditions.equal_to(text)
        if conditions.DAY.fullmatch(text):
            self._note_bound(values.field, text)

    def _bound(self, name: str) -> str:
        text = self._value()
        self._note_bound(name, text)
        return text

    def _note_bound(self, name: str, text: str) -> None:
        kind = "number" if sort_keys.read_number(text) is not None else "date" if conditions.is_date(text) else "text"
        self.bounds.setdefault(Bound(name, kind), text)

    def _area(self) -> geo.Area:
        start, kind = self.at, self.tokens[self.at]
        if kind not in _AREAS:
            raise self._expected(" or ".join(_AREAS.values()))
        self.at += 2
        numbers: list[float] = []
        while not numbers or self._skip(","):
            numbers += [self._number()] if kind == "_geoRadius" else self._pair()
        self._require(")", "`,` or `)`")
        self.fields[geo.FIELD] = None
        try:
            return geo.AREAS[kind](numbers)
        except ValueError as error:
            raise self._error(start, f"{error}. Write {_AREAS[kind]}") from None

    def _pair(self) -> list[float]:
        self._require("[", "a point such as `[45.5, 9.2]`")
        latitude = self._number()
        self._require(",", "`,`")
        longitude = self._number()
        self._require("]", "`]`")
        return [latitude, longitude]

    def _number(self) -> float:
        if sort_keys.read_number(self.tokens[self.at]) is None:
            raise self._expected("a number")
        return float(self._value())

    def _value(self, what: str = "a value") -> str:
        token = self.tokens[self.at]
        if token in _PUNCTUATION:
            raise self._expected(what)
        if token[0] in "“„‘":
            raise self._error(self.at, f"{token[0]} is not a quote here. Use straight ones, \" or '")
        if token[0] in "\"'":
            if not _QUOTED.fullmatch(token):
                raise self._error(self.at, f"this quote is never closed. Write \\{token[0]} for one inside a value")
            token = _ESCAPE.sub(r"\1", token[1:-1]) if "\\" in token else token[1:-1]
        self.at += 1
        return token

    def _skip(self, word: str) -> bool:
        found = self.tokens[self.at].upper() == word
        self.at += found
        return found

    def _require(self, word: str, description: str) -> None:
        if not self._skip(word):
            raise self._expected(description)

    def _expected(self, description: str, advice: str = "") -> InvalidInput:
        token = self.tokens[self.at]
        found = f"found `{token[:40]}`" if token else "the filter ends"
        return self._error(self.at, f"expected {description}, but {found}", advice if token else "")

    def _error(self, token: int, cause: str, advice: str = "") -> InvalidInput:
        match = next(islice(_TOKEN.finditer(self.text), token, None), None)
        return self._error_at(match.start() if match else len(self.text), cause, advice)

    def _error_at(self, offset: int, cause: str, advice: str = "") -> InvalidInput:
        return InvalidInput("invalid_filter", f"Invalid {self.place} at position {offset + 1}: {cause}.{advice}")
