"""Building indexes in the test's own process."""

import json

import numpy as np

from clsi_server.index import Snapshot, build_batch, build_generation, build_segment, empty_generation
from clsi_server.index.postings import read_list
from clsi_server.limits import SEGMENT_BYTES
from clsi_server.search.filter.evaluate import passing_with_warnings
from clsi_server.settings import Settings


def batch_of(documents):
    """`documents` maps ids to documents, or to None for a delete."""
    bodies = [None if document is None else json.dumps(document).encode() for document in documents.values()]
    return build_batch(list(documents), bodies)


def generation_of(writes, previous=None, segment_bytes=SEGMENT_BYTES, **settings):
    batches = list(map(batch_of, writes))
    return build_generation(batches, Settings(**settings), None, lambda *_: None, previous, segment_bytes)


def postings_of(segment, term):
    """A term's rows, each with its count in sixteenths and the bits of its forms."""
    postings = segment.postings
    rows, codes = read_list(postings, *segment.inverted.offsets[term : term + 2].tolist())
    return list(zip(rows.tolist(), postings.counts[codes].tolist(), postings.forms[codes].tolist(), strict=True))


def snapshot_of(documents, *writes, segment_bytes=SEGMENT_BYTES, **settings):
    """A generation of the documents, with each later write in the tail."""
    generation = generation_of([documents], segment_bytes=segment_bytes, **settings)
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


def passing(snapshot, source, visible=None):
    return passing_with_warnings(snapshot, source, visible)[0]
