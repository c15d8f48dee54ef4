"""The examples in the README and the docs run against a real service.

An `sh` block that calls curl or a client command is run, in page order. A `json` block right after it is what its last
command prints, though it may leave out keys and the ends of lists; floats and strings with … match any value.
A page whose examples use $CLSI_ADMIN_KEY meets a service with that key. Blocks fenced otherwise are not run.
"""

import asyncio
import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from mcp import Client, StdioServerParameters

from tests.calls import NDJSON, ok, reindex
from tests.embeddings_api import EmbeddingsApi
from tests.servers import CLSI, environment, eventually

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/**/*.md")])
CLIENT = re.compile(r"(^|\$\()(curl |clsi (import|sync|search|export|reindex|status|evaluate)\b)", re.MULTILINE)
VARYING = {"revision", "took_ms"}
# Each command marks the start of its output, and curl notes its status. Variables carry over to the next block.
PRELUDE = r"""
exec 3>&1
curl() { printf '\036' >&3; command curl -w '%{stderr}status=%{http_code}\n' -sS "$@"; }
clsi() { printf '\036' >&3; command clsi "$@"; }
touch .variables; . ./.variables; trap 'export -p > .variables' EXIT; set -a
"""


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def examples(page):
    """(line number, script, expected answer or None) for each block to run."""
    tokens = MarkdownIt().parse(page.read_text())
    for token, following in zip(tokens, [*tokens[1:], None], strict=True):
        if token.info == "sh" and CLIENT.search(token.content):
            expected = json.loads(following.content) if following and following.info == "json" else None
            yield token.map[0] + 1, token.content, expected


def fits(shown, real):
    if isinstance(shown, dict):
        return isinstance(real, dict) and all(
            k in real and (k in VARYING or fits(v, real[k])) for k, v in shown.items()
        )
    if isinstance(shown, list):
        return (
            isinstance(real, list)
            and bool(shown) == bool(real)
            and len(shown) <= len(real)
            and all(map(fits, shown, real))
        )
    return isinstance(shown, float) or (isinstance(shown, str) and "…" in shown) or shown == real


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=name_of)
def test_the_examples_run_and_answer_as_shown(page, request, tmp_path):
    keyed = any("$CLSI_ADMIN_KEY" in script for _, script, _ in examples(page))
    server = request.getfixturevalue("keyed_server" if keyed else "server")
    with server.client("demo") as demo, server.client() as root:
        root.delete("/collections/demo")
        ok(demo.post("/documents", content=(ROOT / "examples/demo.ndjson").read_bytes(), headers=NDJSON))
        reindex(demo)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    path = f"{Path(CLSI).parent}:{os.environ['PATH']}"
    variables = environment(CLSI_URL=server.url, CLSI_ADMIN_KEY=server.key, CLSI_KEY=server.key, PATH=path)

    for line, script, expected in examples(page):
        command = ["bash", "-e", "-o", "pipefail", "-c", PRELUDE + script.replace("http://127.0.0.1:8000", server.url)]
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True, timeout=120)
        statuses = re.findall(r"status=(\d+)", done.stderr)
        if isinstance(expected, dict) and list(expected) == ["error"]:
            statuses.pop()
        place = f"{name_of(page)}, line {line}:\n{done.stdout[-2000:]}{done.stderr}"

        assert done.returncode == 0, place
        assert all(status.startswith("2") for status in statuses), place
        assert expected is None or fits(expected, json.loads(done.stdout.rpartition("\036")[2])), place


def test_the_documents_guide_ends_with_an_mcp_server_and_embedded_sections(start_server):
    """A stand-in takes the place of the model, which would be downloaded."""
    blocks = [token.content for token in MarkdownIt().parse((ROOT / "docs/guides/documents.md").read_text())]
    sync, embed, assistant = (
        next(block for block in blocks if block.startswith(start))
        for start in ("clsi sync", "curl -X PATCH", '{"mcpServers"')
    )

    async def ask(command):
        async with Client(command) as model:
            return (await model.call_tool("search", {"query": "how do I restore a backup"})).content[0].text

    with EmbeddingsApi() as api:
        server = start_server(**{f"CLSI_{name.upper()}": value for name, value in api.config.items()})
        variables = environment(CLSI_URL=server.url, PATH=f"{Path(CLSI).parent}:{os.environ['PATH']}")
        script = (sync + embed).replace("http://127.0.0.1:8000", server.url)
        subprocess.run(["bash", "-ec", script], cwd=ROOT, env=variables, check=True, timeout=120)
        with server.client("manual") as manual:
            eventually(lambda: api.texts and ok(manual.get("/stats"))["unembedded"] == 0, seconds=60, every=0.2)
        arguments = json.loads(assistant)["mcpServers"]["manual"]["args"]
        found = asyncio.run(ask(StdioServerParameters(command=CLSI, args=arguments, env=variables)))

    assert "clsi restore" in found


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_files_that_exist(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text())

    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_headings_that_exist(page):
    def anchors(target):
        headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
        return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]

    links = re.findall(r"\]\((?!https?:)([^)#\s]*)#([^)\s]+)", page.read_text())

    assert [(name, anchor) for name, anchor in links if anchor not in anchors(page.parent / (name or page.name))] == []


def test_the_manuals_table_lists_every_page():
    table = (ROOT / "docs/README.md").read_text()
    pages = {page.relative_to(ROOT / "docs").as_posix() for page in ROOT.glob("docs/**/*.md")} - {"README.md"}

    assert [page for page in pages if f"({page})" not in table] == []
