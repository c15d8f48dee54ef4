"""The benchmarks' own parts: the metric, the workload, and that failures are counted. Nothing here is timed."""

import math
import shutil
from pathlib import Path

import pytest

from benchmarks.corpora import Judged, full_text, read_documents
from benchmarks.engines.clsi import Clsi
from benchmarks.engines.engine import Request
from benchmarks.relevance.systems import ndcg
from benchmarks.speed.load import replay_for
from benchmarks.speed.report import advantage
from benchmarks.speed.workload import FEATURES, SHAPES, Workload
from benchmarks.titles import eligible, typed_titles

DEMO = Path(__file__).parents[2] / "examples" / "demo.ndjson"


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


@pytest.mark.skipif(not shutil.which("wrk"), reason="needs wrk: apt-get install wrk")
def test_refused_requests_count_as_failures_and_not_toward_the_rate(engine):
    refused = replay_for(engine, [Request("GET", "/search?limit=many")], 1, 0.5)
    answered = replay_for(engine, [Request.json("POST", "/search", {"q": "a"})], 1, 0.5)

    assert (refused.failed, refused.rate) == (refused.requests, 0)
    assert refused.requests > 0
    assert answered.failed == 0 < answered.rate
