"""The JavaScript client: as it is served, and as npm installs it for Node."""

import re
import subprocess
from pathlib import Path

from tests.calls import ok
from tests.servers import environment

ROOT = Path(__file__).parents[3]
CLIENT = ROOT / "app/clsi_server/ui/client.js"


def test_any_page_may_import_it_with_no_key(server, keyed_server):
    for each in (server, keyed_server):
        with each.client(key=None) as stranger:
            answer = stranger.get("/client.js", headers={"Origin": "https://shop.example.org"})

        assert answer.content == CLIENT.read_bytes()
        assert answer.headers["Access-Control-Allow-Origin"] == "*"
        assert answer.headers["Content-Type"].startswith("text/javascript")


def test_its_types_name_every_search_parameter_and_setting(root):
    schemas = ok(root.get("/openapi.json"))["components"]["schemas"]
    typed = set(re.findall(r"(\w+)\??: ", CLIENT.with_name("client.d.ts").read_text()))

    assert {name for each in ("SearchRequest", "SettingsChange") for name in schemas[each]["properties"]} <= typed


def test_it_works_under_node_once_packed_and_installed(npm, keyed_server, collection, tmp_path):
    (tmp_path / "package.json").write_text("{}")
    # With --install-links, npm packs the folder as it would for a registry.
    subprocess.run([npm, "install", "--install-links", "--offline", "--no-audit", ROOT], cwd=tmp_path, check=True)
    (tmp_path / "client.test.mjs").write_bytes(Path(__file__).with_name("client.test.mjs").read_bytes())
    variables = environment(CLSI_URL=keyed_server.url, CLSI_KEY=keyed_server.key, COLLECTION=collection)

    done = subprocess.run(["node", "client.test.mjs"], cwd=tmp_path, env=variables, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
    assert (tmp_path / "node_modules/clsi-search/app/clsi_server/ui/client.d.ts").exists()
