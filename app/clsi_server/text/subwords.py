"""What the letters of one plain word add to it: its parts, and its spelling without umlauts."""

import re
from unicodedata import normalize

import numpy as np

from clsi.kernels.compiled import leaf
from clsi_server.arrays import Bytes, Ints
from clsi_server.text.shapes import DIGIT, MARK, Points, is_letter
from clsi_server.text.spans import LONGEST_WORD, SUBWORD, UMLAUT, add_span

# In small letters, decomposed.
UMLAUTS = {"a\u0308": "ae", "o\u0308": "oe", "u\u0308": "ue", "a\u030a": "aa", "ø": "oe"}
ANY_UMLAUT = re.compile("|".join(UMLAUTS))

_LONGEST_SPLIT = 64
_MOST_NUMBERS = 4
_SHORTEST_HASH = 7
_SHORTEST_HEBREW = 3

_A, _F, _O, _S, _U, _DOT = b"afosu."
_DIAERESIS, _RING = 0x308, 0x30A
_SMALL, _CAPITAL, _NUMERAL, _HAS_UMLAUT = 1, 2, 3, 4
_ALEF, _TAV = map(ord, "את")
# Hebrew's one-letter words, in the order in which they are put before a word: and, that, a preposition, the.
_AND, _THAT, _THE = map(ord, "ושה")
_PREPOSITIONS = tuple(map(ord, "בכלמ"))


def _traits(character: str) -> int:
    case = _SMALL if character.islower() else _CAPITAL if character.istitle() else 0
    return case and case | _HAS_UMLAUT * bool(ANY_UMLAUT.match(normalize("NFD", character).lower()))


# Up to the end of the Latin, Greek and Cyrillic letters. Kernels hold it as a constant.
_TRAITS = np.array([_traits(chr(point)) for point in range(0x2150)], np.uint8)


@leaf
def _traits_of(point: int) -> int:
    return int(_TRAITS[point]) if point < len(_TRAITS) else 0


@leaf
def _case(points: Points, at: int, end: int) -> int:
    return _traits_of(points[at]) & (_SMALL | _CAPITAL) if at < end else 0


@leaf
def add_umlaut(points: Points, shapes: Bytes, start: int, end: int, spans: Ints, count: int) -> int:
    for at in range(start, min(end, start + LONGEST_WORD)):
        point, before = points[at], shapes[at - 1]
        is_mark = (point == _DIAERESIS and before in (_A, _O, _U)) or (point == _RING and before == _A)
        if is_mark or _traits_of(point) & _HAS_UMLAUT:
            return add_span(spans, count, start, end, UMLAUT)
    return count


@leaf
def add_parts(points: Points, shapes: Bytes, start: int, end: int, spans: Ints, count: int) -> int:
    """Add the runs of letters and of digits, the words of camelCase and the leading parts of a version, in order."""
    if end - start > _LONGEST_SPLIT:
        return count
    if _ALEF <= points[start] <= _TAV:
        return _add_unprefixed(points, shapes, start, end, spans, count)
    before, first, last = count, start, 0
    parts = numbers = length = longest = total = dots = 0
    is_hex = True
    for at in range(start, end):
        shape = shapes[at]
        if shape == _DOT:
            dots += 1
            if dots > 1:
                count = add_span(spans, count, first, at, SUBWORD)
        if shape != DIGIT and not is_letter(shape):
            is_hex &= shape == MARK
            continue
        case = _NUMERAL if shape == DIGIT else _case(points, at, end)
        if at > start and ((case == _NUMERAL) != (last == _NUMERAL) or _starts_hump(points, shapes, at, end, last)):
            count = add_span(spans, count, first, at, SUBWORD)
            first, parts, length, dots = at, parts + 1, 0, 0
        numbers += case == _NUMERAL and at == first
        last, length, total = case, length + 1, total + 1
        longest = max(longest, length)
        is_hex &= shape <= _F
    if not parts:
        return count
    count, parts = add_span(spans, count, first, end, SUBWORD), parts + 1
    if not numbers and longest < 3:  # pH, NaCl
        return before
    is_hash = total >= _SHORTEST_HASH and is_hex and parts > 2
    # Random letters make short parts. So does 600x400x12mm, but it soon ends.
    is_noise = numbers > _MOST_NUMBERS or (total > 10 and total < (2 if total < 16 else 3) * parts)
    return before if is_hash or is_noise else count


@leaf
def _starts_hump(points: Points, shapes: Bytes, at: int, end: int, last: int) -> bool:
    """Whether a word of camelCase starts here, after a letter of the case `last`."""
    if _case(points, at, end) != _CAPITAL or last != _CAPITAL:
        return last == _SMALL and _case(points, at, end) == _CAPITAL
    # HTTPServer and XMLToJson, but not URLs or IPv6.
    second = _next_letter(shapes, at)
    third = _case(points, _next_letter(shapes, second), end)
    return _case(points, second, end) == _SMALL and (third == _SMALL or (third == _CAPITAL and shapes[second] != _S))


@leaf
def _next_letter(shapes: Bytes, at: int) -> int:
    at += 1
    while shapes[at] == MARK:
        at += 1
    return at


@leaf
def _add_unprefixed(points: Points, shapes: Bytes, start: int, end: int, spans: Ints, count: int) -> int:
    """Add a Hebrew word without each of the letters that may be its prefixes."""
    letters = last = 0
    for at in range(start, end):
        letters += shapes[at] != MARK
    for _ in range(letters - _SHORTEST_HEBREW):
        point = points[start]
        place = 1 if point == _AND else 2 if point == _THAT else 3 if point in _PREPOSITIONS else 4 * (point == _THE)
        if place <= last:
            break
        start, last = _next_letter(shapes, start), place
        count = add_span(spans, count, start, end, SUBWORD)
    return count
