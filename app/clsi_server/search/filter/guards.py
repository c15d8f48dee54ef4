"""A guard is a filter that decides what a key may see, or what a delete removes. It errs toward passing fewer.

It is parsed twice, and a document must pass both readings. The exact one compares texts as written, and keeps `Ab3`
out of `org = aB3`. The forgiving one ignores case, as a search does, and keeps `ACME` out of `org != acme`.
"""

from dataclasses import dataclass
from functools import lru_cache

from clsi_server.arrays import Mask
from clsi_server.errors import InvalidInput
from clsi_server.index.snapshot import Snapshot
from clsi_server.search.filter import geo
from clsi_server.search.filter.conditions import Condition, Holds, flatten_condition
from clsi_server.search.filter.field_names import mismatches, unknown_fields, valueless_fields
from clsi_server.search.filter.parser import Filter, Parsed, parse


@dataclass(frozen=True)
class Guard:
    parsed: Parsed  # the forgiving reading
    readings: tuple[Condition, ...]  # that a document must pass; none for a blank filter
    negated: dict[str, bool]  # the fields of negated conditions, and whether any of those compares values


def read_guard(source: Filter) -> Guard:
    """A key sends the same filter with every request, so those used lately are kept parsed."""
    if isinstance(source, str):
        return _read(source)
    return _read(tuple(item if isinstance(item, str) else tuple(item) for item in source))


def refuse_empty_items(source: Filter) -> None:
    """A search skips an empty item of an array. In a guard, "one of these" would then pass all if there are none."""
    for position, item in enumerate([] if isinstance(source, str) else source):
        if not "".join(item).strip():
            raise InvalidInput(
                "invalid_filter",
                f"Invalid filter[{position}]: it is empty, and would pass every document. "
                "Remove it, or write `FIELD IN []` to pass none.",
            )


def void_negations(snapshot: Snapshot, guard: Guard, visible: Mask | None = None) -> dict[str, str]:
    """The negated fields that exclude nothing, since no document has them or a value in them. Each with its cause."""
    void = {}
    for name, compares in guard.negated.items():
        if warnings := (valueless_fields if compares else unknown_fields)(snapshot, [name], visible):
            void[name] = " ".join(warnings)
    return void


def widening_bounds(snapshot: Snapshot, guard: Guard) -> list[str]:
    """Why bounds of the wrong kind would let documents through, as `NOT price < 20` does where prices are `$4.50`."""
    found = mismatches(snapshot, guard.parsed.bounds, None)
    return [each.message for each in found if each.compared_as_text or each.field in guard.negated]


@lru_cache(maxsize=256)
def _read(source: str | tuple[str | tuple[str, ...], ...]) -> Guard:
    parsed = parse(source)
    exact = parse(source, exact=True).condition
    if parsed.condition is None or exact is None:
        return Guard(parsed, (), {})
    leaves = list(flatten_condition(exact))
    negated: dict[str, bool] = {}
    for leaf in (leaf for leaf, is_negated in leaves if is_negated):
        name = geo.FIELD if isinstance(leaf, geo.Area) else leaf.field
        negated[name] = negated.get(name, False) or not isinstance(leaf, Holds) or leaf.compares_values
    # Whatever passes an exact look-up passes the forgiving one too.
    implied = not negated and all(isinstance(leaf, Holds | geo.Area) for leaf, _ in leaves)
    return Guard(parsed, (exact,) if implied else (parsed.condition, exact), negated)
