"""The terms of some documents: which stand out, how they are written, and how they group."""

from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from clsi import spherical_kmeans, term_vectors
from clsi.arrays import unit_rows
from clsi_server.arrays import Doubles, Floats, Ints, frozen, offsets_of
from clsi_server.explore.reading import Reading, read_within
from clsi_server.explore.sampling import sample
from clsi_server.index import Snapshot
from clsi_server.index.model import Model

# How much is read to learn which terms some documents use.
DOCUMENTS_READ = 4000
WORDS_READ = 1_000_000

CLUSTERED_TERMS = 2000
_LABEL_TERMS = 8

# A group is compared with the others as if they had this many more documents, typical of the whole collection.
_PRIOR_DOCUMENTS = 20
# And this much of one holder counts for the others: a word in a single document may be there by chance.
_CHANCE = 0.8


class TermCluster(msgspec.Struct):
    terms: list[str]
    size: int


class Uses:
    """Where a reading has each term of the space."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        terms = reading.basis_rows()
        keys = np.sort((terms.astype(np.int64) << 32 | np.arange(len(terms)))[terms >= 0])
        self._terms, self._places = keys >> 32, keys & 0xFFFFFFFF

    def holders(self, groups: Ints, count: int) -> "sparse.csr_array[np.int32, tuple[int, int]]":
        """(count, terms) how many documents of each group hold each term, given the group of each document."""
        owners = self.reading.owners()[self._places]
        first = (np.diff(self._terms, prepend=-1) != 0) | (np.diff(owners, prepend=-1) != 0)
        entries = np.ones(np.count_nonzero(first), np.int32), (groups[owners[first]], self._terms[first])
        return sparse.csr_array(entries, shape=(count, len(self.reading.snapshot.model.space.terms)))

    def spell(self, term: int, documents: range | None = None) -> str | None:
        """The term's commonest word as people wrote it, in all the reading or a run of its rows; None if unused."""
        places = self._places[slice(*self._terms.searchsorted([term, term + 1]))]
        if documents is not None:
            places = places[slice(*places.searchsorted(self.reading.offsets[[documents.start, documents.stop]]))]
        return self.reading.spell(places, places) if len(places) else None

    def spell_first(self, terms: NDArray[np.integer], count: int, documents: range | None = None) -> dict[int, str]:
        """The first `count` of the terms that are fit to show: in use, and not a mere number or character."""
        shown: dict[int, str] = {}
        for term in terms[: 4 * count].tolist():
            if len(shown) == count:
                break
            word = self.spell(term, documents)
            if word and len(word) > 1 and any(map(str.isalpha, word)):
                shown[term] = word
        return shown


def singular_values(model: Model) -> Doubles:
    """Σ, up to a factor."""
    return np.sqrt(np.maximum(np.diff(model.energies.astype(np.float64), prepend=0), 0))


def term_units(model: Model, terms: NDArray[np.integer]) -> Floats:
    """The terms' rows of QΣ, at unit length."""
    return unit_rows(term_vectors(model.space.basis[terms], singular_values(model)))


def frequencies(snapshot: Snapshot) -> Ints:
    """How many of the generation's documents hold each term of the space, which was made of its terms."""
    segment = snapshot.generation.segment
    return frozen(np.diff(segment.postings.offsets)[segment.basis_rows >= 0].astype(np.int32))


def describe(snapshot: Snapshot, groups: Sequence[Ints]) -> list[list[str]]:
    """For each group of rows, the words that tell it from the others, the most telling first."""
    if not groups:
        return []
    samples = [sample(rows, DOCUMENTS_READ // len(groups)) for rows in groups]
    sizes = np.array([len(rows) for rows in samples])
    uses = Uses(read_within(snapshot, np.concatenate(samples), WORDS_READ))
    holders = uses.holders(np.repeat(np.arange(len(groups), dtype=np.int32), sizes), len(groups))
    usual, starts = _usual_shares(snapshot), offsets_of(sizes).tolist()
    totals = np.bincount(holders.indices, holders.data)
    described = []
    for group, size in enumerate(sizes.tolist()):
        entries = slice(*holders.indptr[group : group + 2])
        terms, held = holders.indices[entries], holders.data[entries]
        others = totals[terms] - held + _CHANCE + _PRIOR_DOCUMENTS * usual[terms]
        shares, elsewhere = (held - _CHANCE) / size, others / (starts[-1] - size + _PRIOR_DOCUMENTS)
        # Like the term's part in the divergence of the group from the rest, but positive even for a group on its own.
        scores = shares * np.log1p(shares / elsewhere) * shares / (shares + elsewhere) * _topicality(snapshot, terms)
        ranked = terms[np.argsort(-scores, kind="stable")]
        described.append(list(uses.spell_first(ranked, _LABEL_TERMS, range(*starts[group : group + 2])).values()))
    return described


def leading_terms(snapshot: Snapshot, rows: Ints) -> tuple[Uses, Ints, Doubles]:
    """A sample of the rows, the terms that it has, from the weightiest down, and their weights."""
    rows = sample(rows, DOCUMENTS_READ)
    uses = Uses(read_within(snapshot, rows, WORDS_READ))
    holders = uses.holders(np.zeros(len(rows), np.int32), 1)
    terms = holders.indices
    weights = holders.data * np.log1p(1 / _usual_shares(snapshot)[terms]) * _topicality(snapshot, terms)
    order = np.argsort(-weights, kind="stable")
    return uses, terms[order], weights[order].astype(np.float64)


def cluster_terms(snapshot: Snapshot, rows: Ints, count: int, limit: int) -> tuple[list[TermCluster], bool]:
    """The leading terms of the rows in at most `count` clusters, largest first, and whether any were left out."""
    uses, terms, weights = leading_terms(snapshot, rows)
    sampled = uses.reading.cut or len(rows) > DOCUMENTS_READ or len(terms) > CLUSTERED_TERMS
    terms, weights = terms[:CLUSTERED_TERMS], weights[:CLUSTERED_TERMS]
    units = term_units(snapshot.model, terms)
    clustering = spherical_kmeans(units, count, np.random.default_rng(0), iterations=30)
    clusters = []
    for label, centre in enumerate(clustering.centres):
        members = np.flatnonzero(clustering.labels == label)
        typical = members[np.argsort(-(units[members] @ centre) * weights[members] ** 0.25, kind="stable")]
        if words := uses.spell_first(terms[typical], limit):
            clusters.append(TermCluster(list(words.values()), len(members)))
    return sorted(clusters, key=lambda cluster: -cluster.size), sampled


def _usual_shares(snapshot: Snapshot) -> Doubles:
    return frequencies(snapshot) / max(len(snapshot.generation.segment), 1)


def _topicality(snapshot: Snapshot, terms: Ints) -> Floats:
    """Enough to sink `results` and `obtained`, but not to lift a word of a few documents over one of most."""
    topicality = snapshot.model.topicality
    return np.asarray(np.sqrt(topicality.bursts[terms] * topicality.coherences[terms]).clip(0.5, 1.5), np.float32)
