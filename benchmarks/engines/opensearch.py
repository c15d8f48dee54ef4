"""One OpenSearch node, set up as its tuning guide advises for a collection of this size.

One shard and no replica. Title and text are indexed together as one field, which searches faster than two. The
translog is flushed on every request (the default), refreshes are off during a bulk load, and the index is merged
to one segment before searches are timed. The request cache is off; the filter cache stays on.
`more_like_this` is handed the document's text, which spares it a fetch.
"""

import argparse
import os
import shutil
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec

from benchmarks.corpora import Document
from benchmarks.engines.engine import NDJSON, PRICE_BANDS, UPLOADERS, BenchmarkError, Engine, Query, Request, free_port

HEAP = "2g"
ANALYSERS = {"en": "english", "de": "german", "fr": "french", "es": "spanish", "zh": "cjk", "th": "thai"}


def add_program_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--opensearch", default="opensearch", help="its bin/opensearch (default: the one on PATH)")


def boosted(query: dict[str, Any]) -> dict[str, Any]:
    return {"function_score": {"query": query, "field_value_factor": {"field": "price", "modifier": "log2p"}}}


class OpenSearch(Engine):
    name = "OpenSearch"
    ready_path = "/_cluster/health?wait_for_status=green&timeout=1s"

    def __init__(self, program: str) -> None:
        super().__init__()
        found = shutil.which(program)
        if not found:
            raise BenchmarkError(f"no program {program!r}: install OpenSearch, and give its path with --opensearch")
        self.program = Path(found)

    def launch(self) -> dict[str, Any]:
        # It writes logs and a keystore into its home, and refuses to run as root.
        home = self.folder / "opensearch"
        user = "nobody" if os.geteuid() == 0 else None
        if not home.exists():
            shutil.copytree(self.program.resolve().parents[1], home, ignore=shutil.ignore_patterns("plugins", "data"))
            (home / "plugins").mkdir()
            if user:
                for path in [self.folder, *self.folder.rglob("*")]:
                    shutil.chown(path, user)
        environment = os.environ | {"OPENSEARCH_JAVA_OPTS": f"-Xms{HEAP} -Xmx{HEAP}", "OPENSEARCH_TMPDIR": str(home)}
        if java := shutil.which("java", path=self.program.parent):
            environment["OPENSEARCH_JAVA_HOME"] = str(Path(java).resolve().parents[1])
        options = {
            "network.host": "127.0.0.1",
            "http.port": self.port,
            "transport.port": free_port(),
            "discovery.type": "single-node",
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        command = [home / "bin" / "opensearch", *(f"-E{name}={value}" for name, value in options.items())]
        return {"args": command, "env": environment, "cwd": home, "user": user}

    def send(self, request: Request) -> Any:
        answer = super().send(request)
        # It reports a failed item, and a failed shard, inside a 200.
        if answer.get("errors") or answer.get("_shards", {}).get("failed"):
            raise BenchmarkError(f"OpenSearch: {request.path}: {str(answer)[:500]}")
        return answer

    def version(self) -> str:
        return self.send(Request("GET", "/"))["version"]["number"]

    def create(self, collection: str, language: str = "en", *, keep_stop_words: bool = False) -> None:
        self.collection = collection
        analyser = {"type": ANALYSERS.get(language, "standard")} | ({"stopwords": "_none_"} if keep_stop_words else {})
        copied = {"type": "text", "index": False, "copy_to": "content"}
        properties = {
            "content": {"type": "text"},
            "title": copied,
            "text": copied,
            "category": {"type": "keyword"},
            "year": {"type": "integer"},
            "price": {"type": "float"},
        }
        settings = {
            "number_of_shards": 1,
            "number_of_replicas": 0,
            "requests.cache.enable": False,
            "analysis": {"analyzer": {"default": analyser}},
        }
        body = {"settings": settings, "mappings": {"dynamic": False, "properties": properties}}
        self.send(Request.json("PUT", f"/{collection}", body))

    def drop(self) -> None:
        self.send(Request("DELETE", f"/{self.collection}"))

    def upload(self, documents: Sequence[Document]) -> Request:
        lines = [line for document in documents for line in ({"index": {"_id": document["id"]}}, document)]
        path = f"/{self.collection}/_bulk?filter_path=errors,items.*.error"
        return Request("POST", path, msgspec.json.Encoder().encode_lines(lines), NDJSON)

    def load(self, uploads: Iterable[Request], connections: int = UPLOADERS) -> None:
        self.send(Request.json("PUT", f"/{self.collection}/_settings", {"refresh_interval": -1}))
        super().load(uploads, connections)
        self.send(Request("POST", f"/{self.collection}/_refresh"))
        self.send(Request.json("PUT", f"/{self.collection}/_settings", {"refresh_interval": None}))

    def write(self, document: Document) -> Request:
        return Request.json("PUT", f"/{self.collection}/_doc/{document['id']}?refresh=true", document)

    def settle(self) -> None:
        self.send(Request("POST", f"/{self.collection}/_forcemerge?max_num_segments=1"))
        self.send(Request("POST", f"/{self.collection}/_refresh"))

    def index_bytes(self) -> int:
        stats = self.send(Request("GET", f"/{self.collection}/_stats/store"))
        return stats["_all"]["primaries"]["store"]["size_in_bytes"]

    def count(self) -> int:
        return self.send(Request("GET", f"/{self.collection}/_count"))["count"]

    def search(self, query: Query) -> Request:
        match = {"match": {"content": query.text}}
        kept = [{"term": {"category": query.category}}, {"range": {"year": {"gte": query.year}}}]
        facets = {field: {"terms": {"field": field, "size": 100}} for field in ("category", "year")}
        snippets = {"title": {}, "text": {"number_of_fragments": 1, "fragment_size": 200}}
        like = {"fields": ["content"], "like": query.text, "min_term_freq": 1}
        prefix = {"match_bool_prefix": {"content": query.text}}
        highlight = {"highlight": {"fields": snippets, "require_field_match": False, "encoder": "html"}}
        bands = [
            {"to": PRICE_BANDS[0]},
            *({"from": a, "to": b} for a, b in pairwise(PRICE_BANDS)),
            {"from": PRICE_BANDS[-1]},
        ]
        # Each facet is counted without its own choice.
        counted = {
            "category": {"filter": kept[1], "aggs": {"values": facets["category"]}},
            "year": {"filter": kept[0], "aggs": {"values": facets["year"]}},
            "price": {
                "filter": {"bool": {"filter": kept}},
                "aggs": {"values": {"range": {"field": "price", "ranges": bands}}},
            },
        }
        features = {
            "plain": {},
            "filter": {"query": {"bool": {"must": match, "filter": kept}}},
            "facets": {"aggs": facets},
            "sort": {"sort": [{"price": "asc"}]},
            "phrase": {"query": {"match_phrase": {"content": query.text}}},
            "prefix": {"query": prefix},
            "typo": {"query": {"match": {"content": {"query": query.text, "fuzziness": "AUTO", "prefix_length": 1}}}},
            "highlight": highlight,
            "boost": {"query": boosted(match)},
            "storefront": {"query": boosted(prefix), "post_filter": {"bool": {"filter": kept}}, "aggs": counted}
            | highlight,
            "similar": {"query": {"more_like_this": like}},
        }
        return Request.json("POST", f"/{self.collection}/_search", {"query": match} | features[query.kind])

    def hit_ids(self, answer: Any) -> list[str]:
        return [hit["_id"] for hit in answer["hits"]["hits"]]
