"""Which tokens of a hit answer the query. They are read from the forward list, so they are what was matched."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from clsi.kernels.compiled import inlined, kernel, leaf
from clsi_server.arrays import Ints
from clsi_server.budget import spend
from clsi_server.index import Segment
from clsi_server.index.forward import Texts, unpack
from clsi_server.index.packed import Packed, Part, cuts
from clsi_server.index.vocabulary import Lexicon
from clsi_server.search.query.graph import Column, Query
from clsi_server.search.retrieve.lists import pack_strings, unpack_strings
from clsi_server.search.retrieve.merging import A_TERM, is_stop
from clsi_server.search.retrieve.phrases import Phrase, compile_phrase, find_phrase
from clsi_server.search.retrieve.sizes import tokens_in
from clsi_server.strings import find_piece, prefix_bound

# How a match is shown. A weak one, such as a lone syllable of a longer word, is marked only where no strong one is.
UNMARKED, WEAK, STRONG = 0, 1, 2

# The columns of a match: where it is (in tokens of its text), which pattern it is of, and that pattern's worth.
START, END, PATTERN, WEIGHT, STRENGTH = range(5)
# The columns of a source, a text that has matches. TEXT is its number in its row.
HIT, TEXT, FIELD, ITEM, ITEMS, FIRST_MATCH, END_MATCH, TOKENS = range(8)

# Weights are integers, so that adding and taking away leaves nothing behind.
_UNIT = 1000
_RELATED_TERMS = 8
_PLAIN = Column()

_SPELLINGS: WeakKeyDictionary[Lexicon, dict[str, list[tuple[str, ...]]]] = WeakKeyDictionary()


@dataclass(slots=True)
class Patterns:
    """Runs of terms to look for, and ranges of single words."""

    strings: bytes  # the terms of every run, end to end; then of each range, its least word and the first past it
    terms: int  # how many of those are terms
    table: Ints  # of each run: where it starts and ends among the terms, its weight and its strength
    weights: Ints  # of each range

    @staticmethod
    def of(runs: list[tuple[tuple[str, ...], int, int]], words: Sequence[tuple[str, str, int]] = ()) -> "Patterns":
        terms: list[str] = []
        table: list[int] = []
        for parts, weight, strength in runs:
            table += len(terms), len(terms) + len(parts), weight, strength
            terms += parts
        strings = pack_strings(terms + [bound for low, high, _ in words for bound in (low, high)])
        weights = np.array([weight for _, _, weight in words], np.int32)
        return Patterns(strings, len(terms), np.array(table, np.int32).reshape(-1, 4), weights)


def query_patterns(query: Query) -> Patterns:
    """The columns that score with their alternatives, the required phrases, and the synonyms of several words."""
    snapshot, texts, frequencies = query.terms.snapshot, query.terms.texts, query.terms.frequencies.tolist()
    weights = [int(_UNIT * math.log1p(snapshot.documents / held)) if held else 0 for held in frequencies]
    weak = {span.column for phrase in query.phrases if len(phrase) > 1 for span in phrase if not span.counts}
    weak.update(span.column for span in query.spans if span.syllable)
    spellings, runs, words = _spellings(snapshot.model.lexicon), [], []
    for column, (text, count, weight) in enumerate(zip(texts, query.counts, weights, strict=True)):
        if not (count and weight):
            continue
        own = query.columns.get(column, _PLAIN)
        terms = [] if own.optional else [text]
        for each in own.alternatives:
            if each.kind == A_TERM:
                terms.append(each.low)
            else:
                words.append((each.low, each.high, weight))
        found = [run for term in terms for run in ((term,), *spellings.get(term, ()))] + own.splits
        runs += [(run, weight, WEAK if column in weak else STRONG) for run in found]
    for phrase in query.phrases:
        runs.append((tuple(span.term for span in phrase), sum(weights[span.column] for span in phrase), STRONG))
    return Patterns.of(runs, words)


def related_patterns(query: Query, segment: Segment, row: int, text: int) -> Patterns:
    """The terms of a text that lie most in the query's direction in the latent space."""
    assert query.vector is not None
    _, _, offsets, tokens = segment.batch.forward.take([row])
    terms = np.unique(segment.word_terms[tokens[offsets[text] : offsets[text + 1]]])
    terms = terms[segment.basis_rows[terms] >= 0]
    affinities = query.terms.snapshot.model.space.basis[segment.basis_rows[terms]] @ query.vector
    best = [at for at in np.argsort(-affinities, kind="stable")[:_RELATED_TERMS].tolist() if affinities[at] > 0]
    weights = [1 + int(_UNIT * affinities[at] / affinities[best[0]]) for at in best]
    return Patterns.of(
        [((segment.terms[terms[at]],), weight, UNMARKED) for at, weight in zip(best, weights, strict=True)]
    )


def find_marks(patterns: Patterns, packed: Packed, rows: Ints, *, always_longest: bool) -> tuple[Ints, Ints]:
    """The sources among the searched texts of ascending rows, and their matches.

    A row with no match still has a source: its longest text, with one empty match of weight 0 at its start.
    With `always_longest`, so has every row whose longest text has no match.
    """
    # A token is compared with every pattern that starts with its term.
    reading = tokens_in(packed, rows) * (20 + 10 * (len(patterns.table) + len(patterns.weights)))
    spend(reading + 500 * (patterns.terms + 2 * len(patterns.weights)) * len(rows))
    return _find_all(packed, rows, patterns.strings, patterns.terms, patterns.table, patterns.weights, always_longest)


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
def _find_all(
    packed: Packed, rows: Ints, strings: bytes, count: int, table: Ints, weights: Ints, always_longest: bool
) -> tuple[Ints, Ints]:
    (data, offsets), bounds = unpack_strings(strings, count + 2 * len(weights)), cuts(packed.starts, rows)
    terms, words = np.empty(count, np.int32), np.empty((len(weights), 3), np.int32)
    sources, matches = np.empty((0, 8), np.int32), np.empty((0, 5), np.int32)
    for at, part in enumerate(packed.parts):
        local = rows[bounds[at] : bounds[at + 1]].copy()
        if not len(local):
            continue
        for i in range(len(local)):
            local[i] -= packed.starts[at]
        for i in range(count):
            terms[i] = find_piece(part.terms, part.term_offsets, data, offsets[i], offsets[i + 1])
        for i in range(2 * len(weights)):
            start, end, size = offsets[count + i], offsets[count + i + 1], len(part.word_offsets) - 1
            words[i // 2, i % 2] = prefix_bound(part.words, part.word_offsets, 0, size, 0, data, start, end, False)
            words[i // 2, 2] = weights[i // 2]
        own, found = _find(part, unpack(part.forward, local), terms, table, words, always_longest)
        for i in range(len(own)):
            own[i, HIT] += bounds[at]
            own[i, FIRST_MATCH] += len(matches)
            own[i, END_MATCH] += len(matches)
        sources, matches = np.concatenate((sources, own)), np.concatenate((matches, found))
    return sources, matches


@kernel
def _find(part: Part, texts: Texts, terms: Ints, table: Ints, words: Ints, always_longest: bool) -> tuple[Ints, Ints]:
    row_offsets, text_fields, text_offsets, tokens = texts
    field_weights, word_terms = part.field_weights, part.word_terms
    # Patterns are chained in buckets by their first term. A link is a pattern's number plus 1.
    buckets, links = np.zeros(512, np.int32), np.empty(len(table), np.int32)
    # Of each pattern of several terms: its phrase, where its next occurrence starts, and the last token read for it.
    phrases: list[Phrase] = []
    numbers = np.zeros(len(table), np.int32)
    begins, read_to = np.empty(len(table), np.int64), np.empty(len(table), np.int64)
    for pattern in range(len(table)):
        low, high = table[pattern, 0], table[pattern, 1]
        if high - low > 1:
            choices = np.empty((high - low, 1), np.int64)
            for i in range(high - low):
                choices[i, 0] = terms[low + i]
            numbers[pattern] = len(phrases)
            phrases.append(compile_phrase(choices, True))
        bucket = terms[low] & 511
        links[pattern], buckets[bucket] = buckets[bucket], pattern + 1
    sources, matches = np.empty((len(text_fields), 8), np.int32), np.zeros((len(tokens), 5), np.int32)
    count = filled = 0
    for hit in range(len(row_offsets) - 1):
        first_text, end_text, first_source = row_offsets[hit], row_offsets[hit + 1], count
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
                                part, tokens, phrases[numbers[pattern]], at, end
                            )
                        last = read_to[pattern] if begins[pattern] == at else -1
                    if last >= 0 and table[pattern, 2] > weight:
                        weight = table[pattern, 2]
                        matches[filled, START], matches[filled, END] = at - start, last - start
                        matches[filled, PATTERN], matches[filled, WEIGHT] = pattern, weight
                        matches[filled, STRENGTH] = table[pattern, 3]
                for i in range(len(words)):
                    within = words[i, 0] <= tokens[at] < words[i, 1] and not is_stop(part, word_terms[tokens[at]])
                    if within and words[i, 2] > weight:
                        weight = words[i, 2]
                        matches[filled, START], matches[filled, END] = at - start, at - start
                        matches[filled, PATTERN], matches[filled, WEIGHT] = len(table) + i, weight
                        matches[filled, STRENGTH] = STRONG
                filled += weight > 0
            if filled > before:
                count = _add_source(sources, count, hit, text, before, filled)
            if end - start > most and tokens[start] >= part.joined:  # A JSON number is no text to show.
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
            sources[source, ITEMS], sources[source, TEXT] = high - low, text - first_text
            sources[source, TOKENS] = text_offsets[text + 1] - text_offsets[text]
    return sources[:count], matches[:filled]


@inlined
def _next_run(part: Part, tokens: Ints, phrase: Phrase, at: int, end: int) -> tuple[int, int]:
    """The first and the last token of the phrase's next occurrence; -1 and the text's last token if there is none."""
    last = find_phrase(part, tokens, phrase, at, end)
    if last < 0:
        return -1, end - 1
    first, missing = last, len(phrase.choices) - 1
    # Its words are the nearest tokens before the last that have their terms.
    while missing and first > at:
        first -= 1
        missing -= part.word_terms[tokens[first]] == phrase.choices[missing - 1, 0]
    return first, last


@leaf
def _add_source(sources: Ints, count: int, hit: int, text: int, first_match: int, end_match: int) -> int:
    sources[count, HIT], sources[count, TEXT] = hit, text
    sources[count, FIRST_MATCH], sources[count, END_MATCH] = first_match, end_match
    return count + 1


@leaf
def _field_texts(text_fields: Ints, first: int, end: int, text: int) -> tuple[int, int]:
    """The run of a row's texts that are in the same field as this one."""
    low = high = text
    while low > first and text_fields[low - 1] == text_fields[text]:
        low -= 1
    while high < end and text_fields[high] == text_fields[text]:
        high += 1
    return low, high
