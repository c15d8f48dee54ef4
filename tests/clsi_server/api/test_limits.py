import gzip
import json
import resource
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing

import pytest

from tests.calls import JSON, NDJSON, add, found, ok, refused
from tests.servers import Server, eventually

MEGABYTE = 2**20
PAGE = "https://shop.example.org"


def chunks(megabytes):
    return (b" " * MEGABYTE for _ in range(megabytes))


def bomb():
    """Two gigabytes of spaces."""
    return gzip.compress(b" " * 8 * MEGABYTE) * 256


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    """Default limits, one thread in each pool, and an API process that can take only 500 MB more."""
    pools = {"CLSI_SLOW_SEARCHES": 1, "CLSI_CONCURRENT_UPLOADS": 1}
    with Server(tmp_path_factory.mktemp("capped"), "--no-worker", CLSI_CORS_ORIGINS=PAGE, **pools) as server:
        (api,) = server.children("api")
        api.rlimit(resource.RLIMIT_DATA, (api.memory_info().data + 500 * MEGABYTE,) * 2)
        yield server


ZIPPED = {"Content-Encoding": "gzip"}
PAST_A_LIMIT = {
    "body in chunks": ("/documents", lambda: chunks(110), NDJSON, "body_too_large"),
    "gzipped body": ("/documents", bomb, NDJSON | ZIPPED, "body_too_large"),
    "gzipped body of ids": ("/documents/delete", bomb, JSON | ZIPPED, "body_too_large"),
    "search body in chunks": ("/search", lambda: chunks(2), JSON, "body_too_large"),
    "gzipped search body": ("/search", lambda: bomb()[:500_000], JSON | ZIPPED, "body_too_large"),
    "documents in a body": ("/documents", lambda: b"{}\n" * 30_000_000, NDJSON, "body_too_large"),
    "document": ("/documents", lambda: json.dumps({"text": "a " * 6 * MEGABYTE}), JSON, "document_too_large"),
    "nesting": ("/documents", lambda: '{"a":' * 65 + "1" + "}" * 65, JSON, None),
    "id": ("/documents", lambda: json.dumps({"id": "é" * 257}), JSON, None),
    "values in a search": ("/search", lambda: json.dumps({"filter": [1] * 300_000}), JSON, "body_too_large"),
    "values in judgments": ("/admin/evaluate", lambda: b"[" + b"1," * 40_000_000 + b"1]", JSON, "body_too_large"),
    "query": ("/search", lambda: json.dumps({"q": "a" * 10_001}), JSON, "query_too_long"),
    "filter": ("/search", lambda: json.dumps({"filter": "a = 1 OR " * 11_112}), JSON, "filter_too_long"),
    "filter as arrays": ("/search", lambda: json.dumps({"filter": [["a = 1"] * 20_001]}), JSON, "filter_too_long"),
    "filter of a delete": ("/documents/delete", lambda: json.dumps({"filter": "(" * 100_001}), JSON, "filter_too_long"),
}


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_input_past_a_limit_is_refused_within_a_cap_on_memory_and_work(capped, limit):
    path, make_body, headers, code = PAST_A_LIMIT[limit]
    (api,) = capped.children("api")
    with capped.client() as client:
        before = api.cpu_times().user
        response = client.post(path, content=make_body(), headers=headers)

        refused(response, 413 if code else 400, code)
        assert api.cpu_times().user - before < 1
        assert found(client) == []


def test_refused_uploads_do_not_stay_in_memory(capped):
    (api,) = capped.children("api")
    before = api.memory_info().rss
    with capped.client() as client:
        for _ in range(3):
            refused(client.post("/documents", content=b"[x" + b" " * 60 * MEGABYTE, headers=JSON), 400)
            eventually(lambda: api.memory_info().rss < before + 50 * MEGABYTE, seconds=5)


def upload_of(server, length):
    connection = socket.create_connection(("127.0.0.1", server.port))
    head = f"POST /documents HTTP/1.1\r\nContent-Type: application/json\r\nContent-Length: {length}\r\n\r\n"
    connection.sendall(head.encode())
    return connection


def test_a_body_announced_as_too_large_is_refused_before_it_is_sent(capped):
    with upload_of(capped, 100 * MEGABYTE + 1) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_large_uploads_share_bounded_room_which_a_hang_up_gives_back(capped):
    def upload():
        return client.post("/documents", content=b"[" + b" " * 20 * MEGABYTE + b"]", headers=JSON)

    (api,) = capped.children("api")
    before = api.io_counters().read_chars
    with capped.client("room") as client:
        with upload_of(capped, 100 * MEGABYTE) as stalled:
            stalled.sendall(b" " * 99 * MEGABYTE)
            # The kernel's buffers can hold a third of that, and the server takes room only as it reads.
            eventually(lambda: api.io_counters().read_chars - before >= 99 * MEGABYTE)
            crowded = upload()
            add(client, {"id": "small"})

        refused(crowded, 429, "busy")
        assert crowded.headers["Retry-After"] == "1"
        eventually(lambda: upload().status_code == 200)


def test_a_queue_of_stuck_writes_is_bounded_and_does_not_stall_searches(capped):
    def write(number):
        with capped.client("stuck") as writer:
            return writer.post("/documents", json={"id": number})

    with capped.client("stuck") as client, ThreadPoolExecutor(33) as writers:
        add(client, {"id": "first"})
        with closing(sqlite3.connect(capped.data_dir / "clsi.db")) as lock:
            lock.execute("BEGIN IMMEDIATE")
            writes = [writers.submit(write, number) for number in range(33)]
            refused(next(as_completed(writes)).result(), 429, "busy")
            assert found(client) == ["first"]

        assert sorted(each.result().status_code for each in writes) == [200] * 32 + [429]


def test_only_the_named_origins_get_cors_headers(capped):
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization,content-type"}
    with capped.client() as client:
        allowed = client.options("/search", headers=asking | {"Origin": PAGE})
        answers = [client.get(path, headers={"Origin": PAGE}) for path in ("/search", "/search?limit=x")]

        assert [each.status_code for each in (allowed, *answers)] == [200, 200, 400]
        assert {each.headers["Access-Control-Allow-Origin"] for each in (allowed, *answers)} == {PAGE}
        refused(client.options("/search", headers=asking | {"Origin": "https://example.org"}), 403, "foreign_origin")


@pytest.mark.parametrize("origin", [PAGE, None])
def test_the_fast_path_gives_the_same_cors_headers_as_any_route(capped, origin):
    with capped.client() as client:
        answers = [client.get(path, headers={"Origin": origin} if origin else {}) for path in ("/stats", "/search") * 2]

    cors = [
        {name: value for name, value in each.headers.items() if name.startswith(("access", "vary"))} for each in answers
    ]
    assert cors[0]["vary"] == "Origin"
    assert cors == [cors[0]] * 4


def test_a_page_can_make_and_use_a_token_and_read_why_one_is_refused(capped):
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization,content-type"}
    with capped.client() as client:

        def from_page(path, secret):
            return client.post(path, json={}, headers={"Origin": PAGE, "Authorization": f"Bearer {secret}"})

        allowed = client.options("/tokens", headers=asking | {"Origin": PAGE})
        made = from_page("/tokens", ok(client.post("/admin/keys", json={"role": "search"}))["key"])
        answers = allowed, made, from_page("/search", ok(made)["token"]), from_page("/search", "a.b.c")

        assert "authorization" in allowed.headers["Access-Control-Allow-Headers"]
        assert [each.status_code for each in answers] == [200, 200, 200, 401]
        assert {each.headers["Access-Control-Allow-Origin"] for each in answers} == {PAGE}


def test_waiting_reindex_requests_merge_into_one_job_that_can_be_cancelled(capped):
    with capped.client() as client:
        (job,) = {ok(client.post("/admin/reindex"), 202)["id"] for _ in range(20)}

        assert ok(client.delete(f"/admin/jobs/{job}"))["status"] == "cancelled"
