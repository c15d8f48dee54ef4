"""`hybrid` over sections, as `clsi import --sections` makes them: a section is also judged by its page."""

import re
from collections import defaultdict
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from clsi_server.arrays import Mask
from clsi_server.budget import spend
from clsi_server.index import Snapshot
from clsi_server.search.filter.fields import has_entries
from clsi_server.search.query.graph import Query
from clsi_server.search.ranking.match_set import Matches, Plan, find_matches
from clsi_server.search.rerank.constants import POOL
from clsi_server.search.retrieve.titles import LEADS

_FIELDS = "headings", "anchor", "page"
# A page's best section gains this share of its score, so that the first hits come from several pages.
_BEST_OF_PAGE = 0.25
# It also gains this share of the next best's score, half as much of the third's, and so on.
_SUPPORT = 0.1
# A heading or a stub that has a question's words seldom answers it. So from this many words on, those count for less.
_QUESTION_WORDS = 3
_LENGTH, _IN_TITLE = 0.2, 0.1
# These pages mention everything, and explain little.
_RELEASE_NOTES = re.compile(
    r"(^|/)((release[-_ ]?(notes|log)|relnotes|releases|change[-_]?log|changes|whats[-_]?new)\b|release[-_/]v?\d)", re.I
)

_VERDICTS: WeakKeyDictionary[Snapshot, bool] = WeakKeyDictionary()


def holds_sections(snapshot: Snapshot, visible: Mask | None) -> bool:
    if (verdict := _VERDICTS.get(snapshot)) is None:
        verdict = _VERDICTS[snapshot] = all(has_entries(snapshot, name, None) for name in _FIELDS)
    return verdict and (visible is None or all(has_entries(snapshot, name, visible) for name in _FIELDS))


def find_sections(query: Query, plan: Plan) -> Matches:
    """The same match set as `find_matches` gives. A query that names a section by its id or title keeps its order."""
    if query.everything or query.named >= 0 or (query.titles.gains >= LEADS).any():
        return find_matches(query, plan)
    if len(query.spans) >= _QUESTION_WORDS:
        plan.recipe = plan.recipe._replace(length=_LENGTH, in_title=_IN_TITLE)
    matches, snapshot = find_matches(query, plan), query.terms.snapshot
    if not matches.scores.any():
        return matches
    spend(20 * len(matches.rows) + 5000 * POOL)
    pages = defaultdict(list)
    for at in snapshot.best(matches.rows, matches.scores, POOL).tolist():
        pages[snapshot.id(int(matches.rows[at])).rsplit("#", 1)[0]].append(at)
    # Scores only rise, and only among the best, so those that `depth` left out still come later.
    scores = matches.scores.astype(np.float64)
    names_version = any(span.word[:1].isdigit() for span in query.spans)
    for page, (best, *others) in pages.items():
        if names_version or not _RELEASE_NOTES.search(page):
            support = sum(scores[at] / 2**place for place, at in enumerate(others))
            scores[best] = (1 + _BEST_OF_PAGE) * scores[best] + _SUPPORT * support
    return replace(matches, scores=(scores * (matches.scores.max() / scores.max())).astype(np.float32))
