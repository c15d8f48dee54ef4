"""The time of a search with a second vector: from an embedder, or with random vectors that the documents bring."""

import argparse
import random
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmarks.corpora import read_paragraphs
from benchmarks.engines.clsi import Clsi
from benchmarks.engines.engine import Request
from benchmarks.tables import markdown_table

QUERIES, DIMENSIONS, SUBJECTS, UPLOAD = 200, 384, 1000, 5000


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.vectors", description=__doc__)
    parser.add_argument("folder", type=Path, help="of paragraphs, as JSON Lines")
    parser.add_argument("--size", type=int, default=1000)
    parser.add_argument("--embedder", help="CLSI_EMBEDDER; without it, documents and queries bring their own vectors")
    return parser.parse_args()


def main() -> None:
    options, rng = parse_arguments(), np.random.default_rng(0)
    documents, centres = read_paragraphs(options.folder, options.size), rng.standard_normal((SUBJECTS, DIMENSIONS))

    def own(name: str) -> dict[str, Any]:
        if options.embedder:
            return {}
        return {name: (centres[rng.integers(SUBJECTS)] + rng.standard_normal(DIMENSIONS)).round(2).tolist()}

    with Clsi(embedder=options.embedder) as engine:
        engine.create("vectors", **{"embed": True} if options.embedder else {"vector_field": "v"})
        starts = range(0, len(documents), UPLOAD)
        engine.load(engine.upload([each | own("v") for each in documents[at : at + UPLOAD]]) for at in starts)
        engine.settle()
        texts = [" ".join(each["text"].split()[5:9]) for each in random.Random(0).choices(documents, k=QUERIES)]
        searches = [{"q": text, "operators": False, **own("vector")} for text in texts]

        def answers(**more: Any) -> list[Any]:
            return [engine.send(Request.json("POST", engine.path("/search"), each | more)) for each in searches]

        answers()
        runs = [answers(semantic_weight=0), answers(), answers(exact=True)]
    listed, exact = ([set(engine.hit_ids(answer)) for answer in run] for run in runs[1:])
    shared = sum(len(some & best) for some, best in zip(listed, exact, strict=True)) / sum(map(len, exact))
    times = [f"{median(answer['took_ms'] for answer in run):.2f}" for run in runs]
    header = ["documents", "words alone, ms", "with the vector, ms", "`exact`, ms", "hits shared with `exact`"]
    print(markdown_table(header, [[f"{len(documents):,}", *times, f"{shared:.1%}"]]))


if __name__ == "__main__":
    main()
