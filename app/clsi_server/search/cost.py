"""Guessing what a search will cost, before it runs."""

from clsi_server.index import Snapshot
from clsi_server.search.filter_syntax import scans
from clsi_server.search.recipe import NEIGHBOURS, POOL
from clsi_server.search.request import Options, SearchRequest

_QUICK_NANOSECONDS = 8_000_000


def is_quick(snapshot: Snapshot, request: Options) -> bool:
    """Whether a request will take a few milliseconds at most, so that handing it to a thread would not pay."""
    # The steps that may pass over every row, in rough nanoseconds a row.
    if isinstance(request, SearchRequest):
        length, per_row = len(request.q), 1 + 3 * request.q.count('"')
    else:
        length, per_row = len(getattr(request, "text", None) or "") or snapshot.longest_body, 1
    per_row += min(length // 100, 10) + 10 * request.exact
    if request.filter:
        if scans(request.filter):
            return False
        per_row += len(str(request.filter)) // 40
    if request.facets or request.sort or request.distinct:
        per_row += len(request.facets or ()) + 2 * len(request.sort or ()) + 5 * bool(request.distinct)
        per_row += 50 * ("_geo" in str(request.sort)) + request.facet_limit // 200
    # The pool's documents are read word by word, and the hits' may be parsed again.
    reread = request.highlight or request.passages or request.explain or request.fields
    per_byte = (POOL + NEIGHBOURS) // 4 + request.limit * (10 if reread else 1)
    fixed = 1000 * length + 10_000 * request.limit + 200 * request.offset + 100_000 * len(snapshot.segments)
    return per_row * max(snapshot.size, 20_000) + per_byte * snapshot.longest_body + fixed < _QUICK_NANOSECONDS
