"""What one large upload costs an API process: memory, time, and the longest wait of another client's search.

python -m benchmarks.upload_memory DATA_FOLDER [--megabytes 25] [--shapes prose floats]

Memory is the growth of the process's peak resident size, mapped index files included, from the first byte until a
search has seen the write. It needs Linux.
"""

import argparse
import gzip
import itertools
import json
import random
import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import msgspec

from benchmarks.corpora import read_paragraphs
from benchmarks.engines.clsi import Clsi
from benchmarks.engines.engine import NDJSON, Query, Request
from benchmarks.tables import figure, markdown_table

MOST_DOCUMENTS = 1_000_000
ROUTE = "/collections/large/documents"


@dataclass(frozen=True)
class Case:
    request: Request
    size: int  # of the body, before compression
    before: Request | None = None  # stores the documents that the request changes


def api_folder(service: Clsi) -> Path:
    events = [json.loads(line) for line in service.log.read_text().splitlines() if line[:1] == "{"]
    return next(Path(f"/proc/{event['child']}") for event in events if event.get("kind") == "api")


def lines(make: Callable[[int], object], size: int, most: int | None = MOST_DOCUMENTS) -> Iterator[bytes]:
    for number in itertools.islice(itertools.count(), most):
        line = msgspec.json.encode(make(number))
        if (size := size - len(line) - 1) < 0:
            return
        yield line


def posted(documents: Iterable[bytes], method: str = "POST", before: Request | None = None) -> Case:
    body = b"\n".join(documents)
    return Case(Request(method, ROUTE, body, NDJSON), len(body), before)


def cases(data: Path, size: int) -> dict[str, Callable[[], Case]]:
    paragraphs, rng = read_paragraphs(data, size // 500), random.Random(0)

    def prose() -> Iterator[bytes]:
        return lines(lambda number: paragraphs[number % len(paragraphs)] | {"id": number}, size)

    def shaped(make: Callable[[int], dict[str, Any]]) -> Callable[[], Case]:
        return lambda: posted(lines(lambda number: {"id": number} | make(number), size))

    def array() -> Case:
        return Case(Request("POST", ROUTE, b"[%b]" % b",".join(prose())), size)

    def gzipped() -> Case:
        return Case(Request("POST", ROUTE, gzip.compress(b"\n".join(prose()), 1), NDJSON), size)

    def table() -> Case:
        rows = (b"%d,item %d,%d.5\n" % (number, number % 5000, number % 900) for number in range(size // 23))
        body = b"id,name,price\n" + b"".join(itertools.islice(rows, MOST_DOCUMENTS))
        return Case(Request("POST", ROUTE, body, "text/csv"), len(body))

    def deletion() -> Case:
        body = b'{"ids":[%b]}' % b",".join(lines(lambda number: f"item-{number:019}", size - 10, None))
        stored = posted(lines(lambda number: {"id": f"item-{number:019}"}, size))
        return Case(Request("POST", f"{ROUTE}/delete", body), len(body), stored.request)

    def order(number: int) -> dict[str, Any]:
        items = [{"sku": f"s{rng.randrange(9999)}", "price": {"net": rng.randrange(999)}} for _ in range(5)]
        return {"customer": {"address": {"city": f"city {number % 500}"}}, "items": items}

    return {
        "prose": lambda: posted(prose()),
        "array": array,
        "gzip": gzipped,
        "patch": lambda: posted(prose(), "PATCH", posted(prose()).request),
        "floats": shaped(lambda _: {"title": "a vector", "vector": [round(rng.gauss(0, 1), 10) for _ in range(384)]}),
        "fields": shaped(lambda _: {f"f{field}": rng.randrange(1000) for field in rng.sample(range(900), 200)}),
        "nested": shaped(order),
        "codes": shaped(lambda _: {"log": " ".join(f"{rng.getrandbits(40):x}" for _ in range(40))}),
        "tiny": shaped(lambda number: {"t": f"w{number % 999}"}),
        "tiny-no-ids": lambda: posted(lines(lambda number: {"n": number, "t": f"w{number % 999}"}, size)),
        "csv": table,
        "delete": deletion,
    }


def status_bytes(process: Path, name: str) -> int:
    return 1024 * int(re.findall(rf"{name}:\s*(\d+) kB", (process / "status").read_text())[0])


def longest_search(url: str, stop: threading.Event) -> float:
    longest = 0.0
    with httpx.Client(trust_env=False, timeout=60) as client:
        while not stop.wait(0.02):
            started = time.perf_counter()
            client.get(url).raise_for_status()
            longest = max(longest, time.perf_counter() - started)
    return longest


def measure(case: Case) -> list[float]:
    with Clsi(one_process=True) as service, ThreadPoolExecutor(1) as other_client:
        service.create("small", auto_reindex=False)
        service.send(service.upload([{"id": str(number), "text": f"green tea {number}"} for number in range(600)]))
        small_search = service.search(Query("tea"))
        service.create("large", auto_reindex=False, language="english")
        if case.before:
            service.send(case.before)
            service.stop()  # so that no memory left over from it is there to be used again
            service.log.unlink()
            service.start()
        search = service.search(Query("history"))
        for request in (small_search, search):
            service.send(request)
        process, stop = api_folder(service), threading.Event()
        (process / "clear_refs").write_text("5")  # resets the peak
        resident, started = status_bytes(process, "VmRSS"), time.perf_counter()
        wait = other_client.submit(longest_search, service.url + small_search.path, stop)
        try:
            # The answer is left unparsed, as parsing it would hold up the other client's thread.
            sent, headers = case.request, {"Content-Type": case.request.content_type}
            blocks = (sent.body[start : start + 2**20] for start in range(0, len(sent.body), 2**20))
            service.client.request(sent.method, sent.path, content=blocks, headers=headers).raise_for_status()
            service.send(search)
        finally:
            stop.set()
        seconds, growth = time.perf_counter() - started, status_bytes(process, "VmHWM") - resident
        return [case.size / 1e6, growth / 1e6, growth / case.size, seconds, 1000 * wait.result()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of JSON Lines (id, title, text)")
    parser.add_argument("--megabytes", type=int, default=25, help="the size of each body (default: 25)")
    parser.add_argument("--shapes", nargs="+", help="which to send (default: all)")
    options = parser.parse_args()
    made = cases(options.data, options.megabytes * 10**6)
    rows = [[name, *map(figure, measure(made[name]()))] for name in options.shapes or made]
    print(markdown_table(["shape", "body, MB", "growth, MB", "times the body", "seconds", "longest search, ms"], rows))


if __name__ == "__main__":
    main()
