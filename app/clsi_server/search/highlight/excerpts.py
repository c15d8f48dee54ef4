"""The best stretches of a hit's texts, for highlights and for passages."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np

from clsi.kernels.compiled import inlined, kernel
from clsi_server.arrays import Bytes, Ints, Mask
from clsi_server.budget import spend
from clsi_server.index import Segment, Snapshot
from clsi_server.index.originals import Original
from clsi_server.search.answer import Hit
from clsi_server.search.highlight.matches import (
    END,
    END_MATCH,
    FIRST_MATCH,
    HIT,
    PATTERN,
    START,
    TEXT,
    WEIGHT,
    find_marks,
    query_patterns,
    related_patterns,
)
from clsi_server.search.query.graph import Query
from clsi_server.text import locate, locate_stripped, strip_markup
from clsi_server.text.shapes import LEADING, MARK, Points, is_alphanumeric

# The columns of a window. Its offsets are into the code points of all the sources together.
SOURCE, ORIGIN, LOW, HIGH, SCORE = range(5)

# Hits are read together, which saves calls, unless that would make one long step.
_BYTES_TOGETHER = 1 << 16
# A text that has no match and more words than this is searched for related ones; a shorter one gives its opening.
_LONG_TEXT = 150

_NEW_LINE, _SPACE, _DOT, _QUESTION, _EXCLAMATION = b"\n .?!"
_FULL_STOPS = tuple(map(ord, "。！？।؟"))


class Source(msgspec.Struct, gc=False):
    """A text that has matches."""

    hit: int  # a place on the page
    field: str
    item: int | None  # which of the field's strings, if it has several
    text: str


@dataclass(slots=True)
class Excerpts:
    sources: list[Source]
    table: Ints  # the sources, as `marks` has them
    matches: Ints  # in code points
    points: Points
    windows: Ints  # source by source, the best first


class _Shape(NamedTuple):
    width: int
    most: int
    with_markup: bool


class _Document(msgspec.Struct, gc=False):
    hit: int
    segment: Segment
    row: int  # in the segment
    body: msgspec.Raw | None


def find_excerpts(
    query: Query, rows: Ints, whole: Sequence[Hit], width: int, count: int, *, passages: bool
) -> Iterator[Excerpts]:
    """Up to `count` windows of about `width` characters in each source of the rows, a few hits at a time.

    `whole` has the rows' hits if those hold whole documents, and else is empty.
    Passages keep their markup, since their offsets are into the stored text, and each hit's longest text has one.
    """
    packed, patterns, shape = query.terms.snapshot.packed, query_patterns(query), _Shape(width, count, passages)
    for group, documents in _groups(query.terms.snapshot, rows, whole):
        table, matches = find_marks(patterns, packed, group, always_longest=passages)
        unmatched = _long_and_unmatched(table, matches) if query.vector is not None else []
        for source in unmatched:
            hit, text = table[source, HIT], table[source, TEXT]
            related = related_patterns(query, documents[hit].segment, documents[hit].row, text)
            sources, near = find_marks(related, packed, group[hit : hit + 1], always_longest=True)
            yield _excerpts([documents[hit]], sources[sources[:, TEXT] == text], near, shape)
        table = np.delete(table, unmatched, axis=0) if unmatched else table
        yield _excerpts(documents, table, matches, shape)


def _groups(snapshot: Snapshot, rows: Ints, whole: Sequence[Hit]) -> Iterator[tuple[Ints, list[_Document]]]:
    """Hits to read together: their rows, ascending, and their documents."""
    order = rows.argsort()
    rows, first, size = rows.take(order), 0, 0
    documents: list[_Document] = []
    for hit, row in zip(order.tolist(), rows.tolist(), strict=True):
        segment, local = snapshot.locate(row)
        own = segment.batch.bodies.sizes.item(local)
        if documents and size + own > _BYTES_TOGETHER:
            yield rows[first : first + len(documents)], documents
            first, size, documents = first + len(documents), 0, []
        documents.append(_Document(hit, segment, local, whole[hit].document if whole else None))
        size += own
    if documents:
        yield rows[first:], documents


def _long_and_unmatched(table: Ints, matches: Ints) -> list[int]:
    weights = matches.data
    return [
        source
        for source, (*_, first, _, tokens) in enumerate(table.tolist())
        if not weights[first, WEIGHT] and tokens > _LONG_TEXT
    ]


def _excerpts(documents: list[_Document], table: Ints, matches: Ints, shape: _Shape) -> Excerpts:
    width, count, with_markup = shape
    sources, lengths, read, field_read = [], [], -1, -1
    for hit, _, field, item, items, _, _, _ in table.tolist():
        if hit != read:
            document, read, field_read = documents[hit], hit, -1
            original = Original(document.segment, document.row, document.body)
        if field != field_read:
            name, field_read = document.segment.batch.fields[field], field
            texts = original.texts(name, items)
        text = texts[item] if with_markup else strip_markup(texts[item])
        sources.append(Source(document.hit, name, item if items > 1 else None, text))
        lengths.append(len(text))
    spend((40 + 5 * count) * sum(lengths) + 5000 * count * len(sources))
    shown = [source.text for source in sources]
    points, shapes, spans = locate(*shown) if with_markup else locate_stripped("\n".join(shown))
    windows = _windows(points, shapes, spans, np.array(lengths, np.int32), table, matches, width, count)
    return Excerpts(sources, table, matches, points, windows)


@kernel
def _windows(
    points: Points, shapes: Bytes, spans: Ints, lengths: Ints, table: Ints, matches: Ints, width: int, most: int
) -> Ints:
    """Turn the matches' tokens into code points, in place, and choose each source's windows, which do not overlap."""
    windows = np.empty((min(len(table) * most, len(matches)), 5), np.int32)
    patterns = 1
    for match in range(len(matches)):
        patterns = max(patterns, matches[match, PATTERN] + 1)
    repeats, taken = np.zeros(patterns, np.int32), np.zeros(len(matches), np.bool_)
    count = origin = word = 0
    for source in range(len(table)):
        end, first_word, first_window = origin + lengths[source], word, count
        while word < len(spans) and spans[word, 0] < end:
            word += 1
        first, last = table[source, FIRST_MATCH], table[source, END_MATCH]
        for match in range(first, last):
            # Should a newer Unicode split this text otherwise than its batch did, a mark may slip, but only within it.
            start, stop = first_word + matches[match, START], first_word + matches[match, END]
            matches[match, START] = spans[start, 0] if stop < word else origin
            matches[match, END] = spans[stop, 1] if stop < word else origin
        for _ in range(most):
            low, high, score = _densest(matches, first, last, taken, repeats, width)
            if score < 0:
                break
            floor, ceiling = origin, end
            for other in range(first_window, count):
                if windows[other, HIGH] <= low:
                    floor = max(floor, windows[other, HIGH])
                else:
                    ceiling = min(ceiling, windows[other, LOW])
            low, high = _widen(points, shapes, low, min(high, ceiling), floor, ceiling, width)
            for match in range(first, last):
                taken[match] |= matches[match, START] <= high and matches[match, END] >= low
            windows[count, SOURCE], windows[count, ORIGIN], windows[count, SCORE] = source, origin, score
            windows[count, LOW], windows[count, HIGH] = low, high
            count += 1
        origin = end + 1
    return windows[:count]


@inlined
def _densest(matches: Ints, first: int, last: int, taken: Mask, repeats: Ints, width: int) -> tuple[int, int, int]:
    """The extent and score of the best run of free matches that fits the width; a score of -1 if none is free.

    A pattern's nth repeat adds 1/n² of its weight, so a run with more of the query's words beats one with more marks.
    """
    best, best_tail, best_head, score, tail = -1, 0, 0, 0, first
    for head in range(first, last + 1):
        is_barrier = head == last or taken[head]
        while tail < head and (is_barrier or matches[head, END] - matches[tail, START] > width):
            score -= matches[tail, WEIGHT] // np.int64(repeats[matches[tail, PATTERN]]) ** 2
            repeats[matches[tail, PATTERN]] -= 1
            tail += 1
        if is_barrier:
            tail = head + 1
            continue
        repeats[matches[head, PATTERN]] += 1
        score += matches[head, WEIGHT] // np.int64(repeats[matches[head, PATTERN]]) ** 2
        if score > best:
            best, best_tail, best_head = score, tail, head
    low, high = matches[best_tail, START], matches[best_tail, END]
    for match in range(best_tail, best_head + 1):
        low, high = min(low, matches[match, START]), max(high, matches[match, END])
    return low, high, best


@inlined
def _widen(points: Points, shapes: Bytes, low: int, high: int, floor: int, ceiling: int, width: int) -> tuple[int, int]:
    """Add context up to the width, from the start of a sentence where one is in reach, and trim white space."""
    if ceiling - floor > width:
        room = max(width - (high - low), 0)
        # Leave most of the room for what follows, unless the text ends first.
        ideal = min(low - room // 3, ceiling - width)
        start = _cut(points, shapes, max(floor, min(low - 3 * room // 4, ideal)), low, ideal, floor)
        reach = min(max(start + width, high), ceiling)
        floor, ceiling = start, _cut(points, shapes, max(high, reach - width // 3), reach, reach, ceiling)
    while floor < low and points[floor] <= _SPACE:
        floor += 1
    while ceiling > high and points[ceiling - 1] <= _SPACE:
        ceiling -= 1
    return floor, ceiling


@inlined
def _cut(points: Points, shapes: Bytes, low: int, high: int, ideal: int, edge: int) -> int:
    """The best place from low to high to cut: the edge or a sentence's end, else a space, else between syllables."""
    best, best_worth = high, -(1 << 62)
    for at in range(low, high + 1):
        quality = 3
        if at != edge and 0 < at < len(points):
            before, here = points[np.uint64(at - 1)], points[np.uint64(at)]
            if here <= _SPACE:
                quality = 3 if here == _NEW_LINE or before in (_DOT, _QUESTION, _EXCLAMATION) else 2
            elif before < 128 or before not in _FULL_STOPS:
                shape, previous = shapes[np.uint64(at)], shapes[np.uint64(at - 1)]
                is_inside = (
                    shape == MARK or previous == LEADING or (is_alphanumeric(shape) and is_alphanumeric(previous))
                )
                quality = 0 if is_inside else 1
            if quality == 2 and abs(at - ideal) > 30:  # A far space is no better than a near syllable.
                quality = 1
        worth = (quality << 32) - abs(at - ideal)
        if worth > best_worth:
            best, best_worth = at, worth
    return best
