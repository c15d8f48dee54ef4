"""Have a release store some data, and archive it with that release's own answers. See README.md beside this file."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.calls import JSON, NDJSON, add, ok, reindex
from tests.servers import ADMIN_KEY, CLSI, Postgres, Server
from tests.upgrade.answers import AWKWARD, searches, stored

SUBJECTS = "heart blood artery clot", "engine tyre brake petrol", "flour oven butter dough", "planet orbit comet moon"


def notes(count, start=0, **fields):
    """`tests.hosts` has the like, but imports modules that a release may lack."""
    return [{"id": f"n{n}", "text": f"{SUBJECTS[n % 4]} own{n}x", **fields} for n in range(start, start + count)]


def fill(server):
    """Two rebuilt collections, an emptied one, and keys. Returns the keys' secrets."""
    with server.client("notes") as client:
        settings = {"auto_reindex": False, "synonyms": [["petrol", "gasoline"]], "rank": 4, "searchable": {"text": 2}}
        ok(client.patch("/settings", json=settings))
        add(client, [*notes(20, team="a"), *notes(20, 20, team="b"), {"text": "no id"}, {"text": "no id"}])
        ok(client.post("/documents", content=AWKWARD, headers=JSON))
        reindex(client)
    with server.client("shop") as client:
        ok(client.patch("/settings", json={"auto_reindex": False, "id_field": "sku", "language": "german"}))
        table = "sku;name;zip;price;sold\nA1;Grüne Lampen;00123;1,50;25.03.2024\nB2;Roter Tisch;10115;20;01.12.2023\n"
        ok(client.post("/documents", content=table.encode(), headers={"Content-Type": "text/csv"}))
        reindex(client)
    with server.client("emptied") as client:
        ok(client.patch("/settings", json={"auto_reindex": False}))
        add(client, notes(1))
        ok(client.delete("/documents/n0"))
    keys = {
        "confined": {"role": "search", "collections": ["notes"], "filter": "team = a"},
        "writer": {"role": "write", "expires_at": "2200-01-01T00:00:00Z"},
        "revoked": {"role": "admin"},
    }
    with server.client() as root:
        made = {name: root.post("/admin/keys", json=key).raise_for_status().json() for name, key in keys.items()}
        ok(root.delete(f"/admin/keys/{made['revoked']['id']}"))
    return {name: key["key"] for name, key in made.items()}


def write_after_the_rebuild(server):
    """With no worker: a large write, which gets a file, a patch, a delete, a cancelled job and a queued one."""
    with server.client("notes") as client, server.client() as root:
        ok(client.post("/documents", content="\n".join(f'{{"id": {n}}}' for n in range(500)), headers=NDJSON))
        ok(client.patch("/documents", json=[{"id": "n1", "text": "walrus"}]))
        ok(client.delete("/documents/n2"))
        root.delete(f"/admin/jobs/{client.post('/admin/reindex').json()['id']}").raise_for_status()
        client.post("/admin/reindex").raise_for_status()


def write(archive, database_url=None):
    with tempfile.TemporaryDirectory() as name:
        folder, variables = Path(name), {"CLSI_ADMIN_KEY": ADMIN_KEY, "CLSI_DATABASE_URL": database_url}
        with Server(folder / "data", **variables) as server:
            secrets = fill(server)
        with Server(folder / "data", "--no-worker", **variables) as server, server.client() as root:
            write_after_the_rebuild(server)
            jobs = ok(root.get("/admin/jobs"))["jobs"]
            answers = {"secrets": secrets, "jobs": jobs, "stored": stored(server), "searches": searches(server)}
        (folder / "answers.json").write_text(json.dumps(answers, indent=1))
        subprocess.run([CLSI, "backup", folder / "backup.ndjson.gz"], env=server.environment, check=True)
        if database_url:
            dump = ["pg_dump", "--inserts", "--no-owner", "--file", folder / "postgres.sql", database_url]
            subprocess.run(dump, check=True)
        shutil.make_archive(str(archive), "xztar", folder)


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve()
    write(target / "sqlite")
    with Postgres() as postgres:
        write(target / "postgres", postgres.create_database())
