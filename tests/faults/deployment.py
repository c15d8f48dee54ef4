"""Two services with their workers, a database and an object store, as real processes on a disk that can be filled."""

import json
import shutil
from contextlib import ExitStack, closing, suppress

import httpx
import psycopg

from clsi_server.store.database import Database
from tests.calls import add, exported, ok
from tests.disks import small_disk
from tests.faults.model import Group, check_all
from tests.faults.traffic import COLLECTION, Traffic
from tests.servers import Postgres, Server, eventually

LEASE_SECONDS = 1.5
RECOVERY_SECONDS = 90


class Deployment(ExitStack):
    """On SQLite the services share a data folder. On Postgres each has its own, as on two machines."""

    def __init__(self, kind, store, seed):
        super().__init__()
        self.kind, self.store, self._seed = kind, store, seed

    def __enter__(self):
        with ExitStack() as started:
            self.disk = started.enter_context(small_disk(256))
            self.postgres = started.enter_context(Postgres()) if self.kind == "postgres" else None
            self.database_url = self._create_database()
            self.index_url = f"{self.store.url}-{self.disk.name}"
            variables = {"CLSI_DATABASE_URL": self.database_url, "CLSI_INDEX_URL": self.index_url}
            variables |= {"CLSI_LEASE_SECONDS": LEASE_SECONDS, **self.store.variables}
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
            self.traffic = Traffic(self.servers, self._seed)
            self._probe = Group("probe", 400)
            with self.servers[0].client(COLLECTION) as client:
                ok(client.patch("/settings", json={"rank": 8, "language": "english"}))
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
        return sorted(path for kind in ("generation", "segment") for path in self.disk.glob(f"*/index/*/*.{kind}"))

    def check_recovery(self):
        """With no help, writes are taken, a new basis serves everywhere, and all agree with the model."""
        version = next(self.traffic.versions)
        self._probe.sending(version)
        with self.servers[0].client(COLLECTION) as client:
            revision = add(client, self._probe.documents(version))["revision"]
        self._probe.acknowledged(revision, self.servers[0])

        stored = self._stored()
        check_all([*self.traffic.groups, self._probe], stored)
        for server in self.servers:
            with server.client(COLLECTION) as client, server.client() as root:

                def rebuilt(client=client):
                    stats = ok(client.get("/stats"))
                    return stats["revision"] == revision and stats["rank"] and not stats["pending"]

                eventually(rebuilt, RECOVERY_SECONDS)
                ok(root.get("/ready"))
            # A new connection may reach another process.
            for _ in range(3):
                with server.client(COLLECTION) as client:
                    ok(client.get("/search", params={"min_revision": revision}))
                    assert exported(client) == stored

    def wait_for_answers(self):
        def answer(server):
            with server.client(timeout=2) as client, suppress(httpx.TransportError):
                return client.get("/collections").is_success

        eventually(lambda: all(map(answer, self.servers)), RECOVERY_SECONDS)

    def _stored(self):
        with closing(Database(self.database_url, self.disk)) as database, database.reading() as connection:
            bodies = connection.exec_driver_sql("SELECT body FROM documents WHERE body IS NOT NULL ORDER BY id")
            return [json.loads(body) for body in bodies.scalars()]
