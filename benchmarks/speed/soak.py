"""Searches, uploads and back-to-back rebuilds, all at once for ten minutes.

The uploads replace documents, so the collection keeps its size, and so should memory, open files and disk.
Exits with 1 if a request fails, or if one of the three peaks over a quarter higher in the last third than before.
"""

import argparse
import contextlib
import sys
import time

import numpy as np
import psutil

from benchmarks.engines.clsi import Clsi
from benchmarks.speed.load import UPLOAD_BATCH, UPLOAD_SECONDS, repeating, replay, replay_for
from benchmarks.speed.workload import FEATURES, Workload, add_workload_options
from benchmarks.tables import figure, markdown_table

CONNECTIONS = 2
SAMPLES = 300
ALLOWED_GROWTH = 1.25
RESOURCES = ("memory (PSS), MB", "open files", "data folder, MB")


def usage(engine: Clsi) -> tuple[float, int, float]:
    disk = 0
    for path in (engine.folder / "clsi-data").rglob("*"):
        with contextlib.suppress(FileNotFoundError):  # an old generation may go at any moment
            disk += path.stat().st_size
    return engine.megabytes(), engine.total(psutil.Process.num_fds), disk / 1e6


class Churn:
    """Replaces documents and rebuilds, and samples what the server uses meanwhile."""

    def __init__(self, engine: Clsi, workload: Workload, seconds: float) -> None:
        self.engine, self.workload, self.seconds = engine, workload, seconds
        self.samples: list[tuple[float, int, float]] = []
        self.replaced = self.rebuilds = 0

    def replace(self) -> None:
        old = self.workload.rng.sample(self.workload.documents, UPLOAD_BATCH)
        new = [fresh | {"id": each["id"]} for each, fresh in zip(old, self.workload.more(UPLOAD_BATCH), strict=True)]
        self.engine.send(self.engine.upload(new))
        self.replaced += len(new)

    def run(self) -> None:
        deadline = time.monotonic() + self.seconds
        sampling = repeating(lambda: self.samples.append(usage(self.engine)), self.seconds / SAMPLES)
        with sampling, repeating(self.replace, UPLOAD_SECONDS):
            while time.monotonic() < deadline:
                self.engine.settle()
                self.rebuilds += 1


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed.soak", description=__doc__)
    add_workload_options(parser)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--database-url", help="an empty database (default: SQLite)")
    options = parser.parse_args()
    workload = Workload(options.data, options.size, options.shape)
    # Mostly plain searches, with every feature among them.
    queries = workload.queries("search") + [query for row in FEATURES for query in workload.queries(row, 500)]
    workload.rng.shuffle(queries)
    with Clsi(options.database_url) as engine:
        engine.build("soak", workload.documents)
        requests = [engine.search(query) for query in queries]
        idle = replay_for(engine, requests, CONNECTIONS, min(10, options.seconds))
        churn = Churn(engine, workload, options.seconds)
        busy = replay(engine, requests, CONNECTIONS, churn.run)
        engine.expect(options.size, "the collection", engine.count())
        engine.drop()

    rows = [
        [name, *map(figure, [each.seconds, each.requests, each.failed, each.rate, each.median_ms, each.p99_ms])]
        for name, each in {"idle": idle, "during uploads and rebuilds": busy}.items()
    ]
    print(f"{options.size:,} documents; {churn.replaced:,} replaced; {churn.rebuilds} requested rebuilds.\n")
    print(markdown_table(["searches", "s", "requests", "failed", "requests/s", "median ms", "p99 ms"], rows), "\n")
    peaks = np.array([third.max(axis=0) for third in np.array_split(np.array(churn.samples), 3)])
    rows = [[name, *map(figure, column)] for name, column in zip(RESOURCES, peaks.T, strict=True)]
    print(markdown_table(["peak", "first third", "second third", "last third"], rows))
    sys.exit(bool(idle.failed or busy.failed or (peaks[2] > ALLOWED_GROWTH * peaks[:2].max(axis=0)).any()))


if __name__ == "__main__":
    main()
