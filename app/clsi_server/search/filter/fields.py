"""A field across the segments of a snapshot: its columns, and whether it exists."""

from collections.abc import Callable
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import msgspec
import numpy as np

from clsi_server.arrays import Ints, Mask, frozen
from clsi_server.budget import spend
from clsi_server.index import column_kernels
from clsi_server.index.column import NO_COLUMN, Column, marking_time
from clsi_server.index.column_kernels import PackedColumn, PackedField, pack_field
from clsi_server.index.flatten import flatten
from clsi_server.index.snapshot import Snapshot
from clsi_server.index.sort_keys import LONGEST_WHOLE
from clsi_server.lazy import lazy
from clsi_server.strings import Strings

_MEMBERS = msgspec.json.Decoder(dict[str, msgspec.Raw])
# A long name is shortened in the paths of the fields within it, but never to fewer characters than this.
_KEPT_OF_PARENT = 100


@dataclass(frozen=True, eq=False)
class Field:
    """It only gathers what the columns derive and keep, so a new snapshot pays little for the segments it shares."""

    columns: list[Column]  # of each segment; `NO_COLUMN` where it lacks the field
    starts: list[int]  # each segment's first row, and then the number of rows
    language: str

    @lazy
    def held(self) -> list[tuple[int, Column, slice]]:
        """The number, the column and the rows of each segment that has the field."""
        spans = map(slice, self.starts, self.starts[1:])
        return [each for each in zip(range(len(self.columns)), self.columns, spans, strict=True) if each[1].size]

    @lazy
    def packed(self) -> PackedField:
        return self.pack(lambda column: column.packed)

    def pack(self, packed: Callable[[Column], PackedColumn]) -> PackedField:
        spend(5000 * len(self.columns))
        return pack_field(list(map(packed, self.columns)), frozen(np.array(self.starts, np.int32)))

    @lazy
    def labelled(self) -> PackedField | None:
        """Packed with the values' JSON, if every column has that."""
        if any(column.labelled is None for column in self.columns):
            return None
        return self.pack(lambda column: column.labelled or column.packed)

    @lazy
    def has_numbers(self) -> bool:
        return any(column.first_scalar < column.first_text for column in self.columns)

    @lazy
    def has_numeric_texts(self) -> bool:
        return any(len(column.numeric_texts[1]) for column in self.columns)

    @lazy
    def has_long_arrays(self) -> bool:
        return any(len(column.long_array_rows) for column in self.columns)

    @lazy
    def values(self) -> int:
        """How many codes the columns have between them."""
        return sum(column.count for column in self.columns)

    @lazy
    def entries(self) -> int:
        """Of the columns that do not keep just one code for each row."""
        return sum(len(column.rows) for column in self.columns)

    @lazy
    def widest(self) -> int:
        """The most entries that a row has."""
        return max(column.widest for column in self.columns)

    def reading_time(self, rows: int, ranked: int) -> int:
        """The most nanoseconds to read the values of so many rows, and to rank those of `ranked` of them."""
        entries = min(rows * self.widest, self.entries)
        return 8 * rows + 40 * entries + 150 * min(ranked + entries, self.values) + 2000 * len(self.columns)

    def narrow(self, spans: Strings, mask: Mask) -> None:
        """Clear in `mask` the rows with no value in any of the spans of keys, given by their starts and ends."""
        packed, bounds, entries = self.packed, len(spans), self.entries
        spend(200 * bounds * len(self.columns) + marking_time(bounds, len(mask) + entries, entries))
        column_kernels.narrow(packed, spans.data, spans.offsets, mask)


@dataclass(slots=True)
class Known:
    """What has been worked out about a snapshot. Only fields that exist are noted, so requests cannot swell it."""

    fields: dict[str, Field] = field(default_factory=dict)
    # A field, and what a live document has in it: `anything`, a `scalar`, or a value of one kind.
    held: set[tuple[str, str]] = field(default_factory=set)


_KNOWN: WeakKeyDictionary[Snapshot, Known] = WeakKeyDictionary()


def known(snapshot: Snapshot) -> Known:
    return _KNOWN.get(snapshot) or _KNOWN.setdefault(snapshot, Known())


def field_of(snapshot: Snapshot, name: str) -> Field | None:
    """None if no row has the field, live or not."""
    fields = known(snapshot).fields
    if (found := fields.get(name)) is None:
        spend(5000 * len(snapshot.segments))
        columns = [segment.batch.columns.get(name) or NO_COLUMN for segment in snapshot.segments]
        if any(column.size for column in columns):
            language = snapshot.model.lexicon.analyser.language
            found = fields[name] = Field(columns, [*snapshot.starts, snapshot.size], language)
    return found


def allowed_rows(snapshot: Snapshot, visible: Mask | None, rows: int | slice | Ints = slice(None)) -> Mask:
    return snapshot.live[rows] if visible is None else snapshot.live[rows] & visible[rows]


def has_entries(snapshot: Snapshot, name: str, visible: Mask | None, scalars: bool = False) -> bool:
    """Whether a live, visible document has the field, or with `scalars` a number or text in it."""
    held, fact = known(snapshot).held, (name, "scalar" if scalars else "anything")
    if visible is None and fact in held:
        return True
    if scalars:
        columns = found.held if (found := field_of(snapshot, name)) else []
        has = any(extent(snapshot, column, rows, visible) for _, column, rows in columns)
    else:
        spend(10_000 * len(snapshot.segments))
        has = any(
            segment.batch.columns.has(name, allowed_rows(snapshot, visible, slice(start, start + len(segment))))
            for start, segment in zip(snapshot.starts, snapshot.segments, strict=True)
        )
    if has:
        held.add(fact)
    return has


def extent(snapshot: Snapshot, column: Column, rows: slice, visible: Mask | None) -> tuple[int, ...]:
    """The lowest and highest code of a number or text that a segment's live, visible rows hold, if they hold any."""
    if not column.extreme_rows:
        return ()
    if all(allowed_rows(snapshot, visible, rows.start + row) for row in column.extreme_rows):
        return column.first_scalar, column.count - 1
    return column.extent(allowed_rows(snapshot, visible, rows))


def cut_texts(body: memoryview, name: str) -> list[str]:
    """The texts of a document's field that are too long for a column to keep whole."""
    spend(5000 + 30 * len(body))
    # Decoding holds the GIL, so only the members that can lead to the field are decoded.
    members = _MEMBERS.decode(body).items()
    leading = {key: msgspec.json.decode(raw) for key, raw in members if name.startswith(key[:_KEPT_OF_PARENT])}
    values = flatten([leading])[name].values
    return [value for value in values if isinstance(value, str) and len(value) > LONGEST_WHOLE]
