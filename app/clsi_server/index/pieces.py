"""Indexing any number of documents in bounded memory.

Parsing and splitting take up to 15 times a document's weight, and hold the GIL, so they work on small groups. Merging
and counting take a third of that, and repeat work for each word in each batch, so they get several groups at once.
"""

from collections.abc import Iterable, Iterator
from functools import partial

from clsi_server.grouping import grouped
from clsi_server.index.batch import ROW_WEIGHT, VALUE_WEIGHT, Batch, build_batch
from clsi_server.index.merge import merge_batches
from clsi_server.index.model import Model
from clsi_server.index.segment import Segment, build_segment

_GROUP_WEIGHT = 1 << 20
_LEAST_SEGMENT_WEIGHT, _MOST_SEGMENT_WEIGHT = 6 << 20, 24 << 20
_SEGMENTS_A_WRITE = 4

# An id and its body, or None for a tombstone.
Document = tuple[str, bytes | None]


def build_segments(documents: Iterable[Document], model: Model, size: int = 0) -> Iterator[Segment]:
    """Segments of documents with distinct ids, each built when it is asked for.

    `size` is how many bytes of documents the caller already has in memory. A larger write may use larger segments.
    """
    enough = min(max(size // _SEGMENTS_A_WRITE, _LEAST_SEGMENT_WEIGHT), _MOST_SEGMENT_WEIGHT)
    vector = model.space.rank // 2 if len(model.centres) else 2 * model.space.rank
    groups = grouped(_small_batches(documents), lambda batch: batch.weight + vector * len(batch), enough)
    return map(partial(build_segment, model=model), map(_merged, groups))


def build_large_batch(ids: Iterable[str], bodies: Iterable[bytes | None]) -> Batch:
    """What `build_batch` gives, in less memory."""
    return _merged(list(_small_batches(zip(ids, bodies, strict=True))))


def _small_batches(documents: Iterable[Document]) -> Iterator[Batch]:
    for group in grouped(documents, _estimated_weight, _GROUP_WEIGHT):
        yield build_batch([id for id, _ in group], [body for _, body in group])


def _estimated_weight(document: Document) -> int:
    body = document[1] or b""
    commas = len(body) - len(body.replace(b",", b""))  # several times as quick as `count`
    return ROW_WEIGHT + len(body) + VALUE_WEIGHT * commas


def _merged(batches: list[Batch]) -> Batch:
    """Merge the batches and empty the list. The caller still refers to it, which would keep them in memory."""
    merged = batches[0] if len(batches) == 1 else merge_batches(batches, keep_tombstones=True)
    batches.clear()
    return merged
