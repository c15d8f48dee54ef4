"""Running a filter on a snapshot's columns."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from clsi.compiled import kernel
from clsi_server.arrays import Bytes, Ints, Mask, Offsets
from clsi_server.errors import InvalidInput
from clsi_server.index import keys
from clsi_server.index.batch import Batch
from clsi_server.index.column import Column
from clsi_server.index.snapshot import Snapshot
from clsi_server.index.tables import merge_sorted
from clsi_server.search.fields import allowed_rows, commonest_fields, cut_texts, has_entries, require_fields
from clsi_server.search.filter_bounds import require_comparable
from clsi_server.search.filter_conditions import Condition, Contains, Holds, Junction, Not, Span, each_code
from clsi_server.search.filter_syntax import Filter, parse
from clsi_server.search.geo import Area
from clsi_server.strings import Strings

# How much a filter may read of documents whose texts are too long for their column.
MOST_REREAD_BYTES = 50_000_000


def passing(
    snapshot: Snapshot, source: Filter, visible: Mask | None = None, *, max_fields: int = 1000, strict: bool = True
) -> Mask:
    """The live, visible rows that pass. Unless `strict`, a filter may name any field, even one that no row has."""
    condition, fields, bounds = parse(source)
    allowed = allowed_rows(snapshot, visible)
    if condition is None:
        return allowed.copy()
    if strict:
        require_fields(snapshot, dict.fromkeys(fields), visible, "filter")
        _require_filterable(snapshot, fields, visible, max_fields)
        require_comparable(snapshot, bounds, allowed)
    batches = [segment.batch for segment in snapshot.segments]
    mask = _Run(batches, allowed).rows(condition)
    mask &= allowed
    return mask


def visible_rows(snapshot: Snapshot, confine: Filter | None) -> Mask | None:
    """What a key with this filter may see. An error about an unknown field would tell it which fields others have."""
    return None if confine is None else passing(snapshot, confine, strict=False)


def _require_filterable(snapshot: Snapshot, fields: list[str], visible: Mask | None, most: int) -> None:
    tables = [segment.batch.columns.names for segment in snapshot.segments]
    if sum(map(len, tables)) <= most or len(merge_sorted(tables)[0]) <= most:
        return
    # Ranking the fields reads every value. But no more than `most` fields can each have such a share of them all.
    share = sum(len(segment.batch.columns.rows) for segment in snapshot.segments) // most + 1
    doubtful = [name for name in dict.fromkeys(fields) if not has_entries(snapshot, name, visible, share)]
    further = set(commonest_fields(snapshot, visible)[most:]) if doubtful else set()
    for name in doubtful:
        if name in further:
            raise InvalidInput(
                "invalid_filter",
                f"Invalid filter: only the {most} fields with the most values can be filtered, and {name[:200]!r} is "
                "not among them. Raise the setting `filterable_fields`, or keep such names as values of one field.",
            )


@dataclass(slots=True)
class _Run:
    batches: list[Batch]
    allowed: Mask
    reread: int = 0

    def rows(self, condition: Condition) -> Mask:
        """A new mask over the snapshot. What it says of rows that are not allowed is arbitrary."""
        match condition:
            case Holds():
                return self._holding(condition)
            case Junction():
                mask = self.rows(condition.conditions[0])
                combine = np.logical_and if condition.every else np.logical_or
                for other in condition.conditions[1:]:
                    combine(mask, self.rows(other), out=mask)
                return mask
            case Not():
                return ~self.rows(condition.condition)
            case Contains():
                return self._containing(condition)
            case Area():
                return np.concatenate([condition.rows(batch.columns) for batch in self.batches])

    def _columns(self, name: str) -> Iterator[tuple[Batch, Column, slice]]:
        start = 0
        for batch in self.batches:
            if (column := batch.columns.get(name)) is not None:
                yield batch, column, slice(start, start + column.size)
            start += batch.columns.size

    def _holding(self, condition: Holds) -> Mask:
        mask = np.zeros(len(self.allowed), np.bool_)
        bounds = Strings.of_bytes(_bounds(condition.spans))
        for _, column, rows in self._columns(condition.field):
            column.mark(column.locate(bounds), mask[rows])
            if condition.numeric and len(column.numeric_texts[1]):
                column.mark(each_code(_spelling_numbers(column, condition.numeric)), mask[rows])
        return mask

    def _containing(self, condition: Contains) -> Mask:
        mask = np.zeros(len(self.allowed), np.bool_)
        for batch, column, rows in self._columns(condition.field):
            found, undecided = _search_keys(column, condition)
            column.mark(each_code(found), mask[rows])
            if not len(undecided):
                continue
            unsure = np.zeros(column.size, np.bool_)
            column.mark(each_code(undecided), unsure)
            unread = np.flatnonzero(unsure & self.allowed[rows] & ~mask[rows])
            self._charge(int((batch.bodies.offsets[unread + 1] - batch.bodies.offsets[unread]).sum()), condition)
            mask[rows][unread] = [_in_cut_text(batch.bodies.view(row), condition) for row in unread.tolist()]
        return mask

    def _charge(self, size: int, condition: Contains) -> None:
        self.reread += size
        if self.reread > MOST_REREAD_BYTES:
            raise InvalidInput(
                "invalid_filter",
                f"Invalid filter: the field {condition.field!r} has too many texts of more than {keys.LONGEST_WHOLE} "
                'characters to look inside them all. Search them with a "quoted phrase" in q instead.',
            )


def _bounds(spans: list[Span]) -> list[bytes]:
    """The spans' starts and ends in order, those that overlap being joined so that no entry is read twice."""
    bounds: list[bytes] = []
    for start, end in sorted(spans):
        if bounds and start <= bounds[-1]:
            bounds[-1] = max(bounds[-1], end)
        else:
            bounds += start, end
    return bounds


def _spelling_numbers(column: Column, spans: list[Span]) -> Ints:
    numbers, codes = column.numeric_texts
    places = [bisect_left(range(len(codes)), key, key=lambda i: bytes(numbers.view(i))) for key in _bounds(spans)]
    return np.concatenate([codes[start:end] for start, end in zip(places[::2], places[1::2], strict=True)])


def _search_keys(column: Column, condition: Contains) -> tuple[Ints, Ints]:
    """The codes of the whole texts that meet the condition, and of the cut texts that might."""
    text = condition.text.encode()
    start = keys.TEXT + (condition.text[: keys.KEPT_OF_CUT].encode() if condition.at_start else b"")
    first, last = column.locate(Strings.of_bytes([start, start + keys.LAST]))
    texts = column.keys_of(slice(first, last))
    cut = keys.are_cut(texts)
    found = _find(texts.data, texts.offsets, np.frombuffer(text, np.uint8), condition.at_start)
    codes = np.arange(first, last, dtype=np.int32)
    return codes[found & ~cut], codes[cut]


def _in_cut_text(body: memoryview, condition: Contains) -> bool:
    texts = (keys.fold(text.strip()) for text in cut_texts(body, condition.field))
    return any(text.startswith(condition.text) if condition.at_start else condition.text in text for text in texts)


@kernel
def _find(data: Bytes, offsets: Offsets, text: Bytes, at_start: bool) -> Mask:
    """Which keys hold the text after their first byte, which is their kind."""
    found = np.zeros(len(offsets) - 1, np.bool_)
    for i in range(len(found)):
        key = data[offsets[i] + 1 : offsets[i + 1]]
        starts = len(key) - len(text) + 1
        for start in range(min(starts, 1) if at_start else starts):
            matched = 0
            while matched < len(text) and key[np.uint64(start + matched)] == text[np.uint64(matched)]:
                matched += 1
            if matched == len(text):
                found[i] = True
                break
    return found
