"""Query text: loose words, "phrases" and -exclusions. No text is a syntax error."""

import re
from dataclasses import dataclass

from clsi_server.text import Word, split

# A minus excludes only at a word's start and before a letter or a phrase, so `e-mail` and `-5` stay text.
_OPERATOR = re.compile(r'(?P<minus>(?<!\S)-)?["“„](?P<phrase>[^"“”„]*)["”“]|(?<!\S)-(?P<word>[^\W\d_]\S*)')


@dataclass(slots=True)
class Piece:
    """A run of words that stand side by side in the query."""

    text: str
    words: list[Word]
    required: bool = False  # as a phrase
    excluded: bool = False


def read_pieces(text: str, *, operators: bool) -> list[Piece]:
    """The query's pieces that hold a word, in order."""
    pieces, start = [], 0
    for found in _OPERATOR.finditer(text) if operators else ():
        pieces.append(_piece(text[start : found.start()]))
        excluded = bool(found["minus"] or found["word"])
        pieces.append(_piece(found["word"] or found["phrase"], required=not excluded, excluded=excluded))
        start = found.end()
    pieces.append(_piece(text[start:]))
    return [piece for piece in pieces if piece.words]


def _piece(text: str, *, required: bool = False, excluded: bool = False) -> Piece:
    return Piece(text, split(text) if text else [], required, excluded)
