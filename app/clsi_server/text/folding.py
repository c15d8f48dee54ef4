"""Folding: one spelling for all the ways in which a word is cased, accented and encoded."""

import re
from unicodedata import decimal, normalize

from clsi_server.text.variants import unify

APOSTROPHES = "'’‘ʼ´`＇"

# Marks that writers use or omit at will. The vowel signs of Indic scripts and the voicing of kana are not among them.
_OPTIONAL = re.compile(
    "["
    "\u0300-\u036f\u0483-\u0489\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe20-\ufe2f"  # accents
    "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7"  # Hebrew points
    "\u0610-\u061a\u0640\u064b-\u065f\u0670\u06d6-\u06ed"  # Arabic short vowels, hamza and tatweel
    "\u093c"  # the Devanagari nukta
    "\u00ad\u061c\u200c-\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff"  # invisible hints for layout
    "\ufe00-\ufe0f\U000e0100-\U000e01ef\U0001f3fb-\U0001f3ff"  # variation selectors and skin tones
    " \u02bb]"  # the space that a decomposition may bring, and the okina
)
# Letters whose stroke or ligature Unicode does not decompose, and Cyrillic ones whose mark is no accent.
_LETTERS = {
    **{"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "ħ": "h", "ı": "i", "ŧ": "t"},
    **{normalize("NFD", letter): letter for letter in "йїў"},
    # Arabic letters that writers and keyboards interchange, and the two seats of a hamza before waw.
    **{"ى": "ي", "ی": "ي", "ة": "ه", "ٱ": "ا", "ک": "ك", normalize("NFD", "ئو"): "وو"},
    "⁄": "/",
}
_LETTER = re.compile("|".join(_LETTERS))
_APOSTROPHE = re.compile(f"[{APOSTROPHES}]")
_FOREIGN_DIGIT = re.compile(r"[^\D0-9]")


def fold(text: str) -> str:
    """Drop case, accents, width, variants and apostrophes. Line breaks stay, so one call can fold many words."""
    if text.isascii():
        return text.lower().replace("'", "").replace("`", "")
    # Decomposing can bring out capitals, and folding case can bring out accents.
    text = normalize("NFKD", normalize("NFKD", _APOSTROPHE.sub("", text)).casefold())
    text = _LETTER.sub(lambda letter: _LETTERS[letter[0]], text)
    text = _FOREIGN_DIGIT.sub(lambda digit: str(decimal(digit[0])), text)
    return unify(normalize("NFC", _OPTIONAL.sub("", text)))
