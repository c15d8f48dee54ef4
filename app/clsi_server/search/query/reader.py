"""From a query's text to its graph. The common case, known words that documents hold together, looks no further."""

from collections import Counter
from dataclasses import dataclass

from clsi_server.arrays import Mask, frozen
from clsi_server.index import Snapshot
from clsi_server.search.query import alternatives, typos
from clsi_server.search.query.graph import FEW, MOST_WORDS, SHORT, Query, build
from clsi_server.search.query.operators import spelled_minuses
from clsi_server.search.query.spans import Run, Span, analyse
from clsi_server.search.query.syntax import Piece, read_pieces
from clsi_server.search.query.titles import match_titles
from clsi_server.search.query.words import completions
from clsi_server.text import PART, STOP, Word

# In a longer query than this, neighbouring words are tried as one only if no document holds them all.
_ALWAYS_JOINED = 4
_MOST_PIECES = 4
# In `semantic`, an unfinished word is projected as this many of its commonest completions.
_PROJECTED = 50


@dataclass(slots=True)
class Reading:
    """How to read a query."""

    scope: Mask  # the documents that corrections, completions and titles come from
    visible: Mask | None = None  # all that the caller may know of
    operators: bool = False
    typos: bool = False
    prefix: bool = False
    mode: str = "hybrid"
    match: str = "any"


def read_query(snapshot: Snapshot, text: str, how: Reading) -> Query:
    lexicon = snapshot.model.lexicon
    runs = [analyse(piece, lexicon) for piece in read_pieces(text, operators=how.operators)]
    warnings = spelled_minuses(snapshot, runs, how.scope) if len(runs) > 1 else []
    unfinished = how.prefix and bool(runs) and runs[-1].spans[-1].loose and not text[-1].isspace()
    query = _graph(snapshot, runs, how, unfinished)
    typed = [span.word for span in query.spans]
    if 0 < len(typed) <= MOST_WORDS:
        query, slipped = _look_further(query, runs, how, unfinished)
        if how.mode == "hybrid":
            match_titles(query, typed, prefix=how.prefix, unfinished=unfinished, slipped=slipped and how.typos)
    query.warnings, query.everything = warnings, not text.strip() or (bool(query.excluded) and not query.spans)
    query.project(_stand_ins(query, unfinished and how.mode == "semantic") if query.columns else None)
    return query


def _graph(snapshot: Snapshot, runs: list[Run], how: Reading, unfinished: bool) -> Query:
    """The graph with its evident alternatives."""
    query = build(snapshot, runs, how.scope, how.visible)
    if len(query.spans) <= MOST_WORDS:
        alternatives.add_evident(query)
        if 1 < len(query.spans) <= _ALWAYS_JOINED:
            alternatives.add_joins(query, runs, unfinished=unfinished)
    if unfinished:
        alternatives.add_completions(query, query.spans[-1])
        query.may_narrow = how.mode == "hybrid" and how.match != "any"
    query.settle()
    return query


def _look_further(query: Query, runs: list[Run], how: Reading, unfinished: bool) -> tuple[Query, bool]:
    """The graph with corrections and further alternatives, and whether the query as typed looks like a slip."""
    unknown, found = _unknown(query), len(query.full)
    if not unknown and (found >= FEW or (found and len(query.spans) > SHORT)):
        return query, False
    if (unknown or not found) and _is_held_outside_filter(query):
        return query, False
    loose = [span for span in query.spans if span.loose and span.counts and not span.syllable]
    alternatives.add_splits(query, loose if found < FEW and len(query.spans) <= SHORT else unknown)
    if len(query.spans) > _ALWAYS_JOINED:
        alternatives.add_joins(query, runs, unfinished=unfinished)
    if unfinished and (len(query.spans) <= SHORT or query.spans[-1] in unknown):
        alternatives.add_unfinished_splits(query, query.spans[-1])
    for span in unknown if how.prefix else ():
        if span is not query.spans[-1] and len(span.word) > 1 and not span.syllable:
            alternatives.add_completions(query, span)
    slipped = not query.settle() or bool(unknown) or not found
    last = query.spans[-1] if unfinished else None
    corrected = typos.correct_unknown(query, unknown, last) if how.typos and unknown else {}
    if corrected:
        corrections, snapshot = {word: words[0] for word, words in corrected.items()}, query.terms.snapshot
        runs = [analyse(_corrected(run.piece, corrections), snapshot.model.lexicon) for run in runs]
        query = _graph(snapshot, runs, how, unfinished)
        query.corrections = corrections
        typos.add_runners_up(query, corrected, unfinished=last is not None and last.word in corrected)
        unknown = _unknown(query)
        alternatives.add_splits(query, unknown)
    elif how.typos:
        typos.doubt_known(query, last)
    for span in unknown:
        alternatives.add_compounds(query, span)
    query.settle()
    unknown = [span for span in unknown if not query.held[span.column]][:2]
    alternatives.add_splits(query, unknown, _MOST_PIECES)
    for span in unknown:
        alternatives.add_last_resorts(query, span)
    query.settle()
    return query, slipped


def _unknown(query: Query) -> list[Span]:
    return [span for span in query.spans if not query.held[span.column] and span.loose and span.counts]


def _is_held_outside_filter(query: Query) -> bool:
    """Several words that a document has together are spelled right, even if the filter leaves that document out."""
    terms = query.terms
    known = terms.snapshot.live if terms.visible is None else frozen(terms.visible)
    if len(query.spans) < SHORT or query.scope is terms.snapshot.live or not query.required:
        return False
    return len(terms.rows_with_all(query.required, known)) > 0


def _corrected(piece: Piece, corrections: dict[str, str]) -> Piece:
    if piece.required or piece.excluded:
        return piece
    words, wrong = [], False
    for word in piece.words:
        # The parts of a slip are not those of its correction.
        wrong = word.text in corrections or (wrong and word.text[0] == PART)
        if not wrong or word.text in corrections:
            words.append(Word(corrections.get(word.text, word.text), word.start, word.end))
    return Piece(piece.text, words)


def _stand_ins(query: Query, with_completions: bool) -> dict[str, float]:
    """Terms that give a meaning to words that the latent space lacks. Together they count as one word each."""
    counts: dict[str, float] = {}
    for own in query.columns.values():
        if own.unknown:
            counts.update({term: 1 / len(split) for split in own.splits[:1] for term in split if term[0] != STOP})
    if with_completions:
        counts.update(_completions(query, query.spans[-1]))
    return counts


def _completions(query: Query, span: Span) -> dict[str, float]:
    snapshot = query.terms.snapshot
    words = completions(snapshot, span.word, query.scope, _PROJECTED)
    terms: Counter[str] = Counter()
    for term, count in zip(snapshot.model.lexicon.analyser.terms(list(words)), words.values(), strict=True):
        terms[term] += count if term[0] != STOP and term != span.term else 0
    return {term: count / terms.total() for term, count in terms.items() if count}
