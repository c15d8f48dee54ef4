"""A batch: documents split into words, with their ids, bodies and field columns. It depends on no model."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import itemgetter

import msgspec
import numpy as np

from clsi_server.arrays import Ints, Mask, frozen, offsets_of
from clsi_server.budget import spend
from clsi_server.index.bodies import Bodies
from clsi_server.index.columns import Columns, build_columns
from clsi_server.index.flatten import MOST_NUMBERS, Leaves, flatten, whole_number
from clsi_server.index.forward import Forward, Texts, pack
from clsi_server.lazy import lazy
from clsi_server.strings import Strings
from clsi_server.text import NUMBER, split_texts

ID_NAMES = {"_id", "id", "objectid"}

# Indexing a row, a value or a distinct word takes about as much memory as indexing this many bytes of prose.
ROW_WEIGHT, VALUE_WEIGHT, _WORD_WEIGHT = 48, 20, 24


@dataclass(frozen=True, eq=False)
class Batch:
    """Rows are in id order."""

    ids: Strings
    bodies: Bodies
    columns: Columns
    words: Strings  # sorted
    fields: Strings  # sorted; those that hold texts
    forward: Forward

    def __len__(self) -> int:
        return len(self.ids)

    @lazy
    def weight(self) -> int:
        """The bytes of prose that would take as much memory to index."""
        entries, words = self.columns.entries, len(self.words) + len(self.columns.names)
        return int(self.bodies.sizes.sum()) + ROW_WEIGHT * len(self) + VALUE_WEIGHT * entries + _WORD_WEIGHT * words

    def present(self) -> Mask:
        """Which rows are documents rather than tombstones."""
        return self.bodies.sizes > 0

    def rows(self) -> Ints:
        return np.arange(len(self), dtype=np.int32)

    @lazy
    def joined(self) -> int:
        """How many words are extra ones, which take no position in a text. They come first in `words`."""
        return self.words.lower_bound(" ")

    @lazy
    def have_strings(self) -> Mask:
        """Which of `fields` hold any string."""
        spend(10 * int(self.forward.offsets[-1, 1]))
        found = np.zeros(len(self.fields), np.bool_)
        for _, texts in self.forward.chunks(self.rows()):
            found[texts.text_fields[~self.are_numbers(texts)]] = True
        return frozen(found)

    def are_numbers(self, texts: Texts) -> Mask:
        """Which of these texts are JSON numbers rather than strings."""
        numbers, starts = self.words.starting_with(NUMBER), texts.text_offsets[:-1]
        if not (numbers and len(texts.tokens)):
            return np.zeros(len(starts), np.bool_)
        firsts = texts.tokens.take(starts, mode="clip")
        found: Mask = (texts.text_offsets[1:] > starts) & (firsts >= numbers.start) & (firsts < numbers.stop)
        return found


def build_batch(ids: Sequence[str], bodies: Sequence[bytes | None]) -> Batch:
    """Split documents with distinct ids, all at once: `index.pieces` is for many. A body of None is a tombstone."""
    order = sorted(range(len(ids)), key=ids.__getitem__)
    ids, sent = [ids[at] for at in order], [bodies[at] or b"" for at in order]
    leaves = flatten([msgspec.json.decode(body) if body else None for body in sent])
    texts = _split(_texts_by_field(leaves, ids), len(ids))
    return Batch(Strings.of(ids), Bodies.of(Strings.of_bytes(sent)), build_columns(leaves, len(ids)), *texts)


def _split(by_field: dict[str, tuple[list[int], list[str | int]]], size: int) -> tuple[Strings, Strings, Forward]:
    """The words, fields and forward list of `size` rows."""
    texts = list(chain.from_iterable(field_texts for _, field_texts in by_field.values()))
    rows = np.fromiter(chain.from_iterable(held for held, _ in by_field.values()), np.int32, len(texts))
    fields = np.arange(len(by_field), dtype=np.int32).repeat([len(held) for held, _ in by_field.values()])
    by_row = rows.argsort(kind="stable")
    split = split_texts([texts[at] for at in by_row.tolist()])
    row_offsets = offsets_of(np.bincount(rows, minlength=size))
    unpacked = Texts(row_offsets, frozen(fields[by_row]), frozen(split.offsets), frozen(split.tokens))
    return split.words, Strings.of(list(by_field)), pack(unpacked, len(split.words), split.words.lower_bound(" "))


def _texts_by_field(leaves: Mapping[str, Leaves], ids: Sequence[str]) -> dict[str, tuple[list[int], list[str | int]]]:
    """The rows and texts (strings, then whole numbers) of each field, in order of name, less each document's own id.

    A batch does not know which field gave the id. It is `id` or the like where that holds it, else the first
    field that does, unless the id reads as words: a title that serves as the id should still be searched.
    """
    seen = bytearray(len(ids))
    by_field = {}
    for name in sorted(leaves, key=lambda name: (name.lower() not in ID_NAMES, name)):
        named = name.lower() in ID_NAMES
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
        # So many in one document are a vector or a series, which nobody types.
        if len(numbers) > MOST_NUMBERS and len(set(leaves[name].rows)) < len(leaves[name].rows):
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
