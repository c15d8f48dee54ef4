"""A database, its index files and a backup, as commit a201f09 wrote them, open whole."""

import json
import subprocess
import tarfile
from pathlib import Path

import psycopg
import pytest

from tests.calls import add, found, ok, refused, search
from tests.servers import ADMIN_KEY, CLSI, Worker, environment, eventually
from tests.upgrade.answers import AWKWARD, searches, stored


def unpack(kind, folder):
    """Returns the release's own answers."""
    with tarfile.open(Path(__file__).with_name("a201f09") / f"{kind}.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / member.name).write_bytes(archive.extractfile(member).read())
    return json.loads((folder / "answers.json").read_text())


def check_stored(server, answers):
    """Settings and keys may have gained fields, but each field that they had keeps its value."""
    now, then = stored(server), answers["stored"]
    assert list(now["collections"]) == list(then["collections"]) == ["default", "emptied", "notes", "shop"]
    for name, old in then["collections"].items():
        new = now["collections"][name]
        assert new == old | {"settings": new["settings"] | old["settings"]}
    assert now["keys"] == [new | old for new, old in zip(now["keys"], then["keys"], strict=True)]
    with server.client("notes") as client:
        assert client.get("/documents/a/é").content == AWKWARD
    with server.client("notes", key=answers["secrets"]["confined"]) as client:
        assert search(client)["total"] == 19
    with server.client(key=answers["secrets"]["confined"]) as root:
        token = ok(root.post("/tokens", json={"hidden_fields": ["team"]}))["token"]
    with server.client("notes", key=token) as client:
        answer = search(client)
        assert (answer["total"], list(answer["hits"][0]["document"])) == (19, ["id", "text"])
    with server.client("notes", key=answers["secrets"]["revoked"]) as client:
        refused(client.get("/search"), 401, "invalid_key")


def check_rebuilt(server, answers):
    """Nobody asks for these rebuilds: the worker must see by itself that the indexes are missing or outdated."""
    for name in ("notes", "shop"):
        with server.client(name) as client:
            eventually(lambda client=client: ok(client.get("/stats"))["rank"], 60)
    assert searches(server) == answers["searches"]
    with server.client("notes", key=answers["secrets"]["writer"]) as client:
        assert {int(id[1:]) % 4 for id in found(client, "heart artery", mode="semantic", limit=5)} == {0}
        revision = answers["stored"]["collections"]["notes"]["revision"]
        assert add(client, [{"id": "new", "text": "narwhal"}])["revision"] == revision + 1
        assert found(client, "narwhal", mode="keyword") == ["new"]


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_released_database_opens_whole_beside_its_index_files(kind, tmp_path, start_server, request):
    answers, url = unpack(kind, tmp_path), None
    assert {".generation", ".segment"} <= {path.suffix for path in tmp_path.glob("data/index/*/*")}
    if kind == "postgres":
        url = request.getfixturevalue("postgres").create_database()
        dump = (tmp_path / "postgres.sql").read_text().split("\n")
        with psycopg.connect(url) as connection:
            connection.execute("\n".join(line for line in dump if not line.startswith("\\")))  # psql's own commands

    server = start_server("--no-worker", CLSI_ADMIN_KEY=ADMIN_KEY, CLSI_DATABASE_URL=url)

    check_stored(server, answers)
    assert searches(server) == answers["searches"]
    with server.client() as root:
        assert ok(root.get("/admin/jobs"))["jobs"] == answers["jobs"]
        assert [job["status"] for job in answers["jobs"]] == ["queued", "cancelled", "succeeded", "succeeded"]
        with Worker(server.data_dir, CLSI_DATABASE_URL=url):
            eventually(lambda: ok(root.get(f"/admin/jobs/{answers['jobs'][0]['id']}"))["status"] == "succeeded", 60)
            check_rebuilt(server, answers)


def test_a_released_backup_is_restored_whole_into_the_other_kind_of_database(database_url, tmp_path, start_server):
    answers = unpack("postgres" if database_url.startswith("sqlite") else "sqlite", tmp_path / "released")
    variables = environment(CLSI_DATA_DIR=tmp_path / "data", CLSI_DATABASE_URL=database_url)
    subprocess.run([CLSI, "restore", tmp_path / "released/backup.ndjson.gz"], env=variables, check=True)
    # A restore writes each collection twice: to make it, and to fill it. Revisions go on from the backup's.
    for collection in answers["stored"]["collections"].values():
        collection["revision"] += 2 if collection["export"] else 1

    server = start_server(CLSI_ADMIN_KEY=ADMIN_KEY, CLSI_DATABASE_URL=database_url)

    check_stored(server, answers)
    check_rebuilt(server, answers)
