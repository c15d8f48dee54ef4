"""A database that cannot be used gets one line that says why, from every command that opens it."""

import os
import subprocess
import uuid
from contextlib import closing

import psycopg
import pytest

from clsi_server.config import Config, read_config
from clsi_server.errors import Misconfigured
from clsi_server.service import Service, migrate
from clsi_server.service.storage import Storage
from clsi_server.store import collections, documents
from clsi_server.store.database import Database
from tests.servers import CLSI, environment, free_port


def clsi(folder, url, *arguments):
    variables = environment(CLSI_DATA_DIR=folder, CLSI_DATABASE_URL=url)
    return subprocess.run([CLSI, *arguments], env=variables, cwd=folder, capture_output=True, text=True, timeout=300)


def refusal(folder, url, *arguments):
    done = clsi(folder, url, *arguments)
    assert done.returncode == 1
    assert len(done.stderr.splitlines()) == 1, done.stderr
    assert "hunter2" not in done.stderr
    return done.stderr


def as_new_role(url, *grants):
    role = f"role_{uuid.uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE ROLE {role} LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
        for grant in grants:
            connection.execute(f"GRANT {grant} TO {role}")
    return url.replace("//clsi@", f"//{role}:hunter2@")


def store_id(config, document_id):
    migrate(config)
    with closing(Storage(config)) as storage, storage.database.writing() as connection:
        collection = collections.lock(connection, "default")
        documents.put(connection, collection, documents.next_write(collection, 1), [document_id], [b"{}"])


def test_a_role_that_may_not_create_tables_is_told_what_to_grant(tmp_path, postgres):
    message = refusal(tmp_path, as_new_role(postgres.create_database()), "migrate")

    assert "permission denied for schema public" in message
    assert "GRANT CREATE ON SCHEMA" in message


def test_a_role_that_may_not_read_the_tables_is_told_which(tmp_path, postgres):
    url = postgres.create_database()
    migrate(Config(data_dir=tmp_path, database_url=url))

    with pytest.raises(Misconfigured, match="permission denied for table clsi_schema"):
        Service(Config(data_dir=tmp_path, database_url=as_new_role(url)))
    assert "denied for table keys" in refusal(tmp_path, as_new_role(url, "SELECT ON clsi_schema"), "backup", "file")


def test_another_programs_table_is_named_and_left_as_it_is(tmp_path, database_url):
    with closing(Database(database_url, tmp_path)) as database:
        with database.writing() as connection:
            connection.exec_driver_sql("CREATE TABLE jobs AS SELECT 'plumber' AS title")

        assert "already has a table named jobs" in refusal(tmp_path, database_url, "migrate")
        with database.reading() as connection:
            assert connection.exec_driver_sql("SELECT title FROM jobs").scalar() == "plumber"


@pytest.mark.parametrize("start", [migrate, Service])
@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("{postgres}?schema=public", 'option "schema"'),
        ("{postgres}?connect_timeout=soon", "connect_timeout"),
        ("{postgres}?port=first", "port"),
        ("postgresql://me:hunter2@127.0.0.1:first,127.0.0.1:second/db", "port"),
        ("sqlite:///{folder}/clsi.db?timeout=soon", "soon"),
    ],
)
def test_a_bad_option_in_the_url_is_named(tmp_path, postgres, start, url, cause):
    url = url.format(postgres=postgres.create_database().replace("clsi@", "clsi:hunter2@"), folder=tmp_path)

    with pytest.raises(Misconfigured, match=f"CLSI_DATABASE_URL.*{cause}") as refused:
        start(Config(data_dir=tmp_path, database_url=url))
    assert "hunter2" not in refused.value.message


@pytest.mark.parametrize("password", ["", ":a,b/c"])
def test_of_several_hosts_the_one_that_answers_is_used(tmp_path, postgres, password):
    url = postgres.create_database().replace("@", f"{password}@127.0.0.1:{free_port()},")
    config = Config(data_dir=tmp_path, database_url=url)
    migrate(config)

    with Service(config) as service:
        assert service.catch_up("default").snapshot.documents == 0


def test_of_several_hosts_one_that_cannot_write_is_passed_over(tmp_path, postgres):
    url = postgres.create_database()
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"ALTER DATABASE {connection.info.dbname} SET default_transaction_read_only = on")
    url = url.replace("@", f"@127.0.0.1:{postgres.port},")

    with pytest.raises(Misconfigured, match="session is read-only"):
        migrate(Config(data_dir=tmp_path, database_url=url))


def test_the_limit_on_ids_goes_as_high_as_the_database_can_index(tmp_path, postgres, monkeypatch):
    monkeypatch.setenv("CLSI_DATA_DIR", str(tmp_path))
    monkeypatch.setenv("CLSI_LIMITS_ID_BYTES", "2689")
    assert read_config().limits.id_bytes == 2689

    monkeypatch.setenv("CLSI_DATABASE_URL", postgres.create_database())
    with pytest.raises(Misconfigured, match="CLSI_LIMITS_ID_BYTES may be at most 2,688"):
        read_config()

    monkeypatch.setenv("CLSI_LIMITS_ID_BYTES", "2688")
    store_id(read_config(), os.urandom(1344).hex())  # random, so that Postgres cannot compress it


def test_a_backup_with_an_id_too_long_for_postgres_is_not_taken_for_an_outage(tmp_path, postgres):
    store_id(Config(data_dir=tmp_path), os.urandom(1345).hex())
    assert clsi(tmp_path, None, "backup", "file").returncode == 0

    assert "index row size" in refusal(tmp_path, postgres.create_database(), "restore", "file")
