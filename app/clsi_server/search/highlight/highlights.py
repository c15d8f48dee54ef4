"""Highlights: for each searched field with a match, its best snippet as escaped HTML."""

import html
from collections.abc import Sequence

import numpy as np

from clsi.kernels.compiled import kernel
from clsi_server.arrays import Ints
from clsi_server.budget import add_to_answer
from clsi_server.search.answer import Hit
from clsi_server.search.highlight.excerpts import HIGH, LOW, SOURCE, find_excerpts
from clsi_server.search.highlight.matches import END, END_MATCH, FIRST_MATCH, START, STRENGTH, WEAK
from clsi_server.search.query.graph import Query
from clsi_server.text.shapes import Points

_WIDTH = 200

# These stand in for markup until the text around them is escaped. The same characters in a document become spaces.
_NEXT, _OPEN, _CLOSE = range(3)
_SPACE = ord(" ")


def highlights_of(query: Query, rows: Ints, whole: Sequence[Hit]) -> list[dict[str, str]]:
    """Of each row. One that has no match gets an unmarked snippet of its longest text."""
    highlights: list[dict[str, str]] = [{} for _ in range(len(rows))]
    scores: dict[tuple[int, str], int] = {}
    for found in find_excerpts(query, rows, whole, _WIDTH, 1, passages=False):
        marked = html.escape(str(_mark(found.points, found.table, found.matches, found.windows).data, "utf-32-le"))
        add_to_answer(len(marked))
        snippets = marked.replace(chr(_OPEN), "<mark>").replace(chr(_CLOSE), "</mark>").split(chr(_NEXT))
        for source, window, snippet in zip(found.sources, found.windows.tolist(), snippets[1:], strict=True):
            _, origin, low, high, score = window
            if source.item is not None:
                if score <= scores.get((source.hit, source.field), -1):
                    continue
                scores[source.hit, source.field] = score
            before = "… " if low > origin and not source.text[: low - origin].isspace() else ""
            after = " …" if high - origin < len(source.text) and not source.text[high - origin :].isspace() else ""
            highlights[source.hit][source.field] = before + snippet + after
    return highlights


@kernel
def _mark(points: Points, table: Ints, matches: Ints, windows: Ints) -> Points:
    """Each window's code points after _NEXT, with _OPEN and _CLOSE around its matches. Those that touch are one."""
    size = 0
    for window in range(len(windows)):
        size += windows[window, HIGH] - windows[window, LOW] + 1
    marked, strengths = np.empty(3 * size, np.uint32), np.zeros(size, np.uint8)
    filled = origin = 0
    for window in range(len(windows)):
        low, high, source, strongest = windows[window, LOW], windows[window, HIGH], windows[window, SOURCE], WEAK
        for match in range(table[source, FIRST_MATCH], table[source, END_MATCH]):
            for at in range(max(matches[match, START], low), min(matches[match, END], high)):
                strengths[origin + at - low] = max(strengths[origin + at - low], matches[match, STRENGTH])
                strongest = max(strongest, matches[match, STRENGTH])
        marked[filled], is_open = _NEXT, False
        filled += 1
        for at in range(low, high + 1):
            if (strengths[np.uint64(origin + at - low)] == strongest) != is_open:
                marked[filled], is_open = _CLOSE if is_open else _OPEN, not is_open
                filled += 1
            if at < high:
                marked[np.uint64(filled)] = points[np.uint64(at)] if points[np.uint64(at)] > _CLOSE else _SPACE
                filled += 1
        origin += high - low + 1
    return marked[:filled]
