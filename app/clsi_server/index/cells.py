"""Cells: values as a batch stores them. A cell is cheap to make, and a kernel turns it into a key and a spelling.

Most cells are their key. An ASCII text is kept as it was written, and folded by the kernel. A text that only Python
can fold has its key and its spelling side by side.
"""

from collections.abc import Iterable, Sequence
from itertools import accumulate

import numpy as np

from clsi.kernels.compiled import inlined, kernel
from clsi_server.arrays import Bytes, Ints
from clsi_server.index.counting_sort import stable_order
from clsi_server.index.flatten import Leaf
from clsi_server.index.sort_keys import BLANK, CUT, LONGEST_WHOLE, NUMBER, TEXT, cut_key, encode, number_keys
from clsi_server.strings import Strings, Table

_BETWEEN = b"\xfd"  # a key and its spelling; no UTF-8 holds this byte
_NUMBERS, _EXACT = {int, float}, 2**53
# With fewer numbers than this, NumPy's fixed costs outweigh what it saves.
_FEWEST_AT_ONCE = 32
_NUMBER, _TEXT, _CUT, _SEPARATOR, _BLANK_KIND, _BLANK, _A, _Z = NUMBER + TEXT + CUT + _BETWEEN + BLANK + b"AZ"


def cell(value: Leaf) -> bytes:
    if type(value) is str:
        if len(value) > LONGEST_WHOLE:
            return cut_key(value)
        if value.isascii() and ("-" not in value or value.lstrip()[4:5] != "-"):  # and so is no date
            return TEXT + value.encode()
    elif type(value) is not bool:
        return encode(value)[0]
    return _BETWEEN.join(encode(value))


def cells_of(fields: Iterable[Sequence[Leaf]]) -> Strings:
    """The cell of each value of each field."""
    pieces: list[bytes] = []
    lengths: list[int] = []
    for values in fields:
        if (keys := _number_keys(values) if len(values) >= _FEWEST_AT_ONCE else None) is not None:
            pieces.append(keys.data.tobytes())
            lengths += [len(keys.view(0))] * len(keys)
        else:
            cells = list(map(cell, values))
            pieces += cells
            lengths += map(len, cells)
    offsets = np.fromiter(accumulate(lengths, initial=0), np.int32, len(lengths) + 1)
    offsets.setflags(write=False)
    return Strings(np.frombuffer(b"".join(pieces), np.uint8), offsets)


def _number_keys(values: Sequence[Leaf]) -> Strings | None:
    """The values' keys, if all are numbers that a double holds exactly."""
    if not _NUMBERS.issuperset(map(type, values)):
        return None
    try:
        numbers = np.array(values, np.float64)
    except OverflowError:
        return None
    return number_keys(numbers) if np.abs(numbers).max() < _EXACT else None


def split(cells: Strings) -> tuple[Strings, Strings]:
    """The key and the spelling of each cell, as `sort_keys.encode` gives them. The keys may be the very same table."""
    size = len(cells.data) + len(cells)  # the key of an empty text is a byte longer than its cell
    keys, spellings = (Table(np.empty(size, np.uint8), np.zeros(len(cells) + 1, np.int32)) for _ in range(2))
    changed = _split(cells.data, cells.offsets, *keys, *spellings)
    return _trimmed(keys) if changed else cells, _trimmed(spellings)


def _trimmed(table: Table) -> Strings:
    return Strings(table.data[: table.offsets[-1]].copy(), table.offsets)


def in_key_order(cells: Strings) -> tuple[Strings, Strings, Ints]:
    """The distinct cells, by key and then by spelling; their keys; and the index of each original cell among them."""
    distinct, indices = cells.unique() if len(cells) > 1 else (cells, np.zeros(1, np.int32))
    keys, spellings = split(distinct)
    if keys is distinct or len(keys) == 1:
        return distinct, keys, indices
    distinct_keys, ranks = keys.unique()
    if len(distinct_keys) == len(keys):
        return distinct.take(stable_order(ranks, len(ranks))), distinct_keys, ranks[indices]
    order = np.lexsort([spellings.unique()[1], ranks])
    ranks[order] = np.arange(len(order))
    return distinct.take(order), keys.take(order), ranks[indices]


@inlined
def _is_space(byte: int) -> bool:
    """As `str.strip` has it."""
    return 9 <= byte <= 13 or 28 <= byte <= 32


@kernel
def _split(data: Bytes, offsets: Ints, keys: Bytes, key_ends: Ints, spellings: Bytes, spelling_ends: Ints) -> bool:
    """Returns whether any key differs from its cell."""
    key_end = spelling_end = 0
    changed = False
    for i in range(len(offsets) - 1):
        start, end = np.int64(offsets[i]), np.int64(offsets[i + 1])
        mark = end if data[start] == _NUMBER else start + 1
        while mark < end and data[mark] < _SEPARATOR:
            mark += 1
        spelt = end  # where the spelling starts in the cell
        if mark == end and data[start] == _TEXT:
            first, last = start + 1, end
            while first < last and _is_space(data[first]):
                first += 1
            while first < last and _is_space(data[last - 1]):
                last -= 1
            if first == last or last - first < end - start - 1:
                spelt, changed = start + 1, True
            if first == last:
                keys[key_end], keys[key_end + 1] = _BLANK_KIND, _BLANK
                key_end += 2
            else:
                keys[key_end] = _TEXT
                key_end += 1
            for at in range(first, last):
                keys[key_end] = data[at]
                if _A <= data[at] <= _Z:
                    keys[key_end], spelt, changed = data[at] + 32, start + 1, True
                key_end += 1
        else:
            last = end
            if mark < end and data[mark] == _CUT:
                spellings[spelling_end] = _CUT
                spelling_end += 1
            elif mark < end:
                last, spelt, changed = mark, mark + 1, True
            for at in range(start, last):
                keys[key_end] = data[at]
                key_end += 1
        for at in range(spelt, end):
            spellings[spelling_end] = data[at]
            spelling_end += 1
        key_ends[i + 1], spelling_ends[i + 1] = key_end, spelling_end
    return changed
