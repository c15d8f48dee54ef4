"""nDCG@10 over HTTP on folders in BEIR layout, beside an independent BM25 and, on request, OpenSearch and MiniLM.

A folder whose name ends in a language code (`xquad-de`) is in that language, and any other is English. Only the
baselines are told: the service runs with its defaults.
"""

import argparse
import json
import random
import re
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import mean

from benchmarks.corpora import Judged, read_judged
from benchmarks.engines.clsi import Clsi
from benchmarks.engines.opensearch import OpenSearch, add_program_option
from benchmarks.relevance import systems
from benchmarks.tables import markdown_table

Results = dict[str, dict[str, float]]  # by collection, then system

TITLE_QUERIES = 300


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.relevance", description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument(
        "--systems",
        nargs="*",
        choices=["clsi", "tail", "embed", "opensearch", "minilm"],
        default=["clsi"],
        help="what runs beside BM25 (default: clsi); tail is clsi with a tenth of the documents folded in",
    )
    parser.add_argument("--embedder", default="Xenova/all-MiniLM-L6-v2", help="CLSI_EMBEDDER, for the system `embed`")
    parser.add_argument("--titles", action="store_true", help="documents' own titles as the queries")
    parser.add_argument("--split", default="test", help="the file in qrels/ (default: test)")
    parser.add_argument("--settings", type=json.loads, default={}, help="the collection's settings, as JSON")
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/clsi-benchmarks", help="MiniLM's vectors")
    parser.add_argument("--json", type=Path, help="also write the figures to this file")
    add_program_option(parser)
    return parser.parse_args()


def language_of(judged: Judged) -> str:
    code = re.search(r"-([a-z]{2})$", judged.name)
    return code[1] if code else "en"


def with_titles_as_queries(judged: Judged) -> Judged:
    """A sample of the titles. Each one's relevant documents are those that bear it."""
    bearers: dict[str, dict[str, int]] = {}
    for document in judged.documents:
        if document["title"]:
            bearers.setdefault(document["title"], {})[document["id"]] = 1
    titles = random.Random(0).sample(sorted(bearers), min(TITLE_QUERIES, len(bearers)))
    queries = {str(number): title for number, title in enumerate(titles)}
    return replace(judged, queries=queries, judgments={number: bearers[title] for number, title in queries.items()})


def as_prose(judged: Judged) -> Judged:
    """A judged query's quotes and dashes are punctuation, which the search route would read as operators."""
    return replace(judged, queries={key: re.sub(r'["“”„]|(?<!\w)-', " ", text) for key, text in judged.queries.items()})


def measure(collections: list[Judged], options: argparse.Namespace) -> Results:
    results: Results = {judged.name: {} for judged in collections}

    def add(system: Callable[[Judged], dict[str, float]]) -> None:
        for judged in collections:
            figures = system(judged)
            results[judged.name] |= figures
            print(judged.name, {name: round(value, 4) for name, value in figures.items()}, file=sys.stderr)

    add(lambda judged: systems.keyword_baselines(judged, language_of(judged)))
    if "opensearch" in options.systems:
        with OpenSearch(options.opensearch) as peer:
            add(lambda judged: systems.opensearch(judged, peer, language_of(judged)))
    if "minilm" in options.systems:
        add(lambda judged: systems.minilm(judged, options.cache) if language_of(judged) == "en" else {})
    if {"clsi", "tail"} & set(options.systems):
        with Clsi() as engine:
            if "clsi" in options.systems:
                add(lambda judged: systems.clsi(judged, engine, options.settings))
            if "tail" in options.systems:
                add(lambda judged: systems.clsi_with_tail(judged, engine, options.settings))
    if "embed" in options.systems:
        with Clsi(embedder=options.embedder) as engine:
            add(lambda judged: systems.clsi_with_embedder(judged, engine, options.settings))
    return results


def table(results: Results) -> str:
    """Ratios are to each collection's best keyword baseline."""
    baselines = {name: max(figures.get("BM25", 0), figures.get("n-grams", 0)) for name, figures in results.items()}
    rows = []
    for system in dict.fromkeys(system for figures in results.values() for system in figures):
        ratios = [figures[system] / baselines[name] for name, figures in results.items() if system in figures]
        cells = [f"{figures[system]:.3f}" if system in figures else "" for figures in results.values()]
        rows.append([system, *cells, f"{mean(ratios):.3f}", f"{min(ratios):.3f}"])
    return markdown_table(["nDCG@10", *results, "mean ratio", "lowest ratio"], rows)


def main() -> None:
    options = parse_arguments()
    collections = [read_judged(folder, options.split) for folder in options.folders]
    if options.titles:
        collections = [with_titles_as_queries(judged) for judged in collections]
    for judged in collections:
        if not judged.queries:
            print(f"{judged.name} is left out: it has no {'titles' if options.titles else 'queries'}", file=sys.stderr)
    results = measure([as_prose(judged) for judged in collections if judged.queries], options)
    print(table(results))
    if options.json:
        options.json.write_text(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
