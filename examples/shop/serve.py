"""What `make shop` does: start a service of its own, load the catalogue, and serve the page."""

import argparse
import json
import os
import secrets
import shutil
import subprocess
import sys
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

from clsi_client import Client
from examples.serve_demo import serving

HERE = Path(__file__).parent


def stock(client: Client) -> str:
    """Load the catalogue, and return a key that is safe to put in a page."""
    products = client.collection("products")
    products.upload((HERE / "products.ndjson").read_bytes(), "application/x-ndjson")
    products.configure(**json.loads((HERE / "settings.json").read_text()))
    products.reindex()
    return client.create_key("search", name="shop page", collections=["products"], hidden_fields=["cost"]).key


def main(port: int) -> int:
    if not (HERE / "node_modules/instantsearch.js").exists():
        npm = shutil.which("npm") or sys.exit("The shop needs npm, to install instantsearch.js.")
        subprocess.run([npm, "install", "--no-package-lock", "--no-audit", "--no-fund"], cwd=HERE, check=True)
    config = {}

    class Files(SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=HERE)

        def do_GET(self):
            if self.path != "/config.json":
                return super().do_GET()
            self.send_response(200)
            self.end_headers()
            return self.wfile.write(json.dumps(config).encode())

        def log_message(self, *_):
            pass

    with TemporaryDirectory() as data, ThreadingHTTPServer(("127.0.0.1", 0), Files) as pages:
        page, admin_key = f"http://127.0.0.1:{pages.server_port}", secrets.token_urlsafe()
        # Your own CLSI_ variables could point the example at a database that matters.
        variables = {name: value for name, value in os.environ.items() if not name.upper().startswith("CLSI_")}
        variables |= {"CLSI_DATA_DIR": data, "CLSI_ADMIN_KEY": admin_key, "CLSI_CORS_ORIGINS": page}
        with serving("shop", port, variables) as (server, client):
            config |= {"service": f"http://127.0.0.1:{port}", "key": stock(client)}
            threading.Thread(target=pages.serve_forever, daemon=True).start()
            print(f"\nThe shop is at {page} (Ctrl-C stops it, and discards its data).")
            print(f"Its console is at {config['service']}, with the key {admin_key}\n", flush=True)
            return server.wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8000, help="the service's port")
    sys.exit(main(parser.parse_args().port))
