"""Warnings about the fields that a request names, and about bounds of the wrong kind for their fields.

They tell only of documents that the caller may see.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clsi.kernels.compiled import kernel
from clsi.kernels.primitives import count_bits
from clsi_server.arrays import Ints, Mask, frozen
from clsi_server.budget import spend
from clsi_server.errors import NEAR
from clsi_server.index import sort_keys
from clsi_server.index.flatten import MOST_INTEGERS, MOST_NUMBERS
from clsi_server.index.snapshot import Snapshot
from clsi_server.search.filter import geo
from clsi_server.search.filter.conditions import each_code, is_date
from clsi_server.search.filter.fields import allowed_rows, extent, field_of, has_entries, known
from clsi_server.search.filter.parser import Bound
from clsi_server.strings import Strings, Table

# Names are compared by this many of their first bytes.
_COMPARED = 256
# Of the unknown names in one list, this many get a suggestion.
_MOST_SUGGESTED = 10


def unknown_fields(snapshot: Snapshot, names: Iterable[str], visible: Mask | None) -> list[str]:
    """A warning for each field that no live, visible document has."""
    names = _not_known_to_hold(snapshot, names, "anything", visible)
    if not names:
        return []
    absent = [lacking for name in names for lacking in _lacking(snapshot, name, visible)]
    advice = {name: suggestion(snapshot, name, visible) for name in absent[:_MOST_SUGGESTED]}
    return [f"No document has the field {name[:200]!r}.{advice.get(name, '')}" for name in absent]


def valueless_fields(snapshot: Snapshot, names: Iterable[str], visible: Mask | None) -> list[str]:
    """A warning for each field with no number or text to use: it is unknown, or has only objects or long arrays."""
    names = _not_known_to_hold(snapshot, names, "scalar", visible)
    if not names:
        return []
    empty = [name for name in names if not has_entries(snapshot, name, visible, scalars=True)]
    long = long_array_fields(snapshot, empty, visible)
    warnings, others = list(long.values()), []
    for name in (name for name in empty if name not in long):
        if name != geo.FIELD and (inner := inner_field(snapshot, name, visible)):
            warnings.append(f"{name[:200]!r} holds only objects. Name a field within them, such as {inner[:200]!r}.")
        else:
            others.append(name)
    return warnings + unknown_fields(snapshot, others, visible)


def _not_known_to_hold(snapshot: Snapshot, names: Iterable[str], what: str, visible: Mask | None) -> list[str]:
    """The distinct names, less those that an earlier request has settled. `_geo` depends on its parts."""
    held = known(snapshot).held if visible is None else ()
    return [name for name in dict.fromkeys(names) if (name, what) not in held or name == geo.FIELD]


def long_array_fields(snapshot: Snapshot, names: Iterable[str], visible: Mask | None) -> dict[str, str]:
    """The fields in which a live, visible document has a long array of numbers, each with a warning."""
    warnings = {}
    for name in dict.fromkeys(names):
        if (field := field_of(snapshot, name)) is None or not field.has_long_arrays:
            continue
        for _, column, rows in field.held:
            spend(5000 + 8 * len(column.long_array_rows))
            if allowed_rows(snapshot, visible, rows.start + column.long_array_rows).any():
                warnings[name] = (
                    f"{name[:200]!r} holds arrays of more than {MOST_NUMBERS} numbers ({MOST_INTEGERS:,} if all are "
                    "integers). They are stored but not indexed, and pass no comparison, negated or not."
                )
    return warnings


def unsearchable(snapshot: Snapshot, weights: dict[str, float]) -> str | None:
    """A warning if this value of the setting `searchable` selects no field that a document has; otherwise None."""
    names = [name for name, weight in weights.items() if weight]
    if not snapshot.documents or any(selects_a_field(snapshot, name, None) for name in names):
        return None
    cause = " ".join(unknown_fields(snapshot, names[:_MOST_SUGGESTED], None)) or "All its weights are 0."
    return f"The setting `searchable` leaves no field to search. {cause}"


def selects_a_field(snapshot: Snapshot, name: str, visible: Mask | None) -> bool:
    """Whether searching this name reads anything. Naming an object searches the fields in it."""
    return has_entries(snapshot, name, visible) or bool(inner_field(snapshot, name, visible))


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
    """The name, if no document has the field. For `_geo`, the missing part: `{"lat": 1, "lon": 2}` lacks `lng`."""
    parts = geo.PARTS if name == geo.FIELD else [name]
    lacking = [part for part in parts if not has_entries(snapshot, part, visible)]
    return [name] if len(lacking) == len(parts) and not has_entries(snapshot, name, visible) else lacking


def _nearest(snapshot: Snapshot, name: str, prefix: str, visible: Mask | None) -> tuple[float, str | None]:
    """Of the known fields that begin with the prefix, the one most like the name, and how alike. Ties go by name."""
    masks, length = _byte_masks(name)
    found = []
    large: set[str] = set()
    for start, segment in zip(snapshot.starts, snapshot.segments, strict=True):
        spend(10_000)
        columns = segment.batch.columns
        if not (fields := columns.names.starting_with(prefix)):
            continue
        names = columns.names.offsets[fields.start : fields.stop + 1]
        spend(10 * len(fields) + 4 * masks.shape[1] * int(names[-1] - names[0]))
        runs = frozen(columns.offsets[fields.start : fields.stop + 1])
        # A field is read up to its first allowed row.
        hidden = visible is not None or snapshot.documents < snapshot.size
        spend(2 * int(runs[-1] - runs[0]) * hidden)
        allowed = frozen(allowed_rows(snapshot, visible, slice(start, start + columns.size)))
        likeness, at = _most_alike(Table(columns.names.data, names), masks, length, runs, frozen(columns.rows), allowed)
        if at >= 0:
            found.append((-likeness, columns.names[fields.start + at]))
        named = [each for each in (*columns.ready, *columns.compressed) if each.startswith(prefix)]
        large.update(each for each in named if each not in large and columns.has(each, allowed))
    if large:
        # Large fields have no runs in the shared arrays. Those that are left have an allowed row, so each gets row 0.
        table, runs = Strings.of(sorted(large)), frozen(np.arange(len(large) + 1, dtype=np.int32))
        spend(4 * masks.shape[1] * len(table.data))
        rows, allowed = frozen(np.zeros(len(large), np.int32)), frozen(np.ones(1, np.bool_))
        likeness, at = _most_alike(table.table, masks, length, runs, rows, allowed)
        found.append((-likeness, table[at]))
    return (-min(found)[0], min(found)[1]) if found else (0, None)


def _byte_masks(name: str) -> tuple[NDArray[np.uint64], int]:
    """For each byte value, a bit mask of where the name has it in either case, (256, words); and the name's length."""
    spelt = name[:_COMPARED].encode()[:_COMPARED]
    spend(10_000 + 300 * len(spelt))
    masks = np.zeros((256, 1 + len(spelt) // 64), np.uint64)
    at = np.arange(len(spelt), dtype=np.uint64)
    for cased in spelt.lower(), spelt.upper():
        np.bitwise_or.at(masks, (np.frombuffer(cased, np.uint8), at // 64), np.uint64(1) << at % 64)
    return masks, len(spelt)


class _Nearest(NamedTuple):
    likeness: float
    field: int  # -1 if there is none


@kernel
def _most_alike(
    names: Table, masks: NDArray[np.uint64], length: int, runs: Ints, rows: Ints, allowed: Mask
) -> _Nearest:
    """The most similar name among the fields that an allowed row has. Field i has rows[runs[i] : runs[i + 1]].

    Likeness is the length of the longest common subsequence over the mean length. It is computed bit-parallel:
    `unmatched` loses one bit for each byte of the subsequence.
    """
    best, chosen = -1.0, -1
    unmatched = np.empty(masks.shape[1], np.uint64)
    for i in range(len(runs) - 1):
        name = names.data[names.offsets[i] : names.offsets[i + 1]][:_COMPARED]
        unmatched[:] = ~np.uint64(0)
        for byte in name:
            carry = np.uint64(0)
            for word in range(len(unmatched)):
                before = unmatched[word]
                met = before & masks[byte, word]
                total = before + met + carry
                carry = np.uint64(total < before or (total == before and met != 0))
                unmatched[word] = total | (before ^ met)
        common = 0
        for word in range(len(unmatched)):
            common += count_bits(~unmatched[word])
        likeness = 2 * common / max(length + len(name), 1)
        if likeness > best:
            for row in rows[runs[i] : runs[i + 1]]:
                if allowed[row]:
                    best, chosen = likeness, i
                    break
    return _Nearest(best, chosen)


class Mismatch(NamedTuple):
    field: str
    message: str
    compared_as_text: bool  # and so may pass documents, as `day < now` passes every date


def mismatches(snapshot: Snapshot, bounds: dict[Bound, str], visible: Mask | None) -> Iterator[Mismatch]:
    """The bounds of a kind that no live, visible document has in the field, such as a date against Unix times."""
    facts = known(snapshot).held
    for bound, text in bounds.items():
        if visible is None and bound in facts:
            continue
        (name, kind), held = bound, set()
        for found in _kinds_held(snapshot, name, visible):
            if found == kind:
                if visible is None:
                    facts.add(bound)
                break
            held.add(found)
        else:
            if advice := _advice(kind, held):
                message = f"{text[:80]!r} cannot be compared with {name[:200]!r}, {advice}."
                yield Mismatch(name, message, kind == "text" and held == {"date"})


def _advice(kind: str, held: set[str]) -> str | None:
    if held == {"number"}:
        return "which holds only numbers. Give a number, and for a Unix time one in the field's own unit"
    if held == {"date"}:
        return "which holds only dates. Give a whole ISO date, such as 2024-03-09, or use STARTS WITH 2024-03"
    if held and kind == "number":
        return "which holds no numbers. Upload its values as plain numbers, with no unit or currency sign"
    return None


def _kinds_held(snapshot: Snapshot, name: str, visible: Mask | None) -> Iterator[str]:
    """The kinds of each segment's lowest and highest values, and `number` if a text spells a number."""
    field = field_of(snapshot, name)
    for _, column, rows in field.held if field else ():
        spend(10_000)
        for code in extent(snapshot, column, rows, visible):
            yield _kind_of(column.key(code))
        if len(codes := column.numeric_texts[1]):
            spend(column.size + 10 * len(codes))
            spelling = np.zeros(column.size, np.bool_)
            column.mark(each_code(codes), spelling)
            if (spelling & allowed_rows(snapshot, visible, rows)).any():
                yield "number"


def _kind_of(key: bytes) -> str:
    if key.startswith(sort_keys.NUMBER):
        return "number"
    return "date" if is_date(key[1:].decode("latin-1")) else "text"
