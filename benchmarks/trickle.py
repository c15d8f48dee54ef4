"""What a trickle of updates makes CLSI write to disk: database, index and log, by all of its processes.

Needs Linux, and temporary files on a real disk. A run shows only the merges and rebuilds that fall within it.
"""

import argparse
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.engines.clsi import Clsi
from benchmarks.engines.engine import Query
from benchmarks.speed.workload import Workload, add_workload_options
from benchmarks.tables import figure, markdown_table


@dataclass(frozen=True)
class Trickle:
    updates: int
    seconds: float
    written: int  # bytes
    new_index: int  # the bytes of index files that appeared


def written_bytes(engine: Clsi) -> int:
    """As the kernel counts them: a whole page for each one made dirty, through a mapping too."""
    return engine.total(lambda process: process.io_counters().write_bytes)


def trickle(engine: Clsi, workload: Workload, seconds: float, every: float) -> Trickle:
    """Each update replaces a document, and a search must then find it."""
    engine.settled_index_bytes()
    old, updates = engine.index_files(), max(1, round(seconds / every))
    seen: dict[Path, int] = {}
    started, before = time.monotonic(), written_bytes(engine)
    for number in range(1, updates + 1):
        document, word = workload.marked()
        document["id"] = workload.rng.choice(workload.documents)["id"]
        engine.send(engine.write(document))
        engine.expect_hit(engine.search(Query(word)), document["id"])
        time.sleep(max(0, started + number * every - time.monotonic()))
        seen |= engine.index_files()
    written, elapsed = written_bytes(engine) - before, time.monotonic() - started
    engine.expect(len(workload.documents), "the collection", engine.count())
    return Trickle(updates, elapsed, written, sum(size for path, size in seen.items() if path not in old))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.trickle", description=__doc__)
    add_workload_options(parser, size=200_000)
    parser.add_argument("--seconds", type=float, default=600, help="of updates (default: 600)")
    parser.add_argument("--every", type=float, default=3, help="seconds from one update to the next (default: 3)")
    options = parser.parse_args()
    workload = Workload(options.data, options.size, options.shape)
    with Clsi() as engine:
        engine.build("trickle", workload.documents)
        if not written_bytes(engine):
            sys.exit(f"The kernel counts no writes to {engine.folder}. Set TMPDIR to a folder on a disk.")
        print("uploaded and rebuilt; the updates begin", file=sys.stderr)
        found = trickle(engine, workload, options.seconds, options.every)
    rows = {
        "updates": found.updates,
        "seconds": found.seconds,
        "written to disk, MB": found.written / 1e6,
        "of which new index files, MB": found.new_index / 1e6,
        "written to disk, MB an hour": found.written / 1e6 * 3600 / found.seconds,
    }
    header = [f"{options.size:,} documents, one update every {options.every:g} s", "CLSI"]
    print(markdown_table(header, [[label, figure(value)] for label, value in rows.items()]))


if __name__ == "__main__":
    main()
