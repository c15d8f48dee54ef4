"""Merging batches, for tail compaction and for rebuilds."""

from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial
from operator import call

import numpy as np

from clsi.parallel import SERIAL, spread
from clsi_server.arrays import Bytes, Ints, Mask, Offsets, copy_runs, frozen, narrowed, numbering, offsets_of
from clsi_server.index.batch import Batch, build_batch
from clsi_server.index.bodies import NO_DICTIONARY, Bodies, choose_dictionary
from clsi_server.index.columns import build_columns, merge_columns
from clsi_server.index.forward import PADDING, Forward, choose_codes, count_uses, encode, forward_of
from clsi_server.index.tables import merge_sorted
from clsi_server.strings import Strings

_BODY_BYTES_A_TASK = 4 << 20

# A batch, the rows of it that are kept, and their new numbers.
_Moved = tuple[Batch, Ints, Ints]
# The new numbers of some rows, and their bytes with their offsets.
_Piece = tuple[Ints, Bytes, Ints | Offsets]


def merge_batches(
    batches: Sequence[Batch],
    *,
    keep_tombstones: bool,
    only: Sequence[Mask] | None = None,
    compressed: bool = False,
    with_columns: bool = True,
    executor: Executor | None = SERIAL,
) -> Batch:
    """The latest version of each id, from batches given oldest first. With `only`, of just those rows of each.

    The result is the batch that `build_batch` makes of those documents, whatever batches they came in.
    """
    batches = batches or [build_batch([], [])]
    ids, new_rows = latest([each.ids for each in batches], [keep_tombstones | each.present() for each in batches], only)
    kept = [np.flatnonzero(rows >= 0).astype(np.int32) for rows in new_rows]
    moves = [(batch, rows, new[rows]) for batch, rows, new in zip(batches, kept, new_rows, strict=True)]
    dictionary = choose_dictionary([(batch.bodies, rows) for batch, rows, _ in moves]) if compressed else NO_DICTIONARY
    columns = partial(merge_columns, [batch.columns for batch in batches], new_rows, len(ids))
    tasks = [
        partial(_merged_forward, moves, len(ids)),
        columns if with_columns else partial(build_columns, {}, len(ids)),
        *(partial(_bodies, each, dictionary) for move in moves for each in _in_pieces(move)),
    ]
    (words, fields, forward), merged_columns, *pieces = spread(call, [(task,) for task in tasks], executor)
    sizes = np.empty(len(ids), np.int32)
    for batch, rows, new in moves:
        sizes[new] = batch.bodies.sizes[rows]
    data, offsets = _interleaved(pieces, len(ids), 0)
    bodies = Bodies(Strings(data, narrowed(offsets)), frozen(sizes), dictionary)
    return Batch(ids, bodies, merged_columns, words, fields, forward)


def latest(ids: list[Strings], kept: Sequence[Mask], only: Sequence[Mask] | None = None) -> tuple[Strings, list[Ints]]:
    """The ids whose latest rows are `kept`, and for each table the new number of each of its rows, or -1."""
    merged, places = union(ids)
    owners, remains = np.zeros(len(merged), np.int32), np.zeros(len(merged), np.bool_)
    for part, held in enumerate(places):
        rows = only[part] if only else slice(None)
        owners[held[rows]], remains[held[rows]] = part, kept[part][rows]
    numbers = numbering(remains)
    new_rows = [np.where(owners[held] == part, numbers[held], np.int32(-1)) for part, held in enumerate(places)]
    return merged if remains.all() else merged.take(np.flatnonzero(remains)), new_rows


def union(tables: list[Strings]) -> tuple[Strings, list[Ints]]:
    """All the strings of sorted tables, and for each table the new index of each of its strings."""
    if len(tables) == 1:
        return tables[0], [np.arange(len(tables[0]), dtype=np.int32)]
    merged, places = merge_sorted(tables)
    return merged, np.split(places, np.cumsum([len(table) for table in tables[:-1]], dtype=np.int64))


def _in_pieces(move: _Moved) -> list[_Moved]:
    batch, rows, new = move
    if batch.bodies.sizes.sum() <= _BODY_BYTES_A_TASK:
        return [move]
    cuts = np.flatnonzero(np.diff(batch.bodies.sizes[rows].cumsum() // _BODY_BYTES_A_TASK)) + 1
    return [(batch, *each) for each in zip(np.split(rows, cuts), np.split(new, cuts), strict=True)]


def _bodies(move: _Moved, dictionary: Bytes) -> _Piece:
    batch, rows, new = move
    stored = batch.bodies.take(rows, dictionary)
    return new, stored.data, stored.offsets


def _merged_forward(moves: list[_Moved], size: int) -> tuple[Strings, Strings, Forward]:
    """The words and fields that the kept rows use, and their forward list. Codes go by use, so it is read twice."""
    words, word_maps = union([batch.words for batch, _, _ in moves])
    fields, field_maps = union([batch.fields for batch, _, _ in moves])
    uses, has_texts = np.zeros(len(words), np.float32), np.zeros(len(fields), np.bool_)
    for (batch, rows, _), word_map, field_map in zip(moves, word_maps, field_maps, strict=True):
        own = np.zeros(len(batch.words), np.float32)
        for _, texts in batch.forward.chunks(rows):
            count_uses(texts.tokens, own)
            has_texts[field_map[texts.text_fields]] = True
        uses[word_map] += own
    if not (used := uses > 0).all():
        words, uses, numbers = words.take(np.flatnonzero(used)), uses[used], numbering(used)
        word_maps = [numbers[each] for each in word_maps]
    common, codes = choose_codes(uses, words.lower_bound(" "))
    pieces: list[_Piece] = []
    heads, field_numbers = np.empty(size, np.int32), numbering(has_texts)
    for (batch, rows, new), word_map, field_map in zip(moves, word_maps, field_maps, strict=True):
        heads[new], own_fields, done = batch.forward.heads(rows), field_numbers[field_map], 0
        own_codes = codes[word_map] if len(codes) else codes
        for some, texts in batch.forward.chunks(rows):
            data, offsets = encode(texts._replace(text_fields=frozen(own_fields[texts.text_fields])), own_codes)
            pieces.append((new[done : done + len(some)], data, offsets[:, 0]))
            done += len(some)
    data, starts = _interleaved(pieces, size, PADDING)
    forward = forward_of(data, np.stack([starts, offsets_of(heads)], axis=1), common)
    return words, fields.take(np.flatnonzero(has_texts)), forward


def _interleaved(pieces: list[_Piece], size: int, padding: int) -> tuple[Bytes, Offsets]:
    """The pieces' runs in the order of their new numbers. The list is emptied as they are copied."""
    lengths = np.empty(size, np.int64)
    for new, _, offsets in pieces:
        lengths[new] = offsets[1:] - offsets[:-1]
    starts = offsets_of(lengths)
    merged = np.empty(starts[-1] + padding, np.uint8)
    merged[starts[-1] :] = 0
    while pieces:
        new, data, offsets = pieces.pop()
        copy_runs(data, offsets[:-1].astype(np.int64), lengths[new], merged, starts[new])
    return merged, starts
