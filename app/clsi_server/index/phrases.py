"""Finding phrases that are indexed as one extra term: multi-word synonyms and collocations."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clsi.kernels.compiled import kernel
from clsi.kernels.primitives import gallop
from clsi_server.arrays import Ints, Offsets, offsets_of
from clsi_server.index.forward import Texts
from clsi_server.strings import Strings

# The phrase's terms in order, and the extra term.
Phrase = tuple[tuple[str, ...], str]
NO_PHRASES = np.empty((0, 2), np.int32)


class Trie(NamedTuple):
    first_states: Offsets  # for each term, the state that it leads to from the root, or 0
    keys: Offsets  # of the edges, ascending: state × number of terms + term id
    targets: Offsets  # the state that each edge leads to
    ending_offsets: Offsets  # each state's run of `added`
    added: Ints  # the extra terms of the phrases that end there


def build_trie(terms: Strings, phrases: Sequence[Phrase]) -> Trie | None:
    """Of the phrases whose terms are all in the table, if any are."""
    if not phrases:
        return None
    names = sorted({term for parts, added in phrases for term in (*parts, added)})
    numbers = dict(zip(names, terms.find(Strings.of(names)).tolist(), strict=True))
    edges: dict[int, int] = {}
    endings = set()
    for parts, added in phrases:
        if numbers[added] >= 0 and min(map(numbers.__getitem__, parts)) >= 0:
            state = 0
            for part in parts:
                state = edges.setdefault(state * len(terms) + numbers[part], len(edges) + 1)
            endings.add((state, numbers[added]))
    if not edges:
        return None
    keys, targets = np.array(sorted(edges.items()), np.int64).T.copy()
    first_states = np.zeros(len(terms), np.int64)
    first_states[keys[keys < len(terms)]] = targets[keys < len(terms)]
    ending, adding = np.array(sorted(endings), np.int32).T.copy()
    return Trie(first_states, keys, targets, offsets_of(np.bincount(ending, minlength=len(edges) + 1)), adding)


@kernel
def find_phrases(texts: Texts, word_terms: Ints, joined: int, trie: Trie) -> Ints:
    """(found, 2): the text and the extra term of each occurrence, text by text."""
    (_, _, text_offsets, tokens), (first_states, keys, targets, ending_offsets, added) = texts, trie
    found = []
    for text in range(len(text_offsets) - 1):
        end = text_offsets[text + 1]
        for start in range(text_offsets[text], end):
            state = first_states[word_terms[tokens[start]]]
            for at in range(start, (end if tokens[start] >= joined else start + 1) if state else 0):
                if at > start:
                    if tokens[at] < joined:
                        continue
                    key = state * len(first_states) + word_terms[tokens[at]]
                    edge = gallop(keys, 0, len(keys), key)
                    if edge == len(keys) or keys[edge] != key:
                        break
                    state = targets[edge]
                for i in range(ending_offsets[state], ending_offsets[state + 1]):
                    found.append((text, added[i]))
    table = np.empty((len(found), 2), np.int32)
    for i in range(len(found)):
        table[i, 0], table[i, 1] = found[i]
    return table
