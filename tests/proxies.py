"""A proxy in front of a real service, which fails on cue."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx


@contextmanager
def faulty_proxy(target, faults):
    """Passes requests on. Each POST first takes the next fault.

    That is None, `lose` the answer, a status to refuse with, or such a status and a Retry-After.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self, fault=None):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, wait = fault if isinstance(fault, tuple) else (fault, None)
            content = b"<html>"
            if not isinstance(status, int):
                headers = {"Content-Type": self.headers["Content-Type"]}
                answer = upstream.request(self.command, self.path, content=body, headers=headers)
                status, content = answer.status_code, answer.content
            if fault != "lose":
                self.send_response(status)
                if wait:
                    self.send_header("Retry-After", wait)
                self.end_headers()
                self.wfile.write(content)

        def do_POST(self):
            self.do_GET(faults.pop(0) if faults else None)

    upstream = httpx.Client(base_url=target, trust_env=False, verify=False, timeout=120)
    with upstream, HTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}"
        finally:
            proxy.shutdown()
