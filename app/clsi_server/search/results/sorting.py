"""Ordering matches by fields and by distance."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clsi_server.arrays import Floats, Ints
from clsi_server.budget import spend
from clsi_server.errors import InvalidInput
from clsi_server.index.column import Column
from clsi_server.index.snapshot import Snapshot
from clsi_server.index.sort_keys import read_number
from clsi_server.search.filter import geo
from clsi_server.search.filter.fields import common_ranks
from clsi_server.search.results.collation import collated, needs_collating

# A segment with fewer matches than this is not worth narrowing before the final sort.
_FEW = 64

_POINT = re.compile(r"_geoPoint\(\s*+([^\s,]*+)\s*+,\s*+([^\s,)]*+)\s*+\)")

Indices = NDArray[np.intp]


class SortKey(NamedTuple):
    field: str
    descending: bool
    origin: geo.Point | None = None  # where distances are measured from


class _Part(NamedTuple):
    """Those of some rows that lie in one segment, with its column of a field."""

    column: Column
    rows: Ints  # numbered within the segment
    where: slice  # among all the rows


def first_sorted(snapshot: Snapshot, rows: Ints, scores: Floats, sort: Sequence[str], count: int) -> Indices:
    """Indices of the first `count` rows by the sort's keys, then by score, then by id."""
    keys = read_sort(sort)
    if not count or not len(rows):
        return np.empty(0, np.intp)
    parts = [part for _, _, part in snapshot.by_segment(rows)]
    chosen = np.concatenate(
        [part.start + _contenders(snapshot, rows[part], scores[part], keys, count) for part in parts]
    )
    spend(len(chosen) * (300 + 150 * len(keys)))
    order = snapshot.best(rows[chosen], scores[chosen], len(chosen))
    by_keys = np.lexsort([standings(snapshot, rows[chosen], key)[order] for key in reversed(keys)])
    return chosen[order[by_keys[:count]]]


def standings(snapshot: Snapshot, rows: Ints, key: SortKey) -> NDArray[np.number]:
    """A number for each of the ascending rows: lower comes first, and a row with no value last."""
    spend(len(rows) * (2 if key.origin is None else 8))
    if key.origin is not None:
        parts = [(geo.points_of(segment.batch.columns), local) for segment, local, _ in snapshot.by_segment(rows)]
        remoteness = np.concatenate([points.remoteness(local, key.origin) for points, local in parts])
        return np.asarray(np.fmin(-remoteness if key.descending else remoteness, np.inf))  # NaN becomes infinity
    ranks = _value_ranks(snapshot, rows, key.field, highest=key.descending)
    return -ranks if key.descending else ranks.view(np.uint32)  # either way, -1 becomes the largest


def value_groups(snapshot: Snapshot, rows: Ints, name: str) -> Ints:
    """A number for each of the ascending rows, equal where a filter finds their lowest values equal; -1 for none."""
    language = snapshot.model.lexicon.analyser.language
    parts = _parts(snapshot, rows, name)
    coded = []
    for column, local, _ in parts:
        if column.is_multivalued and needs_collating([column], language):
            ordered = collated(column, language)
            codes = ordered.column.extreme_codes(local, highest=False)
            spend(10 * len(codes))
            coded.append((column, np.where(codes < 0, codes, ordered.originals[codes])))
        else:
            coded.append((column, column.extreme_codes(local, highest=False)))
    return _ranks(coded, parts, len(rows))


def _value_ranks(snapshot: Snapshot, rows: Ints, name: str, highest: bool) -> Ints:
    """The rank in sort order of each of the ascending rows' lowest or highest value; -1 for a row that has none."""
    language = snapshot.model.lexicon.analyser.language
    parts = _parts(snapshot, rows, name)
    columns = [part.column for part in parts]
    if needs_collating(columns, language):
        columns = [collated(column, language).column for column in columns]
    coded = [(column, column.extreme_codes(part.rows, highest)) for column, part in zip(columns, parts, strict=True)]
    return _ranks(coded, parts, len(rows))


def _parts(snapshot: Snapshot, rows: Ints, name: str) -> list[_Part]:
    return [
        _Part(column, local, where)
        for segment, local, where in snapshot.by_segment(rows)
        if (column := segment.batch.columns.get(name)) is not None
    ]


def _ranks(coded: list[tuple[Column, Ints]], parts: list[_Part], size: int) -> Ints:
    """Each part's codes as ranks that compare across the parts, in one array. Rows outside every part get -1."""
    if len(coded) == 1 and len(coded[0][1]) == size:
        return coded[0][1]
    ranks = np.full(size, -1, np.int32)
    for part, own in zip(parts, common_ranks(coded) if coded else [], strict=True):
        ranks[part.where] = own
    return ranks


def _contenders(snapshot: Snapshot, rows: Ints, scores: Floats, keys: list[SortKey], count: int) -> Indices:
    """Ascending indices of a few of one segment's rows, among which are its first `count`.

    For each key in turn, rows strictly ahead of the count-th are kept, and those tied with it go on to the next key.
    """
    settled: list[Indices] = []
    tied: Indices | None = None  # every row
    for key in [*keys, None]:
        if len(rows) <= max(count, _FEW):
            break
        values = -scores if key is None else standings(snapshot, rows, key)
        spend(8 * len(rows))
        near, last = _lowest(values, count)
        clear = values[near] < last
        ahead, level = near[clear], near[~clear]
        count -= len(ahead)
        if key is None:
            level = level[:count]  # a segment's rows are in id order
        settled.append(ahead if tied is None else tied[ahead])
        tied, rows, scores = level if tied is None else tied[level], rows[level], scores[level]
    return np.arange(len(rows)) if tied is None else np.sort(np.concatenate([*settled, tied]))


def _lowest(values: NDArray[np.number], count: int) -> tuple[Indices, np.number]:
    """The count-th lowest value, and the indices of all that are no higher."""
    # The count-th lowest of a sample is no lower than the true one, and one comparison then drops nearly all.
    sample = values[:: max(1, int((len(values) / count) ** 0.5))]
    near = np.flatnonzero(values <= np.partition(sample, count - 1)[count - 1])
    last = np.partition(values[near], count - 1)[count - 1]
    return near[values[near] <= last], last


def read_sort(sort: Sequence[str]) -> list[SortKey]:
    """Raises `invalid_sort` for a malformed key."""
    spend(30 * sum(map(len, sort)))
    return [_read_key(text, number) for number, text in enumerate(sort, 1)]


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
