"""One form for the characters that Chinese and Japanese write in several."""

import re
from functools import cache

from opencc import OpenCC

_HAN_OR_KATAKANA = re.compile("[\u30a1-\u30fe\u3400-\u9fff\U00020000-\U0003ffff]")
_KATAKANA = {*range(0x30A1, 0x30F7), 0x30FD, 0x30FE}
_TO_HIRAGANA = -0x60
_MOST_STEPS = 3


def unify(text: str) -> str:
    """Katakana becomes hiragana, and a traditional or Japanese character the simplified one."""
    return _HAN_OR_KATAKANA.sub(lambda found: _usual_form(found[0]), text)


@cache
def _usual_form(character: str) -> str:
    """Each character is converted alone, so that it has the same form in every word."""
    if ord(character) in _KATAKANA:
        return chr(ord(character) + _TO_HIRAGANA)
    # Some Japanese forms are other characters in Chinese: 欠 stands for 缺 only in Japan.
    if not character.encode("gb2312", "ignore"):
        character = _converter("jp2t").convert(character)
    for _ in range(_MOST_STEPS):  # A simplified form may itself be a traditional one.
        character = _converter("tw2s").convert(character)
    return character


@cache
def _converter(name: str) -> OpenCC:
    return OpenCC(name)
