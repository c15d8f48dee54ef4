"""One field of a batch: which rows have a value, and which values a row has."""

from dataclasses import dataclass

import msgspec
import numpy as np

from clsi.kernels.compiled import kernel
from clsi_server.arrays import Bytes, Doubles, Ints, Mask, frozen, narrowed
from clsi_server.budget import spend
from clsi_server.index import column_kernels, sort_keys
from clsi_server.index.cells import in_key_order, split
from clsi_server.index.column_kernels import COMPARISONS_A_LOOKUP, Codes, PackedColumn, pack_column
from clsi_server.index.counting_sort import run_offsets, stable_order
from clsi_server.index.sort_keys import LONG_ARRAY, NUMBER, TEXT, Scalar
from clsi_server.index.tables import between
from clsi_server.lazy import lazy
from clsi_server.strings import Strings, compare

# A field keeps something for every row only if it has an entry for each so many, so that its memory stays in
# proportion to its values.
_DENSE = 8
# A field with no more codes than this keeps its values as JSON, ready for facets.
_MOST_LABELS = 2048
_KINDS = Strings.of_bytes([LONG_ARRAY, NUMBER, TEXT, TEXT + b"+", TEXT + b":"])
_NO_CODES: list[Codes] = [frozen(np.empty(0, f"u{width}")) for width in (1, 2, 4)]
NO_INTS = frozen(np.empty(0, np.int32))


@dataclass(frozen=True, eq=False)
class Column:
    """A code is an index among the field's distinct cells. The spellings of one value have adjacent codes.

    With no `rows`, codes[i] is row i's only value, or `count` where it has none.
    """

    size: int
    count: int  # of codes
    data: Bytes  # of the cells, which go by key and then by spelling
    offsets: Ints  # of the cells; empty if all are equally long, as numbers are
    folded: Strings | None  # the cells' keys, unless they are the cells themselves
    codes: Codes  # of each entry, in the narrowest type that fits
    rows: Ints  # of each entry, ascending

    @staticmethod
    def of(size: int, cells: Strings, rows: Ints) -> "Column":
        """The column in which each of the ascending rows holds the cell beside it."""
        spend(sorting_time(len(cells), len(cells.data)))
        cells, keys, codes = in_key_order(cells)
        lengths, width = cells.lengths(), np.min_scalar_type(len(cells))
        offsets = NO_INTS if (lengths == lengths[0]).all() else cells.offsets
        values = len(cells), cells.data, offsets, None if keys is cells else keys
        if size > _DENSE * len(rows) or (rows[1:] == rows[:-1]).any():
            return Column(size, *values, frozen(codes.astype(width)), frozen(rows))
        by_row = np.full(size, len(cells), width)
        by_row[rows] = codes
        return Column(size, *values, frozen(by_row), NO_INTS)

    @lazy
    def cells(self) -> Strings:
        if len(self.offsets):
            return Strings(self.data, self.offsets)
        spend(3 * self.count)
        return Strings(self.data, np.arange(0, len(self.data) + 1, len(self.data) // self.count, dtype=np.int32))

    def entries(self) -> tuple[Ints, Ints]:
        """The row and the code of each entry."""
        spend(8 * len(self.codes))
        if len(self.rows):
            return self.rows, self.codes.astype(np.int32)
        rows = np.flatnonzero(self.codes < self.count)
        return rows.astype(np.int32), self.codes[rows].astype(np.int32)

    @lazy
    def keys(self) -> Strings:
        """The key of each code."""
        return self.cells if self.folded is None else self.folded

    @lazy
    def spellings(self) -> Strings:
        """The spelling of each code."""
        spend(10_000 + 5 * len(self.cells.data))
        return split(self.cells)[1]

    def key(self, code: int) -> bytes:
        return self.keys.view(code).tobytes()

    def keys_between(self, first: int, last: int) -> Strings:
        spend(2 * (last - first))
        return between(self.keys, first, last)

    def locate(self, wanted: Strings, after: bool = False) -> Ints:
        """For each ascending key, how many codes come before it; with `after`, or have it."""
        keys = self.keys
        spend(200 * len(wanted))
        return column_kernels.bounds(keys.data, keys.offsets, wanted.data, wanted.offsets, after)

    @lazy
    def _kinds(self) -> list[int]:
        """The first code of long arrays, of numbers, of texts, and of texts that start like numbers and those after."""
        kinds: list[int] = self.locate(_KINDS).tolist()
        return kinds

    @property
    def first_scalar(self) -> int:
        """The first code of a number or text. Earlier ones are for nulls, blanks and objects."""
        return self._kinds[1]

    @property
    def first_text(self) -> int:
        """The first code of a text. All later codes are texts too."""
        return self._kinds[2]

    @lazy
    def numeric_texts(self) -> tuple[Strings, Ints]:
        """The texts that spell numbers: those numbers' keys in order, and the texts' codes beside them."""
        first, last = self._kinds[3:]
        if first == last:
            return NO_COLUMN.cells, NO_INTS
        numbers, indices = sort_keys.read_numbers(self.keys_between(first, last))
        return numbers, indices + np.int32(first)

    @lazy
    def long_array_rows(self) -> Ints:
        """The rows that hold an array of numbers too long for the column to keep."""
        if self._kinds[0] == self._kinds[1]:
            return NO_INTS
        rows, codes = self.entries()
        return frozen(rows[codes == self._kinds[0]])

    @lazy
    def extreme_rows(self) -> list[int]:
        """A row with the lowest number or text and one with the highest; none if there are no such values."""
        if self.first_scalar == self.count:
            return []
        spend(2 * len(self.codes))
        entries = [int((self.codes == code).argmax()) for code in (self.first_scalar, self.count - 1)]
        return [self.rows.item(entry) for entry in entries] if len(self.rows) else entries

    def extent(self, allowed: Mask) -> tuple[int, ...]:
        """The lowest and the highest code of a number or text among the allowed rows; nothing if they have none."""
        packed = self.packed
        spend(2 * len(self.codes))
        low, high = column_kernels.extent(packed, frozen(allowed))
        return (low, high) if high >= 0 else ()

    def mark(self, spans: Ints, mask: Mask) -> None:
        """Set in `mask` the rows with a code in any of the spans [spans[0], spans[1]), [spans[2], spans[3]), …"""
        packed = self.packed
        spend(10 * len(spans) + marking_time(len(spans), len(self.codes), len(self.rows)))
        column_kernels.mark(packed, spans, mask)

    def mark_spelt(self, wanted: Strings, spellings: Strings, mask: Mask) -> None:
        """Set in `mask` the rows that hold one of the keys in the spelling beside it. The pairs must ascend."""
        first, last = self.locate(wanted), self.locate(wanted, after=True)
        spans = column_kernels.spelt_spans(self.spellings.table, first, last, spellings.table).reshape(-1, 2)
        if len(spans) > 1:  # a repeated pair would have its rows marked again
            spans = spans[np.append(True, (spans[1:] != spans[:-1]).any(axis=1))]
        self.mark(spans.ravel(), mask)

    def decoded(self, codes: Ints) -> list[Scalar | None]:
        """The values of these codes of numbers and texts, as they were spelt; None for a cut text."""
        spend(50_000 + 1500 * len(codes))
        return sort_keys.decode_all(*split(self.cells.take(codes)))

    @lazy
    def labelled(self) -> PackedColumn | None:
        """Packed with each value's JSON in place of its key. None if there are many values, or a cut text."""
        if self.count > _MOST_LABELS:
            return None
        spend(2000 * self.count)
        keys, spellings = (each.pieces()[self.first_scalar :] for each in split(self.cells))
        if sort_keys.CUT in spellings:
            return None
        labels = map(msgspec.json.encode, map(sort_keys.decode, keys, spellings))
        return self.packed_with(Strings.of_bytes([*[b""] * self.first_scalar, *labels]), NO_INTS)

    def numbers(self) -> Doubles:
        """Each code's number, or the one that its text spells; otherwise NaN."""
        spend(100 * self.count)
        by_code = np.full(self.count, np.nan)
        first, last = self.first_scalar, self.first_text
        by_code[first:last] = sort_keys.doubles(self.keys_between(first, last))
        keys, codes = self.numeric_texts
        by_code[codes] = sort_keys.doubles(keys)
        return by_code

    def sole_numbers(self) -> Doubles:
        """Each row's one number, or text that spells one; NaN where it has none or several."""
        spend(30 * len(self.codes) + 10 * self.size)
        by_code, first, (rows, codes) = self.numbers(), self.first_scalar, self.entries()
        rows, codes = rows[codes >= first], codes[codes >= first]
        values = self._values[codes] if len(self._values) else codes
        numbers = np.full(self.size, np.nan)
        numbers[rows] = by_code[codes]
        numbers[rows[1:][(rows[1:] == rows[:-1]) & (values[1:] != values[:-1])]] = np.nan
        return numbers

    @lazy
    def packed(self) -> PackedColumn:
        """In the order of keys."""
        return self.packed_with(self.keys, self._values)

    def packed_with(self, keys: Strings, ranks: Ints) -> PackedColumn:
        """In the order of other keys. `ranks` has each code's index among those."""
        widths = [frozen(self.codes) if self.codes.dtype == empty.dtype else empty for empty in _NO_CODES]
        order = keys.data, keys.offsets, frozen(ranks), self.count, self.first_scalar, self.first_text
        by_row = len(self.codes) > len(self.rows)
        return pack_column(*order, *widths, by_row, frozen(self.rows), self._row_offsets, *self._by_code)

    @lazy
    def _values(self) -> Ints:
        """For each code, the first that has the same key. Empty if no value has several spellings."""
        keys = self.keys
        if keys is self.cells:
            return NO_INTS
        spend(2 * len(keys.data))
        firsts = _first_equal(keys.data, keys.offsets)
        return NO_INTS if (firsts[1:] > firsts[:-1]).all() else firsts

    @lazy
    def widest(self) -> int:
        """The most entries that a row has."""
        if not len(self.rows):
            return 1
        spend(10 * len(self.rows))
        return int(np.diff(np.flatnonzero(np.diff(self.rows, prepend=-1, append=-1))).max(initial=1))

    @lazy
    def _row_offsets(self) -> Ints:
        if not len(self.rows) or self.size > _DENSE * len(self.rows):
            return NO_INTS
        spend(5 * (len(self.rows) + self.size))
        return narrowed(run_offsets(self.rows.copy(), self.size))

    @lazy
    def _by_code(self) -> tuple[Ints, Ints]:
        """Each code's run of rows. Where a row has one code, they pay only for texts such as ids, which few share."""
        if not len(self.rows) and 2 * (self.count - self.first_text) <= self.size:
            return NO_INTS, NO_INTS
        spend(30 * len(self.codes))
        rows, codes = self.entries()
        return narrowed(run_offsets(codes, self.count)), frozen(rows[stable_order(codes, self.count)])


# Stands for the column of a segment that lacks the field.
NO_COLUMN = Column(0, 0, _NO_CODES[0], frozen(np.zeros(1, np.int32)), None, _NO_CODES[0], NO_INTS)


def sorting_time(cells: int, size: int) -> int:
    """The most nanoseconds to make a column of so many cells, of this many bytes in all."""
    return 50_000 + 500 * cells + 20 * size


def marking_time(bounds: int, codes: int, entries: int) -> float:
    """The most nanoseconds to mark spans with so many bounds, among codes of which `entries` are not kept by row."""
    return (codes - entries) * min(bounds / COMPARISONS_A_LOOKUP, 2) + 2 * entries


@kernel
def _first_equal(data: Bytes, offsets: Ints) -> Ints:
    """For each of some sorted strings, the index of the first that equals it."""
    firsts = np.zeros(len(offsets) - 1, np.int32)
    for i in range(1, len(firsts)):
        firsts[i] = i if compare(data, offsets, i - 1, data, offsets, i) else firsts[i - 1]
    return firsts
