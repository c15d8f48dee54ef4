"""Prometheus metrics, summed over the API processes.

Each process counts in its own row of shared memory, with no lock or file, and any of them can add the rows up.
"""

from bisect import bisect_left
from collections.abc import Iterator
from multiprocessing.sharedctypes import RawArray

import numpy as np
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

OTHER_ROUTE = "other"

_BOUNDS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
# A route's counters: the buckets, the sum of seconds, and from 100 on one for each status.
_SECONDS = len(_BOUNDS) + 1
_FIRST_STATUS = 100
_WIDTH = 600


class Metrics(Collector):
    """Made once, before the processes start. A process that replaces a dead one counts on in its row."""

    def __init__(self, routes: list[str], processes: int) -> None:
        self._routes = [*routes, OTHER_ROUTE]
        self._counters = RawArray("d", processes * len(self._routes) * _WIDTH)
        self._starts = RawArray("q", processes)
        self._offsets: dict[str, int] = {}

    def count_as(self, process: int) -> None:
        first = process * len(self._routes)
        self._offsets = {route: (first + index) * _WIDTH for index, route in enumerate(self._routes)}
        self._starts[process] += 1
        self._view = memoryview(self._counters).cast("B").cast("d")  # quicker to index than a ctypes array

    def observe(self, route: str, status: int, seconds: float) -> None:
        if status:
            counters, offset = self._view, self._offsets[route]
            counters[offset + bisect_left(_BOUNDS, seconds)] += 1
            counters[offset + _SECONDS] += seconds
            counters[offset + status] += 1

    def collect(self) -> Iterator[Metric]:
        requests = CounterMetricFamily("clsi_requests", "Requests answered.", labels=["route", "status"])
        durations = HistogramMetricFamily("clsi_request_seconds", "Time taken to answer.", labels=["route"])
        totals = np.frombuffer(memoryview(self._counters)).reshape(len(self._starts), -1, _WIDTH).sum(axis=0)
        for route, counters in zip(self._routes, totals.tolist(), strict=True):
            for status, count in enumerate(counters[_FIRST_STATUS:], _FIRST_STATUS):
                if count:
                    requests.add_metric([route, str(status)], count)
            if any(counters):
                buckets = zip([*map(str, _BOUNDS), "+Inf"], np.cumsum(counters[:_SECONDS]).tolist(), strict=True)
                durations.add_metric([route], list(buckets), counters[_SECONDS])
        yield requests
        yield durations
        restarts = sum(max(starts - 1, 0) for starts in self._starts)
        yield CounterMetricFamily("clsi_process_restarts", "API processes started in place of dead ones.", restarts)
