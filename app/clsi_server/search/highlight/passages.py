"""Passages: a hit's best stretches of plain text, for a language model to read."""

from collections.abc import Sequence

from clsi_server.arrays import Ints
from clsi_server.search.answer import Hit, Passage
from clsi_server.search.highlight.excerpts import find_excerpts
from clsi_server.search.highlight.headings import Headings
from clsi_server.search.highlight.matches import END_MATCH, FIRST_MATCH, START, STRENGTH, UNMARKED
from clsi_server.search.query.graph import Query

_WIDTH = 800
# A title or a tag may hold every word and tell a reader nothing, so text shorter than this counts for less.
_TELLING = 200


def passages_of(query: Query, rows: Ints, whole: Sequence[Hit], count: int) -> list[list[Passage]]:
    """Of each row, best first. If its longest text has no match, the part of it nearest in meaning comes last."""
    ranked: list[list[tuple[bool, float, Passage]]] = [[] for _ in range(len(rows))]
    for found in find_excerpts(query, rows, whole, _WIDTH, count, passages=True):
        matched = (found.matches[found.table[:, FIRST_MATCH], STRENGTH] != UNMARKED).tolist()
        headings = [Headings(source.text) for source in found.sources]
        for number, origin, low, high, score in found.windows.tolist():
            source, start, end = found.sources[number], low - origin, high - origin
            # A passage may begin with the end of the section before, so its first match decides.
            places = found.matches[slice(*found.table[number, [FIRST_MATCH, END_MATCH]]), START]
            first = int(places[places >= low].min(initial=high)) - origin
            heading = headings[number].above(first)
            passage = Passage(source.field, source.text[start:end], start, end, source.item, heading)
            ranked[source.hit].append((matched[number], score * min((end - start) / _TELLING, 1) ** 0.5, passage))
    return [
        [passage for *_, passage in sorted(passages, key=lambda each: each[:2], reverse=True)[:count]]
        for passages in ranked
    ]
