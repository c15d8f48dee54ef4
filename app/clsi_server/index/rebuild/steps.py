"""The steps of a rebuild. Each reads from the shelf and writes to it, so it may run on another machine."""

from collections.abc import Sequence
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from clsi.kernels.compiled import kernel
from clsi_server.arrays import Doubles, Ints, Mask
from clsi_server.index import segment
from clsi_server.index.batch import Batch
from clsi_server.index.files import release
from clsi_server.index.generation import Shelf
from clsi_server.index.inverted import Inverted, invert
from clsi_server.index.merge import merge_batches
from clsi_server.index.model import Model
from clsi_server.index.patterns import weigh
from clsi_server.index.pieces import build_large_batch
from clsi_server.index.rebuild import learning
from clsi_server.index.rebuild.plan import Source
from clsi_server.index.vocabulary import Lexicon
from clsi_server.settings import Settings
from clsi_server.strings import Table
from clsi_server.text import STOP


class Draw(NamedTuple):
    """A share of the documents, chosen by their ids: the same ones, whichever segments they lie in."""

    share: float
    seed: int

    def of(self, batch: Batch, dead: Ints) -> Mask:
        chosen: Mask = _lots(batch.ids.table, self.seed) < self.share
        chosen[dead] = False
        return chosen


def split(shelf: Shelf, ids: list[str], bodies: list[bytes | None]) -> str:
    return shelf.save("batch", build_large_batch(ids, bodies), scratch=True)


def describe(shelf: Shelf, name: str) -> list[Source]:
    return [Source.of(name, at, batch) for at, batch in enumerate(shelf.batches(name))]


def merge(shelf: Shelf, slices: Sequence[tuple[str, int, Ints]]) -> str:
    batches, masks = [shelf.batches(name)[place] for name, place, _ in slices], []
    for batch, (_, _, rows) in zip(batches, slices, strict=True):
        masks.append(np.zeros(len(batch), np.bool_))
        masks[-1][rows] = True
    merged = merge_batches(batches, keep_tombstones=False, only=masks, compressed=True, executor=None)
    for batch in batches:
        release(batch.forward.data)
    return shelf.save("batch", merged)


def sample(shelf: Shelf, name: str, dead: Ints, draw: Draw) -> Batch:
    batch = shelf.load(name, Batch)
    return merge_batches([batch], keep_tombstones=False, only=[draw.of(batch, dead)], with_columns=False)


def index(
    shelf: Shelf, name: str, postings: str | None, lexicon: Lexicon, dead: Ints, draw: Draw | None
) -> tuple[str, learning.Sample | None]:
    """The batch's postings, which are the earlier ones if those still hold; and the counts of the drawn documents."""
    batch = shelf.load(name, Batch)
    weights, titles = lexicon.searchable.of_fields(batch.fields)
    inverted = shelf.load(postings, Inverted) if postings else None
    holds = inverted and inverted.lexicon == lexicon.digest and np.array_equal(inverted.title_fields, titles)
    if not (postings and inverted and holds):
        inverted = invert(batch, lexicon, None)
        postings = shelf.save("postings", inverted)
        release(batch.forward.data)
    if draw is None:
        return postings, None
    rows, terms = np.flatnonzero(draw.of(batch, dead)).astype(np.int32), inverted.vocabulary.terms
    # The basis takes no stop words, and theirs are the longest lists.
    numbers = np.arange(len(terms), dtype=np.int32)
    numbers[terms.starting_with(STOP)] = -1
    counts = inverted.matrix(weigh(inverted.patterns, weights).whole, rows, numbers, len(terms))
    return postings, learning.sample_of(batch.ids.take(rows), terms, counts)


def learn(
    shelf: Shelf,
    samples: list[learning.Sample],
    documents: int,
    lexicon: Lexicon,
    settings: Settings,
    executor: Executor | None,
) -> str:
    return shelf.save("model", learning.learn(samples, documents, lexicon, settings, executor))


def project(shelf: Shelf, name: str, postings: str, model: str) -> str:
    inverted, learnt = shelf.load(postings, Inverted), shelf.load(model, Model)
    weights = learnt.lexicon.searchable.of_fields(shelf.load(name, Batch).fields)[0]
    projected = segment.project(inverted, weights, learnt, None)
    release(inverted.data)
    return shelf.save("vectors", projected)


@kernel
def _lots(ids: Table, seed: int) -> Doubles:
    """A number in [0, 1) for each string, as if at random."""
    data, offsets = ids
    lots = np.empty(len(offsets) - 1)
    for i in range(len(lots)):
        digest = np.uint64(seed + 1)
        for at in range(offsets[i], offsets[i + 1] + 2):
            digest = (digest ^ np.uint64(data[at] if at < offsets[i + 1] else 0)) * np.uint64(0x9E3779B97F4A7C15)
            digest ^= digest >> np.uint64(32)
        lots[i] = (digest >> np.uint64(11)) / 2.0**53
    return lots
