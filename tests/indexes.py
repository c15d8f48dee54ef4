"""Building indexes in the test's own process."""

import json

import numpy as np

from clsi_server.index import Snapshot, build_batch, build_generation, build_segment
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
