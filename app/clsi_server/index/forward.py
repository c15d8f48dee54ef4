"""The forward list: each row's words in order, in under two bytes a word.

A row is a run of heads, one byte for each token and for each text's start, and then the tails of those that have one.
The commonest words are a head alone. With heads apart from tails, no step of decoding waits for the one before it,
and a phrase can be sought among 64 heads at once.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from clsi.kernels.compiled import inlined, kernel, leaf
from clsi.kernels.ordering import top
from clsi.kernels.primitives import bisect, load_word, prefetch, read_only, store_word, wide
from clsi_server.arrays import Bytes, Floats, Ints, Offsets, frozen, narrowed

# A head below TAILED is a common word's place. These start the other kinds: such a place with a tail, a plain word's
# id, a text's field, and an extra word's id. The last head of each of the last three has a tail of four bytes.
TAILED, _PLAIN, _TEXT, EXTRA = 184, 232, 247, 249
_COMMON = TAILED + 256 * (_PLAIN - TAILED)
# So that loads of a word, or of 64 heads and the few after them, stay inside the array.
PADDING = 72
_CHUNK = 1 << 17

_WIDTHS = np.repeat(np.array([0, 1, 2, 4, 1, 4, 2, 4], np.uint8), [TAILED, _PLAIN - TAILED, 14, 1, 1, 1, 6, 1])
_MASKS = (1 << 8 * _WIDTHS.astype(np.int64)) - 1
_BASES = np.concatenate(
    [np.arange(TAILED), np.arange(TAILED, _COMMON, 256), np.arange(14) << 16, [0, 0, 0], np.arange(6) << 16, [0]]
)


class Texts(NamedTuple):
    """Some rows, unpacked. A row holds texts, one for each string and each whole number, and a text holds tokens."""

    row_offsets: Offsets  # each row's run of texts, which go by field; a field's strings come before its numbers
    text_fields: Ints  # of each text, a place in the batch's fields
    text_offsets: Offsets  # each text's run of tokens
    tokens: Ints  # places in the batch's words


class Forward(NamedTuple):
    data: Bytes
    offsets: Ints  # (rows + 1, 2): where each row starts in `data`, and how many heads come before it
    common: Ints  # the words of one byte, ascending, and then those of two

    def heads(self, rows: Ints) -> Ints:
        """Each row's number of tokens and texts."""
        return np.asarray(self.offsets[rows + 1, 1] - self.offsets[rows, 1])

    def take(self, rows: Ints | Offsets | Sequence[int]) -> Texts:
        return unpack(self, np.array(rows, np.int32))

    def chunks(self, rows: Ints) -> Iterator[tuple[Ints, Texts]]:
        """The rows in order, a few hundred kilobytes at a time."""
        if self.offsets[-1, 1] <= _CHUNK:
            yield rows, self.take(rows)
            return
        chunk = self.heads(rows).cumsum() // _CHUNK
        for some in np.split(rows, np.flatnonzero(np.diff(chunk)) + 1):
            yield some, self.take(some)


def pack(texts: Texts, words: int, first_plain: int) -> Forward:
    uses = np.zeros(words, np.float32)
    count_uses(texts.tokens, uses)
    common, codes = choose_codes(uses, first_plain)
    return forward_of(*encode(texts, codes), common)


def forward_of(data: Bytes, offsets: Offsets, common: Ints) -> Forward:
    narrowed(offsets[-1:, 0])
    return Forward(frozen(data), frozen(offsets.astype(np.int32)), frozen(common))


@kernel
def count_uses(tokens: Ints, uses: Floats) -> None:
    for word in tokens:
        uses[np.uint32(word)] += 1


@kernel
def choose_codes(uses: Floats, first_plain: int) -> tuple[Ints, Offsets]:
    """`Forward.common`, and each word's code: its head, with its tail above it."""
    size = len(uses) - first_plain
    widths, codes = np.full(len(uses), 2, np.uint8), np.empty(len(uses), np.int64)
    for place, word in enumerate(top(np.arange(size, dtype=np.int32), uses[first_plain:], min(size, _COMMON))):
        widths[first_plain + word] = place >= TAILED
    common, following = np.empty(min(size, _COMMON), np.int32), np.array([0, TAILED])
    for word, width in enumerate(widths):
        place = following[width] if width < 2 else -1
        codes[word] = _code(word, place, first_plain)
        if width < 2:
            common[place], following[width] = word, place + 1
    return common, codes


@leaf
def _code(word: int, place: int, first_plain: int) -> int:
    """`place` is among the common words, or -1."""
    if place >= 0:
        return place if place < TAILED else (TAILED + (place - TAILED >> 8)) | (place - TAILED & 255) << 8
    first, last = (EXTRA, 255) if word < first_plain else (_PLAIN, _TEXT - 1)
    return (first + (word >> 16)) | (word & 0xFFFF) << 8 if first + (word >> 16) < last else last | word << 8


@leaf
def head_of(forward: Forward, word: int, first_plain: int) -> int:
    common, place = forward.common, -1
    for low, high in ((0, min(TAILED, len(common))), (TAILED, len(common))):
        at = bisect(common, low, high, word)
        place = at if at < high and common[at] == word else place
    return _code(word, place, first_plain) & 255


@kernel
def encode(texts: Texts, codes: Offsets) -> tuple[Bytes, Offsets]:
    """`Forward.data` and `Forward.offsets` of these rows."""
    row_offsets, text_fields, text_offsets, tokens = texts
    data = np.empty(5 * (len(tokens) + len(text_fields)) + PADDING, np.uint8)
    offsets, tail = np.zeros((len(row_offsets), 2), np.int64), 0
    for row in range(len(row_offsets) - 1):
        first, end = row_offsets[row], row_offsets[row + 1]
        heads = end - first + text_offsets[end] - text_offsets[first]
        head, tail = tail, tail + heads
        for text in range(first, end):
            field = wide(text_fields[text])
            code = (_TEXT + (field > 255)) | field << 8
            for at in range(text_offsets[text], text_offsets[text + 1] + 1):
                data[np.uint64(head)] = code & 255
                store_word(data, tail, code >> 8)
                head, tail = head + 1, tail + _WIDTHS[code & 255]
                code = codes[np.uint32(tokens[np.uint64(at)])] if at < text_offsets[text + 1] else 0
        offsets[row + 1, 0], offsets[row + 1, 1] = tail, offsets[row, 1] + heads
    data[tail : tail + PADDING] = 0
    return data[: tail + PADDING].copy(), offsets


@leaf
def heads_of(forward: Forward, row: int) -> int:
    return int(forward.offsets[np.uint64(row + 1), 1] - forward.offsets[np.uint64(row), 1])


@leaf
def prefetch_row(forward: Forward, row: int) -> None:
    start, end = forward.offsets[np.uint64(row), 0], forward.offsets[np.uint64(row + 1), 0]
    prefetch(forward.data, start, min(end - start, 256) + 63)


@inlined
def room_for(heads: int, rows: int) -> Texts:
    """For `read_row` to fill. The tokens have room for a vector load past their end."""
    row_offsets, text_offsets = np.empty(rows + 1, np.int64), np.empty(heads + 1, np.int64)
    row_offsets[0] = text_offsets[0] = 0
    return Texts(row_offsets, np.empty(heads, np.int32), text_offsets, np.empty(heads + PADDING, np.int32))


@leaf
def read_row(forward: Forward, row: int, texts: Texts, text: int) -> int:
    """Unpack a row into `texts`, from this text on. Returns the number of the text after its last."""
    data, offsets, common = forward
    _, text_fields, text_offsets, tokens = texts
    start, filled = wide(offsets[np.uint64(row), 0]), np.uint64(text_offsets[text])
    tail = start + heads_of(forward, row)
    for at in range(np.uint64(start), np.uint64(tail)):
        head = data[at]
        number = _BASES[head] + (load_word(data, tail) & _MASKS[head])
        tail += _WIDTHS[head]
        if _TEXT <= head < EXTRA:
            text_fields[text], text_offsets[text], text = number, filled, text + 1
        else:
            # Both are loaded, so that there is no branch to mispredict.
            word = common[np.uint64(number * (head < _PLAIN))] if len(common) else 0
            tokens[filled] = number + (word - number) * (head < _PLAIN)
            filled += np.uint64(1)
    text_offsets[text] = filled
    return text


@kernel
def unpack(forward: Forward, rows: Ints) -> Texts:
    heads, text = 0, 0
    for row in rows:
        heads += heads_of(forward, row)
    texts = room_for(heads, len(rows))
    for i, row in enumerate(rows):
        text = texts.row_offsets[i + 1] = read_row(forward, wide(row), texts, text)
    tokens = texts.tokens[: texts.text_offsets[text]]
    kept = read_only(texts.text_fields[:text]), read_only(texts.text_offsets[: text + 1]), read_only(tokens)
    return Texts(read_only(texts.row_offsets), *kept)
