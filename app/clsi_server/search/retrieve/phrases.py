"""Finding words side by side in the forward list, by the shift-and algorithm (Baeza-Yates and Gonnet).

Bit i of the state says that the phrase's first i + 1 positions end at the current word. Each token is read once, and
a position may be filled by any of several ids.
"""

from typing import NamedTuple

import numpy as np

from clsi.kernels.compiled import inlined, kernel, leaf
from clsi.kernels.primitives import bits_above, bits_equal, prefetch, wide
from clsi_server.arrays import Ints, Offsets
from clsi_server.index.forward import EXTRA, TAILED, Forward, Texts, head_of, heads_of, prefetch_row, read_row, room_for
from clsi_server.index.packed import Packed, Part, cuts
from clsi_server.index.postings import Counts

_BEFORE, _AFTER, _PARTS = range(3)
# What a row's heads can say: the phrase may be there, or the heads of its plain words stand in a row.
_POSSIBLE, _ADJACENT = 1, 2
_SCANNED = 6  # positions


class Phrase(NamedTuple):
    choices: Offsets  # (positions, any) the ids that may stand at each position, or -1
    by_term: bool  # the ids are of terms, and a word may then also be read as its parts, one after another
    ids: Offsets  # a hash table of the ids, with -1 in its free slots
    masks: Offsets  # (slots, words) the positions of each slot's id
    openings: int  # bit (id mod 64) is set for the ids that may stand first
    states: Offsets  # (3, words) room for the state before the current word, after it, and after its parts so far


@kernel
def compile_phrase(choices: Offsets, by_term: bool) -> Phrase:
    slots, words = 16, (len(choices) + 63) // 64
    while slots < 2 * choices.size:
        slots *= 2
    ids, masks = np.full(slots, -1, np.int64), np.zeros((slots, words), np.int64)
    openings = 0
    for position in range(len(choices)):
        for id in choices[position]:
            if id >= 0:
                slot = _slot(ids, id)
                ids[slot] = id
                masks[slot, position >> 6] |= 1 << (position & 63)
                openings |= int(position == 0) << (id & 63)
    return Phrase(choices, by_term, ids, masks, openings, np.zeros((3, words), np.int64))


@leaf
def _slot(ids: Offsets, id: int) -> int:
    slot = (id * 0x9E3779B1 >> 12) & (len(ids) - 1)
    while ids[slot] >= 0 and ids[slot] != id:
        slot = (slot + 1) & (len(ids) - 1)
    return slot


@inlined
def find_phrase(part: Part, tokens: Ints, phrase: Phrase, at: int, end: int) -> int:
    """The last token of the phrase's first occurrence among the tokens from `at` up to `end`, or -1."""
    word_terms, first_part, joined = part.word_terms, part.first_part, part.joined
    choices, by_term, ids, masks, openings, states = phrase
    last, under_way, in_parts, words = len(choices) - 1, 0, False, states.shape[1]
    for i in range(words):
        states[_BEFORE, i] = states[_AFTER, i] = states[_PARTS, i] = 0
    while at < end:
        word = tokens[np.uint64(at)]
        id = word_terms[np.uint32(word)] if by_term else word
        if not (under_way or openings >> (id & 63) & 1):
            at += 1
            continue
        slot, is_part = _slot(ids, id), first_part <= word < joined
        under_way, carry, to = 0, 1, _PARTS if is_part else _AFTER
        for i in range(words):
            if word >= joined:
                states[_BEFORE, i], states[_AFTER, i], states[_PARTS, i] = states[_AFTER, i] | states[_PARTS, i], 0, 0
            before = states[_PARTS if is_part and in_parts else _BEFORE, i]
            states[to, i] = (before << 1 | carry) & masks[slot, i] | (0 if is_part else states[to, i])
            under_way |= states[_BEFORE, i] | states[_AFTER, i] | states[_PARTS, i]
            carry = (before >> 63) & 1
        if states[to, last >> 6] >> (last & 63) & 1:
            return at
        at, in_parts = at + 1, is_part
    return -1


@kernel
def with_phrase(
    packed: Packed, choices: Offsets, by_term: bool, in_title: bool, candidates: Ints
) -> tuple[Ints, Counts]:
    """The candidates that have the phrase in one searched text, or in a title.

    `choices` is (segments, positions, any). With `by_term`, the second array has the weight of that text's field.
    """
    found, weights = np.empty(len(candidates), np.int32), np.empty(len(candidates), np.uint16)
    bounds, filled, texts = cuts(packed.starts, candidates), 0, room_for(packed.most_tokens, 1)
    for at, part in enumerate(packed.parts):
        if bounds[at] == bounds[at + 1]:
            continue
        phrase, first, forward = compile_phrase(choices[at], by_term), packed.starts[at], part.forward
        heads, is_decisive = _heads(part, choices[at, : 0 if by_term else choices.shape[1]])
        for i in range(bounds[at], bounds[at + 1]):
            # Two loads hang on each other, so each is started a few rows before the next needs it.
            if i + 16 < bounds[at + 1]:
                prefetch(forward.offsets, 2 * (candidates[i + 16] - first), 1)
                prefetch_row(forward, candidates[i + 8] - first)
            row = candidates[i] - first
            best = _POSSIBLE if by_term else _scan_heads(forward, row, heads)
            if best and not (best == _ADJACENT and is_decisive and not in_title):
                best = _heaviest_with(part, phrase, texts, read_row(forward, row, texts, 0), in_title)
            found[filled], weights[filled] = candidates[i], best
            filled += best > 0
    return found[:filled], weights[:filled]


@inlined
def _heads(part: Part, choices: Offsets) -> tuple[Offsets, bool]:
    """The heads of the words that may stand at the first positions, or -1; and whether the first of each, in a row,
    prove the phrase. They do if they are whole codes, and no field is left unsearched."""
    heads = np.full((min(len(choices), _SCANNED), choices.shape[1]), -1, np.int64)
    is_decisive = len(choices) <= _SCANNED and part.field_weights.all()
    for position in range(len(heads)):
        for i, word in enumerate(choices[position]):
            heads[position, i] = head_of(part.forward, word, part.joined) if word >= 0 else -1
        is_decisive &= 0 <= heads[position, 0] < TAILED
    return heads, bool(is_decisive)


@leaf
def _scan_heads(forward: Forward, row: int, heads: Offsets) -> int:
    """What a row's heads say of the phrase, 64 at a time and with nothing unpacked: 0 if it is not there."""
    data, start, verdict = forward.data, wide(forward.offsets[np.uint64(row), 0]), 0
    end = start + heads_of(forward, row) - (len(heads) - 1)
    for at in range(start, start + heads_of(forward, row), 64):
        possible, adjacent, shifted = -1, -1 if end - at >= 64 else (1 << max(end - at, 0)) - 1, 0
        for position in range(len(heads)):
            among = 0
            for i in range(heads.shape[1]):
                if heads[position, i] >= 0:
                    equal = bits_equal(data, at + position, np.uint8(heads[position, i]))
                    among, adjacent = among | equal, adjacent & equal if i == 0 else adjacent
            if position:
                # An extra word shifts what follows it, and may itself stand for the word before it.
                shifted |= bits_above(data, at + position, np.uint8(EXTRA - 1))
                shifted |= bits_above(data, at + position + 1, np.uint8(EXTRA - 1))
            possible, adjacent = possible & (among | shifted), adjacent if heads[position, 0] >= 0 else 0
        verdict = max(verdict, _ADJACENT if adjacent else int(possible != 0))
    return verdict


@inlined
def _heaviest_with(part: Part, phrase: Phrase, texts: Texts, count: int, in_title: bool) -> int:
    """The largest weight of one of the first `count` texts that has the phrase."""
    (_, fields, offsets, tokens), best = texts, 0
    for text in range(count):
        weight = part.field_weights[fields[text]] if part.title_fields[fields[text]] or not in_title else 0
        if weight > best and find_phrase(part, tokens, phrase, offsets[text], offsets[text + 1]) >= 0:
            best = weight
    return best
