"""A generation: a model and some segments of bounded size, as a rebuild publishes them."""

from dataclasses import dataclass
from typing import Protocol, TypeVar

from clsi_server.arrays import Ints
from clsi_server.index.batch import Batch
from clsi_server.index.inverted import Inverted
from clsi_server.index.model import Model
from clsi_server.index.segment import Projected, Segment
from clsi_server.lazy import lazy

Value = TypeVar("Value")


class Shelf(Protocol):
    """Where the parts of one collection's generations are kept, by name."""

    def save(self, kind: str, value: object, *, scratch: bool = False) -> str:
        """Returns its new name. Scratch is needed only until the rebuild ends."""

    def load(self, name: str, kind: type[Value]) -> Value: ...

    def batches(self, name: str) -> list[Batch]:
        """Of a batch's file, or of a large write's."""

    def check(self) -> None:
        """Raise `UnreadableIndex` if anything that was loaded has since been written over."""


@dataclass(frozen=True, eq=False)
class Entry:
    """A segment's files. Each depends on less than the next, and outlives it."""

    batch: str
    postings: str  # depend on the lexicon
    vectors: str  # depend on the basis
    dead: Ints  # the rows that were replaced or deleted before the generation was made
    holds_deleted: bool  # the text of a document that was deleted, which the next rebuild must remove


@dataclass(frozen=True, eq=False)
class Manifest:
    model: str
    entries: list[Entry]
    documents: int

    def files(self) -> list[str]:
        return [self.model, *(name for each in self.entries for name in (each.batch, each.postings, each.vectors))]


@dataclass(frozen=True, eq=False)
class Generation:
    id: str
    model: Model
    segments: tuple[Segment, ...]  # at least one
    dead: tuple[Ints, ...]  # of each

    @lazy
    def size(self) -> int:
        """The number of rows, dead or not."""
        return sum(map(len, self.segments))


def open_generation(id: str, manifest: Manifest, shelf: Shelf) -> Generation:
    model, segments = shelf.load(manifest.model, Model), []
    for entry in manifest.entries:
        batch = shelf.load(entry.batch, Batch)
        derived = shelf.load(entry.postings, Inverted), shelf.load(entry.vectors, Projected)
        segments.append(Segment(batch, *derived, *model.lexicon.searchable.of_fields(batch.fields)))
    return Generation(id, model, tuple(segments), tuple(entry.dead for entry in manifest.entries))
