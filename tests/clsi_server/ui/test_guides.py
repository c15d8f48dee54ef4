"""The guides that end in a web page, followed step by step after the installation."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import expect

from tests.servers import ADMIN_KEY, CLSI, environment, eventually, free_port

ROOT = Path(__file__).parents[3]


@pytest.fixture
def follow(start_server, tmp_path):
    """Runs a guide, whose last command serves a page on `shown_port`, and gives that page's address."""
    shells = []

    def run(guide, shown_port):
        port = free_port()
        app_url = f"http://127.0.0.1:{port}"
        server = start_server(CLSI_ADMIN_KEY=ADMIN_KEY, CLSI_CORS_ORIGINS=app_url)
        text = (ROOT / "docs" / "guides" / guide).read_text()
        text = text.replace(f" {shown_port}", f" {port}").replace("http://127.0.0.1:8000", server.url)
        _install, *blocks = [token for token in MarkdownIt().parse(text) if token.type == "fence"]
        files = {"python": "backend.py", "html": "index.html"}
        for block in blocks:
            if block.info in files:
                (tmp_path / files[block.info]).write_text(block.content)
        (tmp_path / "examples").symlink_to(ROOT / "examples")
        script = "".join(block.content for block in blocks if block.info in ("sh", "bash"))
        path = f"{Path(CLSI).parent}:{os.environ['PATH']}"
        variables = environment(
            CLSI_URL=server.url, CLSI_ADMIN_KEY=ADMIN_KEY, PATH=path, npm_config_prefer_offline="true"
        )
        shell = subprocess.Popen(["bash", "-ec", script], cwd=tmp_path, env=variables, start_new_session=True)
        shells.append(shell)

        def serving():
            assert shell.poll() is None, "A command of the guide failed."
            with suppress(httpx.TransportError):
                return httpx.get(app_url, trust_env=False).is_success

        eventually(serving, seconds=180, every=0.2)
        return app_url

    yield run
    for shell in shells:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGTERM)
        shell.wait()


def test_a_tenant_finds_its_own_rows_and_no_hidden_field(follow, page):
    app_url = follow("tenants.md", 5050)

    found = httpx.get(f"{app_url}/search?q=printer", trust_env=False, timeout=60).json()
    assert found == [{"id": 1, "tenant": "acme", "subject": "The printer jams"}]

    page.route("**/favicon.ico", lambda route: route.fulfill(status=204))
    page.goto(app_url)
    expect(page.locator("li")).to_have_count(2)
    page.get_by_role("searchbox").fill("print")
    expect(page.locator("li")).to_have_text(["The printer jams"])
    page.get_by_role("searchbox").fill("payer")
    expect(page.locator("li")).to_have_count(0)


def test_the_copied_shop_shows_the_pinned_products(npm, follow, page):
    page.goto(follow("shop.md", 8080))
    page.locator("input[type=search]").first.fill("gift")

    expect(page.locator(".ais-Hits-item")).to_contain_text(["Cove copper casserole", "Juniper bookshelf speaker"])
