"""Dendrograms: agglomerative clustering of a few hundred vectors by scipy, and its drawing."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Literal
from unicodedata import east_asian_width

import msgspec
import numpy as np

from clsi_server.arrays import Doubles, Floats

Metric = Literal["cosine", "euclidean", "cityblock", "minkowski", "mahalanobis"]
Linkage = Literal["average", "single", "complete", "weighted", "centroid", "median", "ward"]

MOST_LEAVES = 500
COVARIANCE_FROM = 4000

# Of float32 vectors, distances that differ by less are the same, and a variance this far below the largest is none.
_ROUNDING = 1e-6

_MARGIN, _LINE, _TREE_WIDTH, _LETTER_WIDTH, _WIDE_WIDTH = 20, 18, 480, 8.5, 15
_TICKS = 4
_INK = "#333"
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#9a7d00", "#6a3d9a")
# XML cannot hold these, even escaped.
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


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

    The covariance of the leaves themselves is of no use: under it, k + 1 or fewer vectors are all equally far apart.
    """
    if len(population) < 2:
        return vectors.astype(np.float64)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(population, rowvar=False)))
    kept = variances > _ROUNDING * max(variances[-1], _ROUNDING)
    return np.asarray(vectors @ (axes * kept / np.sqrt(np.where(kept, variances, 1))))


def build_tree(vectors: Floats | Doubles, metric: Metric, p: float, linkage: Linkage, cut: float | None) -> Tree:
    """For `mahalanobis` the vectors must be `whitened`. `p` is Minkowski's power."""
    # Imported here, so that a process that builds no tree pays neither the time nor the memory.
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


def draw(tree: Tree, leaves: Sequence[Leaf], cut: float | None) -> str:
    """The tree as SVG: the root on the left, and a line of text for each leaf on the right."""
    tallest = float(tree.linkage[:, 2].max(initial=0)) or 1.0
    top, bottom = 2 * _MARGIN, 2 * _MARGIN + _LINE * len(leaves)

    def x_of(height: float) -> float:
        return round(_MARGIN + _TREE_WIDTH * (1 - height / tallest), 1)

    places = {leaf: (x_of(0), top + _LINE * (line + 0.5)) for line, leaf in enumerate(tree.order)}
    colours = {leaf: _COLOURS[tree.clusters[leaf] % len(_COLOURS)] if tree.clusters else _INK for leaf in tree.order}
    shapes = [_text(x + 6, y + 4, leaves[leaf].label, f'fill="{colours[leaf]}"') for leaf, (x, y) in places.items()]
    for node, (a, b, height, _) in enumerate(tree.linkage.tolist(), len(leaves)):
        (xa, ya), (xb, yb), x = places[a], places[b], x_of(height)
        places[node] = x, round((ya + yb) / 2, 1)
        colours[node] = colours[a] if cut is not None and height <= cut else _INK
        shapes.append(f'<path d="M{xa} {ya}H{x}V{yb}H{xb}" fill="none" stroke="{colours[node]}"/>')

    shapes.append(f'<path d="M{x_of(tallest)} {top - 8}H{x_of(0)}" stroke="#999"/>')
    for height in (tallest * tick / _TICKS for tick in range(_TICKS + 1)):
        shapes.append(_text(x_of(height), top - 14, f"{height:.3g}", f'fill="{_INK}" text-anchor="middle"'))
    if cut is not None and cut <= tallest:
        shapes.append(f'<path d="M{x_of(cut)} {top - 8}V{bottom}" stroke="#999" stroke-dasharray="4"/>')
    widest = max((_width(leaf.label) for leaf in leaves), default=0)
    width, depth = round(x_of(0) + widest + _MARGIN), bottom + _MARGIN
    frame = f'width="{width}" height="{depth}" viewBox="0 0 {width} {depth}" font-family="sans-serif" font-size="12"'
    paper = '<title>Dendrogram</title><rect width="100%" height="100%" fill="#fff"/>'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', paper, *shapes, "</svg>\n"])


def _width(label: str) -> float:
    """Roughly, since the reader chooses the font. Chinese, Japanese and Korean characters and emoji are wide."""
    return sum(_WIDE_WIDTH if east_asian_width(letter) in ("W", "F") else _LETTER_WIDTH for letter in label)


def _text(x: float, y: float, text: str, attributes: str) -> str:
    return f'<text x="{x}" y="{y}" {attributes}>{escape(_FORBIDDEN.sub(" ", text))}</text>'
