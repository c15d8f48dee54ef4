"""Figures 1 and 2 and Tables 2 and 3 of Zeimpekis and Gallopoulos. Tables are printed and plots are saved.

The data folder holds judged/med, judged/cran and judged/cisi in BEIR layout, and matrices/illc1850.mtx.gz.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
from scipy.io import mmread

from benchmarks.matrices import Sparse
from benchmarks.reproduction.experiment import Experiment, timed_runs
from benchmarks.reproduction.paper import COLLECTIONS, METHODS, RANKS, TABLE_2, TABLE_2_RANKS, TABLE_3
from benchmarks.reproduction.plots import Panel, draw
from benchmarks.tables import markdown_table

SINGULAR_VALUES = 50


def by_rank(cran: Experiment, title: str, field: str, scale: str = "linear") -> Panel:
    lines = {name: [getattr(cran.result(name, rank), field) for rank in RANKS] for name in METHODS}
    return Panel(f"{title}, cran lec", "k", RANKS, lines, scale)


def singular_values(path: Path, runs: int) -> dict[str, np.ndarray]:
    X = Sparse(mmread(path).T)

    def of(name: str) -> np.ndarray:
        values = [found.singular_values()[:SINGULAR_VALUES] for found, _ in timed_runs(X, name, SINGULAR_VALUES, runs)]
        return np.mean([np.pad(run, (0, SINGULAR_VALUES - len(run))) for run in values], axis=0)

    return {name: of(name) for name in METHODS}


def summary(cran: Experiment, values: dict[str, np.ndarray]) -> str:
    def row(name: str) -> list[str]:
        result = cran.result(name, 100)
        return [name, f"{result.error:.2f}", f"{result.seconds:.3f}", f"{np.mean(values[name] / values['LSI']):.0%}"]

    return markdown_table(["method", "error, k = 100", "seconds", "illc1850: mean σ̃/σ"], list(map(row, METHODS)))


def table_2(cran: Experiment) -> str:
    def cells(name: str, target: int, printed: tuple[float, int, float]) -> list[str]:
        error = cran.result("LSI", target).error
        rank = next(k for k in itertools.count(target, 10) if cran.result(name, k).error <= error)
        ours = cran.result(name, rank)
        return [f"{ours.seconds:.3f}, {rank}, {ours.precision:.2f}", "{}, {}, {:.2f}".format(*printed)]

    rows = [
        [name, *(cell for pair in zip(TABLE_2_RANKS, printed, strict=True) for cell in cells(name, *pair))]
        for name, printed in TABLE_2.items()
    ]
    return markdown_table(["method", *(f"{k}: {whose}" for k in TABLE_2_RANKS for whose in ("ours", "paper"))], rows)


def table_3(experiments: dict[str, Experiment]) -> str:
    rows = []
    for name in METHODS:
        rows.append([name])
        for column, experiment in enumerate(experiments.values()):
            precision, rank = max((experiment.result(name, rank).precision, rank) for rank in RANKS)
            printed = "{:.2f}, {}".format(*TABLE_3[name][column]) if name in TABLE_3 else ""
            rows[-1] += [f"{precision:.3f}, {rank}", printed]
    header = [cell for name, (scheme, _) in COLLECTIONS.items() for cell in (f"{name} `{scheme}`: ours", "paper")]
    return markdown_table(["method", *header], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reproduction", description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--plots", type=Path, default=Path("docs/plots"), help="the folder for the figures")
    parser.add_argument("--runs", type=int, default=5, help="clusterings to average (default: 5)")
    arguments = parser.parse_args()
    experiments = {name: Experiment(arguments.data / "judged", name, arguments.runs) for name in COLLECTIONS}
    print(*(f"{name}: {e.X.shape[0]:,} documents, {e.X.shape[1]:,} terms" for name, e in experiments.items()), sep="\n")
    values = singular_values(arguments.data / "matrices" / "illc1850.mtx.gz", arguments.runs)

    cran = experiments["cran"]
    arguments.plots.mkdir(parents=True, exist_ok=True)
    draw(
        arguments.plots / "figure-1.png", by_rank(cran, "‖A − Ã‖", "error"), by_rank(cran, "Seconds", "seconds", "log")
    )
    spectrum = Panel("Singular values of illc1850, k = 50", "i", range(1, SINGULAR_VALUES + 1), values)
    draw(arguments.plots / "figure-2.png", by_rank(cran, "11-point precision", "precision"), spectrum)
    print("\nFigures 1 and 2", summary(cran, values), sep="\n\n")
    print("\nTable 2: seconds, k, precision", table_2(cran), sep="\n\n")
    print("\nTable 3: best precision, k", table_3(experiments), sep="\n\n")


if __name__ == "__main__":
    main()
