"""The guide for an app with tenants, followed step by step after the installation."""

import os
import signal
import subprocess
from pathlib import Path

import httpx
from markdown_it import MarkdownIt
from playwright.sync_api import expect

from tests.servers import ADMIN_KEY, CLSI, environment, free_port

GUIDE = Path(__file__).parents[3] / "docs" / "guides" / "tenants.md"


def test_a_tenant_finds_its_own_rows_and_no_hidden_field(page, start_server, tmp_path):
    port = free_port()
    app_url = f"http://127.0.0.1:{port}"
    server = start_server(CLSI_ADMIN_KEY=ADMIN_KEY, CLSI_CORS_ORIGINS=app_url)
    text = GUIDE.read_text().replace("http://127.0.0.1:8000", server.url).replace("--port 5050", f"--port {port}")
    _install, *blocks = [token for token in MarkdownIt().parse(text) if token.type == "fence"]
    files = {"python": "backend.py", "html": "index.html"}
    for block in blocks:
        if block.info in files:
            (tmp_path / files[block.info]).write_text(block.content)
    script = "".join(block.content for block in blocks if block.info not in files)
    path = f"{Path(CLSI).parent}:{os.environ['PATH']}"
    variables = environment(CLSI_URL=server.url, CLSI_ADMIN_KEY=ADMIN_KEY, PATH=path)

    with subprocess.Popen(
        ["bash", "-ec", script], cwd=tmp_path, env=variables, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as shell:
        said = []
        assert any(said.append(line) or "Uvicorn running" in line for line in shell.stderr), "".join(said)
        try:
            found = httpx.get(f"{app_url}/search?q=printer", trust_env=False, timeout=60).json()
            assert found == [{"id": 1, "tenant": "acme", "subject": "The printer jams"}]

            page.route("**/favicon.ico", lambda route: route.fulfill(status=204))
            page.goto(app_url)
            expect(page.locator("li")).to_have_count(2)
            page.get_by_role("searchbox").fill("print")
            expect(page.locator("li")).to_have_text(["The printer jams"])
            page.get_by_role("searchbox").fill("payer")
            expect(page.locator("li")).to_have_count(0)
        finally:
            os.killpg(shell.pid, signal.SIGTERM)
