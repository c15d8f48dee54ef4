"""Chromium, and pages that fail their test if they log an error or call anything but the service."""

import shutil
from pathlib import Path
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.calls import NDJSON, ok, reindex

DEMO = Path(__file__).parents[3] / "examples" / "demo.ndjson"
OFFLINE = "disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
PATIENCE = 20_000

expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session: while Playwright runs, no other test could start an event loop."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("needs Chromium on PATH: apt-get install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[f"--{flag}" for flag in OFFLINE.split()])


@pytest.fixture
def refusals():
    """The statuses and network errors that a test provokes, each of which Chromium logs as an error."""
    return set()


@pytest.fixture
def page(browser, refusals, request):
    # These must outlast the page, which goes on polling them until it closes.
    for name in {"client", "keyed_client", "start_server", "frail_server"}.intersection(request.fixturenames):
        request.getfixturevalue(name)
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.set_default_timeout(PATIENCE)
    faults = []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("request", lambda sent: "://127.0.0.1:" in sent.url or faults.append(sent.url))
    yield page
    page.close()
    provoked = [f"status of {each}" if isinstance(each, int) else each for each in refusals]
    assert [fault for fault in faults if not any(text in fault for text in provoked)] == []


@pytest.fixture
def visit(page, server):
    """Opens a view of a collection, and waits until it has loaded."""

    def go(collection, view="search", **parameters):
        page.goto(f"{server.url}/?{urlencode({'collection': collection, 'view': view, **parameters})}")
        expect(page.locator("h1, h2, [role=alert]").first).to_be_attached()
        expect(page.locator("[aria-busy=true]")).to_have_count(0)

    return go


@pytest.fixture(scope="module")
def demo(server):
    """A client for a copy of the demo in the collection `console-demo`. Tests leave it unchanged."""
    with server.client("console-demo") as client:
        ok(client.post("/documents", content=DEMO.read_bytes(), headers=NDJSON))
        reindex(client)
        yield client
    with server.client() as root:
        ok(root.delete("/collections/console-demo"))


@pytest.fixture(scope="session")
def npm():
    return shutil.which("npm") or pytest.skip("needs Node and npm on PATH: apt-get install npm")
