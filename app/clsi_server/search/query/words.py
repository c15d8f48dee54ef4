"""Words, as against terms: how many documents hold them, which end in some way, and how one was written."""

from collections import Counter
from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from clsi.kernels.compiled import kernel
from clsi.kernels.ordering import top
from clsi.kernels.primitives import wide
from clsi_server.arrays import Ints, Mask, Offsets, frozen
from clsi_server.budget import OverBudget, spend, steps_left
from clsi_server.index import Segment, Snapshot
from clsi_server.index.originals import Original
from clsi_server.index.packed import Part, part_of
from clsi_server.index.postings import BLOCK, new_block, next_block
from clsi_server.search.retrieve.merging import count_words, find_word
from clsi_server.search.retrieve.postings import read_allowed

_ENDING_BYTES = 3
_SHORTEST_MODIFIER = 3  # letters before the word, in a compound that ends with it
_MOST_COMPOUNDS = 200
# Of each segment, its terms in the order of their last bytes, and those bytes. Most segments are never asked.
_BY_ENDING: WeakKeyDictionary[Segment, tuple[Offsets, Ints]] = WeakKeyDictionary()


def count_in_ranges(
    snapshot: Snapshot, ranges: Sequence[Sequence[tuple[int, int]]], allowed: Mask, most: int = 50
) -> Counter[str]:
    """The commonest words in these ranges of each segment's, with how many allowed documents hold each."""
    totals: Counter[str] = Counter()
    for at, (segment, own) in enumerate(zip(snapshot.segments, ranges, strict=True)):
        if not own:
            continue
        spend(100 * sum(high - low for low, high in own))
        words = np.unique(np.concatenate([np.arange(low, high, dtype=np.int32) for low, high in own]))
        counts, finished = count_words(snapshot.packed, at, words, frozen(allowed), steps_left(2))
        if not finished:
            raise OverBudget
        best = top(words, counts.astype(np.float32), most)
        pairs = zip(words[best].tolist(), counts[best].tolist(), strict=True)
        totals.update({segment.batch.words[word]: count for word, count in pairs if count})
    return totals


def completions(snapshot: Snapshot, start: str, allowed: Mask, most: int) -> Counter[str]:
    """The commonest words that begin so, with how many allowed documents hold each."""
    found = [segment.batch.words.starting_with(start) for segment in snapshot.segments]
    return count_in_ranges(snapshot, [[(each.start, each.stop)] for each in found], allowed, most)


def terms_ending_with(snapshot: Snapshot, term: str) -> list[str]:
    """The terms that are a few letters and then this one; of very many, the shortest."""
    ending = term.encode()[-_ENDING_BYTES:]
    found: set[str] = set()
    for segment in snapshot.segments if len(ending) == _ENDING_BYTES else ():
        order, endings = _by_ending(segment)
        low, high = endings.searchsorted(np.array([0, 1], np.int32) + int.from_bytes(ending))
        spend(300 * (high - low))
        found.update(each for each in segment.terms.take(order[low:high]).tolist() if each.endswith(term))
    longer = [each for each in found if len(each) >= len(term) + _SHORTEST_MODIFIER and each.isalpha()]
    return sorted(longer, key=lambda each: (len(each), each))[:_MOST_COMPOUNDS]


def _by_ending(segment: Segment) -> tuple[Offsets, Ints]:
    if segment not in _BY_ENDING:
        terms, endings = segment.terms, np.zeros(len(segment.terms), np.int32)
        spend(200 * len(terms))
        for back in range(_ENDING_BYTES if len(terms) else 0):
            endings |= terms.data.take(terms.offsets[1:] - 1 - back, mode="clip").astype(np.int32) << 8 * back
        order = endings.argsort()
        _BY_ENDING[segment] = order, endings[order]
    return _BY_ENDING[segment]


def as_written(snapshot: Snapshot, word: str, allowed: Mask) -> str | None:
    """The word as an allowed document has it in a searched field, before folding; None if none has it."""
    allowed = frozen(allowed)
    for segment, start in zip(snapshot.segments, snapshot.starts, strict=True):
        if (id := segment.batch.words.index(word)) >= 0:
            row, text, token = _find_use(part_of(segment), id, allowed[start:], steps_left(2))
            if token < 0:
                raise OverBudget
            if row >= 0:
                return Original(segment, row).written(text, token, token)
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
