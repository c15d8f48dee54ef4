"""What each part of the hybrid ranking contributes, and how well its constants carry to a collection unseen.

Runs the service's own search code, in this process, on English folders in BEIR layout. Figures are nDCG@10 as a
ratio to an independent BM25.
"""

import argparse
import sys
from pathlib import Path
from statistics import fmean

import msgspec
import numpy as np

from benchmarks.corpora import Document, Judged, read_judged
from benchmarks.relevance import systems
from benchmarks.relevance.__main__ import as_prose
from benchmarks.tables import markdown_table
from clsi_server.evaluation.metrics import ndcg
from clsi_server.index import Snapshot, build_batch, build_generation
from clsi_server.search import matching
from clsi_server.search.pipeline import semantic_weight
from clsi_server.search.query.reader import Reading, read_query
from clsi_server.search.ranking.match_set import Plan, find_matches
from clsi_server.search.request import SearchRequest
from clsi_server.search.rerank.constants import RECIPE, Recipe
from clsi_server.settings import Settings

Constants = dict[str, float]

# The search starts from BM25 with the cosine, every other part off, and moves by these steps.
# The parts for phrases, titles and exact forms are left out: they are for short queries.
STEPS = {
    "burst": 0.25, "coherence": 0.1, "pairs": 0.1, "related": 0.1, "feedback": 0.15, "smoothing": 0.15,
    "length": 0.1, "novelty": 0.15, "opening": 0.25, "shared_start": 0.1, "lateness": 0.1,
    "repetition": 0.15, "temperature": 0.03,
}  # fmt: skip
START: Constants = dict.fromkeys(STEPS, 0.0) | {"length": 0.75, "temperature": 0.1}
ROUNDS = 4

# nDCG@10 alone is too jagged to climb, so the search raises the mean of nDCG at these depths.
DEPTHS = 5, 10, 20, 30

ABLATIONS: dict[str, Constants] = {
    "default": {},
    **{f"no {name}": {name: 0.0} for name in STEPS if not START[name]},
    "b = 0.75": {"length": 0.75},
    "no phrase or title": {"phrase": 0.0, "title": 0.0},
    "no in_title": {"in_title": 0.0},
    "no exact": {"exact": 0.0},
    "no feedback or smoothing": {"feedback": 0.0, "smoothing": 0.0},
    "semantic_weight = 0": {"semantic_weight": 0.0},
}


def index(documents: list[Document]) -> Snapshot:
    batch = build_batch([each["id"] for each in documents], [msgspec.json.encode(each) for each in documents])
    return Snapshot.of(build_generation([batch], Settings(), None, lambda *_: None), 0)


class Collection:
    """A judged collection, indexed with default settings, and its parsed queries."""

    def __init__(self, judged: Judged) -> None:
        self.judged, self.snapshot = judged, index(judged.documents)
        self.ids = [id for segment in self.snapshot.segments for id in segment.batch.ids.tolist()]
        how = Reading(self.snapshot.live, typos=True)
        self.queries = [read_query(self.snapshot, text, how) for text in judged.queries.values()]
        self.baseline = systems.keyword_baselines(judged, "en")["BM25"]
        self.tried: dict[tuple[float, ...], float] = {}

    def rankings(self, changes: Constants) -> list[list[str]]:
        constants = RECIPE._asdict() | changes
        weight = constants.pop("semantic_weight", semantic_weight(self.snapshot, Settings()))
        plan = Plan("hybrid", "auto", weight, False, max(DEPTHS), Recipe(**constants))
        rankings = []
        for query in self.queries:
            matches = find_matches(query, plan)
            best = self.snapshot.best(matches.rows, matches.scores, max(DEPTHS))
            rankings.append([self.ids[row] for row in matches.rows[best].tolist()])
        return rankings

    def ratio(self, changes: Constants) -> float:
        return systems.ndcg(self.judged, self.rankings(changes)) / self.baseline

    def objective(self, constants: Constants) -> float:
        if (key := tuple(constants.values())) not in self.tried:
            results = []
            for query, ranking in zip(self.judged.queries, self.rankings(constants), strict=True):
                grades = self.judged.judgments[query]
                ranked, judged = np.array([grades.get(hit, 0) for hit in ranking]), np.array([*grades.values()])
                results += [ndcg(ranked, judged, depth) for depth in DEPTHS]
            self.tried[key] = fmean(results) / self.baseline
        return self.tried[key]


def floor_table(collections: list[Collection]) -> str:
    """How often a document that shares no word with the query is relevant, by its cosine."""
    found, relevant = np.zeros(10), np.zeros(10)
    for each in collections:
        for query, text in as_prose(each.judged).queries.items():
            by_words = matching(each.snapshot, SearchRequest(q=text, mode="keyword", match="any"), Settings())
            near = matching(each.snapshot, SearchRequest(q=text, mode="semantic"), Settings())
            wordless = ~np.isin(near.rows, by_words.rows)
            tenths = np.minimum(near.scores[wordless] * 10, 9).astype(int)
            grades = [each.judged.judgments[query].get(each.ids[row], 0) > 0 for row in near.rows[wordless].tolist()]
            found += np.bincount(tenths, minlength=10)
            relevant += np.bincount(tenths, grades, 10)
    rows = [[f"{t / 10}", f"{found[t]:,.0f}", f"{relevant[t] / found[t]:.1%}"] for t in np.flatnonzero(found)]
    return markdown_table(["cosine from", "documents with no word of the query", "relevant"], rows)


def choose(collections: list[Collection]) -> Constants:
    """Climb one constant at a time."""

    def height(constants: Constants) -> float:
        return fmean(each.objective(constants) for each in collections)

    chosen = START
    for _ in range(ROUNDS):
        for name, step in STEPS.items():
            values = [round(chosen[name] + move * step, 2) for move in (0, 1, -1)]
            chosen = max((chosen | {name: value} for value in values if 0 <= value <= 1), key=height)
    return chosen


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.recipe", description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument(
        "--leave-one-out", action="store_true", help="also choose the constants anew, without each folder"
    )
    options = parser.parse_args()
    collections = [Collection(read_judged(folder)) for folder in options.folders]
    results = {name: [each.ratio(changes) for each in collections] for name, changes in ABLATIONS.items()}
    if options.leave_one_out:
        held_out = results["chosen without the collection"] = []
        for each in collections:
            chosen = choose([other for other in collections if other is not each])
            print(f"without {each.judged.name}: {chosen}", file=sys.stderr)
            held_out.append(each.ratio(chosen))
    rows = [[name, *(f"{ratio:.3f}" for ratio in [*ratios, np.mean(ratios)])] for name, ratios in results.items()]
    print(markdown_table(["ratio to BM25", *(each.judged.name for each in collections), "mean"], rows))
    print(f"\n{floor_table(collections)}")


if __name__ == "__main__":
    main()
