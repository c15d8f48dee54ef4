"""What becomes of a connection: offers to upgrade it, silence on it, and a stop in the middle of a request."""

import asyncio
import json
import socket
import sys
import threading
import time
from contextlib import contextmanager
from http.client import HTTPResponse

import pytest
import uvicorn

from clsi_server.api import Api
from clsi_server.config import Config
from clsi_server.server.sockets import listen
from clsi_server.service import migrate
from tests.calls import add, found
from tests.servers import eventually

HEALTH = b"GET /health HTTP/1.1\r\n\r\n"
SEARCH = b'POST /search HTTP/1.1\r\nContent-Type: application/json\r\nContent-Length: 15\r\n\r\n{"q": "walrus"}'


def connect(port):
    connection = socket.create_connection(("127.0.0.1", port), timeout=10)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def answer(connection):
    with HTTPResponse(connection) as response:
        response.begin()
        return response.status, json.loads(response.read())


def upload(collection, offer, document_id, *, chunked=False):
    body = json.dumps({"id": document_id})
    framing = "Transfer-Encoding: chunked" if chunked else f"Content-Length: {len(body)}"
    body = f"{len(body):x}\r\n{body}\r\n0\r\n\r\n" if chunked else body
    head = f"POST /collections/{collection}/documents HTTP/1.1\r\n{offer}\r\nContent-Type: application/json"
    return f"{head}\r\n{framing}\r\n\r\n{body}".encode()


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize(
    "offer",
    [
        "connection: upgrade\r\nupgrade: h2c",
        "Upgrade:TLS/1.2\r\nConnection: Upgrade",
        "UPGRADE: a\r\nConnection: upgrade",
    ],
)
def test_an_offer_to_upgrade_is_ignored_however_it_is_spelt_or_split(server, client, collection, offer, chunked):
    with connect(server.port) as connection:
        for cut in (0, 40, 80, -5):
            request = upload(collection, offer, cut, chunked=chunked)
            connection.sendall(request[:cut])
            time.sleep(0.01)
            connection.sendall(request[cut:])

            assert answer(connection)[1].get("ids") == [str(cut)]


def test_pipelined_offers_to_upgrade_are_all_answered(server, client, collection):
    offer = "Upgrade: h2c\r\nConnection: upgrade"
    with connect(server.port) as connection, connection.makefile("rb") as stream:
        connection.sendall(upload(collection, offer, 1) + upload(collection, f"{offer}, close", 2))

        assert stream.read().count(b"HTTP/1.1 200") == 2
    assert found(client) == ["1", "2"]


@pytest.mark.parametrize("end", [b"", b"\r\n"])
def test_a_head_of_very_many_headers_is_refused_whether_or_not_it_ends(server, end):
    with connect(server.port) as connection:
        connection.sendall(b"GET /health HTTP/1.1\r\n" + b"a: b\r\n" * 1002 + end)
        status, body = answer(connection)

        assert (status, body["error"]["code"]) == (413, "head_too_large")


def test_a_long_pipeline_is_answered_up_to_a_bound_and_then_closed(server):
    with connect(server.port) as connection, connection.makefile("rb") as stream:
        connection.sendall(HEALTH * 1200)
        answers = stream.read().split(b"HTTP/1.1 ")[1:]

    assert 1000 <= len(answers) < 1200
    assert {each[:3] for each in answers} == {b"200"}
    assert b"connection: close" in answers[-1]


def test_a_request_for_a_tunnel_is_refused(server):
    with connect(server.port) as connection:
        connection.sendall(b"CONNECT /search HTTP/1.1\r\n\r\n")

        assert answer(connection)[0] == 405


def test_a_search_that_has_begun_to_arrive_is_answered_before_the_service_stops(start_server):
    server = start_server("--no-worker")
    with server.client() as client, connect(server.port) as in_head, connect(server.port) as in_body:
        add(client, {"id": 1, "text": "walrus"})
        cuts = {in_head: 30, in_body: -5}
        for connection, cut in cuts.items():
            connection.sendall(SEARCH[:cut])
        found(client)  # by its answer, the process has read what was sent before it
        server.process.terminate()
        eventually(lambda: socket.socket().connect_ex(("127.0.0.1", server.port)))

        for connection, cut in reversed(cuts.items()):
            connection.sendall(SEARCH[cut:])
            status, body = answer(connection)
            assert (status, body["total"], connection.recv(1)) == (200, 1, b"")
        assert server.process.wait(10) == 0


class Loop(asyncio.SelectorEventLoop):
    """An event loop whose clock a test can put forward."""

    skipped = 0

    def time(self):
        return super().time() + self.skipped

    def skip(self, seconds):
        time.sleep(0.2)  # for what was sent to be read
        for _ in range(seconds):
            self.skipped += 1
            asyncio.run_coroutine_threadsafe(asyncio.sleep(0), self).result()


@contextmanager
def connection_with_a_clock(tmp_path, monkeypatch):
    config, loop, stop = Config(data_dir=tmp_path), Loop(), threading.Event()
    migrate(config)
    monkeypatch.setattr(uvicorn.Config, "get_loop_factory", lambda _: lambda: loop)
    monkeypatch.setattr(sys, "setswitchinterval", lambda _: None)
    (listener,) = listen("127.0.0.1", 0, 1, loopback_only=True)
    serving = threading.Thread(target=Api(config, 1).serve, args=(0, listener, stop))
    serving.start()
    try:
        with connect(listener.getsockname()[1]) as connection:
            connection.sendall(HEALTH)
            assert answer(connection)[0] == 200
            yield connection, loop
    finally:
        stop.set()
        serving.join()


def test_an_idle_connection_outlasts_a_load_balancers_ten_minutes(tmp_path, monkeypatch):
    with connection_with_a_clock(tmp_path, monkeypatch) as (connection, loop):
        loop.skip(605)
        connection.sendall(HEALTH)
        assert answer(connection)[0] == 200

        loop.skip(660)
        assert connection.recv(1) == b""


@pytest.mark.parametrize(("cut", "code"), [(30, "head_stalled"), (-5, "body_stalled")])
def test_a_search_that_stops_arriving_is_given_up_long_before_that(tmp_path, monkeypatch, cut, code):
    with connection_with_a_clock(tmp_path, monkeypatch) as (connection, loop):
        connection.sendall(SEARCH[:cut])
        loop.skip(90)
        status, body = answer(connection)

        assert (status, body["error"]["code"]) == (408, code)


def test_where_the_system_does_not_balance_sockets_any_process_can_take_a_connection(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    first, second = listen("127.0.0.1", 0, 2, loopback_only=True)
    with first, second:
        for listener in (first, second) * 8:
            listener.settimeout(1)
            with connect(listener.getsockname()[1]):
                listener.accept()[0].close()
