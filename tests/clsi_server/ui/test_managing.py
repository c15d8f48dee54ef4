import gzip
import re

from playwright.sync_api import expect

from tests.calls import add, add_texts, exported, ok, refused, reindex
from tests.servers import Worker

DROP = """([name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    document.querySelector(".drop").dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
}"""


def choose(page, name, content):
    page.locator("input[type=file]").set_input_files({"name": name, "mimeType": "", "buffer": content})


def confirm(page, verb):
    page.get_by_role("dialog").get_by_role("button", name=verb).click()


def enter(page, key):
    page.get_by_label("Key", exact=True).fill(key)
    page.keyboard.press("Enter")


def test_an_empty_collection_shows_how_to_begin_and_takes_a_dropped_file(page, visit, client, collection):
    visit(collection)
    expect(page.locator("h1")).to_have_text("Add your first documents")
    expect(page.locator("pre").first).to_contain_text(f"{client.base_url}documents")

    page.evaluate(DROP, ["teas.csv", "id,name\n1,Green tea\n2,Black tea\n"])

    expect(page.get_by_text("Added 2 documents. Ids are from id.")).to_be_visible()
    page.get_by_role("link", name="Search them").click()
    expect(page.locator(".hit h3")).to_have_text(["Green tea", "Black tea"])


def test_a_refused_file_says_why_and_can_be_sent_again_with_an_option(page, visit, client, collection, refusals):
    refusals.add(400)
    visit(collection, "upload")

    choose(page, "orders.CSV.gz", gzip.compress(b"id,ordered\n1,01/02/2024\n"))
    expect(page.get_by_role("alert")).to_contain_text("column 'ordered', line 2")
    page.get_by_label("Date order").select_option("dmy")
    page.get_by_role("button", name="Try again").click()

    expect(page.get_by_text("Added 1 document.")).to_be_visible()
    assert exported(client) == [{"id": 1, "ordered": "2024-02-01"}]
    choose(page, "report.pdf", b"%PDF")
    expect(page.get_by_role("alert")).to_contain_text("clsi import")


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
        page.get_by_role("button", name="Reindex now").click()
        expect(page.get_by_role("progressbar")).to_be_visible()
        with Worker(server.data_dir):
            expect(page.get_by_text("Succeeded")).to_be_visible()

        rank = ok(client.get("/stats"))["rank"]
    expect(page.get_by_role("img", name=re.compile(f"at rank {rank}$")).locator("canvas")).to_be_visible()
    page.get_by_role("link", name="Jobs").click()
    expect(page.locator("tbody .badge")).to_have_text(["Succeeded", "Cancelled"])


def test_settings_are_saved_as_typed_and_a_bad_one_loses_no_edit(page, visit, client, collection, refusals):
    refusals.add(400)
    add_texts(client, a="cats nap", b="dogs nap")
    reindex(client)
    before = ok(client.patch("/settings", json={"seed": 7}))
    visit(collection, "settings")

    page.get_by_label("Synonyms").fill("k8s, kubernetes\n\nnyc, new york")
    page.get_by_label("Searched fields").fill("text: 2.5\ndc:title")
    page.get_by_label("Commonest terms").fill("1.0")
    page.get_by_label("Seed").fill("")
    page.get_by_label("Automatic rebuilds").select_option("Off")
    page.get_by_label("Language").fill("germn")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("Did you mean 'german'?")
    page.get_by_label("Language").fill("german")
    page.keyboard.press("Enter")

    expect(page.get_by_text("Saved.")).to_be_visible()
    expect(page.get_by_label("Commonest terms")).to_have_value("1.0")
    after = ok(client.get("/settings"))
    assert type(after["max_df"]) is float
    assert after == before | {
        "synonyms": [["k8s", "kubernetes"], ["nyc", "new york"]],
        "searchable": {"text": 2.5, "dc:title": 1},
        "max_df": 1.0,
        "seed": 0,
        "auto_reindex": False,
        "language": "german",
    }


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


def test_a_key_is_asked_for_and_one_made_here_confines_until_revoked(
    page, keyed_server, keyed_client, collection, refusals
):
    refusals.update({401, 403})
    add(keyed_client, [{"id": 1, "title": "Ours", "team": "a"}, {"id": 2, "title": "Theirs", "team": "b"}])
    page.goto(f"{keyed_server.url}/?collection={collection}&view=keys")

    enter(page, "clé ключ")
    wrong = keyed_client.get("/search", headers={"Authorization": "Bearer wrong"})
    expect(page.get_by_role("alert")).to_have_text(refused(wrong, 401, "invalid_key"))
    enter(page, keyed_server.key)
    page.get_by_role("button", name="New key").click()
    page.get_by_label("Collections").fill(collection)
    page.get_by_label("Filter").fill("team = a")
    confirm(page, "Create")
    secret = page.get_by_role("status", name="The new key").locator("pre").inner_text()

    page.get_by_role("button", name="Forget the key").click()
    enter(page, secret)
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(["Search", "Compare"])
    page.get_by_role("link", name="Search", exact=True).click()
    expect(page.locator(".hit h3")).to_have_text(["Ours"])

    page.get_by_role("button", name="Forget the key").click()
    enter(page, keyed_server.key)
    page.get_by_role("link", name="Keys").click()
    page.get_by_role("row").filter(has_text=collection).get_by_role("button", name="Revoke").click()
    confirm(page, "Revoke")
    expect(page.get_by_role("row").filter(has_text=collection)).to_have_count(0)
    refused(keyed_client.get("/search", headers={"Authorization": f"Bearer {secret}"}), 401)


def test_the_api_reference_works_under_its_policy(page, server):
    answer = page.goto(f"{server.url}/docs")

    assert "default-src 'none'" in answer.headers["content-security-policy"]
    assert "unsafe" not in answer.headers["content-security-policy"]
    page.locator("[data-path='/health']").click()
    page.locator(".try-out__btn").click()
    page.locator("button.execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"ok"')
