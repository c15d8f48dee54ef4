"""Counting the values of fields among a search's matches."""

import re
from functools import lru_cache
from itertools import pairwise
from typing import Any, cast

import msgspec
import numpy as np

from clsi_server.arrays import Ints, Mask, frozen
from clsi_server.budget import add_to_answer, spend
from clsi_server.index import sort_keys
from clsi_server.index.column import NO_INTS
from clsi_server.index.snapshot import Snapshot
from clsi_server.responses import Facet, FacetRange, FacetValue
from clsi_server.search.facet_request import Edge
from clsi_server.search.filter.fields import Field, cut_texts, field_of
from clsi_server.search.request import Options
from clsi_server.search.results.collation import collated
from clsi_server.search.results.facet_kernels import beginning_with, count_between, count_groups
from clsi_server.search.results.narrowing import Narrowing, holding_any, range_span
from clsi_server.search.results.sorting import value_groups
from clsi_server.search.results.tally import CODE, COUNT, ROW, SEGMENT, as_json, as_numbers, tally
from clsi_server.strings import Strings

_ACCENTS = re.compile("[\u0300-\u036f]")
_START_OF_NUMBER = re.compile(r"-?[\d.]*", re.ASCII)
_DECODED_AT_ONCE = 5000


def count_facets(snapshot: Snapshot, rows: Ints, request: Options, narrowing: Narrowing | None) -> dict[str, Facet]:
    """The facets of a match set, before `distinct` and `facet_filters`. Each count is the total of a click on it."""
    rows, facets = frozen(rows), {}
    groups = _groups(snapshot, rows, request.distinct) if request.distinct else None
    queries, ranges = request.facet_query or {}, request.facet_ranges or {}
    for name in dict.fromkeys(request.faceted or ()):
        own_rows, own_groups = rows, groups
        if narrowing:
            indices, own_rows = narrowing.without(name)
            own_groups = None if groups is None else groups.take(indices)
        facets[name] = _facet(snapshot, own_rows, own_groups, name, request.facet_limit, queries.get(name, ""))
        if name in ranges:
            facets[name].ranges = _ranges(snapshot, own_rows, own_groups, name, ranges[name])
    return facets


def _groups(snapshot: Snapshot, rows: Ints, name: str) -> Ints:
    """A number for each row, which it shares with the rows that `distinct` would make one hit with it."""
    groups = value_groups(snapshot, rows, name)
    spend(10 * len(rows))
    alone, first = groups < 0, groups.max(initial=-1) + 1
    groups[alone] = np.arange(first, first + np.count_nonzero(alone))
    return groups


def _facet(snapshot: Snapshot, rows: Ints, groups: Ints | None, name: str, limit: int, query: str) -> Facet:
    """The `limit` commonest values among the rows, ties in sort order, and their range of numbers."""
    if not len(rows) or (field := field_of(snapshot, name)) is None:
        return Facet([], False)
    packed, ordered, labelled = field.packed, collated(field), field.labelled
    reading, counts = field.reading_time(len(rows), len(rows)), NO_INTS
    if groups is not None:
        spend(2 * reading + 5 * int(groups.max()))
        counts = count_groups(packed, rows, groups)
    prefix = query and _ACCENTS.sub("", sort_keys.fold(query.lstrip()))
    spend(reading + (100 if labelled else 500) * min(limit, field.values))
    lines, shown, count = tally(packed, ordered, rows, field.values if prefix else limit, counts)
    ends = _values(snapshot, field, name, lines[shown:]) if shown < len(lines) else ()
    if prefix:
        lines = lines[:shown][_beginning_with(snapshot, field, name, lines[:shown], prefix)]
        shown, count = min(len(lines), limit), len(lines)
    # Encoded here, a facet at a time: a hundred long lists in one call would hold the GIL for too long.
    if labelled is not None:
        encoded = as_json(labelled, lines, shown).tobytes()
    else:
        values = _values(snapshot, field, name, lines[:shown])
        encoded = msgspec.json.encode(list(map(FacetValue, values, lines[:shown, COUNT].tolist())))
    add_to_answer(len(encoded))
    return Facet(cast(list[FacetValue], msgspec.Raw(encoded)), count > limit, *ends)


def _beginning_with(snapshot: Snapshot, field: Field, name: str, lines: Ints, prefix: str) -> Mask:
    """Which lines of a tally have a value that begins with the folded prefix, at any word."""
    size = min(sum(len(column.data) for column in field.columns), len(lines) * 4 * sort_keys.LONGEST_WHOLE)
    spend(5 * len(lines) * len(field.columns) + size * (3 + len(prefix) // 2))
    segments, codes = lines[:, SEGMENT].copy(), lines[:, CODE].copy()
    found = beginning_with(field.packed, segments, codes, np.frombuffer(prefix.encode(), np.uint8))
    if field.has_numbers and _START_OF_NUMBER.fullmatch(prefix):
        numbers = np.flatnonzero(codes < np.array([column.first_text for column in field.columns])[segments])
        for start in range(0, len(numbers), _DECODED_AT_ONCE):
            spend(2000 * min(len(numbers), _DECODED_AT_ONCE))
            some = numbers[start : start + _DECODED_AT_ONCE]
            found[some] = [str(value).startswith(prefix) for value in _values(snapshot, field, name, lines[some])]
    return found


def _ranges(snapshot: Snapshot, rows: Ints, groups: Ints | None, name: str, edges: list[Edge]) -> list[FacetRange]:
    bounds, field = list(pairwise([None, *edges, None])), field_of(snapshot, name)
    if field is not None and groups is None and not field.has_numeric_texts:
        packed, keys = field.packed, _keys_around(tuple(bounds))
        spend(field.reading_time(len(rows), 0) * (1 + len(bounds) // 32))
        counts = count_between(packed, keys.data, keys.offsets, rows).tolist()
    else:
        counts = [_count(holding_any(snapshot, rows, name, [{"min": a, "below": b}]), groups) for a, b in bounds]
    return [FacetRange(low, high, count) for (low, high), count in zip(bounds, counts, strict=True)]


@lru_cache(maxsize=64)
def _keys_around(ranges: tuple[tuple[Edge | None, Edge | None], ...]) -> Strings:
    """Where each range starts, and where the last ends. A page asks for the same ranges with every search."""
    spend(10_000 * len(ranges))
    spans = [span for low, high in ranges if (span := range_span({"min": low, "below": high}))]
    return Strings.of_bytes([*(start for start, _ in spans), spans[-1][1]])


def _count(held: Mask, groups: Ints | None) -> int:
    if groups is None:
        return int(np.count_nonzero(held))
    spend(20 * len(held) + 3 * int(groups.max(initial=0)))
    return int(np.count_nonzero(np.bincount(groups[held])))


def _values(snapshot: Snapshot, field: Field, name: str, lines: Ints) -> list[Any]:
    """The value of each line of a tally, as the first matching document wrote it."""
    if len(numbers := as_numbers(field.packed, lines)) == len(lines):
        return [int(number) if number.is_integer() else number for number in numbers.tolist()]
    values = np.empty(len(lines), object)
    for segment in set(lines[:, SEGMENT].tolist()):
        own = lines[:, SEGMENT] == segment
        column, codes = field.columns[segment], lines[own, CODE]
        decoded = column.decoded(codes)
        if cut := [at for at, value in enumerate(decoded) if value is None]:
            bodies = map(snapshot.body, set(lines[own, ROW][cut].tolist()))
            texts = {sort_keys.cut_key(text): text for body in bodies for text in cut_texts(body, name)}
            for at in cut:
                decoded[at] = texts[column.key(codes[at])]
        values[own] = np.array(decoded, object)
    return list(values)
