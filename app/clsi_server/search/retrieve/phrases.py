"""Finding words side by side in the forward list, by the shift-and algorithm (Baeza-Yates and Gonnet).

Bit i of the state says that the phrase's first i + 1 positions end at the current word. Each token is read once, and
a position may be filled by any of several ids.
"""

from typing import NamedTuple

import numpy as np

from clsi.kernels.compiled import inlined, kernel
from clsi.kernels.primitives import bits_above, lowest_bit, prefetch
from clsi_server.arrays import Ints, Offsets
from clsi_server.index.packed import Packed, Part, cuts
from clsi_server.index.postings import Counts

_BEFORE, _AFTER, _PARTS = range(3)


class Phrase(NamedTuple):
    choices: Offsets  # (positions, any) the ids that may stand at each position, or -1
    by_term: bool  # the ids are of terms, and a word may then also be read as its parts, one after another
    ids: Offsets  # a hash table of the ids, with -1 in its free slots
    masks: Offsets  # (slots, words) the positions of each slot's id
    states: Offsets  # (3, words) room for the state before the current word, after it, and after its parts so far


@kernel
def compile_phrase(choices: Offsets, by_term: bool) -> Phrase:
    slots, words = 16, (len(choices) + 63) // 64
    while slots < 2 * choices.size:
        slots *= 2
    ids, masks = np.full(slots, -1, np.int64), np.zeros((slots, words), np.int64)
    for position in range(len(choices)):
        for id in choices[position]:
            if id >= 0:
                slot = _slot(ids, id)
                ids[slot] = id
                masks[slot, position >> 6] |= 1 << (position & 63)
    return Phrase(choices, by_term, ids, masks, np.zeros((3, words), np.int64))


@inlined
def _slot(ids: Offsets, id: int) -> int:
    slot = (id * 0x9E3779B1 >> 12) & (len(ids) - 1)
    while ids[slot] >= 0 and ids[slot] != id:
        slot = (slot + 1) & (len(ids) - 1)
    return slot


@inlined
def find_phrase(part: Part, phrase: Phrase, at: int, end: int) -> int:
    """The last token of the phrase's first occurrence among the tokens from `at` up to `end`, or -1."""
    tokens, word_terms, first_part, joined = part.tokens, part.word_terms, part.first_part, part.joined
    choices, by_term, ids, masks, states = phrase
    last, under_way, in_parts, words = len(choices) - 1, 0, False, states.shape[1]
    for i in range(words):
        states[_BEFORE, i] = states[_AFTER, i] = states[_PARTS, i] = 0
    while at < end:
        if not (under_way or by_term):
            at = _next_start(tokens, choices, joined, at, end)
            if at >= end:
                break
        word = tokens[np.uint64(at)]
        slot, is_part = _slot(ids, word_terms[np.uint32(word)] if by_term else word), first_part <= word < joined
        under_way, carry, to = 0, 1, _PARTS if is_part else _AFTER
        for i in range(words):
            if word >= joined:
                states[_BEFORE, i], states[_AFTER, i], states[_PARTS, i] = states[_AFTER, i] | states[_PARTS, i], 0, 0
            before = states[_PARTS if is_part and in_parts else _BEFORE, i]
            states[to, i] = (before << 1 | carry) & masks[slot, i] | (0 if is_part else states[to, i])
            under_way, carry = under_way | states[_BEFORE, i] | states[_AFTER, i], (before >> 63) & 1
        if states[to, last >> 6] >> (last & 63) & 1:
            return at
        at, in_parts = at + 1, is_part
    return -1


@inlined
def _next_start(tokens: Ints, choices: Offsets, joined: int, at: int, end: int) -> int:
    """Pass over words that cannot begin the phrase, 64 at a time, by its first two positions."""
    plain = np.int32(joined - 1)
    while at < end and at + 66 <= len(tokens):
        bits = _bits_among(tokens, at, choices, 0)
        if bits and len(choices) > 1:
            # An extra word shifts what follows it, and may itself stand for the word before it.
            regular = bits_above(tokens, at + 1, plain) & bits_above(tokens, at + 2, plain)
            bits &= _bits_among(tokens, at + 1, choices, 1) | ~regular
        if bits:
            return at + lowest_bit(bits)
        at += 64
    return at


@inlined
def _bits_among(tokens: Ints, at: int, choices: Offsets, position: int) -> int:
    bits = 0
    for i in range(choices.shape[1]):
        word = np.int32(choices[position, i])
        if word >= 0:
            bits |= bits_above(tokens, at, np.int32(word - 1)) & ~bits_above(tokens, at, word)
    return bits


@kernel
def with_phrase(
    packed: Packed, choices: Offsets, by_term: bool, in_title: bool, candidates: Ints
) -> tuple[Ints, Counts]:
    """The candidates that have the phrase in one searched text, or in a title; and the weight of that text's field.

    `choices` is (segments, positions, any).
    """
    found, weights = np.empty(len(candidates), np.int32), np.empty(len(candidates), np.uint16)
    bounds, filled = cuts(packed.starts, candidates), 0
    for at, part in enumerate(packed.parts):
        if bounds[at] == bounds[at + 1]:
            continue
        phrase, first = compile_phrase(choices[at], by_term), packed.starts[at]
        row_offsets, text_offsets = part.row_offsets, part.text_offsets
        tokens, joined, own = part.tokens, part.joined, choices[at]
        for i in range(bounds[at], bounds[at + 1]):
            # Three loads hang on each other, so each is started a few rows before the next needs it.
            if i + 12 < bounds[at + 1]:
                prefetch(row_offsets, candidates[i + 12] - first, 1)
                prefetch(text_offsets, row_offsets[candidates[i + 8] - first], 1)
                prefetch(tokens, text_offsets[row_offsets[candidates[i + 4] - first]], 96)
            row, best = candidates[i] - first, 0
            start, end = text_offsets[row_offsets[row]], text_offsets[row_offsets[row + 1]]
            start = start if by_term else _next_start(tokens, own, joined, start, end)
            if start < end:
                best = _heaviest_with(part, phrase, row, start, in_title)
            found[filled], weights[filled] = candidates[i], best
            filled += best > 0
    return found[:filled], weights[:filled]


@inlined
def _heaviest_with(part: Part, phrase: Phrase, row: int, start: int, in_title: bool) -> int:
    """The largest weight of a text of the row that has the phrase, from this token on."""
    best = 0
    for text in range(part.row_offsets[row], part.row_offsets[row + 1]):
        field, end = part.text_fields[text], part.text_offsets[text + 1]
        weight = part.field_weights[field] if start < end and (part.title_fields[field] or not in_title) else 0
        if weight > best and find_phrase(part, phrase, max(start, part.text_offsets[text]), end) >= 0:
            best = weight
    return best
