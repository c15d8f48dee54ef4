"""Compressed bodies, against the bytes that were sent."""

import json
import pickle
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from clsi_server.index.merge import merge_batches
from tests.indexes import batch_of, topical_documents


def compressed(*batches, **options):
    return merge_batches(batches, keep_tombstones=False, compressed=True, **options)


def documents_of(batch):
    bodies = [bytes(batch.bodies.view(row)) for row in range(len(batch))]
    assert list(map(len, bodies)) == batch.bodies.sizes.tolist()
    return dict(zip(batch.ids.tolist(), map(json.loads, bodies), strict=True))


@pytest.fixture(scope="module")
def many():
    documents = topical_documents(4000) | {"empty": {}}
    return documents, compressed(batch_of(documents))


def test_many_short_documents_shrink_and_come_back_on_any_thread_or_machine(many):
    documents, batch = many

    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(documents_of, [batch] * 3)) == [documents] * 3
    assert bytes(pickle.loads(pickle.dumps(batch.bodies)).view(7)) == bytes(batch.bodies.view(7))
    assert len(batch.bodies.stored.data) < 0.7 * batch.bodies.sizes.sum()


@pytest.mark.parametrize("count", [1, 3, 12])
def test_a_few_long_documents_shrink_too(count):
    text = " ".join(each["text"] for each in topical_documents(4000).values())
    documents = {f"d{n}": {"text": text[n:]} for n in range(count)}

    batch = compressed(batch_of(documents))

    assert documents_of(batch) == documents
    assert len(batch.bodies.stored.data) < 0.5 * batch.bodies.sizes.sum()


def test_a_few_short_documents_are_stored_as_they_were_sent(many):
    documents, batch = many

    few = compressed(batch, only=[batch.rows() < 10])

    assert (len(few.bodies.dictionary), documents_of(few)) == (
        0,
        {key: documents[key] for key in sorted(documents)[:10]},
    )


@pytest.mark.parametrize(("added", "is_kept"), [(50, True), (3900, True), (4100, False)])
def test_a_batch_with_most_of_the_rows_keeps_its_dictionary(many, added, is_kept):
    (documents, batch), more = many, topical_documents(added, seed=1, prefix="e")
    halves = [compressed(batch_of(dict(list(more.items())[at::2]))) for at in (0, 1)] if added > 4000 else None

    merged = compressed(batch, *(halves or [compressed(batch_of(more))]))

    assert documents_of(merged) == documents | more
    assert np.array_equal(merged.bodies.dictionary, batch.bodies.dictionary) == is_kept


def test_a_dictionary_does_not_outlive_a_document_that_it_quotes():
    documents = {key: {"text": f"{each['text']} own{key}x"} for key, each in topical_documents(4000).items()}

    def quoted(batch):
        return {key.decode() for key in re.findall(rb"own(d\d+)x", batch.bodies.dictionary.tobytes())}

    batch = compressed(batch_of(documents))
    gone = sorted(quoted(batch))[::10]

    merged = compressed(batch, batch_of(dict.fromkeys(gone)))

    assert documents_of(merged) == {key: each for key, each in documents.items() if key not in gone}
    assert gone and quoted(merged).isdisjoint(gone)
