"""A batch: documents split into words, with their ids, bodies and field columns. It depends on no model."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter

import msgspec
import numpy as np

from clsi_server.arrays import Ints, Mask, Offsets, frozen, offsets_of
from clsi_server.index.columns import Columns, build_columns
from clsi_server.index.flatten import MOST_NUMBERS, Leaves, flatten, whole_number
from clsi_server.strings import Strings
from clsi_server.text import NUMBER, Split, split_texts
from clsi_server.text.spans import LONGEST_WORD

_ID_NAMES = {"_id", "id", "objectid"}

# Indexing a row, a value or a distinct word takes about as much memory as indexing this many bytes of prose.
ROW_WEIGHT, VALUE_WEIGHT, _WORD_WEIGHT = 48, 20, 24


@dataclass(frozen=True, eq=False)
class Batch:
    """Rows are in id order. A row holds texts, one for each string and each whole number, and a text holds tokens."""

    ids: Strings
    bodies: Strings  # empty for a tombstone
    columns: Columns
    words: Strings  # sorted
    fields: Strings  # sorted; those that hold texts
    row_offsets: Offsets  # each row's run of texts, which go by field; a field's strings come before its numbers
    text_fields: Ints  # of each text, a place in `fields`
    text_offsets: Offsets  # each text's run of tokens
    tokens: Ints  # the forward list: places in `words`

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def weight(self) -> int:
        """The bytes of prose that would take as much memory to index."""
        entries, words = self.columns.entries, len(self.words) + len(self.columns.names)
        return len(self.bodies.data) + ROW_WEIGHT * len(self) + VALUE_WEIGHT * entries + _WORD_WEIGHT * words

    def present(self) -> Mask:
        """Which rows are documents rather than tombstones."""
        return self.bodies.lengths() > 0

    def joined_words(self) -> int:
        """How many words are extra ones, which take no position in a text. They come first in `words`."""
        return self.words.lower_bound(" ")

    def are_numbers(self, texts: Offsets) -> Mask:
        """Which of these texts are JSON numbers rather than strings."""
        numbers, starts = self.words.starting_with(NUMBER), self.text_offsets[texts]
        if not numbers:
            return np.zeros(len(texts), np.bool_)
        firsts = self.tokens.take(starts, mode="clip")
        found: Mask = (self.text_offsets[texts + 1] > starts) & (firsts >= numbers.start) & (firsts < numbers.stop)
        return found


def build_batch(ids: Sequence[str], bodies: Sequence[bytes | None]) -> Batch:
    """Split documents with distinct ids, all at once: `index.pieces` is for many. A body of None is a tombstone."""
    order = sorted(range(len(ids)), key=ids.__getitem__)
    ids = [ids[at] for at in order]
    leaves = flatten([msgspec.json.decode(body) if (body := bodies[at]) else None for at in order])
    by_field = _texts_by_field(leaves, ids)
    texts = [text for _, field_texts in by_field.values() for text in field_texts]
    rows = np.array([row for field_rows, _ in by_field.values() for row in field_rows], np.int32)
    fields = np.repeat(np.arange(len(by_field), dtype=np.int32), [len(held) for held, _ in by_field.values()])
    by_row = np.argsort(rows, kind="stable")
    split = _split([texts[at] for at in by_row.tolist()])
    return Batch(
        ids=Strings.of(ids),
        bodies=Strings.of_bytes([bodies[at] or b"" for at in order]),
        columns=build_columns(leaves, len(ids)),
        words=split.words,
        fields=Strings.of(list(by_field)),
        row_offsets=offsets_of(np.bincount(rows, minlength=len(ids))),
        text_fields=frozen(fields[by_row]),
        text_offsets=frozen(split.offsets),
        tokens=frozen(split.tokens),
    )


def _split(texts: list[str | int]) -> Split:
    """The words of strings and numbers. A number is one word, which is spelled once however often it comes."""
    split = split_texts([text for text in texts if type(text) is str])
    numbers = [text for text in texts if type(text) is int]
    if not numbers:
        return split
    distinct = list(set(numbers))
    words, places = Strings.of([NUMBER + str(abs(number))[:LONGEST_WORD] for number in distinct]).unique()
    first = split.words.lower_bound(NUMBER)
    place_of = dict(zip(distinct, (places + first).tolist(), strict=True))
    is_string = np.fromiter((type(text) is str for text in texts), np.bool_, len(texts))
    lengths = np.ones(len(texts), np.int64)
    lengths[is_string] = np.diff(split.offsets)
    tokens, of_strings = np.empty(lengths.sum(), np.int32), np.repeat(is_string, lengths)
    tokens[of_strings] = split.tokens + (split.tokens >= first) * np.int32(len(words))
    tokens[~of_strings] = np.fromiter(map(place_of.__getitem__, numbers), np.int32, len(numbers))
    before, after = split.words.take(np.arange(first)), split.words.take(np.arange(first, len(split.words)))
    return Split(Strings.concat([before, words, after]), tokens, offsets_of(lengths))


def _texts_by_field(leaves: Mapping[str, Leaves], ids: Sequence[str]) -> dict[str, tuple[list[int], list[str | int]]]:
    """The rows and texts (strings, then whole numbers) of each field, in order of name, less each document's own id.

    A batch does not know which field gave the id. It is `id` or the like where that holds it, else the first
    field that does, unless the id reads as words: a title that serves as the id should still be searched.
    """
    seen = bytearray(len(ids))
    by_field = {}
    for name in sorted(leaves, key=lambda name: (name.lower() not in _ID_NAMES, name)):
        named = name.lower() in _ID_NAMES
        rows: list[int] = []
        texts: list[str | int] = []
        numbers = []
        for row, value in zip(leaves[name].rows, leaves[name].values, strict=True):
            if type(value) is not str:
                if (number := whole_number(value)) is not None:
                    numbers.append((row, number))
            elif value == ids[row] and (named or not (seen[row] or " " in value or value.isalpha())):
                seen[row] = True
            else:
                rows.append(row)
                texts.append(value)
        if len(numbers) > MOST_NUMBERS:  # So many in one document are a vector or a series, which nobody types.
            counts = Counter(map(itemgetter(0), numbers))
            numbers = [each for each in numbers if counts[each[0]] <= MOST_NUMBERS]
        for row, number in numbers:
            if (named or not seen[row]) and str(number) == ids[row]:
                seen[row] = True
            else:
                rows.append(row)
                texts.append(number)
        if rows:
            by_field[name] = rows, texts
    return dict(sorted(by_field.items()))
