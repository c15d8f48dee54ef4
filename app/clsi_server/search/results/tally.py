"""The kernels that count a field's values among some rows."""

import numpy as np

from clsi.kernels.compiled import inlined, kernel
from clsi.kernels.primitives import wide
from clsi_server.arrays import Bytes, Doubles, Ints
from clsi_server.index.column_kernels import Codes, PackedColumn, PackedField
from clsi_server.index.counting_sort import stable_order
from clsi_server.search.results.ranks import common_ranks, entries_of, number_bits, segment_cuts

# A tally has a line for each value, with these columns. The code is that of the first row that holds the value.
SEGMENT, CODE, ROW, COUNT = range(4)

_OPENING, _BETWEEN = (np.frombuffer(text, np.uint8) for text in (b'{"value":', b',"count":'))
_OPEN, _CLOSE, _END, _COMMA, _ZERO = b"[]},0"
_MOST_AROUND_A_LABEL = len(_OPENING) + len(_BETWEEN) + 12
# Codes are counted in a table of them all, unless it has this many times more places than there are rows.
_SPARSE = 4
_SIGN = np.uint64(1 << 63)


@inlined
def _count_codes(codes: Codes, rows: Ints, start: int, counts: Ints, firsts: Ints) -> None:
    for i in range(len(rows) - 1 if len(codes) else -1, -1, -1):
        row = rows[np.uint64(i)]
        code = codes[np.uint32(row - start)]
        counts[code] += 1
        firsts[code] = row


@kernel
def _lines(column: PackedColumn, segment: int, rows: Ints, start: int) -> Ints:
    """A tally of one segment, in which a value may have many lines."""
    first, count, size = column.first_scalar, column.count, 0
    if column.by_row and count <= _SPARSE * len(rows):
        counts, firsts = np.zeros(count + 1, np.int32), np.empty(count + 1, np.int32)
        _count_codes(column.narrow, rows, start, counts, firsts)
        _count_codes(column.medium, rows, start, counts, firsts)
        _count_codes(column.wide, rows, start, counts, firsts)
        lines = np.empty((min(count, len(rows)), 4), np.int32)
        for code in range(first, count):
            if counts[code]:
                lines[size, SEGMENT], lines[size, CODE] = segment, code
                lines[size, ROW], lines[size, COUNT] = firsts[code], counts[code]
                size += 1
        return lines[:size]
    codes, owners = entries_of(column, rows, start)
    # Each code's line, where there are few enough codes for a table; and the last row that each line counted.
    places = np.full(count if count <= _SPARSE * len(codes) else 0, -1, np.int32)
    merging = len(places) > 0 and not len(column.ranks)
    lines = np.empty((min(count, len(codes)) if merging else len(codes), 4), np.int32)
    lasts = np.empty(len(lines), np.int32)
    for entry in range(len(codes)):
        code, row = codes[entry], rows[owners[entry]]
        if not first <= code < count:
            continue
        if merging and places[code] >= 0:
            lines[places[code], COUNT] += lasts[places[code]] != row
            lasts[places[code]] = row
        else:
            lines[size, SEGMENT], lines[size, CODE], lines[size, ROW], lines[size, COUNT] = segment, code, row, 1
            lasts[size] = row
            if merging:
                places[code] = size
            size += 1
    return lines[:size]


@kernel
def tally(
    field: PackedField, ordered: PackedField | None, rows: Ints, limit: int, counts: Ints
) -> tuple[Ints, int, int]:
    """The `limit` commonest values of the ascending rows, and then their lowest and highest number if they have any.

    Ties go by `ordered`, or else by key. Also returns how many of the lines are the commonest, and of how many values.
    Rows are counted, unless `counts` has a count for each value, in the order of keys.
    """
    cuts, starts = segment_cuts(field, rows), field.starts
    parts = [
        _lines(column, at, rows[cuts[at] : cuts[at + 1]], wide(starts[at])) for at, column in enumerate(field.columns)
    ]
    for at, part in enumerate(parts):
        cuts[at + 1] = cuts[at] + len(part)
    codes = np.empty(cuts[-1], np.int32)
    for at, part in enumerate(parts):
        for i in range(len(part)):
            codes[cuts[at] + i] = part[i, CODE]
    ranks, count = common_ranks(field, cuts, codes)
    totals, firsts, lasts = np.zeros((count, 4), np.int32), np.empty(count, np.int32), np.full(count, -1, np.int32)
    most = numbers = 0
    for at, part in enumerate(parts):
        first_text = field.columns[at].first_text
        for i in range(len(part)):
            rank, row = ranks[cuts[at] + i], part[i, ROW]
            if lasts[rank] == row:  # a row counts once, however often and in whatever spellings it holds the value
                continue
            if lasts[rank] < 0 or row < totals[rank, ROW]:
                totals[rank, SEGMENT], totals[rank, CODE], totals[rank, ROW] = at, part[i, CODE], row
                firsts[rank] = cuts[at] + i
            lasts[rank] = row
            totals[rank, COUNT] += part[i, COUNT]
            most = max(most, totals[rank, COUNT])
            if part[i, CODE] < first_text:
                numbers = max(numbers, rank + 1)
    for rank in range(len(counts)):
        totals[rank, COUNT] = counts[rank]
    order, standings = np.arange(count, dtype=np.int32), np.empty(count, np.int32)
    if ordered is not None:
        ranks, distinct = common_ranks(ordered, cuts, codes)
        for rank in range(count):
            standings[rank] = ranks[firsts[rank]]
        order = stable_order(standings, distinct)
    for i in range(count):
        standings[i] = most - totals[order[i], COUNT]
    commonest, shown = stable_order(standings, most), min(limit, count)
    lines = np.empty((shown + 2 * (numbers > 0), 4), np.int32)
    for i in range(len(lines)):
        rank = order[commonest[i]] if i < shown else 0 if i == shown else numbers - 1
        for what in range(4):
            lines[i, what] = totals[rank, what]
    return lines, shown, count


@kernel
def as_numbers(field: PackedField, lines: Ints) -> Doubles:
    """The value of each line of a tally, or nothing unless all are numbers below 2⁵³, where a double is exact."""
    bits = np.empty(len(lines), np.uint64)
    for segment, column in enumerate(field.columns):
        keys, offsets = column.keys, column.key_offsets
        for i in range(len(lines)):
            if lines[i, SEGMENT] == segment:
                own = number_bits(keys, offsets[lines[i, CODE]], offsets[lines[i, CODE] + 1])
                bits[i] = own ^ _SIGN if own & _SIGN else ~own  # 0 becomes NaN
    numbers = bits.view(np.float64)
    for number in numbers:
        if not abs(number) < 2.0**53:
            return numbers[:0]
    return numbers


@inlined
def _write(text: Bytes, start: int, end: int, out: Bytes, at: int) -> int:
    for byte in range(start, end):
        out[np.uint64(at)] = text[np.uint64(byte)]
        at += 1
    return at


@kernel
def as_json(labelled: PackedField, lines: Ints, count: int) -> Bytes:
    """The first lines of a tally as a JSON array of `FacetValue`."""
    size = 2
    for segment, column in enumerate(labelled.columns):
        offsets = column.key_offsets
        for i in range(count):
            if lines[i, SEGMENT] == segment:
                size += _MOST_AROUND_A_LABEL + offsets[lines[i, CODE] + 1] - offsets[lines[i, CODE]]
    out, at = np.empty(size, np.uint8), 1
    out[0] = _OPEN
    segment, labels, offsets = 0, labelled.columns[0].keys, labelled.columns[0].key_offsets
    for i in range(count):
        if lines[i, SEGMENT] != segment:
            segment = lines[i, SEGMENT]
            labels, offsets = labelled.columns[segment].keys, labelled.columns[segment].key_offsets
        at = _write(_OPENING, 0, len(_OPENING), out, at)
        at = _write(labels, offsets[lines[i, CODE]], offsets[lines[i, CODE] + 1], out, at)
        at = _write(_BETWEEN, 0, len(_BETWEEN), out, at)
        number, digits, power = np.int64(lines[i, COUNT]), 1, 10
        while power <= number:
            digits, power = digits + 1, 10 * power
        for digit in range(digits - 1, -1, -1):
            out[at + digit], number = _ZERO + number % 10, number // 10
        out[at + digits], out[at + digits + 1] = _END, _COMMA
        at += digits + 2
    at += not count
    out[at - 1] = _CLOSE
    return out[:at]
