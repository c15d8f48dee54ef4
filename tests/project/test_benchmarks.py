"""The benchmarks' own parts: the metric, the workload, and that failures are counted. Nothing here is timed."""

import json
import math
import shutil
from pathlib import Path

import pytest

from benchmarks import dask_share, large
from benchmarks.corpora import Judged, full_text, read_documents
from benchmarks.engines.clsi import Clsi
from benchmarks.engines.engine import BenchmarkError, Request
from benchmarks.relevance.systems import ndcg
from benchmarks.speed.load import replay_for
from benchmarks.speed.report import MEASURES, advantage
from benchmarks.speed.run import Comparison
from benchmarks.speed.stream import Stream
from benchmarks.speed.workload import CATEGORIES, FEATURES, SHAPES, YEARS, Workload, halves
from benchmarks.titles import eligible, typed_titles
from benchmarks.trickle import trickle

DEMO = Path(__file__).parents[2] / "examples" / "demo.ndjson"

needs_wrk = pytest.mark.skipif(not shutil.which("wrk"), reason="needs wrk: apt-get install wrk")


@pytest.fixture
def data(tmp_path):
    shutil.copy(DEMO, tmp_path / "demo.jsonl")
    return [tmp_path]


@pytest.fixture(scope="module")
def engine():
    with Clsi() as running:
        yield running


def test_ndcg_keeps_the_order_of_hits_and_counts_a_query_with_none_as_zero():
    judged = Judged("two", [], {"1": "", "2": ""}, {"1": {"z": 1}, "2": {"a": 1}})

    assert ndcg(judged, [["a", "z"], []]) == pytest.approx(1 / math.log2(3) / 2)


def test_a_judged_document_keeps_its_fields_and_the_baseline_reads_all_that_are_text(tmp_path):
    (tmp_path / "corpus.jsonl").write_text('{"_id": "f1", "text": "A film", "cast": ["Ann", "Bo"], "year": 1999}')

    (document,) = read_documents(tmp_path)

    assert document == {"id": "f1", "title": "", "text": "A film", "cast": ["Ann", "Bo"], "year": 1999}
    assert full_text(document) == "A film Ann Bo"


def test_only_unique_titles_of_a_few_words_of_letters_are_asked_for():
    titles = ["twin town", "twin town", "apollo 13", "one two three four five six", "vertigo", "red door"]

    assert eligible(titles) == ["red door"]


def test_a_title_is_typed_only_in_the_ways_that_suit_it():
    titles = ["red door", "red dog 2", "old sheep"]
    samples = [typed_titles(titles, 10, seed).values() for seed in range(100)]

    starts, swapped, dropped, joined, spaced = (
        {typed for pairs in row for typed, _ in pairs} for row in zip(*samples, strict=True)
    )

    assert starts == {"old sh"}
    assert swapped == {"old hseep", "old sehep", "old shepe"}
    assert dropped == {"old heep", "old seep", "old shep", "old shee"}
    assert joined == {"reddoor", "oldsheep"}
    assert len(spaced) == 11
    assert all(len(typed.split()) == 3 for typed in spaced)


@pytest.mark.parametrize("shape", SHAPES)
def test_queries_are_distinct_and_have_2_to_12_words(data, shape):
    texts = [query.text for query in Workload(data, 1000, shape).queries("search", 2000)]

    assert len(set(texts)) == 2000
    assert all(2 <= len(text.split()) <= 12 for text in texts)


def test_each_engine_gets_the_same_later_documents(data):
    workload = Workload(data, 200, "spans")

    assert workload.fork().more(5) == workload.fork().more(5)


def test_an_advantage_is_above_one_whichever_way_the_measure_points():
    ours, theirs = {"search_rate": 600, "search_p99_ms": 8}, {"search_rate": 200, "search_p99_ms": 4}
    result = {"engines": {"CLSI": {"figures": ours}, "OpenSearch": {"figures": theirs}}}

    assert [advantage(result, key) for key in ours] == [3, 0.5]


def test_the_service_has_hits_for_every_kind_of_query(engine, data):
    workload = Workload(data, 1000, "spans")
    engine.create("kinds")
    engine.load(engine.uploads(workload.documents))
    engine.settle()

    for row in ("search", *FEATURES):
        assert any(engine.ids(engine.search(query)) for query in workload.queries(row, 5)), row


@needs_wrk
def test_refused_requests_count_as_failures_and_not_toward_the_rate(engine):
    refused = replay_for(engine, [Request("GET", "/search?limit=many")], 1, 0.5)
    answered = replay_for(engine, [Request.json("POST", "/search", {"q": "a"})], 1, 0.5)

    assert (refused.failed, refused.rate) == (refused.requests, 0)
    assert refused.requests > 0
    assert answered.failed == 0 < answered.rate


def test_streamed_documents_are_made_as_the_workload_makes_them(data):
    workload = Workload(data, 500, "spans")
    source = [*workload.source, {"title": '"Ω"', "text": 'a\\ "b"\n é'}, {"title": "", "text": ""}]
    heads = {(each["title"], halves(each["text"])[0]) for each in source}
    tails = {halves(each["text"])[1] for each in source}

    documents = [json.loads(line) for body in Stream(source).bodies(500, 64) for line in body.splitlines()]

    assert [(each["id"], list(each)) for each in documents] == [(each["id"], list(each)) for each in workload.documents]
    for own, paragraph in zip(documents, source, strict=False):
        assert (own["title"], own["text"]) == (paragraph["title"], paragraph["text"])
    for each in documents:
        text = each["text"]
        assert any(title == each["title"] and text.startswith(h) and text[len(h) :] in tails for title, h in heads)
        assert each["category"] in CATEGORIES
        assert each["year"] in YEARS
        assert 0 <= each["price"] < 1000
    assert len({each["text"] for each in documents}) > 450


def test_a_refused_upload_ends_the_load(engine):
    engine.create("refused")

    with pytest.raises(BenchmarkError, match="400"):
        engine.load(iter(lambda: engine.upload_of(b"not JSON"), None))


@needs_wrk
def test_a_speed_run_has_rows_for_topics_one_connection_and_the_size_of_the_index(engine, data):
    workload = Workload(data, 600, "spans")
    run = Comparison(engine, workload, {"search": workload.queries("search", 50)}, 0.3)

    run.all(["topic", "one-connection"], 0)

    assert all(run.figures[key] > 0 for key in ("topic_rate", "one_connection_rate", "index_bytes", "basis_bytes"))
    assert run.figures.keys() <= MEASURES.keys()
    assert (run.failed, engine.count()) == ({}, 600)


@needs_wrk
def test_the_large_run_reports_each_of_its_figures(engine, data):
    arguments = ["--size=600", "--seconds=0.6", "--warm-up=0", "--queries=50", "--rebuild"]

    run = large.measure(engine, large.parse_arguments([*map(str, data), *arguments]))

    assert all(run.figures[key] > 0 for key in [*large.LABELS, "search_median_ms", "search_p99_ms", "facets_rate"])
    assert len(large.table(run).splitlines()) == len(run.figures) + 3
    assert run.failed == {}


def test_a_trickle_replaces_documents_and_finds_each(engine, data):
    workload = Workload(data, 600, "spans")
    engine.create("trickle")
    engine.load(engine.uploads(workload.documents))
    engine.settle()

    found = trickle(engine, workload, seconds=0.3, every=0.1)

    assert (found.updates, found.new_index, engine.stats()["pending"]) == (3, 0, 3)


def test_both_rebuilds_on_dask_have_a_share(data):
    costs = dask_share.measure(Workload(data, 600, "spans").documents, f"file://{data[0]}/store")

    assert len(costs) == 2
    assert all(0 < cost.share <= 1 for cost in costs)
    assert any((data[0] / "store").glob("*/*"))
