"""A table of strings in two flat arrays, which kernels can read and files can map."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from clsi.kernels.compiled import kernel
from clsi_server.arrays import Bytes, Ints, Offsets, frozen, joined_offsets, take_runs
from clsi_server.lazy import lazy

# Under a fixed hash, strings could be chosen to crowd the table. No result depends on the seed.
_SEED = secrets.randbits(63)


@dataclass(frozen=True, eq=False)
class Strings:
    """String i is the UTF-8 in data[offsets[i]:offsets[i + 1]]. The order of bytes is that of code points."""

    data: Bytes
    offsets: Offsets

    def __post_init__(self) -> None:
        if self.data.flags.writeable or self.offsets.flags.writeable:
            object.__setattr__(self, "data", frozen(self.data))
            object.__setattr__(self, "offsets", frozen(self.offsets))

    @staticmethod
    def of(texts: Sequence[str]) -> "Strings":
        return Strings.of_bytes([text.encode() for text in texts])

    @staticmethod
    def of_bytes(pieces: Sequence[bytes]) -> "Strings":
        offsets = np.fromiter(accumulate(map(len, pieces), initial=0), np.int64, len(pieces) + 1)
        offsets.setflags(write=False)
        return Strings(np.frombuffer(b"".join(pieces), np.uint8), offsets)

    @staticmethod
    def concat(parts: Sequence["Strings"]) -> "Strings":
        data = np.concatenate([np.empty(0, np.uint8), *(part.data for part in parts)])
        return Strings(data, joined_offsets([part.offsets for part in parts]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> str:
        return str(self.view(index), "utf-8")

    def __reduce__(self) -> tuple[type["Strings"], tuple[Bytes, Offsets]]:
        return Strings, (self.data, self.offsets)

    @lazy
    def _views(self) -> tuple[memoryview, memoryview]:
        # Indexing a memoryview is several times quicker than indexing an array.
        return self.data.data, self.offsets.data

    def view(self, index: int) -> memoryview:
        data, offsets = self._views
        return data[offsets[index] : offsets[index + 1]]

    def lengths(self) -> Offsets:
        """Of each string, in bytes."""
        return self.offsets[1:] - self.offsets[:-1]

    def tolist(self) -> list[str]:
        data = self.data.tobytes()
        return [data[start:end].decode() for start, end in pairwise(self.offsets.tolist())]

    def take(self, indices: NDArray[np.integer]) -> "Strings":
        return Strings(*take_runs(self.data, self.offsets, indices))

    def unique(self) -> tuple["Strings", Ints]:
        """The distinct strings in order, and where each of ours stands among them."""
        firsts, groups = np.empty(len(self), np.int32), np.empty(len(self), np.int32)
        table = np.full(1 << (2 * len(self)).bit_length(), -1, np.int32)
        distinct = self.take(firsts[: _group(self.data, self.offsets, table, firsts, groups, _SEED)])
        order = _sort(distinct.data, distinct.offsets)
        places = np.empty_like(order)
        places[order] = np.arange(len(order), dtype=np.int32)
        return distinct.take(order), places[groups]

    # What follows needs a sorted table.

    def find(self, wanted: "Strings") -> Ints:
        """Where each wanted string stands, or -1."""
        return locate(self.data, self.offsets, wanted.data, wanted.offsets, True)

    def index(self, text: str) -> int:
        """Where the string stands, or -1."""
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


@kernel
def compare(left: Bytes, left_offsets: Offsets, i: int, right: Bytes, right_offsets: Offsets, j: int) -> int:
    a, b = left_offsets[i], right_offsets[j]
    left_size, right_size = left_offsets[i + 1] - a, right_offsets[j + 1] - b
    for step in range(min(left_size, right_size)):
        if left[a + step] != right[b + step]:
            return -1 if left[a + step] < right[b + step] else 1
    return int(left_size - right_size)


@kernel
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


@kernel
def locate(data: Bytes, offsets: Offsets, wanted: Bytes, wanted_offsets: Offsets, exact: bool) -> Ints:
    """Where each wanted string would stand in a sorted table; if `exact`, -1 for one that is not there."""
    size = len(offsets) - 1
    places = np.empty(len(wanted_offsets) - 1, np.int32)
    ascending = 0
    low = 0
    for j in range(len(places)):
        follows = j > 0 and compare(wanted, wanted_offsets, j - 1, wanted, wanted_offsets, j) <= 0
        ascending = ascending + 1 if follows else 0
        if ascending < 4:
            low, high = 0, size
        else:
            # The wanted strings seem sorted too, so the next one is near: gallop on from the last.
            high, step = low, 1
            while high < size and compare(data, offsets, high, wanted, wanted_offsets, j) < 0:
                low, high, step = high + 1, min(high + step, size), 2 * step
        while low < high:
            middle = (low + high) >> 1
            if compare(data, offsets, middle, wanted, wanted_offsets, j) < 0:
                low = middle + 1
            else:
                high = middle
        absent = exact and (low == size or compare(data, offsets, low, wanted, wanted_offsets, j) != 0)
        places[j] = -1 if absent else low
    return places


@kernel
def _group(data: Bytes, offsets: Offsets, table: Ints, firsts: Ints, groups: Ints, seed: int) -> int:
    """Number equal strings alike, by open addressing on their hashes. Returns how many are distinct."""
    count = 0
    for i in range(len(groups)):
        digest = np.uint64(seed)
        for at in range(offsets[i], offsets[i + 1]):
            digest = (digest ^ np.uint64(data[at])) * np.uint64(0x9E3779B97F4A7C15)
        slot = np.int64((digest ^ (digest >> np.uint64(32))) & np.uint64(len(table) - 1))
        while table[slot] >= 0 and compare(data, offsets, firsts[table[slot]], data, offsets, i) != 0:
            slot = (slot + 1) & (len(table) - 1)
        if table[slot] < 0:
            table[slot], firsts[count] = count, i
            count += 1
        groups[i] = table[slot]
    return count


@kernel
def _sort(data: Bytes, offsets: Offsets) -> Ints:
    """A merge sort that carries each string's first eight bytes, which settle most comparisons."""
    size = len(offsets) - 1
    order, merged = np.empty(size, np.int32), np.empty(size, np.int32)
    keys, merged_keys = np.empty(size, np.uint64), np.empty(size, np.uint64)
    for i in range(size):
        order[i], keys[i] = i, head(data, offsets[i], offsets[i + 1])
    width = 1
    while width < size:
        for start in range(0, size, 2 * width):
            middle, end = min(start + width, size), min(start + 2 * width, size)
            a, b = start, middle
            for at in range(start, end):
                if a == middle or b == end:
                    left = b == end
                elif keys[a] != keys[b]:
                    left = keys[a] < keys[b]
                else:
                    left = compare(data, offsets, order[a], data, offsets, order[b]) <= 0
                source = a if left else b
                merged[at], merged_keys[at] = order[source], keys[source]
                a, b = a + left, b + (not left)
        order, merged, keys, merged_keys = merged, order, merged_keys, keys
        width *= 2
    return order
