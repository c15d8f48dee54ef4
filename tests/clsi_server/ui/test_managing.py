import re

from playwright.sync_api import expect

from tests.calls import add_texts, ok, refused
from tests.clsi_server.ui.steps import confirm
from tests.servers import Worker


def test_a_reindex_is_followed_from_the_queue_to_its_plot(page, start_server):
    server = start_server("--no-worker")
    with server.client() as client:
        ok(client.patch("/settings", json={"auto_reindex": False}))
        add_texts(client, a="cats nap and purr", b="cats purr", c="dogs bark and nap", d="dogs bark")
        page.goto(f"{server.url}/?view=index")

        page.get_by_role("button", name="Reindex now").click()
        expect(page.get_by_text("Waiting for a worker")).to_be_visible()
        page.get_by_role("button", name="Cancel").click()
        expect(page.get_by_text("Cancelled")).to_be_visible()
        expect(page.get_by_text("It starts again after 20 seconds")).to_be_visible()
        page.get_by_role("button", name="Reindex now").click()
        expect(page.get_by_role("progressbar")).to_be_visible()
        with Worker(server.data_dir):
            expect(page.get_by_text("Succeeded")).to_be_visible()

        rank = ok(client.get("/stats"))["rank"]
    expect(page.get_by_role("img", name=re.compile(f"at rank {rank}$")).locator("canvas")).to_be_visible()
    page.get_by_role("link", name="Jobs").click()
    expect(page.locator("tbody .badge")).to_have_text(["Succeeded", "Cancelled"])


def test_collections_are_made_deleted_switched_and_exported(page, visit, client, collection, root):
    add_texts(client, a="cats nap", b="dogs nap")
    visit(collection, "document", id="a")
    page.get_by_role("button", name="Delete").click()
    confirm(page, "Delete")
    expect(page.locator(".hit h3")).to_have_text(["b"])

    page.get_by_role("button", name="New collection").click()
    page.keyboard.type(f"{collection}-2\n")
    expect(page.get_by_text(f"Add documents to {collection}-2.")).to_be_visible()
    page.get_by_role("link", name="Index").click()
    page.get_by_role("button", name="Delete collection").click()
    confirm(page, "Delete")
    expect(page.get_by_role("option", name=f"{collection}-2")).to_have_count(0)
    refused(root.get(f"/collections/{collection}-2/stats"), 404)

    page.get_by_role("combobox", name="Collection").select_option(collection)
    expect(page.locator(".hit h3")).to_have_text(["b"])
    page.get_by_role("link", name="Index").click()
    with page.expect_download() as saving:
        page.get_by_role("button", name="Export").click()
    assert saving.value.path().read_bytes() == client.get("/export").content


def test_the_api_reference_works_under_its_policy(page, server):
    answer = page.goto(f"{server.url}/docs")

    assert "default-src 'none'" in answer.headers["content-security-policy"]
    assert "unsafe" not in answer.headers["content-security-policy"]
    page.locator("[data-path='/health']").click()
    page.locator(".try-out__btn").click()
    page.locator("button.execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"ok"')
