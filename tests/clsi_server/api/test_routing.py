"""What every route shares, and that the fast path and FastAPI treat a search alike."""

import socket
import subprocess
import sys
import threading

import httpx
import pytest
from fastapi import APIRouter

from clsi_server.api import Api
from clsi_server.api.routing import Route, requires
from clsi_server.budget import spend
from clsi_server.config import Config
from clsi_server.server.sockets import listen
from clsi_server.service import migrate, queries
from clsi_server.service.live.keyring import Keyring
from tests.calls import JSON, add, ok, refused, reindex
from tests.indexes import topical_documents


async def awaited(): ...


def blocking(): ...


async def loose(limit: int = 10): ...


@pytest.mark.parametrize(
    ("endpoint", "roles", "said"),
    [
        (awaited, [], "requires"),
        (awaited, ["anyone", "admin"], "requires"),
        (blocking, ["admin"], "async"),
        (loose, ["admin"], "InQuery"),
    ],
)
def test_a_route_that_would_escape_the_checks_or_the_pools_cannot_be_declared(endpoint, roles, said):
    with pytest.raises(TypeError, match=said):
        APIRouter(route_class=Route).get("/new", dependencies=list(map(requires, roles)))(endpoint)


@pytest.mark.parametrize("request_line", ["POST /admin/evaluate", "PATCH /settings", "POST /documents"])
def test_a_key_is_checked_before_the_body_is_read(keyed_server, request_line):
    head = f"{request_line} HTTP/1.1\r\nContent-Type: application/json\r\nContent-Length: 1000\r\n\r\n"
    with socket.create_connection(("127.0.0.1", keyed_server.port), 5) as connection:
        connection.sendall(head.encode())

        assert connection.recv(12) == b"HTTP/1.1 401"


def test_a_bad_value_in_the_url_is_reported_before_the_body_or_the_collection(client):
    assert "'wait'" in refused(client.post("/admin/tune?wait=x", content="{", headers=JSON), 400, "invalid_parameter")
    assert "'count'" in refused(client.get("/topics?count=x"), 400, "invalid_parameter")


def test_a_list_may_be_comma_separated_repeated_or_empty(client):
    add(client, [{"id": name, "a": 1, "b": 2, **fields} for name, fields in topical_documents(30).items()])
    reindex(client)

    for query, fields in [("fields=a,b", {"a", "b"}), ("fields=a&fields=b,id", {"a", "b", "id"}), ("fields=", set())]:
        assert set(ok(client.get(f"/topics?{query}"))["topics"][0]["examples"][0]["document"]) == fields


@pytest.mark.parametrize(
    "query", ["q=tea&facets=n,text&sort=n:desc", "fields=", "limit=x", "limt=1", "q=a&q=b", "offset=10000", "q=%E9"]
)
def test_a_search_gets_the_same_answer_by_every_way_in(client, query):
    add(client, [{"id": n, "n": n, "text": "green tea"} for n in range(3)])
    responses = [
        client.get(f"/search?{query}"),
        client.get(f"/search?{query}", headers={"Connection": "close"}),  # not tried from the parser
        client.get(f"/%73earch?{query}"),  # routed by FastAPI
    ]
    first, *others = [(each.status_code, each.json() | {"took_ms": 0}) for each in responses]

    assert others == [first, first]


def test_a_slow_search_is_admitted_once_and_tried_once_on_the_event_loop(tmp_path, monkeypatch):
    steps, confined, current = [], queries.confined, Keyring.current

    def slow_step(*arguments):
        steps.append("loop" if threading.current_thread() is serving else "pool")
        spend(10**9)
        return confined(*arguments)

    config, stop = Config(data_dir=tmp_path, admin_key="a-key-for-this-test"), threading.Event()
    migrate(config)
    monkeypatch.setattr(sys, "setswitchinterval", lambda _: None)
    (listener,) = listen("127.0.0.1", 0, 1, loopback_only=True)
    url, headers = f"http://127.0.0.1:{listener.getsockname()[1]}", {"Authorization": f"Bearer {config.admin_key}"}
    serving = threading.Thread(target=Api(config, 1).serve, args=(0, listener, stop))
    serving.start()
    try:
        with httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False) as client:
            ok(client.get("/search"))
            monkeypatch.setattr(queries, "confined", slow_step)
            monkeypatch.setattr(Keyring, "current", lambda *arguments: steps.append("key") or current(*arguments))
            ok(client.get("/search"))
    finally:
        stop.set()
        serving.join()

    assert steps == ["key", "loop", "pool"]


def test_the_types_of_answers_load_without_numba():
    code = "import sys, clsi_server.responses; sys.exit('numba' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_searches_stats_and_jobs_are_described_with_their_types(root):
    document = ok(root.get("/openapi.json"))
    schemas, search = document["components"]["schemas"], document["paths"]["/collections/{name}/search"]

    assert search["get"]["operationId"] == "search_in_collection"
    assert {"name", "q", "filter", "facets"} <= {each["name"] for each in search["get"]["parameters"]}
    assert search["post"]["requestBody"]["content"]["application/json"]["schema"]["$ref"].endswith("/SearchRequest")
    assert set(search["get"]["responses"]) == {"200", "4XX", "503"}
    assert schemas["Facet"]["required"] == ["values", "truncated"]
    assert schemas["Stats"]["required"] == list(ok(root.get("/stats")))
    assert set(schemas["Rebuilt"]["required"]) == set(reindex(root)["result"])
