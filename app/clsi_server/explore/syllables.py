"""Whole words from scripts that have no spaces, whose terms are pairs of syllables."""

import unicodedata
from collections import Counter
from collections.abc import Iterable

# The most characters that a pair grows by, on each side.
REACH = 8

_SCRIPTS = "KATAKANA", "HIRAGANA", "CJK", "HANGUL", "THAI", "LAO", "KHMER", "MYANMAR"
_AGREEING = 0.75


def is_unspaced(text: str) -> bool:
    return bool(text) and all(map(_script, text))


def repeats(word: str, earlier: Iterable[str]) -> bool:
    """The pairs of one word all grow into it, or into a part of it."""
    return is_unspaced(word) and any(word in other for other in earlier)


def whole_word(pair: str, contexts: list[str]) -> str:
    """The pair with the neighbours that most of its uses share. A run of katakana is one word, however rare.

    It is empty for a pair that spans two scripts, and so two words, and for hiragana, which writes Japanese grammar.
    """
    script, *others = set(map(_script, pair))
    if others or script == "HIRAGANA":
        return ""
    sides = [(before[::-1], after) for before, found, after in (each.partition(pair) for each in contexts) if found]
    least = max(_AGREEING * len(sides), 1 if script == "KATAKANA" else 2)
    before = _shared_start([before for before, _ in sides], script, least)
    return before[::-1] + pair + _shared_start([after for _, after in sides], script, least)


def _shared_start(texts: list[str], script: str, least: float) -> str:
    shared = ""
    for length in range(1, REACH + 1):
        starts = Counter(text[:length] for text in texts if len(text) >= length and text.startswith(shared))
        start, count = starts.most_common(1)[0] if starts else ("", 0)
        if count < least or _script(start[-1]) != script:
            break
        shared = start
    return shared


def _script(character: str) -> str:
    """Empty for a script with spaces, and for what is not part of a word."""
    name = "CJK" if character == "々" else unicodedata.name(character, "").removeprefix("HALFWIDTH ")
    is_letter = unicodedata.category(character)[0] in "LM"
    return next((script for script in _SCRIPTS if is_letter and name.startswith(script)), "")
