"""What may stand for a word of the query: other spellings, joined and split forms, completions and longer words."""

from collections.abc import Sequence
from itertools import combinations, compress, pairwise

import numpy as np

from clsi_server.index.saturation import COUNT_UNIT
from clsi_server.search.query.graph import FEW, SHORT, Query
from clsi_server.search.query.spans import Run, Span
from clsi_server.search.query.terms import Alternative, Runs, Terms
from clsi_server.search.query.words import completions, known_words, terms_ending_with, words_starting_with
from clsi_server.search.retrieve.masks import mask_of
from clsi_server.search.retrieve.merging import A_PREFIX, FULL
from clsi_server.text import COMPOUNDING, JOINED, NUMBER, PART, STOP, completions_of

# What each kind of alternative is worth, in hundredths of another inflection of the word.
_RESPACED = FULL - 1
_COMPLETION = 80
_IN_A_LONGER_WORD = 60
_JSON_NUMBER = 60

_SLIPS = 1000  # uses of two stop words for each use of them joined
_SHORTEST_SPLIT, _LONGEST_SPLIT = 4, 32
_MOST_BEGUN, _MOST_SPLITS = 200, 6
_SHORTEST_HEAD, _SHORTEST_IN_COMPOUND = 3, 4
_MOST_WORDS = 6  # of a query whose known words are also sought by their parts, and in compounds


def add_evident(query: Query) -> None:
    """The alternatives that need no search: what the splitter made of the words, and numbers as JSON has them."""
    analyser = query.terms.snapshot.model.lexicon.analyser
    is_short = len(query.required) <= _MOST_WORDS
    for span in query.spans:
        if span.spellings:
            _add(query, [span], [Alternative.term(term, FULL - 1) for _, term in span.spellings])
            _add(
                query,
                [span],
                [Alternative.word(mark + word, FULL) for word, _ in span.spellings for mark in ("", JOINED)],
            )
        # Finding parts in a row means reading documents, which a known word of a long query is not worth.
        if span.parts and span.loose and (is_short or not query.terms.frequencies[span.column]):
            _add_parts(query, span)
    for column, whole in query.wholes:
        if whole.is_pair or not whole.spans:
            continue
        if query.terms.frequencies[column]:
            _add(query, whole.spans, [Alternative.term(whole.term, _RESPACED)])
        if len(whole.spans) == len(query.spans) > 1 and any(map(str.isdigit, whole.term)):
            _require_code(query, column, whole.spans)
    if numbers := [span for span in query.spans if span.word.isdigit() and span.loose]:
        texts = [STOP + NUMBER + span.word for span in numbers]
        for span, text in compress(zip(numbers, texts, strict=True), _known(query, texts)):
            _add(query, [span], [Alternative.term(text, _JSON_NUMBER)])
    if analyser.language in COMPOUNDING and is_short:
        for span in query.spans:
            add_compounds(query, span)


def add_joins(query: Query, runs: list[Run], *, unfinished: bool) -> None:
    """`dishwasher` for `dish washer`, and for `dish wa`."""
    pairs = [
        (left, right)
        for run in runs
        for left, right in pairwise(run.spans)
        if left.loose and run.piece.text[left.end : right.start] == " "
        # Two numbers side by side are not one, and a stop word is part of another word only as in `t shirt`.
        if not (left.word[-1].isdigit() and right.word[0].isdigit())
        and ((left.counts and right.counts) or len(query.spans) <= SHORT)
    ]
    if not pairs:
        return
    texts = query.terms.snapshot.model.lexicon.analyser.terms([left.word + right.word for left, right in pairs])
    for pair, text, frequency in zip(pairs, texts, _known(query, texts), strict=True):
        if not frequency or text[0] == STOP or _is_slip(query, pair, frequency):
            continue
        if len(pair[0].word) == 1:
            _let_help(query, pair[0].column)
        _add(query, pair, [Alternative.term(text, _RESPACED)])
    left, right = pairs[-1]
    if unfinished and left.counts and right is query.spans[-1] and len(right.word) > 1:
        start = left.word + right.word
        if _is_begun(query, start):
            _add(query, (left, right), [Alternative.prefix(start, _COMPLETION)])


def _is_slip(query: Query, pair: tuple[Span, Span], joined: int) -> bool:
    """`inthe` in a few documents is no word, and merging it would mean reading all that hold `in` and `the`."""
    return not any(span.counts or query.terms.frequencies[span.column] < _SLIPS * joined for span in pair)


def _known(query: Query, texts: list[str]) -> list[int]:
    """The frequency of each of these terms, or 0 if no document has it that the caller may see."""
    terms = query.terms
    known: list[int] = Terms.look_up(terms.snapshot, texts, visible=terms.visible).frequencies.tolist()
    return known


def _known_words(query: Query, words: list[str]) -> list[str]:
    return known_words(query.terms.snapshot, words, query.terms.visible)


def _is_begun(query: Query, start: str) -> bool:
    """Whether a word that the caller may see begins so."""
    snapshot, visible = query.terms.snapshot, query.terms.visible
    if visible is None:
        return len(words_starting_with(snapshot.packed, start.encode())) > 0
    return bool(completions(snapshot, start, visible, 1))


def add_completions(query: Query, span: Span) -> None:
    """Every word that begins so, however many there are."""
    lexicon, column = query.terms.snapshot.model.lexicon, span.column
    weight = _COMPLETION if query.terms.frequencies[column] else FULL - 1
    marks = ["", JOINED, PART, NUMBER] if span.word.isdigit() and len(span.word) > 3 else ["", JOINED, PART]
    alternatives = [
        Alternative(A_PREFIX, mark + low, mark + high, weight if mark in ("", JOINED) else _IN_A_LONGER_WORD)
        for low, high in completions_of(span.word)
        for mark in marks
    ]
    # A synonym is completed even where no document spells it.
    synonyms = lexicon.synonym_words
    named = [synonyms[at] for at in synonyms.starting_with(span.word)[:FEW]] if len(synonyms) else []
    alternatives += [Alternative.term(term, _IN_A_LONGER_WORD) for term in lexicon.analyser.terms(named)]
    # The word may also be the unfinished end of a code, of a pair of syllables, or of the word before it.
    for whole_column, whole in query.wholes:
        if whole.spans[-1:] == [span] and " " not in whole.term:
            start = JOINED + "".join(each.word for each in whole.spans[:-1])
            ends = [
                Alternative(A_PREFIX, start + low, start + high, FULL - 1) for low, high in completions_of(span.word)
            ]
            query.add(whole_column, ends)
            query.counts[whole_column] = whole.weight
    _let_help(query, column)
    query.add(column, alternatives)


def _let_help(query: Query, column: int) -> None:
    """A stop word that may be part of another word, as `the` is of `theory`, scores by that, and is not required."""
    if not query.counts[column]:
        query.add(column)
        query.counts[column], query.columns[column].optional = 1, True


def add_splits(query: Query, spans: list[Span], most: int = 2) -> None:
    """`ice cream` for `icecream`, in at most so many pieces."""
    snapshot = query.terms.snapshot
    for span in spans:
        if span.parts or not (_SHORTEST_SPLIT <= len(span.word) <= _LONGEST_SPLIT and span.word.isalpha()):
            continue
        for words in _splits(query, span.word, most):
            terms = snapshot.model.lexicon.analyser.terms(words)
            # Of a real word, both halves must mean something: `therapist` is not `the rapist`.
            if not query.held[span.column] or (min(map(len, words)) > 2 and all(term[0] != STOP for term in terms)):
                _add_split(query, span.column, terms)


def add_unfinished_splits(query: Query, span: Span) -> None:
    """`screen protector` for `screenprot`."""
    snapshot, word = query.terms.snapshot, span.word
    if span.parts or len(word) > _LONGEST_SPLIT or not word.isalpha():
        return
    heads = [word[:cut] for cut in range(len(word) - 1, _SHORTEST_HEAD - 1, -1)]
    for head in _known_words(query, heads)[:2]:
        term = snapshot.model.lexicon.analyser.terms([head])[0]
        if term[0] != STOP:
            among = mask_of(Terms.look_up(snapshot, [term]).rows_with_all([0], query.scope), snapshot.size)
            tails = completions(snapshot, word[len(head) :], among, _MOST_SPLITS)
            for tail in dict.fromkeys(snapshot.model.lexicon.analyser.terms(list(tails))):
                if tail[0] != STOP:
                    _add_split(query, span.column, [term, tail])


def add_last_resorts(query: Query, span: Span) -> None:
    """For a word that nothing else explains: `10` for `10ft`, and `Fahrrad für Damen` for `Damenfahrrad`."""
    snapshot, analyser = query.terms.snapshot, query.terms.snapshot.model.lexicon.analyser
    if len(span.parts) == 2 and span.parts[0].text[1:].isdigit() and len(query.required) > 1:
        query.add(span.column, [Alternative.term(analyser.terms([span.parts[0].text])[0], _IN_A_LONGER_WORD)])
    if analyser.language in COMPOUNDING and len(span.word) <= _LONGEST_SPLIT:
        for words in _splits(query, span.word, 2):
            if min(map(len, words)) >= _SHORTEST_IN_COMPOUND:
                rows = Terms.look_up(snapshot, analyser.terms(words)).rows_with_all([0, 1], query.scope)
                query.add(span.column, runs=Runs(rows, np.full(len(rows), COUNT_UNIT, np.uint16)))


def _add(query: Query, spans: Sequence[Span], alternatives: list[Alternative]) -> None:
    for span in spans:
        if query.counts[span.column]:
            query.add(span.column, alternatives)


def _add_parts(query: Query, span: Span) -> None:
    """`750ml` is also `750 ml`. A part that only drops a prefix, as Hebrew has them, is also the word."""
    parts = span.parts
    terms = query.terms.snapshot.model.lexicon.analyser.terms([part.text for part in parts])
    if len(parts) > 1 and parts[0].end <= parts[1].start:
        _add_split(query, span.column, terms)
    else:
        ends = [term for term, part in zip(terms, parts, strict=True) if part.end == span.end]
        _add(query, [span], [Alternative.term(term, _IN_A_LONGER_WORD) for term in ends])


def _require_code(query: Query, column: int, spans: list[Span]) -> None:
    """A query that is one code asks for its parts in a row, if any document has them so."""
    if _add_split(query, column, [span.term for span in spans]) or query.terms.count(query.scope, 1)[column]:
        query.counts[column] = 1
        query.required.append(column)


def _splits(query: Query, word: str, most: int) -> list[list[str]]:
    """Ways to cut a word into two or more that the collection has: the fewest pieces first, then the most even."""
    if most == 2:
        tails = _known_words(query, [word[cut:] for cut in range(1, len(word))])
        heads = _known_words(query, [word[: -len(tail)] for tail in tails])
        return [[head, word[len(head) :]] for head in heads]
    ends = range(len(word) + 1)
    known = set(_known_words(query, [word[a:b] for a, b in combinations(ends, 2) if b - a < len(word)]))
    found: list[list[str]] = []
    begun: list[tuple[int, list[str]]] = [(0, [])]
    for _ in range(most):
        begun = [(b, [*words, word[a:b]]) for a, words in begun for b in ends[:a:-1] if word[a:b] in known]
        del begun[_MOST_BEGUN:]
        found += sorted((words for end, words in begun if end == len(word)), key=lambda words: -min(map(len, words)))
    # A large collection has nearly every letter and pair of letters as a word.
    return [words for words in found if len(words) > 2 and sum(len(each) < 3 for each in words) < 3][:_MOST_SPLITS]


def _add_split(query: Query, column: int, texts: list[str]) -> bool:
    """Let these terms in a row stand for the column. Says whether a document in scope has them so."""
    terms = Terms.look_up(query.terms.snapshot, texts)
    rows = terms.rows_with_all(range(len(texts)), query.scope)
    if len(rows) and query.terms.sizes[column] > FEW:
        # A document that has the word itself matches already, and need not be read.
        own = query.terms.rows_with_all([column], query.scope)
        rows = rows[own.searchsorted(rows) == own.searchsorted(rows, "right")]
    runs = terms.in_a_row(rows)
    if len(runs.rows):
        query.add(column, runs=runs)
        query.columns[column].splits.append(tuple(texts))
    return len(runs.rows) > 0


def add_compounds(query: Query, span: Span) -> None:
    """`Kinderfahrrad` is a kind of `Fahrrad`."""
    could = span.loose and span.counts and len(span.word) >= _SHORTEST_IN_COMPOUND and span.word.isalpha()
    longer = terms_ending_with(query.terms.snapshot, span.term) if could else []
    if longer and query.terms.visible is not None:
        longer = list(compress(longer, _known(query, longer)))
    if longer:
        query.add(span.column, [Alternative.term(term, _IN_A_LONGER_WORD) for term in longer])
