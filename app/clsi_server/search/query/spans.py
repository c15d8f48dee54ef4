"""A piece of the query, analysed: its plain words, each with the other words that the splitter made of it."""

import re
from typing import NamedTuple

import msgspec

from clsi_server.budget import spend
from clsi_server.index.vocabulary import Lexicon
from clsi_server.search.query.syntax import Piece
from clsi_server.text import CONCEPT, JOINED, PART, STOP, Word

# People type these between words, as other engines' operators.
_CONNECTIVES = ("AND", "OR", "NOT")
_NOT_SPACE = re.compile(r"\S")
# What a term counts for that only says again what its words, which count too, have said.
_RESTATED = 0.3
_NS_A_WORD = 10_000


class Spelling(NamedTuple):
    word: str
    term: str


class Span(msgspec.Struct, gc=False):
    """A plain word of the query."""

    word: str
    term: str
    start: int
    end: int
    counts: bool  # it is no stop word, or is meant as a name
    loose: bool  # it is in no phrase
    column: int = -1
    spellings: tuple[Spelling, ...] = ()  # other ways to write the very same word: koehler for Köhler
    parts: tuple[Word, ...] = ()  # 750 and ml, for 750ml
    syllable: bool = False  # it is one of several in a script with no spaces


class Whole(NamedTuple):
    """A term for several spans together: a hyphenated word, a code, a pair of syllables or a synonym's phrase."""

    term: str
    spans: list[Span]  # empty for a stop word in capitals
    weight: float  # what it counts for in the query
    is_pair: bool = False
    written: bool = False  # as one word, with punctuation between its spans


class Run(msgspec.Struct, gc=False):
    piece: Piece
    spans: list[Span]
    wholes: list[Whole]


def analyse(piece: Piece, lexicon: Lexicon, terms: list[str] | None = None) -> Run:
    """`terms` are those of the piece's words, where they are known already."""
    spend(_NS_A_WORD * len(piece.words))
    run, loose, all_capitals = Run(piece, [], []), not (piece.required or piece.excluded), piece.text.isupper()
    spans, terms = run.spans, terms or lexicon.analyser.terms([word.text for word in piece.words])
    for word, term in zip(piece.words, terms, strict=True):
        mark = word.text[0]
        if mark == PART:
            spans[-1].parts += (word,)
        elif mark == JOINED:
            _add_joined(run, word, term)
        else:
            counts = term[0] != STOP
            if not counts and _is_stressed(piece.text, word.start, word.end, all_capitals):
                counts = True
                run.wholes.append(Whole(STOP + piece.text[word.start : word.end], [], 1))
            spans.append(Span(word.text, term, word.start, word.end, counts, loose))
    if lexicon.phrases:
        for covered, term in lexicon.phrases_in([span.term for span in spans]):
            run.wholes.append(Whole(term, spans[covered.start : covered.stop], 1 if term[0] == CONCEPT else _RESTATED))
    return run


def _add_joined(run: Run, word: Word, term: str) -> None:
    spans, first = run.spans, len(run.spans)
    while first and spans[first - 1].start >= word.start:
        first -= 1
    covered = spans[first:]
    if len(covered) == 1 and word.text[1] != ".":
        # A minus is how a document may spell the word, and no other spelling of it.
        covered[0].spellings += (Spelling(word.text[1:], term),) if word.text[1] != "-" else ()
    elif len(covered) == 2 and covered[0].end == covered[1].start and not word.text.isascii():
        covered[0].syllable = covered[1].syllable = True
        run.wholes.append(Whole(term, covered, 1, is_pair=True))
    else:
        is_prose = term.isascii() and term.isalpha() and "_" not in run.piece.text[word.start : word.end]
        # In `t-shirt` the letter alone does not count, so the whole says more than its words.
        restates = is_prose and all(span.counts or len(span.word) > 1 for span in covered)
        run.wholes.append(Whole(term, covered, _RESTATED if restates else 1, written=True))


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
