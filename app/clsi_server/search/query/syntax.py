"""Query text: loose words, "phrases" and -exclusions. No text is a syntax error."""

import re
from dataclasses import dataclass
from itertools import pairwise

from clsi_server.budget import spend
from clsi_server.text import JOINED, Word, split

# A minus excludes only at a word's start and before a letter or a phrase, so `e-mail` and `-5` stay text.
_OPERATOR = re.compile(r'(?P<minus>(?<!\S)-)?["“„](?P<phrase>[^"“”„]*)["”“]|(?<!\S)-(?P<word>[^\W\d_]\S*)')
_DIGIT = re.compile(r"\d")
_SPACED_CODE = re.compile(r"[\d.]+ [a-z]{1,3}|[a-z]{1,3} [\d.]+")
_NS_A_CHARACTER = 5000


@dataclass(slots=True)
class Piece:
    """A run of words that stand side by side in the query."""

    text: str
    words: list[Word]
    required: bool = False  # as a phrase
    excluded: bool = False


def read_pieces(text: str, *, operators: bool) -> list[Piece]:
    """The query's pieces that hold a word, in order."""
    spend(_NS_A_CHARACTER * len(text))
    pieces, start = [], 0
    for found in _OPERATOR.finditer(text) if operators else ():
        pieces.append(_piece(text[start : found.start()]))
        excluded = bool(found["minus"] or found["word"])
        pieces.append(_piece(found["word"] or found["phrase"], required=not excluded, excluded=excluded))
        start = found.end()
    pieces.append(_piece(text[start:]))
    return [piece for piece in pieces if piece.words]


def _piece(text: str, *, required: bool = False, excluded: bool = False) -> Piece:
    words = split(text) if text else []
    return Piece(text, _with_codes(text, words) if _DIGIT.search(text) else words, required, excluded)


def _with_codes(text: str, words: list[Word]) -> list[Word]:
    """Join a number to a short word beside it, as a hyphen would: a document may have 128GB for `128 GB`."""
    result = words[:1]
    for left, right in pairwise(words):
        result.append(right)
        if text[left.end : right.start] == " " and _SPACED_CODE.fullmatch(f"{left.text} {right.text}"):
            result.append(Word(JOINED + left.text + right.text, left.start, right.end))
    return result
