"""`clsi sync` beside `clsi import`, and the Python client beside plain httpx.

Each ratio is that of two times in the same run. Rebuilds are turned off, so that none runs beside what is timed.
"""

import argparse
import os
import sqlite3
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path

import httpx
import msgspec

from benchmarks.corpora import Document
from benchmarks.engines.clsi import PROGRAM, Clsi
from benchmarks.engines.engine import BenchmarkError
from benchmarks.tables import figure, markdown_table
from clsi_client import Client

_ADDED = 20_000  # documents that the clients add and search
_ROUNDS = 3
_PARTS = ("files", "sql", "client")


def documents(path: Path, size: int) -> Iterator[Document]:
    with path.open("rb") as file:
        yield from map(msgspec.json.decode, islice(file, size))


def run(engine: Clsi, *arguments: object, **expected: int) -> list[float]:
    """Run a command on the engine's collection. Returns its seconds, processor seconds and peak megabytes."""
    command = [PROGRAM, *map(str, arguments), "--url", engine.url, "-c", engine.collection, "--json"]
    started = time.perf_counter()
    with subprocess.Popen(command, env=engine.environment, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if status or not expected.items() <= msgspec.json.decode(output).items():
        raise BenchmarkError(f"clsi {arguments[0]} was to give {expected}, but gave {output[:500]!r}")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return [seconds, usage.ru_utime + usage.ru_stime, megabytes]


def commands(engine: Clsi, source: Path, size: int, parts: Sequence[str]) -> dict[str, list[float]]:
    found = {}
    file, database = engine.folder / "documents.ndjson", engine.folder / "source.db"
    if {"files", "changed"} & set(parts):
        with source.open("rb") as whole, file.open("wb") as first:
            first.writelines(islice(whole, size))
        engine.create("warm-up", auto_reindex=False)
        engine.load(engine.uploads(list(documents(source, min(size, 5_000)))))
        engine.drop()
    if "files" in parts:
        engine.create("imported", auto_reindex=False)
        found["import"] = run(engine, "import", file, count=size)
        engine.drop()
        engine.create("synced", auto_reindex=False)
        found["sync, first"] = run(engine, "sync", file, written=size)
        found["sync, unchanged"] = run(engine, "sync", file, count=size, written=0, deleted=0)
        engine.drop()
    if "changed" in parts:
        engine.create("changed", auto_reindex=False)
        run(engine, "import", file, "--set", "version=1")
        found["import, all changed"] = run(engine, "import", file, "--set", "version=2", count=size)
        found["sync, all changed"] = run(engine, "sync", file, "--set", "version=3", written=size)
        engine.drop()
    if "sql" in parts:
        names = list(next(documents(source, 1)))
        with closing(sqlite3.connect(database)) as connection, connection:
            connection.execute(f"CREATE TABLE documents ({', '.join(f'[{name}]' for name in names)})")
            rows = ([document.get(name) for name in names] for document in documents(source, size))
            connection.executemany(f"INSERT INTO documents VALUES ({', '.join('?' * len(names))})", rows)
        query = "sync", f"sqlite:///{database}", "--query", "SELECT * FROM documents"
        engine.create("rows", auto_reindex=False)
        found["sync of SQL, first"] = run(engine, *query, written=size)
        found["sync of SQL, unchanged"] = run(engine, *query, count=size, written=0, deleted=0)
        engine.drop()
    return found


def clients(engine: Clsi, added: list[Document], searches: int) -> dict[str, list[float]]:
    """Each way's median seconds for adding the documents, and its median milliseconds for a search."""
    texts = (max((value for value in each.values() if isinstance(value, str)), key=len) for each in added)
    queries = [" ".join(text.split()[:3]) for text in islice(texts, searches)]
    with (
        httpx.Client(base_url=f"{engine.url}/collections/raw", trust_env=False, timeout=120) as raw,
        Client(engine.url) as served,
        Client.embedded(engine.folder / "embedded") as embedded,
    ):
        ours = {"client": served.collection("served"), "client, embedded": embedded.collection("embedded")}
        for collection in (served.collection("raw"), *ours.values()):
            collection.configure(auto_reindex=False)
        adds = {"httpx": lambda: raw.post("/documents", json=added).raise_for_status().json()}
        adds |= {name: partial(collection.add, added) for name, collection in ours.items()}
        adding = _medians({name: [add] * _ROUNDS for name, add in adds.items()})
        for collection in (served.collection("raw"), *ours.values()):
            collection.reindex()
        finds = {"httpx": lambda q: raw.get("/search", params={"q": q}).raise_for_status().json()}
        finds |= {name: collection.search for name, collection in ours.items()}
        finding = _medians({name: [partial(find, q) for q in queries] for name, find in finds.items()})
    return {name: [adding[name], finding[name] * 1000] for name in adding}


def _medians(calls: dict[str, list[Callable[[], object]]]) -> dict[str, float]:
    """The ways take turns, and each goes first as often, so that none meets a busier machine or a colder cache."""
    seconds: dict[str, list[float]] = {name: [] for name in calls}
    names = list(calls)
    for turn in range(len(calls[names[0]])):
        for name in names[turn % len(names) :] + names[: turn % len(names)]:
            started = time.perf_counter()
            calls[name][turn]()
            seconds[name].append(time.perf_counter() - started)
    return {name: statistics.median(each) for name, each in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.clients", description=__doc__)
    parser.add_argument("file", type=Path, help="NDJSON of flat documents with distinct ids")
    parser.add_argument("--size", type=int, default=100_000, help="its first lines to use (default: 100,000)")
    parser.add_argument(
        "--parts", nargs="+", choices=(*_PARTS, "changed"), default=_PARTS, help="(default: all but changed)"
    )
    parser.add_argument("--searches", type=int, default=600, help="for each client (default: 600)")
    options = parser.parse_args()
    with Clsi() as engine:
        if found := commands(engine, options.file, options.size, options.parts):
            base = found.get("import", [None])[0]
            header = [f"{options.size:,} documents", "seconds", "its processor seconds", "its peak MB", "to import"]
            rows = [[name, *map(figure, [*each, base and each[0] / base])] for name, each in found.items()]
            print(markdown_table(header, rows), end="\n\n", flush=True)
        if "client" in options.parts:
            added = list(documents(options.file, min(options.size, _ADDED)))
            found = clients(engine, added, options.searches)
            header = [
                f"{len(added):,} documents",
                "adding, s",
                "a search, ms",
                "adding, to httpx",
                "a search, to httpx",
            ]
            ratios = {name: [a / b for a, b in zip(each, found["httpx"], strict=True)] for name, each in found.items()}
            print(markdown_table(header, [[name, *map(figure, found[name] + ratios[name])] for name in found]))


if __name__ == "__main__":
    main()
