"""The workload's kind of documents as CLSI's uploads, for sizes that do not fit in the client's memory.

The recipe is that of `Workload.document`, with other random draws. Each paragraph is encoded once, and an upload is
joined from those pieces, so that the client takes little processor time from the service.
"""

from collections.abc import Iterable, Iterator, Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from benchmarks.corpora import Document
from benchmarks.engines.engine import BATCH
from benchmarks.speed.workload import CATEGORIES, CENTS, YEARS, halves


class Stream:
    def __init__(self, source: Sequence[Document]) -> None:
        encode = msgspec.json.encode
        # Each half lacks the quotation mark on the side where it is joined.
        self._heads = _table(
            b'"title":%b,"text":%b' % (encode(each["title"]), encode(halves(each["text"])[0])[:-1]) for each in source
        )
        self._tails = _table(encode(halves(each["text"])[1])[1:] for each in source)
        self._fields = _table(b',"category":%b,"year":%d,' % (encode(c), year) for c in CATEGORIES for year in YEARS)
        self._prices = _table(b'"price":%b}\n' % encode(cents / 100) for cents in range(CENTS))

    def bodies(self, size: int, batch: int = BATCH) -> Iterator[bytes]:
        """NDJSON of the documents d0 to d(size − 1), a batch at a time."""
        rng = np.random.default_rng(0)
        for start in range(0, size, batch):
            numbers = np.arange(start, min(start + batch, size))
            drawn = rng.integers(len(self._heads), size=(2, len(numbers)))
            first, second = np.where(numbers < len(self._heads), numbers, drawn)
            ids = _table(b'{"id":"d%d",' % number for number in numbers.tolist())
            others = [rng.choice(table, len(numbers)) for table in (self._fields, self._prices)]
            yield b"".join(np.column_stack([ids, self._heads[first], self._tails[second], *others]).ravel().tolist())


def _table(pieces: Iterable[bytes]) -> NDArray[np.object_]:
    return np.fromiter(pieces, object)
