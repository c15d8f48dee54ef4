import json
import sqlite3
import subprocess
from contextlib import closing

import psycopg
import pytest
from xxhash import xxh3_64_hexdigest

from tests.calls import add, exported
from tests.servers import CLSI, environment, eventually, free_port


@pytest.fixture
def sync(clsi):
    def run(*arguments, **options):
        answer = json.loads(clsi("sync", *arguments, "--json", **options).stdout)
        return answer["written"], answer["deleted"]

    return run


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "site").mkdir()
    return tmp_path / "site"


def revision(client):
    return client.get("/stats").json()["revision"]


def ids(client):
    return [each["id"] for each in exported(client)]


def lines(*documents):
    return "".join(f"{json.dumps(document)}\n" for document in documents)


def in_sqlite(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)


def test_a_folder_is_compared_with_what_the_collection_really_holds(sync, client, folder):
    for name in "abcde":
        (folder / f"{name}.txt").write_text(f"About {name}")
    (folder / "stock.csv").write_text("id,zip\n1,01234\n")
    assert sync("site") == (6, 0)
    before = revision(client)
    assert (sync("site"), revision(client)) == ((0, 0), before)

    (folder / "a.txt").write_text("Changed")
    (folder / "b.txt").rename(folder / "f.txt")
    add(client, [{"id": "c.txt", "text": "Edited in the service"}, {"id": "stray"}])
    client.delete("/documents/d.txt")

    assert sync("site") == (4, 2)
    texts = [each.get("text") for each in exported(client)]
    assert texts == [None, "Changed", "About c", "About d", "About e", "About b"]


def test_sections_and_exclude_work_as_in_import(clsi, sync, client, folder):
    (folder / "guide.md").write_text("# One\n\nFirst.\n\n# Two\n\nSecond.\n\n# Three\n\nThird.\n")
    (folder / "draft.md").write_text("# Draft\n\nUnfinished.\n")
    options = "site", "--sections", "--exclude", "draft*", "--set", "site=docs"
    clsi("import", *options)
    (folder / "guide.md").write_text("# One\n\nFirst.\n\n# Three\n\nThird.\n")

    assert sync(*options) == (0, 1)
    assert ids(client) == ["guide.md#one", "guide.md#three"]


def test_over_half_is_not_deleted_without_force_and_the_refusal_writes_nothing(clsi, sync, client, tmp_path):
    add(client, [{"id": n} for n in range(3)])
    (tmp_path / "wrong.ndjson").write_text(lines(*({"id": n} for n in range(2, 9))))

    assert "2 of the 3 documents" in clsi("sync", "wrong.ndjson", status=1).stderr
    assert ids(client) == [0, 1, 2]
    assert sync("wrong.ndjson", "--force") == (7, 2)


@pytest.mark.parametrize("source", ["site", "absent"])
def test_a_source_that_fails_deletes_nothing_even_with_force(sync, client, folder, source):
    add(client, [{"id": n} for n in range(3)])
    (folder / "a.ndjson").write_text('{"id": 0}\n{"id": ')
    (folder / "b.ndjson").write_text('{"id": 3}')

    assert sync(source, "--force", status=1) == (source == "site", 0)
    assert ids(client)[:3] == [0, 1, 2]


def test_a_document_that_the_service_refuses_is_placed_and_stops_the_deletions(clsi, client, tmp_path):
    add(client, [{"id": n} for n in range(3)])
    (tmp_path / "a.ndjson").write_text(lines({"id": 0}, {"id": 1}, {"id": "x" * 600}))

    assert "line 3" in clsi("sync", "a.ndjson", status=1).stderr
    assert ids(client) == [0, 1, 2]


def test_repeated_ids_and_rows_without_ids_come_to_rest(sync, client, folder):
    (folder / "a.ndjson").write_text(lines({"id": 1, "v": "a"}, {"item": "tea"}, {"item": "tea"}, {"item": "tea"}))
    (folder / "b.ndjson").write_text(lines({"id": 1, "v": "b"}, {"id": 1, "v": "last"}))
    assert sync("site") == (4, 0)
    before = revision(client)
    assert (sync("site"), revision(client)) == ((0, 0), before)

    (folder / "a.ndjson").write_text(lines({"id": 1, "v": "a"}, {"item": "tea"}, {"item": "tea"}, {"item": "rice"}))

    assert sync("site") == (1, 1)
    assert sorted(each.get("item") or each["v"] for each in exported(client)) == ["last", "rice", "tea", "tea"]


def test_sqlites_declared_types_are_followed(sync, client, tmp_path):
    in_sqlite(
        tmp_path / "app.db",
        """CREATE TABLE t (sku, title TEXT, tags JSON, sold BOOLEAN, day DATE, at TIMESTAMP, price DECIMAL, raw, none);
        INSERT INTO t VALUES (7, '[1]', '{"a": [1]}', 1, '2024-02-29', '2024-02-29T10:00:00Z', 1.5, x'00ff', NULL);""",
    )
    arguments = "sqlite:///app.db", "--query", "SELECT * FROM t WHERE title NOT LIKE '%:x'", "--id-field", "sku"

    assert [sync(*arguments), sync(*arguments)] == [(1, 0), (0, 0)]
    assert client.get("/documents/7").json() == {
        **{"sku": 7, "title": "[1]", "tags": {"a": [1]}, "sold": True, "day": "2024-02-29"},
        **{"at": "2024-02-29T10:00:00Z", "price": 1.5, "raw": "AP8=", "none": None},
    }


def test_postgres_types_come_out_as_json_and_a_query_that_fails_midway_deletes_nothing(clsi, sync, client, postgres):
    url, id = postgres.create_database(), "6ba7b810-9dad-11d1-80b4-00c04fd430c8"
    with psycopg.connect(url) as connection:
        connection.execute(
            f"""CREATE TABLE t AS SELECT '{id}'::uuid id, 12345678901234567890.10 price, 'NaN'::numeric odd,
            date '2024-02-29' AS day, timestamp '2024-02-29 10:00' at, '{{"a": [1]}}'::jsonb meta, ARRAY['x'] tags,
            '\\x00ff'::bytea raw, NULL::int AS none, inet '192.0.2.1' host"""
        )
    arguments = url.replace("postgresql:", "postgres:"), "--query", "SELECT * FROM t WHERE id::text LIKE '6%';"
    assert [sync(*arguments), sync(*arguments)] == [(1, 0), (0, 0)]
    assert client.get(f"/documents/{id}").text == (
        f'{{"id":"{id}","price":12345678901234567890.10,"odd":null,"day":"2024-02-29","at":"2024-02-29T10:00:00",'
        '"meta":{"a":[1]},"tags":["x"],"raw":"AP8=","none":null,"host":"192.0.2.1"}'
    )

    failing = "SELECT n id, 1 / (1500 - n) x FROM generate_series(1, 2000) n"
    assert "division by zero" in clsi("sync", url, "--query", failing, "--force", status=1).stderr
    assert ids(client) == [id]


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("SELECT name FROM t", "--id-field"),
        ("SELECT id, name id FROM t", "Several columns are named 'id'"),
        ("SELECT NULL id", "row 1"),
        ("DROP TABLE t", "readonly"),
    ],
)
def test_an_unfit_query_is_refused(clsi, tmp_path, query, cause):
    in_sqlite(tmp_path / "app.db", "CREATE TABLE t (id, name)")

    assert cause in clsi("sync", "sqlite:///app.db", "--query", query, status=1).stderr


@pytest.mark.parametrize("rest", ["hunter2@127.0.0.1:{}/app", "p@127.0.0.1:{}/hunter2@127.0.0.1/app", "hunter2/app"])
def test_no_message_holds_the_password(clsi, rest):
    done = clsi("sync", f"postgresql://ann:{rest.format(free_port())}", "--query", "SELECT 1 id", "--json", status=1)

    assert ("URL cannot be read" in done.stderr) == (rest.count("@") != 1)
    assert "Failed" in done.stderr and "hunter2" not in done.stdout + done.stderr


def test_every_repeats_and_outlives_failures(server, client, collection, tmp_path):
    source, log = tmp_path / "a.ndjson", tmp_path / "log"
    command = [CLSI, "sync", source, "-c", collection, "--every", "50ms"]
    with log.open("w") as errors, subprocess.Popen(command, env=environment(CLSI_URL=server.url), stderr=errors) as job:
        try:
            eventually(lambda: "No such file" in log.read_text())
            source.write_text(lines({"id": 1}, {"id": 2}))
            eventually(lambda: ids(client) == [1, 2])
            source.write_text("")
            eventually(lambda: "--force" in log.read_text())
            source.write_text(lines({"id": 2}))
            eventually(lambda: ids(client) == [2])
        finally:
            job.terminate()


def test_digests_come_from_either_database(each_client):
    add(each_client, [{"id": "long", "text": "x" * 50_000}, {"id": "gone"}, {"id": "short"}])
    each_client.delete("/documents/gone")

    listed = {each["id"]: each["digest"] for each in map(json.loads, each_client.get("/digests").text.splitlines())}

    assert listed == {id: xxh3_64_hexdigest(each_client.get(f"/documents/{id}").content) for id in ("long", "short")}


def test_exclude_takes_a_path_as_a_shell_completes_it_and_deletes_its_documents(clsi, client, tmp_path):
    names = ["a/x.md", "b/x.md", "c/x.md", "kept/a/x.md", "kept/b/x.md", "kept/c/x.md"]
    for path in (tmp_path / "docs" / name for name in names):
        path.parent.mkdir(parents=True)
        path.write_text("text")
    clsi("sync", "docs")

    clsi("sync", "docs/", "--exclude", "./docs/a/", "--exclude", "/b", "--exclude", tmp_path / "docs/c/*.md")

    assert [each["id"] for each in exported(client)] == names[3:]


def test_postgres_gives_endless_times_as_null_and_json_with_all_its_digits(clsi, client, postgres):
    query = """SELECT 1 id, 'infinity'::timestamptz a, '-infinity'::date b, ARRAY['2024-01-02'::date, 'infinity'] c,
        '{"n":\n0.12345678901234567890}'::json d, '[1.10]'::jsonb e"""

    clsi("sync", postgres.create_database(), "--query", query)

    expected = '{"id":1,"a":null,"b":null,"c":["2024-01-02",null],"d":{"n":0.12345678901234567890},"e":[1.10]}'
    assert client.get("/documents/1").text == expected
