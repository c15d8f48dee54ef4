"""A table of strings in two flat arrays, which kernels can read and files can map."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clsi.kernels.compiled import kernel, leaf
from clsi.kernels.primitives import (
    binary_search,
    bisect,
    gallop,
    galloping_search,
    load_word,
    prefetch,
    read_only,
    store_word,
    wide,
)
from clsi_server.arrays import Bytes, Ints, Offsets, copy_bytes, frozen, joined_offsets, narrowed
from clsi_server.lazy import lazy

# With a fixed seed, an upload could be made of strings whose hashes collide. No result depends on the seed.
_SEED = secrets.randbits(63)
STRIDE = 16
_FEW_TO_SORT = 32
_AHEAD = 16


class Table(NamedTuple):
    """`Strings` as kernels take it."""

    data: Bytes
    offsets: Ints


@dataclass(frozen=True, eq=False)
class Strings:
    """String i is the UTF-8 in data[offsets[i]:offsets[i + 1]]. The order of bytes is that of code points."""

    data: Bytes
    offsets: Ints

    def __post_init__(self) -> None:
        if self.data.flags.writeable or self.offsets.flags.writeable or self.offsets.itemsize != 4:
            object.__setattr__(self, "data", frozen(self.data))
            object.__setattr__(self, "offsets", narrowed(self.offsets))

    @staticmethod
    def of(texts: Sequence[str]) -> "Strings":
        return Strings.of_bytes(list(map(str.encode, texts)))

    @staticmethod
    def of_bytes(pieces: Sequence[bytes]) -> "Strings":
        offsets = np.fromiter(accumulate(map(len, pieces), initial=0), np.int32, len(pieces) + 1)
        offsets.setflags(write=False)
        return Strings(np.frombuffer(b"".join(pieces), np.uint8), offsets)

    @staticmethod
    def concat(parts: Sequence["Strings"]) -> "Strings":
        data = np.concatenate([np.empty(0, np.uint8), *(part.data for part in parts)])
        return Strings(data, narrowed(joined_offsets([part.offsets for part in parts])))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> str:
        return str(self.view(index), "utf-8")

    def __reduce__(self) -> tuple[type["Strings"], tuple[Bytes, Ints]]:
        return Strings, (self.data, self.offsets)

    @lazy
    def table(self) -> Table:
        return Table(self.data, self.offsets)

    @lazy
    def _views(self) -> tuple[memoryview, memoryview]:
        # Indexing a memoryview is several times quicker than indexing an array.
        return self.data.data, self.offsets.data

    def view(self, index: int) -> memoryview:
        data, offsets = self._views
        return data[offsets[index] : offsets[index + 1]]

    def lengths(self) -> Ints:
        """Each string's length in bytes."""
        return self.offsets[1:] - self.offsets[:-1]

    def tolist(self) -> list[str]:
        data = self.data.tobytes()
        return [data[start:end].decode() for start, end in pairwise(self.offsets.tolist())]

    def take(self, indices: NDArray[np.integer]) -> "Strings":
        return Strings(*_take(self.data, self.offsets, np.array(indices, np.int64)))

    def unique(self) -> tuple["Strings", Ints]:
        """The distinct strings in order, and the index of each original string among them."""
        data, offsets, places = _unique(self.data, self.offsets, _SEED)
        return Strings(data, offsets), places

    # The methods below need a sorted table.

    @lazy
    def heads(self) -> NDArray[np.uint64]:
        """The `head` of every STRIDEth string. A search through these misses the cache far less often."""
        return frozen(_sampled_heads(self.table))

    def find(self, wanted: "Strings") -> Ints:
        """The index of each wanted string, or -1."""
        return locate(self.data, self.offsets, wanted.data, wanted.offsets, True)

    def index(self, text: str) -> int:
        """The index of the string, or -1."""
        return int(self.find(Strings.of([text]))[0])

    def lower_bound(self, text: str) -> int:
        """How many strings come before this one."""
        return self._bounds([text.encode()])[0]

    def starting_with(self, prefix: str) -> range:
        # No UTF-8 holds the byte 0xFF, so it sorts after every continuation.
        return range(*self._bounds([prefix.encode(), prefix.encode() + b"\xff"]))

    def _bounds(self, pieces: list[bytes]) -> list[int]:
        wanted = Strings.of_bytes(pieces)
        bounds: list[int] = locate(self.data, self.offsets, wanted.data, wanted.offsets, False).tolist()
        return bounds


@leaf
def compare(left: Bytes, left_offsets: Ints, i: int, right: Bytes, right_offsets: Ints, j: int) -> int:
    """Negative, zero or positive as string i on the left sorts before, with or after string j on the right."""
    a, b = left_offsets[i], right_offsets[j]
    left_size, right_size = left_offsets[i + 1] - a, right_offsets[j + 1] - b
    for step in range(min(left_size, right_size)):
        if left[a + step] != right[b + step]:
            return -1 if left[a + step] < right[b + step] else 1
    return int(left_size - right_size)


@leaf
def head(data: Bytes, start: int, end: int) -> np.uint64:
    """The first eight bytes of data[start:end] as one number that sorts as they do."""
    number = np.uint64(0)
    if end - start >= 8:
        for step in range(8):
            number = (number << np.uint64(8)) | np.uint64(data[np.uint64(start + step)])
    else:
        for at in range(start, start + 8):
            number = (number << np.uint64(8)) | np.uint64(data[at] if at < end else 0)
    return number


@leaf
def compare_piece(data: Bytes, offsets: Ints, index: int, depth: int, piece: Bytes, start: int, end: int) -> int:
    """0 if the string has piece[start:end] after `depth` bytes; else -1 or 1, as it sorts before or after such ones."""
    at, stop = np.uint64(offsets[np.uint64(index)] + depth), np.uint64(offsets[np.uint64(index + 1)])
    for step in range(start, end):
        if at == stop:
            return -1
        if data[at] != piece[np.uint64(step)]:
            return -1 if data[at] < piece[np.uint64(step)] else 1
        at += np.uint64(1)
    return 0


@leaf
def _is_before(table: Table, index: int, wanted: tuple[int, Bytes, int, int, bool]) -> bool:
    depth, piece, start, end, past = wanted
    return compare_piece(table.data, table.offsets, index, depth, piece, start, end) < past


_bisect, _gallop = binary_search(_is_before), galloping_search(_is_before)


@leaf
def prefix_bound(
    data: Bytes, offsets: Ints, low: int, high: int, depth: int, piece: Bytes, start: int, end: int, past: bool
) -> int:
    """Search the strings [low, high) of a sorted table, which share `depth` bytes, by the bytes that follow those.

    Returns the first that does not sort before piece[start:end]; with `past`, the first after all that begin with it.
    """
    return _bisect(Table(data, offsets), low, high, (depth, piece, start, end, past))


@leaf
def find_piece(data: Bytes, offsets: Ints, piece: Bytes, start: int, end: int) -> int:
    """The index of piece[start:end] in a sorted table, or -1."""
    at = prefix_bound(data, offsets, 0, len(offsets) - 1, 0, piece, start, end, False)
    fits = at < len(offsets) - 1 and offsets[at + 1] - offsets[at] == end - start
    return at if fits and compare_piece(data, offsets, at, 0, piece, start, end) == 0 else -1


@leaf
def span_of(heads: NDArray[np.uint64], size: int, piece: Bytes, start: int, end: int) -> tuple[int, int]:
    """From a table's `heads`, a short range of it that has all the strings that begin with piece[start:end]."""
    least = head(piece, start, end)
    most = least | (~np.uint64(0) >> np.uint64(8 * (end - start)) if end - start < 8 else np.uint64(0))
    low = bisect(heads, 0, len(heads), least)
    high = low
    if low < len(heads) and heads[low] <= most:
        high = gallop(heads, low, len(heads), most + np.uint64(1)) if ~most else len(heads)
    return max(low - 1, 0) * STRIDE, min(high * STRIDE, size)


@kernel
def _sampled_heads(table: Table) -> NDArray[np.uint64]:
    data, offsets = table
    heads = np.empty((len(offsets) + STRIDE - 2) // STRIDE, np.uint64)
    for i in range(len(heads)):
        heads[i] = head(data, offsets[i * STRIDE], offsets[i * STRIDE + 1])
    return heads


@kernel
def locate(data: Bytes, offsets: Ints, wanted: Bytes, wanted_offsets: Ints, exact: bool) -> Ints:
    """How many strings of a sorted table come before each wanted one; if `exact`, -1 for one that is not there."""
    table, size = Table(data, offsets), len(offsets) - 1
    indices = np.empty(len(wanted_offsets) - 1, np.int32)
    ascending = low = 0
    for j in range(len(indices)):
        follows = j > 0 and compare(wanted, wanted_offsets, j - 1, wanted, wanted_offsets, j) <= 0
        ascending = ascending + 1 if follows else 0
        piece = 0, wanted, wanted_offsets[j], wanted_offsets[j + 1], False
        # Once the wanted strings seem sorted too, the next is likely to be near the last.
        low = _bisect(table, 0, size, piece) if ascending < 4 else _gallop(table, low, size, piece)
        absent = exact and (low == size or compare(data, offsets, low, wanted, wanted_offsets, j) != 0)
        indices[j] = -1 if absent else low
    return indices


@leaf
def append_bytes(source: Bytes, start: int, target: Bytes, place: int, size: int) -> None:
    """Like `copy_bytes`, but quicker for short strings, because it may write over what follows in the target."""
    if size <= 16 and start + 16 <= len(source) and place + 16 <= len(target):
        store_word(target, place, load_word(source, start))
        store_word(target, place + 8, load_word(source, start + 8))
    else:
        copy_bytes(source, start, target, place, size)


@kernel
def _take(data: Bytes, offsets: Ints, indices: Offsets) -> tuple[Bytes, Ints]:
    """Overwrites the indices."""
    count, size, ends = len(offsets) - 1, 0, np.zeros(len(indices) + 1, np.int32)
    for i, index in enumerate(indices):
        if not -count <= index < count:
            raise IndexError("the table has no such string")
        at = np.uint64(index + count * (index < 0))
        size += offsets[at + np.uint64(1)] - offsets[at]
        indices[i], ends[i + 1] = offsets[at], size
    if size >= 2**31:
        raise OverflowError("an array of a segment has more than 2³¹ items")
    taken = np.empty(size, np.uint8)
    for i, start in enumerate(indices):
        append_bytes(data, start, taken, wide(ends[i]), ends[i + 1] - ends[i])
    return read_only(taken), read_only(ends)


@kernel
def _unique(data: Bytes, offsets: Ints, seed: int) -> tuple[Bytes, Ints, Ints]:
    ids, firsts = _group(Table(data, offsets), seed)
    distinct, ends = _take(data, offsets, firsts.astype(np.int64))
    order = _sort(Table(distinct, ends))
    for rank, group in enumerate(order):
        firsts[np.uint32(group)] = rank
    for i, group in enumerate(ids):
        ids[i] = firsts[np.uint32(group)]
    distinct, ends = _take(distinct, ends, order.astype(np.int64))
    return distinct, ends, ids


class _Groups(NamedTuple):
    ids: Ints  # each string's group
    firsts: Ints  # each group's first string


@kernel
def _group(table: Table, seed: int) -> _Groups:
    """Group equal strings, in a hash table with open addressing."""
    data, offsets = table
    size, count, capacity = len(offsets) - 1, 0, 1
    while capacity <= 2 * size:
        capacity *= 2
    ids, firsts, slots = np.empty(size, np.int32), np.empty(size, np.int32), np.full(capacity, -1, np.int32)
    for i in range(size):
        digest = np.uint64(seed)
        for at in range(np.uint64(offsets[i]), np.uint64(offsets[i + 1])):
            digest = (digest ^ np.uint64(data[at])) * np.uint64(0x9E3779B97F4A7C15)
        ids[i] = (digest ^ (digest >> np.uint64(32))) & np.uint64(capacity - 1)  # its slot, for now
    for i in range(size):
        prefetch(slots, ids[min(i + _AHEAD, size - 1)], 1)
        slot = wide(ids[i])
        while slots[slot] >= 0 and compare(data, offsets, firsts[slots[slot]], data, offsets, i) != 0:
            slot = (slot + 1) & (capacity - 1)
        if slots[slot] < 0:
            slots[slot], firsts[count] = count, i
            count += 1
        ids[i] = slots[slot]
    return _Groups(ids, firsts[:count])


@kernel
def _sort(table: Table) -> Ints:
    """A radix sort from the first byte on. It leaves short ranges to an insertion sort."""
    data, offsets = table
    size = len(offsets) - 1
    order, moved, digits = np.arange(size, dtype=np.int32), np.empty(size, np.int32), np.empty(size, np.uint16)
    ends, keys = np.empty(257, np.int64), np.empty(_FEW_TO_SORT, np.uint64)
    # Ranges of `order` that are still to be sorted, and how many bytes the strings of each share.
    ranges, waiting = np.empty((size // 2 + 1, 3), np.int32), 1
    ranges[0, 0], ranges[0, 1], ranges[0, 2] = 0, size, 0
    while waiting:
        waiting -= 1
        low, high, depth = wide(ranges[waiting, 0]), wide(ranges[waiting, 1]), wide(ranges[waiting, 2])
        if high - low <= _FEW_TO_SORT:
            _insertion_sort(table, order, low, high, depth, keys)
            continue
        for digit in range(len(ends)):
            ends[digit] = 0
        for i in range(np.uint64(low), np.uint64(high)):
            string = np.uint64(order[i])
            at = offsets[string] + depth
            digits[i] = data[np.uint64(at)] + 1 if at < offsets[string + np.uint64(1)] else 0
            moved[i] = string
            ends[digits[i]] += 1
        start = low
        for digit in range(len(ends)):
            count, ends[digit] = ends[digit], start
            if count > 1 and digit:
                ranges[waiting, 0], ranges[waiting, 1], ranges[waiting, 2] = start, start + count, depth + 1
                waiting += 1
            start += count
        for i in range(np.uint64(low), np.uint64(high)):
            order[np.uint64(ends[digits[i]])] = moved[i]
            ends[digits[i]] += 1
    return order


@leaf
def _insertion_sort(table: Table, order: Ints, low: int, high: int, depth: int, keys: NDArray[np.uint64]) -> None:
    """The eight bytes after the `depth` that the strings share settle most comparisons."""
    data, offsets = table
    for i in range(high - low):
        string, at = order[low + i], i
        key = head(data, offsets[string] + depth, offsets[string + 1])
        while at > 0 and keys[at - 1] >= key:
            other = order[np.uint64(low + at - 1)]
            if keys[at - 1] == key and compare(data, offsets, other, data, offsets, string) <= 0:
                break
            keys[at], order[np.uint64(low + at)] = keys[at - 1], other
            at -= 1
        keys[at], order[low + at] = key, string
