"""A field as one number for each row, for boosts: its standing among the others, and its time."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from weakref import WeakKeyDictionary

import numpy as np
from xxhash import xxh3_128_digest

from clsi_server.arrays import Doubles, Floats, Ints, Mask, Offsets
from clsi_server.budget import spend
from clsi_server.index import Generation, Snapshot, sort_keys
from clsi_server.index.column import NO_COLUMN, Column
from clsi_server.lazy import lazy, remembered
from clsi_server.search.filter.conditions import is_moment
from clsi_server.search.filter.fields import Field, field_of
from clsi_server.strings import Strings

_EPOCH, _SECOND, _YEAR = datetime(1970, 1, 1), timedelta(seconds=1), 31_556_952
# As seconds, a larger number would be after the year 5000.
_MILLISECONDS_FROM = 1e11
_DIGITS = Strings.of_bytes([sort_keys.TEXT + b"0", sort_keys.TEXT + b":"])
_BOOLEANS = Strings.of_bytes([sort_keys.TEXT + b"false", sort_keys.TEXT + b"true"])
# This share of the documents at each end does not stretch the scale of sizes.
_OUTLYING = 0.001
_READ_AT_ONCE = 2000
_MOST_FIELDS = 32
_LARGEST = 1e300  # so that no difference overflows


@dataclass(frozen=True, eq=False)
class _Numbers:
    """Of some rows. The last of `values` is NaN, for the rows that have none; the others are distinct and ascend."""

    values: Doubles
    places: Ints  # of each row in `values`


@dataclass(frozen=True, eq=False)
class Quantity:
    """The generation's numbers are sorted once. A new snapshot sorts only those of its tail, and counts."""

    old: _Numbers
    new: _Numbers

    @property
    def is_empty(self) -> bool:
        return len(self.old.values) == len(self.new.values) == 1

    @lazy
    def places(self) -> Ints:
        """Of each row, among the generation's values and then the tail's."""
        if not len(self.new.places):
            return self.old.places
        spend(2 * len(self.old.places))
        return np.concatenate([self.old.places, self.new.places + np.int32(len(self.old.values))])

    @lazy
    def times(self) -> Doubles:
        """By place, in Unix seconds. A number is a year, or Unix time in seconds or milliseconds."""
        spend(20 * (len(self.old.values) + len(self.new.values)))
        values = np.concatenate([self.old.values, self.new.values])
        times = np.where(np.abs(values) < _MILLISECONDS_FROM, values, values / 1000)
        is_year = (values >= 1000) & (values < 3000)
        times[is_year] = (values[is_year] - 1970) * _YEAR
        return np.nan_to_num(times, nan=-np.inf)

    def standings(self, live: Mask, visible: Mask | None) -> Floats:
        """By place, from 0 to 1: half by the value's rank among the documents, and half by its size. 0 for no value.

        Ranks alone would put a best seller just ahead of what sells half as well. Sizes alone would tie the long tail.
        A confined key's are among its own documents, or scores would tell it of the others' values.
        """
        spend(0 if visible is None else len(visible) // 10)
        key = None if visible is None else xxh3_128_digest(visible.data)
        return remembered(self._standings, key, lambda: self._among(live if visible is None else visible))

    @lazy
    def _standings(self) -> dict[bytes | None, Floats]:
        return {}

    def _among(self, counted: Mask) -> Floats:
        old, new = self.old.values, self.new.values
        spend(6 * len(counted) + 60 * len(old) + 200 * len(new))
        counts = np.bincount(self.places[counted], minlength=len(old) + len(new))
        counts[[len(old) - 1, -1]] = 0
        old_counts, new_counts = np.split(counts, [len(old)])
        old_before, new_before = (np.concatenate([[0], each.cumsum()]) for each in (old_counts, new_counts))
        # Where each of the tail's values would go among the generation's, before and after its equal.
        left, right = old.searchsorted(new), old.searchsorted(new, "right")

        def among_old(places: Offsets) -> Doubles:
            return np.bincount(places, new_counts, len(old) + 1)[:-1].cumsum(dtype=np.float64)

        lower = np.concatenate([old_before[:-1] + among_old(right), new_before[:-1] + old_before[left]])
        no_higher = np.concatenate([old_before[1:] + among_old(left), new_before[1:] + old_before[right]])
        total, values = counts.sum(), np.concatenate([old, new])
        ranks = lower / np.maximum(total - no_higher + lower, 1)
        usual = values[(counts > 0) & (no_higher > _OUTLYING * total) & (lower < (1 - _OUTLYING) * total)]
        low, high = usual.min(initial=np.inf), usual.max(initial=-np.inf)
        sizes = (np.clip(values, low, high) - low) / (high - low) if low < high else ranks
        standings: Floats = ((ranks + sizes) / 2).astype(np.float32)
        standings[[len(old) - 1, -1]] = 0
        return standings


_OF_COLUMNS: WeakKeyDictionary[Column, Doubles] = WeakKeyDictionary()
_OF_GENERATIONS: WeakKeyDictionary[Generation, dict[str, _Numbers]] = WeakKeyDictionary()
_OF_FIELDS: WeakKeyDictionary[Field, Quantity] = WeakKeyDictionary()


def quantity_of(snapshot: Snapshot, name: str) -> Quantity | None:
    """None if no row has the field."""
    if (field := field_of(snapshot, name)) is None:
        return None
    if (quantity := _OF_FIELDS.get(field)) is None:
        kept, tail = _OF_GENERATIONS.setdefault(snapshot.generation, {}), snapshot.tail
        old = remembered(kept, name, lambda: _numbers(field, range(tail.start)), _MOST_FIELDS)
        quantity = _OF_FIELDS[field] = Quantity(old, _numbers(field, tail))
    return quantity


def _numbers(field: Field, segments: range) -> _Numbers:
    """A row with several values has the highest."""
    first, columns = field.starts[segments.start], [field.columns[at] for at in segments]
    spend(sum(150 * column.count + 20 * len(column.codes) for column in columns) + 5 * field.starts[segments.stop])
    by_code = list(map(_by_code, columns))
    values = np.unique(np.concatenate([*by_code, [np.nan]]))
    places = np.full(field.starts[segments.stop] - first, -1, np.int32)
    for at, column, numbers in zip(segments, columns, by_code, strict=True):
        rows, codes = column.entries()
        found = np.where(np.isnan(numbers), -1, values.searchsorted(numbers)).astype(np.int32)[codes]
        own = places[field.starts[at] - first :]
        if column.widest > 1:
            starts = np.flatnonzero(np.diff(rows, prepend=-1))
            rows, found = rows[starts], np.maximum.reduceat(found, starts)
        own[rows] = found
    places[places < 0] = len(values) - 1
    return _Numbers(values, places)


def _by_code(column: Column) -> Doubles:
    """A date counts as its Unix time, and true and false as 1 and 0. Any other text is NaN."""
    if column is NO_COLUMN:
        return np.empty(0)
    if (numbers := _OF_COLUMNS.get(column)) is None:
        numbers = column.numbers()
        for value, span in enumerate(zip(column.locate(_BOOLEANS), column.locate(_BOOLEANS, True), strict=True)):
            numbers[slice(*span)] = value
        first, last = column.locate(_DIGITS).tolist()
        for low in range(first, last, _READ_AT_ONCE):
            spend(3000 * min(_READ_AT_ONCE, last - low))
            keys = column.keys_between(low, min(low + _READ_AT_ONCE, last)).pieces()
            own = numbers[low : low + len(keys)]
            np.fmax(own, [_time_of(key[1:].decode("latin-1")) for key in keys], out=own)
        _OF_COLUMNS[column] = numbers.clip(-_LARGEST, _LARGEST, out=numbers)
    return numbers


def _time_of(key: str) -> float:
    """The keys of dates are in UTC already."""
    try:
        return (datetime.fromisoformat(key) - _EPOCH) / _SECOND if is_moment(key) else np.nan
    except (ValueError, TypeError):  # shaped like a time, but none that the clock or the calendar has
        return np.nan
