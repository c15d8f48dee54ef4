"""The table and the plot of one or more speed runs, from their JSON files."""

import argparse
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
from matplotlib.figure import Figure

from benchmarks.speed.run import ONE_CONNECTION_DOCUMENTS
from benchmarks.speed.workload import FEATURES
from benchmarks.tables import figure, markdown_table

Result = dict[str, Any]


@dataclass(frozen=True)
class Measure:
    label: str
    more_is_better: bool = False
    compared: bool = True


MEASURES = {
    "search_rate": Measure("search, requests/s", True),
    "search_median_ms": Measure("search, median ms"),
    "search_p99_ms": Measure("search, p99 ms"),
    "long_rate": Measure("long queries, requests/s", True),
    "long_median_ms": Measure("long queries, median ms"),
    "long_p99_ms": Measure("long queries, p99 ms"),
    "filter_rate": Measure("filter, requests/s", True),
    "topic_rate": Measure("within a topic, requests/s", True),
    **{f"{row}_rate": Measure(f"{row}, requests/s", True) for row in FEATURES if row not in ("filter", "phrase")},
    "phrase_rate": Measure("phrase (OpenSearch drops stop words), requests/s", True),
    "whole_phrase_rate": Measure("phrase (both match stop words), requests/s", True),
    "ingest_rate": Measure("bulk upload until searchable, two connections, documents/s", True),
    "one_connection_rate": Measure(f"the same on one, of {ONE_CONNECTION_DOCUMENTS:,} at most, documents/s", True),
    "basis_s": Measure("first byte until the basis serves (OpenSearch: keywords), s"),
    "rebuild_s": Measure("full rebuild, s"),
    "index_bytes": Measure("index, bytes a document"),
    "basis_bytes": Measure("written by a new basis, bytes a document"),
    "write_and_find_ms": Measure("one durable write and the search that finds it, median ms"),
    "write_ms": Measure("that write alone, median ms", compared=False),
    "busy_p99_ms": Measure("search during uploads (CLSI: and rebuilds), p99 ms"),
    "busy_upload_rate": Measure("those uploads, documents/s", compared=False),
    "serving_mb": Measure("memory serving, MB"),
    "peak_mb": Measure("memory at the peak of upload and rebuild, MB"),
    "ready_s": Measure("start until ready, s"),
    "first_answer_s": Measure("start until the first answer, s"),
    "semantic_recall": Measure("recall@10 against exact, semantic", True),
    "hybrid_recall": Measure("recall@10 against exact, hybrid", True),
}


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores, memory = len(os.sched_getaffinity(0)), psutil.virtual_memory().total / 2**30
    return f"{cores} cores of {model[1] if model else os.uname().machine} (shared with the client), {memory:.0f} GiB"


def advantage(result: Result, key: str) -> float | None:
    """How many times better CLSI is than OpenSearch. Below 1 it loses."""
    ours, theirs = (result["engines"].get(name, {}).get("figures", {}).get(key) for name in ("CLSI", "OpenSearch"))
    if not (ours and theirs and MEASURES[key].compared):
        return None
    return ours / theirs if MEASURES[key].more_is_better else theirs / ours


def title(result: Result) -> str:
    return f"{result['size']:,} documents from {', '.join(result['data'])}; queries: {result['shape']}"


def table(result: Result) -> str:
    engines = result["engines"]
    rows = []
    for key, measure in MEASURES.items():
        cells = [figure(engine["figures"].get(key)) for engine in engines.values()]
        if any(cells):
            rows.append([measure.label, *cells, figure(advantage(result, key))])
    failures = [", ".join(f"{row}: {count}" for row, count in each["failed"].items()) for each in engines.values()]
    rows.append(["failed requests", *(failed or "0" for failed in failures), ""])
    header = ["", *(f"{name} {engine['version']}" for name, engine in engines.items()), "times better"]
    return f"{title(result)}. {result['machine']}.\n\n{markdown_table(header, rows)}\n"


def plot(results: list[Result], path: Path) -> None:
    """Bars grow from 1, on a log scale, so that a loss is as plain as a win."""
    keys = [key for key in MEASURES if any(advantage(result, key) for result in results)]
    if not keys:
        return
    picture = Figure(figsize=(10, 1.5 + len(keys) * (0.14 + 0.14 * len(results))), layout="constrained")
    axes = picture.subplots()
    height = 0.8 / len(results)
    for number, result in enumerate(results):
        ratios = {row: ratio for row, key in enumerate(keys) if (ratio := advantage(result, key))}
        places = [row - 0.4 + (number + 0.5) * height for row in ratios]
        bars = axes.barh(places, [ratio - 1 for ratio in ratios.values()], height, left=1, label=title(result))
        axes.bar_label(bars, [figure(ratio) for ratio in ratios.values()], padding=2, fontsize=8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.use_sticky_edges = False
    axes.margins(x=0.08, y=0.01)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_yticks(range(len(keys)), [MEASURES[key].label for key in keys], fontsize=9)
    axes.invert_yaxis()
    axes.set_xlabel("times better than OpenSearch (below 1: worse)")
    picture.legend(loc="outside upper center", frameon=False, fontsize=9)
    picture.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed.report", description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path)
    parser.add_argument("--plot", type=Path, required=True, help="a .png or .svg file to write")
    options = parser.parse_args()
    results = [json.loads(path.read_text()) for path in options.runs]
    print("\n".join(map(table, results)))
    plot(results, options.plot)


if __name__ == "__main__":
    main()
