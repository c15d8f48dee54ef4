"""What each part of the hybrid ranking contributes, and how well its constants carry to a collection unseen.

Runs the service's own search code, in this process, on English folders in BEIR layout. Figures are nDCG@10 as a
ratio to an independent BM25.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.corpora import Judged, read_judged
from benchmarks.relevance import systems
from benchmarks.tables import markdown_table
from clsi_server.index import Snapshot, build_batch, build_generation
from clsi_server.search.matches import Plan, find_matches
from clsi_server.search.query import parse
from clsi_server.search.recipe import RECIPE, SEMANTIC_WEIGHT, Recipe
from clsi_server.search.syntax import read_pieces
from clsi_server.settings import Settings

Constants = dict[str, float]

DEFAULTS: Constants = RECIPE._asdict() | {"semantic_weight": SEMANTIC_WEIGHT}

# Each reaches from off to well past the useful. `phrase` and `title` are for queries that judged sets do not have.
RANGES = {
    "burst": (0, 1.5), "coherence": (0, 0.6), "repetition": (0, 1), "lateness": (0, 0.6), "novelty": (0, 1),
    "length": (0.2, 1), "opening": (0, 2), "kin": (0, 0.5), "pairs": (0, 0.8), "related": (0, 1),
    "temperature": (0.02, 0.15), "lead": (0, 1.5), "feedback": (0, 1), "smoothing": (0, 1),
}  # fmt: skip

ABLATIONS: dict[str, Constants] = {
    "default": {},
    **{f"no {name}": {name: 0.0} for name in RANGES if name not in ("length", "temperature")},
    "b = 0.75": {"length": 0.75},
    "no phrase or title": {"phrase": 0.0, "title": 0.0},
    "no lead, feedback or smoothing": {"lead": 0.0, "feedback": 0.0, "smoothing": 0.0},
    "semantic_weight = 0": {"semantic_weight": 0.0},
}


class Collection:
    """A judged collection, indexed with default settings, and its parsed queries."""

    def __init__(self, judged: Judged) -> None:
        ids = [document["id"] for document in judged.documents]
        batch = build_batch(ids, [msgspec.json.encode(document) for document in judged.documents])
        self.snapshot = Snapshot.of(build_generation([batch], Settings(), None, lambda *_: None), 0)
        self.judged, self.ids = judged, batch.ids.tolist()
        pieces = [read_pieces(text, operators=False) for text in judged.queries.values()]
        self.queries = [parse(self.snapshot, each, typos=True) for each in pieces]
        self.baseline = systems.keyword_baselines(judged, "en")["BM25"]

    def ratio(self, changes: Constants) -> float:
        constants, live = DEFAULTS | changes, self.snapshot.live
        plan = Plan("hybrid", "auto", constants.pop("semantic_weight"), False, systems.DEPTH, live, live)
        plan = replace(plan, recipe=Recipe(**constants))
        rankings = []
        for query in self.queries:
            matches = find_matches(query, plan)
            best = self.snapshot.best(matches.rows, matches.scores, systems.DEPTH)
            rankings.append([self.ids[row] for row in matches.rows[best].tolist()])
        return systems.ndcg(self.judged, rankings) / self.baseline


def constants_at(point: np.ndarray) -> Constants:
    """From coordinates between 0 and 1."""
    return {name: float(low + x * (high - low)) for (name, (low, high)), x in zip(RANGES.items(), point, strict=True)}


def choose(points: np.ndarray, ratios: np.ndarray) -> Constants:
    """The peak of a parabola in each constant, fitted to all trials. The best trial itself would be mostly luck."""
    design = np.hstack([points, points**2, np.ones((len(points), 1))])
    linear, square = np.linalg.lstsq(design, ratios)[0][:-1].reshape(2, -1)
    grid = np.linspace(0, 1, 101)[:, None]
    return constants_at(grid[(grid * linear + grid**2 * square).argmax(axis=0), 0])


def leave_one_out(collections: list[Collection], trials: int) -> tuple[list[float], Constants]:
    """Each collection's ratio with constants chosen on the others, and the constants chosen on all."""
    points = np.random.default_rng(0).random((trials, len(RANGES)))
    ratios = np.array([[each.ratio(constants_at(point)) for each in collections] for point in points])
    chosen = [choose(points, np.delete(ratios, out, axis=1).mean(axis=1)) for out in range(len(collections))]
    return list(map(Collection.ratio, collections, chosen)), choose(points, ratios.mean(axis=1))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.recipe", description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--trials", type=int, default=400, help="random constants to try; 0 for the ablation alone")
    options = parser.parse_args()
    collections = [Collection(read_judged(folder)) for folder in options.folders]
    results = {name: [each.ratio(changes) for each in collections] for name, changes in ABLATIONS.items()}
    if options.trials and len(collections) > 1:
        results["chosen without the collection"], chosen = leave_one_out(collections, options.trials)
        results["chosen on all"] = [each.ratio(chosen) for each in collections]
        print("Chosen on all:", ", ".join(f"{name} {value:.2f}" for name, value in chosen.items()), end="\n\n")
    rows = [[name, *(f"{ratio:.3f}" for ratio in [*ratios, np.mean(ratios)])] for name, ratios in results.items()]
    print(markdown_table(["ratio to BM25", *(each.judged.name for each in collections), "mean"], rows))


if __name__ == "__main__":
    main()
