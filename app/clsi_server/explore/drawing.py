"""A dendrogram as SVG: the root on the left, and a line of text for each leaf on the right."""

import re
from collections.abc import Sequence
from html import escape

from clsi_server.explore.trees import Leaf, Tree

_MARGIN, _LINE, _TREE_WIDTH, _LETTER_WIDTH = 20, 18, 480, 7.5
_TICKS = 4
_INK = "#333"
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#9a7d00", "#6a3d9a")

# XML cannot hold these, even escaped.
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def draw(tree: Tree, leaves: Sequence[Leaf], cut: float | None) -> str:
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
    widest = max((len(leaf.label) for leaf in leaves), default=0)
    width, depth = round(x_of(0) + _LETTER_WIDTH * widest + _MARGIN), bottom + _MARGIN
    frame = f'width="{width}" height="{depth}" viewBox="0 0 {width} {depth}" font-family="sans-serif" font-size="12"'
    paper = '<title>Dendrogram</title><rect width="100%" height="100%" fill="#fff"/>'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', paper, *shapes, "</svg>\n"])


def _text(x: float, y: float, text: str, attributes: str) -> str:
    return f'<text x="{x}" y="{y}" {attributes}>{escape(_FORBIDDEN.sub(" ", text))}</text>'
