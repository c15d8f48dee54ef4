"""The shipped HAProxy configuration keeps the API's limits and its shape of errors."""

import re
import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest

from tests.calls import ok, refused
from tests.servers import eventually, free_port

CONFIGURATION = Path(__file__).parents[2] / "deploy" / "haproxy.cfg"

pytestmark = pytest.mark.skipif(not shutil.which("haproxy"), reason="needs haproxy on PATH: see .ci/run")


@contextmanager
def proxy_to(replica_port, folder):
    port = free_port()
    text = CONFIGURATION.read_text().replace("0.0.0.0:8000", f"127.0.0.1:{port}")
    (folder / "haproxy.cfg").write_text(re.sub(r"server-template .*", f"server one 127.0.0.1:{replica_port}", text))
    with subprocess.Popen(["haproxy", "-f", folder / "haproxy.cfg"]) as process:
        try:
            eventually(lambda: socket.socket().connect_ex(("127.0.0.1", port)) == 0)
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=30) as client:
                yield client
        finally:
            process.kill()


def test_the_longest_url_passes_and_a_longer_one_gets_an_error_of_the_one_shape(server, tmp_path):
    def get(length):
        # httpx's own URLs are shorter.
        return client.get("/", extensions={"target": b"/search?filter=".ljust(length, b"+")})

    with proxy_to(server.port, tmp_path) as client:
        assert "hits" in ok(get(18_000))
        assert "hits" in ok(get(65_535))
        refused(get(65_536), 413, "url_too_long")
        refused(get(79_000), 413, "url_too_long")


def test_with_no_replica_the_answer_is_an_error_of_the_one_shape(tmp_path):
    with proxy_to(free_port(), tmp_path) as client:
        response = client.get("/search")

    refused(response, 503, "no_replica")
    assert response.headers["Retry-After"] == "1"


def test_replicas_stay_in_reach_when_none_is_ready(tmp_path):
    asked = []

    class NeverReady(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(503 if self.path == "/ready" else 200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), NeverReady) as replica:
        threading.Thread(target=replica.serve_forever).start()
        try:
            with proxy_to(replica.server_port, tmp_path) as client:
                eventually(lambda: asked.count("/ready") > 2)
                assert client.get("/export").status_code == 200
        finally:
            replica.shutdown()
