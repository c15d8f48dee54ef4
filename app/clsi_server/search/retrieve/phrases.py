"""Finding terms side by side, in the forward list."""

import numpy as np

from clsi.kernels.compiled import inlined, kernel
from clsi.kernels.primitives import bits_above, lowest_bit, prefetch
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
    """The candidates that have the phrase's terms side by side in one searched text."""
    found = np.empty(len(candidates), np.int32)
    first, second = term_words[phrase[0]], term_words[phrase[min(len(phrase) - 1, 1)]]
    borders, filled = borders_of(phrase), 0
    for j in range(len(candidates)):
        # Three loads hang on each other, so each is started a few rows before the next needs it.
        if j + 12 < len(candidates):
            prefetch(row_offsets, candidates[j + 12], 1)
            prefetch(text_offsets, row_offsets[candidates[j + 8]], 1)
            prefetch(tokens, text_offsets[row_offsets[candidates[j + 4]]], 96)
        text, end = row_offsets[candidates[j]], text_offsets[row_offsets[candidates[j] + 1]]
        start, held, read_to = text_offsets[text], False, -1
        while start < end and not held:
            # Comparing word numbers, 64 at a time, leaves few places where the phrase could start.
            bits = -1
            if start + 65 <= len(tokens):
                follows = _bits_within(tokens, start + 1, second) | ~bits_above(tokens, start + 1, np.int32(joined - 1))
                bits = _bits_within(tokens, start, first) & (follows if len(phrase) > 1 else -1)
            bits &= ~(-2 << min(end - start - 1, 63))
            while bits and not held:
                at, bits = start + lowest_bit(bits), bits & (bits - 1)
                while text_offsets[text + 1] <= at:
                    text += 1
                if at > read_to and field_weights[text_fields[text]]:
                    held, read_to = follow(tokens, at, text_offsets[text + 1], word_terms, joined, phrase, borders)
            start += 64
        found[filled] = candidates[j]
        filled += held
    return found[:filled]


@inlined
def _bits_within(tokens: Ints, start: int, bounds: Ints) -> int:
    return bits_above(tokens, start, np.int32(bounds[0] - 1)) & ~bits_above(tokens, start, bounds[1])


@kernel
def borders_of(phrase: Ints) -> Ints:
    """Knuth, Morris and Pratt's table: for each prefix of the phrase, the longest shorter one that also ends it."""
    borders, matched = np.zeros(len(phrase), np.int32), 0
    for at in range(1, len(phrase)):
        while matched and phrase[at] != phrase[matched]:
            matched = borders[matched - 1]
        matched += phrase[at] == phrase[matched]
        borders[at] = matched
    return borders


@inlined
def follow(
    tokens: Ints, start: int, end: int, word_terms: Ints, joined: int, phrase: Ints, borders: Ints
) -> tuple[bool, int]:
    """Read on from `start` until the phrase is whole or no part of it is under way. Returns which, and the last token
    read. No other occurrence begins before that token, so a caller that goes on after it reads each token once.
    """
    matched = 0
    for at in range(start, end):
        if tokens[at] >= joined:
            term = word_terms[tokens[at]]
            while matched and term != phrase[matched]:
                matched = borders[matched - 1]
            matched += term == phrase[matched]
            if matched == 0 or matched == len(phrase):
                return matched > 0, at
    return False, end - 1
