"""`Strings`, a table as Python uses it."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from clsi_server.arrays import Bytes, Ints, frozen, joined_offsets, narrowed
from clsi_server.lazy import lazy
from clsi_server.strings.search import Table, locate, sampled_heads
from clsi_server.strings.sorting import take, unique

# With a fixed seed, an upload could be made of strings whose hashes collide. No result depends on the seed.
_SEED = secrets.randbits(63)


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

    def pieces(self) -> list[bytes]:
        data = self.data.tobytes()
        return [data[start:end] for start, end in pairwise(self.offsets.tolist())]

    def take(self, indices: NDArray[np.integer]) -> "Strings":
        return Strings(*take(self.data, self.offsets, np.array(indices, np.int64)))

    def unique(self) -> tuple["Strings", Ints]:
        """The distinct strings in order, and the index of each original string among them."""
        data, offsets, places = unique(self.data, self.offsets, _SEED)
        return Strings(data, offsets), places

    # The methods below need a sorted table.

    @lazy
    def heads(self) -> NDArray[np.uint64]:
        """The `head` of every STRIDEth string. A search through these misses the cache far less often."""
        return frozen(sampled_heads(self.table))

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
