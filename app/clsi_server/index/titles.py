"""A segment's titles as a sorted table, in which a whole query can be looked up as it is typed."""

from dataclasses import dataclass

import numpy as np

from clsi.kernels.compiled import kernel
from clsi_server.arrays import Bytes, Ints, Mask, Offsets, frozen, offsets_of
from clsi_server.index.batch import Batch
from clsi_server.index.counting_sort import stable_order
from clsi_server.strings import Strings

# A longer key ends with the word that passes this, and a space.
LONGEST_KEY = 100
_SPACE = ord(" ")


@dataclass(frozen=True, eq=False)
class Titles:
    """A key is a title's plain words with spaces between them. Key i belongs to rows[offsets[i]:offsets[i + 1]]."""

    keys: Strings
    offsets: Offsets
    rows: Ints


def index_titles(batch: Batch, title_fields: Mask) -> Titles:
    texts = np.flatnonzero(title_fields[batch.text_fields])
    words = batch.words.data, batch.words.offsets, batch.joined_words()
    keys, numbers = Strings(*_spell(batch.text_offsets, batch.tokens, texts, *words)).unique()
    rows = (batch.row_offsets.searchsorted(texts, "right") - 1).astype(np.int32)
    offsets = offsets_of(np.bincount(numbers, minlength=len(keys)))
    return Titles(keys, offsets, frozen(rows[stable_order(numbers, len(keys))]))


@kernel
def _spell(
    text_offsets: Offsets, tokens: Ints, texts: Offsets, words: Bytes, word_offsets: Offsets, first_plain: int
) -> tuple[Bytes, Offsets]:
    keys, offsets = np.empty(0, np.uint8), np.zeros(len(texts) + 1, np.int64)
    for writing in (False, True):  # the first pass only measures
        keys, filled = np.empty(offsets[-1], np.uint8), 0
        for i, text in enumerate(texts):
            for word in tokens[text_offsets[text] : text_offsets[text + 1]]:
                if word < first_plain:
                    continue
                if filled > offsets[i]:
                    if writing:
                        keys[filled] = _SPACE
                    filled += 1
                if filled - offsets[i] > LONGEST_KEY:
                    break
                start, end = word_offsets[word], word_offsets[word + 1]
                for at in range(start, end if writing else 0):
                    keys[filled + at - start] = words[at]
                filled += end - start
            offsets[i + 1] = filled
    return keys, offsets
