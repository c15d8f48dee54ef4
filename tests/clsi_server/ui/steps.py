"""What the console's tests do often."""

from playwright.sync_api import expect

DEMO = "console-demo"


def titles(answer):
    return [hit["document"]["title"] for hit in answer["hits"]]


def settled(page):
    expect(page.locator("[aria-busy=true]")).to_have_count(0)


def follow(page, view):
    page.get_by_role("navigation", name="Views").get_by_role("link", name=view).click()
    expect(page.locator("h1")).to_have_text(view)
    settled(page)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def confirm(page, verb):
    page.get_by_role("dialog").get_by_role("button", name=verb).click()


def choose(page, name, content):
    page.locator("input[type=file]").set_input_files({"name": name, "mimeType": "", "buffer": content})
