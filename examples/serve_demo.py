"""What `make run` does: start `clsi serve`, load the demo collection, and say what to try."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from clsi_client import Client

DEMO = Path(__file__).with_name("demo.ndjson")


@contextmanager
def serving(target: str, port: int, variables: Mapping[str, str]) -> Iterator[tuple[subprocess.Popen[bytes], Client]]:
    """Runs `clsi serve` with this environment, and gives its process and an admin's client once it is ready."""
    # Otherwise an example could be written into whatever answers on that port.
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        sys.exit(f"Port {port} is not free. Choose another: make {target} PORT={port + 1}")
    print("Starting. The first start compiles the search kernels, which takes a minute or two.", flush=True)
    command = [sys.executable, "-m", "clsi_server", "serve", "--port", str(port)]
    # In its own session the server gets each signal once, from us. It takes a second one as an order to hurry.
    with subprocess.Popen(command, env={"CLSI_LOG_LEVEL": "warning", **variables}, start_new_session=True) as server:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: server.terminate())
        try:
            client = Client(f"http://127.0.0.1:{port}", variables.get("CLSI_ADMIN_KEY"))
            while not client.ready():
                if server.poll() is not None:
                    sys.exit(server.returncode)
                time.sleep(0.2)
            yield server, client
        finally:
            server.terminate()


def main(port: int) -> int:
    with serving("run", port, os.environ) as (server, client):
        demo = client.collection("demo")
        demo.upload(DEMO.read_bytes(), "application/x-ndjson")
        demo.reindex()
        url = f"http://127.0.0.1:{port}"
        curl = 'curl -H "Authorization: Bearer $CLSI_ADMIN_KEY"' if os.environ.get("CLSI_ADMIN_KEY") else "curl"
        print(f"\nServing at {url} (Ctrl-C stops it). Open that for the console, or try:\n")
        print(f"  {curl} '{url}/collections/demo/search?q=heart+attack'\n", flush=True)
        return server.wait()


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1])))
