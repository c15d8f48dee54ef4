"""Related terms: those whose k-term vectors are nearest (Yu's lecture, definition 10)."""

from collections.abc import Sequence

import msgspec
import numpy as np

from clsi.arrays import unit_rows
from clsi.kernels.compiled import kernel
from clsi.kernels.ordering import top
from clsi.kernels.primitives import prefetch
from clsi_server.arrays import Floats, Ints, frozen
from clsi_server.budget import spend
from clsi_server.explore.sampling import relisted, vectors_of
from clsi_server.explore.terms import WORDS_READ, Occurrences, singular_values, term_units
from clsi_server.explore.tokens import read_tokens_within
from clsi_server.index import Snapshot
from clsi_server.index.postings import read_list
from clsi_server.strings import Strings
from clsi_server.text import EXTRAS, PART, latent, split

COMPARED_TERMS = 20_000

# A term of one or two documents is near everything else in them, which says nothing of its meaning. A small
# collection has few other terms, so the least document frequency starts at 1, and rises with the collection's size.
_DOCUMENTS_PER_STEP = 200
_MIN_DF = 3

_DOCUMENTS_READ = 6
_DOCUMENTS_FOLDED = 100
_ROUNDING = 1e-4


class RelatedTerm(msgspec.Struct):
    term: str
    cosine: float


class RelatedTerms(msgspec.Struct):
    """`sampled` says that only the commonest terms were compared."""

    terms: list[RelatedTerm]
    sampled: bool


def related_terms(snapshot: Snapshot, text: str, limit: int) -> RelatedTerms:
    model = snapshot.model
    direction, own = direction_of(snapshot, text)
    if not direction.any():
        return RelatedTerms([], False)
    candidates, sampled = _candidates(snapshot)
    scales = singular_values(model).astype(np.float32)
    cosines = _cosines(frozen(model.space.basis), candidates, direction * scales, scales**2)
    cosines[np.isin(candidates, own)] = 0
    # Some will be numbers or boilerplate, or left only in deleted documents.
    best = top(candidates, cosines, 4 * limit)
    best = best[cosines[best] > _ROUNDING]
    nearest = candidates[best]
    rows = _rows_containing(snapshot, model.space.terms.take(nearest), _DOCUMENTS_READ)
    words = Occurrences(read_tokens_within(snapshot, rows, WORDS_READ)).spell_first(nearest, limit)
    pairs = zip(nearest.tolist(), cosines[best].tolist(), strict=True)
    return RelatedTerms([RelatedTerm(words[term], cosine) for term, cosine in pairs if term in words], sampled)


def direction_of(snapshot: Snapshot, text: str) -> tuple[Floats, Ints]:
    """The unit k-term vector of a word, or the mean of several; zero if no document has any. Also their basis rows."""
    spend()
    model = snapshot.model
    terms = _terms_of(snapshot, text)
    basis_rows = model.space.terms.find(Strings.of(terms))
    total = np.zeros((1, model.space.rank), np.float32)
    for term, basis_row in zip(terms, basis_rows.tolist(), strict=True):
        rows = _rows_containing(snapshot, Strings.of([term]), 1 if basis_row >= 0 else _DOCUMENTS_FOLDED)
        if len(rows):
            total += term_units(model, np.array([basis_row])) if basis_row >= 0 else _folded_in(snapshot, rows)
    return unit_rows(total)[0], basis_rows


def _terms_of(snapshot: Snapshot, text: str) -> Sequence[str]:
    lexicon, words = snapshot.model.lexicon, [word.text for word in split(text) if word.text[0] != PART]
    terms = lexicon.analyser.terms(words)
    plain = [term for term, word in zip(terms, words, strict=True) if not word.startswith(EXTRAS)]
    terms = list(dict.fromkeys([*terms, *(concept for _, concept in lexicon.phrases_in(plain))]))
    return [term for term, wanted in zip(terms, latent(terms), strict=True) if wanted]


def _folded_in(snapshot: Snapshot, rows: Ints) -> Floats:
    """A new or rare term has no row of Q. But its row of QΣ is tV, and the documents' vectors are the rows of VΣ."""
    scales = singular_values(snapshot.model)
    total = vectors_of(snapshot, rows).sum(axis=0, keepdims=True)
    return unit_rows(total / np.where(scales > _ROUNDING, scales, np.inf))


def _candidates(snapshot: Snapshot) -> tuple[Ints, bool]:
    df = snapshot.model.frequencies
    fewest = min(1 + snapshot.model.documents // _DOCUMENTS_PER_STEP, _MIN_DF)
    terms = np.flatnonzero(df >= fewest).astype(np.int32)
    if len(terms) <= COMPARED_TERMS:
        return terms, False
    keys = df[terms].astype(np.int64) << 32 | terms
    return terms[keys >= np.partition(keys, -COMPARED_TERMS)[-COMPARED_TERMS]], True


def _rows_containing(snapshot: Snapshot, terms: Strings, count: int) -> Ints:
    """The first `count` live rows that contain each term, one term after another."""
    found: list[list[Ints]] = [[] for _ in range(len(terms))]
    for segment, start in zip(snapshot.segments, snapshot.starts, strict=True):
        offsets, live = segment.inverted.offsets, snapshot.live[start:]
        for parts, term in zip(found, segment.terms.find(terms).tolist(), strict=True):
            if term >= 0:
                rows = read_list(segment.postings, offsets.item(term), offsets.item(term + 1)).rows
                rows = rows[:count] if live[rows[:count]].all() else rows[live[rows]][:count]
                parts.append(rows + start)
    firsts = [relisted(snapshot, np.concatenate(parts))[:count] for parts in found if parts]
    return np.concatenate([np.empty(0, np.int32), *firsts])


@kernel
def _cosines(basis: Floats, terms: Ints, scaled: Floats, squares: Floats) -> Floats:
    """The cosine of each term's row of QΣ with a unit vector u, given Σu and Σ², with no copy of Q."""
    cosines = np.empty(len(terms), np.float32)
    for i in range(len(terms)):
        if i + 4 < len(terms):
            prefetch(basis, terms[i + 4] * len(scaled), len(scaled))
        row, along, length = basis[terms[i]], np.float32(0), np.float32(0)
        for j in range(len(scaled)):
            along += row[j] * scaled[j]
            length += row[j] * row[j] * squares[j]
        cosines[i] = min(along / np.sqrt(length), 1) if length > 0 else 0
    return cosines
