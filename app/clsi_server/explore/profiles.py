"""What each field holds, judged from a sample: enough for a client with no schema to choose facets."""

from collections import Counter

import msgspec
import numpy as np

from clsi_server.index.flatten import Leaves, flatten
from clsi_server.index.snapshot import Snapshot
from clsi_server.search.filter.conditions import is_moment

_MOST_DOCUMENTS = 1000
_MOST_BYTES = 4_000_000
_MOST_FIELDS = 1000
_TRIED_AS_DATES = 20
_TYPES: dict[type, str] = {str: "text", int: "number", float: "number", bool: "boolean"}


class Profile(msgspec.Struct, omit_defaults=True):
    """One field in the sample. `type` is that of most values, and `length` their mean number of characters."""

    name: str
    type: str
    documents: int
    values: int
    distinct: int
    length: float
    dates: bool = False  # its first values are all ISO dates


class Profiles(msgspec.Struct):
    fields: list[Profile]
    examined: int
    sampled: bool
    title: str | None


def profile_fields(snapshot: Snapshot) -> Profiles:
    """The fields that hold texts, numbers or booleans; those in the most documents first."""
    documents = [msgspec.json.decode(body) for body in _sample(snapshot)]
    profiles = [profile for name, field in flatten(documents).items() if (profile := _profile(name, field))]
    profiles.sort(key=lambda profile: -profile.documents)
    return Profiles(profiles[:_MOST_FIELDS], len(documents), len(documents) < snapshot.documents, snapshot.title)


def _sample(snapshot: Snapshot) -> list[memoryview]:
    live = np.flatnonzero(snapshot.live)
    rows = np.random.default_rng(0).choice(live, min(len(live), _MOST_DOCUMENTS), replace=False)
    sizes = np.array([len(snapshot.body(row)) for row in rows.tolist()], np.int64)
    begun = np.cumsum(sizes) - sizes < _MOST_BYTES
    return [snapshot.body(row) for row in sorted(rows[begun].tolist())]


def _profile(name: str, field: Leaves) -> Profile | None:
    held = [(row, value) for row, value in zip(field.rows, field.values, strict=True) if type(value) in _TYPES]
    if not held:
        return None
    rows, values = zip(*held, strict=True)
    ((commonest, _),) = Counter(_TYPES[type(value)] for value in values).most_common(1)
    length = sum(len(str(value)) for value in values) / len(values)
    dates = all(isinstance(value, str) and is_moment(value[:100]) for value in values[:_TRIED_AS_DATES])
    return Profile(name, commonest, len(set(rows)), len(values), len(set(values)), round(length, 1), dates)
