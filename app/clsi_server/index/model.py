"""A model: what a rebuild learns."""

from dataclasses import dataclass

import numpy as np

from clsi import Weighting, project
from clsi.arrays import Sparse
from clsi.neighbours import Centres, to_unit
from clsi.parallel import SERIAL
from clsi.products import row_energy
from clsi_server.arrays import Floats, Ints
from clsi_server.index.topicality import Topicality
from clsi_server.index.vocabulary import Lexicon
from clsi_server.strings import Strings


@dataclass(frozen=True, eq=False)
class Space:
    """The latent space: which terms it has, how they are weighted, and the basis."""

    terms: Strings  # sorted
    weighting: Weighting
    basis: Floats  # (terms, rank) Q_U

    @property
    def rank(self) -> int:
        return int(self.basis.shape[1])

    def fold_in(self, counts: Sparse) -> tuple[Floats, Floats]:
        """Of each document: Q_Uᵀa at unit length, (n, k), and the share of ‖a‖² that the basis captures, (n,)."""
        weighted = self.weighting.documents(counts)
        projections, energies = project(weighted, self.basis, SERIAL), row_energy(weighted).astype(np.float32)
        shares = np.einsum("ij,ij->i", projections, projections) / np.where(energies > 0, energies, 1)
        return to_unit(projections, np.sqrt(energies)), shares


@dataclass(frozen=True, eq=False)
class Model:
    id: str  # random: a segment is of use only under the model that it was built for
    settings: str  # `Settings.of_model` at the rebuild
    lexicon: Lexicon
    space: Space
    centres: Centres  # none where the collection is small enough for exact cosines
    clusters: int
    energies: Floats  # (rank,) the share of ‖A‖² that the first 1, 2, … columns of the basis capture
    topicality: Topicality
    documents: int  # that the collection had; 0 for the model that serves until the first rebuild
    frequencies: Ints  # of each of the space's terms: about how many of those held it
