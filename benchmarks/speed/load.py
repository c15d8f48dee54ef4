"""Load on an engine: searches from wrk, uploads at a steady pace, and a watch on memory.

wrk corrects its latencies for coordinated omission: a stall counts once for each request that it held back.
"""

import argparse
import json
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.engines.engine import BenchmarkError, Engine, Request

CONNECTIONS = 16
LONGEST_SECONDS = 3600
UPLOAD_BATCH = 500  # documents that arrive every UPLOAD_SECONDS beside the searches
UPLOAD_SECONDS = 0.5


@dataclass(frozen=True)
class Summary:
    requests: int
    failed: int  # error statuses, broken connections and timeouts
    seconds: float
    median_ms: float
    p99_ms: float

    @property
    def rate(self) -> float:
        return (self.requests - self.failed) / self.seconds


def require_wrk(parser: argparse.ArgumentParser) -> None:
    if not shutil.which("wrk"):
        parser.error("wrk is not on PATH: install it, on Debian with `apt-get install wrk`")


def raw(engine: Engine, request: Request) -> bytes:
    head = f"{request.method} {request.path} HTTP/1.1\r\nHost: 127.0.0.1:{engine.port}\r\n"
    if request.body:
        head += f"Content-Type: {request.content_type}\r\nContent-Length: {len(request.body)}\r\n"
    return f"{head}\r\n".encode() + request.body


def replay(engine: Engine, requests: Sequence[Request], connections: int, during: Callable[[], object]) -> Summary:
    """Send the requests in turn, as fast as they are answered, until `during` returns."""
    file = engine.folder / "requests"
    file.write_bytes(b"\0".join(raw(engine, request) for request in requests))
    options = ["-t1", f"-c{connections}", f"-d{LONGEST_SECONDS}", "--timeout=60"]
    command = ["wrk", *options, "-s", Path(__file__).with_name("replay.lua"), engine.url, "--", file]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as wrk:
        try:
            during()
        finally:
            wrk.send_signal(signal.SIGINT)
        output = wrk.communicate()[0]
    if wrk.returncode:
        raise BenchmarkError(f"wrk ended with status {wrk.returncode}: {output}")
    return Summary(**json.loads(output.splitlines()[-1]))


def replay_for(engine: Engine, requests: Sequence[Request], connections: int, seconds: float) -> Summary:
    return replay(engine, requests, connections, lambda: time.sleep(seconds))


@contextmanager
def repeating(action: Callable[[], object], every: float) -> Iterator[None]:
    """Call the action on a thread, at this pace or as near as it can, while the block runs. Its errors are raised."""
    stopped = threading.Event()

    def repeat() -> None:
        while True:
            due = time.monotonic() + every
            action()
            if stopped.wait(due - time.monotonic()):
                return

    with ThreadPoolExecutor(1) as pool:
        calls = pool.submit(repeat)
        try:
            yield
        finally:
            stopped.set()
        calls.result()


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start
