"""A large field of mostly distinct texts, such as ids or prose, which is kept compressed until a search names it."""

from dataclasses import dataclass

import numpy as np
import zstandard

from clsi_server.arrays import Bytes, Ints, Mask, frozen, narrowed, offsets_of
from clsi_server.budget import spend
from clsi_server.index.column import NO_INTS, sorting_time
from clsi_server.index.sort_keys import HASH_BYTES, are_cut
from clsi_server.strings import Strings

# Short texts repeat one another from afar, so a large table of earlier places gains more than a cleverer search.
_PARAMETERS = zstandard.ZstdCompressionParameters(
    strategy=zstandard.STRATEGY_GREEDY, window_log=24, hash_log=21, chain_log=19, search_log=3, min_match=6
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
        is_hash = _hash_bytes(cells.offsets, cut)
        lengths = (cells.lengths() + _IS_CUT * cut).astype(np.uint16)
        rows = NO_INTS if len(rows) == size and (rows[1:] > rows[:-1]).all() else frozen(rows.copy())
        data, hashes = _compressed(cells.data[~is_hash].data), frozen(cells.data[is_hash])
        return CompressedColumn(size, data, hashes, _compressed(lengths.data), rows)

    def inflated(self) -> tuple[Strings, Ints]:
        """The cells, and the row of each."""
        size = zstandard.frame_content_size(self.data.data) + len(self.hashes)
        # The sort that follows is counted too, so that this is not done in vain.
        spend(5 * size + sorting_time(len(self.rows) or self.size, size))
        lengths = np.frombuffer(zstandard.decompress(self.lengths.data), np.uint16)
        offsets, data = narrowed(offsets_of(lengths % _IS_CUT)), np.empty(size, np.uint8)
        is_hash = _hash_bytes(offsets, lengths >= _IS_CUT)
        data[is_hash], data[~is_hash] = self.hashes, np.frombuffer(zstandard.decompress(self.data.data), np.uint8)
        return Strings(data, offsets), self.rows if len(self.rows) else np.arange(self.size, dtype=np.int32)


def _compressed(data: memoryview) -> Bytes:
    return np.frombuffer(zstandard.ZstdCompressor(compression_params=_PARAMETERS).compress(data), np.uint8)


def _hash_bytes(offsets: Ints, cut: Mask) -> Mask:
    is_hash, ends = np.zeros(offsets[-1], np.bool_), offsets[1:][cut].astype(np.intp)
    for back in range(1, HASH_BYTES + 1):
        is_hash[ends - back] = True
    return is_hash
