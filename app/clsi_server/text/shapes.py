"""Shapes: each character reduced to one byte that tells the scanner all it needs.

A Latin letter's shape is the letter, folded; any other letter's is `x`; a digit's is `0`. Punctuation that can stand
inside a word or a URL is its ASCII form. The constants below are the rest.
"""

from unicodedata import category, normalize

import numpy as np
from numpy.typing import NDArray

from clsi.kernels.compiled import kernel, leaf
from clsi_server.arrays import Bytes
from clsi_server.text.folding import APOSTROPHES, fold

Points = NDArray[np.uint32]

UNSEEN = 0
MARK = 1  # belongs to the character before it
SYLLABLE = 2  # of a script that is written with no spaces
LEADING = 3  # a Thai or Lao vowel that is written before its consonant
SYMBOL = 4  # a word on its own: an emoji
FRACTION = 5  # one character, such as ¾
SPACE, DIGIT, _A, _Z = b" 0az"

# The scanner looks this far past the end of a word, so the shapes end with as many spaces.
PADDING = 8

_UNSPACED = (
    range(0x0E00, 0x0F00),  # Thai, Lao
    range(0x1000, 0x10A0),  # Myanmar
    range(0x1100, 0x1200),  # Hangul letters
    range(0x1780, 0x1800),  # Khmer
    range(0x2E80, 0xA000),  # radicals, kana, bopomofo, Han
    range(0xAC00, 0xD800),  # Hangul syllables
    range(0xF900, 0xFB00),  # more Han
    range(0xFF66, 0xFFDD),  # half-width kana and Hangul
    range(0x20000, 0x40000),  # rare Han
)
_PICTURES = (range(0x2600, 0x27C0), range(0x2B50, 0x2B56), range(0x1F300, 0x1FB00))
_HANGUL_TAILS = range(0x1160, 0x1200)
_LEADING_VOWELS = "เแโใไເແໂໃໄ"
# Letters by their category, yet no syllable starts with them.
_TRAILING = "ะาำๅະາຳﾞﾟ"

# Filled as characters are met: classifying all of Unicode would add seconds to every start.
_SHAPES = np.zeros(0x110000, np.uint8)


@leaf
def is_letter(shape: int) -> bool:
    return _A <= shape <= _Z


@leaf
def is_alphanumeric(shape: int) -> bool:
    return _A <= shape <= _Z or shape == DIGIT


def points_of(text: str) -> Points:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def shapes_of(points: Points) -> Bytes:
    """One shape for each code point, then the padding."""
    shapes = np.empty(len(points) + PADDING, np.uint8)
    while not _look_up(points, _SHAPES, shapes):
        for point in np.unique(points[shapes[: len(points)] == UNSEEN]).tolist():
            _SHAPES[point] = _shape(chr(point))
    return shapes


@kernel
def _look_up(points: Points, table: Bytes, shapes: Bytes) -> bool:
    """Fill in the shapes. Returns whether the table had them all."""
    complete = True
    for at in range(len(points)):
        shape = table[points[at]]
        shapes[at] = shape
        complete &= shape != UNSEEN
    for at in range(len(points), len(shapes)):
        shapes[at] = SPACE
    return complete


def _shape(character: str) -> int:
    point, kind, folded = ord(character), category(character), fold(character)
    if character in APOSTROPHES:
        return ord("'")
    if kind[0] == "M" or point in _HANGUL_TAILS or character in _TRAILING or (not folded and kind[0] not in "ZS"):
        return MARK
    if character in _LEADING_VOWELS:
        return LEADING
    if kind[0] in "LN" and folded.isascii() and folded.isalnum():
        return DIGIT if folded.isdigit() else ord(folded) if len(folded) == 1 and folded.isalpha() else ord("x")
    if (kind[0] == "L" or kind == "Nl" or 0x2F00 <= point < 0x2FE0) and any(point in block for block in _UNSPACED):
        return SYLLABLE
    if kind[0] == "L":
        return ord("x")
    if kind[0] == "N" and "/" in folded:
        return FRACTION
    # Unassigned counts too: emoji are added faster than Python's tables follow.
    if kind[0] == "N" or (kind in ("So", "Cn") and any(point in block for block in _PICTURES)):
        return SYMBOL
    plain = "-" if character in "‐‑‒" else "/" if character == "⁄" else normalize("NFKC", character)
    return ord(plain) if len(plain) == 1 and "!" <= plain <= "~" and not plain.isalnum() else SPACE
