"""Whether documents have a word in common. Terms are named by their rows of the basis, which all segments share."""

import numpy as np

from clsi.kernels.compiled import inlined, kernel
from clsi_server.arrays import Ints, Mask
from clsi_server.index.forward import unpack
from clsi_server.index.packed import Packed, Part, owner

# Only so many tokens of a document are read. Texts that long nearly always have a word in common.
_READ = 1000


@kernel
def basis_terms_of(packed: Packed, rows: Ints) -> Mask:
    held = np.zeros(len(packed.basis) + 1, np.bool_)
    for row in rows:
        for term in _basis_rows(packed, row):
            held[term + 1] = term >= 0
    return held


@kernel
def has_any(packed: Packed, row: int, held: Mask) -> bool:
    """`held` is from `basis_terms_of`."""
    found = False
    for term in _basis_rows(packed, row):
        found |= held[term + 1]
    return found


@kernel
def searched_words(part: Part, row: int) -> Ints:
    """A row's tokens, with -1 for those of fields that are not searched, which may be hidden from the caller."""
    _, fields, offsets, tokens = unpack(part.forward, np.full(1, row, np.int32))
    words = np.empty(len(tokens), np.int32)
    for text, field in enumerate(fields):
        for at in range(offsets[text], offsets[text + 1]):
            words[at] = tokens[at] if part.field_weights[field] else -1
    return words


@inlined
def _basis_rows(packed: Packed, row: int) -> Ints:
    at = owner(packed.starts, row)
    part = packed.parts[at]
    words = searched_words(part, row - packed.starts[at])
    word_terms, basis_rows = part.word_terms, part.basis_rows
    found, count = np.empty(min(len(words), _READ), np.int32), 0
    for word in words:
        if word >= 0 and count < len(found):
            found[count], count = basis_rows[word_terms[word]], count + 1
    return found[:count]
