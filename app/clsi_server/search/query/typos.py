"""Corrections: the words in scope that a typed one may be a slip for, judged with the query's other words in view."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from clsi_server.arrays import Mask
from clsi_server.index import Snapshot
from clsi_server.search.query.graph import Query
from clsi_server.search.query.spans import Span
from clsi_server.search.query.terms import Alternative, Terms
from clsi_server.search.query.words import count_in_ranges
from clsi_server.search.retrieve.edits import near, near_in_segments
from clsi_server.search.retrieve.masks import mask_of


class _Attempt(NamedTuple):
    shortest: int  # letters typed
    shortest_in_context: int  # where the other words can vouch for the correction
    edits: int
    trusted: int  # leading letters that are taken to be right


# Tried in turn until one finds a word. A short word is a slip away from many others, and people seldom get the first
# letter wrong.
_ATTEMPTS = _Attempt(4, 3, 1, 1), _Attempt(5, 4, 1, 0), _Attempt(8, 6, 2, 1)
_SHORTEST_NEW_INITIAL = 6
_LONGEST = 40
_CODE = re.compile(r"[\0-`{-\x7f]")
# Leaving a letter out and swapping two are the commonest slips.
_LIKELY = 3
_MOST_CORRECTED = 8
_RUNNERS_UP = 4
_RUNNER_UP = 70  # hundredths of the weight

# A word that the collection has is doubted where no document holds a short query, or if it is this rare and long.
_SHORT, _RARE, _SHORTEST_RARE = 5, 2, 5
_FAR_COMMONER = 6


def candidates(snapshot: Snapshot, word: str, among: Mask, *, vouched: bool, unfinished: bool) -> list[tuple[str, int]]:
    """Near words with how many of these documents hold each, the likeliest first. Codes are never corrected."""
    if len(word) > _LONGEST or _CODE.search(word):
        return []
    for attempt in _ATTEMPTS:
        if len(word) < (attempt.shortest_in_context if vouched else attempt.shortest):
            break
        found = _near_words(snapshot, word, among, attempt, unfinished=False)
        if unfinished and attempt.trusted and len(word) >= attempt.shortest:
            _raise_to(found, _near_words(snapshot, word, among, attempt, unfinished=True).items())
        if not vouched and len(word) < _SHORTEST_NEW_INITIAL:
            found = {each: count for each, count in found.items() if each[1:] != word[1:]}
        found.pop(word, None)
        if found:
            return sorted(found.items(), key=lambda pair: (-pair[1] * _likelihood(word, pair[0]), pair[0]))
    return []


def _near_words(snapshot: Snapshot, word: str, among: Mask, attempt: _Attempt, *, unfinished: bool) -> dict[str, int]:
    how = {"edits": attempt.edits, "trusted": attempt.trusted}
    ranges = near_in_segments(snapshot.packed, word, titles=False, **how, unfinished=unfinished)
    found = count_in_ranges(snapshot, ranges, among)
    lexicon = snapshot.model.lexicon
    if len(table := lexicon.synonym_words):
        # A synonym stands for its group even where no document spells it.
        words = [table[at] for span in near(table, word, **how, unfinished=unfinished) for at in range(*span)[:10]]
        counts = Terms.look_up(snapshot, lexicon.analyser.terms(words)).count(among).tolist()
        _raise_to(found, zip(words, counts, strict=True))
    return found


def _raise_to(counts: dict[str, int], others: Iterable[tuple[str, int]]) -> None:
    for word, count in others:
        if count > counts.get(word, 0):
            counts[word] = count


def _likelihood(typed: str, word: str) -> int:
    return _LIKELY if len(word) == len(typed) + 1 or sorted(word) == sorted(typed) else 1


def correct_unknown(query: Query, unknown: list[Span], unfinished: Span | None) -> dict[str, list[str]]:
    """For each word that no document in scope holds, the words to read it as, the best first."""
    snapshot, found = query.terms.snapshot, {}
    columns = {span.column for span in unknown}
    context = _context(query, [column for column in query.required if column not in columns])
    for span in list({span.word: span for span in unknown}.values())[:_MOST_CORRECTED]:
        best: list[tuple[str, int]] = []
        among = query.scope if context is None else context
        if context is not None:
            best = candidates(snapshot, span.word, context, vouched=True, unfinished=span is unfinished)
        # A split, a completion or a longer word may explain it better.
        explained = query.terms.count(among)[span.column] if query.held[span.column] else 0
        if not best and not (explained and context is not None) and (len(span.word) > 4 or len(query.spans) <= _SHORT):
            best = candidates(snapshot, span.word, query.scope, vouched=False, unfinished=span is unfinished)
        if best and best[0][1] > explained:
            found[span.word] = [word for word, _ in best[: 1 + _RUNNERS_UP]]
    return found


def add_runners_up(query: Query, corrected: dict[str, list[str]], *, unfinished: bool) -> None:
    """The word that an unfinished one was corrected to is only the likeliest of several."""
    last = query.spans[-1]
    for words in corrected.values():
        if unfinished and last.word == words[0]:
            _add_words(query, last, words[1:])


def doubt_known(query: Query, unfinished: Span | None) -> None:
    """Add corrections for a word that the collection has: `chocolate desert`, or a slip that a document has too."""
    snapshot, frequencies = query.terms.snapshot, query.terms.frequencies.tolist()
    if len(query.spans) > _SHORT or len(query.full) > _RARE:
        return
    loose = [span for span in query.spans if span.loose and span.counts and query.held[span.column]]
    answered = len(query.full) > 0
    if answered:
        loose = [span for span in loose if len(span.word) >= _SHORTEST_RARE and span is not unfinished]
        # Any word is rare under a narrow filter, so this looks at all that the caller may see.
        if loose and query.terms.visible is not None:
            frequencies = query.terms.count(query.terms.visible, _RARE + 1).tolist()
        loose = [span for span in loose if frequencies[span.column] <= _RARE]
    else:
        # Documents outside the scope must not decide which word is the rarest.
        frequencies = query.terms.count(query.scope).tolist()
    for span in sorted(loose, key=lambda span: frequencies[span.column])[:3]:
        others = [column for column in query.required if column != span.column]
        context = _context(query, others)
        if context is None and not answered:
            continue
        among = query.scope if context is None else context
        best = candidates(snapshot, span.word, among, vouched=False, unfinished=span is unfinished)
        words = [word for word, _ in best if _is_one_slip(span, word, unfinished)]
        if answered:
            # Any rare word has commoner neighbours, so the slip must be a likely one, or they far commoner.
            counts, own = dict(best), len(query.full)
            words = [word for word in words if len(word) > _SHORTEST_RARE]
            words = [word for word in words if counts[word] * _likelihood(span.word, word) >= _FAR_COMMONER * own]
        if words:
            _add_words(query, span, words[: 1 + _RUNNERS_UP] if span is unfinished else words[:1])
            if not answered:
                query.corrections[span.word], query.doubtful = words[0], True
            return


def _is_one_slip(span: Span, word: str, unfinished: Span | None) -> bool:
    """A real word is only taken for a close neighbour, and not for one that merely rhymes with it."""
    return word[0] == span.word[0] and (span is unfinished or abs(len(word) - len(span.word)) <= 1)


def _add_words(query: Query, span: Span, words: list[str]) -> None:
    if terms := query.terms.snapshot.model.lexicon.analyser.terms(words):
        query.add(span.column, [Alternative.term(term, _RUNNER_UP) for term in terms])


def _context(query: Query, columns: list[int]) -> Mask | None:
    """The documents in scope that hold these other words, if there are any."""
    rows = query.holding(columns)
    return mask_of(rows, len(query.scope)) if len(rows) else None
