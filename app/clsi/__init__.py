"""Clustered latent semantic indexing: arrays in, arrays out. The scikit-learn face is `clsi.estimator.CLSI`."""

from clsi.allocation import allocate
from clsi.approximation import Approximation
from clsi.basis import Basis, fit_basis
from clsi.blocks import Block, fit_blocks, side_by_side
from clsi.choice import choose_clusters, choose_rank
from clsi.clustering import Clustering, nearest_centres, pddp, spherical_kmeans
from clsi.products import project, row_energy
from clsi.spaces import cosines, term_vectors
from clsi.svd import partial_svd
from clsi.update import update_basis
from clsi.weighting import Weighting, fit_weighting, select_terms

__all__ = [
    "Approximation",
    "Basis",
    "Block",
    "Clustering",
    "Weighting",
    "allocate",
    "choose_clusters",
    "choose_rank",
    "cosines",
    "fit_basis",
    "fit_blocks",
    "fit_weighting",
    "nearest_centres",
    "partial_svd",
    "pddp",
    "project",
    "row_energy",
    "select_terms",
    "side_by_side",
    "spherical_kmeans",
    "term_vectors",
    "update_basis",
]
