"""Titles that answer the whole query: those that equal it, begin with it, or are one slip away."""

import numpy as np

from clsi_server.arrays import NO_VECTOR, Offsets
from clsi_server.budget import spend
from clsi_server.index.titles import LONGEST_KEY
from clsi_server.search.query.graph import NO_ROWS, Query, Titles
from clsi_server.search.retrieve.edits import near_in_segments
from clsi_server.search.retrieve.titles import (
    LEADS,
    Titled,
    count_titled,
    rows_of_titles,
    title_ranges,
    titles_less_a_space,
    titles_within,
)

# A start that more documents have than this says nothing of which is meant.
_MOST_ROWS = 2000
_BEGINS, _SECOND = 0.3, 0.99 * LEADS
# A query of up to this many words may be a title with a few more words: `the island 2005`.
_MOST_AROUND_TITLE = 8
_SHORTEST_SLIPPED = 5


def match_titles(query: Query, typed: list[str], *, prefix: bool, unfinished: bool, slipped: bool) -> None:
    """`typed` has the words before any correction, and `slipped` says that they may hold a slip or a wrong space."""
    key, packed = " ".join(typed), query.terms.snapshot.packed
    if len(key) > LONGEST_KEY:
        return
    corrected = " ".join([span.word for span in query.spans]) if query.corrections else key
    if 1 < len(typed) <= _MOST_AROUND_TITLE:
        query.titles = Titles(NO_ROWS, NO_VECTOR, titles_within(packed, corrected.encode()))
    if _match_key(query, key, prefix=prefix, unfinished=unfinished):
        return
    # A stray space often leaves two words that the collection has, so it does not look like a slip.
    could_be_spaced = 1 < len(typed) <= _MOST_AROUND_TITLE
    if could_be_spaced and (respaced := _titled(query, titles_less_a_space(packed, key.encode()))):
        _reward(query, [(respaced, LEADS)])
        return
    if slipped and len(key) >= _SHORTEST_SLIPPED and max(map(len, typed)) > 2:
        for begun in (False, True) if prefix else (False,):
            ranges = near_in_segments(packed, key, titles=True, edits=1, trusted=0, unfinished=begun)
            titled = _titled(query, ranges)
            if titled and (titled.alone or not begun):
                _reward(query, [(titled, LEADS)])
                return
    if corrected != key:
        _match_key(query, corrected, prefix=prefix, unfinished=unfinished)


def _match_key(query: Query, key: str, *, prefix: bool, unfinished: bool) -> bool:
    packed, found = query.terms.snapshot.packed, []
    if equal := _titled(query, title_ranges(packed, key.encode(), True)):
        found.append((equal, LEADS))
    if prefix and (begun := _titled(query, title_ranges(packed, (key if unfinished else key + " ").encode(), False))):
        # Among several, the start of one word must not outweigh a whole word elsewhere.
        gain = _BEGINS * (1 - 0.8 / (key.count(" ") + 1))
        if begun.alone and not (equal and unfinished):
            # After a space the user means to go on, so a title that ends there comes second.
            found = [(begun, LEADS), *((equal, _SECOND) for equal, _ in found)]
        elif not begun.more:
            found.append((begun, gain))
    if found:
        _reward(query, found)
    return bool(equal or (prefix and begun))


def _titled(query: Query, ranges: Offsets) -> Titled | None:
    if not len(ranges):
        return None
    snapshot = query.terms.snapshot
    left_out = snapshot.size - (snapshot.documents if query.scope is snapshot.live else 0)
    spend(20 * min(count_titled(snapshot.packed, ranges), _MOST_ROWS + left_out))
    titled = rows_of_titles(snapshot.packed, ranges, query.scope, _MOST_ROWS)
    return titled if len(titled.rows) else None


def _reward(query: Query, found: list[tuple[Titled, float]]) -> None:
    """The first gain of each row counts."""
    rows, firsts = np.unique(np.concatenate([titled.rows for titled, _ in found]), return_index=True)
    gains = np.concatenate([np.full(len(titled.rows), gain, np.float32) for titled, gain in found])
    query.titles = Titles(rows, gains[firsts], query.titles.within)
