"""Patterns of counts by field, against counting the words of each field."""

import math
import random
from collections import Counter

import numpy as np
import pytest

from clsi_server.index.saturation import LARGEST_COUNT
from clsi_server.index.searchable import Searchable
from tests.indexes import postings_of, snapshot_of

FIELDS = [f"f{n}" for n in range(300)]
WORDS = ["oak", "elm", "ash", "fir", "yew"]


@pytest.fixture(scope="module")
def built():
    rng = random.Random(0)

    def document():
        fields = FIELDS[:3] + rng.sample(FIELDS[3:], rng.choice([0, 0, 2, 40]))
        return {field: " ".join(rng.choices(WORDS, k=rng.choice([0, 1, 2, 9]))) for field in fields}

    documents = {f"d{n:03}": document() for n in range(500)} | {"long": {"f0": "oak " * 5000, "f1": ["elm", "oak elm"]}}
    return documents, snapshot_of(documents, language="other", searchable={"f0": 1}, collocations=False, rank=2)


@pytest.mark.parametrize(
    "weights",
    [{"f0": 1}, {"f1": 100, "f2": 0.01}, {"f99": 1}, {field: n % 7 / 3 for n, field in enumerate(FIELDS)}],
    ids=["as built", "extremes", "a rare field", "every field"],
)
def test_any_weights_give_the_counts_and_lengths_of_the_fields(built, weights):
    documents, snapshot = built
    expected, lengths = Counter(), Counter()
    for row, document in enumerate(documents.values()):
        for field, text in document.items():
            for word in (text if isinstance(text, str) else " ".join(text)).split():
                expected[word, row] += math.ceil(16 * weights.get(field, 0))
                lengths[row] += math.ceil(16 * weights.get(field, 0)) / 16

    weighted = snapshot.weighted(Searchable(weights, automatic=False))

    (segment,) = weighted.segments
    terms = enumerate(segment.terms.tolist())
    counts = {(term, row): count for at, term in terms for row, count, _ in postings_of(segment, at)}
    assert counts == {key: min(count, LARGEST_COUNT) for key, count in expected.items() if count}
    assert segment.lengths(segment.batch.rows()).tolist() == [lengths[row] for row in range(len(documents))]
    assert weighted.total_length == lengths.total()
    assert len(segment.inverted.patterns) > 1024, "more than are ranked by use"

    rows, numbers = np.arange(3, len(documents), 7, dtype=np.int32), np.arange(len(segment.terms), dtype=np.int32) - 1
    matrix = segment.inverted.matrix(segment.weighed.counts, rows, numbers, len(numbers) - 1)
    plain = [[counts.get((term, row), 0) / 16 for term in segment.terms.tolist()[1:]] for row in rows.tolist()]
    assert matrix.toarray().tolist() == plain
    assert matrix.nnz == np.count_nonzero(plain)
