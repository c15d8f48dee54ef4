"""Warnings about the fields that a request names. They tell only of documents that the caller may see."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from clsi.kernels.compiled import kernel
from clsi_server.arrays import Bytes, Ints, Mask, Offsets, frozen
from clsi_server.budget import spend
from clsi_server.errors import NEAR
from clsi_server.index.flatten import MOST_INTEGERS, MOST_NUMBERS
from clsi_server.index.snapshot import Snapshot
from clsi_server.search.filter import geo
from clsi_server.search.filter.fields import allowed_rows, has_entries, long_array_rows

# Names are compared by this many of their first bytes.
_COMPARED = 256
# Of the unknown names in one list, this many get a suggestion.
_MOST_SUGGESTED = 10


def unknown_fields(snapshot: Snapshot, names: Iterable[str], visible: Mask | None) -> list[str]:
    """A warning for each field that no live, visible document has."""
    absent = [lacking for name in dict.fromkeys(names) for lacking in _lacking(snapshot, name, visible)]
    advice = {name: suggestion(snapshot, name, visible) for name in absent[:_MOST_SUGGESTED]}
    return [f"No document has the field {name[:200]!r}.{advice.get(name, '')}" for name in absent]


def valueless_fields(snapshot: Snapshot, names: Iterable[str], visible: Mask | None) -> list[str]:
    """Likewise, and also for a field that holds only objects, since a field within them must have been meant."""
    empty = [name for name in dict.fromkeys(names) if not has_entries(snapshot, name, visible, scalars=True)]
    long = long_array_fields(snapshot, empty, visible)
    warnings, others = list(long.values()), []
    for name in (name for name in empty if name not in long):
        if name != geo.FIELD and (inner := inner_field(snapshot, name, visible)):
            warnings.append(f"{name[:200]!r} holds only objects. Name a field within them, such as {inner[:200]!r}.")
        else:
            others.append(name)
    return warnings + unknown_fields(snapshot, others, visible)


def long_array_fields(snapshot: Snapshot, names: Iterable[str], visible: Mask | None) -> dict[str, str]:
    """The fields in which a live, visible document has a long array of numbers, each with a warning."""
    warnings = {}
    for name in dict.fromkeys(names):
        spend(5000 * len(snapshot.segments))
        for start, segment in zip(snapshot.starts, snapshot.segments, strict=True):
            column = segment.batch.columns.get(name)
            if column and len(rows := long_array_rows(column)) and allowed_rows(snapshot, visible, start + rows).any():
                warnings[name] = (
                    f"{name[:200]!r} holds arrays of more than {MOST_NUMBERS} numbers ({MOST_INTEGERS:,} if all are "
                    "integers). They are stored but not indexed, and pass no comparison, negated or not."
                )
    return warnings


def unsearchable(snapshot: Snapshot, weights: dict[str, float]) -> str | None:
    """Why these values of the setting `searchable` leave nothing to search, if there are documents and they do."""
    names = [name for name, weight in weights.items() if weight]
    if not snapshot.documents or any(
        has_entries(snapshot, name, None) or inner_field(snapshot, name, None) for name in names
    ):
        return None
    cause = " ".join(unknown_fields(snapshot, names[:_MOST_SUGGESTED], None)) or "All its weights are 0."
    return f"The setting `searchable` leaves no field to search. {cause}"


def inner_field(snapshot: Snapshot, name: str, visible: Mask | None) -> str | None:
    """A field that is nested in this one."""
    return _nearest(snapshot, name, f"{name}.", visible)[1]


def suggestion(snapshot: Snapshot, name: str, visible: Mask | None) -> str:
    """A sentence that offers the nearest known name, after a space. Empty if none is known."""
    likeness, nearest = _nearest(snapshot, name, "", visible)
    if nearest is None:
        return ""
    return f" Did you mean {nearest[:200]!r}?" if likeness >= NEAR else f" The nearest name is {nearest[:200]!r}."


def _lacking(snapshot: Snapshot, name: str, visible: Mask | None) -> list[str]:
    """A point is its two parts: `{"lat": 1, "lon": 2}` lacks one."""
    parts = geo.PARTS if name == geo.FIELD else [name]
    lacking = [part for part in parts if not has_entries(snapshot, part, visible)]
    return [name] if len(lacking) == len(parts) and not has_entries(snapshot, name, visible) else lacking


def _nearest(snapshot: Snapshot, name: str, prefix: str, visible: Mask | None) -> tuple[float, str | None]:
    """Of the known fields that begin with the prefix, the one most like the name, and how alike. Ties go by name."""
    places, length = _places_of_bytes(name)
    found = []
    for start, segment in zip(snapshot.starts, snapshot.segments, strict=True):
        spend(10_000)
        columns = segment.batch.columns
        if not (fields := columns.names.starting_with(prefix)):
            continue
        names = columns.names.offsets[fields.start : fields.stop + 1]
        spend(10 * len(fields) + 4 * places.shape[1] * int(names[-1] - names[0]))
        runs = columns.value_offsets[columns.field_offsets[fields.start : fields.stop + 1]]
        # A field is read up to its first allowed row.
        hidden = visible is not None or snapshot.documents < snapshot.size
        spend(2 * int(runs[-1] - runs[0]) * hidden)
        allowed = frozen(allowed_rows(snapshot, visible, slice(start, start + columns.size)))
        likeness, at = _most_alike(columns.names.data, names, places, length, runs, columns.rows, allowed)
        if at >= 0:
            found.append((-likeness, columns.names[fields.start + at]))
    return (-min(found)[0], min(found)[1]) if found else (0, None)


def _places_of_bytes(name: str) -> tuple[NDArray[np.uint64], int]:
    """(256, words) for each byte, a bit for each place where the name has it in either case; and how many places."""
    spelt = name[:_COMPARED].encode()[:_COMPARED]
    spend(10_000 + 300 * len(spelt))
    places = np.zeros((256, 1 + len(spelt) // 64), np.uint64)
    at = np.arange(len(spelt), dtype=np.uint64)
    for cased in spelt.lower(), spelt.upper():
        np.bitwise_or.at(places, (np.frombuffer(cased, np.uint8), at // 64), np.uint64(1) << at % 64)
    return places, len(spelt)


@kernel
def _most_alike(
    data: Bytes, names: Offsets, places: NDArray[np.uint64], length: int, runs: Offsets, rows: Ints, allowed: Mask
) -> tuple[float, int]:
    """The highest likeness among the names whose run of rows has an allowed one, and the first that has it, or -1.

    Likeness is the longest common subsequence over the mean length. That is found 64 places at a time: `unmatched`
    loses one bit for each byte of it.
    """
    best, chosen = -1.0, -1
    unmatched = np.empty(places.shape[1], np.uint64)
    for i in range(len(names) - 1):
        name = data[names[i] : names[i + 1]][:_COMPARED]
        unmatched[:] = ~np.uint64(0)
        for byte in name:
            carry = np.uint64(0)
            for word in range(len(unmatched)):
                before = unmatched[word]
                met = before & places[byte, word]
                total = before + met + carry
                carry = np.uint64(total < before or (total == before and met != 0))
                unmatched[word] = total | (before ^ met)
        common = 0
        for word in range(len(unmatched)):
            matched = ~unmatched[word]
            while matched:
                common, matched = common + 1, matched & (matched - np.uint64(1))
        likeness = 2 * common / max(length + len(name), 1)
        if likeness > best:
            for row in rows[runs[i] : runs[i + 1]]:
                if allowed[row]:
                    best, chosen = likeness, i
                    break
    return best, chosen
