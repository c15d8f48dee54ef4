"""Merging batches, for tail compaction and for rebuilds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from clsi.kernels.compiled import kernel
from clsi_server.arrays import Ints, Mask, Offsets, copy_runs, frozen, numbering, offsets_of
from clsi_server.index.batch import Batch, build_batch
from clsi_server.index.columns import merge_columns
from clsi_server.index.files import release
from clsi_server.index.tables import drop_unused, merge_sorted
from clsi_server.strings import Strings


def merge_batches(batches: Sequence[Batch], *, keep_tombstones: bool, only: Sequence[Mask] | None = None) -> Batch:
    """The latest version of each id, from batches given oldest first. With `only`, of just those rows of each.

    The result is the batch that `build_batch` makes of those documents, whatever batches they came in.
    """
    merge = Merge(batches, keep_tombstones=keep_tombstones, only=only)
    return replace(merge.without_bodies(), bodies=merge.bodies())


class Merge:
    """`merge_batches` in two steps, so that a rebuild can copy the bodies last: they are large and it reads few."""

    def __init__(self, batches: Sequence[Batch], *, keep_tombstones: bool, only: Sequence[Mask] | None = None) -> None:
        self._batches = batches or [build_batch([], [])]
        self._ids, self._new_rows = _latest(self._batches, keep_tombstones, only)

    def without_bodies(self) -> Batch:
        batches, new_rows, size = self._batches, self._new_rows, len(self._ids)
        texts = _Runs([batch.row_offsets for batch in batches], new_rows, size)
        tokens = _Runs([batch.text_offsets[batch.row_offsets] for batch in batches], new_rows, size)
        words, word_maps = _union([batch.words for batch in batches])
        fields, field_maps = _union([batch.fields for batch in batches])
        columns = merge_columns([batch.columns for batch in batches], new_rows, size)
        text_lengths, text_fields = np.empty(texts.offsets[-1], np.int64), np.empty(texts.offsets[-1], np.int32)
        word_ids = np.empty(tokens.offsets[-1], np.int32)
        for part, batch in enumerate(batches):
            starts, lengths, places = texts.moves(part)
            copy_runs(np.diff(batch.text_offsets), starts, lengths, text_lengths, places)
            _copy_renumbered(batch.text_fields, field_maps[part], starts, lengths, places, text_fields)
            _copy_renumbered(batch.tokens, word_maps[part], *tokens.moves(part), word_ids)
            release(batch.tokens)
        if any(rows.min(initial=0) < 0 for rows in new_rows):
            words, fields = drop_unused(words, word_ids), drop_unused(fields, text_fields)
        return Batch(
            ids=self._ids,
            bodies=Strings.of([]),
            columns=columns,
            words=words,
            fields=fields,
            row_offsets=texts.offsets,
            text_fields=frozen(text_fields),
            text_offsets=offsets_of(text_lengths),
            tokens=frozen(word_ids),
        )

    def bodies(self, rows: Offsets | None = None) -> Strings:
        """The bodies of all merged rows, or of the given rows, which must be distinct."""
        rows = np.arange(len(self._ids)) if rows is None else rows
        numbers = np.full(len(self._ids) + 1, -1, np.int32)  # dropped rows, numbered -1, find the spare last entry
        numbers[rows] = np.arange(len(rows))
        sources = [batch.bodies for batch in self._batches]
        runs = _Runs([source.offsets for source in sources], [numbers[new] for new in self._new_rows], len(rows))
        data = np.empty(runs.offsets[-1], np.uint8)
        for part, source in enumerate(sources):
            starts, lengths, places = runs.moves(part)
            copy_runs(source.data, starts, lengths, data, places)
            release(source.data)
        return Strings(data, runs.offsets)


class _Runs:
    """Where the runs that rows own (of bytes, texts or tokens) lie in each batch, and where they go."""

    def __init__(self, sources: list[Offsets], new_rows: list[Ints], size: int) -> None:
        self._sources, self._new_rows = sources, new_rows
        lengths = np.zeros(size + 1, np.int64)  # dropped rows, numbered -1, land on the spare last entry
        for offsets, rows in zip(sources, new_rows, strict=True):
            lengths[rows] = np.diff(offsets)
        self.offsets = offsets_of(lengths[:-1])

    def moves(self, part: int) -> tuple[Offsets, Offsets, Offsets]:
        """The start, the length and the new start of each run that is kept."""
        offsets, rows = self._sources[part], self._new_rows[part]
        kept = np.flatnonzero(rows >= 0)
        starts = offsets[kept].astype(np.int64)
        return starts, offsets[kept + 1] - starts, self.offsets[rows[kept]]


def _latest(batches: Sequence[Batch], keep_tombstones: bool, only: Sequence[Mask] | None) -> tuple[Strings, list[Ints]]:
    """The ids that remain, and for each batch the new number of each of its rows, or -1."""
    ids, places = _union([batch.ids for batch in batches])
    owners, remains = np.zeros(len(ids), np.int32), np.zeros(len(ids), np.bool_)
    for part, batch in enumerate(batches):
        rows = only[part] if only else slice(None)
        owners[places[part][rows]] = part
        remains[places[part][rows]] = keep_tombstones | batch.present()[rows]
    numbers = numbering(remains)
    new_rows = [np.where(owners[held] == part, numbers[held], np.int32(-1)) for part, held in enumerate(places)]
    return ids.take(np.flatnonzero(remains)), new_rows


def _union(tables: list[Strings]) -> tuple[Strings, list[Ints]]:
    """All the strings of sorted tables, and for each table the new index of each of its strings."""
    merged, places = merge_sorted(tables)
    return merged, np.split(places, np.cumsum([len(table) for table in tables[:-1]], dtype=np.int64))


@kernel
def _copy_renumbered(
    source: Ints, numbers: Ints, starts: Offsets, lengths: Offsets, places: Offsets, target: Ints
) -> None:
    for i in range(len(starts)):
        origin, destination = source[starts[i] :], target[places[i] :]
        for at in range(lengths[i]):
            destination[at] = numbers[np.uint32(origin[at])]
