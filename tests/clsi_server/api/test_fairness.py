"""No caller holds up another: costly searches, waiting, large answers and callers that leave."""

import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager

import pytest

from tests.calls import add, add_texts, found, ok, refused
from tests.servers import Server, eventually

MEGABYTE = 2**20
# Each exclusion reads every document, so this goes on for a minute or so.
ENDLESS = {"q": " ".join(f'-"0 0 a{a} a{b}"' for a in range(25) for b in range(25) if b != a + 1)}


@pytest.fixture(scope="module")
def lone(tmp_path_factory):
    """One process with one thread for slow searches."""
    variables = {"CLSI_SLOW_SEARCHES": 1, "CLSI_LIMITS_ANSWER_BYTES": 15 * MEGABYTE}
    with Server(tmp_path_factory.mktemp("lone"), "--no-worker", **variables) as server:
        words = " ".join(f"a{n}" for n in range(25))
        with server.client("zeros") as zeros, server.client("small") as small, server.client("large") as large:
            add(zeros, [{"id": n, "text": f"{words} {'0 ' * 5000}"} for n in range(2000)])
            add_texts(small, first="prime numbers")
            add(large, [{"id": f"{n:02}", "padding": '"é' + " " * MEGABYTE} for n in range(20)])
        yield server


@contextmanager
def sent(server, collection, body):
    """A search whose answer is never read."""
    content = json.dumps(body).encode()
    head = f"POST /collections/{collection}/search HTTP/1.1\r\nContent-Type: application/json\r\n"
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(f"{head}Content-Length: {len(content)}\r\n\r\n".encode() + content)
        yield connection


def is_idle(process):
    before = sum(process.cpu_times()[:2])
    time.sleep(0.3)
    return sum(process.cpu_times()[:2]) - before < 0.05


def test_one_collections_queue_of_slow_searches_is_bounded_and_holds_up_no_other(lone):
    with lone.client("zeros", timeout=10) as zeros, lone.client("small", timeout=10) as small, ExitStack() as waiting:
        ok(zeros.get("/stats"))  # Searches that wait for the collection to load could be overtaken by the last one.
        for _ in range(32):
            waiting.enter_context(sent(lone, "zeros", ENDLESS))

        assert found(small, "prime") == ["first"]
        assert ok(small.get("/stats"))["documents"] == 1
        refused(zeros.post("/search", json=ENDLESS), 429, "busy")


def test_work_ends_when_its_callers_leave(lone):
    (api,) = lone.children("api")
    with sent(lone, "zeros", ENDLESS), sent(lone, "zeros", ENDLESS):
        assert not is_idle(api)

    eventually(lambda: is_idle(api), seconds=5)
    assert {event["status"] for event in lone.events("request") if event.get("code") == "caller_left"} == {499}


def test_waiting_for_a_revision_takes_no_thread(lone):
    def wait():
        with lone.client("waited") as searcher:
            return searcher.get("/search", params={"min_revision": revision + 1}).status_code

    with lone.client("waited") as client, ThreadPoolExecutor(40) as searchers:
        revision = add(client, {"id": "first"})["revision"]
        searches = [searchers.submit(wait) for _ in range(40)]
        time.sleep(0.3)
        assert ok(client.get("/stats"))["revision"] == revision
        assert not any(each.done() for each in searches)
        add(client, {"id": "second"})

        assert {each.result() for each in as_completed(searches)} == {200}


def test_an_answer_past_its_limit_is_refused_with_the_way_out(lone):
    with lone.client("large") as client:
        assert "`fields`" in refused(client.get("/search?limit=20"), 413, "answer_too_large")
        assert len(found(client, limit=20, fields=["id"])) == 20


def test_a_large_answer_is_the_json_that_its_small_pages_are(lone):
    with lone.client("large") as client:
        whole = ok(client.get("/search?limit=12&facets=id&highlight=true&explain=true"))

        assert [hit["document"] for hit in whole["hits"]] == [ok(client.get(f"/documents/{n:02}")) for n in range(12)]
        assert whole["facets"] == ok(client.get("/search?limit=0&facets=id"))["facets"]
        assert whole["hits"][3]["explain"]["parts"] == {"everything": 1}


def test_a_page_of_large_documents_ends_early_and_paging_misses_none(lone):
    with lone.client("large") as client:
        pages = [ok(client.get("/documents"))]
        while pages[-1]["next"]:
            pages.append(ok(client.get("/documents", params={"after": pages[-1]["next"]})))

    assert len(pages) == 2
    assert [document["id"] for page in pages for document in page["documents"]] == [f"{n:02}" for n in range(20)]
