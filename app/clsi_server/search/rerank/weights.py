"""What each column of a query weighs."""

import math

import numpy as np

from clsi.kernels.compiled import inlined, kernel
from clsi_server.arrays import Floats
from clsi_server.index.packed import Packed
from clsi_server.index.postings import read_list
from clsi_server.index.saturation import COUNT_UNIT
from clsi_server.search.rerank.constants import PASSAGE, Recipe
from clsi_server.search.retrieve.lists import END, MERGED, START, Asked, Lists, postings_of

# Where documents average more passages than this, nearly all hold every word, so rarity is counted in passages.
_MANY_PASSAGES = 8


@kernel
def column_weights(packed: Packed, lists: Lists, asked: Asked, hybrid: bool, recipe: Recipe) -> Floats:
    """Each weight as a share of the whole query's, so that BM25 lies in [0, 1]. Unless hybrid, count × idf.

    A word that no document holds keeps its share: the best hit then fits the query badly, and its score says so.
    """
    size, frequencies, words = len(asked.counts), asked.frequencies, 1
    for column in asked.sequence:
        words = max(words, column + 1)
    by_passage = hybrid and packed.mean_length > _MANY_PASSAGES * PASSAGE
    units = packed.documents * (packed.mean_length / PASSAGE if by_passage else 1.0)
    weights, total = np.zeros(size, np.float32), 0.0
    for column in range(size):
        count, frequency, row = float(asked.counts[column]), float(frequencies[column]), asked.basis_rows[column]
        if not count:
            continue
        if hybrid:
            # Lowered for words that are repeated or come late, and raised for those that name a subject.
            count = count ** (1 - recipe.repetition) * math.exp(-recipe.lateness * min(column / words, 1.0))
            if by_passage:
                frequency = min(_passages_with(packed, lists, column), units)
            elif row >= 0:
                count *= packed.bursts[row] ** recipe.burst * packed.coherences[row] ** recipe.coherence
                frequency *= packed.substance[row]
        weights[column] = count * _idf(units, frequency if frequencies[column] else 1.0)
        total += weights[column]
    for column in range(size):
        weights[column] = weights[column] / total if weights[column] and frequencies[column] else 0
    return weights


@inlined
def _idf(units: float, frequency: float) -> float:
    return math.log1p((max(units - frequency, 0.0) + 0.5) / (frequency + 0.5))


@kernel
def _passages_with(packed: Packed, lists: Lists, column: int) -> float:
    """How many passages would hold a column if each document's occurrences fell at random among its passages."""
    total = 0.0
    for at, part in enumerate(packed.parts):
        entry, first = lists.table[at, column], packed.starts[at]
        postings = postings_of(packed, part, lists, entry[MERGED])
        rows, codes = read_list(postings, entry[START], entry[END])
        for i, row in enumerate(rows):
            passages = max(part.lengths[part.shapes[row]] / PASSAGE, 1.0)
            held = 1 - (1 - 1 / passages) ** max(postings.counts[codes[i]] / COUNT_UNIT, 1.0)
            total += passages * held * packed.live[first + row]
    return total
