"""The setting `pins`: documents that come first for a query, and others that it never shows."""

from dataclasses import replace

import numpy as np

from clsi_server.arrays import Floats, Ints, Mask
from clsi_server.budget import spend
from clsi_server.index import Snapshot
from clsi_server.rules import Pin
from clsi_server.search.ranking.match_set import Matches
from clsi_server.search.request import Options, SearchRequest
from clsi_server.settings import Settings


def pin_of(request: Options, settings: Settings) -> Pin | None:
    """A search by a vector alone is not the empty query."""
    if isinstance(request, SearchRequest) and (request.q.strip() or not request.vector):
        return settings.pin_for(request.q)
    return None


def pinned(snapshot: Snapshot, matches: Matches, pin: Pin, scope: Mask) -> Matches:
    """Needs the whole match set. A pinned row's score is above 1, and the higher the earlier it is listed."""
    spend(20_000 * (len(pin.ids) + len(pin.hide)) + 30 * len(matches.rows))
    first, hidden = _rows(snapshot, pin.ids, scope), _rows(snapshot, pin.hide, scope)
    kept = ~np.isin(matches.rows, np.concatenate([first, hidden]))
    rows, order = matches.rows[kept], first.argsort()
    places = rows.searchsorted(first[order])
    scores = np.insert(matches.scores[kept], places, 1 + len(first) - order)
    return replace(matches, rows=np.insert(rows, places, first[order]), scores=scores, total=len(scores))


def is_pinned(scores: Floats) -> Mask:
    return scores > 1


def _rows(snapshot: Snapshot, ids: list[str], scope: Mask) -> Ints:
    rows = map(snapshot.row_of, dict.fromkeys(ids))
    return np.array([row for row in rows if row >= 0 and scope[row]], np.int32)
