"""What a batch gains from a lexicon: its terms, their postings, its documents' lengths and its titles."""

from dataclasses import dataclass

import numpy as np

from clsi.kernels.compiled import kernel
from clsi.kernels.ordering import top
from clsi.kernels.primitives import read_only
from clsi_server.arrays import Ints, Mask, Offsets, frozen
from clsi_server.index.batch import Batch
from clsi_server.index.counts import Counted, count_terms
from clsi_server.index.patterns import Weighed, weigh
from clsi_server.index.postings import BLOCK, SHAPE, pack_blocks
from clsi_server.index.saturation import LONGEST, saturation
from clsi_server.index.titles import Titles, index_titles
from clsi_server.index.vocabulary import Lexicon, Vocabulary, build_vocabulary

# The commonest patterns get the smallest codes. Past this many, the order saves nothing.
_RANKED = 1024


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


def invert(batch: Batch, lexicon: Lexicon) -> tuple[Inverted, Counted]:
    vocabulary = build_vocabulary(batch.words, lexicon)
    counted = count_terms(batch, vocabulary, lexicon.phrases, batch.rows())
    field_weights, title_fields = lexicon.searchable.of_fields(batch.fields)
    weighed = weigh(counted.patterns, field_weights)
    size = len(vocabulary.terms)
    offsets, data, headers, coded, mean = _invert(counted.offsets, counted.entries, counted.shapes, weighed, size)
    postings = frozen(offsets), frozen(data), frozen(headers), frozen(coded), counted.patterns, counted.shapes
    titles = title_fields, index_titles(batch, title_fields)
    return Inverted(lexicon.digest, vocabulary, *postings, field_weights, mean, *titles), counted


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
        for entry in entries[block * BLOCK : (block + 1) * BLOCK]:
            length = lengths[np.uint32(shapes[np.uint64(entry >> 32)])]
            best = max(best, saturation(counts[np.uint32(coded[np.uint32(entry)])], length, mean, LONGEST))
        bests[block] = best
    data, headers = pack_blocks(entries, read_only(offsets))
    for block, best in enumerate(bests):
        headers[block, SHAPE] = headers[block, SHAPE] & 255 | min(int(255 * best) + 1, 255) << 8
    return offsets, data, headers, coded[:count].copy(), mean
