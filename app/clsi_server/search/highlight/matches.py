"""Which tokens of a hit answer the query. They are read from the forward list, so they are what was matched."""

import math
from dataclasses import dataclass
from itertools import pairwise
from weakref import WeakKeyDictionary

import numpy as np

from clsi.kernels.compiled import inlined, kernel
from clsi_server.arrays import Ints, Offsets
from clsi_server.budget import spend
from clsi_server.index import Segment
from clsi_server.index.counts import Lexicon
from clsi_server.search.query.graph import Query
from clsi_server.search.retrieve.phrases import borders_of, follow
from clsi_server.search.retrieve.sizes import tokens_in
from clsi_server.strings import Strings
from clsi_server.text import STOP

# How a match is shown. A weak one, such as a lone syllable of a longer word, is marked only where no strong one is.
UNMARKED, WEAK, STRONG = 0, 1, 2

# The columns of a match: where it is (in tokens of its text), which pattern it is of, and that pattern's worth.
START, END, PATTERN, WEIGHT, STRENGTH = range(5)
# The columns of a source, a text that has matches.
HIT, TEXT, FIELD, ITEM, ITEMS, FIRST_MATCH, END_MATCH = range(7)

# Weights are integers, so that adding and taking away leaves nothing behind.
_UNIT = 1000
_RELATED_TERMS = 8

_SPELLINGS: WeakKeyDictionary[Lexicon, dict[str, list[tuple[str, ...]]]] = WeakKeyDictionary()


@dataclass(slots=True)
class Patterns:
    """Runs of terms to look for."""

    terms: Strings  # those of every pattern, end to end
    table: Ints  # of each pattern: where it starts and ends in `terms`, its weight and its strength

    @staticmethod
    def of(patterns: list[tuple[tuple[str, ...], int, int]]) -> "Patterns":
        terms: list[str] = []
        table: list[int] = []
        for parts, weight, strength in patterns:
            table += len(terms), len(terms) + len(parts), weight, strength
            terms += parts
        return Patterns(Strings.of(terms), np.array(table, np.int32).reshape(-1, 4))


def query_patterns(query: Query) -> Patterns:
    """The terms that score, the required phrases, and the phrases that are synonyms of either."""
    snapshot, texts, frequencies = query.terms.snapshot, query.terms.texts, query.terms.frequencies
    weights = [int(_UNIT * math.log1p(snapshot.documents / held)) if held else 0 for held in frequencies]
    weak = {term for phrase in query.phrases if len(phrase) > 1 for term in phrase if texts[term][0] == STOP}
    known = set(texts)
    for pair in pairwise(query.sequence):
        if not texts[pair[0]].isascii() and texts[pair[0]] + texts[pair[1]] in known:
            weak.update(pair)
    spellings = _spellings(snapshot.model.lexicon)
    patterns = [
        (parts, weights[term], WEAK if term in weak else STRONG)
        for term, text in enumerate(texts)
        if query.counts[term] and weights[term]
        for parts in ((text,), *spellings.get(text, ()))
    ]
    for phrase in query.phrases:
        patterns.append((tuple(texts[term] for term in phrase), sum(weights[term] for term in phrase), STRONG))
    return Patterns.of(patterns)


def related_patterns(query: Query, segment: Segment, text: int) -> Patterns:
    """The terms of a text that lie most in the query's direction in the latent space."""
    assert query.vector is not None
    start, end = segment.batch.text_offsets[text : text + 2]
    terms = np.unique(segment.word_terms[segment.batch.tokens[start:end]])
    terms = terms[segment.basis_rows[terms] >= 0]
    affinities = query.terms.snapshot.model.space.basis[segment.basis_rows[terms]] @ query.vector
    best = [at for at in np.argsort(-affinities, kind="stable")[:_RELATED_TERMS].tolist() if affinities[at] > 0]
    weights = [1 + int(_UNIT * affinities[at] / affinities[best[0]]) for at in best]
    return Patterns.of(
        [((segment.terms[terms[at]],), weight, UNMARKED) for at, weight in zip(best, weights, strict=True)]
    )


def find_marks(patterns: Patterns, segment: Segment, rows: Ints, *, always_longest: bool) -> tuple[Ints, Ints]:
    """The sources among the rows' searched texts, and their matches.

    A row with no match still has a source: its longest text, with one empty match of weight 0 at its start.
    With `always_longest`, so has every row whose longest text has no match.
    """
    # A token is compared with every pattern that starts with its term.
    spend(tokens_in(segment.batch, rows) * (20 + 10 * len(patterns.table)) + 500 * len(patterns.terms))
    return _find(*segment.forward, rows, segment.terms.find(patterns.terms), patterns.table, always_longest)


def _spellings(lexicon: Lexicon) -> dict[str, list[tuple[str, ...]]]:
    """The runs of terms that stand for each synonym's concept."""
    spellings = _SPELLINGS.get(lexicon)
    if spellings is None:
        spend(500 * len(lexicon.phrases))
        spellings = {}
        for parts, concept in lexicon.analyser.phrases:
            spellings.setdefault(concept, []).append(parts)
        _SPELLINGS[lexicon] = spellings
    return spellings


@kernel
def _find(
    row_offsets: Offsets,
    text_fields: Ints,
    field_weights: Ints,
    text_offsets: Offsets,
    tokens: Ints,
    word_terms: Ints,
    joined: int,
    rows: Ints,
    terms: Ints,
    table: Ints,
    always_longest: bool,
) -> tuple[Ints, Ints]:
    # Patterns are chained in buckets by their first term. A link is a pattern's number plus 1.
    buckets, links = np.zeros(512, np.int32), np.empty(len(table), np.int32)
    borders = np.empty(len(terms), np.int32)
    # Of each pattern of several terms: where its latest occurrence starts, or -1, and the last token read for it.
    begins, read_to = np.empty(len(table), np.int64), np.empty(len(table), np.int64)
    for pattern in range(len(table)):
        for at, border in enumerate(borders_of(terms[table[pattern, 0] : table[pattern, 1]])):
            borders[table[pattern, 0] + at] = border
        bucket = terms[table[pattern, 0]] & 511
        links[pattern], buckets[bucket] = buckets[bucket], pattern + 1
    most_sources = most_matches = 0
    for row in rows:
        most_sources += row_offsets[row + 1] - row_offsets[row]
        most_matches += text_offsets[row_offsets[row + 1]] - text_offsets[row_offsets[row]]
    sources, matches = np.empty((most_sources, 7), np.int32), np.zeros((most_matches, 5), np.int32)
    count = filled = 0
    for hit in range(len(rows)):
        first_text, end_text, first_source = row_offsets[rows[hit]], row_offsets[rows[hit] + 1], count
        longest, most, is_matched = -1, 0, False
        begins[:], read_to[:] = -1, -1
        for text in range(first_text, end_text):
            start, end, before = text_offsets[text], text_offsets[text + 1], filled
            if not field_weights[text_fields[text]]:
                continue
            for at in range(start, end):
                link, weight = buckets[word_terms[np.uint32(tokens[np.uint64(at)])] & 511], 0
                while link:
                    pattern, link = link - 1, links[link - 1]
                    low, high = table[pattern, 0], table[pattern, 1]
                    last = at if word_terms[tokens[at]] == terms[low] else -1
                    if last >= 0 and high - low > 1:
                        if at > read_to[pattern]:
                            begins[pattern], read_to[pattern] = _next_run(
                                tokens, at, end, word_terms, joined, terms[low:high], borders[low:high]
                            )
                        last = read_to[pattern] if begins[pattern] == at else -1
                    if last >= 0 and table[pattern, 2] > weight:
                        weight = table[pattern, 2]
                        matches[filled, START], matches[filled, END] = at - start, last - start
                        matches[filled, PATTERN], matches[filled, WEIGHT] = pattern, weight
                        matches[filled, STRENGTH] = table[pattern, 3]
                filled += weight > 0
            if filled > before:
                count = _add_source(sources, count, hit, text, before, filled)
            if end - start > most:
                longest, most, is_matched = text, end - start, filled > before
        if most and not is_matched and (always_longest or count == first_source):
            count = _add_source(sources, count, hit, longest, filled, filled + 1)
            filled += 1
        low = high = 0
        for source in range(first_source, count):
            text = sources[source, TEXT]
            if not low <= text < high:
                low, high = _field_texts(text_fields, first_text, end_text, text)
            sources[source, FIELD], sources[source, ITEM] = text_fields[text], text - low
            sources[source, ITEMS] = high - low
    return sources[:count], matches[:filled]


@inlined
def _next_run(
    tokens: Ints, at: int, end: int, word_terms: Ints, joined: int, pattern: Ints, borders: Ints
) -> tuple[int, int]:
    """The first token of the occurrence that `follow` finds, or -1, and the last token that it read."""
    found, last = follow(tokens, at, end, word_terms, joined, pattern, borders)
    first, missing = last, len(pattern) - 1
    while found and missing:
        first -= 1
        missing -= tokens[first] >= joined
    return first if found else -1, last


@inlined
def _add_source(sources: Ints, count: int, hit: int, text: int, first_match: int, end_match: int) -> int:
    sources[count, HIT], sources[count, TEXT] = hit, text
    sources[count, FIRST_MATCH], sources[count, END_MATCH] = first_match, end_match
    return count + 1


@inlined
def _field_texts(text_fields: Ints, first: int, end: int, text: int) -> tuple[int, int]:
    """The run of a row's texts that are in the same field as this one."""
    low = high = text
    while low > first and text_fields[low - 1] == text_fields[text]:
        low -= 1
    while high < end and text_fields[high] == text_fields[text]:
        high += 1
    return low, high
