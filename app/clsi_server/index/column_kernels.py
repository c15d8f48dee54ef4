"""Columns packed for kernels, which take a field of all segments as one pointer, and the kernels that find rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clsi.kernels.compiled import inlined, kernel, leaf, struct
from clsi.kernels.primitives import binary_search, galloping_search, wide
from clsi_server.arrays import Bytes, Ints, Mask
from clsi_server.strings import Table, compare

Codes = NDArray[np.unsignedinteger[Any]]

# Comparing a row's code takes about this many times less than looking it up in a table, or marking an entry.
COMPARISONS_A_LOOKUP = 8


@struct
@dataclass
class PackedColumn:
    """A `Column`, with one order of its values."""

    keys: Bytes  # sorted
    key_offsets: Ints
    ranks: Ints  # each code's index in the keys, alike for equal values; empty if it is the code itself
    count: int  # of codes
    first_scalar: int
    first_text: int
    # One of these three holds the codes and the others are empty, so that one compiled kernel serves all widths.
    narrow: NDArray[np.uint8]
    medium: NDArray[np.uint16]
    wide: NDArray[np.uint32]
    by_row: bool  # whether there is one code for each row, rather than one for each of `rows`
    rows: Ints
    row_offsets: Ints  # each row's run of entries; empty where few rows have any
    code_offsets: Ints  # each code's run of `code_rows`; may be empty if `by_row`
    code_rows: Ints


@struct
@dataclass
class PackedField:
    columns: list[PackedColumn]  # one for each segment
    starts: Ints  # each segment's first row, and then the number of rows


def pack_field(columns: Sequence[PackedColumn], starts: Ints) -> PackedField:
    field = _packed_field(columns[0], starts)
    for column in columns[1:]:
        _append(field, column)
    return field


@kernel
def pack_column(*fields: Any) -> PackedColumn:
    return PackedColumn(*fields)


@kernel
def _packed_field(first: PackedColumn, starts: Ints) -> PackedField:
    return PackedField([first], starts)


@kernel
def _append(field: PackedField, column: PackedColumn) -> None:
    field.columns.append(column)


@leaf
def _is_before(keys: Table, code: int, wanted: tuple[Table, int, bool]) -> bool:
    table, j, after = wanted
    return compare(keys.data, keys.offsets, code, table.data, table.offsets, j) < after


_bisect, _gallop = binary_search(_is_before), galloping_search(_is_before)


@kernel
def bounds(data: Bytes, offsets: Ints, wanted: Bytes, wanted_offsets: Ints, after: bool) -> Ints:
    """For each ascending wanted key, how many of the sorted keys come before it; with `after`, or equal it."""
    found = np.empty(len(wanted_offsets) - 1, np.int32)
    keys, low, size = Table(data, offsets), 0, len(offsets) - 1
    for j in range(len(found)):
        # Each search gallops on from the last, so a long list costs little more than reading it.
        key = Table(wanted, wanted_offsets), j, after
        found[j] = low = _gallop(keys, low, size, key) if j else _bisect(keys, 0, size, key)
    return found


@kernel
def spelt_spans(spellings: Table, first: Ints, last: Ints, wanted: Table) -> Ints:
    """For each j, the span of those codes from first[j] up to last[j] that have the j-th wanted spelling."""
    spans = np.empty(2 * len(first), np.int32)
    for at in range(len(spans)):
        j = at >> 1
        spans[at] = _bisect(spellings, wide(first[j]), wide(last[j]), (wanted, j, at & 1 == 1))
    return spans


@inlined
def _compare_codes(codes: Codes, low: int, high: int, mask: Mask, narrowing: bool) -> None:
    # In the codes' own width, so that the loop vectorises well. Codes below `low` wrap round to large ones.
    kind = codes.dtype.type
    first, width = kind(low), kind(high - low)
    if narrowing:
        for row in range(len(codes)):
            mask[row] &= kind(codes[row] - first) < width
    else:
        for row in range(len(codes)):
            mask[row] |= kind(codes[row] - first) < width


@kernel
def _compare_rows(column: PackedColumn, low: int, high: int, mask: Mask, narrowing: bool) -> None:
    _compare_codes(column.narrow, low, high, mask, narrowing)
    _compare_codes(column.medium, low, high, mask, narrowing)
    _compare_codes(column.wide, low, high, mask, narrowing)


@inlined
def _look_up(codes: Codes, wanted: Mask, mask: Mask) -> None:
    for row in range(len(codes)):
        mask[row] |= wanted[codes[row]]


@inlined
def _without_empty(spans: Ints) -> Ints:
    kept, count = np.empty(len(spans), np.int32), 0
    for at in range(0, len(spans), 2):
        if spans[at] < spans[at + 1]:
            kept[count], kept[count + 1] = spans[at], spans[at + 1]
            count += 2
    return kept[:count]


@inlined
def _goes_by_code(column: PackedColumn, spans: Ints) -> bool:
    """Whether to mark the rows of each code, rather than read each row's code."""
    offsets, entries = column.code_offsets, 0
    if not column.by_row or not len(offsets):
        return not column.by_row
    for at in range(0, len(spans), 2):
        entries += offsets[spans[at + 1]] - offsets[spans[at]]
    return COMPARISONS_A_LOOKUP * entries < len(column.code_rows)


@kernel
def mark(column: PackedColumn, spans: Ints, mask: Mask) -> None:
    """Set in `mask` the rows with a code in any of the spans [spans[0], spans[1]), [spans[2], spans[3]), …"""
    spans = _without_empty(spans)
    if _goes_by_code(column, spans):
        offsets, rows = column.code_offsets, column.code_rows
        for at in range(0, len(spans), 2):
            for entry in range(offsets[spans[at]], offsets[spans[at + 1]]):
                mask[np.uint32(rows[np.uint32(entry)])] = True
    elif len(spans) <= 2 * COMPARISONS_A_LOOKUP:
        for at in range(0, len(spans), 2):
            _compare_rows(column, wide(spans[at]), wide(spans[at + 1]), mask, False)
    else:
        wanted = np.zeros(column.count + 1, np.bool_)
        for at in range(0, len(spans), 2):
            wanted[spans[at] : spans[at + 1]] = True
        _look_up(column.narrow, wanted, mask)
        _look_up(column.medium, wanted, mask)
        _look_up(column.wide, wanted, mask)


@kernel
def narrow(field: PackedField, keys: Bytes, key_offsets: Ints, mask: Mask) -> None:
    """Clear in `mask` the rows with no value in any of the spans of keys, which are given by their starts and ends."""
    for at, column in enumerate(field.columns):
        own = mask[field.starts[at] : field.starts[at + 1]]
        spans = _without_empty(bounds(column.keys, column.key_offsets, keys, key_offsets, False))
        if not len(spans):
            own[:] = False
        elif len(spans) == 2 and not _goes_by_code(column, spans):
            _compare_rows(column, wide(spans[0]), wide(spans[1]), own, True)
        else:
            held = np.zeros(len(own), np.bool_)
            mark(column, spans, held)
            for row in range(len(own)):
                own[row] &= held[row]


@inlined
def _extent(codes: Codes, column: PackedColumn, allowed: Mask, low: int, high: int) -> tuple[int, int]:
    first, count, rows = column.first_scalar, column.count, column.rows
    if column.by_row:
        for row in range(len(codes)):
            code = np.int64(codes[row]).item()
            counts = allowed[row] & (code >= first) & (code < count)
            low, high = min(low, code if counts else count), max(high, code if counts else -1)
    else:
        for entry in range(len(codes)):
            code = np.int64(codes[entry]).item()
            if code >= first and allowed[rows[entry]]:
                low, high = min(low, code), max(high, code)
    return low, high


@kernel
def extent(column: PackedColumn, allowed: Mask) -> tuple[int, int]:
    """The lowest and highest code of a number or text among the allowed rows. The highest is -1 if there is none."""
    low, high = _extent(column.narrow, column, allowed, column.count, -1)
    low, high = _extent(column.medium, column, allowed, low, high)
    return _extent(column.wide, column, allowed, low, high)
