"""Guessing what a search will cost, before it runs."""

from clsi_server.index import Snapshot
from clsi_server.search.filter_syntax import scans
from clsi_server.search.recipe import NEIGHBOURS, POOL
from clsi_server.search.request import Options, SearchRequest
from clsi_server.search.syntax import most_operators, read_pieces
from clsi_server.search.terms import Terms
from clsi_server.text import JOINED

_QUICK_NANOSECONDS = 8_000_000
_NANOSECONDS_A_HOLDER = 40


def is_quick(snapshot: Snapshot, request: Options) -> bool:
    """Whether a request will take a few milliseconds at most, so that handing it to a thread would not pay."""
    # The steps that may pass over every row, in rough nanoseconds a row.
    if isinstance(request, SearchRequest):
        q, length = request.q, len(request.q)
    else:
        q, length = "", len(getattr(request, "text", None) or "") or snapshot.longest_body
    per_row = 1 + min(length // 100, 10) + 10 * request.exact + 10 * bool(request.min_score)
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
    spare = _QUICK_NANOSECONDS - per_row * max(snapshot.size, 20_000) - per_byte * snapshot.longest_body - fixed
    return spare > 0 and _operators_fit(snapshot, q, spare)


def _operators_fit(snapshot: Snapshot, q: str, spare: int) -> bool:
    """A phrase or an exclusion reads the holders of its rarest word, and takes a mask over every row."""
    if most_operators(q) * snapshot.size * _NANOSECONDS_A_HOLDER < spare:
        return True
    for piece in read_pieces(q, operators=True):
        if piece.required or piece.excluded:
            words = [word.text for word in piece.words if word.text[0] != JOINED]
            terms = Terms.look_up(snapshot, snapshot.model.lexicon.analyser.terms(words))
            spare -= _NANOSECONDS_A_HOLDER * min(terms.frequencies.tolist()) + snapshot.size // 4
    return spare > 0
