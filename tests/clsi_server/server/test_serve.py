import socket
import subprocess

import pytest

from tests.calls import add_texts, found, ok, reindex
from tests.servers import CLSI, Worker, environment, eventually, is_running


def refusal(tmp_path, *arguments, **variables):
    variables = environment(**{"CLSI_DATA_DIR": tmp_path} | variables)
    done = subprocess.run([CLSI, *arguments], env=variables, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    return done.stderr


def test_without_a_key_it_will_not_listen_beyond_loopback(tmp_path):
    assert "Set CLSI_ADMIN_KEY" in refusal(tmp_path, "serve", "--host", "0.0.0.0", "--port", "0")


def test_without_a_key_it_will_not_open_itself_to_every_page(tmp_path):
    assert "Set CLSI_ADMIN_KEY" in refusal(tmp_path, "serve", "--port", "0", CLSI_CORS_ORIGINS="*")


def test_it_will_not_share_the_port_of_another_service(server, tmp_path):
    assert "already in use" in refusal(tmp_path, "serve", "--port", str(server.port))


@pytest.mark.parametrize(("name", "value"), [("CLSI_DATA_DIR", "/dev/null/data"), ("CLSI_SLOW_SEARCHES", "none")])
def test_a_variable_that_cannot_work_is_named(tmp_path, name, value):
    assert name in refusal(tmp_path, "serve", "--port", "0", **{name: value})


def test_dead_children_are_replaced_and_all_die_with_a_killed_parent(start_server):
    server = start_server(processes=2)
    for child in server.children("api") + server.children("worker"):
        child.kill()

    # No connection is refused meanwhile: it waits for the new process.
    with server.client() as client:
        add_texts(client, a="walrus")
        reindex(client)
        eventually(lambda: "clsi_process_restarts_total 2.0" in client.get("/metrics").text)
    family = server.process.children(recursive=True)
    server.process.kill()

    assert len(family) >= 3
    eventually(lambda: not any(map(is_running, family)))


def test_a_request_under_way_is_finished_before_the_service_stops(start_server):
    server = start_server()
    with socket.create_connection(("127.0.0.1", server.port)) as upload:
        head = b"POST /documents HTTP/1.1\r\nContent-Type: application/json\r\nContent-Length: 9\r\n"
        upload.sendall(head + b"Expect: 100-continue\r\n\r\n")
        assert upload.recv(100).startswith(b"HTTP/1.1 100")
        server.process.terminate()
        eventually(lambda: socket.socket().connect_ex(("127.0.0.1", server.port)))
        upload.sendall(b'{"id": 1}')

        assert upload.recv(1000).startswith(b"HTTP/1.1 200")
    assert server.process.wait(30) == 0
    assert [event for event in server.events() if event["level"] != "info"] == []


def test_migrate_serve_and_worker_run_as_separate_parts(start_server, tmp_path):
    subprocess.run([CLSI, "migrate"], env=environment(CLSI_DATA_DIR=tmp_path), check=True, capture_output=True)
    with Worker(tmp_path) as worker:
        server = start_server("--no-worker", data_dir=tmp_path)
        with server.client() as client:
            add_texts(client, a="walrus")
            reindex(client)

            assert found(client, "walrus", mode="semantic") == ["a"]
            assert ok(client.get("/stats"))["rank"] == 1
        assert server.children("worker") == []
        assert worker.stop() == 0
