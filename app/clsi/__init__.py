"""Clustered latent semantic indexing: arrays in, arrays out. For scikit-learn, use `clsi.estimator.CLSI`."""

from clsi.approximation import Approximation, cosines, term_vectors
from clsi.basis import Basis, choose_clusters, choose_rank, fit_basis
from clsi.blocks import Block, allocate, fit_blocks, side_by_side
from clsi.clustering import Clustering, nearest_centres, pddp, spherical_kmeans
from clsi.products import project, row_energy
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
