"""The forms and limits of `facet_filters`, `facet_query` and `facet_ranges`."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from clsi_server.index import sort_keys
from clsi_server.search.filter.conditions import is_moment
from clsi_server.validation import read_json

MOST_FIELDS = 100
MOST_CHOICES = 1000
MOST_REQUIRED = 100
MOST_EDGES = 100
LONGEST_QUERY = 200
_LONGEST_BOUND = 400

Edge = int | float | str
Range = dict[str, Edge | None]
Choice = sort_keys.Scalar | Range
_BOUNDS = ("min", "max", "below")


def listed(chosen: Choice | list[Choice]) -> list[Choice]:
    return chosen if isinstance(chosen, list) else [chosen]


def required(entry: Any) -> list[Choice | list[Choice]] | None:
    """The items of an entry `{"all": […]}`, each of which a match must meet. None for any other entry."""
    items = entry.get("all") if isinstance(entry, dict) and len(entry) == 1 else None
    return items if isinstance(items, list) else None


def choices_in(entry: Any) -> list[Choice]:
    items = required(entry)
    return listed(entry) if items is None else [choice for item in items for choice in listed(item)]


def _by_field(given: object, example: str) -> dict[str, Any]:
    given = {} if given == "" else read_json(given)
    if not isinstance(given, dict):
        raise ValueError(f"Give an object such as {example}")
    if len(given) > MOST_FIELDS:
        raise ValueError(f"It may name at most {MOST_FIELDS} fields")
    return given


def _filters(given: object) -> dict[str, Any]:
    filters = _by_field(given, '{"brand": ["Acme", "Zed"], "price": {"min": 10, "max": 50}}')
    if sum(len(required(chosen) or ()) for chosen in filters.values()) > MOST_REQUIRED:
        raise ValueError(f"Its lists under `all` may have at most {MOST_REQUIRED} items")
    if sum(len(choices_in(chosen)) for chosen in filters.values()) > MOST_CHOICES:
        raise ValueError(f"It may have at most {MOST_CHOICES:,} values and ranges. Put a longer list in `filter`")
    for name, chosen in filters.items():
        for choice in choices_in(chosen):
            if isinstance(choice, dict):
                if unknown := [bound for bound in choice if bound not in _BOUNDS]:
                    if unknown[0] == "all":
                        raise ValueError(f'Give `all` alone and with a list, as in {name[:80]!r}: {{"all": [1, 2]}}')
                    raise ValueError(f"A range of {name[:80]!r} takes min, max and below, not {unknown[0][:80]!r}")
                _bound_keys(name, [bound for bound in choice.values() if bound is not None])
            elif not isinstance(choice, str | int) and not (isinstance(choice, float) and math.isfinite(choice)):
                raise ValueError(f"Each choice for {name[:80]!r} must be a text, a number, a boolean or a range")
    return filters


def _queries(given: object) -> dict[str, Any]:
    queries = _by_field(given, '{"cast": "tom h"}')
    for name, text in queries.items():
        if not isinstance(text, str) or len(text) > LONGEST_QUERY:
            raise ValueError(f"Give {name[:80]!r} a text of at most {LONGEST_QUERY} characters")
    return queries


def _ranges(given: object) -> dict[str, Any]:
    ranges = _by_field(given, '{"price": [10, 50], "published": ["2024-01-01"]}')
    if sum(len(listed(edges)) for edges in ranges.values()) > MOST_EDGES:
        raise ValueError(f"It may have at most {MOST_EDGES} bounds")
    for name, edges in ranges.items():
        if not isinstance(edges, list) or not edges:
            raise ValueError(f"Give {name[:80]!r} a list of the bounds between its ranges, such as [10, 50]")
        if any(low >= high for low, high in pairwise(_bound_keys(name, edges))):
            raise ValueError(f"The bounds of {name[:80]!r} must ascend, and none may come twice")
    return ranges


def _bound_keys(name: str, bounds: list[Any]) -> list[bytes]:
    keys = []
    for bound in bounds:
        text = str(bound) if isinstance(bound, int | float | str) else ""
        number = sort_keys.read_number(text) if len(text) <= _LONGEST_BOUND else None
        if number is not None and abs(number) != math.inf:
            keys.append(sort_keys.number_key(number))
        elif len(text) <= sort_keys.LONGEST_WHOLE and is_moment(text):
            keys.append(sort_keys.encode(text)[0])
        else:
            raise ValueError(f"Each bound of {name[:80]!r} must be a number, or an ISO date such as 2024-03-09")
    if len({key[0] for key in keys}) > 1:
        raise ValueError(f"The bounds of {name[:80]!r} mix numbers and dates")
    return keys


def _checked(check: Callable[[object], dict[str, Any]], shape: Any) -> BeforeValidator:
    """pydantic's own message for a union would list a fault for each member. `shape` is for OpenAPI."""
    return BeforeValidator(check, json_schema_input_type=dict[str, shape])


_Choices = Choice | list[Choice]
FacetFilters = Annotated[dict[str, Any], _checked(_filters, _Choices | dict[Literal["all"], list[_Choices]])]
FacetQuery = Annotated[dict[str, Any], _checked(_queries, str)]
FacetRanges = Annotated[dict[str, Any], _checked(_ranges, list[Edge])]
