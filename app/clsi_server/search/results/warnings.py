"""The `warnings` of a search's answer: its filter's, and those about the other fields that it names."""

from collections.abc import Sequence

from clsi_server.arrays import Mask
from clsi_server.index.snapshot import Snapshot
from clsi_server.search.filter.field_names import unsearchable, valueless_fields
from clsi_server.search.request import Options
from clsi_server.search.results.sorting import SCORE, read_sort


def warnings_of(
    snapshot: Snapshot, request: Options, visible: Mask | None, of_filter: Sequence[str], total: int
) -> list[str] | None:
    warnings = list(of_filter)
    if request.facets or request.sort or request.distinct:
        names = [*(request.facets or ()), *(key.field for key in read_sort(request.sort or ()) if key.field != SCORE)]
        warnings += valueless_fields(snapshot, [*names, request.distinct] if request.distinct else names, visible)
    # A confined key is not told of the setting, nor of which fields the other documents have.
    if not total and visible is None and not request.search_fields:
        searchable = snapshot.searchable
        if not searchable.automatic and (cause := unsearchable(snapshot, searchable.weights)):
            warnings.append(cause)
    return list(dict.fromkeys(warnings)) if warnings else None
