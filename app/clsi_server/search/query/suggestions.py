"""Completions of a query that is being typed."""

from collections.abc import Iterator
from dataclasses import dataclass
from unicodedata import normalize
from weakref import WeakKeyDictionary

import msgspec
import numpy as np

from clsi.kernels.compiled import kernel
from clsi.kernels.ordering import top
from clsi_server.arrays import Ints, Mask, Offsets, frozen
from clsi_server.budget import spend
from clsi_server.index import Segment, Snapshot
from clsi_server.search.query.graph import parse
from clsi_server.search.query.syntax import read_pieces
from clsi_server.search.query.words import beginning_with, find_use
from clsi_server.search.retrieve.masks import mask_of
from clsi_server.search.retrieve.postings import of_all_in
from clsi_server.search.retrieve.sizes import tokens_in
from clsi_server.strings import Strings
from clsi_server.text import JOINED, STOP, split

# Reading a document's words costs about as much as reading this many postings.
_POSTINGS_A_ROW = 50
_NS_A_TOKEN = 10

# Of each segment, how many of its rows hold each word. Most segments are never asked, so they do not store it.
_HOLDERS: WeakKeyDictionary[Segment, Ints] = WeakKeyDictionary()


class Suggestion(msgspec.Struct):
    text: str
    count: int


@dataclass(slots=True)
class _Tally:
    """Of each word in a span of a segment's, how many allowed rows hold it, and how many right after the previous."""

    segment: Segment
    span: range
    holders: Ints
    followers: Ints
    candidates: Offsets  # places in the span

    def leaders(self, count: int) -> list[tuple[str, bool]]:
        """The best candidates, and whether each is a stop word."""
        places, stop = (self.candidates + self.span.start).astype(np.int32), self.segment.terms.starting_with(STOP)
        terms, holders = self.segment.word_terms[places], self.holders[self.candidates]
        is_stop = (terms >= stop.start) & (terms < stop.stop)
        worth = (self.followers[self.candidates] + holders / (holders.max(initial=0) + 1)).astype(np.float32)
        best = top(places, np.where(is_stop, -1 / worth, worth), count)
        return [(self.segment.batch.words[places[at]], bool(is_stop[at])) for at in best.tolist()]


def suggest(snapshot: Snapshot, q: str, limit: int, visible: Mask | None = None) -> list[Suggestion]:
    """q with its last word completed, or after a space with a next word. A count is of documents with every word."""
    spend(5000 * len(q) + snapshot.size)
    words = split(q)
    if not words:
        return []
    plain = [word for word in words if word.text[0] != JOINED]
    if q[-1].isspace():
        start, prefix = len(q), ""
    else:
        # In a script with no spaces, the last pair is finished, and the next one starts with its second syllable.
        is_pair = len(plain) > 1 and plain[-2].end == plain[-1].start and not words[-1].text.isascii()
        last = plain[-1] if is_pair else words[-1]
        start, prefix = last.start, last.text.removeprefix(JOINED)
    head, typed = q[:start].lstrip(), [word.text for word in plain if word.start < start]
    allowed = _holding(snapshot, head, snapshot.live if visible is None else frozen(visible))
    suggestions: dict[str, int] = {}
    for word, count in _best(list(_tallies(snapshot, prefix, typed[-1] if typed else "", allowed)), limit):
        if len(suggestions) < limit and word not in typed and (use := find_use(snapshot, word, allowed)):
            suggestions.setdefault(head + normalize("NFC", use.written().lower()), count)
    return [Suggestion(text, count) for text, count in suggestions.items()]


def _holding(snapshot: Snapshot, text: str, known: Mask) -> Mask:
    """The known documents that hold every word of the text."""
    query = parse(snapshot, read_pieces(text, operators=False))
    if not query.clauses:
        return known
    return mask_of(query.terms.holders_of_all(query.clauses, known), snapshot.size)


def _tallies(snapshot: Snapshot, prefix: str, previous: str, allowed: Mask) -> Iterator[_Tally]:
    for segment, start, shadowed in zip(snapshot.segments, snapshot.starts, snapshot.shadowed, strict=True):
        mask, after = allowed[start : start + len(segment)], segment.batch.words.index(previous)
        for span in filter(None, beginning_with(segment, prefix)[: 2 if prefix else 1]):
            spend(100 * len(span) + 2 * len(segment))
            if allowed is snapshot.live:
                holders = _all_holders(segment)[span.start : span.stop]
                holders = holders - _count(segment, span, frozen(~mask), -1)[0] if shadowed else holders
                followers = np.zeros_like(holders)
            else:
                holders, followers = _count(segment, span, mask, after)
            # With nothing typed of it, a word must have followed the previous one somewhere.
            yield _Tally(segment, span, holders, followers, np.flatnonzero(holders if prefix else followers))


def _best(tallies: list[_Tally], limit: int) -> list[tuple[str, int]]:
    """Words and their holders: first those that most often follow the previous word. Stop words only if no other."""
    # Twice the limit, as a word may lead overall without leading in any one segment.
    leaders = dict(leader for tally in tallies for leader in tally.leaders(2 * limit))
    words = [word for word, is_stop in leaders.items() if not is_stop] or list(leaders)
    table, holders, followers = Strings.of(words), np.zeros(len(words), np.int64), np.zeros(len(words), np.int64)
    for tally in tallies:
        places = tally.segment.batch.words.find(table) - tally.span.start
        inside = (places >= 0) & (places < len(tally.span))
        holders[inside] += tally.holders[places[inside]]
        followers[inside] += tally.followers[places[inside]]
    order = sorted(range(len(words)), key=lambda at: (-followers[at], -holders[at], words[at].removeprefix(JOINED)))
    return [(words[at], int(holders[at])) for at in order]


def _all_holders(segment: Segment) -> Ints:
    if segment not in _HOLDERS:
        spend(_NS_A_TOKEN * len(segment.batch.tokens) + 20 * len(segment.batch.text_fields))
        rows = np.arange(len(segment), dtype=np.int32)
        _HOLDERS[segment] = _count_holders(*segment.forward, rows, 0, len(segment.batch.words), -1)[0]
    return _HOLDERS[segment]


def _count(segment: Segment, span: range, mask: Mask, after: int) -> tuple[Ints, Ints]:
    """`_count_holders` over the masked rows, or only those that the postings leave."""
    postings, terms = segment.postings, segment.word_terms[span.start : span.stop]
    entries = int((postings.offsets[terms + 1] - postings.offsets[terms]).sum())
    allowed = int(np.count_nonzero(mask))
    spend(min(3 * entries, 3 * _POSTINGS_A_ROW * allowed) + 10 * min(entries, allowed) + 100 * len(terms))
    if entries < _POSTINGS_A_ROW * allowed:
        any_term = np.array([len(terms), *range(len(terms))], np.int32)
        rows = of_all_in(postings.offsets, postings.rows, terms.copy(), any_term, mask)
    else:
        rows = np.flatnonzero(mask).astype(np.int32)
    spend(_NS_A_TOKEN * tokens_in(segment.batch, rows))
    return _count_holders(*segment.forward, rows, span.start, span.stop, after)


@kernel
def _count_holders(
    row_offsets: Offsets,
    text_fields: Ints,
    field_weights: Ints,
    text_offsets: Offsets,
    tokens: Ints,
    word_terms: Ints,
    joined: int,
    rows: Ints,
    low: int,
    high: int,
    after: int,
) -> tuple[Ints, Ints]:
    """How many rows have each word from low to high in a searched text: anywhere, and right after the word `after`."""
    holders, followers = np.zeros(high - low, np.int32), np.zeros(high - low, np.int32)
    last_held, last_followed = np.zeros(high - low, np.int32), np.zeros(high - low, np.int32)
    for row in rows:
        for text in range(row_offsets[row], row_offsets[row + 1]):
            follows = False
            for at in range(text_offsets[text], text_offsets[text + 1] if field_weights[text_fields[text]] else 0):
                word = tokens[np.uint64(at)]
                place = np.uint64(word - low)
                if place < np.uint64(len(holders)):
                    holders[place] += last_held[place] != row + 1
                    last_held[place] = row + 1
                    if follows and word >= joined:
                        followers[place] += last_followed[place] != row + 1
                        last_followed[place] = row + 1
                follows = word == after if word >= joined else follows
    return holders, followers
