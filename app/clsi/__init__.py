"""Clustered latent semantic indexing: arrays in, arrays out. The scikit-learn face is `clsi.estimator.CLSI`."""

from clsi.allocation import allocate
from clsi.basis import Basis, fit_basis
from clsi.choice import choose_clusters, choose_rank
from clsi.clustering import Clustering, nearest_centres, spherical_kmeans
from clsi.products import project
from clsi.weighting import Weighting, fit_weighting, select_terms

__all__ = [
    "Basis",
    "Clustering",
    "Weighting",
    "allocate",
    "choose_clusters",
    "choose_rank",
    "fit_basis",
    "fit_weighting",
    "nearest_centres",
    "project",
    "select_terms",
    "spherical_kmeans",
]
