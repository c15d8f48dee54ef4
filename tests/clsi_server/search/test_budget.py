"""A search asks its budget before each long step, and no step is quadratic."""

import random
import time
from functools import cache

import pytest

from clsi_server.budget import Budget, OverBudget
from clsi_server.search import search, similar, suggest
from clsi_server.search.request import SearchRequest, SimilarRequest
from clsi_server.settings import Settings
from tests.indexes import snapshot_of, topical_documents

MILLISECOND = 10**6


@cache
def mixed():
    documents = {key: {"text": f"of the {each['text']}"} for key, each in topical_documents(8000).items()}
    documents["book"] = {"text": "rare " + "chapter verse " * 30_000}
    documents |= {f"zeros{n}": {"text": "0 " * 2000 + "end then"} for n in range(1000)}
    return snapshot_of(documents, language="english")


def ask(q, **options):
    return search(mixed(), SearchRequest(q=q, **options), Settings())


@pytest.fixture
def stopped_clock(monkeypatch):
    """Only the bound that a step announces can then pass the budget."""
    mixed()
    monkeypatch.setattr("clsi_server.budget.perf_counter_ns", lambda: 0)


@pytest.mark.parametrize("q", ["t1w0 t2w3", '"t1w0 t1w1" -t2w9', "t1w"])
def test_one_large_document_does_not_make_other_searches_slow(stopped_clock, q):
    with Budget(5 * MILLISECOND):
        assert ask(q, highlight=True, prefix=True, fields=["text"]).hits


LONG_STEPS = {
    "phrase": lambda: ask('"0 0 then"', mode="keyword"),
    "exclusion": lambda: ask('-"0 0 then"', mode="keyword"),
    "highlight": lambda: ask("rare", mode="keyword", highlight=True),
    "fields": lambda: ask("rare", mode="keyword", fields=["title"]),
    "large page": lambda: ask("end", mode="keyword", limit=1000),
    "long query": lambda: ask("t1w0 " * 2000),
    "next word": lambda: suggest(mixed(), "end ", 10),
    "long example": lambda: similar(mixed(), SimilarRequest(text="t1w0 " * 20_000), Settings()),
}


@pytest.mark.parametrize("step", LONG_STEPS)
def test_a_long_step_is_not_begun_on_a_small_budget(stopped_clock, step):
    with Budget(5 * MILLISECOND), pytest.raises(OverBudget):
        LONG_STEPS[step]()


def test_long_documents_are_not_reranked_on_a_small_budget(stopped_clock):
    with Budget(MILLISECOND // 2):
        assert ask("rare", mode="keyword", limit=0).total == 1
        with pytest.raises(OverBudget):
            ask("rare", limit=0)


ONCE_QUADRATIC = {
    "phrase": lambda: ask(f'"{"0 " * 1500}then"'),
    "words": lambda: ask("0 " * 1500 + "then", highlight=True, explain=True, limit=100),
    "capitals": lambda: similar(mixed(), SimilarRequest(text="THE CAT OF A DOG " * 12_000), Settings()),
    "names": lambda: similar(
        mixed(), SimilarRequest(text=" ".join(f"chapter-verse a{n}_b" for n in range(10_000))), Settings()
    ),
}


@pytest.mark.parametrize("kind", ONCE_QUADRATIC)
def test_repetitive_input_takes_no_quadratic_work(kind):
    ask('"0 0" end', highlight=True, explain=True)
    before = time.thread_time()
    ONCE_QUADRATIC[kind]()

    assert time.thread_time() - before < 1.5


def test_phrases_that_overlap_themselves_are_found_and_marked_as_plain_text_finds_them():
    rng = random.Random(0)
    texts = {str(n): " ".join(rng.choices(["xa", "xb"], [3, 1], k=rng.randint(1, 30))) for n in range(200)}
    snapshot = snapshot_of({key: {"text": text} for key, text in texts.items()}, language="english")

    for phrase in (" ".join(rng.choices(["xa", "xb"], [3, 1], k=rng.randint(2, 9))) for _ in range(60)):
        hits = search(snapshot, SearchRequest(q=f'"{phrase}"', limit=1000, highlight=True), Settings()).hits
        assert {hit.id for hit in hits} == {key for key, text in texts.items() if phrase in text}
        for hit in hits:
            assert any(phrase in marked.partition("</mark>")[0] for marked in hit.highlights["text"].split("<mark>"))


def test_every_part_of_a_long_example_counts():
    text = "unheard " * 5000 + "t3w0 t3w1 t3w2"
    short, long = (
        similar(mixed(), SimilarRequest(text=each, mode="semantic"), Settings()) for each in (text[-14:], text)
    )

    assert [hit.id for hit in long.hits] == [hit.id for hit in short.hits] != []
