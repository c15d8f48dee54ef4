"""The query as kernels take it: one column for each of its terms, and one posting list for each column.

A column with no alternatives reads its term's postings where they lie. Any other reads a list that was merged for this
query, so that retrievers and the reranker need not know which kinds of alternative there are.
"""

from typing import NamedTuple

import numpy as np

from clsi.kernels.compiled import inlined, kernel, leaf
from clsi.kernels.primitives import read_only
from clsi_server.arrays import Bytes, Floats, Ints, Offsets
from clsi_server.index.packed import Packed, Part
from clsi_server.index.postings import Postings, new_block, next_block, read_block
from clsi_server.index.vocabulary import SHARED_FORM
from clsi_server.strings import compare_piece, prefix_bound, span_of
from clsi_server.text import JOINED

# What `Lists.table` says of a column in a segment. Ids are -1 where the segment has none.
TERM = 0
WORD, JOINED_WORD = 1, 2  # the spelling that was typed, as a plain word and as a joined one
FORMS = 3  # their bits in the postings
START, END, MERGED = 4, 5, 6  # the column's postings, and whether they are in `Lists` or in the segment
PREFIX_LOW, PREFIX_HIGH = 7, 8  # the terms that begin with the same letters
# As FORMS, this makes every posting count as the typed spelling.
ANY_FORM = 2 * SHARED_FORM
# And this makes none count so. With 0, the reranker would not count the term at all.
_OTHER_FORMS = 2 * ANY_FORM
# Terms of letters are related if they start with this many in common: a stemmer misses derivations and compounds.
_SHARED_LETTERS = 5
_JOINED_MARK, _SEPARATOR = ord(JOINED), 0xFF  # no UTF-8 holds the second


class Lists(NamedTuple):
    table: Offsets  # (segments, columns, 9)
    # The merged postings, column after column and segment after segment.
    data: Offsets
    headers: Ints


class Asked(NamedTuple):
    """The rest of a `Query`, beside its `Lists`."""

    frequencies: Offsets  # of each column: the live documents that hold it
    counts: Floats  # of each column in the query; 0 where it does not score
    sequence: Ints  # the column of each plain word, in order
    alternatives: Offsets  # from `merging.resolve`
    listed: Ints  # the columns that a document can hold without any one token of it showing that
    inflected: float  # what a document gets for holding a column in another form than was typed
    basis_rows: Ints
    vector: Floats  # empty where there is no projection
    title_rows: Ints  # ascending: the documents whose titles answer the whole query
    title_gains: Floats
    titles_within: Offsets  # from `titles.titles_within`


@inlined
def postings_of(packed: Packed, part: Part, lists: Lists, merged: int) -> Postings:
    return (
        Postings(lists.data, lists.headers, packed.merged_counts, packed.merged_forms, False)
        if merged
        else part.postings
    )


def pack_strings(texts: list[str]) -> bytes:
    """Strings as one argument, which is far quicker to pass than a table. `unpack_strings` reads it."""
    return b"\xff".join(map(str.encode, texts))


@kernel
def unpack_strings(packed: bytes, size: int) -> tuple[Bytes, Ints]:
    data, offsets = np.empty(len(packed), np.uint8), np.zeros(size + 1, np.int32)
    string, filled = 1, 0
    for byte in packed:
        if byte == _SEPARATOR:
            offsets[string], string = filled, string + 1
        else:
            data[filled], filled = byte, filled + 1
    offsets[size] = filled
    return read_only(data), read_only(offsets)


@kernel
def look_up(packed: Packed, strings: bytes, columns: int, spelled: int) -> tuple[Offsets, Offsets]:
    """`Lists.table`, and each column's number of postings.

    `strings` has the columns' terms, and then the typed words of the first `spelled` columns.
    """
    data, offsets = unpack_strings(strings, columns + spelled)
    table, sizes = np.zeros((len(packed.parts), columns, 9), np.int64), np.zeros(columns, np.int64)
    for column in range(columns):
        start, end, is_written = offsets[column], offsets[column + 1], False
        shared = _shared_bytes(data, start, end) if column < spelled else 0
        for at, part in enumerate(packed.parts):
            entry, terms, term_offsets = table[at, column], part.terms, part.term_offsets
            low, high = span_of(part.term_heads, len(term_offsets) - 1, data, start, start + shared if shared else end)
            if shared:
                low = prefix_bound(terms, term_offsets, low, high, 0, data, start, start + shared, False)
                high = prefix_bound(terms, term_offsets, low, high, 0, data, start, start + shared, True)
                entry[PREFIX_LOW], entry[PREFIX_HIGH] = low, high
            term = prefix_bound(terms, term_offsets, low, high, 0, data, start, end, False)
            entry[TERM] = entry[WORD] = entry[JOINED_WORD] = -1
            if term == high or not _equal(terms, term_offsets, term, 0, data, start, end):
                continue
            entry[TERM], entry[START], entry[END] = term, part.offsets[term], part.offsets[term + 1]
            sizes[column] += entry[END] - entry[START]
            if column < spelled:
                _find_spelling(part, entry, data, offsets[columns + column], offsets[columns + column + 1])
                is_written = is_written or (entry[FORMS] != 0 and _is_written(packed, at, entry))
        for at in range(len(packed.parts)):
            table[at, column, FORMS] = (table[at, column, FORMS] or _OTHER_FORMS) if is_written else ANY_FORM
    return table, sizes


@kernel
def _is_written(packed: Packed, at: int, entry: Offsets) -> bool:
    """Whether a live document of this segment has the typed spelling in a searched field."""
    postings, live, posting = packed.parts[at].postings, packed.live[packed.starts[at] :], entry[START]
    if not (packed.shadowed[at] or postings.has_hidden):
        return True
    block = new_block()
    while posting < entry[END]:
        for i in range(read_block(postings, posting, entry[END], block)):
            if postings.forms[block.codes[i]] & entry[FORMS] and live[block.rows[i]]:
                return True
        posting = next_block(posting)
    return False


@leaf
def _equal(table: Bytes, offsets: Ints, index: int, depth: int, data: Bytes, start: int, end: int) -> bool:
    """Whether the string, after `depth` bytes, is data[start:end] and no more."""
    fits = offsets[index + 1] - offsets[index] == depth + end - start
    return bool(fits and compare_piece(table, offsets, index, depth, data, start, end) == 0)


@leaf
def _shared_bytes(data: Bytes, start: int, end: int) -> int:
    """The length of a term's first letters; 0 for a code, or for a term that is too short."""
    letters, size, plain = 0, 0, True
    for at in range(start, end):
        letters += data[at] & 0xC0 != 0x80  # not the rest of a character's bytes
        size += letters <= _SHARED_LETTERS
        plain &= data[at] >= ord("a")
    return size if plain and letters >= _SHARED_LETTERS else 0


@inlined
def _find_spelling(part: Part, entry: Offsets, data: Bytes, start: int, end: int) -> None:
    words, word_offsets = part.words, part.word_offsets
    for at in range(part.form_offsets[entry[TERM]], part.form_offsets[entry[TERM] + 1]):
        word = part.form_words[at]
        joined = int(word < part.joined and words[word_offsets[word]] == _JOINED_MARK)
        if _equal(words, word_offsets, word, joined, data, start, end):
            entry[WORD + joined] = word
            entry[FORMS] |= part.form_bits[word]
