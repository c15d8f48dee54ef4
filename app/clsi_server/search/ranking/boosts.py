"""`boost`: factors by which the matches' scores are multiplied, once all else has ranked them."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clsi_server.arrays import Floats, Ints, Mask
from clsi_server.budget import spend
from clsi_server.durations import seconds_of
from clsi_server.errors import InvalidInput
from clsi_server.index import Snapshot
from clsi_server.rules import Boost
from clsi_server.search.filter.evaluate import passing_with_warnings
from clsi_server.search.filter.field_names import valueless_fields
from clsi_server.search.filter.fields import has_entries
from clsi_server.search.filter.parser import parse
from clsi_server.search.ranking.quantities import Quantity, quantity_of

# The clock moves in steps of this share of a half-life, so that one search's pages are nearly always ranked alike.
_TICK = 1 / 256


@dataclass(frozen=True, slots=True)
class Factor:
    """One boost on one snapshot."""

    boost: Boost
    source: Mask | Quantity | None  # None where no document has the field
    standings: Floats | None = None
    now: float = 0.0

    def values(self, rows: Ints) -> Floats:
        """From 0 to 1."""
        if self.source is None:
            return np.zeros(len(rows), np.float32)
        if not isinstance(self.source, Quantity):
            return self.source.take(rows).astype(np.float32)
        places = self.source.places.take(rows)
        if self.standings is not None:
            return self.standings.take(places)
        ages = np.maximum(self.now - self.source.times.take(places), 0)
        return np.exp2(ages / -seconds_of(self.boost.half_life or "")).astype(np.float32)

    def of(self, rows: Ints) -> Floats:
        """Divided by the most that it can be, which keeps scores within 0 to 1."""
        factors, most = self.values(rows), max(1 + self.boost.weight, 1)
        factors *= np.float32(self.boost.weight / most)
        factors += np.float32(1 / most)
        return factors


def check_filters(boosts: Sequence[Boost]) -> None:
    """Raises `invalid_filter`, naming the boost."""
    for number, boost in enumerate(boosts, 1):
        try:
            if boost.filter:
                parse(boost.filter)
        except InvalidInput as error:
            raise InvalidInput(error.code, f"In entry {number} of `boost`: {error}") from None


def factors_of(snapshot: Snapshot, boosts: Sequence[Boost], visible: Mask | None) -> tuple[list[Factor], list[str]]:
    """With warnings about the fields that they name."""
    check_filters(boosts)
    names = [boost.field for boost in boosts if boost.field]
    factors, warnings = [], valueless_fields(snapshot, names, visible)
    for boost in boosts:
        if boost.filter:
            passed, doubts = passing_with_warnings(snapshot, boost.filter, visible)
            factors.append(Factor(boost, passed))
            warnings += doubts
        elif (quantity := quantity_of(snapshot, boost.field or "")) is None:
            factors.append(Factor(boost, None))
        elif boost.half_life:
            tick = seconds_of(boost.half_life) * _TICK
            factors.append(Factor(boost, quantity, now=math.floor(time.time() / tick) * tick))
        else:
            factors.append(Factor(boost, quantity, quantity.standings(snapshot.live, visible)))
    # Whether a field holds numbers is known only of the whole collection, of which a confined key is not told.
    for name in names if visible is None else ():
        quantity = quantity_of(snapshot, name)
        if quantity and quantity.is_empty and has_entries(snapshot, name, None, scalars=True):
            warnings.append(f"{name[:200]!r} holds no numbers or ISO dates, so its boost does nothing.")
    return factors, warnings


def boosted(scores: Floats, rows: Ints, factors: Sequence[Factor]) -> Floats:
    for factor in factors:
        spend(30 * len(rows))
        scores = scores * factor.of(rows)
    return np.minimum(scores, np.float32(1))  # against rounding
