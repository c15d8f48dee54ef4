import gzip
import json
from datetime import date, datetime

import docx
import openpyxl
import pytest

from tests.pdfs import pdf_of
from tests.proxies import faulty_proxy
from tests.servers import ADMIN_KEY, free_port
from tests.shared_data import shared


def stored(client):
    return [json.loads(line) for line in client.get("/export").raise_for_status().content.splitlines()]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)


def write_pdf(path, text):
    path.write_bytes(pdf_of([[text]]))


@pytest.mark.parametrize(
    ("name", "content_type", "content"),
    [
        ("a.csv", "text/csv", "zip;day;n\n" + "10115;01/02/2024;4,5\n" * 20_001 + "00123;25/02/2024;1\n"),
        ("a.json", "application/json", json.dumps([{"a": 1}, {"a": "é"}] * 10_001, indent=1)),
    ],
    ids=["csv", "json"],
)
def test_a_file_in_pieces_gives_what_one_request_gives(
    clsi, client, server, collection, tmp_path, name, content_type, content
):
    write(tmp_path / name, content)
    client.post("/documents", content=content, headers={"Content-Type": content_type}).raise_for_status()

    outcome = json.loads(clsi("import", name, "--json", into=f"{collection}-pieces").stdout)

    with server.client(f"{collection}-pieces") as pieces:
        assert (outcome["count"], outcome["revision"]) == (20_002, 2)
        assert pieces.get("/export").content == client.get("/export").content
        assert pieces.get("/stats").json()["column_types"] == client.get("/stats").json()["column_types"]
    with server.client() as root:
        root.delete(f"/collections/{collection}-pieces")


def test_import_follows_the_collections_id_field_and_column_types(clsi, client, tmp_path):
    client.patch("/settings", json={"id_field": "sku"})
    client.post("/documents", content="sku,zip\na,00123\n", headers={"Content-Type": "text/csv"})
    write(tmp_path / "more.CSV.gz", gzip.compress("sku,zip\nb,10115\n".encode("utf-16")))

    clsi("import", "more.CSV.gz", "--set", "team=hr", "--set", "year=2024")

    assert client.get("/documents/b").json() == {"sku": "b", "zip": "10115", "team": "hr", "year": 2024}


def test_a_wide_table_keeps_all_its_column_types(clsi, client, tmp_path):
    names = [f"a long question, number {n}" for n in range(400)]
    write(tmp_path / "wide.tsv", "\t".join(names) + "\n" + "\t".join(["01"] * 400))
    clsi("import", "wide.tsv")
    assert client.get("/stats").json()["column_types"] == dict.fromkeys(names, "string")


def test_export_then_import_gives_the_same_documents_and_ids(clsi, client, server, collection):
    first = client.post(
        "/documents", content='[{"a":1.10},{"a":1.10},{"id":7}]', headers={"Content-Type": "application/json"}
    )
    second = client.post("/documents", json=[{"sku": "é/1"}], params={"id_field": "sku"})

    exported = clsi("export").stdout
    clsi("import", "-", "--format", "ndjson", input=exported, into=f"{collection}-copy")

    with server.client(f"{collection}-copy") as copy:
        for document_id in first.json()["ids"]:
            assert copy.get(f"/documents/{document_id}").content == client.get(f"/documents/{document_id}").content
        assert copy.get(f"/documents/{second.json()['ids'][0]}").json()["sku"] == "é/1"
        assert copy.get("/export").text == exported


def test_a_workbook_is_read_as_it_looks(clsi, client, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Stock")
    sheet.append(["Stock in March"])
    sheet.append([])
    sheet.append([None, "ID", "zip", "price", "day", "seen", "sold"])
    sheet.append([None, 1, 123, 0.1 + 0.2, date(2024, 2, 1), datetime(2024, 2, 1, 9, 30), True])
    sheet.append([None, 2.0, "10115", "#DIV/0!"])
    sheet["C4"].number_format = "00000"
    book.save(tmp_path / "stock.xlsx")

    done = clsi("import", "stock.xlsx")

    assert stored(client) == [
        {"ID": 1, "zip": "00123", "price": 0.3, "day": "2024-02-01", "seen": "2024-02-01T09:30:00", "sold": True},
        {"ID": 2, "zip": "10115", "price": None},
    ]
    assert "Sheet 'Stock' was read" in done.stderr
    assert "fewer cells" not in done.stderr


def test_a_folder_gives_a_document_a_file_and_lists_what_it_could_not_read(clsi, client, tmp_path):
    folder = tmp_path / "docs"
    write(folder / "cafe\u0301.txt", "Crème\r\nbrûlée".encode("cp1252"))
    write(folder / "hr" / "leave.md", "# Annual leave\n\nAsk first.\n")
    page = "<meta charset=koi8-r><title>Чай</title><script>x()</script><p>un<b>broken</b></p><p>R&amp;D<br>next"
    write(folder / "page.HTM", page.encode("koi8-r"))
    word = docx.Document()
    word.add_paragraph("Before")
    word.add_table(1, 1).cell(0, 0).text = "In a table"
    word.save(folder / "memo.docx")
    write_pdf(folder / "report.pdf", "Quarterly figures")
    write_pdf(folder / "scan.pdf", "")
    for name in ["broken.pdf", "broken.docx", "broken.xlsx", "logo.png", ".git/notes.txt", "~$memo.docx"]:
        write(folder / name, "not what it says")
    write(folder / "tab\tin name.txt", "no id can hold a tab")
    (folder / "dangling.txt").symlink_to("nowhere")
    (folder / "loop").symlink_to(".")

    outcome = json.loads(clsi("import", "docs", "--set", "team=hr", "--json", status=1).stdout)

    assert [(each["id"], each["title"], each["text"], each["team"]) for each in stored(client)] == [
        ("café.txt", "café", "Crème\nbrûlée", "hr"),
        ("hr/leave.md", "Annual leave", "# Annual leave\n\nAsk first.", "hr"),
        ("memo.docx", "memo", "Before\nIn a table", "hr"),
        ("page.HTM", "Чай", "unbroken\nR&D\nnext", "hr"),
        ("report.pdf", "report", "Quarterly figures", "hr"),
    ]
    failed = ["broken.docx", "broken.pdf", "broken.xlsx", "dangling.txt", "scan.pdf", "tab\tin name.txt"]
    assert sorted(each["path"] for each in outcome["failed"]) == [f"docs/{name}" for name in failed]
    assert outcome["skipped"] == ["docs/logo.png", "docs/loop"]
    assert ["Windows-1252" in each["message"] for each in outcome["warnings"]] == [True]


def test_a_bad_file_is_named_with_its_place_and_the_others_still_go(clsi, client, tmp_path):
    write(tmp_path / "dates.csv", "id,day\n1,01/02/2024\n")
    write(tmp_path / "long.json", f'[\n{{"id":1}},\n\n\n{{"id":"{"x" * 600}"}}]')
    write(tmp_path / "good.jsonl", '{"id":"good"}')
    write(tmp_path / "cut.csv.gz", gzip.compress(b"id\n1\n")[:-6])

    done = clsi("import", "dates.csv", "long.json", "absent.csv", "cut.csv.gz", "good.jsonl", status=1)

    dates, long, absent, cut = done.stderr.splitlines()
    assert "dates.csv" in dates and "--date-order dmy" in dates
    assert "long.json" in long and "line 5 (item 2)" in long
    assert "absent.csv: No such file" in absent
    assert "gzip" in cut
    assert stored(client) == [{"id": "good"}]


def test_two_files_cannot_take_one_id(clsi, client, tmp_path):
    write(tmp_path / "a" / "index.md", "first")
    write(tmp_path / "b" / "index.md", "second")
    assert "also that of a/index.md" in clsi("import", "a", "b", status=1).stderr
    assert [each["text"] for each in stored(client)] == ["first"]


def test_a_lost_answer_a_busy_service_and_a_small_body_limit_neither_lose_nor_double_rows(
    clsi, client, server, tmp_path
):
    write(tmp_path / "a.csv", "item,n\n" + "tea,1\n" * 4)
    faults = ["lose", 503, 413]
    with faulty_proxy(server.url, faults) as url:
        done = clsi("import", "a.csv", url=url)
    assert (faults, len(stored(client))) == ([], 4)
    assert "Imported 4 documents" in done.stdout


def test_pieces_shrink_to_the_services_body_limit(clsi, start_server, tmp_path):
    small = start_server("--no-worker", CLSI_LIMITS_BODY_BYTES=1_000_000)
    write(tmp_path / "a.ndjson", f'{{"text":"{"x" * 10_000}"}}\n' * 800)
    done = clsi("import", "a.ndjson", "--json", url=small.url)
    assert (json.loads(done.stdout)["count"], done.stderr) == (800, "")


def test_a_service_that_is_not_there_is_said_at_once(clsi, tmp_path):
    write(tmp_path / "a.json", "{}")
    done = clsi("import", "a.json", url=f"127.0.0.1:{free_port()}", status=1)
    assert "clsi serve" in done.stderr
    assert "again" not in done.stderr


def test_a_write_key_is_enough_and_a_missing_one_is_explained(clsi, keyed_server, keyed_client, tmp_path):
    write(tmp_path / "a.csv", "id\n1\n")
    with keyed_server.client(key=ADMIN_KEY) as admin:
        key = admin.post("/admin/keys", json={"role": "write"}).json()["key"]
    assert "CLSI_KEY" in clsi("import", "a.csv", url=keyed_server.url, status=1).stderr
    clsi("import", "a.csv", url=keyed_server.url, CLSI_KEY=key)
    assert stored(keyed_client) == [{"id": 1}]


@pytest.mark.parametrize(
    ("name", "count"), [("movies.json", 2512), ("talks.ndjson", 2356), ("recipes.json", 1090), ("recipes.csv", 1090)]
)
def test_public_records_import_with_no_settings(clsi, client, name, count):
    clsi("import", shared(f"structured/{name}"))
    assert client.get("/stats").json()["documents"] == count
