"""A segment's titles as a sorted table, in which a whole query can be looked up as it is typed."""

from dataclasses import dataclass

import numpy as np

from clsi.kernels.compiled import kernel
from clsi.kernels.primitives import wide
from clsi_server.arrays import Bytes, Ints, Mask, Offsets, frozen, narrowed, offsets_of
from clsi_server.index.batch import Batch
from clsi_server.index.counting_sort import stable_order
from clsi_server.index.forward import Texts
from clsi_server.strings import Strings, Table, append_bytes

# A longer key ends with the word that passes this, and a space.
LONGEST_KEY = 100
_SPACE = ord(" ")


@dataclass(frozen=True, eq=False)
class Titles:
    """A key is a title's plain words with spaces between them. Key i belongs to rows[offsets[i]:offsets[i + 1]]."""

    keys: Strings
    offsets: Ints
    rows: Ints


def index_titles(batch: Batch, title_fields: Mask) -> Titles:
    spelt, owners = [], [np.empty(0, np.int32)]
    for rows, texts in batch.forward.chunks(batch.rows()) if title_fields.any() else ():
        titles = np.flatnonzero(title_fields[texts.text_fields])
        spelt.append(Strings(*_spell(texts, titles, batch.words.table, batch.joined)))
        owners.append(rows[texts.row_offsets.searchsorted(titles, "right") - 1])
    keys, numbers = (spelt[0] if len(spelt) == 1 else Strings.concat(spelt)).unique()
    offsets = narrowed(offsets_of(np.bincount(numbers, minlength=len(keys))))
    return Titles(keys, offsets, frozen(np.concatenate(owners)[stable_order(numbers, len(keys))]))


@kernel
def _spell(unpacked: Texts, texts: Offsets, table: Table, first_plain: int) -> tuple[Bytes, Ints]:
    (_, _, text_offsets, tokens), (words, word_offsets) = unpacked, table
    keys, offsets = np.empty(0, np.uint8), np.zeros(len(texts) + 1, np.int32)
    for writing in (False, True):  # the first pass only measures
        keys, filled = np.empty(offsets[-1], np.uint8), 0
        for i, text in enumerate(texts):
            for token in range(text_offsets[text], text_offsets[text + 1]):
                word = tokens[token]
                if word < first_plain:
                    continue
                if filled > offsets[i]:
                    if writing:
                        keys[filled] = _SPACE
                    filled += 1
                if filled - offsets[i] > LONGEST_KEY:
                    break
                start, end = word_offsets[word], word_offsets[word + 1]
                if writing:
                    append_bytes(words, wide(start), keys, filled, end - start)
                filled += end - start
            offsets[i + 1] = filled
    return keys, offsets
