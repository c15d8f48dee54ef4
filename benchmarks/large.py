"""CLSI alone at ten million paragraphs, which are made and uploaded as a stream: times, index size, memory, searches.

Needs Linux and wrk, and some 20 GB where temporary files go. Exits with 1 if any request failed.
"""

import argparse
import json
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from benchmarks.engines.clsi import Clsi
from benchmarks.engines.engine import Query
from benchmarks.speed.load import repeating, require_wrk, timed
from benchmarks.speed.report import MEASURES, machine
from benchmarks.speed.run import Run
from benchmarks.speed.stream import Stream
from benchmarks.speed.workload import Workload, add_workload_options
from benchmarks.tables import figure, markdown_table

FEATURES = ("filter", "facets", "prefix", "phrase")
QUERIES = 10_000
PHASES = ("upload", "rebuild", "later_rebuild", "search")
LABELS = {
    "upload_s": "upload until searchable, s",
    "ingest_rate": "upload until searchable, documents/s",
    "client_cpu_s": "the client's processor time in that upload, s",
    "basis_s": "first byte until the basis serves, s",
    "rebuild_s": "a later rebuild, s",
    "index_mb": "index, MB",
    "unmapped_mb": "unmapped memory of all processes, peak MB",
    **{f"{phase}_unmapped_mb": f"that peak in the {phase.replace('_', ' ')}, MB" for phase in PHASES},
    "phrase_rate": "phrase, requests/s",
}


class UnmappedPeak:
    """The highest anonymous PSS of an engine's processes together, in bytes.

    To give a PSS the kernel walks every mapped page, which takes long beside an index of gigabytes. The anonymous RSS
    is a counter, and differs only by the pages that the processes share. So that is watched, and the PSS is read
    whenever it may be at a new peak.
    """

    SECONDS = 0.05
    RISE = 1.01

    def __init__(self, engine: Clsi) -> None:
        self._engine, self.peak = engine, 0
        self._read()

    def sample(self) -> None:
        restarted = not all(map(psutil.Process.is_running, self._processes))
        if restarted or self._sum("status", "RssAnon") - self._shared > self.RISE * self.peak:
            self._read()

    def _read(self) -> None:
        self._processes = self._engine.processes()
        before = self._sum("status", "RssAnon")
        proportional = self._sum("smaps_rollup", "Pss_Anon")
        after = self._sum("status", "RssAnon")
        self._shared, self.peak = max(min(before, after) - proportional, 0), max(self.peak, proportional)

    def _sum(self, file: str, field: str) -> int:
        total = 0
        for process in self._processes:
            try:
                lines = Path(f"/proc/{process.pid}/{file}").read_text().splitlines()
            except (FileNotFoundError, ProcessLookupError):
                continue
            total += sum(1024 * int(line.split()[1]) for line in lines if line.startswith(f"{field}:"))
        return total


@contextmanager
def watching_memory(run: Run, engine: Clsi, phase: str) -> Iterator[None]:
    memory = UnmappedPeak(engine)
    with repeating(memory.sample, memory.SECONDS):
        yield
    megabytes = memory.peak / 1e6
    run.record(**{f"{phase}_unmapped_mb": megabytes}, unmapped_mb=max(megabytes, run.figures.get("unmapped_mb", 0)))


def reporting_progress(bodies: Iterator[bytes]) -> Iterator[bytes]:
    started, sent = time.monotonic(), 0
    for number, body in enumerate(bodies, 1):
        yield body
        sent += len(body)
        if number % 100 == 0:
            print(f"{number} uploads, {sent / 1e6:,.0f} MB, {time.monotonic() - started:.0f} s", file=sys.stderr)


def prepare(options: argparse.Namespace) -> tuple[Stream, dict[str, list[Query]]]:
    """The source's paragraphs are the first documents, and the queries come from those."""
    workload = Workload(options.data, options.size, options.shape, source_only=True)
    return Stream(workload.source), {row: workload.queries(row, options.queries) for row in ("search", *FEATURES)}


def measure(engine: Clsi, options: argparse.Namespace) -> Run:
    stream, queries = prepare(options)
    run, size = Run(engine, queries, options.seconds), options.size
    engine.create("large")
    with watching_memory(run, engine, "upload"):
        uploads, used = map(engine.upload_of, reporting_progress(stream.bodies(size))), time.process_time()
        loading = timed(lambda: engine.load(uploads))
        run.record(upload_s=loading, ingest_rate=size / loading, client_cpu_s=time.process_time() - used)
    with watching_memory(run, engine, "rebuild"):
        run.record(basis_s=loading + timed(engine.settle))
    engine.expect(size, "the collection", engine.count())
    if options.rebuild:
        with watching_memory(run, engine, "later_rebuild"):
            run.rebuild(size)
    with watching_memory(run, engine, "search"):
        run.warm_up_search(["search"], options.warm_up)
        run.search("search")
        run.seconds /= 2
        for row in FEATURES:
            run.warm_up_search([row], 1)
            run.search(row)
    index = engine.settled_index_bytes()
    run.record(index_mb=index / 1e6, index_bytes=index / size)
    return run


def table(run: Run) -> str:
    labels = LABELS | {key: each.label for key, each in MEASURES.items() if key not in LABELS}
    rows = [[label, figure(run.figures[key])] for key, label in labels.items() if key in run.figures]
    return markdown_table(["", "CLSI"], [*rows, ["failed requests", str(sum(run.failed.values()))]])


def parse_arguments(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.large", description=__doc__)
    add_workload_options(parser, size=10_000_000)
    parser.add_argument("--rebuild", action="store_true", help="also time a later rebuild")
    parser.add_argument("--seconds", type=float, default=6, help="of plain searches, half for a feature (default: 6)")
    parser.add_argument("--warm-up", type=float, default=10, help="seconds of searches first (default: 10)")
    parser.add_argument("--queries", type=int, default=QUERIES, help=f"distinct ones of a kind (default: {QUERIES})")
    parser.add_argument("--database-url", help="an empty database, which is left full (default: SQLite)")
    parser.add_argument("--output", type=Path, help="write the figures to this JSON file")
    require_wrk(parser)
    return parser.parse_args(arguments)


def main() -> None:
    options = parse_arguments()
    with Clsi(options.database_url) as engine:
        run = measure(engine, options)
        print(f"{options.size:,} documents. {machine()}.\n\n{table(run)}", flush=True)
    if options.output:
        result = {"size": options.size, "machine": machine(), "figures": run.figures, "failed": run.failed}
        options.output.write_text(json.dumps(result, indent=2))
    sys.exit(bool(run.failed))


if __name__ == "__main__":
    main()
