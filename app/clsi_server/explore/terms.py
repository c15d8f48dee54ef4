"""The terms of some documents: which stand out, how they are written, and how they group."""

from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from clsi import spherical_kmeans, term_vectors
from clsi.arrays import unit_rows
from clsi_server.arrays import Doubles, Floats, Ints, offsets_of
from clsi_server.explore.sampling import sample
from clsi_server.explore.syllables import repeats
from clsi_server.explore.tokens import Tokens, read_tokens_within
from clsi_server.index import Snapshot
from clsi_server.index.model import Model

# How much is read to learn which terms some documents use.
DOCUMENTS_READ = 4000
WORDS_READ = 1_000_000

CLUSTERED_TERMS = 2000
_LABEL_TERMS = 8

# A group is compared with the others as if they had this many more documents, typical of the whole collection.
_PRIOR_DOCUMENTS = 20
# This much of a term's document frequency is moved from the group to the others: one occurrence may be chance.
_CHANCE = 0.8
# A term's weight is its frequency times log(_ALL / its share of the collection). Above 1, so that it is never 0.
_ALL = 1.1


class TermCluster(msgspec.Struct):
    terms: list[str]
    size: int


class Occurrences:
    """The positions at which some tokens have each term of the latent space that can name a subject."""

    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens
        terms = tokens.subject_terms()
        keys = np.sort((terms.astype(np.int64) << 32 | np.arange(len(terms)))[terms >= 0])
        self._terms, self._positions = keys >> 32, keys & 0xFFFFFFFF

    def document_frequencies(self, groups: Ints, count: int) -> "sparse.csr_array[np.int32, tuple[int, int]]":
        """(count, terms) how many documents of each group hold each term, given the group of each document."""
        documents = self.tokens.documents()[self._positions]
        first = (np.diff(self._terms, prepend=-1) != 0) | (np.diff(documents, prepend=-1) != 0)
        entries = np.ones(np.count_nonzero(first), np.int32), (groups[documents[first]], self._terms[first])
        return sparse.csr_array(entries, shape=(count, len(self.tokens.snapshot.model.space.terms)))

    def spell(self, term: int, documents: range | None = None) -> str | None:
        """The term's commonest word as people wrote it, in all the documents or a range of them; None if unused."""
        positions = self._positions[slice(*self._terms.searchsorted([term, term + 1]))]
        if documents is not None:
            bounds = self.tokens.offsets[[documents.start, documents.stop]]
            positions = positions[slice(*positions.searchsorted(bounds))]
        return self.tokens.spell(positions, positions) if len(positions) else None

    def spell_first(self, terms: NDArray[np.integer], count: int, documents: range | None = None) -> dict[int, str]:
        """The first `count` of the terms that are fit to show: in use, new, and not a mere number or character."""
        shown: dict[int, str] = {}
        for term in terms[: 12 * count].tolist():
            if len(shown) == count:
                break
            word = self.spell(term, documents)
            if word and len(word) > 1 and any(map(str.isalpha, word)) and not repeats(word, shown.values()):
                shown[term] = word
        return shown


def singular_values(model: Model) -> Doubles:
    """Σ, up to a factor."""
    return np.sqrt(np.maximum(np.diff(model.energies.astype(np.float64), prepend=0), 0))


def term_units(model: Model, terms: NDArray[np.integer]) -> Floats:
    """The terms' rows of QΣ, at unit length."""
    return unit_rows(term_vectors(model.space.basis[terms], singular_values(model)))


def distinctive_words(snapshot: Snapshot, groups: Sequence[Ints]) -> list[list[str]]:
    """For each group of rows, the words that tell it from the others, the most telling first."""
    if not groups:
        return []
    samples = [sample(rows, DOCUMENTS_READ // len(groups)) for rows in groups]
    sizes = np.array([len(rows) for rows in samples])
    occurrences = Occurrences(read_tokens_within(snapshot, np.concatenate(samples), WORDS_READ))
    group_ids = np.repeat(np.arange(len(groups), dtype=np.int32), sizes)
    frequencies = occurrences.document_frequencies(group_ids, len(groups))
    usual, starts = _collection_shares(snapshot), offsets_of(sizes).tolist()
    totals = np.bincount(frequencies.indices, frequencies.data)
    described = []
    for group, size in enumerate(sizes.tolist()):
        entries = slice(*frequencies.indptr[group : group + 2])
        terms, df = frequencies.indices[entries], frequencies.data[entries]
        others = totals[terms] - df + _CHANCE + _PRIOR_DOCUMENTS * usual[terms]
        shares, elsewhere = (df - _CHANCE) / size, others / (starts[-1] - size + _PRIOR_DOCUMENTS)
        # Like the term's part in the divergence of the group from the rest, but positive even for a group on its own.
        scores = shares * np.log1p(shares / elsewhere) * shares / (shares + elsewhere) * _topicality(snapshot, terms)
        ranked = terms[np.argsort(-scores, kind="stable")]
        words = occurrences.spell_first(ranked, _LABEL_TERMS, range(*starts[group : group + 2]))
        described.append(list(words.values()))
    return described


def leading_terms(snapshot: Snapshot, rows: Ints) -> tuple[Occurrences, Ints, Doubles]:
    """A sample of the rows, the terms that it has, from the weightiest down, and their weights."""
    rows = sample(rows, DOCUMENTS_READ)
    occurrences = Occurrences(read_tokens_within(snapshot, rows, WORDS_READ))
    frequencies = occurrences.document_frequencies(np.zeros(len(rows), np.int32), 1)
    terms = frequencies.indices
    weights = frequencies.data * np.log(_ALL / _collection_shares(snapshot)[terms]) * _topicality(snapshot, terms)
    order = np.argsort(-weights, kind="stable")
    return occurrences, terms[order], weights[order].astype(np.float64)


def cluster_terms(snapshot: Snapshot, rows: Ints, count: int, limit: int) -> tuple[list[TermCluster], bool]:
    """The leading terms of the rows in at most `count` clusters, largest first, and whether any were left out."""
    occurrences, terms, weights = leading_terms(snapshot, rows)
    sampled = occurrences.tokens.cut or len(rows) > DOCUMENTS_READ or len(terms) > CLUSTERED_TERMS
    terms, weights = terms[:CLUSTERED_TERMS], weights[:CLUSTERED_TERMS]
    units = term_units(snapshot.model, terms)
    clustering = spherical_kmeans(units, count, np.random.default_rng(0), iterations=30)
    clusters = []
    for label, centre in enumerate(clustering.centres):
        members = np.flatnonzero(clustering.labels == label)
        typical = members[np.argsort(-(units[members] @ centre) * weights[members] ** 0.25, kind="stable")]
        if words := occurrences.spell_first(terms[typical], limit):
            clusters.append(TermCluster(list(words.values()), len(members)))
    return sorted(clusters, key=lambda cluster: -cluster.size), sampled


def _collection_shares(snapshot: Snapshot) -> Doubles:
    model = snapshot.model
    return np.asarray(model.frequencies * model.topicality.substance / max(model.documents, 1), np.float64)


def _topicality(snapshot: Snapshot, terms: Ints) -> Floats:
    """A factor that demotes general words such as `results`. It is clipped, so that it cannot outweigh frequency."""
    topicality = snapshot.model.topicality
    return np.asarray(np.sqrt(topicality.bursts[terms] * topicality.coherences[terms]).clip(0.5, 1.5), np.float32)
