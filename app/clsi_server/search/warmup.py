"""Running every kernel once, so that no request waits for one to compile or load."""

from dataclasses import replace

import msgspec
import numpy as np

from clsi.neighbours import fit_centres
from clsi_server.index import Snapshot, build_batch, build_generation, build_segment
from clsi_server.index.batch import Batch
from clsi_server.index.compressed_column import CompressedColumn
from clsi_server.index.neural import unit, with_vectors, without_vectors
from clsi_server.search.filter.evaluate import visible_rows
from clsi_server.search.pipeline import search, similar
from clsi_server.search.query.suggestions import suggest
from clsi_server.search.query.terms import Alternative, Terms
from clsi_server.search.request import SearchRequest, SimilarRequest
from clsi_server.search.retrieve.neural import NeuralIndex
from clsi_server.settings import Settings
from clsi_server.strings import Strings

_REQUESTS = [
    SearchRequest(q='"warm kernels" compiled -cold', highlight=True, passages=1, explain=True),
    SearchRequest(q="warm kernals", match="all", filter="n >= 1 AND tags = a", facets=["n", "tags"], distinct="n"),
    SearchRequest(q="warm ker", prefix=True, sort=["n:desc", "tags:asc"]),
    SearchRequest(q="warmkernels kernals", facets=["n"], highlight=True),
    SearchRequest(q="warm"),
    SearchRequest(facet_filters={"tags": ["a"]}, facet_query={"tags": "a"}, facet_ranges={"n": [2]}, distinct="n"),
    SearchRequest(facet_ranges={"n": [2]}),
    SearchRequest(q="warm", search_fields=["text"]),
    SearchRequest(filter="code > 1", facets=["place"], sort=["place:asc"]),
    SearchRequest(q="warm", mode="semantic", filter="n > 1"),
    SearchRequest(filter="tags CONTAINS a AND _geoRadius(0, 0, 1)"),
    SearchRequest(filter="tags == a OR unknown = 1"),
]


def warm_up() -> None:
    settings = Settings(language="english", synonyms=[["warm kernels", "ready"]], refine=1, collocations=True)
    generation = build_generation([_batch(0, 6), _batch(4, 8)], settings, None, lambda *_: None)
    # Only a large field is compressed.
    CompressedColumn.of(1, Strings.of(["warm"]), np.zeros(1, np.int32)).inflated()
    # Only a large collection has int8 vectors in lists, and kernels are compiled anew for those.
    (segment,) = generation.segments
    centres = fit_centres(segment.vectors.values.copy(), 2, np.random.default_rng(0))
    listed = replace(generation.model, centres=centres)
    large = replace(generation, model=listed, segments=(build_segment(segment.batch, listed),))
    tail = [build_segment(_batch(7, 9), generation.model)]
    for each in Snapshot.of(large, 0), Snapshot.of(generation, 0).extended(tail, 1):
        for request in _REQUESTS:
            search(each, request, settings)
        search(each, SearchRequest(q="kernals war", prefix=True), settings, visible=each.live.copy())
        Terms.look_up(each, ["warm"]).completed(0, [Alternative.prefix("k", 1)], np.zeros(1, np.int32), stop_words=True)
        visible_rows(each, "tags STARTS WITH a")
        similar(each, SimilarRequest(id="1"), settings)
        suggest(each, "warm k", 1)
        suggest(each, "w", 1)
    _with_neural_vectors(Snapshot.of(generation, 0))


def _with_neural_vectors(snapshot: Snapshot) -> None:
    vectors = with_vectors(without_vectors("", snapshot.size), [(0, unit([1, 0]))], "")
    index = NeuralIndex(snapshot, [vectors], is_embedded=False, embedder=None)
    search(snapshot, SearchRequest(q="warm", vector=[1, 1]), Settings(vector_field="v"), neural=index)


def _batch(first: int, end: int) -> Batch:
    fields = {"tags": ["a", "b"], "place": "É", "code": "2", "_geo": {"lat": 0, "lng": 0}}
    documents = [{"title": "warm", "text": f"warm kernels, compiled {n}", "n": n, **fields} for n in range(first, end)]
    return build_batch([str(n) for n in range(first, end)], [msgspec.json.encode(each) for each in documents])
