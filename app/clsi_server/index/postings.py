"""Postings: for each term, the rows that hold it, how often, and in which of the term's spellings."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clsi.kernels.compiled import kernel
from clsi_server.arrays import Bytes, Ints, Offsets, frozen
from clsi_server.index.counting_sort import run_offsets

Counts = NDArray[np.uint16]

# A term's first seven words each have a bit of their own, and the rest share this one.
OWN_FORMS = 7
SHARED_FORM = 1 << OWN_FORMS


@dataclass(frozen=True, eq=False)
class Forms:
    """The words of each term: `book`, `books` and `booking` are forms of one."""

    offsets: Offsets  # each term's run of `words`
    words: Ints  # descending within a term, so that plain words come before extra ones
    bits: Bytes  # of each word


@dataclass(frozen=True, eq=False)
class Postings:
    """Term t is held by rows[offsets[t]:offsets[t + 1]], ascending."""

    offsets: Offsets
    rows: Ints
    counts: Counts  # weighted by field, in sixteenths
    forms: Bytes  # the bits of the words that the row holds


def group_forms(word_terms: Ints, terms: int) -> Forms:
    return Forms(*map(frozen, _group_forms(word_terms, terms)))


def invert(matrix: Any, counts: Counts, forms: Bytes) -> Postings:
    """From the entries of a CSR matrix of documents by terms, with the count and the forms of each."""
    by_row = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False), counts, forms
    return Postings(*map(frozen, _invert(*map(frozen, by_row), matrix.shape[1])))


@kernel
def _group_forms(word_terms: Ints, terms: int) -> tuple[Any, ...]:
    offsets = run_offsets(word_terms, terms)
    following = offsets.copy()
    words, bits = np.empty(len(word_terms), np.int32), np.empty(len(word_terms), np.uint8)
    for word in range(len(word_terms) - 1, -1, -1):
        term = word_terms[word]
        words[following[term]], bits[word] = word, 1 << min(following[term] - offsets[term], OWN_FORMS)
        following[term] += 1
    return offsets, words, bits


@kernel
def _invert(*by_row: Any) -> tuple[Any, ...]:
    row_offsets, terms, row_counts, row_forms, size = by_row
    offsets = run_offsets(terms, size)
    following = offsets.copy()
    rows, counts, forms = (
        np.empty(len(terms), np.int32),
        np.empty(len(terms), np.uint16),
        np.empty(len(terms), np.uint8),
    )
    for row in range(len(row_offsets) - 1):
        for entry in range(np.uint64(row_offsets[row]), np.uint64(row_offsets[row + 1])):
            term = np.uint32(terms[entry])
            at = np.uint64(following[term])
            rows[at], counts[at], forms[at] = row, row_counts[entry], row_forms[entry]
            following[term] += 1
    return offsets, rows, counts, forms
