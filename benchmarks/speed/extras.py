"""Costs of CLSI beyond the comparison: import, export, many single writes and long documents, on each database."""

import argparse
import subprocess
import sys
from statistics import median

import msgspec

from benchmarks.engines.clsi import PROGRAM, Clsi
from benchmarks.engines.engine import Query
from benchmarks.speed.load import timed
from benchmarks.speed.workload import Workload, add_workload_options
from benchmarks.tables import figure, markdown_table

LONG_BYTES = 100_000
SEARCHES = 100


def bulk(engine: Clsi, workload: Workload, _: argparse.Namespace) -> dict[str, float]:
    size, uploads = len(workload.documents), engine.uploads(workload.documents)
    loading = timed(lambda: engine.load(uploads))
    settling = timed(engine.settle)
    exported = []
    exporting = timed(lambda: exported.append(engine.client.get(engine.path("/export")).raise_for_status().content))
    engine.expect(size, "the export", exported[0].count(b"\n"))
    return {
        "bulk upload, documents/s": size / loading,
        "first byte until the basis serves, s": loading + settling,
        "full rebuild, s": timed(engine.settle),
        "export, documents/s": size / exporting,
    }


def importing(engine: Clsi, workload: Workload, _: argparse.Namespace) -> dict[str, float]:
    file = engine.folder / "documents.ndjson"
    file.write_bytes(msgspec.json.Encoder().encode_lines(workload.documents))
    command = [PROGRAM, "import", file, "--url", engine.url, "--collection", engine.collection, "--json"]
    seconds = timed(lambda: subprocess.run(command, env=engine.environment, stdout=subprocess.DEVNULL, check=True))
    engine.expect(len(workload.documents), "the collection", engine.count())
    return {"`clsi import` of NDJSON, its start included, documents/s": len(workload.documents) / seconds}


def writes(engine: Clsi, workload: Workload, options: argparse.Namespace) -> dict[str, float]:
    """One after another, into an empty collection, with no search between them."""
    marked = [workload.marked() for _ in range(options.writes)]
    requests = [engine.write(document) for document, _ in marked]
    writing = timed(lambda: [engine.send(request) for request in requests])
    document, word = marked[-1]
    first = timed(lambda: engine.expect_hit(engine.search(Query(word)), document["id"]))
    engine.expect(options.writes, "the collection", engine.count())
    return {
        f"{options.writes:,} single writes, writes/s": options.writes / writing,
        "the first search after them, ms": 1000 * first,
        "later searches, median ms": median_ms(engine, workload),
    }


def long(engine: Clsi, workload: Workload, options: argparse.Namespace) -> dict[str, float]:
    documents = workload.more(options.long_documents)
    for document in documents:
        while len(document["text"]) < LONG_BYTES:
            document["text"] += "\n\n" + workload.rng.choice(workload.documents)["text"]
    uploads = engine.uploads(documents, batch=25)
    megabytes = sum(len(upload.body) for upload in uploads) / 1e6
    return {
        f"{len(documents):,} documents of 100 kB: upload, MB/s": megabytes / timed(lambda: engine.load(uploads)),
        "then until the basis serves, s": timed(engine.settle),
        "search returning them whole, median ms": median_ms(engine, workload),
        "returning titles, median ms": median_ms(engine, workload, fields="title"),
        "titles and highlights, median ms": median_ms(engine, workload, fields="title", highlight="true"),
        "titles and 3 passages, median ms": median_ms(engine, workload, fields="title", passages="3"),
    }


def median_ms(engine: Clsi, workload: Workload, **parameters: str) -> float:
    """As a Python client sees it, decoding included."""
    requests = [engine.search(query, **parameters) for query in workload.queries("search", SEARCHES)]
    return 1000 * median(timed(lambda request=request: engine.send(request)) for request in requests)


PARTS = {"bulk": bulk, "import": importing, "writes": writes, "long": long}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed.extras", description=__doc__)
    add_workload_options(parser)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS), help="default: all")
    parser.add_argument("--postgres", metavar="URL", help="an empty database, to measure beside SQLite")
    parser.add_argument("--writes", type=int, default=10_000)
    parser.add_argument("--long-documents", type=int, default=500)
    options = parser.parse_args()
    workload = Workload(options.data, options.size, options.shape)
    databases = {"SQLite": None} | ({"Postgres": options.postgres} if options.postgres else {})
    figures: dict[str, list[str]] = {}
    for name, url in databases.items():
        with Clsi(url) as engine:
            for part in options.parts:
                engine.create(part)
                for label, value in PARTS[part](engine, workload.fork(), options).items():
                    figures.setdefault(label, []).append(figure(value))
                    print(name, label, figure(value), file=sys.stderr)
                engine.drop()
    print(markdown_table([f"{options.size:,} documents", *databases], [[key, *row] for key, row in figures.items()]))


if __name__ == "__main__":
    main()
