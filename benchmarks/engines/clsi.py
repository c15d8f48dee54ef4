"""`clsi serve` from this Python environment, with its default configuration."""

import contextlib
import os
import sysconfig
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import msgspec

from benchmarks.corpora import Document
from benchmarks.engines.engine import NDJSON, PRICE_BANDS, UPLOADERS, BenchmarkError, Engine, Query, Request

PROGRAM = Path(sysconfig.get_path("scripts"), "clsi")


class Clsi(Engine):
    name = "CLSI"
    ready_path = "/ready"

    def __init__(
        self, database_url: str | None = None, embedder: str | None = None, *, one_process: bool = False
    ) -> None:
        super().__init__()
        self._flags = ["--processes", "1"] if one_process else []
        # The caller's own CLSI_ variables could point a benchmark at real data.
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("CLSI_")}
        if database_url:
            self.environment["CLSI_DATABASE_URL"] = database_url
        if embedder:
            self.environment["CLSI_EMBEDDER"] = embedder

    def launch(self) -> dict[str, Any]:
        command = [PROGRAM, "serve", "--port", str(self.port), *self._flags]
        return {"args": command, "env": self.environment, "cwd": self.folder}

    def version(self) -> str:
        return self.send(Request("GET", "/openapi.json"))["info"]["version"]

    def path(self, route: str) -> str:
        return f"/collections/{self.collection}{route}"

    def create(self, collection: str, **settings: Any) -> None:
        self.collection, self._other_folders = collection, self._index_folders()
        self.send(Request.json("PATCH", self.path("/settings"), settings))

    def build(self, collection: str, documents: Sequence[Document], **settings: Any) -> None:
        """A new collection of these documents, rebuilt."""
        self.create(collection, **settings)
        self.load(self.uploads(documents))
        self.settle()

    def drop(self) -> None:
        self.send(Request("DELETE", self.path("")))

    def upload(self, documents: Sequence[Document]) -> Request:
        return self.upload_of(msgspec.json.Encoder().encode_lines(documents))

    def upload_of(self, lines: bytes) -> Request:
        return Request("POST", self.path("/documents"), lines, NDJSON)

    def write(self, document: Document) -> Request:
        return Request.json("POST", self.path("/documents"), document)

    def load(self, uploads: Iterable[Request], connections: int = UPLOADERS) -> None:
        super().load(uploads, connections)
        # A process takes up new writes when a request needs them: count that too.
        self.send(self.search(Query("first search")))

    def settle(self) -> None:
        job = self.send(Request("POST", self.path("/admin/reindex?wait=true")))
        if job["status"] != "succeeded":
            raise BenchmarkError(f"the rebuild did not succeed: {job}")
        while self.stats()["unembedded"]:
            time.sleep(0.5)

    def index_files(self) -> dict[Path, int]:
        """The collection's files, with their sizes. Its folder has a random name, and came after `create`."""
        sizes = {}
        for folder in self._index_folders() - self._other_folders:
            with contextlib.suppress(FileNotFoundError):
                for path in folder.iterdir():
                    with contextlib.suppress(FileNotFoundError):  # an old file may go at any moment
                        sizes[path] = path.stat().st_size
        return sizes

    def _index_folders(self) -> set[Path]:
        return {path for path in self.folder.glob("clsi-data/index/[!.]*") if path.is_dir()}

    def index_bytes(self) -> int:
        return sum(self.index_files().values())

    def topics(self) -> list[str]:
        return [topic["id"] for topic in self.send(Request("GET", self.path("/topics?examples=0")))["topics"]]

    def stats(self) -> dict[str, Any]:
        return self.send(Request("GET", self.path("/stats")))

    def count(self) -> int:
        return self.stats()["documents"]

    def search(self, query: Query, **parameters: str) -> Request:
        if query.kind == "similar":
            return Request("GET", self.path(f"/similar?{urlencode({'id': query.document_id})}"))
        boost = {"boost": '[{"field":"price"}]'}
        storefront = {
            "prefix": "true",
            "highlight": "true",
            "facets": "category,year",
            "facet_ranges": f'{{"price":{list(PRICE_BANDS)}}}',
            "facet_filters": f'{{"category":["{query.category}"],"year":{{"min":{query.year}}}}}',
        }
        features = {
            "plain": {},
            "filter": {"filter": f"category = {query.category} AND year >= {query.year}"},
            "facets": {"facets": "category,year"},
            "sort": {"sort": "price:asc"},
            "phrase": {"q": f'"{query.text}"'},
            "prefix": {"prefix": "true"},
            "typo": {},
            "highlight": {"highlight": "true"},
            "boost": boost,
            "storefront": boost | storefront,
        }
        return Request("GET", self.path(f"/search?{urlencode({'q': query.text} | features[query.kind] | parameters)}"))

    def hit_ids(self, answer: Any) -> list[str]:
        if any("without the embedder" in warning for warning in answer.get("warnings", ())):
            raise BenchmarkError(answer["warnings"])
        return [hit["id"] for hit in answer["hits"]]
