"""The paper's two figures, each a pair of panels with one line a method."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

MARKERS = "os^vD<>xP*"


class Panel(NamedTuple):
    title: str
    x_label: str
    x: Sequence[int]
    lines: Mapping[str, Sequence[float]]
    scale: str = "linear"


def draw(path: Path, *panels: Panel) -> None:
    figure = Figure(figsize=(11, 5), layout="constrained")
    for axes, panel in zip(figure.subplots(1, len(panels)), panels, strict=True):
        for marker, (name, values) in zip(MARKERS, panel.lines.items(), strict=True):
            axes.plot(panel.x, values, label=name, marker=marker, markersize=3.5, linewidth=1)
        axes.set(title=panel.title, xlabel=panel.x_label, yscale=panel.scale)
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    figure.savefig(path, dpi=100)
