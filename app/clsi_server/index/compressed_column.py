"""A large field of mostly distinct texts, such as ids or prose, which is kept compressed until a search names it."""

from dataclasses import dataclass

import numpy as np
import zstandard
from numpy.typing import NDArray

from clsi.kernels.compiled import kernel
from clsi_server.arrays import Bytes, Ints, copy_bytes, frozen, narrowed, offsets_of
from clsi_server.budget import spend
from clsi_server.index.column import NO_INTS, sorting_time
from clsi_server.index.sort_keys import HASH_BYTES, are_cut
from clsi_server.strings import Strings

# Short texts repeat one another from afar, so a large table of earlier places gains more than a cleverer search.
_PARAMETERS = zstandard.ZstdCompressionParameters(
    strategy=zstandard.STRATEGY_GREEDY, window_log=24, hash_log=20, chain_log=19, search_log=4, min_match=6
)
_IS_CUT = 1 << 15  # no cell is as long


@dataclass(frozen=True, eq=False)
class CompressedColumn:
    """The field's cells in the order of rows."""

    size: int
    data: Bytes  # a zstd frame of the cells, less the hashes
    hashes: Bytes  # of cut texts, which would only spoil the compression of the rest
    lengths: Bytes  # a zstd frame of each cell's length in 16 bits, of which the highest marks a cut text
    rows: Ints  # of each cell; empty if every row has just one

    @staticmethod
    def of(size: int, cells: Strings, rows: Ints) -> "CompressedColumn":
        cut = are_cut(cells)
        lengths = (cells.lengths() + _IS_CUT * cut).astype(np.uint16)
        rows = NO_INTS if len(rows) == size and (rows[1:] > rows[:-1]).all() else frozen(rows.copy())
        hashes = np.empty(HASH_BYTES * np.count_nonzero(cut), np.uint8)
        rest = np.empty(len(cells.data) - len(hashes), np.uint8)
        _take_apart(cells.data, frozen(lengths), rest, hashes)
        return CompressedColumn(size, _compressed(rest.data), frozen(hashes), _compressed(lengths.data), rows)

    def inflated(self) -> tuple[Strings, Ints]:
        """The cells, and the row of each."""
        size = zstandard.frame_content_size(self.data.data) + len(self.hashes)
        # The sort that follows is counted too, so that this is not done in vain.
        spend(5 * size + sorting_time(len(self.rows) or self.size, size))
        lengths = np.frombuffer(zstandard.decompress(self.lengths.data), np.uint16)
        rest, data = np.frombuffer(zstandard.decompress(self.data.data), np.uint8), np.empty(size, np.uint8)
        _put_together(rest, frozen(self.hashes), lengths, data)
        offsets = narrowed(offsets_of(lengths % _IS_CUT))
        return Strings(data, offsets), self.rows if len(self.rows) else np.arange(self.size, dtype=np.int32)


def _compressed(data: memoryview) -> Bytes:
    return np.frombuffer(zstandard.ZstdCompressor(compression_params=_PARAMETERS).compress(data), np.uint8)


@kernel
def _take_apart(data: Bytes, lengths: NDArray[np.uint16], rest: Bytes, hashes: Bytes) -> None:
    at = hashed = 0
    for length in lengths:
        size, tail = length % _IS_CUT, HASH_BYTES * (length >= _IS_CUT)
        copy_bytes(data, at, rest, at - hashed, size - tail)
        copy_bytes(data, at + size - tail, hashes, hashed, tail)
        at, hashed = at + size, hashed + tail


@kernel
def _put_together(rest: Bytes, hashes: Bytes, lengths: NDArray[np.uint16], data: Bytes) -> None:
    at = hashed = 0
    for length in lengths:
        size, tail = length % _IS_CUT, HASH_BYTES * (length >= _IS_CUT)
        copy_bytes(rest, at - hashed, data, at, size - tail)
        copy_bytes(hashes, hashed, data, at + size - tail, tail)
        at, hashed = at + size, hashed + tail
