"""Parsing: from a query's pieces to the terms that it asks for."""

import re
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from clsi.kernels.ordering import top
from clsi_server.arrays import Floats, Ints, Mask
from clsi_server.budget import spend
from clsi_server.index import Snapshot
from clsi_server.index.counts import Lexicon
from clsi_server.search.query.syntax import Piece
from clsi_server.search.query.terms import Terms
from clsi_server.search.query.typos import correct
from clsi_server.search.query.words import beginning_with, has_form
from clsi_server.search.retrieve.asked import Asked
from clsi_server.search.retrieve.postings import count_in, flattened
from clsi_server.search.retrieve.vectors import project
from clsi_server.text import CONCEPT, JOINED, STOP, Word

# A prefix stands for its commonest completions, and only the first few unknown words are corrected.
_COMPLETIONS = 50
_CORRECTIONS = 8

# What a term counts for that only says again what its words, which count too, have said.
_RESTATED = 0.3

# People type these between words, as other engines' operators.
_CONNECTIVES = ("AND", "OR", "NOT")
_NOT_SPACE = re.compile(r"\S")
_NS_A_WORD = 10_000

NO_VECTOR = np.empty(0, np.float32)
_NO_TERMS = np.empty(0, np.int32)


@dataclass(slots=True)
class Query:
    """A term is named by its index in `terms`."""

    terms: Terms
    counts: Floats  # of each term in q; 0 for one that does not score, such as a stop word
    words: list[str]  # the plain words in order, stop words too
    sequence: list[int]  # the term of each of those words
    clauses: list[list[int]]  # what "every word" asks for: one term of each
    phrases: list[list[int]]
    excluded: list[list[int]]  # phrases, of one word or more
    completions: list[int]  # of the last word, which together count as that word
    basis_rows: Ints = field(init=False)  # of each term, or -1 if it is not part of q
    corrections: dict[str, str] = field(default_factory=dict)
    vector: Floats | None = None  # Q_Uᵀq at unit length
    everything: bool = False  # the text was blank, or only excluded
    named: int = -1  # the row whose id is the whole text

    def asked(self) -> Asked:
        terms = self.terms
        added = _NO_TERMS
        if terms.snapshot.model.lexicon.phrases:
            added = np.array([at for at, text in enumerate(terms.texts) if text[0] == CONCEPT or " " in text], np.int32)
        return Asked(
            terms.places,
            terms.kin,
            terms.frequencies,
            self.counts,
            np.array(self.sequence, np.int32),
            flattened(self.clauses),
            np.array(self.completions, np.int32) if self.completions else _NO_TERMS,
            added,
            self.basis_rows,
            NO_VECTOR if self.vector is None else self.vector,
        )


@dataclass(slots=True)
class _Position:
    """A plain word of the query."""

    word: str
    start: int
    end: int
    terms: list[str]  # its own, then those that stand for it together with its neighbours
    counts: bool


@dataclass(slots=True)
class _Run:
    """A piece, analysed."""

    piece: Piece
    positions: list[_Position]
    spanning: list[str]  # the terms of joined words, capitals, synonym phrases and collocations
    identifiers: set[str]  # those that were written as in snake_case
    pairs: list[str]  # those that a script without spaces has in place of words


def parse(
    snapshot: Snapshot,
    pieces: list[Piece],
    visible: Mask | None = None,
    *,
    scope: Mask | None = None,
    typos: bool = False,
    prefix: bool = False,
) -> Query:
    """Read a query. Corrections and, with `prefix`, completions of the last word come from the documents in scope."""
    lexicon = snapshot.model.lexicon
    scope = snapshot.live if scope is None else scope
    runs = [_analyse(piece, lexicon) for piece in pieces]
    completions = []
    if prefix and runs and not (pieces[-1].required or pieces[-1].excluded):
        completions = _complete(snapshot, runs[-1].positions[-1].word, scope)
    query = _number(snapshot, runs, completions, visible)
    if typos and (corrections := _correct(query, runs, scope)):
        runs = [_analyse(_corrected(piece, corrections), lexicon) for piece in pieces]
        query = _number(snapshot, runs, completions, visible)
        query.corrections = corrections
    project_query(query)
    return query


def _analyse(piece: Piece, lexicon: Lexicon) -> _Run:
    spend(_NS_A_WORD * len(piece.words))
    run, all_capitals = _Run(piece, [], [], set(), []), piece.text.isupper()
    positions = run.positions
    for word, term in zip(piece.words, lexicon.analyser.terms([word.text for word in piece.words]), strict=True):
        if word.text[0] != JOINED:
            counts = term[0] != STOP
            if not counts and _is_stressed(piece.text, word.start, word.end, all_capitals):
                counts = True
                run.spanning.append(STOP + piece.text[word.start : word.end])
            positions.append(_Position(word.text, word.start, word.end, [term], counts))
            continue
        run.spanning.append(term)
        if "_" in piece.text[word.start : word.end]:
            run.identifiers.add(term)
        if len(positions) > 1 and positions[-2].end == positions[-1].start and not word.text.isascii():
            run.pairs.append(term)
            continue
        for position in reversed(positions):
            if position.start < word.start:
                break
            position.terms.append(term)
    if lexicon.phrases:
        for span, concept in lexicon.phrases_in([position.terms[0] for position in positions]):
            run.spanning.append(concept)
            for at in span:
                positions[at].terms.append(concept)
    return run


def _is_stressed(text: str, start: int, end: int, all_capitals: bool) -> bool:
    """Whether capitals mark a stop word as a name, as in `IT support` and `vitamin A`."""
    written = text[start:end]
    if not written.isupper():
        return False
    before = start
    while before and text[before - 1].isspace():
        before -= 1
    is_last = _NOT_SPACE.search(text, end) is None
    if (all_capitals and (before or not is_last)) or (written in _CONNECTIVES and not is_last):
        return False
    return len(written) > 1 or (written != "I" and text[before - 1 : before].isalnum())


def _restates(term: str) -> bool:
    """Whether a spanning term is a collocation or hyphenated prose, and not a code, a concept or two syllables."""
    return term[0] != CONCEPT and (" " in term or (term.isascii() and term.isalpha()))


def _number(snapshot: Snapshot, runs: list[_Run], completions: list[str], visible: Mask | None) -> Query:
    numbers: dict[str, int] = {}

    def number(terms: list[str]) -> list[int]:
        return [numbers.setdefault(term, len(numbers)) for term in terms]

    words, sequence, counted, spanning, clauses, phrases, excluded = [], [], [], [], [], [], []
    only_stop_words = not any(position.counts for run in runs if not run.piece.excluded for position in run.positions)
    for run in runs:
        own = number([position.terms[0] for position in run.positions])
        if run.piece.excluded:
            excluded.append(own)
            continue
        if run.piece.required:
            phrases.append(own)
        # Stop words are left out, but not where the query or a phrase has nothing else.
        keep_all = only_stop_words or (run.piece.required and not any(position.counts for position in run.positions))
        clauses += [[pair] for pair in number(run.pairs)]
        for position, term in zip(run.positions, own, strict=True):
            words.append(position.word)
            if position.counts or keep_all:
                counted.append(term)
                clauses.append([term] if len(position.terms) == 1 else number(position.terms))
        sequence += own
        spanning += number(run.spanning)
    earlier = set(sequence[:-1]) if completions else ()
    completing = [term for term in number(completions) if term not in earlier]
    terms = Terms.look_up(snapshot, list(numbers), visible)
    counts = [0.0] * len(numbers)
    for term in counted:
        counts[term] += 1
    identifiers = {term for run in runs for term in run.identifiers} if spanning else ()
    for term in spanning:
        if terms.frequencies[term]:
            text = terms.texts[term]
            counts[term] += _RESTATED if _restates(text) and text not in identifiers else 1
    if completing and (only_stop_words or runs[-1].positions[-1].counts):
        clauses[-1] += completing
    if len(clauses) > len(numbers):  # each repeat would cost another pass over its postings
        clauses = [list(clause) for clause in dict.fromkeys(map(tuple, clauses))]
    # An unfinished word that happens to be a stop word ("the" on its way to "theory") helps, and is not required.
    completing = [term for term in completing if not counts[term]]
    for term in completing:
        counts[term] = 1
    return Query(terms, np.array(counts, np.float32), words, sequence, clauses, phrases, excluded, completing)


def _complete(snapshot: Snapshot, prefix: str, allowed: Mask) -> list[str]:
    """The terms of the commonest words that begin so, among the allowed documents.

    Holding the term is not enough: `runni` must not find `run` because a hidden or deleted document has `running`.
    """
    masked = allowed is not snapshot.live
    frequencies: dict[str, int] = {}
    for segment, start, shadowed in zip(snapshot.segments, snapshot.starts, snapshot.shadowed, strict=True):
        spans = beginning_with(segment, prefix)
        spend(50 * sum(map(len, spans)))
        terms = np.sort(np.concatenate([segment.word_terms[span.start : span.stop] for span in spans]))
        terms = terms[np.diff(terms, prepend=np.int32(-1)) > 0]  # np.unique takes ten times as long
        totals = np.zeros(len(terms), np.int64)
        mask = allowed[start : start + len(segment)]
        if masked or shadowed:
            spend(2 * int((segment.postings.offsets[terms + 1] - segment.postings.offsets[terms]).sum()))
        count_in(segment.postings.offsets, segment.postings.rows, terms, mask, masked or shadowed > 0, totals)
        leaders = top(terms, totals.astype(np.float32), _COMPLETIONS)
        for term, total in zip(terms[leaders].tolist(), totals[leaders].tolist(), strict=True):
            if not total or (text := segment.terms[term])[0] == STOP:
                continue
            doubtful = masked or (shadowed and not text.startswith(prefix))
            if not doubtful or has_form(segment, term, spans, mask):
                frequencies[text] = frequencies.get(text, 0) + total
    return sorted(frequencies, key=lambda text: (-frequencies[text], text))[:_COMPLETIONS]


def _correct(query: Query, runs: list[_Run], scope: Mask) -> dict[str, str]:
    """Corrections of loose words that no document in scope holds in any form."""
    terms = query.terms
    held = (terms.frequencies if scope is terms.snapshot.live else terms.are_held(scope)).tolist()
    if all(held):
        return {}
    known = set(compress(terms.texts, held))
    loose = [position for run in runs if not (run.piece.required or run.piece.excluded) for position in run.positions]
    if query.completions:
        loose.pop()
    unknown = {position.word: None for position in loose if position.counts and known.isdisjoint(position.terms)}
    found = {word: correct(terms.snapshot, word, scope) for word in list(unknown)[:_CORRECTIONS]}
    return {word: correction for word, correction in found.items() if correction is not None}


def _corrected(piece: Piece, corrections: dict[str, str]) -> Piece:
    if piece.required or piece.excluded:
        return piece
    return Piece(
        piece.text, [Word(corrections.get(word.text, word.text), word.start, word.end) for word in piece.words]
    )


def project_query(query: Query) -> None:
    terms, counts = query.terms, query.counts
    if query.completions:
        # Completions share one word's count, by how common each is.
        counts, frequencies = counts.copy(), terms.frequencies[query.completions]
        counts[query.completions] = frequencies / max(frequencies.sum(), 1)
    local = terms.snapshot.model.space.weighting.local(counts)
    query.basis_rows, vector = project(terms.snapshot.packed, terms.places, terms.frequencies, counts, local)
    query.vector = vector if len(vector) else None
