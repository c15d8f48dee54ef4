"""Quotes and minus signs. They match words as they were typed, and no other inflection or synonym."""

import numpy as np
from msgspec.structs import replace

from clsi_server.arrays import Ints, Mask, frozen
from clsi_server.budget import spend
from clsi_server.index import Snapshot
from clsi_server.search.query.graph import Query
from clsi_server.search.query.spans import Run, Span, Spelling, analyse
from clsi_server.search.query.terms import Alternative, Terms
from clsi_server.search.retrieve.lists import JOINED_WORD, WORD
from clsi_server.search.retrieve.masks import mask_of
from clsi_server.search.retrieve.merging import FULL
from clsi_server.text import JOINED

_MOST_WARNED = 5


def within_operators(query: Query) -> Mask:
    """The scope, less what its phrases and exclusions rule out. They bind every hit, however it is found."""
    snapshot, allowed = query.terms.snapshot, query.scope
    if not (query.phrases or query.excluded):
        return allowed
    spend(len(allowed) // 4)
    for phrase in _distinct(query.phrases):
        allowed = mask_of(_rows_with(snapshot, phrase, allowed), len(allowed))
    if query.excluded:
        remaining, phrases = allowed.copy(), _distinct(query.excluded)
        allowed = frozen(remaining)
        # Any one of the single words excludes, so together they are a phrase of one position.
        single = tuple(spelling for phrase in phrases if len(phrase) == 1 for spelling in phrase[0])
        for phrase in [phrase for phrase in phrases if len(phrase) > 1] + [(single,)] * bool(single):
            remaining[_rows_with(snapshot, phrase, allowed)] = False
    return allowed


def spelled_minuses(snapshot: Snapshot, runs: list[Run], scope: Mask) -> list[str]:
    """Read a minus as text where a document in scope has it after the same word, as in `rm -rf`. Returns warnings."""
    lexicon, warnings = snapshot.model.lexicon, []
    for at, run in enumerate(runs):
        if at and run.piece.excluded and not run.piece.quoted and not runs[at - 1].piece.excluded:
            before, word = runs[at - 1].spans[-1], f"-{run.spans[0].word}"
            signed = Spelling(word, lexicon.analyser.terms([JOINED + word])[0])
            if _is_spelled(snapshot, _spellings(before), signed, _spellings(run.spans[0]), scope):
                runs[at] = analyse(replace(run.piece, excluded=False), lexicon)
                warnings.append(
                    f"-{run.piece.text[:80]} was read as text, because a document has it with {before.word[:80]!r}. "
                    f'To exclude it, write -"{run.piece.text[:80]}".'
                )
    return warnings[:_MOST_WARNED]


# The spellings that may stand at each position.
_Phrase = tuple[tuple[Spelling, ...], ...]


def _is_spelled(
    snapshot: Snapshot, before: tuple[Spelling, ...], signed: Spelling, unsigned: tuple[Spelling, ...], scope: Mask
) -> bool:
    """Right after the word before it; or anywhere beside that word, if as an exclusion it would leave nothing."""
    if not len(flagged := _rows_with(snapshot, ((signed,),), scope)):
        return False
    among = mask_of(flagged, len(scope))
    if len(_rows_with(snapshot, (before, (signed,)), among)):
        return True
    rows = _rows_with(snapshot, (before,), scope)
    return bool(among[rows].any()) and len(_rows_with(snapshot, (unsigned,), mask_of(rows, len(scope)))) == len(rows)


def _spellings(span: Span) -> tuple[Spelling, ...]:
    return Spelling(span.word, span.term), *span.spellings


def _distinct(phrases: list[list[Span]]) -> list[_Phrase]:
    return list(dict.fromkeys(tuple(map(_spellings, phrase)) for phrase in phrases))


def _rows_with(snapshot: Snapshot, phrase: _Phrase, allowed: Mask) -> Ints:
    positions = {position: at for at, position in enumerate(dict.fromkeys(phrase))}
    # The first columns are the distinct positions, and the rest their further spellings.
    spellings = [position[0] for position in positions] + [each for position in positions for each in position[1:]]
    terms = Terms.look_up(snapshot, [term for _, term in spellings], [word for word, _ in spellings])
    for position, column in positions.items():
        if len(position) > 1 or len(phrase) == 1:
            terms.merge(column, [Alternative.word(mark + word, FULL) for word, _ in position for mark in ("", JOINED)])
    rows = terms.rows_with_all(range(len(positions)), allowed)
    if len(phrase) == 1 or not len(rows):
        return rows
    columns, widest = {each: at for at, each in enumerate(spellings)}, max(map(len, phrase))
    chosen = np.array([[columns[each] for each in (position * widest)[:widest]] for position in phrase])
    words = terms.lists.table[:, chosen, WORD : JOINED_WORD + 1]
    return terms.runs_among(rows, words.reshape(len(words), len(phrase), -1), by_term=False).rows
