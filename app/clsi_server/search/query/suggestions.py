"""Completions of a query that is being typed."""

from collections.abc import Iterator
from dataclasses import dataclass
from unicodedata import normalize
from weakref import WeakKeyDictionary

import msgspec
import numpy as np

from clsi.kernels.compiled import kernel
from clsi.kernels.ordering import top
from clsi.kernels.primitives import wide
from clsi_server.arrays import Ints, Mask, Offsets, frozen
from clsi_server.budget import spend
from clsi_server.index import Segment, Snapshot
from clsi_server.index.forward import read_row, room_for
from clsi_server.index.packed import Part, part_of
from clsi_server.search.query.reader import Reading, read_query
from clsi_server.search.query.terms import Alternative, Terms
from clsi_server.search.query.typos import candidates
from clsi_server.search.query.words import as_written
from clsi_server.search.retrieve.masks import mask_of, rows_of
from clsi_server.search.retrieve.merging import FULL
from clsi_server.search.retrieve.sizes import tokens_in
from clsi_server.strings import Strings
from clsi_server.text import JOINED, PART, STOP, Word, split

_READ_AT_ONCE = 2000
_NS_A_TOKEN = 10
# Of each segment, the document frequency of each word. Most segments are never asked, so they do not store it.
_FREQUENCIES: WeakKeyDictionary[Segment, Ints] = WeakKeyDictionary()


class Suggestion(msgspec.Struct):
    text: str
    count: int


@dataclass(slots=True)
class _Tally:
    """Of each word in a span of a segment's, how many allowed rows hold it, and how many right after the previous."""

    segment: Segment
    span: range
    frequencies: Ints
    followers: Ints
    candidates: Offsets  # indices in the span

    def leaders(self, count: int) -> list[tuple[str, bool]]:
        """The best candidates, and whether each is a stop word."""
        ids, stop = (self.candidates + self.span.start).astype(np.int32), self.segment.terms.starting_with(STOP)
        terms, frequencies = self.segment.word_terms[ids], self.frequencies[self.candidates]
        is_stop = (terms >= stop.start) & (terms < stop.stop)
        worth = (self.followers[self.candidates] + frequencies / (frequencies.max(initial=0) + 1)).astype(np.float32)
        best = top(ids, np.where(is_stop, -1 / worth, worth), count)
        return [(self.segment.batch.words[ids[at]], bool(is_stop[at])) for at in best.tolist()]


def suggest(snapshot: Snapshot, q: str, limit: int, visible: Mask | None = None) -> list[Suggestion]:
    """q with its last word completed, or after a space with a next word. A count is of documents with every word."""
    spend(5000 * len(q) + snapshot.size)
    words = [word for word in split(q) if word.text[0] != PART]
    if not words:
        return []
    plain = [word for word in words if word.text[0] != JOINED]
    if q[-1].isspace():
        start, prefix = len(q), ""
    else:
        # In a script with no spaces, the last pair is finished, and the next one starts with its second syllable.
        is_pair = len(plain) > 1 and plain[-2].end == plain[-1].start and not words[-1].text.isascii()
        last = min((word for word in words if word.end == plain[-1].end and not is_pair), key=_start, default=plain[-1])
        start, prefix = last.start, last.text.removeprefix(JOINED)
    scope = snapshot.live if visible is None else frozen(visible)
    before = [word for word in plain if word.start < start]
    allowed, corrections = _holding(snapshot, q[:start], scope, visible)
    head, typed = (
        _corrected(snapshot, q[:start], before, corrections, scope),
        [corrections.get(w.text, w.text) for w in before],
    )
    best = _best(list(_tallies(snapshot, prefix, typed[-1] if typed else "", allowed)), limit)
    if prefix and not best:
        best = candidates(snapshot, prefix, allowed, vouched=bool(typed), unfinished=True)
    suggestions: dict[str, int] = {}
    for word, count in best:
        if len(suggestions) < limit and word not in typed and (written := _shown(snapshot, word, allowed)):
            suggestions.setdefault(head + written, count)
    return [Suggestion(text, count) for text, count in suggestions.items()]


def _start(word: Word) -> int:
    return word.start


def _shown(snapshot: Snapshot, word: str, allowed: Mask) -> str | None:
    written = as_written(snapshot, word, allowed)
    return written and normalize("NFC", written.lower())


def _corrected(snapshot: Snapshot, text: str, words: list[Word], corrections: dict[str, str], scope: Mask) -> str:
    for word in reversed(words):
        if correction := corrections.get(word.text):
            text = text[: word.start] + (_shown(snapshot, correction, scope) or correction) + text[word.end :]
    return text.lstrip()


def _holding(snapshot: Snapshot, text: str, scope: Mask, visible: Mask | None) -> tuple[Mask, dict[str, str]]:
    """The documents in scope that hold every word of the text, and the corrections that this took."""
    query = read_query(snapshot, text, Reading(scope, visible, typos=True, mode="keyword"))
    if not query.required:
        return scope, {}
    complete = all(query.held[column] for column in query.required)
    return mask_of(query.full if complete else query.full[:0], snapshot.size), query.corrections


def _tallies(snapshot: Snapshot, prefix: str, previous: str, allowed: Mask) -> Iterator[_Tally]:
    readable = allowed if allowed is snapshot.live or not prefix else _completing(snapshot, prefix, allowed)
    for segment, start, deletions in zip(snapshot.segments, snapshot.starts, snapshot.deletions, strict=True):
        words, mask = segment.batch.words, readable[start : start + len(segment)]
        spans = [words.starting_with(prefix), words.starting_with(JOINED + prefix)]
        for span in filter(None, spans[: 2 if prefix else 1]):
            spend(100 * len(span) + 2 * len(segment))
            if allowed is snapshot.live:
                frequencies = _all_frequencies(segment)[span.start : span.stop]
                if deletions.count:
                    frequencies = frequencies - _count(snapshot, segment, span, ~mask, -1)[0]
                followers = np.zeros_like(frequencies)
            else:
                frequencies, followers = _count(snapshot, segment, span, mask, words.index(previous))
            # With nothing typed of it, a word must have followed the previous one somewhere.
            yield _Tally(segment, span, frequencies, followers, np.flatnonzero(frequencies if prefix else followers))


def _completing(snapshot: Snapshot, prefix: str, allowed: Mask) -> Mask:
    """Of many allowed documents, the postings tell which are worth reading."""
    if np.count_nonzero(allowed) < _READ_AT_ONCE:
        return allowed
    terms = Terms.look_up(snapshot, [""])
    terms.merge(
        0, [Alternative.prefix(mark + prefix, FULL) for mark in ("", JOINED)], context=rows_of(allowed, len(allowed))
    )
    return mask_of(terms.rows_with_all([0], allowed), len(allowed))


def _best(tallies: list[_Tally], limit: int) -> list[tuple[str, int]]:
    """Words and their frequencies, first those that most often follow the previous word. Stop words if no other."""
    # Twice the limit, as a word may lead overall without leading in any one segment.
    leaders = dict(leader for tally in tallies for leader in tally.leaders(2 * limit))
    words = [word for word, is_stop in leaders.items() if not is_stop] or list(leaders)
    table, counts, followers = Strings.of(words), np.zeros(len(words), np.int64), np.zeros(len(words), np.int64)
    for tally in tallies:
        indices = tally.segment.batch.words.find(table) - tally.span.start
        inside = (indices >= 0) & (indices < len(tally.span))
        counts[inside] += tally.frequencies[indices[inside]]
        followers[inside] += tally.followers[indices[inside]]
    order = sorted(range(len(words)), key=lambda at: (-followers[at], -counts[at], words[at].removeprefix(JOINED)))
    return [(words[at], int(counts[at])) for at in order]


def _all_frequencies(segment: Segment) -> Ints:
    if segment not in _FREQUENCIES:
        spend(_NS_A_TOKEN * int(segment.batch.forward.offsets[-1, 1]))
        rows = np.arange(len(segment), dtype=np.int32)
        _FREQUENCIES[segment] = _count_in_rows(part_of(segment), rows, 0, len(segment.batch.words), -1)[0]
    return _FREQUENCIES[segment]


def _count(snapshot: Snapshot, segment: Segment, span: range, mask: Mask, after: int) -> tuple[Ints, Ints]:
    spend(10 * int(np.count_nonzero(mask)))
    rows = np.flatnonzero(mask).astype(np.int32)
    spend(_NS_A_TOKEN * tokens_in(snapshot.packed, rows + snapshot.starts[snapshot.segments.index(segment)]))
    return _count_in_rows(part_of(segment), rows, span.start, span.stop, after)


@kernel
def _count_in_rows(part: Part, rows: Ints, low: int, high: int, after: int) -> tuple[Ints, Ints]:
    """How many rows have each word from low to high in a searched text: anywhere, and right after the word `after`."""
    forward, joined, field_weights = part.forward, part.joined, part.field_weights
    _, text_fields, text_offsets, tokens = texts = room_for(part.most_tokens, 1)
    counts, followers = np.zeros(high - low, np.int32), np.zeros(high - low, np.int32)
    last_held, last_followed = np.zeros(high - low, np.int32), np.zeros(high - low, np.int32)
    for row in rows:
        for text in range(read_row(forward, wide(row), texts, 0)):
            follows = False
            for at in range(text_offsets[text], text_offsets[text + 1] if field_weights[text_fields[text]] else 0):
                word = tokens[np.uint64(at)]
                index = np.uint64(word - low)
                if index < np.uint64(len(counts)):
                    counts[index] += last_held[index] != row + 1
                    last_held[index] = row + 1
                    if follows and word >= joined:
                        followers[index] += last_followed[index] != row + 1
                        last_followed[index] = row + 1
                follows = word == after if word >= joined else follows
    return counts, followers
