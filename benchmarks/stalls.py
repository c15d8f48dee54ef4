"""How long one client waits while another sends costly requests to the same process.

python -m benchmarks.stalls [--scales 1 10] [--only NAME ...]
"""

import argparse
import http.client
import multiprocessing
import random
import shutil
import socket
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import Any

import msgspec

from benchmarks.engines.clsi import Clsi
from benchmarks.engines.engine import BenchmarkError, Query, Request
from benchmarks.tables import figure, markdown_table

_BYSTANDER = ["/collections/small/search?q=prime+number", "/collections/small/suggest?q=pri"]
_UPLOAD_BYTES = 20_000_000
_KEY = "the-key-of-this-benchmark"


class Service(Clsi):
    """One API process, so that both clients meet on it."""

    def __init__(self) -> None:
        super().__init__(one_process=True)
        self.environment["CLSI_ADMIN_KEY"] = _KEY

    def launch(self) -> dict[str, Any]:
        self.client.headers["Authorization"] = f"Bearer {_KEY}"
        return super().launch()

    def fill(self, documents: Iterable[dict[str, Any]], *, rebuild: bool = True) -> None:
        lines = bytearray()
        for number, document in enumerate(documents):
            lines += msgspec.json.encode({"id": f"d{number}"} | document) + b"\n"
            if len(lines) > _UPLOAD_BYTES:
                self.send(self.lines(lines))
                lines.clear()
        if lines:
            self.send(self.lines(lines))
        if rebuild:
            self.settle()
        self.count()

    def lines(self, body: bytearray | bytes, method: str = "POST") -> Request:
        return Request(method, self.path("/documents"), bytes(body), "application/x-ndjson")

    def post(self, route: str = "/search", **body: Any) -> Request:
        return Request.json("POST", self.path(route), body)

    def get(self, route: str) -> Request:
        return Request("GET", self.path(route))

    def status(self, request: Request) -> int:
        """Send the request and read its answer, whatever that is."""
        headers = {"Content-Type": request.content_type}
        with self.client.stream(request.method, request.path, content=request.body, headers=headers) as response:
            for _ in response.iter_raw():
                pass
        return response.status_code


# A case fills its collection, and returns the requests to send at once. Lists of them go one after another.
Case = Callable[[Service, int], list[Request] | list[list[Request]]]
CASES: dict[str, Case] = {}


def case(function: Case) -> Case:
    CASES[function.__name__.replace("_", " ")] = function
    return function


def prose(count: int, words: int = 30) -> Iterator[dict[str, Any]]:
    rng = random.Random(0)
    for number in range(count):
        text = " ".join(f"w{int(rng.paretovariate(0.4)) % 50_000}" for _ in range(words))
        yield {"text": text, "n": number, "kind": f"k{number % 50}"}


@case
def phrase_of_zeros(service: Service, scale: int) -> list[Request]:
    service.fill({"text": "end " + "0 " * 1000} for _ in range(10_000 * scale))
    return [service.post(q=f'"{"0 " * 1000}end"'), service.post(q="0 " * 1000 + "end", highlight=True, limit=1000)]


@case
def hundred_facets(service: Service, scale: int) -> list[Request]:
    fields = [f"f{n}" for n in range(100)]
    service.fill(dict.fromkeys(fields, number) for number in range(10_000 * scale))
    return [service.post(facets=fields, facet_limit=10_000)]


@case
def numeric_strings(service: Service, scale: int) -> list[Request]:
    service.fill({"price": f"{number}.5"} for number in range(200_000 * scale))
    return [service.post(filter="price < 20"), service.post(sort=["price:desc"], distinct="price", facets=["price"])]


@case
def unknown_field(service: Service, scale: int) -> list[Request]:
    rng = random.Random(0)
    service.fill({"".join(rng.choices("abcdefgh", k=200)): 1} for _ in range(3000 * scale))
    return [service.post(filter=f"{'abcdefgh' * 25} = 1"), service.post(facets=[f"{n}{'ab' * 90}" for n in range(100)])]


@case
def large_page(service: Service, scale: int) -> list[Request]:
    service.fill({"text": "word " * 200, "blob": " " * 200_000} for _ in range(1000 * min(scale, 2)))
    pages = [{"limit": 1000}, {"limit": 450}, {"limit": 1000, "fields": ["text"], "highlight": True, "q": "word"}]
    return [*(service.post(**page) for page in pages), service.get("/documents?limit=1000"), service.get("/export")]


@case
def key_of_many_ids(service: Service, scale: int) -> list[list[Request]]:
    service.fill(prose(10_000 * scale))
    ids = ",".join(f"d{n}" for n in range(min(5000 * scale, 15_000)))
    key = service.send(Request.json("POST", "/admin/keys", {"role": "search", "filter": f"id IN [{ids}]"}))["key"]
    service.client.headers["Authorization"] = f"Bearer {key}"
    return [[service.post(q="w1 w2")] * 50] * 4


@case
def long_example(service: Service, scale: int) -> list[Request]:
    service.fill(prose(1000))
    size = min(200_000 * scale, 1_000_000)
    texts = "THE CAT OF A DOG " * size, " ".join(f"w1-w{n} a{n}_b" for n in range(size // 10))
    return [service.post("/similar", text=text[:size], explain=True, highlight=True) for text in texts]


@case
def future_revision(service: Service, scale: int) -> list[Request]:
    service.fill(prose(10))
    return [service.post(min_revision=10**6)] * min(16 * scale, 100)


@case
def one_large_document(service: Service, scale: int) -> list[list[Request]]:
    service.fill([*prose(1000), *prose(1, 100_000 * scale)])
    return [[service.post(q="w1 w2", highlight=True, passages=20, explain=True)] * 5] * 4


@case
def three_tunings(service: Service, scale: int) -> list[Request]:
    service.fill(prose(500 * scale))
    queries, qrels = {f"q{n}": f"w{n} w{n + 1}" for n in range(20)}, {f"q{n}": {f"d{n}": 1} for n in range(20)}
    return [service.post("/admin/tune?wait=true", queries=queries, qrels=qrels)] * 3


@case
def repeated_patches(service: Service, scale: int) -> list[list[Request]]:
    service.fill(prose(1000 * scale))
    patch = b"".join(b'{"id": "d%d", "n": 0}\n' % number for number in range(1000 * scale))
    return [[service.lines(patch, "PATCH"), service.post(q="w1")] * (300 // scale)]


@case
def many_exclusions(service: Service, scale: int) -> list[Request]:
    service.fill(prose(20_000 * scale))
    return [service.post(q=" ".join(f'-"w1 w{n}"' for n in range(800)))] * 4


@case
def long_filter(service: Service, scale: int) -> list[Request]:
    service.fill(prose(20_000 * scale))
    ranges = " OR ".join(f"(n > {n} AND kind != k{n % 50})" for n in range(490))
    scans = " OR ".join(f'text CONTAINS "w{n} w7"' for n in range(20))
    return [service.post(filter=ranges), service.post(filter=scans), service.post(filter=["n > 1"] * 19_000)]


@case
def bad_parameters(service: Service, _: int) -> list[Request]:
    service.fill(prose(10))
    unknown = {f"p{n}": 0 for n in range(80_000)}
    return [service.post(**unknown), service.post(filter=[1] * 400_000), service.post(filter=[[""]] * 200_000)]


@case
def exploring(service: Service, scale: int) -> list[Request]:
    service.fill(prose(20_000 * scale))
    routes = "topics?count=100", "map?limit=2000", "dendrogram?limit=500", "duplicates", "terms/collocations", "fields"
    return [service.get(f"/{route}") for route in (*routes, "suggest?q=w1+w", "search?q=w1&exact=true&mode=semantic")]


@case
def large_upload(service: Service, scale: int) -> list[list[Request]]:
    body = msgspec.json.Encoder().encode_lines(list(prose(60_000 * scale)))
    return [[service.lines(body), service.post(q="w1")]]


@case
def silent_object_store(service: Service, scale: int) -> list[Request]:
    """The last case, since it leaves the service with a store that accepts connections and never answers."""
    service.fill(prose(1000 * scale))
    service.stop()
    shutil.rmtree(service.folder / "clsi-data" / "index")
    store = service.cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    service.environment |= {
        "CLSI_INDEX_URL": "s3://bucket/index",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{store.getsockname()[1]}",
        "AWS_ACCESS_KEY_ID": "unused",
        "AWS_SECRET_ACCESS_KEY": "unused",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    service.start()
    for path in _BYSTANDER:
        service.send(Request("GET", path))
    return [service.post(q="w1")] * 20


def _stand_by(port: int, pipe: Connection) -> None:
    """Search until told to stop, and send back the worst wait, or None if a search failed."""
    connection, worst = http.client.HTTPConnection("127.0.0.1", port), 0.0
    pipe.send("started")
    while not pipe.poll(0.002):
        for path in _BYSTANDER:
            started = time.perf_counter()
            connection.request("GET", path, headers={"Authorization": f"Bearer {_KEY}"})
            response = connection.getresponse()
            if b"prime" not in response.read():
                return pipe.send(None)
            worst = max(worst, time.perf_counter() - started)
    return pipe.send(worst)


@contextmanager
def bystander(port: int, waits: list[float]) -> Iterator[None]:
    """In a process of its own, so that sending the costly requests delays nothing but the service."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=_stand_by, args=(port, theirs), daemon=True)
    process.start()
    ours.recv()
    yield
    ours.send("stop")
    if (worst := ours.recv()) is None:
        raise BenchmarkError("a search of the small collection failed")
    waits.append(worst)
    process.join()


def measure(service: Service, name: str, scale: int) -> list[str]:
    service.create("costly", auto_reindex=False)
    series = [each if isinstance(each, list) else [each] for each in CASES[name](service, scale)]
    waits: list[float] = []
    with bystander(service.port, waits), ThreadPoolExecutor(len(series)) as senders:
        started = time.perf_counter()
        statuses = list(senders.map(lambda requests: {service.status(request) for request in requests}, series))
        seconds = time.perf_counter() - started
    service.client.headers["Authorization"] = f"Bearer {_KEY}"
    service.drop()
    answered = ", ".join(map(str, sorted(set().union(*statuses))))
    return [name, str(scale), answered, figure(seconds), figure(1000 * waits[0])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 10], help="times the size (default: 1 10)")
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES), metavar="NAME")
    options = parser.parse_args()
    print(markdown_table(["costly requests", "size", "their statuses", "their time, s", "other's worst wait, ms"], []))
    for scale in options.scales:
        with Service() as service:
            service.create("small")
            service.fill([{"text": "prime numbers"}, {"text": "rising bread"}])
            service.expect_hit(service.search(Query("prime")), "d0")
            for name in options.only:
                print(f"| {' | '.join(measure(service, name, scale))} |", flush=True)


if __name__ == "__main__":
    main()
