"""Running every kernel once, so that no request waits for one to compile or load."""

import msgspec
import numpy as np

from clsi.neighbours import arrange, encode, fit_centres
from clsi_server.index import Snapshot, build_batch, build_generation, build_segment
from clsi_server.index.batch import Batch
from clsi_server.search.pipeline import search, similar
from clsi_server.search.request import SearchRequest, SimilarRequest
from clsi_server.search.suggestions import suggest
from clsi_server.settings import Settings

_REQUESTS = [
    SearchRequest(q='"warm kernels" compiled -cold', highlight=True, passages=1, explain=True),
    SearchRequest(q="warm kernals", match="all", filter="n >= 1 AND tags = a", facets=["n", "tags"], distinct="n"),
    SearchRequest(q="warm ker", prefix=True, sort=["n:desc", "tags:asc"]),
    SearchRequest(q="warm", mode="semantic"),
    SearchRequest(),
]


def warm_up() -> None:
    settings = Settings(language="english", synonyms=[["warm kernels", "ready"]], refine=1)
    generation = build_generation([_batch(0, 6), _batch(4, 8)], settings, None, lambda *_: None)
    snapshot = Snapshot.of(generation, 0)
    for each in snapshot, snapshot.extended([build_segment(_batch(7, 9), generation.model)], 1):
        for request in _REQUESTS:
            search(each, request, settings)
        similar(each, SimilarRequest(id="1"), settings)
        suggest(each, "warm k", 1)

    # Only a large collection has int8 vectors in lists.
    units, rows = np.eye(2, dtype=np.float32), np.arange(2, dtype=np.int32)
    centres = fit_centres(units, 2, np.random.default_rng(0))
    vectors = arrange([encode(units, centres)], 2)
    vectors.scan(units[0], centres.nearness(units[0]), snapshot.live[:2], floor=0.0, least_lists=1, least_vectors=1)
    vectors.cosines(units[0], rows)


def _batch(first: int, end: int) -> Batch:
    documents = [{"text": f"warm kernels, compiled {n}", "n": n, "tags": ["a", str(n)]} for n in range(first, end)]
    return build_batch([str(n) for n in range(first, end)], [msgspec.json.encode(each) for each in documents])
