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
from clsi_server.text.folding import fold
from clsi_server.text.scanner import CAPITALS, GLUED, PLAIN, scan
from clsi_server.text.shapes import Points, points_of, shapes_of

# Starts a joined word: an extra word, such as ab1234 after ab and 1234, that takes no position.
JOINED = "\x01"

_BREAK = "\n"
_BREAK_POINT = ord(_BREAK)
# A dot between digits stays, or v2.10.1 would be v21.0.1.
_GLUE = re.compile(r"[-‐‒_,/&]|(?<!\d)\.|\.(?!\d)")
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


def locate(text: str) -> tuple[Points, Bytes, Ints]:
    """The text's code points, their shapes, and each word's (start, end, kind), without the cost of spelling it."""
    points = points_of(text)
    shapes = shapes_of(points)
    return points, shapes, scan(points, shapes)


def split(text: str) -> list[Word]:
    """The words of one text, in order."""
    return [
        Word(JOINED + _spell(text[start:end], kind) if kind else fold(text[start:end]), start, end)
        for start, end, kind in locate(text)[2].tolist()
        if kind != CAPITALS
    ]


def split_texts(texts: Sequence[str]) -> Split:
    """The words of many texts, with each distinct one spelled only once.

    They are those that `split` gives, and after a short word in capitals a joined word that keeps them.
    """
    points, _, found = locate(_BREAK.join(texts))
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
    if kind == CAPITALS:
        return written
    return _GLUE.sub("", fold(written)) if kind == GLUED else fold(written)


def _spell_all(written: Points, kind: int) -> Strings:
    """Spell words of one kind in one pass. Each of them comes after a line break."""
    text = _spell(str(written.data, "utf-32-le"), kind)
    data = np.frombuffer(text.encode(), np.uint8)
    starts = np.append(np.flatnonzero(data == _BREAK_POINT), len(data))
    if kind == PLAIN:
        return Strings(data[data != _BREAK_POINT], starts - np.arange(len(starts)))
    return Strings(np.where(data == _BREAK_POINT, np.uint8(ord(JOINED)), data), starts)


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
