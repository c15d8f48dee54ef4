"""Two services with their workers, a database and an object store, as real processes on a disk that can be filled."""

import shutil
from contextlib import ExitStack, closing, suppress

import httpx
import msgspec
import psycopg

from clsi_server.store.database import Database
from tests.calls import ok
from tests.disks import small_disk
from tests.faults.logs import Log
from tests.faults.model import Group, check_all
from tests.faults.traffic import COLLECTION, Traffic
from tests.servers import Postgres, Server, eventually

LEASE_SECONDS = 1.5
RECOVERY_SECONDS = 90
SEGMENT_BYTES = 100_000  # so that the collection has several segments
INDEX_FILES = (".generation", ".model", ".batch", ".postings", ".vectors", ".segment")

# A new basis is due once a tenth of the documents have changed. The untouched ones leave room for merges before that,
# and the probe is over a tenth of all the groups together.
_UNTOUCHED, _PROBE = 2000, 450


class Deployment(ExitStack):
    """On SQLite the services share a data folder. On Postgres each has its own, as on two machines."""

    def __init__(self, kind, store, seed):
        super().__init__()
        self.kind, self.store, self._seed = kind, store, seed

    def __enter__(self):
        with ExitStack() as started:
            self.disk = started.enter_context(small_disk(1024))
            self.postgres = started.enter_context(Postgres()) if self.kind == "postgres" else None
            self.database_url = self._create_database()
            self.index_url = f"{self.store.url}-{self.disk.name}"
            variables = {"CLSI_DATABASE_URL": self.database_url, "CLSI_INDEX_URL": self.index_url}
            variables |= {"CLSI_LEASE_SECONDS": LEASE_SECONDS, "CLSI_SEGMENT_BYTES": SEGMENT_BYTES}
            variables |= self.store.variables
            folders = ["one", "two" if self.postgres else "one"]
            self.servers = [
                Server(self.disk / folder, processes=count, **variables)
                for folder, count in zip(folders, (2, 1), strict=True)
            ]
            # Together, on an empty database.
            for server in self.servers:
                started.callback(server.launch().stop)
            for server in self.servers:
                server.wait_until_ready()
            self.logs = list(map(Log, self.servers))
            self._probe, untouched = Group("probe", _PROBE), Group("untouched", _UNTOUCHED)
            self.traffic = Traffic(self.servers, self._seed, untouched)
            with self.servers[0].client(COLLECTION) as client:
                ok(client.patch("/settings", json={"rank": 8, "language": "english"}))
            self.traffic.put(untouched)
            self.check_recovery()
            self.push(started.pop_all())
        return self

    def _create_database(self):
        if not self.postgres:
            return f"sqlite:///{self.disk / 'clsi.db'}"
        # Only its tables go on the small disk: with no room for its log, Postgres itself would stop.
        tables, cluster = self.disk / "tables", self.postgres.create_database().rpartition("/")[0]
        tables.mkdir()
        shutil.chown(tables, self.postgres.folder.owner())
        with psycopg.connect(f"{cluster}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE TABLESPACE small LOCATION '{tables}'")
            connection.execute("CREATE DATABASE clsi TABLESPACE small")
        return f"{cluster}/clsi"

    def index_files(self):
        return sorted(path for path in self.disk.glob("*/index/*/*") if path.suffix in INDEX_FILES)

    def check_recovery(self):
        """With no help, writes are taken, a new basis serves everywhere, and all agree with the model."""
        revision = self.traffic.put(self._probe)
        stored, checked = self._stored(), None
        check_all([*self.traffic.groups, self._probe], stored)
        for server in self.servers:
            with server.client(COLLECTION) as client, server.client() as root:

                def rebuilt(client=client):
                    stats = ok(client.get("/stats"))
                    return stats["revision"] == revision and stats["rank"] and not stats["pending"]

                eventually(rebuilt, RECOVERY_SECONDS, every=0.05)
                ok(root.get("/ready"))
            # A new connection may reach another process.
            for _ in range(3):
                with server.client(COLLECTION) as client:
                    ok(client.get("/search", params={"min_revision": revision}))
                    export = client.get("/export")
                assert export.status_code == 200, export.text
                if export.content != checked:  # the same bytes need no second parsing
                    assert list(map(msgspec.json.decode, export.content.splitlines())) == stored
                    checked = export.content

    def wait_for_answers(self):
        def answer(server):
            with server.client(timeout=2) as client, suppress(httpx.TransportError):
                return client.get("/collections").is_success

        eventually(lambda: all(map(answer, self.servers)), RECOVERY_SECONDS)

    def _stored(self):
        with closing(Database(self.database_url, self.disk)) as database, database.reading() as connection:
            bodies = connection.exec_driver_sql("SELECT body FROM documents WHERE body IS NOT NULL ORDER BY id")
            return list(map(msgspec.json.decode, bodies.scalars().all()))
