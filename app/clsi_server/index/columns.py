"""The values of every field of a batch, arranged for filters, facets and sorting.

All fields share a few flat arrays, so a field costs nothing but its values, however many fields there are.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from clsi_server.arrays import Ints, Offsets, frozen, offsets_of
from clsi_server.budget import spend
from clsi_server.index.column import Column
from clsi_server.index.counting_sort import stable_order
from clsi_server.index.flatten import Leaves
from clsi_server.index.sort_keys import encode
from clsi_server.index.tables import drop_unused, merge_sorted
from clsi_server.lazy import lazy
from clsi_server.strings import Strings


@dataclass(frozen=True, eq=False)
class Columns:
    """Fields hold values, and values hold entries: one for each row that has the value, in each of its spellings."""

    size: int
    names: Strings  # sorted
    keys: Strings  # sorted; see index.sort_keys
    spellings: Strings
    field_offsets: Offsets  # each field's run of values
    values: Ints  # indices into `keys`, ascending within a field
    value_offsets: Offsets  # each value's run of entries
    rows: Ints  # of each entry
    spelt: Ints  # each entry's index in `spellings`

    @lazy
    def _opened(self) -> dict[str, Column]:
        return {}

    def get(self, name: str) -> Column | None:
        """One field, or None if no row has it."""
        column = self._opened.get(name)
        if column is None and (field := self.names.index(name)) >= 0:
            first, last = self.field_offsets[field : field + 2]
            spend(2 * int(last - first))
            offsets = self.value_offsets[first : last + 1]
            entries = slice(offsets[0], offsets[-1])
            column = self._opened[name] = Column(
                self.size,
                self.keys,
                self.spellings,
                self.values[first:last],
                frozen(offsets - offsets[0]),
                self.rows[entries],
                self.spelt[entries],
            )
        return column

    def entry_fields(self) -> Ints:
        """Each entry's field, as an index into `names`."""
        return np.repeat(np.arange(len(self.names), dtype=np.int32), np.diff(self.value_offsets[self.field_offsets]))


def build_columns(flattened: Mapping[str, Leaves], size: int) -> Columns:
    """The columns of `size` rows, from their flattened values."""
    names = sorted(flattened)
    fields = [flattened[name] for name in names]
    encoded = list(chain.from_iterable(map(encode, chain.from_iterable(field.values for field in fields))))
    rows = np.fromiter(chain.from_iterable(field.rows for field in fields), np.int32, len(encoded) // 2)
    numbers = np.repeat(np.arange(len(names), dtype=np.int32), [len(field.rows) for field in fields])
    keys, spellings = Strings.of_bytes(encoded[::2]).unique(), Strings.of_bytes(encoded[1::2]).unique()
    return _assemble(size, rows, (Strings.of(names), numbers), keys, spellings)


def merge_columns(parts: Sequence[Columns], new_rows: Sequence[Ints], size: int) -> Columns:
    """Several columns as one. new_rows[i] maps the rows of parts[i] to merged rows, or to -1 to drop them."""
    moved = [mapping[part.rows] for part, mapping in zip(parts, new_rows, strict=True)]
    rows = np.concatenate([np.empty(0, np.int32), *moved])
    kept = slice(None) if rows.min(initial=0) >= 0 else np.flatnonzero(rows >= 0)
    names = _merge_tables([(part.names, part.entry_fields()) for part in parts], kept)
    keys = _merge_tables([(part.keys, np.repeat(part.values, np.diff(part.value_offsets))) for part in parts], kept)
    spellings = _merge_tables([(part.spellings, part.spelt) for part in parts], kept)
    return _assemble(size, rows[kept], names, keys, spellings)


# A sorted table of distinct strings, and each entry's index in it.
_Coded = tuple[Strings, Ints]


def _merge_tables(parts: list[_Coded], kept: slice | Offsets) -> _Coded:
    """One table of the strings that the kept entries use."""
    starts = offsets_of(np.array([len(table) for table, _ in parts], np.int64)).tolist()
    shifted = [indices + start for (_, indices), start in zip(parts, starts, strict=False)]
    table, merged = merge_sorted([table for table, _ in parts])
    indices = merged[np.concatenate([np.empty(0, np.int32), *shifted])[kept]]
    return drop_unused(table, indices), indices


def _assemble(size: int, rows: Ints, named: _Coded, keyed: _Coded, spelt: _Coded) -> Columns:
    """Order entries by field and key. Drops repeats, provided that each row's entries for a field are adjacent."""
    (names, fields), (keys, values), (spellings, spelling_ids) = named, keyed, spelt
    order = stable_order(values, len(keys))
    order = order[stable_order(fields[order], len(names))]
    fields, values, rows = fields[order], values[order], rows[order]
    opens = np.ones(len(order), np.bool_)
    opens[1:] = (values[1:] != values[:-1]) | (fields[1:] != fields[:-1])
    kept = opens.copy()
    spelling_ids = spelling_ids[order]
    kept[1:] |= (rows[1:] != rows[:-1]) | (spelling_ids[1:] != spelling_ids[:-1])
    return Columns(
        size,
        names,
        keys,
        spellings,
        offsets_of(np.bincount(fields[opens], minlength=len(names))),
        frozen(values[opens]),
        frozen(np.flatnonzero(np.append(opens[kept], True))),
        frozen(rows[kept]),
        frozen(spelling_ids[kept]),
    )
