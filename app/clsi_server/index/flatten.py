"""Documents turned on their side: for each field, every value that it holds and the row that holds it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

# A parent's name is repeated in each child's path, so without a bound a document could grow quadratically.
_LONGEST_PARENT = 256
# A longer array of numbers is a vector or a series, whose column would outweigh the documents. Whole numbers get more
# room, because they are often the ids of groups or categories.
MOST_NUMBERS, MOST_INTEGERS = 100, 1000
_NUMBERS = {int, float, type(None)}
_LARGEST_EXACT = 2**53


class Marker(Enum):
    """What stands for a field that exists but holds no scalar there."""

    EMPTY = 1  # [] or {}
    PRESENT = 2  # an object, or an array of nothing but nulls and empty things
    LONG_ARRAY = 3  # too many numbers to keep


Leaf = str | int | float | bool | Marker | None


@dataclass(slots=True)
class Leaves:
    """values[i] is held by rows[i]. Rows ascend, and repeat for the items of an array."""

    rows: list[int] = field(default_factory=list)
    values: list[Leaf] = field(default_factory=list)


def flatten(documents: Sequence[Mapping[str, Any] | None]) -> dict[str, Leaves]:
    """The leaves of each field path (`a.b` where nested; arrays add nothing to a path). None is a tombstone."""
    fields: defaultdict[str, Leaves] = defaultdict(Leaves)
    for row, document in enumerate(documents):
        if document:
            _add_object(fields, row, "", document)
    return dict(fields)


def whole_number(value: Leaf) -> int | None:
    """The value, if it is a whole number. Tables often write 2016 as 2016.0."""
    if type(value) is int:
        return value
    return int(value) if type(value) is float and value.is_integer() and abs(value) <= _LARGEST_EXACT else None


def _add_object(fields: defaultdict[str, Leaves], row: int, prefix: str, members: Mapping[str, Any]) -> None:
    for name, value in members.items():
        path, kind = prefix + name, type(value)
        leaves = fields[path]
        if kind is list or kind is dict:
            before = len(leaves.rows)
            _add_items(fields, row, path, value if kind is list else [value])
            if len(leaves.rows) > before:
                continue
            value = Marker.PRESENT if value else Marker.EMPTY
        leaves.rows.append(row)
        leaves.values.append(value)


def _add_items(fields: defaultdict[str, Leaves], row: int, path: str, items: list[Any]) -> None:
    leaves = fields[path]
    if len(items) > MOST_NUMBERS and _is_long_array(items):
        leaves.rows.append(row)
        leaves.values.append(Marker.LONG_ARRAY)
        return
    for item in items:
        kind = type(item)
        if kind is dict:
            _add_object(fields, row, path[:_LONGEST_PARENT] + ".", item)
        elif kind is list:
            _add_items(fields, row, path, item)
        elif item is not None and item != "":  # one blank item does not make the field null or empty
            leaves.rows.append(row)
            leaves.values.append(item)


def _is_long_array(items: list[Any]) -> bool:
    kinds = set(map(type, items))
    return kinds <= _NUMBERS and (float in kinds or (int in kinds and len(items) > MOST_INTEGERS))
