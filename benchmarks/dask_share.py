"""The share of a rebuild's processor time that leaves the worker for a Dask cluster.

That is the cluster's time over the cluster's and the worker's together, in the same rebuild. The cluster is two Dask
workers and their scheduler, on this machine.
"""

import argparse
import gc
import os
import time
from collections.abc import Sequence
from dataclasses import astuple, dataclass

import psutil
from distributed import LocalCluster

from benchmarks.corpora import Document
from benchmarks.engines.clsi import Clsi
from benchmarks.engines.engine import BenchmarkError
from benchmarks.speed.workload import Workload, add_workload_options
from benchmarks.tables import figure, markdown_table

WARM_UP_DOCUMENTS = 25_000
REBUILDS = ["the first, after a bulk upload", "the second"]


@dataclass(frozen=True)
class Cost:
    """Of one rebuild, in seconds."""

    elapsed: float
    worker: float
    dask_workers: float
    scheduler: float

    @property
    def share(self) -> float:
        cluster = self.dask_workers + self.scheduler
        return cluster / (cluster + self.worker)


def processor_seconds(processes: Sequence[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def rebuild(service: Clsi, cluster: LocalCluster) -> Cost:
    # Of the service's processes, only the worker runs at a lower priority than we do.
    worker = [process for process in service.processes() if process.nice() > os.nice(0)]
    dask_workers = [psutil.Process(nanny.pid) for nanny in cluster.workers.values()]
    if not worker:
        raise BenchmarkError("the worker cannot be told by its priority: run this without `nice`")

    def clocks() -> list[float]:
        # The scheduler runs in this process, which otherwise only waits.
        return [time.monotonic(), processor_seconds(worker), processor_seconds(dask_workers), time.process_time()]

    before = clocks()
    service.settle()
    cost = Cost(*(after - start for after, start in zip(clocks(), before, strict=True)))
    if "going on without Dask" in service.log.read_text():
        raise BenchmarkError(f"the worker gave up on the cluster:\n{service.log.read_text()[-4000:]}")
    return cost


def measure(documents: Sequence[Document], index_url: str | None) -> list[Cost]:
    """The cost of each of REBUILDS."""
    service = Clsi()
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        service.environment |= {"CLSI_DASK_ADDRESS": cluster.scheduler_address, "CLSI_INDEX_URL": index_url or ""}
        with service:
            # The first collection pays for imports and for loading kernels, here and on the cluster.
            service.build("warm", documents[:WARM_UP_DOCUMENTS], auto_reindex=False)
            service.create("measured", auto_reindex=False)
            service.load(service.uploads(documents))
            return [rebuild(service, cluster) for _ in REBUILDS]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.dask_share", description=__doc__)
    add_workload_options(parser)
    parser.add_argument("--index-url", help="an empty index store, as CLSI_INDEX_URL (default: only the data folder)")
    options = parser.parse_args()
    documents = Workload(options.data, options.size, options.shape).documents
    gc.freeze()  # or collections in this process would walk every document, and count as the scheduler's time
    rows = [
        [name, *map(figure, astuple(cost)), f"{cost.share:.1%}"]
        for name, cost in zip(REBUILDS, measure(documents, options.index_url), strict=True)
    ]
    times = ["s", "worker's CPU s", "Dask workers' CPU s", "Dask scheduler's CPU s"]
    print(markdown_table([f"rebuild of {options.size:,} documents", *times, "share that leaves the worker"], rows))


if __name__ == "__main__":
    main()
