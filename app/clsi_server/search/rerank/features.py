"""The kernel that reads the pool's documents, word by word, for what postings cannot tell."""

import numpy as np

from clsi.kernels.compiled import inlined, kernel
from clsi.kernels.primitives import prefetch
from clsi_server.arrays import Bytes, Floats, Ints
from clsi_server.index.counts import COUNT_UNIT
from clsi_server.index.packed import Part
from clsi_server.search.rerank.constants import Recipe
from clsi_server.search.retrieve.bm25 import K1
from clsi_server.search.retrieve.phrases import borders_of, follow

# A document of more tokens than this is scored by its best passage: two blocks in a row.
LONG = 1000
BLOCK = 60
# How much of what that passage lacks the rest of the document can make up.
REST = 0.5

# The gain of an early word has fallen to a quarter at this position.
OPENING = 12

# A query that ends in a stop word means it, as `vitamin a` does, and only the phrase's gain can honour that.
TRAILING = 3

# The terms that count mark their place modulo this, so that most tokens are passed over with one look.
_MARKS = 8192


@kernel
def read_rows(
    part: Part,
    rows: Ints,
    places: Ints,
    kin: Ints,
    weights: Floats,
    sequence: Ints,
    completions: Ints,
    mean_length: float,
    heaviest: float,
    recipe: Recipe,
    fits: Floats,
) -> None:
    """Fill in (rows, terms + 2) zeros: each term's saturated count, the score for pairs, and that for the whole query.

    Term t is at places[t] in the segment, and its kin are from kin[2t] up to kin[2t + 1]. `sequence` is the query's
    terms in order, `completions` those that may stand for its last, and `heaviest` the largest weight of a field.
    A tally holds the counts of the terms, and then those of the pairs that each of them ends.
    """
    row_offsets, text_fields, text_offsets, tokens = part.row_offsets, part.text_fields, part.text_offsets, part.tokens
    field_weights, word_terms, joined, lengths = part.field_weights, part.word_terms, part.joined, part.lengths
    size = len(places)
    sought, marks = _sought(places, kin, weights)
    firsts, gaps, values, needed = _pairs(sequence, completions, weights, recipe.pairs)
    phrase = np.empty(len(sequence), np.int32)
    for i in range(len(sequence)):
        phrase[i] = places[sequence[i]]
    borders = borders_of(phrase)
    # The rows lie far apart, and waiting for each in turn would take longer than reading them.
    for j in range(len(rows)):
        prefetch(lengths, rows[j], 1)
        prefetch(text_fields, row_offsets[rows[j]], 1)
        prefetch(text_offsets, row_offsets[rows[j]], 3)
    for j in range(len(rows)):
        prefetch(tokens, text_offsets[row_offsets[rows[j]]], 96)

    tallies = np.zeros((4, 2 * size), np.float32)
    block, previous, passage, whole = tallies[0], tallies[1], tallies[2], tallies[3]
    seen_at, hits = np.zeros(size, np.int64), np.empty((LONG, 2), np.int64)
    position = 0
    for j in range(len(rows)):
        first_text, end_text = row_offsets[rows[j]], row_offsets[rows[j] + 1]
        is_long = text_offsets[end_text] - text_offsets[first_text] > LONG
        best, filled = 0.0, 0
        for text in range(first_text, end_text):
            weight = field_weights[text_fields[text]] / COUNT_UNIT
            start, end = text_offsets[text], text_offsets[text + 1]
            position += len(sequence)  # so that no pair spans two texts
            origin, held, low = position, 0, start
            while weight and low < end:
                high = min(low + (BLOCK - filled if is_long else LONG), end)
                # The marked tokens are set aside first, with no branch, so that their look-ups overlap.
                marked = 0
                for at in range(low, high):
                    word = np.uint32(tokens[np.uint64(at)])
                    position += int(word >= joined)
                    hits[np.uint64(marked), 0], hits[np.uint64(marked), 1] = word, position
                    marked += marks[np.uint32(word_terms[word]) % _MARKS]
                for hit in range(marked):
                    word, place = hits[hit, 0], hits[hit, 1]
                    term, t = word_terms[word], -1
                    for k in range(len(sought)):
                        other = np.uint32(sought[k])
                        is_same, is_kin = term == places[other], (kin[2 * other] <= term) & (term < kin[2 * other + 1])
                        block[other] += weight * recipe.kin * (is_kin > is_same)
                        t = int(sought[k]) if is_same else t
                    if t >= 0:
                        block[t] += weight * (1 + recipe.opening / (1 + (place - origin - 1) / OPENING) ** 2)
                        if word >= joined:
                            block[size + t] += weight * (place - seen_at[firsts[t]] <= gaps[t])
                            seen_at[t], held = place, held + 1
                filled, low = filled + high - low, high
                if is_long and filled == BLOCK:
                    best, filled = _close_block(sought, block, previous, passage, whole, values, best), 0
            is_all = position - origin == len(phrase)
            could = held >= needed > 0 and (is_all or len(phrase) > 1)
            if could and _has_phrase(tokens, start, end, word_terms, joined, phrase, borders):
                gain = recipe.phrase * min(weight, 1.0) * (len(phrase) > 1) * (1 if weights[sequence[-1]] else TRAILING)
                gain += recipe.title * is_all * min(weight / heaviest, 1.0) ** 2
                fits[j, size + 1] = max(fits[j, size + 1], gain)
        if is_long:
            _close_block(sought, block, previous, passage, whole, values, best)

        halfway = K1 * (1 - recipe.length + recipe.length * lengths[rows[j]] / mean_length)
        for slot in range(2 * size):
            count = whole[slot] + block[slot]
            fit = count / (count + halfway)
            if is_long:
                near = passage[slot] / (passage[slot] + K1)
                fit = near + (1 - near) * REST * fit
            fits[j, min(slot, size)] += fit if slot < size else fit * values[slot]
            block[slot] = previous[slot] = passage[slot] = whole[slot] = 0


@inlined
def _sought(places: Ints, kin: Ints, weights: Floats) -> tuple[Ints, Bytes]:
    """The terms that score, and the marks of those terms and their kin."""
    sought, marks, count = np.empty(len(places), np.int32), np.zeros(_MARKS, np.uint8), 0
    for t in range(len(places)):
        if weights[t] > 0:
            sought[count], count = t, count + 1
            marks[places[t] % _MARKS] = 1
            for term in range(kin[2 * t], min(kin[2 * t + 1], kin[2 * t] + _MARKS)):
                marks[term % _MARKS] = 1
    return sought[:count], marks


@inlined
def _pairs(sequence: Ints, completions: Ints, weights: Floats, pair_weight: float) -> tuple[Ints, Ints, Floats, int]:
    """Each term pairs with the scoring term that first stands before it, at no more than their distance there.

    Returns that term and that distance (0 for none), the value of each slot of a tally, and how many words score.
    """
    size = len(weights)
    firsts, gaps, values = np.zeros(size, np.int32), np.zeros(size, np.int32), np.zeros(2 * size, np.float32)
    for t in range(size):
        values[t] = weights[t]
    last, scoring = -1, 0
    for i in range(len(sequence)):
        for k in range(-1, len(completions) if i == len(sequence) - 1 else 0):
            t = sequence[i] if k < 0 else completions[k]
            if last >= 0 and weights[t] > 0 and not gaps[t] and sequence[last] != t:
                firsts[t], gaps[t] = sequence[last], i - last
                values[size + t] = pair_weight * (weights[t] + weights[sequence[last]]) / 2
        if weights[sequence[i]] > 0:
            last, scoring = i, scoring + 1
    return firsts, gaps, values, scoring


@inlined
def _has_phrase(tokens: Ints, start: int, end: int, word_terms: Ints, joined: int, phrase: Ints, borders: Ints) -> bool:
    at, found = start, False
    while at < end and not found:
        if word_terms[np.uint32(tokens[np.uint64(at)])] == phrase[0]:
            found, at = follow(tokens, at, end, word_terms, joined, phrase, borders)
        at += 1
    return found


@inlined
def _close_block(
    sought: Ints, block: Floats, previous: Floats, passage: Floats, whole: Floats, values: Floats, best: float
) -> float:
    """Keep the last two blocks as the passage if they score above `best`, and start another. Returns the new best."""
    score, size = 0.0, len(block) // 2
    for first in (0, size):
        for t in sought:
            count = previous[first + t] + block[first + t]
            score += values[first + t] * count / (count + K1)
    for first in (0, size):
        for t in sought:
            slot = first + t
            if score > best:
                passage[slot] = previous[slot] + block[slot]
            whole[slot] += block[slot]
            previous[slot], block[slot] = block[slot], 0
    return max(score, best)
