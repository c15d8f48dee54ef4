"""`facet_filters`: narrowing a match set that is already decided, so that a facet's count is its click's total."""

from collections.abc import Iterator, Mapping

import numpy as np

from clsi_server.arrays import Ints, Mask, frozen
from clsi_server.budget import spend
from clsi_server.index import sort_keys
from clsi_server.index.snapshot import Snapshot
from clsi_server.search.facet_request import Choice, Range, listed, required
from clsi_server.search.filter.conditions import Span, Values, between, exactly, finished, span_table
from clsi_server.search.filter.evaluate import meeting
from clsi_server.search.filter.fields import Field, field_of
from clsi_server.search.results.facet_kernels import SEVERAL, holding, missing_at_most, note_misses


class Narrowing:
    """The ascending rows of a match set, and which of the entries in `facet_filters` each fails."""

    def __init__(self, snapshot: Snapshot, rows: Ints, filters: Mapping[str, Choice | list[Choice]]) -> None:
        self._rows, self._missed = frozen(rows), np.zeros(len(rows), np.uint8)
        self._numbers: dict[str, int] = {}
        self._kept: dict[int, tuple[Ints, Ints]] = {}
        for name, chosen in filters.items():
            items = required(chosen)
            for choices in map(listed, [chosen] if items is None else items):
                if choices and not any(map(_is_unbounded, choices)):
                    # A click adds to a list under `all`, so it narrows its own facet too, as several misses do.
                    number = self._numbers.setdefault(name, len(self._numbers) + 1) if items is None else SEVERAL
                    note_misses(self._missed, holding_any(snapshot, self._rows, name, choices), number)

    def without(self, name: str | None) -> tuple[Ints, Ints]:
        """The indices of the rows that pass every entry but this field's, and those rows."""
        number = 0 if name is None else self._numbers.get(name, 0)
        if number not in self._kept:
            spend(4 * len(self._rows))
            self._kept[number] = missing_at_most(self._missed, number, self._rows)
        return self._kept[number]


def holding_any(snapshot: Snapshot, rows: Ints, name: str, choices: list[Choice]) -> Mask:
    """Which of the ascending rows hold one of the values, or a value in one of the ranges."""
    if (field := field_of(snapshot, name)) is None:
        return np.zeros(len(rows), np.bool_)
    values = Values(name, [])
    for choice in choices:
        spend(10_000)
        if not isinstance(choice, dict):
            values.spans += _value_spans(field, rows, choice)
        elif span := range_span(choice):
            values.spans.append(span)
            if span[0].startswith(sort_keys.NUMBER):
                values.numeric.append(span)
    if values.numeric and field.has_numeric_texts:
        # Texts that spell numbers are not in the numbers' order, so no span of keys holds them.
        spend(5 * len(rows))
        return meeting(snapshot, finished(values), snapshot.live).take(rows)
    return _in_spans(field, rows, values.spans)


def _in_spans(field: Field, rows: Ints, spans: list[Span]) -> Mask:
    if (table := span_table(spans)) is None:
        return np.zeros(len(rows), np.bool_)
    packed = field.packed
    spend(field.reading_time(len(rows), 0) * (1 + len(spans) // 8 if len(spans) < 64 else 8))
    return holding(packed, table.data, table.offsets, rows)


def _value_spans(field: Field, rows: Ints, value: sort_keys.Scalar) -> Iterator[Span]:
    """A form sends the number 10 as a text. So each stands for the other, unless a match holds the one given."""
    own = exactly(sort_keys.encode(value)[0])
    yield own
    if isinstance(value, str):
        number = sort_keys.read_number(value)
        if number is None or not field.has_numbers:
            return
        other = sort_keys.number_key(number)
    elif field.has_numeric_texts and not isinstance(value, bool):
        other = sort_keys.encode(str(value))[0]
    else:
        return
    if not (field.has_numbers and field.has_numeric_texts and _in_spans(field, rows, [own]).any()):
        yield exactly(other)


def range_span(bounds: Range) -> Span | None:
    """The keys within all of the bounds, read as a filter reads them. None if there are none."""
    spans = []
    for kind, bound in bounds.items():
        if bound is not None:
            low, high = (str(bound), None) if kind == "min" else (None, str(bound))
            within = between("", low, high, inclusive=kind != "below", exact=False)
            if not isinstance(within, Values) or not within.spans:
                return None
            spans += within.spans
    start, end = max(start for start, _ in spans), min(end for _, end in spans)
    return (start, end) if start < end else None


def _is_unbounded(choice: Choice) -> bool:
    return isinstance(choice, dict) and all(bound is None for bound in choice.values())
