"""Completing a word in a few rows, by reading them. That is far quicker than merging the lists of a common start."""

import numpy as np

from clsi.kernels.compiled import kernel
from clsi.kernels.primitives import bits_above, lowest_bit, prefetch
from clsi_server.arrays import Ints, Offsets
from clsi_server.index.forward import prefetch_row, read_row, room_for
from clsi_server.index.packed import TYPED_BIT, Packed, cuts
from clsi_server.index.postings import Counts
from clsi_server.search.retrieve.merging import A_PREFIX, FULL, HIGH, KIND, LOW, WEIGHT, is_stop

_AHEAD = 6  # rows


@kernel
def completed(packed: Packed, alternatives: Offsets, rows: Ints, stop_words: bool) -> tuple[Ints, Counts]:
    """Those of the ascending rows that have a word of the prefixes among `resolve`'s alternatives, with the count of
    one use of their best. A stop word counts as 1, and only with `stop_words`."""
    found, counts = np.empty(len(rows), np.int32), np.empty(len(rows), np.uint16)
    bounds, filled = cuts(packed.starts, rows), 0
    _, fields, offsets, tokens = texts = room_for(packed.most_tokens, 1)
    for at, part in enumerate(packed.parts):
        first, forward, field_weights, own = packed.starts[at], part.forward, part.field_weights, alternatives[at]
        for i in range(bounds[at], bounds[at + 1]):
            prefetch(forward.offsets, 2 * (rows[min(i + 2 * _AHEAD, bounds[at + 1] - 1)] - first), 1)
            prefetch_row(forward, rows[min(i + _AHEAD, bounds[at + 1] - 1)] - first)
            best, end = 0, read_row(forward, rows[i] - first, texts, 0)
            for k in range(len(own)):
                low, high = own[k, LOW], own[k, HIGH]
                for text in range(end if own[k, KIND] == A_PREFIX and low < high else 0):
                    count = min(field_weights[fields[text]] * own[k, WEIGHT] // FULL, TYPED_BIT - 1)
                    start, stop = offsets[text], offsets[text + 1]
                    for at_token in range(start, stop if count > best else 0, 64):
                        bits = bits_above(tokens, at_token, np.int32(low - 1)) & ~bits_above(
                            tokens, at_token, np.int32(high - 1)
                        )
                        bits &= -1 if stop - at_token >= 64 else (1 << stop - at_token) - 1
                        while bits and best < count:
                            term, bits = part.word_terms[tokens[at_token + lowest_bit(bits)]], bits & (bits - 1)
                            best = max(best, int(stop_words) if is_stop(part, term) else count)
            found[filled], counts[filled] = rows[i], best
            filled += best > 0
    return found[:filled], counts[:filled]
