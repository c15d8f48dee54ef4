"""Ordering matches by fields, by distance and by score."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clsi_server.arrays import Doubles, Floats, Ints, frozen
from clsi_server.budget import spend
from clsi_server.errors import InvalidInput
from clsi_server.index.snapshot import Snapshot
from clsi_server.index.sort_keys import read_number
from clsi_server.search.filter import geo
from clsi_server.search.filter.fields import field_of
from clsi_server.search.ranking.pins import is_pinned
from clsi_server.search.results import ranks
from clsi_server.search.results.collation import collated

# Fewer ties than this are not worth narrowing before the final sort.
_FEW = 64

_POINT = re.compile(r"_geoPoint\(\s*+([^\s,]*+)\s*+,\s*+([^\s,)]*+)\s*+\)")

SCORE = "_score"
# The pipeline puts this before a request's keys. It is known by identity, so no request can spell it.
PINNED_FIRST = "pinned first"

Indices = NDArray[np.intp]


class SortKey(NamedTuple):
    field: str
    descending: bool
    origin: geo.Point | None = None  # where distances are measured from


_PINNED = SortKey(SCORE, descending=True)


def first_sorted(snapshot: Snapshot, rows: Ints, scores: Floats, sort: Sequence[str], count: int) -> Ints:
    """Indices of the first `count` of the ascending rows by the sort's keys, then by score, then by id."""
    keys = read_sort(sort)
    return _first(snapshot, rows, scores, keys, count) if count and len(rows) else np.empty(0, np.int32)


def _first(snapshot: Snapshot, rows: Ints, scores: Floats, keys: list[SortKey], count: int) -> Ints:
    if not keys:
        spend(5 * len(rows) + 300 * min(count, len(rows)))
        return snapshot.best(rows, scores, count)
    near, values = _leading(snapshot, rows, scores, keys[0], count)
    if len(near) > count + _FEW:
        # Rows ahead of the count-th are kept, and the later keys choose among those tied with it.
        spend(15 * len(near))
        kept = values < values.max()
        level = np.flatnonzero(~kept)
        tied, wanted = near.take(level), count - len(near) + len(level)
        kept[level[_first(snapshot, rows.take(tied), scores.take(tied), keys[1:], wanted)]] = True
        near, values = near[kept], values[kept]
    order = _first(snapshot, rows.take(near), scores.take(near), keys[1:], len(near))
    spend(150 * len(near))
    return near.take(order.take(values.take(order).argsort(kind="stable")[:count]))


def _leading(
    snapshot: Snapshot, rows: Ints, scores: Floats, key: SortKey, count: int
) -> tuple[Ints, NDArray[np.number]]:
    """Ascending indices of the rows that come no later than the count-th by one key, and their `standings`."""
    if (measures := _measures(snapshot, rows, scores, key)) is not None:
        spend(8 * len(rows))
        values = np.fmin(-measures if key.descending else measures, np.inf)  # NaN becomes infinity
        near = _lowest(values, count) if count < len(rows) else np.arange(len(rows))
        return near.astype(np.int32), values[near]
    if (field := field_of(snapshot, key.field)) is None:
        spend(2 * len(rows))
        return np.arange(len(rows), dtype=np.int32), np.zeros(len(rows), np.int32)
    ordered = collated(field) or field.packed
    spend(field.reading_time(len(rows), min(count * len(field.columns), len(rows))))
    return ranks.leading(ordered, frozen(rows), key.descending, count)


def _measures(snapshot: Snapshot, rows: Ints, scores: Floats, key: SortKey) -> NDArray[np.floating] | None:
    """What a key orders by, unless that is a field."""
    if key is _PINNED:
        return np.where(is_pinned(scores), scores, np.float32(0))
    if key.origin is None:
        return scores if key.field == SCORE else None
    return remoteness(snapshot, rows, key.origin)


def remoteness(snapshot: Snapshot, rows: Ints, origin: geo.Point) -> Doubles:
    """The squared chord from the origin to each of the ascending rows' points, on a unit sphere; NaN for no point."""
    spend(8 * len(rows))
    parts = [(geo.points_of(segment.batch.columns), local) for segment, local, _ in snapshot.by_segment(rows)]
    return np.concatenate([points.remoteness(local, origin) for points, local in parts])


def standings(snapshot: Snapshot, rows: Ints, scores: Floats, key: SortKey) -> NDArray[np.number]:
    """A number for each of the ascending rows: lower comes first, and a row with no value last."""
    return _leading(snapshot, rows, scores, key, len(rows))[1]


def value_groups(snapshot: Snapshot, rows: Ints, name: str) -> Ints:
    """A number for each of the ascending rows, equal where a filter finds their lowest values equal; -1 for none."""
    if not len(rows) or (field := field_of(snapshot, name)) is None:
        return np.full(len(rows), -1, np.int32)
    # The language's order matters only where a row has several values to choose from.
    packed, ordered = field.packed, collated(field) if field.widest > 1 else None
    spend(field.reading_time(len(rows), len(rows)))
    return ranks.groups(packed, ordered or packed, frozen(rows))


def _lowest(values: NDArray[np.number], count: int) -> Indices:
    """The indices of the values that are no higher than the count-th lowest."""
    # The count-th lowest of a sample is no lower than the true one, and one comparison then drops nearly all.
    sample = values[:: max(1, int((len(values) / count) ** 0.5))]
    near = np.flatnonzero(values <= np.partition(sample, count - 1)[count - 1])
    last = np.partition(values[near], count - 1)[count - 1]
    return np.asarray(near[values[near] <= last])


def read_sort(sort: Sequence[str]) -> list[SortKey]:
    """Raises `invalid_sort` for a malformed key."""
    spend(30 * sum(map(len, sort)))
    return [_PINNED if text is PINNED_FIRST else _read_key(text, number) for number, text in enumerate(sort, 1)]


def _read_key(text: str, number: int) -> SortKey:
    def error(offset: int, cause: str) -> InvalidInput:
        return InvalidInput(
            "invalid_sort", f"Invalid sort key {number}, {text[:200]!r}, at position {offset + 1}: {cause}."
        )

    name, colon, direction = text.rpartition(":")
    if not colon or direction.strip().lower() not in ("asc", "desc"):
        raise error(
            len(name) + 1 if colon else len(text),
            "expected a field and its direction, as in `year:desc` or `title:asc`",
        )
    descending = direction.strip().lower() == "desc"
    if name != geo.FIELD and not name.startswith("_geoPoint("):
        return SortKey(name, descending)
    point = _POINT.fullmatch(name)
    if not point or None in map(read_number, point.groups()):
        raise error(0, "expected the point to measure from, as in `_geoPoint(45.5, 9.2):asc`")
    try:
        return SortKey(geo.FIELD, descending, geo.Point(*map(float, point.groups())))
    except ValueError as cause:
        raise error(point.start(1), str(cause)) from None
