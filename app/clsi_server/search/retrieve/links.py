"""Whether documents have a word in common. Terms are named by their rows of the basis, which all segments share."""

import numpy as np

from clsi.kernels.compiled import inlined, kernel
from clsi_server.arrays import Ints, Mask
from clsi_server.index.forward import unpack
from clsi_server.index.packed import Packed, owner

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


@inlined
def _basis_rows(packed: Packed, row: int) -> Ints:
    at = owner(packed.starts, row)
    part = packed.parts[at]
    tokens = unpack(part.forward, np.full(1, row - packed.starts[at], np.int32)).tokens
    word_terms, basis_rows = part.word_terms, part.basis_rows
    found = np.empty(min(len(tokens), _READ), np.int32)
    for i in range(len(found)):
        found[i] = basis_rows[word_terms[tokens[i]]]
    return found
