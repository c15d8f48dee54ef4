"""Merging the postings of a column's alternatives into one list."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clsi.kernels.compiled import inlined, kernel
from clsi.kernels.primitives import bits_above, gallop, lowest_bit
from clsi_server.arrays import Bytes, Ints, Mask, Offsets
from clsi_server.index.packed import Packed, Part, cuts
from clsi_server.index.postings import OWN_FORMS, SHARED_FORM, Counts
from clsi_server.search.retrieve.lists import ANY_FORM, unpack_strings
from clsi_server.strings import prefix_bound
from clsi_server.text import STOP

# What `resolve` says of an alternative in a segment: the ids that it covers, and then what it was given.
LOW, HIGH, COLUMN, KIND, WEIGHT = range(5)
# The kinds: any form of a term, one word, and the words that begin in some way.
A_TERM, A_WORD, A_PREFIX = range(3)
# Weights are in hundredths. An alternative of the full weight is as good as the typed word.
FULL = 100
# The forms of a merged posting.
TYPED, OTHER = 1, 2
_STOP_MARK = ord(STOP)
# Flags beside a term's forms: it completes as a stop word, or a word that is not wanted shares a bit with them.
_STOP_WORD, _DOUBTFUL = 2 * ANY_FORM, 4 * ANY_FORM
_TYPED_BIT, _LARGEST_COUNT = 1 << 14, (1 << 14) - 1


class Merged(NamedTuple):
    bounds: Offsets  # each segment's run of postings
    rows: Ints
    counts: Counts
    forms: Bytes
    typed: bool  # whether any posting is of the typed spelling
    frequency: int  # the live documents that hold more than a stop word of it; -1 if the work did not fit


@kernel
def resolve(packed: Packed, strings: bytes, given: Offsets) -> tuple[Offsets, int]:
    """(segments, alternatives, 5), and the number of postings that they cover.

    `given` has each alternative's column, kind and weight. `strings` has its least text, and the first past it.
    """
    data, offsets = unpack_strings(strings, 2 * len(given))
    table, postings = np.empty((len(packed.parts), len(given), 5), np.int64), 0
    for at, part in enumerate(packed.parts):
        offsets_of_terms, word_terms = part.offsets, part.word_terms
        for i in range(len(given)):
            entry, of_terms = table[at, i], given[i, 1] == A_TERM
            entry[COLUMN], entry[KIND], entry[WEIGHT] = given[i, 0], given[i, 1], given[i, 2]
            texts, bounds = (part.terms, part.term_offsets) if of_terms else (part.words, part.word_offsets)
            found = 0
            for side in (LOW, HIGH):
                start, end = offsets[2 * i + side], offsets[2 * i + side + 1]
                found = entry[side] = prefix_bound(texts, bounds, found, len(bounds) - 1, 0, data, start, end, False)
            for id in range(entry[LOW], entry[HIGH]):
                term = id if of_terms else word_terms[id]
                postings += 10 + offsets_of_terms[term + 1] - offsets_of_terms[term]
    return table, postings


@inlined
def is_stop(part: Part, term: int) -> bool:
    return bool(part.terms[part.term_offsets[term]] == _STOP_MARK)


@kernel
def merge(packed: Packed, alternatives: Offsets, runs: Ints, run_counts: Counts, context: Ints, most: int) -> Merged:
    """A row's posting is that of its best alternative, and `runs` are further rows, ascending.

    A completion that is a stop word has a long list and says next to nothing, so it only completes the rows of
    `context`. The merge may read `most` tokens of documents whose postings do not tell their words apart.
    """
    bests = np.zeros(len(packed.live) + 64, np.int16)
    size, in_context = len(runs), cuts(packed.starts, context)
    for at, part in enumerate(packed.parts):
        first, offsets, rows, counts, held_forms = packed.starts[at], part.offsets, part.rows, part.counts, part.forms
        own = alternatives[at]
        for entry in own:
            typed, scale = _TYPED_BIT * (entry[WEIGHT] == FULL), 1024 * entry[WEIGHT] // FULL
            terms, covered = _terms_of(part, own, entry)
            for k, term in enumerate(terms):
                posting, last, forms = offsets[term], offsets[term + 1], covered[k]
                size += last - posting
                if forms & _STOP_WORD:
                    for row in context[in_context[at] : in_context[at + 1]]:
                        posting = gallop(rows, posting, last, row - first)
                        if posting < last and rows[posting] == row - first and held_forms[posting] & forms:
                            bests[row] = max(bests[row], 1)
                    continue
                # Where the shared bit is doubtful, a second pass reads the documents that have only that.
                sure = forms & ~(SHARED_FORM | _DOUBTFUL) if forms & _DOUBTFUL else forms
                for i in range(np.uint64(posting), np.uint64(last if sure else 0)):
                    to, count = np.uint64(first + rows[i]), min(counts[i] * scale >> 10, _LARGEST_COUNT)
                    bests[to] = max(bests[to], (typed | max(count, 1)) * ((held_forms[i] | ANY_FORM) & sure != 0))
                for j in range(posting, last if forms & _DOUBTFUL else 0):
                    value = typed | max(min(counts[j] * scale >> 10, _LARGEST_COUNT), 1)
                    if held_forms[j] & forms == SHARED_FORM and bests[first + rows[j]] < value and most >= 0:
                        most, held = _look_for_words(part, rows[j], entry[LOW], entry[HIGH], most)
                        bests[first + rows[j]] = max(bests[first + rows[j]], value * held)
    for i, row in enumerate(runs):
        bests[row] = max(bests[row], min(run_counts[i], _LARGEST_COUNT))
    size = min(size, len(bests))
    return _listed(packed, bests, size, most >= 0)


@inlined
def _listed(packed: Packed, bests: NDArray[np.int16], size: int, finished: bool) -> Merged:
    rows, counts, forms_held = np.empty(size, np.int32), np.empty(size, np.uint16), np.empty(size, np.uint8)
    filled, frequency, live, seen = 0, 0, packed.live, 0
    for start in range(0, len(live), 64):
        bits = bits_above(bests, start, np.int16(0))
        while bits:
            found, to = np.uint64(start + lowest_bit(bits)), np.uint64(filled)
            best = bests[found]
            seen |= best
            rows[to], counts[to], forms_held[to] = found, best & _LARGEST_COUNT, TYPED if best & _TYPED_BIT else OTHER
            filled, frequency, bits = filled + 1, frequency + (live[found] & (best > 1)), bits & (bits - 1)
    bounds = cuts(packed.starts, rows[:filled])
    for at in range(len(packed.parts)):
        first = packed.starts[at]
        for i in range(bounds[at], bounds[at + 1] if first else 0):
            rows[i] -= first
    typed, frequency = seen & _TYPED_BIT != 0, frequency if finished else -1
    return Merged(bounds, rows[:filled], counts[:filled], forms_held[:filled], typed, frequency)


@kernel
def _terms_of(part: Part, alternatives: Offsets, entry: Offsets) -> tuple[Ints, Ints]:
    """The terms that one of the alternatives covers, each once, and which of their forms."""
    low, high, kind = entry[LOW], entry[HIGH], entry[KIND]
    terms, covered, filled = np.empty(high - low, np.int32), np.empty(high - low, np.int32), 0
    word_terms, form_offsets, form_words = part.word_terms, part.form_offsets, part.form_words
    texts, text_offsets = part.terms, part.term_offsets
    for id in range(low, high):
        term, forms, is_last, doubtful = id if kind == A_TERM else word_terms[id], 0, True, False
        for rank in range(0 if kind == A_TERM else form_offsets[term + 1] - form_offsets[term]):
            word = form_words[form_offsets[term] + rank]
            if id < word < high:
                is_last = False
                break
            if low <= word < high:
                forms |= 1 << min(rank, OWN_FORMS)
            elif rank >= OWN_FORMS and not doubtful:
                doubtful = not _is_covered(alternatives, word, entry[WEIGHT] == FULL)
        if kind == A_PREFIX and texts[text_offsets[term]] == _STOP_MARK:
            forms |= _STOP_WORD
        elif doubtful and forms & SHARED_FORM:
            forms |= _DOUBTFUL
        terms[filled], covered[filled] = term, ANY_FORM if kind == A_TERM else forms
        filled += is_last
    return terms[:filled], covered[:filled]


@inlined
def _is_covered(alternatives: Offsets, word: int, as_typed: bool) -> bool:
    covered = False
    for i in range(len(alternatives)):
        counts = alternatives[i, KIND] != A_TERM and (alternatives[i, WEIGHT] == FULL or not as_typed)
        covered |= counts and alternatives[i, LOW] <= word < alternatives[i, HIGH]
    return covered


@kernel
def _look_for_words(part: Part, row: int, low: int, high: int, most: int) -> tuple[int, int]:
    """What is left of `most` after reading a row, and 1 if a searched text of it has a word from low up to high."""
    tokens, held = part.tokens, 0
    for text in range(part.row_offsets[row], part.row_offsets[row + 1]):
        start, end = part.text_offsets[text], part.text_offsets[text + 1]
        most -= 50 + end - start
        for at in range(np.uint64(start), np.uint64(end if part.field_weights[part.text_fields[text]] else 0)):
            held |= (low <= tokens[at]) & (tokens[at] < high)
    return most, held


@kernel
def count_words(packed: Packed, at: int, words: Ints, allowed: Mask, most: int) -> tuple[Ints, bool]:
    """How many allowed rows of a segment hold each of its words, and whether counting took at most so many steps."""
    part, first, totals = packed.parts[at], packed.starts[at], np.zeros(len(words), np.int32)
    rows, held_forms = part.rows, part.forms
    for i, word in enumerate(words):
        term, form, count = part.word_terms[word], part.form_bits[word], 0
        most -= 20 + part.offsets[term + 1] - part.offsets[term]
        doubtful = form == SHARED_FORM and part.form_offsets[term + 1] - part.form_offsets[term] > OWN_FORMS + 1
        for posting in range(np.uint64(part.offsets[term]), np.uint64(part.offsets[term + 1] if most >= 0 else 0)):
            held = int(allowed[np.uint64(first + rows[posting])] & (held_forms[posting] & form != 0))
            if doubtful and held and most >= 0:
                most, held = _look_for_words(part, rows[posting], word, word + 1, most)
            count += held
        totals[i] = count
    return totals, most >= 0
