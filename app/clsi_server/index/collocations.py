"""Finding collocations: pairs of terms that stand side by side far more often than by chance."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from clsi_server.arrays import Ints, Mask, Offsets, take_runs
from clsi_server.index.batch import Batch
from clsi_server.strings import Strings
from clsi_server.text import STOP

_SAMPLE_TOKENS, _MOST_TOKENS = 2_000_000, 4_000_000
_FEWEST = 3
# Dunning's G² at p = 0.001. In a large sample weak associations pass that too, so a pair also needs a high
# normalised pointwise mutual information.
_SIGNIFICANT = 10.83
_LEAST_NPMI = 0.4


def find_collocations(
    batch: Batch, terms: Strings, word_terms: Ints, field_weights: Ints, limit: int
) -> list[tuple[str, str]]:
    """Pairs of terms, the strongest first. A large batch is judged by rows spread evenly through it."""
    words, follows = _sample(batch, field_weights)
    tokens = word_terms[words]
    firsts = [starts[0] for starts, _ in strong_pairs(terms, tokens, follows, limit)]
    return [(terms[tokens[at]], terms[tokens[at + 1]]) for at in firsts]


def strong_pairs(terms: Strings, tokens: Ints, follows: Mask, limit: int) -> list[tuple[Offsets, float]]:
    """Where each pair starts, and its G², the strongest first.

    `tokens` has the term of each plain word in some texts, and `follows` whether it comes after another in its text.
    """
    stop = terms.starting_with(STOP)
    counts = (tokens < stop.start) | (tokens >= stop.stop)
    starts = np.flatnonzero(follows[1:] & counts[:-1] & counts[1:] & (tokens[:-1] != tokens[1:]))
    keys = tokens[starts].astype(np.int64) * len(terms) + tokens[starts + 1]
    order = keys.argsort(kind="stable")
    pairs, firsts, both = np.unique(keys[order], True, return_counts=True)
    left, right = np.divmod(pairs, max(len(terms), 1))
    occurrences, total = np.bincount(tokens), len(tokens)
    scores = _log_likelihood(both, occurrences[left], occurrences[right], total)
    npmi = np.log(both * total / (occurrences[left] * occurrences[right])) / np.log(total / both)
    kept = np.flatnonzero((both >= _FEWEST) & (scores >= _SIGNIFICANT) & (npmi >= _LEAST_NPMI))
    best = kept[np.argsort(-scores[kept], kind="stable")[:limit]].tolist()
    return [(starts[order[firsts[pair] : firsts[pair] + both[pair]]], float(scores[pair])) for pair in best]


def _sample(batch: Batch, field_weights: Ints) -> tuple[Ints, Mask]:
    """Plain words of searched texts, and whether each follows another in its text."""
    rows = batch.rows()[:: batch.forward.offsets[-1, 1] // _SAMPLE_TOKENS + 1]
    unpacked = batch.forward.take(rows)
    texts = np.flatnonzero(field_weights[unpacked.text_fields])
    words, offsets = take_runs(unpacked.tokens[:_MOST_TOKENS], unpacked.text_offsets.clip(0, _MOST_TOKENS), texts)
    plain = words >= batch.joined
    owners = np.repeat(np.arange(len(texts)), np.diff(offsets))[plain]
    return words[plain], np.diff(owners, prepend=-1) == 0


def _log_likelihood(both: Offsets, left: Offsets, right: Offsets, total: int) -> NDArray[np.float64]:
    """G² of the two-by-two table of a pair's first and second term."""

    def spread(*cells: Offsets | int) -> NDArray[np.float64]:
        return np.asarray(sum(xlogy(cell, cell) for cell in cells), np.float64)

    table = spread(both, left - both, right - both, total - left - right + both)
    return 2 * (table - spread(left, total - left) - spread(right, total - right) + spread(total))
