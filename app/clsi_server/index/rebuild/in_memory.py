"""Generations that are built in memory and never published: the empty one, and those that tuning tries."""

import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from dataclasses import replace
from typing import Any, ParamSpec, TypeVar

import numpy as np

from clsi_server.index.batch import Batch, build_batch
from clsi_server.index.counts import as_matrix
from clsi_server.index.generation import Entry, Generation, Manifest, open_generation
from clsi_server.index.rebuild.builder import Builder, Progress
from clsi_server.index.rebuild.learning import Sample, choose_lexicon, learn
from clsi_server.index.segment import build_segment
from clsi_server.limits import SEGMENT_BYTES
from clsi_server.settings import Settings

Parameters = ParamSpec("Parameters")
Value = TypeVar("Value")


class MemoryShelf(dict[str, Any]):
    def save(self, kind: str, value: object, *, scratch: bool = False) -> str:
        name = f"{uuid.uuid4().hex}.{kind}"
        self[name] = value
        return name

    def load(self, name: str, kind: type[Value]) -> Value:
        value: Value = self[name]
        return value

    def batches(self, name: str) -> list[Batch]:
        return [self[name]]

    def check(self) -> None:
        """Nothing can write over memory."""


class _InTurn(Executor):
    """Each step uses every core itself."""

    def submit(
        self, fn: Callable[Parameters, Value], /, *args: Parameters.args, **kwargs: Parameters.kwargs
    ) -> Future[Value]:
        future: Future[Value] = Future()
        future.set_result(fn(*args, **kwargs))
        return future


def build_generation(
    batches: Sequence[Batch],
    settings: Settings,
    executor: Executor | None,
    progress: Progress,
    previous: Generation | None = None,
    segment_bytes: int = SEGMENT_BYTES,
) -> Generation:
    """Learn a model from a generation's documents and later batches, oldest first. `executor` is for the basis."""
    shelf = MemoryShelf()
    entries = [
        Entry(shelf.save("batch", segment.batch), shelf.save("postings", segment.inverted), "", dead, False)
        for segment, dead in (zip(previous.segments, previous.dead, strict=True) if previous else ())
    ]
    files = [shelf.save("batch", batch) for batch in batches]
    manifest = Builder(shelf, _InTurn(), progress, segment_bytes).rebuild(
        Manifest("", entries, 0), files, settings, executor
    )
    return open_generation(uuid.uuid4().hex, manifest, shelf)


def empty_generation(settings: Settings) -> Generation:
    """The keyword-only generation that serves until the first rebuild. Every process makes the same one."""
    batch, none = build_batch([], []), np.empty(0, np.int32)
    lexicon = choose_lexicon(batch, settings)
    counts = as_matrix(np.empty(0, np.float32), none, np.zeros(1, np.int64), 0)
    model = learn([Sample(batch.ids, batch.words, counts)], 0, lexicon, settings, None)
    # Segments are saved under this id, which must therefore change with the stop list.
    model = replace(model, id=uuid.uuid5(uuid.NAMESPACE_OID, f"{settings.of_model()} {lexicon.digest}").hex)
    return Generation(model.id, model, (build_segment(batch, model),), (none,))
