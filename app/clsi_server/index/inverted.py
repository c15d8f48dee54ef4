"""What a batch gains from a lexicon: its terms, their postings, its documents' lengths and its titles."""

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from operator import call
from typing import Any, cast

import numpy as np

from clsi.kernels.compiled import kernel
from clsi.kernels.ordering import top
from clsi.kernels.primitives import read_only, wide
from clsi.parallel import SERIAL, spread
from clsi_server.arrays import Floats, Ints, Mask, Offsets, frozen
from clsi_server.index.batch import Batch
from clsi_server.index.counts import as_matrix, count_terms
from clsi_server.index.patterns import Weighed, weigh
from clsi_server.index.postings import BLOCK, SHAPE, Counts, Postings, new_block, next_block, pack_blocks, read_block
from clsi_server.index.saturation import COUNT_UNIT, LONGEST, saturation
from clsi_server.index.titles import Titles, index_titles
from clsi_server.index.vocabulary import Lexicon, Vocabulary, build_vocabulary

# The commonest patterns get the smallest codes. Past this many, the order saves nothing.
_RANKED = 1024

# The fields of `Inverted` from `vocabulary` to `mean_length`.
_Postings = tuple[Vocabulary, Ints, Offsets, Ints, Ints, Offsets, Ints, Ints, float]


@dataclass(frozen=True, eq=False)
class Inverted:
    """Every field has postings, searched or not, so that any weights can be applied to them."""

    lexicon: str  # its digest
    vocabulary: Vocabulary
    offsets: Ints  # each term's run of postings
    data: Offsets
    headers: Ints
    coded: Ints  # the pattern of each code
    patterns: Offsets
    shapes: Ints  # the pattern of each row's length
    # The blocks' best fits hold for these two, and bound the fits for any others.
    field_weights: Ints
    mean_length: float
    title_fields: Mask
    titles: Titles

    def matrix(self, counts: Counts, rows: Ints, numbers: Ints, size: int) -> Any:
        """Float32 CSR of these rows over `size` terms, from each pattern's count.

        `numbers` ascends, but for -1 at each term to drop.
        """
        by_code = frozen(counts.take(self.coded))
        places = np.full(len(self.shapes), -1, np.int32)
        places[rows] = np.arange(len(rows), dtype=np.int32)
        lists = self.data, self.headers, by_code, self.offsets
        return as_matrix(*_by_row(*lists, places, len(rows), frozen(numbers)), size)


def invert(batch: Batch, lexicon: Lexicon, executor: Executor | None = SERIAL) -> Inverted:
    field_weights, title_fields = lexicon.searchable.of_fields(batch.fields)
    tasks = partial(_postings, batch, lexicon, field_weights), partial(index_titles, batch, title_fields)
    postings, titles = spread(call, [(task,) for task in tasks], executor)
    return Inverted(lexicon.digest, *cast(_Postings, postings), title_fields, cast(Titles, titles))


def _postings(batch: Batch, lexicon: Lexicon, field_weights: Ints) -> _Postings:
    vocabulary = build_vocabulary(batch.words, lexicon)
    counted = count_terms(batch, vocabulary, lexicon.phrases)
    weighed, size = weigh(counted.patterns, field_weights), len(vocabulary.terms)
    offsets, data, headers, coded, mean = _invert(counted.offsets, counted.entries, counted.shapes, weighed, size)
    postings = frozen(offsets), frozen(data), frozen(headers), frozen(coded)
    return vocabulary, *postings, counted.patterns, counted.shapes, field_weights, mean


@kernel
def _by_row(
    data: Offsets, headers: Ints, counts: Counts, lists: Ints, places: Ints, size: int, numbers: Ints
) -> tuple[Floats, Ints, Offsets]:
    """Transpose the postings, which is several times as quick as counting the texts again."""
    postings, block = Postings(data, headers, counts, counts, False), new_block()
    offsets, values, terms = np.zeros(size + 2, np.int64), np.empty(0, np.float32), np.empty(0, np.int32)
    for writing in (False, True):  # the first pass only measures
        for term, number in enumerate(numbers):
            posting, end = wide(lists[term]), wide(lists[term + 1])
            while number >= 0 and posting < end:
                for j in range(read_block(postings, posting, end, block)):
                    place, count = places[np.uint32(block.rows[j])], counts[np.uint32(block.codes[j])]
                    if place >= 0 and count:
                        if writing:
                            at = np.uint64(offsets[np.uint64(place + 1)])
                            values[at], terms[at] = count / COUNT_UNIT, number
                        offsets[np.uint64(place + 2 - writing)] += 1
                posting = next_block(posting)
        if not writing:
            for place in range(size):
                offsets[place + 2] += offsets[place + 1]
            values, terms = np.empty(offsets[-1], np.float32), np.empty(offsets[-1], np.int32)
    return values, terms, offsets[:-1]


@kernel
def _invert(
    row_offsets: Offsets, by_row: Offsets, shapes: Ints, weighed: Weighed, terms: int
) -> tuple[Ints, Offsets, Ints, Ints, float]:
    lengths, counts, mean = weighed.lengths, weighed.counts, 0.0
    offsets, uses = np.zeros(terms + 1, np.int32), np.zeros(len(counts), np.float32)
    for entry in by_row:
        offsets[np.uint64((entry >> 32) + 1)] += 1
        uses[np.uint32(entry)] += 1
    for term in range(terms):
        offsets[term + 1] += offsets[term]
    for shape in shapes:
        mean += lengths[shape] / len(shapes)
    mean = mean or 1.0
    codes, coded, count = np.full(len(uses), -1, np.int32), np.empty(len(uses), np.int32), 0
    commonest = top(np.arange(len(uses), dtype=np.int32), uses, min(len(uses), _RANKED))
    for i in range(len(commonest) + len(uses)):
        pattern = commonest[i] if i < len(commonest) else i - len(commonest)
        if uses[pattern] and codes[pattern] < 0:
            codes[pattern], coded[count], count = count, pattern, count + 1
    entries, following = np.empty(len(by_row), np.int64), offsets.copy()
    for row in range(len(shapes)):
        for at in range(np.uint64(row_offsets[row]), np.uint64(row_offsets[row + 1])):
            own = np.uint64(by_row[at] >> 32)
            entries[np.uint32(following[own])] = row << 32 | codes[np.uint32(by_row[at])]
            following[own] += 1
    bests = np.zeros((len(entries) + BLOCK - 1) // BLOCK, np.float32)
    for block in range(len(bests)):
        best = np.float32(0)
        for at in range(np.uint64(block * BLOCK), np.uint64(min((block + 1) * BLOCK, len(entries)))):
            entry = entries[at]
            length = lengths[np.uint32(shapes[np.uint64(entry >> 32)])]
            best = max(best, saturation(counts[np.uint32(coded[np.uint32(entry)])], length, mean, LONGEST))
        bests[block] = best
    data, headers = pack_blocks(entries, read_only(offsets))
    for block, best in enumerate(bests):
        headers[block, SHAPE] = headers[block, SHAPE] & 255 | min(int(255 * best) + 1, 255) << 8
    return offsets, data, headers, coded[:count].copy(), mean
