"""Dendrograms: agglomerative clustering of a few hundred vectors, by scipy."""

from dataclasses import dataclass
from typing import Literal

import msgspec
import numpy as np

from clsi_server.arrays import Doubles, Floats

Metric = Literal["cosine", "euclidean", "cityblock", "minkowski", "mahalanobis"]
Linkage = Literal["average", "single", "complete", "weighted", "centroid", "median", "ward"]

MOST_LEAVES = 500
COVARIANCE_FROM = 4000

# Of float32 vectors, distances that differ by less are the same, and a variance this far below the largest is none.
_ROUNDING = 1e-6


class Leaf(msgspec.Struct):
    id: str
    label: str


@dataclass(frozen=True, eq=False)
class Tree:
    linkage: Doubles  # (leaves - 1, 4) in scipy's form: the two nodes joined, the height, and the leaves below
    order: list[int]  # of the leaves, in a drawing whose lines do not cross
    cophenetic: float | None  # None where it is undefined
    clusters: list[int] | None  # of each leaf at the cut, numbered from 0 in the order of the drawing


def whitened(vectors: Floats, population: Floats) -> Doubles:
    """Coordinates in which the Euclidean distance is that of Mahalanobis, under the population's covariance.

    The leaves' own will not do: under it, any k + 1 or fewer vectors are all equally far apart.
    """
    if len(population) < 2:
        return vectors.astype(np.float64)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(population, rowvar=False)))
    kept = variances > _ROUNDING * max(variances[-1], _ROUNDING)
    return np.asarray(vectors @ (axes * kept / np.sqrt(np.where(kept, variances, 1))))


def grow(vectors: Floats | Doubles, metric: Metric, p: float, linkage: Linkage, cut: float | None) -> Tree:
    """For `mahalanobis` the vectors must be `whitened`. `p` is Minkowski's power."""
    # Imported here, so that a process that grows no tree pays neither the time nor the memory.
    from scipy.cluster import hierarchy
    from scipy.spatial.distance import pdist

    if len(vectors) < 2:
        alone = [0] * len(vectors)
        return Tree(np.empty((0, 4)), alone, None, None if cut is None else alone)
    points = vectors.astype(np.float64)
    if metric == "minkowski":
        distances = pdist(points, metric, p=p)
    else:
        distances = pdist(points, "euclidean" if metric == "mahalanobis" else metric).clip(min=0)
    joins = hierarchy.linkage(distances, linkage).astype(np.float64)
    order: list[int] = hierarchy.leaves_list(joins).tolist()
    heights = hierarchy.cophenet(joins)
    varied = min(np.ptp(distances), np.ptp(heights)) > _ROUNDING
    cophenetic = float(np.corrcoef(distances, heights)[0, 1]) if varied else None
    if cut is None:
        return Tree(joins, order, cophenetic, None)
    labels = hierarchy.fcluster(joins, cut, "distance").tolist()
    numbers = {label: number for number, label in enumerate(dict.fromkeys(labels[leaf] for leaf in order))}
    return Tree(joins, order, cophenetic, [numbers[label] for label in labels])
