import gzip
import json

import pytest
from playwright.sync_api import expect

from tests.calls import exported, ok
from tests.clsi_server.ui.steps import choose, confirm, follow, press
from tests.embeddings_api import EmbeddingsApi
from tests.servers import Server

LIMIT = 6000
DROP = """([name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    document.querySelector(".drop").dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
}"""
# Each text holds what could pass for the end of a record. Late codes look like numbers.
ROWS = [
    {"id": n, "code": f"{'A' * (n < 20)}{n}", "size": f'{n}" nail', "note": f'Ж "{n}",\n}},\n{{ ] \\', "price": n + 0.5}
    for n in range(200)
]


def table(delimiter=",", line_end="\n", above=""):
    def line(row):
        return delimiter.join(map(str, (row | {"note": '"{}"'.format(row["note"].replace('"', '""'))}).values()))

    return above + line_end.join([delimiter.join(ROWS[0]), *map(line, ROWS), ""])


LINES = "".join(json.dumps(row) + "\n" for row in ROWS)
FILES = {
    "lines.ndjson": LINES.encode(),
    "lines.ndjson.gz": gzip.compress(LINES.encode()),
    "array.json": json.dumps(ROWS, indent=1).encode(),
    "titled.csv": table(";", "\r\n", above="Stock list\r\n\r\n").encode("utf-8-sig"),
    "wide.tsv": table("\t").encode("utf-16"),
}


@pytest.fixture(scope="module")
def embedder():
    with EmbeddingsApi() as api:
        yield api


@pytest.fixture(scope="module")
def frail_server(tmp_path_factory, embedder):
    """It takes only small requests, and no rebuild can save its index."""
    folder = tmp_path_factory.mktemp("frail")
    (folder / "index").write_text("a file where a folder should be")
    variables = {f"CLSI_{name.upper()}": value for name, value in embedder.config.items()}
    with Server(folder / "data", CLSI_LIMITS_BODY_BYTES=LIMIT, CLSI_INDEX_URL=folder / "index", **variables) as running:
        with running.client() as client:  # Started now, so that its attempts pass while other tests run.
            ok(client.post("/documents", json={"text": "cats nap"}))
            ok(client.post("/admin/reindex"), 202)
        yield running


@pytest.fixture
def small(page, frail_server, collection, refusals):
    """A client for a collection of the frail server, whose Upload view is open."""
    refusals.add(413)
    with frail_server.client(collection) as client:
        ok(client.patch("/settings", json={"auto_reindex": False}))
        page.goto(f"{frail_server.url}/?collection={collection}&view=upload")
        yield client


def stored(client):
    return sorted(exported(client), key=lambda row: row["id"])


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
    press(page, "Try again")

    expect(page.get_by_text("Added 1 document.")).to_be_visible()
    assert exported(client) == [{"id": 1, "ordered": "2024-02-01"}]
    choose(page, "report.pdf", b"%PDF")
    expect(page.get_by_role("alert")).to_contain_text("clsi import")


def test_trying_a_mended_file_again_asks_for_it_and_stores_it(page, visit, client, collection, refusals, tmp_path):
    refusals.update({400, "ERR_UPLOAD_FILE_CHANGED"})
    path = tmp_path / "teas.csv"
    path.write_text("id,name\n1,Green,tea\n")
    visit(collection, "upload")
    page.locator("input[type=file]").set_input_files(path)
    expect(page.get_by_text("Nothing was stored.")).to_be_visible()

    path.write_text("id,name\n1,Green tea\n2,Black tea\n")
    with page.expect_file_chooser() as asked:
        press(page, "Try again")
    asked.value.set_files(path)

    expect(page.get_by_text("Added 2 documents.")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)


def test_the_encoding_can_be_chosen_and_the_id_field_is_remembered(page, visit, client, collection):
    visit(collection, "upload")
    page.get_by_label("Id field").fill("sku")
    page.get_by_label("Encoding").select_option("windows-1250")
    follow(page, "Jobs")
    follow(page, "Upload")

    choose(page, "a.csv", "sku,name\nx,Ł4\n".encode("cp1250"))
    expect(page.get_by_text("Added 1 document. Ids are from sku.")).to_be_visible()
    assert exported(client) == [{"_id": "x", "sku": "x", "name": "Ł4"}]
    page.reload()
    expect(page.get_by_placeholder("sku, as in the settings")).to_be_visible()
    choose(page, "b.csv", b"sku,name\nx,Tea\n")

    expect(page.get_by_text("Added 1 document.")).to_be_visible()
    assert [each["name"] for each in exported(client)] == ["Tea"]


def test_a_result_ends_with_its_collection(page, visit, client, collection, refusals):
    refusals.add(404)
    visit(collection, "upload")
    choose(page, "a.csv", b"id,name\n1,Tea\n")
    expect(page.get_by_text("Added 1 document.")).to_be_visible()

    follow(page, "Index")
    press(page, "Delete collection")
    confirm(page, "Delete")
    expect(page.get_by_text(f"Deleted the collection {collection}.")).to_be_visible()
    press(page, "New collection")
    page.keyboard.type(f"{collection}\n")

    expect(page.get_by_text(f"Add documents to {collection}.")).to_be_visible()
    expect(page.get_by_text("Added 1 document.")).to_have_count(0)


@pytest.mark.parametrize("name", FILES)
def test_a_file_over_the_limit_is_stored_in_pieces_as_it_would_be_whole(page, small, name):
    choose(page, name, FILES[name])

    expect(page.get_by_text("Added 200 documents.")).to_be_visible()
    assert stored(small) == ROWS
    assert ok(small.get("/stats"))["revision"] > 1


def test_a_fault_in_a_later_piece_is_named_by_its_line_in_the_file(page, small, refusals):
    refusals.add(400)
    text = table().replace(",150.5\n", ",oops\n")

    choose(page, "stock.csv", text.encode())

    line = text[: text.index("\n150,")].count("\n") + 2
    expect(page.get_by_role("alert")).to_contain_text(f'line {line} has "oops"')
    count = len(stored(small))
    expect(page.get_by_text(f"Stored so far: the first {count} documents.")).to_be_visible()
    assert stored(small) == ROWS[:count] != []


def test_an_upload_that_the_network_cuts_says_what_was_stored_and_continues(page, small, refusals):
    refusals.add("ERR_CONNECTION_RESET")
    page.route("**/documents*", lambda route: route.abort("connectionreset") if exported(small) else route.continue_())

    choose(page, "stock.csv", table().encode())

    expect(page.get_by_role("alert")).to_contain_text("did not answer")
    count = len(stored(small))
    expect(page.get_by_text(f"Stored so far: at least the first {count} documents.")).to_be_visible()
    page.unroute("**/documents*")
    press(page, "Continue")
    expect(page.get_by_text("Added 200 documents.")).to_be_visible()
    assert stored(small) == ROWS


def test_embedding_is_turned_on_and_its_backlog_is_shown_until_it_is_done(page, small, embedder):
    embedder.awake.clear()
    choose(page, "things.csv", b"id,name\n1,red car\n2,doctor\n")
    expect(page.get_by_text("Added 2 documents.")).to_be_visible()
    follow(page, "Settings")
    page.get_by_label("Embedding").select_option("On")
    press(page, "Save")
    page.get_by_role("link", name="See the index").click()
    backlog = page.locator(".figures .card", has_text="Unembedded").locator("b")
    expect(backlog).to_have_text("2")

    embedder.awake.set()

    expect(backlog).to_have_text("0")
    follow(page, "Compare")
    page.get_by_role("searchbox").fill("automobile")
    expect(page.get_by_role("region", name="Hybrid").locator(".hit")).to_contain_text("embedding 0.")


def test_a_failed_job_shows_its_cause(page, frail_server):
    page.goto(f"{frail_server.url}/?collection=default&view=index")

    expect(page.get_by_role("alert")).to_contain_text("CLSI_INDEX_URL")
    expect(page.get_by_text("Failed", exact=True)).to_be_visible()
    follow(page, "Jobs")
    expect(page.get_by_role("row").filter(has_text="Failed").first).to_contain_text("CLSI_INDEX_URL")
