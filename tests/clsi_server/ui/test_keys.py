from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.calls import add, ok, refused
from tests.clsi_server.ui.steps import confirm, follow, press


@pytest.fixture
def owner(keyed_server, keyed_client, refusals):
    """The admin's client for the root, beside a collection of two teams."""
    refusals.add(401)
    add(keyed_client, [{"id": 1, "title": "Ours", "team": "a", "cost": 7}, {"id": 2, "title": "Theirs", "team": "b"}])
    with keyed_server.client() as client:
        yield client


def enter(page, key):
    page.get_by_label("Key", exact=True).fill(key)
    page.keyboard.press("Enter")


def test_a_key_is_asked_for_and_one_made_here_confines_until_revoked(page, keyed_server, owner, collection):
    page.goto(f"{keyed_server.url}/?collection={collection}&view=keys")
    enter(page, "clé ключ")
    wrong = owner.get("/search", headers={"Authorization": "Bearer wrong"})
    expect(page.get_by_role("alert")).to_have_text(refused(wrong, 401, "invalid_key"))
    enter(page, keyed_server.key)

    press(page, "New key")
    page.get_by_label("Name").fill("Team a's page")
    page.get_by_label("Collections").fill(collection)
    page.get_by_label("Filter").fill("team = a")
    page.get_by_label("Hidden fields").fill("cost")
    confirm(page, "Create")
    secret = page.get_by_role("status", name="The new key").locator("pre").inner_text()
    press(page, "New key")
    expect(page.get_by_label("Name")).to_be_empty()
    expect(page.get_by_label("Filter")).to_be_empty()
    confirm(page, "Cancel")

    press(page, "Forget the key")
    enter(page, secret)
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(["Search", "Compare"])
    page.goto(f"{keyed_server.url}/?collection={collection}&view=index")
    expect(page.locator("main")).to_have_text("This key may not open IndexGo to Search")
    page.get_by_role("link", name="Go to Search").click()
    expect(page.locator(".hit h3")).to_have_text(["Ours"])
    page.get_by_role("link", name="Ours").click()
    expect(page.locator("dt")).to_have_text(["id", "team"])
    expect(page.get_by_role("button", name="Delete")).to_have_count(0)

    keys = ok(owner.get("/admin/keys"))["keys"]
    (made,) = [key for key in keys if key["collections"] == [collection]]
    ok(owner.delete(f"/admin/keys/{made['id']}"))
    page.get_by_role("link", name="Search", exact=True).click()
    expect(page.get_by_text("This service needs a key")).to_be_visible()
    expect(page.get_by_role("button", name="Try again")).to_have_count(0)


def test_keys_are_listed_in_pages_with_their_names_and_dates_and_revoked(page, keyed_server, owner, collection):
    made = [ok(owner.post("/admin/keys", json={"role": "search", "name": f"{collection} {n}."})) for n in range(51)]
    pages = -(-len(ok(owner.get("/admin/keys"))["keys"]) // 50)
    page.goto(f"{keyed_server.url}/?collection={collection}&view=keys")
    enter(page, keyed_server.key)
    expect(page.locator("tbody tr")).to_have_count(50)

    for _ in range(pages - 1):
        first = page.locator("tbody code").first.inner_text()
        page.get_by_role("link", name="Newer keys").click()
        expect(page.locator("tbody code").first).not_to_have_text(first)

    last = page.get_by_role("row").filter(has_text=f"{collection} 50.")
    expect(last).to_contain_text(str(datetime.now().year))
    last.get_by_role("button", name="Revoke").click()
    confirm(page, "Revoke")
    expect(last).to_have_count(0)
    refused(owner.get("/search", headers={"Authorization": f"Bearer {made.pop()['key']}"}), 401)
    for key in made:
        ok(owner.delete(f"/admin/keys/{key['id']}"))


@pytest.mark.parametrize("address", ["", "?collection=default"])
def test_a_key_for_one_collection_lands_on_it(page, keyed_server, owner, collection, address):
    key = ok(owner.post("/admin/keys", json={"role": "search", "collections": [collection]}))
    page.goto(f"{keyed_server.url}/{address}")

    enter(page, key["key"])

    expect(page.locator(".hit h3")).to_have_text(["Ours", "Theirs"])
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(page.get_by_role("link", name="Upload")).to_have_count(0)


def test_an_expired_key_is_asked_for_again_and_no_edit_is_lost(page, keyed_server, owner, collection):
    page.goto(f"{keyed_server.url}/?collection={collection}&view=settings")
    enter(page, keyed_server.key)
    page.get_by_label("Seed").fill("7")
    follow(page, "Jobs")  # which polls often
    press(page, "Forget the key")

    soon = (datetime.now(UTC) + timedelta(seconds=2)).isoformat()
    enter(page, ok(owner.post("/admin/keys", json={"role": "admin", "expires_at": soon}))["key"])

    expect(page.get_by_role("alert")).to_contain_text("expired")
    enter(page, keyed_server.key)
    follow(page, "Settings")
    expect(page.get_by_label("Seed")).to_have_value("7")
