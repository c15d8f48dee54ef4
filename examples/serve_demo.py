"""What `make run` does: start `clsi serve`, load the demo collection, and say what to try."""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

from clsi_client import Client

DEMO = Path(__file__).with_name("demo.ndjson")


def main(port: int) -> int:
    # Otherwise the demo could be written into whatever answers on that port.
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        sys.exit(f"Port {port} is not free. Choose another: make run PORT={port + 1}")
    url, key = f"http://127.0.0.1:{port}", os.environ.get("CLSI_ADMIN_KEY")
    print("Starting. The first start compiles the search kernels, which takes up to a minute.", flush=True)
    command = [sys.executable, "-m", "clsi_server", "serve", "--port", str(port)]
    # In its own session the server gets each signal once, from us. It takes a second one as an order to hurry.
    with subprocess.Popen(command, env={"CLSI_LOG_LEVEL": "warning"} | os.environ, start_new_session=True) as server:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: server.terminate())
        try:
            client = Client(url, key)
            while not client.ready():
                if server.poll() is not None:
                    return server.returncode
                time.sleep(0.2)
            demo = client.collection("demo")
            demo.upload(DEMO.read_bytes(), "application/x-ndjson")
            demo.reindex()
            curl = 'curl -H "Authorization: Bearer $CLSI_ADMIN_KEY"' if key else "curl"
            print(f"\nServing at {url} (Ctrl-C stops it). Open that for the console, or try:\n")
            print(f"  {curl} '{url}/collections/demo/search?q=heart+attack'\n", flush=True)
            return server.wait()
        finally:
            server.terminate()


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1])))
