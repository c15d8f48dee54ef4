"""The collocations of some documents, as people wrote them."""

import re

import msgspec
import numpy as np

from clsi_server.arrays import Ints
from clsi_server.explore.boilerplate import boilerplate_of
from clsi_server.explore.sampling import sample
from clsi_server.explore.syllables import repeats
from clsi_server.explore.tokens import read_tokens_within
from clsi_server.index import Snapshot
from clsi_server.index.collocations import strong_pairs

DOCUMENTS_READ = 20_000
WORDS_READ = 4_000_000

_CLAUSE_BREAK = re.compile(r"""[.,;:!?()\[\]"“”。、，]""")


class Collocation(msgspec.Struct):
    """`count` is how often the pair occurs in what was read, and `score` its log-likelihood ratio."""

    text: str
    count: int
    score: float


def list_collocations(snapshot: Snapshot, rows: Ints, limit: int) -> tuple[list[Collocation], bool]:
    """The strongest pairs of terms in the rows, and whether only part of the text was read."""
    tokens = read_tokens_within(snapshot, sample(rows, DOCUMENTS_READ), WORDS_READ)
    positions = np.flatnonzero(tokens.plain())
    terms, term_ids = tokens.terms()
    follows = np.diff(tokens.text_offsets.searchsorted(positions, side="right"), prepend=-1) == 0
    boilerplate = set(snapshot.model.space.terms.take(boilerplate_of(snapshot).terms).tolist())
    found: list[Collocation] = []
    for starts, score in strong_pairs(terms, term_ids[positions], follows, 3 * limit):
        pair = terms.take(term_ids[positions[starts[0] : starts[0] + 2]]).tolist()
        if all(term in boilerplate or not any(map(str.isalpha, term)) for term in pair):
            continue
        text = tokens.spell(positions[starts], positions[starts + 1])
        # The index has no punctuation, so only now does it show whether the two words belong together.
        if text and not _CLAUSE_BREAK.search(text) and not repeats(text, (each.text for each in found)):
            found.append(Collocation(text, len(starts), round(score, 2)))
        if len(found) == limit:
            break
    return found, tokens.cut or len(rows) > DOCUMENTS_READ
