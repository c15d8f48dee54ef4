"""Counting phrases that are indexed as one extra term: multi-word synonyms and collocations."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from clsi.kernels.compiled import kernel
from clsi.kernels.primitives import gallop
from clsi_server.arrays import Ints, Mask, Offsets
from clsi_server.strings import Strings

# The phrase's terms in order, and the extra term.
Phrase = tuple[tuple[str, ...], str]
# A batch's row offsets, each text's weight, its text offsets and its tokens.
_Texts = tuple[Offsets, Ints, Offsets, Ints]


class _Trie(NamedTuple):
    first_states: Offsets  # for each term, the state that it leads to from the root, or 0
    keys: Offsets  # of the edges, ascending: state × number of terms + term id
    targets: Offsets  # the state that each edge leads to
    final: Mask  # the states at which a phrase ends


def count_phrases(texts: _Texts, word_terms: Ints, joined: int, terms: Strings, phrases: Sequence[Phrase]) -> Any:
    """The extra terms' counts, documents by terms, from walking a trie of the phrases along every text."""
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
    trie = _Trie(first_states, keys, targets, np.diff(adds.indptr) > 0)
    rows, states, weights = _walk(texts, word_terms, joined, trie).T
    counts = sparse.csr_array((weights, (rows, states)), shape=(len(texts[0]) - 1, len(edges) + 1)) @ adds
    counts.sort_indices()
    return counts


@kernel
def _walk(texts: _Texts, word_terms: Ints, joined: int, trie: _Trie) -> Ints:
    """(found, 3): the row, the final state and the field's weight of each occurrence."""
    (row_offsets, text_weights, text_offsets, tokens), (first_states, keys, targets, final) = texts, trie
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
