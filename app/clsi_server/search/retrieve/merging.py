"""Merging the postings of a column's alternatives into one list."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clsi.kernels.compiled import inlined, kernel, leaf
from clsi.kernels.primitives import read_only, wide
from clsi_server.arrays import Ints, Mask, Offsets
from clsi_server.index.forward import heads_of, read_row, room_for
from clsi_server.index.packed import TYPED_BIT, Packed, Part, cuts
from clsi_server.index.postings import BLOCK, Counts, Postings, new_block, next_block, pack_blocks, probe, read_block
from clsi_server.index.vocabulary import OWN_FORMS, SHARED_FORM
from clsi_server.search.retrieve.lists import ANY_FORM, unpack_strings
from clsi_server.search.retrieve.masks import list_above
from clsi_server.search.retrieve.postings import mask_in, read_allowed
from clsi_server.strings import prefix_bound
from clsi_server.text import STOP

# What `resolve` says of an alternative in a segment: the ids that it covers, and then what it was given.
LOW, HIGH, COLUMN, KIND, WEIGHT = range(5)
# The kinds: any form of a term, one word, and the words that begin in some way.
A_TERM, A_WORD, A_PREFIX = range(3)
# Weights are in hundredths. An alternative of the full weight is as good as the typed word.
FULL = 100
_STOP_MARK = ord(STOP)
# Flags beside a term's forms: it completes as a stop word, or a word that is not wanted shares a bit with them.
_STOP_WORD, _DOUBTFUL = 2 * ANY_FORM, 4 * ANY_FORM
_LARGEST_COUNT = TYPED_BIT - 1


class Merged(NamedTuple):
    bounds: Ints  # each segment's run of postings
    data: Offsets
    headers: Ints
    typed: bool  # whether any live posting is of the typed spelling
    frequency: int  # the live documents that hold more than a stop word of it; -1 if the work did not fit


@kernel
def resolve(packed: Packed, strings: bytes, given: Offsets, sized: bool) -> tuple[Offsets, int]:
    """(segments, alternatives, 5), and if `sized` a bound on the postings that merging them reads through.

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
            for id in range(entry[LOW], entry[HIGH] if sized else 0):
                term = id if of_terms else word_terms[id]
                size = offsets_of_terms[term + 1] - offsets_of_terms[term]
                if size > BLOCK and given[i, 1] == A_PREFIX:
                    size *= not is_stop(part, term) and _is_last_form(part, id, entry[HIGH])
                postings += 4 + size
    return table, postings


@inlined
def _is_last_form(part: Part, word: int, high: int) -> bool:
    """Whether no later word below `high` has the same term."""
    term = part.word_terms[word]
    for other in part.form_words[part.form_offsets[term] : part.form_offsets[term + 1]]:
        if word < other < high:
            return False
    return True


@inlined
def is_stop(part: Part, term: int) -> bool:
    return bool(part.terms[part.term_offsets[term]] == _STOP_MARK)


@kernel
def merge(
    packed: Packed, alternatives: Offsets, size: int, runs: Ints, run_counts: Counts, context: Ints, most: int
) -> Merged:
    """A row's posting is that of its best alternative, and `runs` are further rows, ascending.

    `size` is the bound on postings that `resolve` gave. A completion that is a stop word has a long list and
    says next to nothing, so it only completes the rows of `context`. The merge may read `most` tokens of documents
    whose postings do not tell their words apart.
    """
    bests, entries = (
        np.zeros(packed.most_rows + 64, np.int16),
        np.empty(min(size + len(runs) + len(context), len(packed.live)), np.int64),
    )
    bounds, in_context, in_runs = (
        np.zeros(len(packed.starts), np.int32),
        cuts(packed.starts, context),
        cuts(packed.starts, runs),
    )
    rows, seen, frequency = np.empty(min(len(entries), packed.most_rows) + 2, np.int32), 0, 0
    for at, part in enumerate(packed.parts):
        first, own, filled = packed.starts[at], alternatives[at], wide(bounds[at])
        is_touched = in_runs[at] < in_runs[at + 1]
        for entry in own:
            if entry[LOW] < entry[HIGH]:
                most, is_touched = (
                    _add(part, own, entry, context[in_context[at] : in_context[at + 1]], first, bests, most),
                    True,
                )
        for i in range(in_runs[at], in_runs[at + 1]):
            bests[runs[i] - first] = max(bests[runs[i] - first], min(run_counts[i], _LARGEST_COUNT))
        live = packed.live[first:]
        count = list_above(bests, len(part.shapes) if is_touched else 0, live[:0], 0, 0, rows)
        for i in range(count):
            row = np.uint32(rows[i])
            best, bests[row] = bests[row], 0
            entries[np.uint64(filled + i)], seen = wide(row) << 32 | best, seen | best * live[row]
            frequency += live[row] & (best > 1)
        filled += count
        bounds[at + 1] = filled
    data, headers = pack_blocks(entries[: bounds[-1]], read_only(bounds))
    return Merged(bounds, read_only(data), read_only(headers), seen & TYPED_BIT != 0, frequency if most >= 0 else -1)


@kernel
def _add(
    part: Part, alternatives: Offsets, entry: Offsets, context: Ints, first: int, bests: NDArray[np.int16], most: int
) -> int:
    """Raise `bests` to the codes of one of a segment's alternatives. Returns what is left of `most`."""
    offsets, postings, block = part.offsets, part.postings, new_block()
    counts, held_forms, (rows, codes) = postings.counts, postings.forms, block
    typed, scale = TYPED_BIT * (entry[WEIGHT] == FULL), 1024 * entry[WEIGHT] // FULL
    terms, covered = _terms_of(part, alternatives, entry)
    every, unpacked = Postings(postings.data, postings.headers, counts, held_forms, False), -1
    for k, term in enumerate(terms):
        posting, end, forms = wide(offsets[term]), wide(offsets[term + 1]), covered[k]
        if forms & _STOP_WORD:
            continue
        # Where the shared bit is doubtful, a second pass reads the documents that have only that.
        sure = forms & ~(SHARED_FORM | _DOUBTFUL) if forms & _DOUBTFUL else forms
        while posting < end:
            # The terms of a prefix are mostly rare and side by side, so a block is unpacked once for all its lists.
            # Each list's rows then run on from the last row of the list before it.
            if posting // BLOCK != unpacked:
                unpacked = posting // BLOCK
                read_block(every, unpacked * BLOCK, next_block(posting), block)
            low, high = posting % BLOCK, min(end - unpacked * BLOCK, BLOCK)
            base, posting = rows[np.uint64(max(low - 1, 0))] * (low > 0), next_block(posting)
            for i in range(np.uint64(low), np.uint64(high)):
                row, code = np.uint32(rows[i] - base), np.uint32(codes[i])
                value = typed | max(min(counts[code] * scale >> 10, _LARGEST_COUNT), 1)
                held = (held_forms[code] | ANY_FORM * (counts[code] > 0)) & sure != 0
                bests[row] = max(bests[row], value * held)
            for j in range(low, high if forms & _DOUBTFUL else 0):
                row, code = np.uint32(rows[j] - base), np.uint32(codes[j])
                value = typed | max(min(counts[code] * scale >> 10, _LARGEST_COUNT), 1)
                if held_forms[code] & forms == SHARED_FORM and bests[row] < value and most >= 0:
                    most, text, _ = find_word(part, wide(row), entry[LOW], entry[HIGH], most)
                    bests[row] = max(bests[row], value * (text >= 0))
    if len(context) and entry[KIND] == A_PREFIX:
        _add_stop_words(part, terms, covered, context, first, bests)
    return most


@inlined
def _add_stop_words(
    part: Part, terms: Ints, covered: Ints, context: Ints, first: int, bests: NDArray[np.int16]
) -> None:
    """Give the code 1 to the rows of `context` that have none yet, and hold a stop word among the terms."""
    postings, block = part.postings, new_block()
    rows, codes, left = context - np.int32(first), np.empty(len(context), np.int32), len(context)
    for k, term in enumerate(terms):
        if covered[k] & _STOP_WORD:
            count, left = left, 0
            for i in range(count):
                rows[np.uint64(left)] = row = rows[i]
                left += bests[np.uint32(row)] == 0
            posting, end = wide(part.offsets[term]), wide(part.offsets[term + 1])
            probe(postings, posting, end, rows[:left], 0, codes, block)
            for i in range(left):
                if codes[i] >= 0 and postings.forms[codes[i]] & covered[k]:
                    bests[np.uint32(rows[i])] = 1


@kernel
def _terms_of(part: Part, alternatives: Offsets, entry: Offsets) -> tuple[Ints, Ints]:
    """The terms that one of the alternatives covers, each once, and which of their forms."""
    low, high, kind = entry[LOW], entry[HIGH], entry[KIND]
    terms, covered, filled = np.empty(high - low, np.int32), np.empty(high - low, np.int32), 0
    word_terms, form_offsets, form_words = part.word_terms, part.form_offsets, part.form_words
    texts, text_offsets = part.terms, part.term_offsets
    for id in range(low, high):
        if kind != A_TERM and not _is_last_form(part, id, high):
            continue
        term, forms, doubtful = id if kind == A_TERM else word_terms[id], 0, False
        for rank in range(0 if kind == A_TERM else form_offsets[term + 1] - form_offsets[term]):
            word = form_words[form_offsets[term] + rank]
            if low <= word < high:
                forms |= 1 << min(rank, OWN_FORMS)
            elif rank >= OWN_FORMS and not doubtful:
                doubtful = not _is_covered(alternatives, word, entry[WEIGHT] == FULL)
        if kind == A_PREFIX and texts[text_offsets[term]] == _STOP_MARK:
            forms |= _STOP_WORD
        elif doubtful and forms & SHARED_FORM:
            forms |= _DOUBTFUL
        terms[filled], covered[filled] = term, ANY_FORM if kind == A_TERM else forms
        filled += 1
    return terms[:filled], covered[:filled]


@leaf
def _is_covered(alternatives: Offsets, word: int, as_typed: bool) -> bool:
    covered = False
    for i in range(len(alternatives)):
        counts = alternatives[i, KIND] != A_TERM and (alternatives[i, WEIGHT] == FULL or not as_typed)
        covered |= counts and alternatives[i, LOW] <= word < alternatives[i, HIGH]
    return covered


@kernel
def find_word(part: Part, row: int, low: int, high: int, most: int) -> tuple[int, int, int]:
    """What is left of `most` after reading a row; and the searched text, or -1, and the token of its first word from
    low up to high."""
    heads = heads_of(part.forward, row)
    texts, most = room_for(heads, 1), most - 200 - 2 * heads
    for text in range(read_row(part.forward, row, texts, 0) if most >= 0 else 0):
        start, end = texts.text_offsets[text], texts.text_offsets[text + 1]
        for at in range(start, end if part.field_weights[texts.text_fields[text]] else 0):
            if low <= texts.tokens[at] < high:
                return most, text, at - start
    return most, -1, 0


@kernel
def count_words(packed: Packed, at: int, words: Ints, allowed: Mask, most: int) -> tuple[Ints, int]:
    """How many allowed rows of a segment hold each of its words, and what is left of `most` steps, if any is."""
    part, mask, totals = packed.parts[at], mask_in(packed, at, allowed), np.zeros(len(words), np.int32)
    postings, block, offsets, form_offsets = part.postings, new_block(), part.offsets, part.form_offsets
    held_forms, (rows, codes) = postings.forms, block
    for i, word in enumerate(words):
        term, form, total = part.word_terms[word], part.form_bits[word], 0
        posting, end = wide(offsets[term]), wide(offsets[term + 1])
        most -= 20 + end - posting
        doubtful = form == SHARED_FORM and form_offsets[term + 1] - form_offsets[term] > OWN_FORMS + 1
        while posting < end and most >= 0:
            for j in range(read_allowed(postings, posting, end, block, mask)):
                held = held_forms[np.uint32(codes[j])] & form != 0
                if doubtful and held and most >= 0:
                    most, text, _ = find_word(part, wide(rows[j]), wide(word), word + 1, most)
                    held = text >= 0
                total += held
            posting = next_block(posting)
        totals[i] = total
    return totals, most
