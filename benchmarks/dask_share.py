"""The share of a rebuild's work that leaves the worker for a Dask cluster, in CPU time.

python -m benchmarks.dask_share DATA_FOLDER
"""

import argparse
from pathlib import Path

import psutil
from distributed import LocalCluster

from benchmarks.corpora import Document, read_paragraphs
from benchmarks.engines.clsi import Clsi
from benchmarks.tables import figure, markdown_table

# Requests this small are kept as no file, so the first rebuild must split their text, as on a host of its own.
SMALL_REQUEST = 250
REBUILDS = ["text still to be split", "text already split"]


def worker_milliseconds(process: psutil.Process) -> int:
    """Of CPU time. Only the worker runs at a lower priority than we do."""
    return round(1000 * sum(process.cpu_times()[:2])) if process.nice() > psutil.Process().nice() else 0


def worker_seconds(documents: list[Document], dask_address: str) -> list[float]:
    """The worker's CPU time in each of REBUILDS."""
    service = Clsi()
    service.environment["CLSI_DASK_ADDRESS"] = dask_address
    with service:
        # The first collection pays for imports, here and on the cluster.
        for name, part in (("warm", documents[:25_000]), ("measured", documents)):
            service.create(name, auto_reindex=False)
            for upload in service.uploads(part, SMALL_REQUEST):
                service.send(upload)
            seconds = []
            for _ in REBUILDS:
                before = service.total(worker_milliseconds)
                service.settle()
                seconds.append((service.total(worker_milliseconds) - before) / 1000)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of JSON Lines (id, title, text)")
    parser.add_argument("--size", type=int, default=100_000)
    options = parser.parse_args()
    documents = read_paragraphs(options.data, options.size)
    alone = worker_seconds(documents, "")
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        helped = worker_seconds(documents, cluster.scheduler_address)
    rows = [
        [rebuild, figure(threads), figure(dask), f"{1 - dask / threads:.0%}"]
        for rebuild, threads, dask in zip(REBUILDS, alone, helped, strict=True)
    ]
    print(markdown_table(["rebuild", "worker's CPU s, threads", "worker's CPU s, Dask", "share that leaves"], rows))


if __name__ == "__main__":
    main()
