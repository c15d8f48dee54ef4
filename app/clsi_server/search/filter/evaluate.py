"""Running a filter on a snapshot's columns."""

from dataclasses import dataclass

import numpy as np

from clsi_server.arrays import Ints, Mask
from clsi_server.budget import spend
from clsi_server.errors import InvalidInput
from clsi_server.index import sort_keys
from clsi_server.index.column import Column
from clsi_server.index.snapshot import Snapshot
from clsi_server.search.filter.conditions import AsWritten, Condition, Contains, Holds, Junction, Not, each_code
from clsi_server.search.filter.field_names import long_array_fields, mismatches, unknown_fields
from clsi_server.search.filter.fields import Field, allowed_rows, cut_texts, field_of
from clsi_server.search.filter.geo import Area
from clsi_server.search.filter.guards import Guard, read_guard
from clsi_server.search.filter.parser import Filter, Parsed, parse
from clsi_server.search.filter.scans import meets, scan
from clsi_server.strings import Strings, locate

# How much a filter may read of documents whose texts are too long for their column.
MOST_REREAD_BYTES = 50_000_000


def passing_with_warnings(snapshot: Snapshot, source: Filter, visible: Mask | None = None) -> tuple[Mask, list[str]]:
    """The live, visible rows that pass, comparing texts as a search does, without regard to case."""
    parsed = parse(source)
    rows = meeting(snapshot, parsed.condition, allowed_rows(snapshot, visible))
    return rows, filter_warnings(snapshot, parsed, visible)


def filter_warnings(snapshot: Snapshot, parsed: Parsed, visible: Mask | None = None) -> list[str]:
    """Warnings of likely mistakes: a field that no visible document has, or a bound of another kind than its values."""
    warnings = unknown_fields(snapshot, parsed.fields, visible)
    warnings += long_array_fields(snapshot, parsed.compared, visible).values()
    return warnings + [mismatch.message for mismatch in mismatches(snapshot, parsed.bounds, visible)]


def guarded_rows(snapshot: Snapshot, guard: Guard) -> Mask:
    """The live rows that pass each of a guard's readings."""
    rows = snapshot.live
    for condition in guard.readings:
        rows = meeting(snapshot, condition, rows)
    return rows


def visible_rows(snapshot: Snapshot, confine: Filter | None) -> Mask | None:
    """The rows that a key confined by this filter may see, or None if it is not confined."""
    return None if confine is None else guarded_rows(snapshot, read_guard(confine))


def meeting(snapshot: Snapshot, condition: Condition | None, allowed: Mask) -> Mask:
    """The allowed rows that meet the condition."""
    spend(len(allowed) // 8)
    mask = allowed.copy()
    if condition is not None:
        _Run(snapshot, allowed).narrow(condition, mask, negated=False)
    return mask


@dataclass(slots=True)
class _Run:
    snapshot: Snapshot
    allowed: Mask
    reread: int = 0

    def narrow(self, condition: Condition, mask: Mask, negated: bool) -> None:
        """Clear in `mask` the rows that fail. It has only allowed rows."""
        match condition:
            case Holds():
                self._holding(condition, mask, negated)
            case Junction() if condition.every:
                for each in condition.conditions:
                    self.narrow(each, mask, negated)
            case Junction():
                passed = self._narrowed(condition.conditions[0], mask, negated)
                for other in condition.conditions[1:]:
                    passed |= self._narrowed(other, mask, negated)
                mask &= passed
            case Not():
                mask ^= self._narrowed(condition.condition, mask, not negated)
            case Contains() | AsWritten():
                mask &= self._scanning(condition)
            case Area():
                mask &= np.concatenate([condition.rows(each.batch.columns) for each in self.snapshot.segments])

    def _narrowed(self, condition: Condition, mask: Mask, negated: bool) -> Mask:
        spend(len(mask) // 4)
        mask = mask.copy()
        self.narrow(condition, mask, negated)
        return mask

    def _holding(self, condition: Holds, mask: Mask, negated: bool) -> None:
        if (field := field_of(self.snapshot, condition.field)) is None:
            mask.fill(False)
            return
        if (others := _beyond_spans(field, condition, negated)) is not None:
            others &= mask
        if condition.spans is None:
            mask.fill(False)
        else:
            field.narrow(condition.spans, mask)
        if others is not None:
            mask |= others

    def _scanning(self, condition: Contains | AsWritten) -> Mask:
        spend(len(self.allowed) // 4)
        mask = np.zeros(len(self.allowed), np.bool_)
        field = field_of(self.snapshot, condition.field)
        for segment, column, rows in field.held if field else ():
            batch = self.snapshot.segments[segment].batch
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


def _beyond_spans(field: Field, condition: Holds, negated: bool) -> Mask | None:
    """The rows that hold a value for another reason than its key being in a span. None if there can be none."""
    # A long array might hold the value, so it passes neither the comparison nor its negation.
    long_arrays = negated and condition.compares_values and field.has_long_arrays
    numeric = condition.numeric if condition.numeric is not None and field.has_numeric_texts else None
    if not long_arrays and numeric is None and condition.spelt is None:
        return None
    spend(field.starts[-1] // 4 + 10_000 * len(field.held))
    mask = np.zeros(field.starts[-1], np.bool_)
    for _, column, rows in field.held:
        if long_arrays:
            spend(8 * len(column.long_array_rows))
            mask[rows][column.long_array_rows] = True
        if numeric is not None and len(column.numeric_texts[1]):
            column.mark(each_code(_spelling_numbers(column, numeric)), mask[rows])
        if condition.spelt is not None:
            column.mark_spelt(*condition.spelt, mask[rows])
    return mask


def _spelling_numbers(column: Column, spans: Strings) -> Ints:
    numbers, codes = column.numeric_texts
    spend(500 * len(spans))
    bounds = locate(numbers.data, numbers.offsets, spans.data, spans.offsets, False).tolist()
    parts = [codes[start:end] for start, end in zip(bounds[::2], bounds[1::2], strict=True)]
    spend(10 * sum(map(len, parts)))
    return np.concatenate(parts)
