"""The one splitter of documents, queries and highlights: a string becomes folded words."""

import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import msgspec
import numpy as np

from clsi.kernels.compiled import kernel
from clsi_server.arrays import Bytes, Ints, Offsets, frozen
from clsi_server.strings import Strings
from clsi_server.text.markup import may_have_markup, restore_offsets, strip_markup
from clsi_server.text.scanner import SHORTEST_BLOB, scan
from clsi_server.text.shapes import Points, points_of, shapes_of
from clsi_server.text.spans import CAPITALS, LONGEST_WORD, SUBWORD
from clsi_server.text.spelling import spell

# Each of these starts an extra word, which takes no position and sorts before every plain word.
JOINED = "\x01"  # the words before it as one (ab1234 after ab and 1234), or another spelling of the word before it
PART = "\x04"  # a part of the plain word before it (timeout after connectiontimeout)
NUMBER = "\x05"  # a whole JSON number, which is a text of its own
EXTRAS = (JOINED, PART, NUMBER)

_BREAK = "\n"
_BREAK_POINT = ord(_BREAK)
# Without these, a text has no markup, and its plain words are spelled by putting it in small letters.
_NEEDS_CARE = re.compile(r"[<&'`,\x80-\U0010ffff]")
# Most queries are only such words, to which none of the scanner's rules apply.
_SIMPLE_WORDS = re.compile(rf" *+(?:[A-Za-z][a-z]{{,{SHORTEST_BLOB - 2}}}+(?: ++|\Z))*+")
# Words are spelled in groups: two for each kind, because ASCII folds far quicker when it is kept apart.
_GROUPS = 2 * (SUBWORD + 1)
_LONGEST_KEY = 8  # ASCII characters that fit in one number, with their kind
_HASHED = 1 << 63
# With a known hash, words could be chosen to crowd one part of the table, in quadratic time. No result depends on it.
_HASH_SEED = secrets.randbits(63) | 1


class Word(msgspec.Struct, frozen=True, gc=False):
    """A folded word, and the characters of the original text that it came from."""

    text: str
    start: int
    end: int


@dataclass(frozen=True, eq=False)
class Split:
    """Text i is the words numbered tokens[offsets[i]:offsets[i + 1]]. The words are distinct and sorted."""

    words: Strings
    tokens: Ints
    offsets: Offsets


def locate(*texts: str) -> tuple[Points, Bytes, Ints]:
    """The code points of texts joined by line breaks, their shapes, and each word's (start, end, kind), unspelled."""
    text = _BREAK.join(texts)
    if not may_have_markup(text) or (stripped := _BREAK.join(map(strip_markup, texts))) == text:
        return locate_stripped(text)
    points, spans = points_of(text), locate_stripped(stripped)[2]
    restore_offsets(texts, spans)
    return points, shapes_of(points), spans


def locate_stripped(text: str) -> tuple[Points, Bytes, Ints]:
    """As `locate`, for what `strip_markup` returned: the same words, with offsets into the stripped text."""
    points = points_of(text)
    shapes = shapes_of(points)
    return points, shapes, scan(points, shapes)


def split(text: str) -> list[Word]:
    """The words of one text, in order."""
    if _SIMPLE_WORDS.fullmatch(text):
        words, start = [], 0
        for word in text.lower().split(" "):
            end = start + len(word)
            if word:
                words.append(Word(word, start, end))
            start = end + 1
        return words
    if not _NEEDS_CARE.search(text):
        small = text.lower()
        return [
            Word(_spell(text[start:end], kind) if kind else small[start:end], start, end)
            for start, end, kind in locate_stripped(text)[2].tolist()
            if kind != CAPITALS
        ]
    stripped = strip_markup(text)
    spans = locate_stripped(stripped)[2]
    found = places = spans.tolist()
    if stripped != text:
        restore_offsets((text,), spans)
        places = spans.tolist()
    return [
        Word(_spell(stripped[start:end], kind), place[0], place[1])
        for (start, end, kind), place in zip(found, places, strict=True)
        if kind != CAPITALS
    ]


def split_texts(texts: Sequence[str | int]) -> Split:
    """The words of many texts, with each distinct one spelled only once.

    A string's are those that `split` gives, and after a short word in capitals a joined word that keeps them.
    A whole number is one word.
    """
    strings = [(strip_markup(text) if may_have_markup(text) else text) if type(text) is str else "" for text in texts]
    points, _, found = locate_stripped(_BREAK.join(strings))
    span_words, written, bounds = _distinct(points, found, _HASH_SEED)
    del points
    lines = [
        _spell_all(written[start:end], group >> 1)
        for group, (start, end) in enumerate(pairwise(bounds.tolist()))
        if start < end
    ]
    numbers: dict[int, int] = {}
    text_numbers = [-1 if isinstance(text, str) else numbers.setdefault(text, len(numbers)) for text in texts]
    lines += [_BREAK + NUMBER + str(abs(number))[:LONGEST_WORD] for number in numbers]
    words, places = Strings(*_lines(np.frombuffer("".join(lines).encode(), np.uint8))).unique()
    lengths = np.fromiter(map(len, strings), np.int32, len(strings))
    first_number = len(places) - len(numbers)
    tokens, offsets = _tokens(found, span_words, lengths, np.array(text_numbers, np.int32), places, first_number)
    return Split(words, frozen(tokens), frozen(offsets))


def _spell(written: str, kind: int) -> str:
    return _marker(kind) + spell(written, kind) if kind else spell(written, kind)


def _marker(kind: int) -> str:
    return PART if kind == SUBWORD else JOINED


def _spell_all(written: Points, kind: int) -> str:
    """Spell words of one kind in one pass. Each of them comes after a line break."""
    lines = spell(str(written.data, "utf-32-le"), kind)
    return lines.replace(_BREAK, _BREAK + _marker(kind)) if kind else lines


@kernel
def _lines(text: Bytes) -> tuple[Bytes, Ints]:
    """The data and offsets of the strings that each come after a line break."""
    data, offsets = np.empty(len(text) + 1, np.uint8), np.empty(len(text) + 1, np.int32)
    size = count = 0
    for byte in text:
        data[size], offsets[count] = byte, size
        count += byte == _BREAK_POINT
        size += byte != _BREAK_POINT
    offsets[count] = size
    return data[:size], offsets[: count + 1]


@kernel
def _tokens(
    found: Ints, span_words: Ints, lengths: Ints, text_numbers: Ints, places: Ints, first_number: int
) -> tuple[Ints, Offsets]:
    """Each text's tokens, and their offsets. `places` has the spans' words, and from `first_number` the numbers."""
    tokens = np.empty(len(found) + np.count_nonzero(text_numbers >= 0), np.int32)
    offsets = np.zeros(len(lengths) + 1, np.int64)
    span = filled = end = 0
    for text in range(len(lengths)):
        end += lengths[text] + 1
        while span < len(found) and found[span, 0] < end:
            tokens[filled] = places[span_words[span]]
            span, filled = span + 1, filled + 1
        if text_numbers[text] >= 0:
            tokens[filled] = places[first_number + text_numbers[text]]
            filled += 1
        offsets[text + 1] = filled
    return tokens, offsets


@kernel
def _distinct(points: Points, found: Ints, seed: int) -> tuple[Ints, Points, Offsets]:
    """Number the spans, group by group, giving equal numbers to those of one kind that are written alike.

    Also returns each distinct one's code points (after a line break), and where each group's begin. A span's group is
    twice its kind, plus 1 if it is not ASCII.
    """
    size, bits = len(found), 4
    while 1 << bits <= size + size // 4:
        bits += 1
    table, numbers = np.zeros(1 << bits, np.int32), np.empty(size, np.int32)
    keys, firsts, groups = np.empty(size, np.uint64), np.empty(size, np.int32), np.empty(size, np.uint8)
    counts, bounds = np.zeros(_GROUPS + 1, np.int64), np.zeros(_GROUPS + 1, np.int64)
    count = 0
    for i in range(size):
        start, end, kind = np.uint64(found[i, 0]), np.uint64(found[i, 1]), found[i, 2]
        # A short ASCII word is its own key, so that finding it again compares one number. Others have a hash.
        key, widest = np.uint64(kind + 1), np.uint64(0)
        for at in range(start, end):
            key = key << np.uint64(7) | np.uint64(points[at])
            widest |= np.uint64(points[at])
        is_hashed = widest > 127 or end - start > _LONGEST_KEY
        if is_hashed:
            key = np.uint64(seed ^ kind)
            for at in range(start, end):
                key = (key ^ np.uint64(points[at])) * np.uint64(0x9E3779B97F4A7C15)
            key |= np.uint64(_HASHED)
        slot = (key * np.uint64(seed)) >> np.uint64(64 - bits)
        while table[slot]:
            other = np.uint32(table[slot] - 1)
            if keys[other] == key:
                if not is_hashed:
                    break
                first = np.uint64(found[firsts[other], 0])
                if found[firsts[other], 2] == kind and np.uint64(found[firsts[other], 1]) - first == end - start:
                    difference = 0
                    for step in range(end - start):
                        difference |= points[first + step] ^ points[start + step]
                    if difference == 0:
                        break
            slot = (slot + np.uint64(1)) & np.uint64(len(table) - 1)
        if not table[slot]:
            group = 2 * kind + (widest > 127)
            keys[count], firsts[count], groups[count] = key, i, group
            counts[group + 1] += 1
            bounds[group + 1] += found[i, 1] - found[i, 0] + 1
            count += 1
            table[slot] = count
        numbers[i] = table[slot] - 1
    for group in range(_GROUPS):
        counts[group + 1] += counts[group]
        bounds[group + 1] += bounds[group]
    written, ends, renumbered = np.empty(bounds[-1], np.uint32), bounds.copy(), np.empty(count, np.int32)
    for word in range(count):
        group = groups[word]
        place = ends[group]
        written[place] = _BREAK_POINT
        for point in range(found[firsts[word], 0], found[firsts[word], 1]):
            place += 1
            written[place] = points[point]
        renumbered[word], ends[group] = counts[group], place + 1
        counts[group] += 1
    for i in range(size):
        numbers[i] = renumbered[np.uint32(numbers[i])]
    return numbers, written, bounds
