"""Counting the terms that runs of other terms add: the concepts of synonym phrases, and collocations."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from clsi.kernels.compiled import kernel
from clsi.kernels.primitives import gallop
from clsi_server.arrays import Ints, Mask, Offsets
from clsi_server.strings import Strings

# The terms in a row, and the term that they add.
Phrase = tuple[tuple[str, ...], str]


def count_phrases(
    texts: tuple[Offsets, Ints, Offsets, Ints], word_terms: Ints, joined: int, terms: Strings, phrases: Sequence[Phrase]
) -> Any:
    """The added terms' counts, documents by terms, from walking a trie of the phrases along every text.

    An edge's key is its state times the number of terms, plus its term.
    """
    names = sorted({term for parts, added in phrases for term in (*parts, added)})
    numbers = dict(zip(names, terms.find(Strings.of(names)).tolist(), strict=True))
    edges: dict[int, int] = {}
    endings = set()
    for parts, added in phrases:
        state = 0
        for part in parts:
            state = edges.setdefault(state * len(terms) + numbers[part], len(edges) + 1)
        endings.add((state, numbers[added]))
    keys, targets = np.array(sorted(edges.items()), np.int64).T.copy()
    first_states = np.zeros(len(terms), np.int64)
    first_states[keys[keys < len(terms)]] = targets[keys < len(terms)]
    ending, adding = np.array(sorted(endings), np.int32).T
    adds = sparse.csr_array((np.ones(len(ending), np.int32), (ending, adding)), shape=(len(edges) + 1, len(terms)))
    rows, states, weights = _walk(*texts, word_terms, joined, first_states, keys, targets, np.diff(adds.indptr) > 0).T
    counts = sparse.csr_array((weights, (rows, states)), shape=(len(texts[0]) - 1, len(edges) + 1)) @ adds
    counts.sort_indices()
    return counts


@kernel
def _walk(
    row_offsets: Offsets,
    text_weights: Ints,
    text_offsets: Offsets,
    tokens: Ints,
    word_terms: Ints,
    joined: int,
    first_states: Offsets,
    keys: Offsets,
    targets: Offsets,
    final: Mask,
) -> Ints:
    """(found, 3): the row, the final state and the field's weight of each occurrence."""
    found = []
    for row in range(len(row_offsets) - 1):
        for text in range(row_offsets[row], row_offsets[row + 1]):
            end = text_offsets[text + 1] if text_weights[text] else 0
            for start in range(text_offsets[text], end):
                state = first_states[word_terms[tokens[start]]]
                if final[state]:
                    found.append((row, state, text_weights[text]))
                for at in range(start + 1, end if state and tokens[start] >= joined else 0):
                    if tokens[at] < joined:
                        continue
                    key = state * len(first_states) + word_terms[tokens[at]]
                    edge = gallop(keys, 0, len(keys), key)
                    if edge == len(keys) or keys[edge] != key:
                        break
                    state = targets[edge]
                    if final[state]:
                        found.append((row, state, text_weights[text]))
    table = np.empty((len(found), 3), np.int32)
    for i in range(len(found)):
        table[i, 0], table[i, 1], table[i, 2] = found[i]
    return table
