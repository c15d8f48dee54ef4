"""Words, as against terms: which begin in some way, where one is used, and how it was written there."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clsi.kernels.compiled import kernel
from clsi_server.arrays import Ints, Mask, Offsets, frozen
from clsi_server.budget import OverBudget, steps_left
from clsi_server.index import Segment, Snapshot
from clsi_server.index.originals import Original
from clsi_server.search.retrieve.sizes import tokens_of
from clsi_server.text import JOINED

# How many uses of a word are enough to estimate its share of a term's documents.
_USES = 4


@dataclass(slots=True)
class Use:
    """Where an allowed document uses a word."""

    segment: Segment
    row: int  # in the segment
    text: int
    token: int  # in the text
    share: float  # roughly, of the segment's allowed holders of the word's term, how many have the word itself

    def written(self) -> str:
        """The word as this document has it, before folding."""
        return Original(self.segment, self.row).written(self.text, self.token, self.token)


def beginning_with(segment: Segment, prefix: str) -> tuple[range, range]:
    """The places of the plain words, and of the joined ones, that begin so."""
    words = segment.batch.words
    return words.starting_with(prefix), words.starting_with(JOINED + prefix)


def has_form(segment: Segment, term: int, spans: Sequence[range], allowed: Mask) -> bool:
    """Whether one of the segment's allowed rows has the term as a word from these spans."""
    return any(
        _use_in(segment, span.start + at, allowed)
        for span in spans
        for at in np.flatnonzero(segment.word_terms[span.start : span.stop] == term).tolist()
    )


def find_use(snapshot: Snapshot, word: str, allowed: Mask) -> Use | None:
    """A use of the word in a searched field. Its term will not do: only hidden documents may have this form of it."""
    allowed = frozen(allowed)
    for segment, start in zip(snapshot.segments, snapshot.starts, strict=True):
        place = segment.batch.words.index(word)
        if place >= 0 and (use := _use_in(segment, place, allowed[start : start + len(segment)])):
            return use
    return None


def _use_in(segment: Segment, word: int, allowed: Mask) -> Use | None:
    postings = segment.postings
    row, text, token, share = _find_use(*segment.forward, postings.offsets, postings.rows, word, allowed, steps_left(2))
    if share < 0:
        raise OverBudget
    return Use(segment, row, text, token, share) if share else None


@kernel
def _find_use(
    row_offsets: Offsets,
    text_fields: Ints,
    field_weights: Ints,
    text_offsets: Offsets,
    tokens: Ints,
    word_terms: Ints,
    joined: int,
    offsets: Offsets,
    rows: Ints,
    word: int,
    allowed: Mask,
    most: int,
) -> tuple[int, int, int, float]:
    """The row, text and token of a use, and the share of the rows looked at that had one; -1 past `most` steps."""
    use, used, seen = (0, 0, 0), 0, 0
    for posting in range(offsets[word_terms[word]], offsets[word_terms[word] + 1]):
        row = np.int64(rows[posting])
        most -= 50 + tokens_of(row_offsets, text_offsets, int(row)) if allowed[row] else 1
        if most < 0:
            return 0, 0, 0, -1.0
        if not allowed[row]:
            continue
        seen += 1
        for text in range(row_offsets[row], row_offsets[row + 1]):
            at, end = np.uint64(text_offsets[text]), np.uint64(text_offsets[text + 1])
            while at < end and tokens[at] != word:
                at += np.uint64(1)
            if at < end and field_weights[text_fields[text]]:
                use, used = (int(row), text, int(np.int64(at) - text_offsets[text])), used + 1
                break
        if used == _USES:
            break
    return use[0], use[1], use[2], used / max(seen, 1)
