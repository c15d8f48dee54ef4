"""The kernel that reads the pool's documents, word by word, for what postings cannot tell."""

import numpy as np

from clsi.compiled import inlined, kernel, prefetch
from clsi_server.arrays import Bytes, Floats, Ints, Offsets
from clsi_server.index.counts import COUNT_UNIT
from clsi_server.search.postings import phrase_at
from clsi_server.search.recipe import Recipe
from clsi_server.search.terms import K1

# A document of more tokens than this is scored by its best passage: two blocks in a row.
LONG = 1000
BLOCK = 60
# How much of what that passage lacks the rest of the document can make up.
REST = 0.5

# The gain of an early word has fallen to a quarter at this position.
OPENING = 12

# Terms of letters are kin if they start with this many in common: a stemmer misses derivations and compounds.
KIN_LETTERS = 5

# Query terms mark their place modulo this, so that most tokens are passed over with one look.
_MARKS = 8192


@kernel
def find_kin(data: Bytes, offsets: Offsets, wanted: Bytes, wanted_offsets: Offsets) -> Ints:
    """Where the kin of each wanted term start and end, in turn, in a sorted table of terms. Codes have none."""
    kin = np.zeros(2 * len(wanted_offsets) - 2, np.int32)
    for t in range(len(wanted_offsets) - 1):
        start, letters, size, plain = wanted_offsets[t], 0, 0, True
        for at in range(start, wanted_offsets[t + 1]):
            letters += wanted[at] & 0xC0 != 0x80  # not the rest of a character's bytes
            size += letters <= KIN_LETTERS
            plain &= wanted[at] >= ord("a")
        for side in range(2 if plain and letters >= KIN_LETTERS else 0):
            low, high = 0, len(offsets) - 1
            while low < high:
                middle, order = (low + high) >> 1, 0
                for step in range(size):
                    at = offsets[middle] + step
                    order = np.int64(data[at]) - np.int64(wanted[start + step]) if at < offsets[middle + 1] else -1
                    if order:
                        break
                low, high = (middle + 1, high) if order < side else (low, middle)
            kin[2 * t + side] = low
    return kin


@kernel
def read_rows(
    row_offsets: Offsets,
    text_fields: Ints,
    field_weights: Ints,
    text_offsets: Offsets,
    tokens: Ints,
    word_terms: Ints,
    joined: int,
    lengths: Floats,
    rows: Ints,
    places: Ints,
    kin: Ints,
    weights: Floats,
    sequence: Ints,
    mean_length: float,
    heaviest: float,
    recipe: Recipe,
) -> Floats:
    """(rows, terms + 2): each term's saturated count, then the score for pairs and that for the verbatim query.

    Term t is at places[t] in the segment, and its kin are from kin[2t] up to kin[2t + 1]. `sequence` is the query's
    terms in order, and `heaviest` the largest weight of a field. A tally holds the counts of the terms, and then
    those of the pairs that each of them ends.
    """
    size = len(places)
    sought, marks = _sought(places, kin, weights)
    firsts, gaps, values, needed = _pairs(sequence, weights, recipe.pairs)
    phrase = np.empty(len(sequence), np.int32)
    for i in range(len(sequence)):
        phrase[i] = places[sequence[i]]
    _prefetch_rows(row_offsets, text_fields, text_offsets, tokens, lengths, rows)

    fits = np.zeros((len(rows), size + 2), np.float32)
    tallies = np.zeros((4, 2 * size), np.float32)
    block, previous, passage, whole = tallies[0], tallies[1], tallies[2], tallies[3]
    seen_at = np.zeros(size, np.int64)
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
                high = min(low + BLOCK - filled, end) if is_long else end
                for at in range(low, high):
                    word = np.uint32(tokens[np.uint64(at)])
                    term = np.uint32(word_terms[word])
                    position += word >= joined
                    if not marks[term % _MARKS]:
                        continue
                    for t in sought:
                        if term == places[t]:
                            block[t] += weight * (1 + recipe.opening / (1 + (position - origin - 1) / OPENING) ** 2)
                            if word >= joined:
                                if position - seen_at[firsts[t]] <= gaps[t]:
                                    block[size + t] += weight
                                seen_at[t], held = position, held + 1
                        elif kin[2 * t] <= term < kin[2 * t + 1]:
                            block[t] += weight * recipe.kin
                filled, low = filled + high - low, high
                if is_long and filled == BLOCK:
                    best, filled = _close_block(block, previous, passage, whole, values, best), 0
            is_all = position - origin == len(phrase)
            could = held >= needed > 0 and (is_all or len(phrase) > 1)
            if could and _has_phrase(tokens, start, end, word_terms, joined, phrase):
                gain = recipe.phrase * min(weight, 1.0) * (len(phrase) > 1)
                gain += recipe.title * is_all * min(weight / heaviest, 1.0) ** 2
                fits[j, size + 1] = max(fits[j, size + 1], gain)
        if is_long:
            _close_block(block, previous, passage, whole, values, best)

        halfway = K1 * (1 - recipe.length + recipe.length * lengths[rows[j]] / mean_length)
        for slot in range(2 * size):
            count = whole[slot] + block[slot]
            if count:
                fit = count / (count + halfway)
                if is_long:
                    near = passage[slot] / (passage[slot] + K1)
                    fit = near + (1 - near) * REST * fit
                fits[j, min(slot, size)] += fit if slot < size else fit * values[slot]
                block[slot] = previous[slot] = passage[slot] = whole[slot] = 0
    return fits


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
def _pairs(sequence: Ints, weights: Floats, pair_weight: float) -> tuple[Ints, Ints, Floats, int]:
    """Each term pairs with the scoring term that first stands before it, at no more than their distance there.

    Returns that term and that distance (0 for none), the value of each slot of a tally, and how many words score.
    """
    size = len(weights)
    firsts, gaps, values = np.zeros(size, np.int32), np.zeros(size, np.int32), np.zeros(2 * size, np.float32)
    for t in range(size):
        values[t] = weights[t]
    last, scoring = -1, 0
    for i in range(len(sequence)):
        t = sequence[i]
        if weights[t] > 0:
            if last >= 0 and not gaps[t] and sequence[last] != t:
                firsts[t], gaps[t] = sequence[last], i - last
                values[size + t] = pair_weight * (weights[t] + weights[sequence[last]]) / 2
            last, scoring = i, scoring + 1
    return firsts, gaps, values, scoring


@inlined
def _has_phrase(tokens: Ints, start: int, end: int, word_terms: Ints, joined: int, phrase: Ints) -> bool:
    found = False
    for at in range(start, end):
        if word_terms[np.uint32(tokens[np.uint64(at)])] == phrase[0]:
            found |= phrase_at(tokens, at, end, word_terms, joined, phrase)
    return found


@inlined
def _close_block(block: Floats, previous: Floats, passage: Floats, whole: Floats, values: Floats, best: float) -> float:
    """Keep the last two blocks as the passage if they score above `best`, and start another. Returns the new best."""
    score = 0.0
    for slot in range(len(block)):
        count = previous[slot] + block[slot]
        score += values[slot] * count / (count + K1)
    for slot in range(len(block)):
        if score > best:
            passage[slot] = previous[slot] + block[slot]
        whole[slot] += block[slot]
        previous[slot], block[slot] = block[slot], 0
    return max(score, best)


@inlined
def _prefetch_rows(
    row_offsets: Offsets, text_fields: Ints, text_offsets: Offsets, tokens: Ints, lengths: Floats, rows: Ints
) -> None:
    """The rows lie far apart, and waiting for each in turn would take longer than reading them."""
    for row in rows:
        prefetch(lengths, row, 1)
        prefetch(text_fields, row_offsets[row], 1)
        prefetch(text_offsets, row_offsets[row], 1)
    for row in rows:
        prefetch(tokens, text_offsets[row_offsets[row]], 96)
