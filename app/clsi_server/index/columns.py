"""The values of every field of a batch, for filters, facets and sorting.

Small fields share a few flat arrays, so a field costs nothing but its values, however many fields there are. They are
stored in the order of rows, and one is sorted into a `Column` only when a search first names it. A large field is
stored as a `Column`, ready to be mapped, unless it is mostly distinct texts: those are costly and seldom asked for,
so they are compressed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain

import numpy as np

from clsi_server.arrays import Ints, Mask, Offsets, evenly, frozen, narrowed, offsets_of
from clsi_server.budget import spend
from clsi_server.index.cells import cells_of
from clsi_server.index.column import NO_INTS, Column
from clsi_server.index.compressed_column import CompressedColumn
from clsi_server.index.counting_sort import run_offsets, stable_order
from clsi_server.index.flatten import Leaves
from clsi_server.index.sort_keys import TEXT
from clsi_server.index.tables import between, merge_sorted
from clsi_server.lazy import lazy
from clsi_server.strings import Strings

# A field with this many entries is large.
_LARGE = 1 << 14
# A large field is compressed if, in a sample of its cells, the distinct texts take more than so many bytes a cell.
_SAMPLED, _MOST_TEXT_BYTES = 4096, 4


@dataclass(frozen=True, eq=False)
class Columns:
    """A field has an entry for each value in each row."""

    size: int
    entries: int  # of all fields
    names: Strings  # of all fields, sorted
    offsets: Ints  # each field's run of entries, which is empty for a large field
    rows: Ints  # of each entry, ascending within a field
    cells: Strings  # of each entry; see index.cells
    ready: dict[str, Column]
    compressed: dict[str, CompressedColumn]

    @lazy
    def _opened(self) -> dict[str, Column]:
        return dict(self.ready)

    def __reduce__(self) -> tuple[type["Columns"], tuple[object, ...]]:
        """Without what was derived, which holds kernels' pointers."""
        ready = {name: replace(each) for name, each in self.ready.items()}
        shared = self.names, self.offsets, self.rows, self.cells
        return Columns, (self.size, self.entries, *shared, ready, self.compressed)

    def get(self, name: str) -> Column | None:
        """One field, or None if no row has it."""
        if (column := self._opened.get(name)) is not None:
            return column
        if name in self.compressed:
            cells, rows = self.compressed[name].inflated()
        elif (field := self.names.index(name)) >= 0:
            first, last = self.offsets[field : field + 2].tolist()
            cells, rows = between(self.cells, first, last), self.rows[first:last]
        else:
            return None
        return self._opened.setdefault(name, Column.of(self.size, cells, rows))

    def has(self, name: str, allowed: Mask) -> bool:
        """Whether an allowed row has the field. This neither inflates nor sorts it."""
        if (large := self.ready.get(name) or self.compressed.get(name)) is not None:
            rows = large.rows
        elif (field := self.names.index(name)) >= 0:
            rows = self.rows[self.offsets[field] : self.offsets[field + 1]]
        else:
            return False
        # In growing steps, since the first few rows nearly always settle it.
        at, step = 0, 64
        while at < (len(rows) or self.size):
            spend(8 * step)
            some = slice(at, at + step)
            found = allowed[rows[some] if len(rows) else some]
            if isinstance(large, Column) and not len(rows):
                found = found & (large.codes[some] < large.count)
            if found.any():
                return True
            at, step = at + step, 4 * step
        return False


def build_columns(flattened: Mapping[str, Leaves], size: int) -> Columns:
    """The columns of `size` rows, from their flattened values."""
    names = sorted(flattened)
    fields = [flattened[name] for name in names]
    counts = [len(field.rows) for field in fields]
    cells = cells_of([field.values for field in fields])
    rows = np.fromiter(chain.from_iterable([field.rows for field in fields]), np.int32, len(cells))
    offsets = np.fromiter(accumulate(counts, initial=0), np.int32, len(counts) + 1)
    if max(counts, default=0) < _LARGE:
        return Columns(size, len(rows), Strings.of(names), frozen(offsets), frozen(rows), cells, {}, {})
    return _assemble(size, Strings.of(names), offsets, rows, cells, np.arange(len(rows), dtype=np.int32))


def merge_columns(parts: Sequence[Columns], new_rows: Sequence[Ints], size: int) -> Columns:
    """Several columns as one. new_rows[i] maps the rows of parts[i] to merged rows, or to -1 to drop them."""
    names, numbers = merge_sorted([part.names for part in parts])
    fields, rows, indices, cells = _entries(parts, new_rows, numbers)
    if rows.min(initial=0) < 0:
        kept = rows >= 0
        fields, rows, indices = fields[kept], rows[kept], indices[kept]
    order = stable_order(rows, size)
    order = order.take(stable_order(fields.take(order), len(names)))
    offsets = run_offsets(fields, len(names))
    if len(used := np.flatnonzero(offsets[1:] > offsets[:-1])) < len(names):
        names, offsets = names.take(used), np.append(offsets[used], offsets[-1])
    return _assemble(size, names, offsets, rows.take(order), cells, indices.take(order))


def _entries(parts: Sequence[Columns], new_rows: Sequence[Ints], numbers: Ints) -> tuple[Ints, Ints, Ints, Strings]:
    """Each entry's field, new row and index in a table of cells; and that table. `numbers` renumbers the fields."""
    fields, rows, indices, tables = [NO_INTS], [NO_INTS], [NO_INTS], []
    start = 0

    def add(own_fields: Ints, own_rows: Ints, cells: Strings, codes: Ints | None = None) -> None:
        nonlocal start
        fields.append(own_fields)
        rows.append(own_rows)
        indices.append(np.arange(start, start + len(cells), dtype=np.int32) if codes is None else codes + start)
        tables.append(cells)
        start += len(cells)

    for part, moved in zip(parts, new_rows, strict=True):
        own, numbers = numbers[: len(part.names)], numbers[len(part.names) :]
        add(own.repeat(part.offsets[1:] - part.offsets[:-1]), moved.take(part.rows), part.cells)
        for name, column in part.ready.items():
            held, codes = column.entries()
            add(own[part.names.index(name)].repeat(len(held)), moved.take(held), column.cells, codes)
        for name, compressed in part.compressed.items():
            cells, held = compressed.inflated()
            add(own[part.names.index(name)].repeat(len(held)), moved.take(held), cells)
    return np.concatenate(fields), np.concatenate(rows), np.concatenate(indices), Strings.concat(tables)


def _assemble(size: int, names: Strings, offsets: Ints | Offsets, rows: Ints, cells: Strings, indices: Ints) -> Columns:
    """Set the large fields apart. Entry i has the cell indices[i]."""
    ready, compressed = {}, {}
    counts, entries = offsets[1:] - offsets[:-1], len(rows)
    for field in np.flatnonzero(counts >= _LARGE).tolist():
        run = slice(*offsets[field : field + 2])
        own = cells.take(indices[run])
        if _is_costly(own):
            compressed[names[field]] = CompressedColumn.of(size, own, rows[run])
        else:
            ready[names[field]] = Column.of(size, own, rows[run].copy())
    if ready or compressed:
        small = counts < _LARGE
        kept = small.repeat(counts)
        offsets, rows, indices = offsets_of(counts * small), rows[kept], indices[kept]
    return Columns(size, entries, names, narrowed(offsets), frozen(rows), cells.take(indices), ready, compressed)


def _is_costly(cells: Strings) -> bool:
    """Numbers and dates never are: however many there are, they are there to be filtered and sorted by."""
    sample = set(cells.take(evenly(len(cells), _SAMPLED)).pieces())
    texts = [cell for cell in sample if cell.startswith(TEXT) and not (cell[1:5].isdigit() and cell[5:6] == b"-")]
    return sum(map(len, texts)) > _MOST_TEXT_BYTES * _SAMPLED
