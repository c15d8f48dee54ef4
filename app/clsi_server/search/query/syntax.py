"""Query text: loose words, "phrases" and -exclusions. No text is a syntax error."""

import re

import msgspec

from clsi_server.budget import spend
from clsi_server.text import Word, split

# A minus excludes only at a word's start and before a letter or a phrase, so `e-mail` and `-5` stay text.
_OPERATOR = re.compile(r'(?P<minus>(?<!\S)-)?["“„](?P<phrase>[^"“”„]*)["”“]|(?<!\S)-(?P<word>[^\W\d_]\S*)')
_NS_A_CHARACTER = 5000


class Piece(msgspec.Struct, gc=False):
    """A run of words that stand side by side in the query."""

    text: str
    words: list[Word]
    required: bool = False  # as a phrase
    excluded: bool = False
    quoted: bool = False


def without_exclusions(text: str) -> str:
    return _OPERATOR.sub(lambda found: "" if found["minus"] or found["word"] else found[0], text)


def read_pieces(text: str, *, operators: bool) -> list[Piece]:
    """The query's pieces that hold a word, in order."""
    spend(_NS_A_CHARACTER * len(text))
    pieces: list[Piece] = []
    start = 0
    for found in _OPERATOR.finditer(text) if operators else ():
        before, inner = text[start : found.start()], found["word"] or found["phrase"]
        excluded = bool(found["minus"] or found["word"])
        pieces += Piece(before, split(before)), Piece(inner, split(inner), not excluded, excluded, not found["word"])
        start = found.end()
    pieces.append(Piece(text[start:], split(text[start:])))
    return [piece for piece in pieces if piece.words]
