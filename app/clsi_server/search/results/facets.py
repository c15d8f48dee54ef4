"""Counting the values of fields among a search's matches."""

from collections.abc import Sequence
from typing import Any, cast

import msgspec
import numpy as np

from clsi_server.arrays import Ints
from clsi_server.budget import add_to_answer, spend
from clsi_server.index import sort_keys
from clsi_server.index.batch import Batch
from clsi_server.index.column import Column, Tally
from clsi_server.index.snapshot import Snapshot
from clsi_server.responses import Facet, FacetValue
from clsi_server.search.filter.fields import common_ranks, cut_texts, lowest_by_group
from clsi_server.search.results.collation import collated, needs_collating

_Counted = tuple[Batch, Column, Tally]


def count_facets(snapshot: Snapshot, rows: Ints, fields: Sequence[str], limit: int) -> dict[str, Facet]:
    """For each field: its `limit` commonest values among the rows, ties in sort order, and its range of numbers."""
    spend(len(rows))
    language = snapshot.model.lexicon.analyser.language
    parts = [(segment.batch, local) for segment, local, _ in snapshot.by_segment(rows)]
    facets = {}
    for name in dict.fromkeys(fields):
        spend(30_000 * len(parts))
        columns = [(batch, batch.columns.get(name), local) for batch, local in parts]
        counted = [(batch, column, column.tally(local)) for batch, column, local in columns if column is not None]
        facets[name] = _facet(name, counted, limit, language) if counted else Facet([], False)
    return facets


def _facet(name: str, counted: list[_Counted], limit: int, language: str) -> Facet:
    ranks, counts, indices = _totals(counted)
    if needs_collating([column for _, column, _ in counted], language):
        ranks = _collated_ranks(counted, language)[indices]
    spend(30 * len(ranks) + 300 * min(limit, len(ranks)))
    # One number that orders by count, descending, and then by rank.
    standing = ranks - (counts.astype(np.int64) << 32)
    top = np.argpartition(standing, limit)[:limit] if len(standing) > limit else np.arange(len(standing))
    top = top[np.argsort(standing[top])]
    values = _values(name, counted, indices[top])
    # Encoded here, a facet at a time: a hundred long lists in one call would hold the GIL for too long.
    encoded = msgspec.json.encode(list(map(FacetValue, values, counts[top].tolist())))
    add_to_answer(len(encoded))
    return Facet(cast(list[FacetValue], msgspec.Raw(encoded)), len(standing) > limit, **_range(counted))


def _totals(counted: list[_Counted]) -> tuple[Ints, Ints, Ints]:
    """Each distinct value's rank, its count, and its first index in the concatenated tallies."""
    if len(counted) == 1:
        tally = counted[0][2]
        return tally.codes, tally.counts, np.arange(len(tally.codes), dtype=np.int32)
    ranks = np.concatenate(common_ranks([(column, tally.codes) for _, column, tally in counted]))
    counts = np.concatenate([tally.counts for _, _, tally in counted])
    indices = np.arange(len(ranks), dtype=np.int32)
    firsts = lowest_by_group(ranks, indices)
    spend(20 * len(ranks))
    totals = np.bincount(firsts[ranks], counts).astype(np.int32)
    indices = np.flatnonzero(totals).astype(np.int32)
    return ranks[indices], totals[indices], indices


def _collated_ranks(counted: list[_Counted], language: str) -> Ints:
    """The rank in the language's order of each value of the concatenated tallies."""
    parts = [(collated(column, language), tally) for _, column, tally in counted]
    return np.concatenate(common_ranks([(each.column, each.recode(tally.codes, tally.spelt)) for each, tally in parts]))


def _values(name: str, counted: list[_Counted], indices: Ints) -> list[Any]:
    """The values at these indices of the concatenated tallies, each as the first matching document wrote it."""
    values = np.empty(len(indices), object)
    for batch, column, tally in counted:
        shown = (indices >= 0) & (indices < len(tally.codes))
        chosen, indices = indices[shown], indices - len(tally.codes)
        if not len(chosen):
            continue
        decoded = column.decoded(tally.codes[chosen], tally.spelt[chosen])
        cut = [at for at, value in enumerate(decoded) if value is None]
        if cut:
            bodies = map(batch.bodies.view, set(tally.rows[chosen[cut]].tolist()))
            texts = {sort_keys.encode(text)[0]: text for body in bodies for text in cut_texts(body, name)}
            for at in cut:
                decoded[at] = texts[column.key(tally.codes[chosen[at]])]
        values[shown] = np.array(decoded, object)
    return list(values)


def _range(counted: list[_Counted]) -> dict[str, Any]:
    ends = []
    for _, column, tally in counted:
        if len(numbers := tally.codes[column.are_numbers(tally.codes)]):
            ends += [column.key(code) for code in (numbers.min(), numbers.max())]
    return {"min": sort_keys.decode(min(ends), b""), "max": sort_keys.decode(max(ends), b"")} if ends else {}
