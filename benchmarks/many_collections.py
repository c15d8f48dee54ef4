"""Memory and open files of a service that holds many small collections.

python -m benchmarks.many_collections DATA_FOLDER
"""

import argparse
import time
from pathlib import Path

import psutil

from benchmarks.corpora import read_paragraphs
from benchmarks.engines.clsi import Clsi
from benchmarks.engines.engine import Query
from benchmarks.tables import figure, markdown_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of JSON Lines (id, title, text)")
    parser.add_argument("--collections", type=int, default=1000)
    parser.add_argument("--size", type=int, default=100, help="documents in each (default: 100)")
    options = parser.parse_args()
    documents = read_paragraphs(options.data, options.collections * options.size)
    parts = {f"c{number}": documents[number :: options.collections] for number in range(options.collections)}
    rows = []
    with Clsi() as service:

        def record(moment: str, megabytes: float) -> None:
            rows.append([moment, figure(megabytes), figure(service.total(psutil.Process.num_fds))])

        service.client.headers["Connection"] = "close"  # so that every process comes to open every collection
        record("empty", service.megabytes())
        for service.collection, part in parts.items():
            service.send(service.upload(part))
        for service.collection in parts:
            while service.stats()["pending"]:
                time.sleep(0.05)
        record("all uploaded and rebuilt", service.megabytes())
        peak = 0.0
        for turn, (service.collection, part) in enumerate([*parts.items()] * 3):
            service.expect_hit(service.search(Query(part[0]["text"][:200])), part[0]["id"])
            peak = max(peak, service.megabytes()) if turn % 100 == 99 else peak
        record("the most seen while each is searched in turn, three times", max(peak, service.megabytes()))
    print(markdown_table(["", "MB (PSS), all processes", "open files then"], rows))


if __name__ == "__main__":
    main()
