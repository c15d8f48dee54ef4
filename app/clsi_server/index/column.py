"""One field of a batch: which rows have a value, and which values a row has."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clsi.kernels.compiled import inlined, kernel
from clsi.kernels.primitives import binary_search, galloping_search
from clsi_server.arrays import Bytes, Ints, Mask, Offsets, frozen, offsets_of
from clsi_server.budget import spend
from clsi_server.index.counting_sort import stable_order
from clsi_server.index.sort_keys import NUMBER, TEXT, Scalar, decode_all, doubles, read_numbers
from clsi_server.lazy import lazy
from clsi_server.strings import Strings, Table, compare

# When more than one row in this many has an entry, comparing every row's code is quicker than marking the entries,
# and the layout by row is cached. Sparser fields cache none, so that memory stays in proportion to their values.
_DENSE = 48
_MOST_COMPARED = 16  # with more spans than this, entries are always marked
# A field with no more distinct values than this keeps them decoded.
_MOST_KNOWN = 2048
_KINDS = Strings.of_bytes([NUMBER, TEXT, TEXT + b"+", TEXT + b":"])
_NO_STARTS = frozen(np.empty(0, np.int64))


class Tally(NamedTuple):
    """The values that some rows hold, in no order, each with its count and the first row that holds it."""

    codes: Ints
    counts: Ints
    rows: Ints
    spelt: Ints


class Entries(NamedTuple):
    """These fields of a `Column`, as kernels take them."""

    offsets: Offsets
    rows: Ints
    spelt: Ints


@dataclass(frozen=True, eq=False)
class _ByRow:
    """Each row's numbers and texts, ascending. With no `starts`, slot i is row i's only value, or -1."""

    starts: Offsets
    codes: Ints
    spelt: Ints

    @lazy
    def lowest(self) -> Ints:
        return self._at(self.starts[:-1])

    @lazy
    def highest(self) -> Ints:
        return self._at(self.starts[1:] - 1)

    @lazy
    def widest(self) -> int:
        """The most values that a row has."""
        spend(3 * len(self.starts))
        return int(np.diff(self.starts).max(initial=1))

    def _at(self, slots: Offsets) -> Ints:
        if not len(self.starts):
            return self.codes
        spend(8 * len(slots))
        return frozen(np.where(np.diff(self.starts) > 0, self.codes.take(slots, mode="clip"), np.int32(-1)))


@dataclass(frozen=True, eq=False)
class Column:
    """A view of `Columns`. A value's code is its index among the field's distinct values, in the order of keys.

    Files hold the rows of each value. The layouts by row are derived on first use, in linear time.
    """

    size: int
    keys: Strings
    spellings: Strings
    values: Ints  # each code's index in `keys`
    offsets: Offsets  # each code's run of entries
    rows: Ints  # of each entry
    spelt: Ints  # each entry's index in `spellings`

    @lazy
    def entries(self) -> Entries:
        return Entries(self.offsets, self.rows, self.spelt)

    def locate(self, wanted: Strings, after: bool = False) -> Ints:
        """For each ascending key, how many of the field's values come before it; with `after`, or equal it."""
        spend(200 * len(wanted))
        return _bounds(self.keys.data, self.keys.offsets, self.values, wanted.data, wanted.offsets, after)

    def key(self, code: int) -> bytes:
        return self.keys.view(self.values.item(code)).tobytes()

    def keys_of(self, codes: Ints | slice) -> Strings:
        indices = self.values[codes]
        spend(150 * len(indices))
        return self.keys.take(indices)

    @lazy
    def _kinds(self) -> list[int]:
        """The first code of numbers, of texts, and of the texts that start like numbers and those after them."""
        return [int(code) for code in self.locate(_KINDS)]

    @lazy
    def first_scalar(self) -> int:
        """The index of the first entry for a number or text. Earlier ones are for nulls, blanks and objects."""
        return int(self.offsets[self._kinds[0]])

    @property
    def first_text(self) -> int:
        """The first code of a text. All later codes are texts too."""
        return self._kinds[1]

    @lazy
    def is_multivalued(self) -> bool:
        """Whether any row has more than one number or text."""
        return len(self._by_row().starts) > 0

    def are_numbers(self, codes: Ints) -> Mask:
        """Which of these codes are numbers. Each must be the code of a number or a text."""
        return codes < self.first_text

    @lazy
    def numeric_texts(self) -> tuple[Strings, Ints]:
        """The texts that spell numbers: those numbers' keys in order, and the texts' codes beside them."""
        first, last = self._kinds[2:]
        numbers, indices = read_numbers(self.keys_of(slice(first, last)))
        return numbers, indices + np.int32(first)

    def mark(self, spans: Ints, mask: Mask) -> None:
        """Set in `mask` the rows with a code in any of the spans [spans[0], spans[1]), [spans[2], spans[3]), …"""
        if len(spans) > 2 * _MOST_COMPARED:
            spend(10 * len(spans))
            spend(5 * int((self.offsets[spans[1::2]] - self.offsets[spans[::2]]).sum()))
            _mark(self.offsets, self.rows, spans, mask)
            return
        bounds = spans.tolist()
        for at in range(0, len(bounds), 2):
            low, high = bounds[at : at + 2]
            entries = self.offsets.item(high) - self.offsets.item(low)
            if _DENSE * entries > self.size and low >= self._kinds[0] and not len(self._kept_layout.starts):
                spend(self.size)
                if len(self.values) < 1 << 16:
                    _compare_codes(self._narrow, low, high, mask)
                else:
                    mask |= (self._kept_layout.codes >= low) & (self._kept_layout.codes < high)
            elif low < high:
                spend(2 * entries)
                _mark(self.offsets, self.rows, spans[at : at + 2], mask)

    def mark_spelt(self, wanted: Strings, spellings: Strings, mask: Mask) -> None:
        """Set in `mask` the rows that hold one of the keys in the spelling beside it. The pairs must ascend."""
        first, last = self.locate(wanted), self.locate(wanted, after=True)
        spend(2 * _count_entries(self.offsets, first, last))
        _mark_spelt(self.entries, first, last, self.spellings.find(spellings), mask)

    def extreme_codes(self, rows: Ints, highest: bool) -> Ints:
        """Each row's lowest or highest code of a number or text; -1 where it has none."""
        layout = self._by_row()
        spend(3 * len(rows))
        return _gather(layout.highest if highest else layout.lowest, frozen(rows))

    def tally(self, rows: Ints) -> Tally:
        """Count the numbers and texts of these rows."""
        layout = self._by_row()
        slots_read = min(len(rows) * layout.widest, len(layout.codes))
        spend(3 * slots_read + 15 * min(slots_read, len(self.values)) + len(self.values))
        return _tally(layout.starts, layout.codes, layout.spelt, frozen(rows), np.zeros(len(self.values), np.int32))

    def decoded(self, codes: Ints, spelt: Ints) -> list[Scalar | None]:
        """The values of these codes as they were spelt; None for a cut text."""
        if len(self.values) > _MOST_KNOWN:
            return self._decode(codes, spelt)
        spend(200 * len(codes))
        known, pairs = self._known, list(zip(codes.tolist(), spelt.tolist(), strict=True))
        if new := [at for at, pair in enumerate(pairs) if pair not in known]:
            known.update(zip([pairs[at] for at in new], self._decode(codes[new], spelt[new]), strict=True))
        return [known[pair] for pair in pairs]

    def _decode(self, codes: Ints, spelt: Ints) -> list[Scalar | None]:
        spend(1000 * len(codes))
        return decode_all(self.keys_of(codes), self.spellings.take(spelt))

    @lazy
    def _known(self) -> dict[tuple[int, int], Scalar | None]:
        return {}

    def sole_numbers(self) -> NDArray[np.float64]:
        """Each row's one number, or text that spells one; NaN where it has none or several."""
        spend(100 * len(self.values) + 10 * self.size)
        by_code = np.full(len(self.values) + 1, np.nan)
        numbers = slice(*self._kinds[:2])
        by_code[numbers] = doubles(self.keys_of(numbers))
        keys, codes = self.numeric_texts
        by_code[codes] = doubles(keys)
        layout = self._by_row()
        return by_code[np.where(layout.lowest == layout.highest, layout.lowest, -1)]

    @lazy
    def _narrow(self) -> NDArray[np.uint16]:
        """Each row's only code, or the largest number where it has none."""
        spend(self.size)
        return self._kept_layout.codes.astype(np.uint16)

    def _by_row(self) -> _ByRow:
        return self._kept_layout if self.size <= _DENSE * len(self.rows) else self._lay_out()

    @lazy
    def _kept_layout(self) -> _ByRow:
        return self._lay_out()

    def _lay_out(self) -> _ByRow:
        spend(70 * len(self.rows) + 4 * self.size)
        first = self._kinds[0]
        rows, spelt = self.rows[self.first_scalar :], self.spelt[self.first_scalar :]
        codes = np.repeat(np.arange(first, len(self.values), dtype=np.int32), np.diff(self.offsets[first:]))
        # A row that spells one value in several ways has an entry for each, side by side. The first stands for all.
        if len(repeats := np.flatnonzero((rows[1:] == rows[:-1]) & (codes[1:] == codes[:-1])) + 1):
            rows, spelt, codes = (np.delete(each, repeats) for each in (rows, spelt, codes))
        only = np.full(self.size, -1, np.int32)
        only[rows] = codes
        if np.array_equal(only[rows], codes):
            only_spelt = np.zeros(self.size, np.int32)
            only_spelt[rows] = spelt
            return _ByRow(_NO_STARTS, frozen(only), only_spelt)
        order = stable_order(rows.copy(), self.size)
        return _ByRow(offsets_of(np.bincount(rows, minlength=self.size)), frozen(codes[order]), spelt[order])


@inlined
def _is_before(column: tuple[Table, Ints], code: int, wanted: tuple[Table, int, bool]) -> bool:
    (keys, values), (table, j, after) = column, wanted
    return compare(keys.data, keys.offsets, values[code], table.data, table.offsets, j) < after


_bisect, _gallop = binary_search(_is_before), galloping_search(_is_before)


@kernel
def _bounds(data: Bytes, offsets: Offsets, values: Ints, wanted: Bytes, wanted_offsets: Offsets, after: bool) -> Ints:
    # Bare arrays, as in `_mark`: every filter calls these, and a named tuple adds half a microsecond to a call.
    bounds = np.empty(len(wanted_offsets) - 1, np.int32)
    column, low, size = (Table(data, offsets), values), 0, len(values)
    for j in range(len(bounds)):
        # Each search gallops on from the last, so a long list costs little more than reading it.
        key = Table(wanted, wanted_offsets), j, after
        bounds[j] = low = _gallop(column, low, size, key) if j else _bisect(column, 0, size, key)
    return bounds


@kernel
def _mark(offsets: Offsets, rows: Ints, spans: Ints, mask: Mask) -> None:
    for i in range(0, len(spans), 2):
        for row in rows[offsets[spans[i]] : offsets[spans[i + 1]]]:
            mask[np.uint32(row)] = True


@kernel
def _count_entries(offsets: Offsets, first: Ints, last: Ints) -> int:
    count = 0
    for j in range(len(first)):
        count += offsets[last[j]] - offsets[first[j]]
    return count


@kernel
def _mark_spelt(entries: Entries, first: Ints, last: Ints, wanted: Ints, mask: Mask) -> None:
    """Mark rows that have code first[j] in spelling wanted[j]. An absent key has first == last, a spelling -1."""
    offsets, rows, spelt = entries
    spellings, count = np.empty(len(wanted), np.int32), 0
    for j in range(len(wanted)):
        if first[j] == last[j]:
            continue
        if wanted[j] >= 0:
            spellings[count] = wanted[j]
            count += 1
        # A value's entries are read once, when all its wanted spellings have been gathered.
        if count and (j + 1 == len(wanted) or first[j + 1] != first[j]):
            for entry in range(offsets[first[j]], offsets[last[j]]):
                at = np.searchsorted(spellings[: count - 1], spelt[entry]) if count > 1 else 0
                if spellings[at] == spelt[entry]:
                    mask[np.uint32(rows[entry])] = True
            count = 0


@kernel
def _compare_codes(codes: NDArray[np.uint16], low: int, high: int, mask: Mask) -> None:
    first, width = np.uint16(low), np.uint16(high - low)
    for row in range(len(codes)):
        mask[row] |= np.uint16(codes[row] - first) < width  # codes below `low` wrap round to large ones


@kernel
def _gather(codes: Ints, rows: Ints) -> Ints:
    """codes[rows], for which NumPy would first widen every row to 64 bits."""
    gathered = np.empty(len(rows), np.int32)
    for i in range(len(rows)):
        gathered[i] = codes[np.uint32(rows[i])]
    return gathered


@kernel
def _tally(starts: Offsets, codes: Ints, spelt: Ints, rows: Ints, counts: Ints) -> Tally:
    """Count the rows' codes in a `_ByRow` layout. `counts` is scratch space: a zero for each code."""
    met, first_rows, spellings = np.empty_like(counts), np.empty_like(counts), np.empty_like(counts)
    found = 0
    for row in rows:
        at = np.uint64(row)
        start, end = (starts[at], starts[at + np.uint64(1)]) if len(starts) else (np.int64(row), np.int64(row + 1))
        for slot in range(start, end):
            code = codes[np.uint64(slot)]
            if code >= 0:
                if counts[np.uint32(code)] == 0:
                    met[found], first_rows[found], spellings[found] = code, row, spelt[slot]
                    found += 1
                counts[np.uint32(code)] += 1
    totals = np.empty(found, np.int32)
    for i in range(found):
        totals[i] = counts[np.uint32(met[i])]
    return Tally(met[:found], totals, first_rows[:found], spellings[:found])
