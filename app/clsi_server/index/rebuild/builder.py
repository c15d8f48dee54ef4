"""Running the steps of a rebuild or a merge in order, a segment at a time on each core or on a cluster."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from clsi.parallel import serial_blas
from clsi_server.index.generation import Entry, Manifest, Shelf
from clsi_server.index.merge import merge_batches
from clsi_server.index.model import Model
from clsi_server.index.rebuild import steps
from clsi_server.index.rebuild.learning import choose_lexicon
from clsi_server.index.rebuild.plan import Source, mask_superseded, plan_segments
from clsi_server.index.rebuild.steps import Draw
from clsi_server.settings import Settings

# A lexicon is chosen, and a basis learnt, from about this many documents at most. The rest are folded in.
_LEXICON_FROM, _LEARNT_FROM = 20_000, 200_000
# Steps whose arguments are held at once. Those of `steps.split` are megabytes.
_WAITING = 64

Progress = Callable[[str, float], None]
Result = TypeVar("Result")
# The name of a file of batches, or ids and bodies that are still to be split.
Piece = str | tuple[list[str], list[bytes | None]]


@dataclass(frozen=True)
class Builder:
    """`progress` is given each stage's name and the share done so far."""

    shelf: Shelf
    executor: Executor
    progress: Progress
    segment_bytes: int

    def read(self, pieces: Iterable[Piece]) -> list[str]:
        """The pieces' files, in order."""
        self.progress("reading", 0)
        made: list[str | Future[str]] = []
        for piece in pieces:
            self.progress("reading", 0)
            made.append(piece if isinstance(piece, str) else self._submit(steps.split, piece))
            if len(made) > _WAITING // 4:
                _finished(made[-_WAITING // 4])
        return list(map(_finished, made))

    def rebuild(
        self, previous: Manifest | None, files: list[str], settings: Settings, factorising: Executor | None = None
    ) -> Manifest:
        """A new model for the previous generation's documents and those in later files, which come oldest first."""
        entries, documents = self._segments(previous, files, purge=True)
        draw = Draw(_LEXICON_FROM / max(documents, 1), settings.seed)
        drawn = self._each(steps.sample, [(each.batch, each.dead, draw) for each in entries], "counting", 0.25, 0.3)
        lexicon = choose_lexicon(drawn[0] if len(drawn) == 1 else merge_batches(drawn, keep_tombstones=False), settings)
        del drawn
        draw = Draw(_LEARNT_FROM / max(documents, 1), settings.seed)
        arguments = [(each.batch, each.postings, lexicon, each.dead, draw) for each in entries]
        postings, samples = map(list, zip(*self._each(steps.index, arguments, "counting", 0.3, 0.5), strict=True))
        (model,) = self._each(
            steps.learn, [(samples, documents, lexicon, settings, factorising)], "factorising", 0.5, 0.7
        )
        entries = [replace(each, postings=name, vectors="") for each, name in zip(entries, postings, strict=True)]
        return Manifest(model, self._projected(entries, model), documents)

    def merge(self, previous: Manifest | None, files: list[str], model: str) -> Manifest:
        """The same under a model that there is already: only the new and merged segments are written."""
        entries, documents = self._segments(previous, files, purge=False)
        lexicon, new = self.shelf.load(model, Model).lexicon, [each for each in entries if not each.postings]
        made = iter(
            self._each(
                steps.index, [(each.batch, None, lexicon, each.dead, None) for each in new], "counting", 0.3, 0.7
            )
        )
        entries = [each if each.postings else replace(each, postings=next(made)[0]) for each in entries]
        return Manifest(model, self._projected(entries, model), documents)

    def _segments(self, previous: Manifest | None, files: list[str], *, purge: bool) -> tuple[list[Entry], int]:
        """The next generation's batches, with the postings and vectors that they had, and its number of documents."""
        entries = previous.entries if previous else []
        names = [entry.batch for entry in entries] + files
        sources = list(chain.from_iterable(self._each(steps.describe, [(name,) for name in names], "reading", 0, 0.05)))
        old, new = sources[: len(entries)], sources[len(entries) :]
        for source in sources:
            source.live = source.live.copy()
        for source, entry in zip(old, entries, strict=True):
            source.entry, source.holds_deleted, source.live[entry.dead] = entry, entry.holds_deleted, False
        mask_superseded(old, new)
        for source in old:
            source.holds_deleted &= not source.live.all()
        planned = plan_segments(old, new, self.segment_bytes, purge=purge)
        merges = [
            ([(s.source.name, s.source.place, s.rows) for s in each],) for each in planned if isinstance(each, list)
        ]
        merged = iter(self._each(steps.merge, merges, "merging", 0.05, 0.25))
        fresh = Entry("", "", "", np.empty(0, np.int32), False)
        entries = [_kept(each) if isinstance(each, Source) else replace(fresh, batch=next(merged)) for each in planned]
        return entries, sum(int(np.count_nonzero(source.live)) for source in sources)

    def _projected(self, entries: list[Entry], model: str) -> list[Entry]:
        arguments = [(each.batch, each.postings, model) for each in entries if not each.vectors]
        made = iter(self._each(steps.project, arguments, "projecting", 0.7, 0.95))
        return [each if each.vectors else replace(each, vectors=next(made)) for each in entries]

    def _submit(self, step: Callable[..., Result], arguments: tuple[Any, ...]) -> Future[Result]:
        return self.executor.submit(_step, step, self.shelf, *arguments)

    def _each(
        self, step: Callable[..., Result], arguments: Sequence[tuple[Any, ...]], stage: str, start: float, end: float
    ) -> list[Result]:
        futures: list[Future[Result]] = []
        try:
            for done in range(len(arguments)):
                self.progress(stage, start + (end - start) * done / len(arguments))
                ahead = arguments[len(futures) : done + _WAITING]
                futures += [self._submit(step, each) for each in ahead]
                futures[done].result()
            return [future.result() for future in futures]
        finally:
            for future in futures:
                future.cancel()


def _step(step: Callable[..., Result], shelf: Shelf, *arguments: Any) -> Result:
    with serial_blas():
        result = step(shelf, *arguments)
    shelf.check()
    return result


def _finished(made: str | Future[str]) -> str:
    return made if isinstance(made, str) else made.result()


def _kept(source: Source) -> Entry:
    assert source.entry is not None
    return replace(source.entry, dead=np.flatnonzero(~source.live).astype(np.int32), holds_deleted=source.holds_deleted)
