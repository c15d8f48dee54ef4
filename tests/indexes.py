"""Building indexes in the test's own process."""

import json

import numpy as np

from clsi_server.index import Snapshot, build_batch, build_generation, build_segment, empty_generation
from clsi_server.settings import Settings


def batch_of(documents):
    """`documents` maps ids to documents, or to None for a delete."""
    bodies = [None if document is None else json.dumps(document).encode() for document in documents.values()]
    return build_batch(list(documents), bodies)


def snapshot_of(documents, *writes, **settings):
    """A generation of the documents, with each later write in the tail."""
    generation = build_generation([batch_of(documents)], Settings(**settings), None, lambda *_: None)
    snapshot = Snapshot.of(generation, 1)
    for write in writes:
        snapshot = snapshot.extended([build_segment(batch_of(write), generation.model)], snapshot.revision + 1)
    return snapshot


def topical_documents(count, seed=0, topics=12, words=40, prefix="d"):
    """Documents that draw most words from one topic. The words, such as t3w17, have no stems or stop words."""
    rng = np.random.default_rng(seed)
    chances = 1 / np.arange(1, words + 1)
    documents = {}
    for number in range(count):
        size = rng.integers(3, 25)
        chosen = np.where(rng.random(size) < 0.8, rng.integers(topics), rng.integers(topics, size=size))
        drawn = rng.choice(words, size, p=chances / chances.sum())
        documents[f"{prefix}{number}"] = {"text": " ".join(f"t{t}w{w}" for t, w in zip(chosen, drawn, strict=True))}
    return documents


def rewritten(document, size, **settings):
    """A snapshot of three segments with replaced and deleted documents, and the live ones. `document()` makes each."""
    writes = [
        {f"d{n}": document() for n in range(size)},
        {f"d{n}": document() if n % 3 else None for n in range(size * 7 // 8, size * 9 // 8)},
        {f"d{n}": document() if n % 3 else None for n in range(0, size * 9 // 8, 32)},
    ]
    snapshot = snapshot_of(*writes, **settings)
    assert len(snapshot.segments) == 3
    return snapshot, {key: each for key, each in (writes[0] | writes[1] | writes[2]).items() if each}


def unbuilt_snapshot_of(documents, **settings):
    """The documents as they are searched before the first rebuild."""
    empty = empty_generation(Settings(**settings))
    return Snapshot.of(empty, 0).extended([build_segment(batch_of(documents), empty.model)], 1)
