"""Correcting a word that the collection lacks."""

import re

import numpy as np

from clsi.kernels.compiled import inlined, kernel
from clsi_server.arrays import Bytes, Mask, Offsets
from clsi_server.budget import OverBudget, spend, steps_left
from clsi_server.index import Snapshot
from clsi_server.search.query.terms import Terms
from clsi_server.search.query.words import find_use

# Tried in turn until one finds a word: (least length, edits, how many leading letters are taken to be right).
# A short word is a slip away from many others, and people seldom get the first letter wrong.
_ATTEMPTS = ((5, 1, 1), (7, 1, 0), (9, 2, 1))
_LONGEST = 40
_NS_A_STATE = 300

_CODE = re.compile(r"[\0-`{-\x7f]")
_FIRST_LETTER, _LAST_ASCII_LETTER = b"az"


def correct(snapshot: Snapshot, word: str, scope: Mask) -> str | None:
    """The commonest near word that a document in scope holds. Codes, such as ab1235, are left alone."""
    if len(word) > _LONGEST or _CODE.search(word):
        return None
    typed = np.frombuffer(word.encode(), np.uint8)
    for least, edits, trusted in _ATTEMPTS:
        if len(word) < least:
            break
        near: set[str] = set()
        for segment in snapshot.segments:
            words = segment.batch.words
            known = len(word[:trusted].encode())
            places, finished = _near(words.data, words.offsets, typed, known, edits, steps_left(_NS_A_STATE))
            if not finished:
                raise OverBudget
            spend(5000 * len(places))
            near.update(map(words.__getitem__, places))
        if near and (best := _commonest(snapshot, sorted(near), scope)):
            return best
    return None


def _commonest(snapshot: Snapshot, words: list[str], scope: Mask) -> str | None:
    """Postings count a term's documents. The share of them that hold this very word is estimated from the first few."""
    terms = Terms.look_up(snapshot, snapshot.model.lexicon.analyser.terms(words))
    frequencies = (terms.frequencies if scope is snapshot.live else terms.count_holders(scope)).tolist()
    best, most = None, 0.0
    for frequency, word in sorted(zip(frequencies, words, strict=True), key=lambda pair: -pair[0]):
        if frequency <= most:
            break
        use = find_use(snapshot, word, scope)
        if use and frequency * use.share > most:
            best, most = word, frequency * use.share
    return best


@kernel
def _near(data: Bytes, offsets: Offsets, typed: Bytes, trusted: int, edits: int, most: int) -> tuple[list[int], bool]:
    """The places of the sorted words that start with the trusted bytes and are within so many edits of the typed one.

    An edit inserts, deletes or replaces a letter, or swaps two. The words are walked as a trie: a state is the range
    of those that share `depth` bytes, how many typed bytes these account for, and the edits left. Places may repeat.
    Also returns whether the walk ended within `most` states.
    """
    found = []
    low, high = _narrow(data, offsets, 0, len(offsets) - 1, 0, typed, 0, trusted)
    states = [(low, high, trusted, trusted, edits)]
    while 0 < len(states) <= most:
        low, high, depth, at, left = states.pop()
        most -= 1
        if low == high:
            continue
        if left == 0 or at == len(typed):
            place = _bound(data, offsets, low, high, depth, typed, at, len(typed), 0)
            fits = place < high and offsets[place + 1] - offsets[place] == depth + len(typed) - at
            if fits and _compare(data, offsets, place, depth, typed, at, len(typed)) == 0:
                found.append(place)
            if left == 0:
                continue
        after = at + _width(typed[at]) if at < len(typed) else at
        if after > at:
            states.append((low, high, depth, after, left - 1))
        if after < len(typed):
            end = after + _width(typed[after])
            first, last = _narrow(data, offsets, low, high, depth, typed, after, end)
            first, last = _narrow(data, offsets, first, last, depth + end - after, typed, at, after)
            states.append((first, last, depth + end - at, end, left - 1))
        low += offsets[low + 1] - offsets[low] == depth
        while low < high:
            letter = offsets[low] + depth
            width = _width(data[letter])
            last = _bound(data, offsets, low, high, depth, data, letter, letter + width, 1)
            if width > 1 or _FIRST_LETTER <= data[letter] <= _LAST_ASCII_LETTER:
                states.append((low, last, depth + width, at, left - 1))
                if after > at:
                    differs = _compare(data, offsets, low, depth, typed, at, after) != 0
                    states.append((low, last, depth + width, after, left - differs))
            low = last
    return found, len(states) == 0


@inlined
def _width(byte: int) -> int:
    """How many bytes the UTF-8 character that starts with this one has."""
    return 1 + (byte >= 0xC0) + (byte >= 0xE0) + (byte >= 0xF0)


@inlined
def _compare(data: Bytes, offsets: Offsets, place: int, depth: int, piece: Bytes, start: int, end: int) -> int:
    """0 if the word has piece[start:end] at this depth; else -1 or 1, as it sorts before or after those that do."""
    at, stop = np.uint64(offsets[np.uint64(place)] + depth), np.uint64(offsets[np.uint64(place + 1)])
    for step in range(start, end):
        if at == stop:
            return -1
        if data[at] != piece[np.uint64(step)]:
            return -1 if data[at] < piece[np.uint64(step)] else 1
        at += np.uint64(1)
    return 0


@inlined
def _bound(
    data: Bytes, offsets: Offsets, low: int, high: int, depth: int, piece: Bytes, start: int, end: int, least: int
) -> int:
    """The first of the words from low to high whose comparison gives at least `least`."""
    while low < high:
        middle = (low + high) >> 1
        if _compare(data, offsets, middle, depth, piece, start, end) < least:
            low = middle + 1
        else:
            high = middle
    return low


@inlined
def _narrow(
    data: Bytes, offsets: Offsets, low: int, high: int, depth: int, piece: Bytes, start: int, end: int
) -> tuple[int, int]:
    low = _bound(data, offsets, low, high, depth, piece, start, end, 0)
    return low, _bound(data, offsets, low, high, depth, piece, start, end, 1)
