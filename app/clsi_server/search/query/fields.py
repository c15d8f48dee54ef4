"""The parameter `search_fields`: which fields one search reads, and with what weights."""

import re
from collections.abc import Sequence

from clsi_server.errors import InvalidInput
from clsi_server.index import Snapshot
from clsi_server.index.searchable import Searchable
from clsi_server.settings import MOST_WEIGHT

_NUMBER = re.compile(r"[0-9]+\.?[0-9]*|\.[0-9]+")


def read_weights(entries: Sequence[str]) -> dict[str, float]:
    """From entries such as `title^3` and `body`."""
    weights: dict[str, float] = {}
    for entry in entries:
        name, _, weight = map(str.strip, entry.rpartition("^") if "^" in entry else (entry, "", "1"))
        if not (name and _NUMBER.fullmatch(weight) and float(weight) <= MOST_WEIGHT):
            raise _refusal(
                f"{entry[:100]!r} is not a field, or a field and a weight from 0 to {MOST_WEIGHT}, as in `title^3`"
            )
        if weights.setdefault(name, float(weight)) != float(weight):
            raise _refusal(f"it gives {name[:100]!r} two weights")
    if not any(weights.values()):
        raise _refusal("all its weights are 0, which leaves no field to search")
    return weights


def within_fields(snapshot: Snapshot, weights: dict[str, float]) -> Snapshot:
    """A request does not change which fields are titles."""
    return snapshot.weighted(Searchable(weights, automatic=False, titles_of=snapshot.searchable))


def _refusal(cause: str) -> InvalidInput:
    return InvalidInput("invalid_parameter", f"The parameter 'search_fields' cannot be used: {cause}.")
