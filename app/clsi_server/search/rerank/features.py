"""Reading the pool's documents word by word, for what postings cannot tell: position, closeness and passages."""

from typing import NamedTuple

import numpy as np

from clsi.kernels.compiled import inlined, kernel, leaf
from clsi.kernels.primitives import prefetch
from clsi_server.arrays import Bytes, Floats, Ints, Offsets
from clsi_server.index.forward import heads_of, prefetch_row, read_row, room_for
from clsi_server.index.packed import Packed, Part
from clsi_server.index.saturation import COUNT_UNIT, K1
from clsi_server.search.rerank.constants import LONG, Recipe
from clsi_server.search.retrieve.lists import (
    ANY_FORM,
    FORMS,
    JOINED_WORD,
    PREFIX_HIGH,
    PREFIX_LOW,
    TERM,
    WORD,
    Asked,
    Lists,
)
from clsi_server.search.retrieve.merging import A_PREFIX, A_TERM, COLUMN, FULL, HIGH, KIND, LOW, WEIGHT, is_stop
from clsi_server.search.retrieve.phrases import compile_phrase, find_phrase

# A long document's passage is two blocks of this many tokens in a row.
BLOCK = 60
# How much of what that passage lacks the rest of the document can make up.
REST = 0.5
# The gain of an early word has fallen to a quarter at this position.
OPENING = 12
# A query that starts or ends with a stop word means it, as `vitamin a` does, and only its phrase can honour that.
TRAILING = 3
# What a completion counts for that is a stop word.
_STOP_COMPLETION = 0.2
# What a stop word counts for in the length of a title.
_STOP_IN_TITLE = 0.3
# The words that count mark their id modulo this, so that most tokens are passed over with one look.
_MARKS = 8192
# The rows of a tally. Each has the counts of the columns, and then those of the pairs that each column ends.
_BLOCK, _PREVIOUS, _PASSAGE, _WHOLE = range(4)


class Features(NamedTuple):
    fits: Floats  # (rows, columns + 2): each column's fit, the score for pairs, and that for the whole query
    passage_ends: Offsets  # in its row, the token after a long document's best passage; 0 for any other document


class _Pairs(NamedTuple):
    """Each column pairs with the scoring one that first stands before it, at no more than their distance there."""

    firsts: Ints
    gaps: Ints  # 0 for none
    values: Floats  # of each entry of a tally
    words: int  # how many of the query's words score


@kernel
def read_features(
    packed: Packed, at: int, lists: Lists, asked: Asked, weights: Floats, rows: Ints, recipe: Recipe, found: Features
) -> None:
    """Fill in zeros for rows of one segment."""
    fits, passage_ends = found
    part, first_row, table, sequence = packed.parts[at], packed.starts[at], lists.table[at], asked.sequence
    field_weights, word_terms, joined, lengths = part.field_weights, part.word_terms, part.joined, part.lengths
    title_fields, forward, shapes, most_heads = part.title_fields, part.forward, part.shapes, 0
    alternatives = asked.alternatives[at] if asked.alternatives.shape[1] else np.empty((0, 5), np.int64)
    size, inflected = len(weights), np.float32(asked.inflected)
    sought, marks = _sought(part, table, alternatives, weights)
    firsts, gaps, values, needed = _pairs(sequence, weights, recipe.pairs)
    has_no_pair = not gaps.any()
    # The rows lie far apart, and waiting for each in turn would take longer than reading them.
    for row in rows:
        prefetch(shapes, row - first_row, 1)
        most_heads = max(most_heads, heads_of(forward, row - first_row))
    for row in rows:
        prefetch_row(forward, row - first_row)
    _, text_fields, text_offsets, tokens = texts = room_for(most_heads, 1)
    choices = np.empty((len(sequence), 1), np.int64)
    for i, column in enumerate(sequence):
        choices[i, 0] = table[column, TERM]
    phrase = compile_phrase(choices, True)
    edges = 1 if len(sequence) and weights[sequence[0]] and weights[sequence[-1]] else TRAILING
    tallies, position = np.zeros((4, 2 * size), np.float32), 0
    # Of each column: the best form of it that the document has, and where it last stood.
    quality, seen_at, hits = np.zeros(size, np.float32), np.zeros(size, np.int64), np.empty((LONG, 2), np.int64)
    for j in range(len(rows)):
        end_text = read_row(forward, rows[j] - first_row, texts, 0)
        is_long = text_offsets[end_text] > LONG
        best, filled, in_title = 0.0, 0, 0.0
        for text in range(end_text):
            weight = field_weights[text_fields[text]] / COUNT_UNIT
            start, end = text_offsets[text], text_offsets[text + 1]
            position += len(sequence)  # so that no pair spans two texts
            origin, held, low, covered, paired = position, 0, start, 0.0, has_no_pair
            is_title = title_fields[text_fields[text]]
            while weight and low < end:
                high = min(low + (BLOCK - filled if is_long else LONG), end)
                # The marked tokens are set aside first, with no branch, so that their look-ups overlap.
                marked = 0
                for token in range(low, high):
                    word = np.uint32(tokens[np.uint64(token)])
                    position += int(word >= joined)
                    hits[np.uint64(marked), 0], hits[np.uint64(marked), 1] = word, position
                    marked += marks[word % _MARKS]
                for hit in range(marked):
                    id, place = hits[hit, 0], hits[hit, 1]
                    term, own = word_terms[id], -1
                    for k in range(len(sought)):
                        other = np.uint32(sought[k])
                        is_same = term == table[other, TERM]
                        shares_start = (table[other, PREFIX_LOW] <= term) & (term < table[other, PREFIX_HIGH])
                        tallies[_BLOCK, other] += weight * recipe.shared_start * (shares_start > is_same)
                        own = int(sought[k]) if is_same else own
                    own = own if own >= 0 and table[own, FORMS] else -1
                    # The column's own term comes first, and then each alternative that the token is.
                    for k in range(0 if own < 0 else -1, len(alternatives)):
                        if k < 0:
                            typed = (id == table[own, WORD]) | (id == table[own, JOINED_WORD])
                            t, worth, adds = own, 1.0, True
                        else:
                            t, kind = alternatives[k, COLUMN], alternatives[k, KIND]
                            if not (
                                weights[t]
                                and alternatives[k, LOW] <= (term if kind == A_TERM else id) < alternatives[k, HIGH]
                            ):
                                continue
                            typed, worth = alternatives[k, WEIGHT] == FULL, alternatives[k, WEIGHT] / FULL
                            # Many completions in one document count as one word.
                            adds = kind != A_PREFIX and t != own
                            worth *= _STOP_COMPLETION if kind == A_PREFIX and is_stop(part, term) else 1.0
                        quality[t] = max(
                            quality[t], worth if typed or table[t, FORMS] == ANY_FORM else worth * inflected
                        )
                        gain = weight * (1 + recipe.opening / (1 + max(place - origin - 1, 0) / OPENING) ** 2)
                        tallies[_BLOCK, t] = tallies[_BLOCK, t] + gain if adds else max(tallies[_BLOCK, t], gain)
                        if id >= joined and seen_at[t] != place:
                            is_pair = 0 < gaps[t] >= place - seen_at[firsts[t]]
                            tallies[_BLOCK, size + t] += weight * is_pair
                            if is_title and seen_at[t] <= origin:
                                covered += weights[t] * quality[t] ** recipe.strictness
                            seen_at[t], held, paired = place, held + 1, paired | is_pair
                filled, low = filled + high - low, high
                if is_long and filled == BLOCK:
                    score, filled = _close_block(sought, tallies, values, best), 0
                    if score > best:
                        best, passage_ends[j] = score, high
            if held and is_title:
                tightness = _tightness(part, table, tokens[start:end], held)
                in_title = max(in_title, covered**recipe.coverage * tightness**recipe.tightness)
            is_all = position - origin == len(sequence)
            could = held >= needed > 0 and paired and (is_all or len(sequence) > 1)
            if could and find_phrase(part, tokens, phrase, start, end) >= 0:
                gain = recipe.phrase * min(weight, 1.0) * (len(sequence) > 1) * edges
                gain += recipe.title * is_all * min(weight / packed.heaviest, 1.0) ** 2
                fits[j, size + 1] = max(fits[j, size + 1], gain)
        if is_long and _close_block(sought, tallies, values, best) > best:
            passage_ends[j] = text_offsets[end_text]
        halfway = K1 * (1 - recipe.length + recipe.length * lengths[shapes[rows[j] - first_row]] / packed.mean_length)
        least = 1.0
        for t in sought:
            worth = float(quality[t] if quality[t] else inflected)
            fits[j, t] = worth * _fit(tallies, t, halfway, is_long)
            fits[j, size] += values[size + t] * _fit(tallies, size + t, halfway, is_long)
            least, quality[t] = min(least, worth), 0
        fits[j, size + 1] = fits[j, size + 1] * least**recipe.strictness + recipe.in_title * in_title


@inlined
def _tightness(part: Part, table: Offsets, title: Ints, held: int) -> float:
    """The share of a title's words that the query has. `held` of them score."""
    words, asked = 0.0, float(held)
    for word in title:
        term, is_asked = part.word_terms[word], False
        if word >= part.joined and is_stop(part, term):
            for column in range(len(table)):
                is_asked |= table[column, TERM] == term
            words, asked = words + _STOP_IN_TITLE, asked + _STOP_IN_TITLE * is_asked
        else:
            words += word >= part.joined
    return min(asked / words, 1.0)


@leaf
def _fit(tallies: Floats, entry: int, halfway: float, is_long: bool) -> float:
    """An entry's saturated count. This clears it."""
    count, in_passage = tallies[_WHOLE, entry] + tallies[_BLOCK, entry], tallies[_PASSAGE, entry]
    for row in range(4):
        tallies[row, entry] = 0
    near = in_passage / (in_passage + K1)
    return float(near + (1 - near) * (REST if is_long else 1.0) * count / (count + halfway))


@inlined
def _sought(part: Part, table: Offsets, alternatives: Offsets, weights: Floats) -> tuple[Ints, Bytes]:
    """The columns that score, and the marks of every word that may count for one."""
    sought, marks, count = np.empty(len(weights), np.int32), np.zeros(_MARKS, np.uint8), 0
    for t in range(len(weights)):
        if weights[t] > 0:
            sought[count], count = t, count + 1
            _mark_terms(part, table[t, TERM], table[t, TERM] + 1, marks)
            _mark_terms(part, table[t, PREFIX_LOW], table[t, PREFIX_HIGH], marks)
    for entry in alternatives:
        if entry[KIND] == A_TERM:
            _mark_terms(part, entry[LOW], entry[HIGH], marks)
        for word in range(entry[LOW], entry[LOW] if entry[KIND] == A_TERM else min(entry[HIGH], entry[LOW] + _MARKS)):
            marks[word % _MARKS] = 1
    return sought[:count], marks


@inlined
def _mark_terms(part: Part, low: int, high: int, marks: Bytes) -> None:
    if 0 <= low < high:
        first, end = part.form_offsets[low], part.form_offsets[high]
        for at in range(first, min(end, first + _MARKS)):
            marks[(part.form_words[at] if end - first < _MARKS else at) % _MARKS] = 1


@inlined
def _pairs(sequence: Ints, weights: Floats, pair_weight: float) -> _Pairs:
    size = len(weights)
    firsts, gaps, values = np.zeros(size, np.int32), np.zeros(size, np.int32), np.zeros(2 * size, np.float32)
    for t in range(size):
        values[t] = weights[t]
    last, words = -1, 0
    for i, t in enumerate(sequence):
        if weights[t] > 0:
            if last >= 0 and not gaps[t] and sequence[last] != t:
                firsts[t], gaps[t] = sequence[last], i - last
                values[size + t] = pair_weight * (weights[t] + weights[sequence[last]]) / 2
            last, words = i, words + 1
    return _Pairs(firsts, gaps, values, words)


@leaf
def _close_block(sought: Ints, tallies: Floats, values: Floats, best: float) -> float:
    """Keep the last two blocks as the passage if they score above `best`, and start another. Returns their score."""
    score, size = 0.0, len(values) // 2
    for first in (0, size):
        for t in sought:
            count = tallies[_PREVIOUS, first + t] + tallies[_BLOCK, first + t]
            score += values[first + t] * count / (count + K1)
    for first in (0, size):
        for t in sought:
            entry = first + t
            if score > best:
                tallies[_PASSAGE, entry] = tallies[_PREVIOUS, entry] + tallies[_BLOCK, entry]
            tallies[_WHOLE, entry] += tallies[_BLOCK, entry]
            tallies[_PREVIOUS, entry], tallies[_BLOCK, entry] = tallies[_BLOCK, entry], 0
    return score
