"""A process that knows, or must suspect, that it is behind the database answers 503 and never from the past."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
import pytest
import sqlalchemy as sa

from clsi_server.errors import Unavailable
from clsi_server.service import keys, writes
from tests.calls import add, ok, refused
from tests.hosts import notes
from tests.servers import eventually


class Role:
    """A second way into a database, which can be shut while the first stays open."""

    def __init__(self, owner_url):
        self._owner_url, self._name = owner_url, f"role_{uuid.uuid4().hex}"
        self.url = owner_url.replace("//clsi@", f"//{self._name}@")
        self._run(f"CREATE ROLE {self._name} LOGIN IN ROLE clsi")

    def alter(self, options):
        self._run(f"ALTER ROLE {self._name} {options}")

    def connections(self):
        return self._run(f"SELECT pid FROM pg_stat_activity WHERE usename = '{self._name}'")

    @contextmanager
    def shut_out(self, options):
        self.alter(options)
        self._run(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = '{self._name}'")
        yield
        self.alter("LOGIN CONNECTION LIMIT -1")

    def _run(self, statement):
        with psycopg.connect(self._owner_url, autocommit=True) as connection:
            return connection.execute(statement).rowcount


@pytest.fixture
def owner_url(postgres):
    return postgres.create_database()


@pytest.fixture
def role(owner_url):
    return Role(owner_url)


def refusal(call):
    try:
        call()
    except Unavailable as error:
        return error.code
    return None


def test_with_few_connections_every_client_reads_its_own_writes(start_server, role):
    role.alter("CONNECTION LIMIT 6")
    server = start_server(processes=2, CLSI_DATABASE_URL=role.url)

    def put_get_delete_get(number):
        with server.client() as client:
            client.headers["Connection"] = "close"  # so that requests reach both processes
            for turn in range(5):
                id = f"{number}-{turn}"
                add(client, [{"id": id}])
                ok(client.get(f"/documents/{id}"))
                ok(client.delete(f"/documents/{id}"))
                refused(client.get(f"/documents/{id}"), 404)

    with ThreadPoolExecutor(12) as threads:
        list(threads.map(put_get_delete_get, range(12)))

    eventually(lambda: role.connections() <= 3)  # each idle process keeps one
    assert server.events("database down") == []


def test_in_an_outage_what_this_host_has_changed_since_gets_a_503(open_host, owner_url, role):
    writer, reader = open_host(database_url=owner_url), open_host(database_url=role.url)
    for name in ("c", "untouched"):
        writer.add(notes(2), name=name)
        assert reader.found(name=name) == ["n0", "n1"]
    key = keys.create(writer, "search")
    reader.keyring.find(key.key)

    with role.shut_out("NOLOGIN"):
        writes.delete(writer, "c", "n0")
        keys.revoke(writer, key.id)

        assert [refusal(reader.found) for _ in range(2)] == ["database_unavailable"] * 2
        assert refusal(lambda: reader.keyring.find(key.key)) == "database_unavailable"
        assert reader.found(name="untouched") == ["n0", "n1"]

    assert reader.found() == ["n1"]


def test_a_replica_that_gets_no_connection_trusts_neither_its_snapshots_nor_its_keys(
    open_host, owner_url, role, monkeypatch
):
    monkeypatch.setattr("clsi_server.store.database._CROWDED_SECONDS", 0.1, raising=False)
    writer, replica = open_host("here", database_url=owner_url), open_host("there", database_url=role.url)
    writer.add(notes(2))
    key = keys.create(writer, "search")
    assert (replica.found(), replica.keyring.find(key.key).id) == (["n0", "n1"], key.id)

    with role.shut_out("CONNECTION LIMIT 0"):
        writes.delete(writer, "c", "n0")
        keys.revoke(writer, key.id)

        assert eventually(lambda: refusal(replica.found), 5) == "database_busy"
        assert refusal(lambda: replica.keyring.find(key.key)) == "database_busy"

    assert replica.found() == ["n1"]


def test_a_replica_that_has_seen_a_revision_but_cannot_read_its_rows_answers_503(open_host, tmp_path):
    writer, replica = open_host("here"), open_host("there")
    writer.add(notes(2))
    assert replica.found() == ["n0", "n1"]

    with writer.database.writing() as connection:
        connection.execute(sa.text("UPDATE collections SET revision = 2, token = 'later' WHERE name = 'c'"))
        connection.execute(sa.text("ALTER TABLE documents RENAME TO out_of_reach"))

    assert eventually(lambda: refusal(replica.found), 5) == "database_unavailable"
