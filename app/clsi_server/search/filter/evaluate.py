"""Running a filter on a snapshot's columns."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from clsi_server.arrays import Ints, Mask
from clsi_server.budget import spend
from clsi_server.errors import InvalidInput
from clsi_server.index import sort_keys
from clsi_server.index.batch import Batch
from clsi_server.index.column import Column
from clsi_server.index.snapshot import Snapshot
from clsi_server.search.filter.conditions import AsWritten, Condition, Contains, Holds, Junction, Not, each_code
from clsi_server.search.filter.field_names import long_array_fields, mismatches, unknown_fields
from clsi_server.search.filter.fields import allowed_rows, cut_texts, long_array_rows
from clsi_server.search.filter.geo import Area
from clsi_server.search.filter.guards import Guard, flatten_condition, read_guard
from clsi_server.search.filter.parser import Filter, Parsed, parse
from clsi_server.search.filter.scans import meets, scan
from clsi_server.strings import Strings, locate

# How much a filter may read of documents whose texts are too long for their column.
MOST_REREAD_BYTES = 50_000_000


def passing(snapshot: Snapshot, source: Filter, visible: Mask | None = None) -> Mask:
    """The live, visible rows that pass, comparing texts as a search does, without regard to case."""
    return _passing(snapshot, parse(source).condition, allowed_rows(snapshot, visible))


def passing_with_warnings(snapshot: Snapshot, source: Filter, visible: Mask | None = None) -> tuple[Mask, list[str]]:
    parsed = parse(source)
    rows = _passing(snapshot, parsed.condition, allowed_rows(snapshot, visible))
    return rows, filter_warnings(snapshot, parsed, visible)


def filter_warnings(snapshot: Snapshot, parsed: Parsed, visible: Mask | None = None) -> list[str]:
    """Warnings of likely mistakes: a field that no visible document has, or a bound of another kind than its values."""
    warnings = unknown_fields(snapshot, parsed.fields, visible)
    conditions = flatten_condition(parsed.condition)
    compared = (leaf.field for leaf, _ in conditions if isinstance(leaf, Holds) and leaf.compares_values)
    warnings += long_array_fields(snapshot, compared, visible).values()
    return warnings + [mismatch.message for mismatch in mismatches(snapshot, parsed.bounds, visible)]


def guarded_rows(snapshot: Snapshot, guard: Guard) -> Mask:
    """The live rows that pass each of a guard's readings."""
    rows = snapshot.live
    for condition in guard.readings:
        rows = _passing(snapshot, condition, rows)
    return rows


def visible_rows(snapshot: Snapshot, confine: Filter | None) -> Mask | None:
    """The rows that a key confined by this filter may see, or None if it is not confined."""
    return None if confine is None else guarded_rows(snapshot, read_guard(confine))


def _passing(snapshot: Snapshot, condition: Condition | None, allowed: Mask) -> Mask:
    if condition is None:
        return allowed.copy()
    mask = _Run([segment.batch for segment in snapshot.segments], allowed).rows(condition)
    mask &= allowed
    return mask


@dataclass(slots=True)
class _Run:
    batches: list[Batch]
    allowed: Mask
    reread: int = 0

    def rows(self, condition: Condition, negated: bool = False) -> Mask:
        """A new mask over the snapshot. What it says of rows that are not allowed is arbitrary."""
        spend(len(self.allowed) // 4 + 10_000 * len(self.batches))
        match condition:
            case Holds():
                return self._holding(condition, negated)
            case Junction():
                mask = self.rows(condition.conditions[0], negated)
                combine = np.logical_and if condition.every else np.logical_or
                for other in condition.conditions[1:]:
                    combine(mask, self.rows(other, negated), out=mask)
                return mask
            case Not():
                return ~self.rows(condition.condition, not negated)
            case Contains() | AsWritten():
                return self._scanning(condition)
            case Area():
                return np.concatenate([condition.rows(batch.columns) for batch in self.batches])

    def _columns(self, name: str) -> Iterator[tuple[Batch, Column, slice]]:
        start = 0
        for batch in self.batches:
            if (column := batch.columns.get(name)) is not None:
                yield batch, column, slice(start, start + column.size)
            start += batch.columns.size

    def _holding(self, condition: Holds, negated: bool) -> Mask:
        mask = np.zeros(len(self.allowed), np.bool_)
        for _, column, rows in self._columns(condition.field):
            if negated and condition.compares_values:
                # A long array might hold the value, so it passes neither the comparison nor its negation.
                mask[rows][long_array_rows(column)] = True
            if condition.spans is not None:
                column.mark(column.locate(condition.spans), mask[rows])
            if condition.numeric is not None and len(column.numeric_texts[1]):
                column.mark(each_code(_spelling_numbers(column, condition.numeric)), mask[rows])
            if condition.spelt is not None:
                column.mark_spelt(*condition.spelt, mask[rows])
        return mask

    def _scanning(self, condition: Contains | AsWritten) -> Mask:
        mask = np.zeros(len(self.allowed), np.bool_)
        for batch, column, rows in self._columns(condition.field):
            unsure = scan(column, condition, mask[rows])
            spend(column.size)
            unread = np.flatnonzero(unsure & self.allowed[rows] & ~mask[rows])
            spend(10 * len(unread))
            self._charge(int(batch.bodies.sizes[unread].sum()), condition.field)
            for row in unread.tolist():
                texts = cut_texts(batch.bodies.view(row), condition.field)
                mask[rows.start + row] = any(meets(text, condition) for text in texts)
        return mask

    def _charge(self, size: int, field: str) -> None:
        self.reread += size
        if self.reread > MOST_REREAD_BYTES:
            raise InvalidInput(
                "invalid_filter",
                f"Invalid filter: the field {field[:200]!r} has too many texts of more than {sort_keys.LONGEST_WHOLE} "
                'characters to look inside them all. Search them with a "quoted phrase" in q instead.',
            )


def _spelling_numbers(column: Column, spans: Strings) -> Ints:
    numbers, codes = column.numeric_texts
    spend(500 * len(spans))
    bounds = locate(numbers.data, numbers.offsets, spans.data, spans.offsets, False).tolist()
    parts = [codes[start:end] for start, end in zip(bounds[::2], bounds[1::2], strict=True)]
    spend(10 * sum(map(len, parts)))
    return np.concatenate(parts)
