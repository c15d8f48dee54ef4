"""Counting the values of fields among a search's matches."""

from collections.abc import Sequence
from typing import Any, cast

import msgspec
import numpy as np

from clsi_server.arrays import Ints, frozen
from clsi_server.budget import add_to_answer, spend
from clsi_server.index import sort_keys
from clsi_server.index.snapshot import Snapshot
from clsi_server.responses import Facet, FacetValue
from clsi_server.search.filter.fields import Field, cut_texts, field_of
from clsi_server.search.results.collation import collated
from clsi_server.search.results.tally import CODE, COUNT, ROW, SEGMENT, as_json, tally


def count_facets(snapshot: Snapshot, rows: Ints, fields: Sequence[str], limit: int) -> dict[str, Facet]:
    """For each field: its `limit` commonest values among the rows, ties in sort order, and its range of numbers."""
    rows = frozen(rows)
    return {name: _facet(snapshot, rows, name, limit) for name in dict.fromkeys(fields)}


def _facet(snapshot: Snapshot, rows: Ints, name: str, limit: int) -> Facet:
    if not len(rows) or (field := field_of(snapshot, name)) is None:
        return Facet([], False)
    packed, ordered, labelled = field.packed, collated(field), field.labelled
    spend(field.reading_time(len(rows), len(rows)) + 100 * min(limit, field.values))
    lines, shown, count = tally(packed, ordered, rows, limit)
    # Encoded here, a facet at a time: a hundred long lists in one call would hold the GIL for too long.
    if labelled is not None:
        encoded = as_json(labelled, lines, shown).tobytes()
    else:
        values = _values(snapshot, field, name, lines[:shown])
        encoded = msgspec.json.encode(list(map(FacetValue, values, lines[:shown, COUNT].tolist())))
    add_to_answer(len(encoded))
    ends = [sort_keys.number_of(field.columns[line[SEGMENT]].key(line[CODE])) for line in lines[shown:].tolist()]
    return Facet(cast(list[FacetValue], msgspec.Raw(encoded)), count > limit, *ends)


def _values(snapshot: Snapshot, field: Field, name: str, lines: Ints) -> list[Any]:
    """The value of each line of a tally, as the first matching document wrote it."""
    values = np.empty(len(lines), object)
    for segment in set(lines[:, SEGMENT].tolist()):
        own = lines[:, SEGMENT] == segment
        column, codes = field.columns[segment], lines[own, CODE]
        decoded = column.decoded(codes)
        if cut := [at for at, value in enumerate(decoded) if value is None]:
            bodies = map(snapshot.body, set(lines[own, ROW][cut].tolist()))
            texts = {sort_keys.cut_key(text): text for body in bodies for text in cut_texts(body, name)}
            for at in cut:
                decoded[at] = texts[column.key(codes[at])]
        values[own] = np.array(decoded, object)
    return list(values)
