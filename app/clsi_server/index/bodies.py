"""Documents as they were sent. In a generation each is compressed alone, with a dictionary that they share."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

import msgspec
import numpy as np
import zstandard

from clsi_server.arrays import Bytes, Ints, evenly, frozen, narrowed, offsets_of
from clsi_server.lazy import lazy
from clsi_server.strings import Strings

NO_DICTIONARY = frozen(np.empty(0, np.uint8))
# Higher levels and larger dictionaries save 2% more, and take a third longer.
_LEVEL, _DICTIONARY_BYTES = 1, 64 << 10
_SAMPLES, _SAMPLE_BYTES = 2000, 2000
_FORMAT = zstandard.FORMAT_ZSTD1_MAGICLESS

# These parse one level. Values stay as the bytes that were sent, so `1.10` and large integers come back unchanged.
raw_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
raw_items = msgspec.json.Decoder(list[msgspec.Raw]).decode


@dataclass(frozen=True, eq=False)
class Bodies:
    stored: Strings
    sizes: Ints  # as they were sent; 0 for a tombstone
    dictionary: Bytes  # empty where they are stored as they were sent

    @staticmethod
    def of(plain: Strings) -> "Bodies":
        return Bodies(plain, frozen(plain.lengths()), NO_DICTIONARY)

    def __reduce__(self) -> tuple[type["Bodies"], tuple[Strings, Ints, Bytes]]:
        return Bodies, (self.stored, self.sizes, self.dictionary)

    def view(self, row: int) -> memoryview:
        return memoryview(self.restore(self.stored.view(row)))

    @lazy
    def restore(self) -> Callable[[memoryview], memoryview | bytes]:
        """From a body as it is stored to the body as it was sent."""
        if not len(self.dictionary):
            return memoryview
        each = _Decompressors(zstandard.ZstdCompressionDict(self.dictionary.tobytes()))
        return lambda stored: each.own.decompress(stored)

    def take(self, rows: Ints, dictionary: Bytes) -> Strings:
        """These rows' bodies as they are stored under a dictionary, which may be none."""
        if np.array_equal(dictionary, self.dictionary):
            return self.stored.take(rows)
        plain = self.stored
        if len(self.dictionary):
            plain = Strings.of_bytes([bytes(self.view(row)) for row in rows.tolist()])
            rows = np.arange(len(rows), dtype=np.int32)
        return _compressed(plain, rows, dictionary) if len(dictionary) and len(rows) else plain.take(rows)


class _Decompressors(threading.local):
    """A decompressor keeps state while it works, so each thread has its own."""

    def __init__(self, dictionary: zstandard.ZstdCompressionDict) -> None:
        self.own = zstandard.ZstdDecompressor(dictionary, format=_FORMAT)


def choose_dictionary(sources: Sequence[tuple[Bodies, Ints]]) -> Bytes:
    """For these rows together. A source that has most of them keeps its own, and so is not compressed again.

    A dictionary quotes its documents, so a source that loses any row loses its dictionary too.
    """
    total = sum(len(rows) for _, rows in sources)
    if sum(int(bodies.sizes[rows].sum()) for bodies, rows in sources) < 4 * _DICTIONARY_BYTES:
        return NO_DICTIONARY
    samples: list[bytes | bytearray | memoryview] = []
    for bodies, rows in sources:
        if len(bodies.dictionary) and 2 * len(rows) > total and len(rows) == len(bodies.sizes):
            return bodies.dictionary
        chosen = rows[evenly(len(rows), -(-_SAMPLES * len(rows) // total))]
        samples += [bytes(bodies.view(row)[:_SAMPLE_BYTES]) for row in chosen.tolist()]
    try:
        trained = zstandard.train_dictionary(_DICTIONARY_BYTES, samples, k=200, d=8, f=18, accel=2, level=_LEVEL)
    except zstandard.ZstdError:  # too few samples, as of a handful of long documents, which need no dictionary
        return np.frombuffer(bytes(8), np.uint8)
    return np.frombuffer(trained.as_bytes(), np.uint8)


def _compressed(plain: Strings, rows: Ints, dictionary: Bytes) -> Strings:
    """In one call, which releases the GIL."""
    parameters = zstandard.ZstdCompressionParameters(compression_level=_LEVEL, format=_FORMAT, write_dict_id=False)
    prepared = zstandard.ZstdCompressionDict(dictionary.tobytes())
    prepared.precompute_compress(level=_LEVEL)
    spans = np.stack([plain.offsets[rows], plain.offsets[rows + 1] - plain.offsets[rows]], axis=1).astype(np.uint64)
    compressor = zstandard.ZstdCompressor(dict_data=prepared, compression_params=parameters)
    frames: list[bytes] = list(
        cast(Any, compressor).multi_compress_to_buffer(zstandard.BufferWithSegments(plain.data.data, spans.tobytes()))
    )
    lengths = np.fromiter(map(len, frames), np.int64, len(frames))
    return Strings(np.frombuffer(b"".join(frames), np.uint8), narrowed(offsets_of(lengths)))
