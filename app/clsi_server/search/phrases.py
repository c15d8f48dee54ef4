"""Finding terms side by side, in the forward list."""

import numpy as np

from clsi.compiled import inlined, kernel
from clsi.primitives import bits_above, lowest_bit, prefetch
from clsi_server.arrays import Ints, Offsets


@kernel
def with_phrase(
    row_offsets: Offsets,
    text_fields: Ints,
    field_weights: Ints,
    text_offsets: Offsets,
    tokens: Ints,
    word_terms: Ints,
    joined: int,
    term_words: Ints,
    phrase: Ints,
    candidates: Ints,
) -> Ints:
    """The candidates that have the phrase's terms, two or more, side by side in one searched text."""
    found = np.empty(len(candidates), np.int32)
    first, second = term_words[phrase[0]], term_words[phrase[1]]
    filled = 0
    for j in range(len(candidates)):
        # Three loads hang on each other, so each is started a few rows before the next needs it.
        if j + 12 < len(candidates):
            prefetch(row_offsets, candidates[j + 12], 1)
            prefetch(text_offsets, row_offsets[candidates[j + 8]], 1)
            prefetch(tokens, text_offsets[row_offsets[candidates[j + 4]]], 96)
        text, end = row_offsets[candidates[j]], text_offsets[row_offsets[candidates[j] + 1]]
        start, held = text_offsets[text], False
        while start < end and not held:
            # Comparing word numbers, 64 at a time, leaves few places where the phrase could start.
            bits = -1
            if start + 65 <= len(tokens):
                follows = _bits_within(tokens, start + 1, second) | ~bits_above(tokens, start + 1, np.int32(joined - 1))
                bits = _bits_within(tokens, start, first) & follows
            bits &= ~(-2 << min(end - start - 1, 63))
            while bits and not held:
                at, bits = start + lowest_bit(bits), bits & (bits - 1)
                while text_offsets[text + 1] <= at:
                    text += 1
                searched = field_weights[text_fields[text]] > 0
                held = searched and phrase_at(tokens, at, text_offsets[text + 1], word_terms, joined, phrase)
            start += 64
        found[filled] = candidates[j]
        filled += held
    return found[:filled]


@inlined
def _bits_within(tokens: Ints, start: int, bounds: Ints) -> int:
    return bits_above(tokens, start, np.int32(bounds[0] - 1)) & ~bits_above(tokens, start, bounds[1])


@inlined
def phrase_at(tokens: Ints, start: int, end: int, word_terms: Ints, joined: int, phrase: Ints) -> bool:
    matched = 0
    for at in range(start, end):
        if tokens[at] >= joined:
            if word_terms[tokens[at]] != phrase[matched]:
                return False
            matched += 1
            if matched == len(phrase):
                return True
    return False
