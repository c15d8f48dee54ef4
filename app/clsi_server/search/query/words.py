"""Words, as against terms: how many documents hold them, which end in some way, and how one was written."""

from collections import Counter
from weakref import WeakKeyDictionary

import numpy as np

from clsi.kernels.compiled import inlined, kernel
from clsi.kernels.ordering import top
from clsi.kernels.primitives import wide
from clsi_server.arrays import Ints, Mask, Offsets, frozen
from clsi_server.budget import OverBudget, spend, steps_left
from clsi_server.index import Segment, Snapshot
from clsi_server.index.counting_sort import run_offsets, stable_order
from clsi_server.index.originals import Original
from clsi_server.index.packed import Packed, Part, part_of
from clsi_server.index.postings import BLOCK, new_block, next_block
from clsi_server.search.retrieve.lists import pack_strings, unpack_strings
from clsi_server.search.retrieve.merging import count_words, find_word
from clsi_server.search.retrieve.postings import read_allowed
from clsi_server.strings import find_piece, prefix_bound

_NS_A_POSTING, _STEPS_A_WORD = 2, 30
_ENDING_BYTES, _ENDING_GROUPS = 3, 8191
_SHORTEST_MODIFIER = 3  # letters before the word, in a compound that ends with it
_MOST_COMPOUNDS = 200
# Of each segment, its terms grouped by a hash of their last bytes, and the groups' offsets.
# Most segments are never asked.
_BY_ENDING: WeakKeyDictionary[Segment, tuple[Ints, Offsets]] = WeakKeyDictionary()


def known_words(snapshot: Snapshot, words: list[str], visible: Mask | None) -> list[str]:
    """Those that any segment has, even if only in documents that are gone. With a mask, those that it may search."""
    spend(1000 * len(words) * len(snapshot.segments))
    known = [words[at] for at in _known(snapshot.packed, pack_strings(words), len(words))] if words else []
    return known if visible is None else [word for word in known if _first_use(snapshot, word, visible)]


@kernel
def _known(packed: Packed, strings: bytes, count: int) -> list[int]:
    (data, offsets), found = unpack_strings(strings, count), []
    for i in range(count):
        for part in packed.parts:
            if find_piece(part.words, part.word_offsets, data, offsets[i], offsets[i + 1]) >= 0:
                found.append(i)
                break
    return found


@kernel
def words_starting_with(packed: Packed, prefix: bytes) -> Offsets:
    """(ranges, 3): each segment that has such words, and their range."""
    start, ranges, count = np.frombuffer(prefix, np.uint8), np.empty((len(packed.parts), 3), np.int64), 0
    for at, part in enumerate(packed.parts):
        words, offsets = part.words, part.word_offsets
        low = prefix_bound(words, offsets, 0, len(offsets) - 1, 0, start, 0, len(start), False)
        high = prefix_bound(words, offsets, low, len(offsets) - 1, 0, start, 0, len(start), True)
        ranges[count, 0], ranges[count, 1], ranges[count, 2] = at, low, high
        count += low < high
    return ranges[:count]


def count_in_ranges(snapshot: Snapshot, ranges: Offsets, allowed: Mask, most: int = 50) -> dict[str, int]:
    """Each segment's commonest words in its ranges, with how many allowed documents hold each.

    `ranges` is (ranges, 3): a segment, in ascending order, and a range of its words. They may overlap.
    """
    totals: dict[str, int] = {}
    if len(ranges):
        found, finished = _commonest(snapshot.packed, ranges, frozen(allowed), most, steps_left(_NS_A_POSTING))
        if not finished:
            raise OverBudget
        for at, id, count in found:
            word = snapshot.segments[at].batch.words[id]
            totals[word] = totals.get(word, 0) + count
    return totals


@kernel
def _commonest(
    packed: Packed, ranges: Offsets, allowed: Mask, most: int, steps: int
) -> tuple[list[tuple[int, int, int]], bool]:
    """(segment, word, count) of each, and whether counting took at most so many steps."""
    found, low = [(0, 0, 0)][:0], 0
    while low < len(ranges):
        at, high = ranges[low, 0], low
        while high < len(ranges) and ranges[high, 0] == at:
            high += 1
        words = _covered(ranges[low:high])
        counts, steps = count_words(packed, at, words, allowed, steps - _STEPS_A_WORD * len(words))
        if steps < 0:
            return found, False
        for i in top(words, counts.astype(np.float32), most):
            if counts[i]:
                found.append((at, wide(words[i]), wide(counts[i])))
        low = high
    return found, True


@inlined
def _covered(ranges: Offsets) -> Ints:
    """The words in one segment's ranges, ascending and each once."""
    words, filled, end = np.empty((ranges[:, 2] - ranges[:, 1]).sum(), np.int32), 0, 0
    for i in np.argsort(ranges[:, 1]):
        for word in range(max(ranges[i, 1], end), ranges[i, 2]):
            words[filled], filled = word, filled + 1
        end = max(end, ranges[i, 2])
    return words[:filled]


def completions(snapshot: Snapshot, start: str, allowed: Mask, most: int) -> Counter[str]:
    """The commonest words that begin so, with how many allowed documents hold each."""
    ranges = words_starting_with(snapshot.packed, start.encode())
    return Counter(count_in_ranges(snapshot, ranges, allowed, most))


def terms_ending_with(snapshot: Snapshot, term: str) -> list[str]:
    """The terms that are a few letters and then this one; of very many, the shortest."""
    ending = term.encode()[-_ENDING_BYTES:]
    found: set[str] = set()
    for segment in snapshot.segments if len(ending) == _ENDING_BYTES else ():
        (order, offsets), group = _by_ending(segment), int.from_bytes(ending) % _ENDING_GROUPS
        low, high = offsets[group : group + 2].tolist()
        spend(300 * (high - low))
        found.update(each for each in segment.terms.take(order[low:high]).tolist() if each.endswith(term))
    longer = [each for each in found if len(each) >= len(term) + _SHORTEST_MODIFIER and each.isalpha()]
    return sorted(longer, key=lambda each: (len(each), each))[:_MOST_COMPOUNDS]


def _by_ending(segment: Segment) -> tuple[Ints, Offsets]:
    if segment not in _BY_ENDING:
        terms, endings = segment.terms, np.zeros(len(segment.terms), np.int32)
        spend(30 * len(terms))
        for back in range(_ENDING_BYTES if len(terms) else 0):
            endings |= terms.data.take(terms.offsets[1:] - 1 - back, mode="clip").astype(np.int32) << 8 * back
        endings %= _ENDING_GROUPS
        _BY_ENDING[segment] = stable_order(endings, _ENDING_GROUPS), run_offsets(endings, _ENDING_GROUPS)
    return _BY_ENDING[segment]


def as_written(snapshot: Snapshot, word: str, allowed: Mask) -> str | None:
    """The word as an allowed document has it in a searched field, before folding; None if none has it."""
    if (use := _first_use(snapshot, word, allowed)) is None:
        return None
    segment, row, text, token = use
    return Original(segment, row).written(text, token, token)


def _first_use(snapshot: Snapshot, word: str, allowed: Mask) -> tuple[Segment, int, int, int] | None:
    """The segment, row, text and token where an allowed document has the word in a searched field."""
    spend(20_000 * len(snapshot.segments))
    allowed = frozen(allowed)
    for segment, start in zip(snapshot.segments, snapshot.starts, strict=True):
        if (id := segment.batch.words.index(word)) >= 0:
            row, text, token = _find_use(part_of(segment), id, allowed[start:], steps_left(2))
            if token < 0:
                raise OverBudget
            if row >= 0:
                return segment, row, text, token
    return None


@kernel
def _find_use(part: Part, word: int, allowed: Mask, most: int) -> tuple[int, int, int]:
    """The row, text and token of a use. The row is -1 if there is none, and the token -1 past `most` steps."""
    term, postings, block = part.word_terms[word], part.postings, new_block()
    posting, end = wide(part.offsets[term]), wide(part.offsets[term + 1])
    while posting < end:
        for i in range(read_allowed(postings, posting, end, block, allowed)):
            if postings.forms[block.codes[i]] & part.form_bits[word]:
                most, text, token = find_word(part, wide(block.rows[i]), word, word + 1, most)
                if text >= 0:
                    return wide(block.rows[i]), text, token
        posting, most = next_block(posting), most - BLOCK
        if most < 0:
            return -1, 0, -1
    return -1, 0, 0
