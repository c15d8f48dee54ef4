"""The one splitter of documents, queries and highlights: a string becomes folded words."""

import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from clsi.kernels.compiled import kernel
from clsi_server.arrays import Bytes, Ints, Offsets, frozen, offsets_of, take_runs
from clsi_server.strings import Strings
from clsi_server.text.markup import may_have_markup, restore_offsets, strip_markup
from clsi_server.text.scanner import scan
from clsi_server.text.shapes import Points, points_of, shapes_of
from clsi_server.text.spans import CAPITALS, PLAIN, SUBWORD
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
# With a known hash, words could be chosen to crowd one part of the table, in quadratic time. No result depends on it.
_HASH_SEED = secrets.randbits(63)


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


def split_texts(texts: Sequence[str]) -> Split:
    """The words of many texts, with each distinct one spelled only once.

    They are those that `split` gives, and after a short word in capitals a joined word that keeps them.
    """
    text = _BREAK.join(texts)
    if may_have_markup(text):
        texts = list(map(strip_markup, texts))
        text = _BREAK.join(texts)
    points, _, found = locate_stripped(text)
    del text
    numbers, written, bounds, groups = _distinct(points, found, _HASH_SEED)
    order = np.argsort(groups, kind="stable")
    spelled = [
        _spell_all(take_runs(written, bounds, order[groups[order] == group])[0], group >> 1)
        for group in np.unique(groups).tolist()
    ]
    words, places = Strings.concat(spelled).unique()
    renumbered = np.empty_like(places)
    renumbered[order] = places
    text_starts = offsets_of(np.fromiter(map(len, texts), np.int64, len(texts)) + len(_BREAK))
    offsets = np.searchsorted(found[:, 0], text_starts.astype(np.int32))
    return Split(words, frozen(renumbered.take(numbers)), frozen(offsets))


def _spell(written: str, kind: int) -> str:
    return _marker(kind) + spell(written, kind) if kind else spell(written, kind)


def _marker(kind: int) -> str:
    return PART if kind == SUBWORD else JOINED


def _spell_all(written: Points, kind: int) -> Strings:
    """Spell words of one kind in one pass. Each of them comes after a line break."""
    text = spell(str(written.data, "utf-32-le"), kind)
    data = np.frombuffer(text.encode(), np.uint8)
    starts = np.append(np.flatnonzero(data == _BREAK_POINT), len(data))
    if kind == PLAIN:
        return Strings(data[data != _BREAK_POINT], starts - np.arange(len(starts)))
    return Strings(np.where(data == _BREAK_POINT, np.uint8(ord(_marker(kind))), data), starts)


@kernel
def _distinct(points: Points, found: Ints, seed: int) -> tuple[Ints, Points, Offsets, Ints]:
    """Number the spans, giving equal numbers to those of one kind that are written alike.

    Also returns each distinct one's code points (after a line break), their offsets, and its group: twice its kind,
    plus 1 if it is not ASCII. ASCII folds far quicker when it is kept apart.
    """
    size = len(found)
    numbers, groups, bounds = np.empty(size, np.int32), np.empty(size, np.int32), np.zeros(size + 1, np.int64)
    room = size
    for i in range(size):
        room += found[i, 1] - found[i, 0]
    written = np.empty(room, np.uint32)
    bits = 4
    while 1 << bits <= size + size // 4:
        bits += 1
    table = np.zeros(1 << bits, np.int32)
    count = 0
    for i in range(size):
        start, end = np.uint64(found[i, 0]), np.uint64(found[i, 1])
        digest, widest = np.uint64(seed ^ found[i, 2]), np.uint64(0)
        for at in range(start, end):
            digest = (digest ^ np.uint64(points[at])) * np.uint64(0x9E3779B97F4A7C15)
            widest |= np.uint64(points[at])
        group = 2 * found[i, 2] + (widest > 127)
        slot = np.int64(digest >> np.uint64(64 - bits))
        while table[slot]:
            other = table[slot] - 1
            first = np.uint64(bounds[other] + 1)
            if groups[other] == group and np.uint64(bounds[other + 1]) - first == end - start:
                difference = 0
                for step in range(end - start):
                    difference |= written[first + step] ^ points[start + step]
                if difference == 0:
                    break
            slot = (slot + 1) & (len(table) - 1)
        if not table[slot]:
            place = bounds[count]
            written[place] = _BREAK_POINT
            for at in range(start, end):
                place += 1
                written[place] = points[at]
            groups[count], bounds[count + 1] = group, place + 1
            count += 1
            table[slot] = count
        numbers[i] = table[slot] - 1
    return numbers, written, bounds[: count + 1], groups[:count]
