"""The map: a point in the plane for each document, such that it lies near its nearest neighbours.

Two principal components would pile most topics on each other. Here they only give the start. Then neighbours attract
and random pairs repel, by the stochastic gradient descent of LargeVis and UMAP.
"""

import numpy as np

from clsi.arrays import unit_rows
from clsi.kernels.compiled import kernel
from clsi.parallel import spans
from clsi_server.arrays import Floats, Ints

MOST_POINTS = 5000

_NEIGHBOURS = 10
_EPOCHS = 150
_REPELLED = 3
_START_SPREAD = 5
_BLOCK = 512


def lay_out(units: Floats) -> Floats:
    """(n, 2) points in the unit square, on one scale for both axes, of n unit vectors."""
    if len(units) < 2:
        return np.full((len(units), 2), 0.5, np.float32)
    # Left in, what all documents share would make the blandest ones everyone's neighbours.
    centred = units - units.mean(axis=0)
    points = _principal_plane(centred)
    _descend(points, _nearest(unit_rows(centred)))
    low, high = points.min(axis=0), points.max(axis=0)
    return np.asarray(((points - (low + high) / 2) / (float((high - low).max()) or 1) + 0.5).clip(0, 1), np.float32)


def _principal_plane(centred: Floats) -> Floats:
    axes = np.linalg.eigh(centred.T @ centred)[1][:, :-3:-1]
    plane = centred @ (axes * np.sign(axes[np.abs(axes).argmax(axis=0), range(axes.shape[1])]))
    # Points in one place would feel no force to part them.
    points = np.random.default_rng(0).normal(0, 0.01, (len(centred), 2)).astype(np.float32)
    points[:, : plane.shape[1]] += plane * (_START_SPREAD / max(float(plane.std()), 1e-3))
    return points


def _nearest(units: Floats) -> Ints:
    """(n, neighbours) each vector's nearest others. Among few vectors, ten would reach into other subjects."""
    count = min(_NEIGHBOURS, int(len(units) ** 0.5))
    nearest = np.empty((len(units), count), np.int32)
    for block in spans(len(units), _BLOCK):
        distances = -units[block] @ units.T
        np.fill_diagonal(distances[:, block], np.inf)
        nearest[block] = np.sort(np.argpartition(distances, count - 1)[:, :count])
    return nearest


@kernel
def _descend(points: Floats, nearest: Ints) -> None:
    """Descend on the cross-entropy of the neighbour graph, where two points at distance d are linked by 1/(1 + d²)."""
    state = 1
    for epoch in range(_EPOCHS):
        rate = 1 - epoch / _EPOCHS
        for k in range(nearest.shape[1]):
            for i in range(len(points)):
                j = nearest[i, k]
                dx, dy = points[i, 0] - points[j, 0], points[i, 1] - points[j, 1]
                pull = rate / (1 + dx * dx + dy * dy)
                points[j, 0] += pull * dx
                points[j, 1] += pull * dy
                x, y = points[i, 0] - pull * dx, points[i, 1] - pull * dy
                for _ in range(_REPELLED):
                    state = state * 6364136223846793005 + 1442695040888963407
                    other = ((state >> 32) & 0xFFFFFFFF) * len(points) >> 32
                    dx, dy = x - points[other, 0], y - points[other, 1]
                    squared = dx * dx + dy * dy
                    push = rate * (other != i) / ((0.05 + squared) * (1 + squared))
                    x, y = x + push * dx, y + push * dy
                points[i, 0], points[i, 1] = x, y
