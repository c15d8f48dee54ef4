"""The `warnings` of a search's answer: its filter's, and those about the other fields that it names."""

from collections.abc import Sequence

from clsi_server.arrays import Mask
from clsi_server.index.snapshot import Snapshot
from clsi_server.search.facet_request import choices_in
from clsi_server.search.filter.conditions import is_date
from clsi_server.search.filter.field_names import mismatches, unsearchable, valueless_fields
from clsi_server.search.filter.parser import Bound
from clsi_server.search.request import Options
from clsi_server.search.results.sorting import SCORE, read_sort


def warnings_of(
    snapshot: Snapshot, request: Options, visible: Mask | None, of_filter: Sequence[str], total: int
) -> list[str] | None:
    warnings = list(of_filter)
    if (faceted := request.faceted) or request.facet_filters or request.sort or request.distinct:
        names = [*(faceted or ()), *(request.facet_filters or ())]
        names += [key.field for key in read_sort(request.sort) if key.field != SCORE] if request.sort else ()
        warnings += valueless_fields(snapshot, [*names, request.distinct] if request.distinct else names, visible)
    if (request.facet_filters or request.facet_ranges) and (bounds := _facet_bounds(request)):
        warnings += [mismatch.message for mismatch in mismatches(snapshot, bounds, visible)]
    # A confined key is not told of the setting, nor of which fields the other documents have.
    if not total and visible is None and not request.search_fields:
        searchable = snapshot.searchable
        if not searchable.automatic and (cause := unsearchable(snapshot, searchable.weights)):
            warnings.append(cause)
    return list(dict.fromkeys(warnings)) if warnings else None


def _facet_bounds(request: Options) -> dict[Bound, str]:
    """The kinds of bound that `facet_ranges` and `facet_filters` compare each field with, and one bound of each."""
    bounds = [(name, edges[0]) for name, edges in (request.facet_ranges or {}).items()]
    for name, chosen in (request.facet_filters or {}).items():
        bounds += [(name, bound) for each in choices_in(chosen) if isinstance(each, dict) for bound in each.values()]
    texts = [(name, str(bound)) for name, bound in bounds if bound is not None]
    return {Bound(name, "date" if is_date(text) else "number"): text for name, text in texts}
