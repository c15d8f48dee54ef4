"""Ingest, rebuild, search rates, latency and memory over HTTP, beside OpenSearch. One engine runs at a time.

Ingest and memory are always measured. Needs Linux and wrk. Exits with 1 if any request failed.
"""

import argparse
import gc
import json
import sys
from pathlib import Path

from benchmarks.engines.clsi import Clsi
from benchmarks.engines.opensearch import OpenSearch, add_program_option
from benchmarks.speed.load import require_wrk
from benchmarks.speed.report import machine, plot, table
from benchmarks.speed.run import ROWS, SEARCH_ROWS, Comparison
from benchmarks.speed.workload import Workload, add_workload_options

# The JVM compiles as it goes. CLSI has compiled before it is ready, and only has pages to touch.
WARM_UP_SECONDS = {"CLSI": 2, "OpenSearch": 60}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    add_workload_options(parser)
    parser.add_argument("--rows", nargs="*", choices=ROWS, default=ROWS, help="default: all")
    parser.add_argument("--engines", nargs="+", choices=["clsi", "opensearch"], default=["clsi", "opensearch"])
    parser.add_argument("--seconds", type=float, default=4, help="of load for each figure (default: 4)")
    parser.add_argument("--warm-up", type=float, help=f"seconds of searches first (default: {WARM_UP_SECONDS})")
    parser.add_argument("--database-url", help="an empty database for CLSI (default: SQLite)")
    parser.add_argument("--output", type=Path, help="write OUTPUT.json, OUTPUT.md and OUTPUT.png")
    add_program_option(parser)
    require_wrk(parser)
    return parser.parse_args()


def main() -> None:
    options = parse_arguments()
    makers = {"clsi": lambda: Clsi(options.database_url), "opensearch": lambda: OpenSearch(options.opensearch)}
    engines = [makers[name]() for name in options.engines]
    workload = Workload(options.data, options.size, options.shape)
    queries = {row: workload.queries(row) for row in SEARCH_ROWS if row in options.rows or row == "search"}
    gc.freeze()  # or the client's collector would walk every document in the middle of a measurement
    result = {
        "data": [folder.name for folder in options.data],
        "size": options.size,
        "shape": options.shape,
        "seconds": options.seconds,
        "distinct_queries": {row: len(each) for row, each in queries.items()},
        "machine": machine(),
        "engines": {},
    }
    for engine in engines:
        with engine:
            run = Comparison(engine, workload.fork(), queries, options.seconds)
            run.all(options.rows, options.warm_up or WARM_UP_SECONDS[engine.name])
            result["engines"][engine.name] = {"version": engine.version(), "figures": run.figures, "failed": run.failed}
            if options.database_url and isinstance(engine, Clsi):
                engine.drop()  # Any other data goes with the engine's folder, which is quicker.
    print(table(result))
    if options.output:
        options.output.parent.mkdir(parents=True, exist_ok=True)
        Path(f"{options.output}.json").write_text(json.dumps(result, indent=2))
        Path(f"{options.output}.md").write_text(table(result))
        plot([result], Path(f"{options.output}.png"))
    sys.exit(any(engine["failed"] for engine in result["engines"].values()))


if __name__ == "__main__":
    main()
