from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from clsi_server.config import Config, read_config
from clsi_server.errors import Misconfigured
from clsi_server.service import Service, collections, migrate
from clsi_server.store import schema, tables
from clsi_server.store.database import Database
from tests.servers import free_port


@pytest.fixture
def config(tmp_path, database_url):
    return Config(data_dir=tmp_path, database_url=database_url)


@pytest.fixture
def database(config):
    with closing(Database(config.database_url, config.data_dir)) as opened:
        yield opened


def test_the_migrations_make_the_tables_that_the_code_uses(database):
    schema.upgrade(database)

    with database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": schema.VERSION_TABLE})
        assert compare_metadata(context, tables.metadata) == []
    assert ScriptDirectory(str(schema.MIGRATIONS)).get_current_head() == schema.VERSION


def test_of_many_migrations_at_once_one_does_the_work(config):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(migrate, [config] * 4))

    with Service(config) as service:
        assert [collection.name for collection in collections.listing(service)] == ["default"]


@pytest.mark.parametrize("start", [migrate, Service])
def test_a_database_from_a_newer_release_is_refused_with_both_versions(config, database, start):
    migrate(config)
    with database.writing() as connection:
        connection.exec_driver_sql(f"UPDATE {schema.VERSION_TABLE} SET version_num = '0999'")

    with pytest.raises(Misconfigured, match=f"version 0999, from a newer release.*up to {schema.VERSION}"):
        start(config)


def test_a_database_with_no_tables_asks_for_a_migration(config):
    with pytest.raises(Misconfigured, match="Run `clsi migrate`"):
        Service(config)


def test_a_commit_is_flushed(database):
    schema.upgrade(database)
    with database.writing() as connection:
        if connection.dialect.name == "sqlite":
            assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2
            assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"
        else:
            assert connection.exec_driver_sql("SHOW synchronous_commit").scalar() == "on"


@pytest.mark.parametrize("scheme", ["postgres", "postgresql+psycopg2"])
def test_any_spelling_of_postgres_reaches_it(tmp_path, postgres, scheme):
    config = Config(data_dir=tmp_path, database_url=postgres.create_database().replace("postgresql", scheme))
    migrate(config)

    with Service(config) as service:
        assert service.catch_up("default").snapshot.documents == 0


@pytest.mark.parametrize(
    "url",
    [
        "hunter2",
        "mysql://me:hunter2@127.0.0.1/db",
        "sqlite://",
        "postgresql://me:hunter2@127.0.0.1:{port}/db",
        "sqlite:///{junk}",
    ],
)
def test_a_database_that_cannot_work_is_named_without_its_password(tmp_path, url):
    (tmp_path / "junk").write_text("not a database" * 100)

    with pytest.raises(Misconfigured, match="CLSI_DATABASE_URL") as refusal:
        migrate(Config(data_dir=tmp_path, database_url=url.format(port=free_port(), junk=tmp_path / "junk")))
    assert "hunter2" not in refusal.value.message


def test_an_index_url_of_no_known_kind_is_refused_at_the_start(tmp_path):
    with pytest.raises(Misconfigured, match="CLSI_INDEX_URL"):
        migrate(Config(data_dir=tmp_path, index_url="s4://bucket"))


def test_limits_come_from_the_environment_and_a_misspelt_or_senseless_one_is_named(monkeypatch):
    monkeypatch.setenv("CLSI_LIMITS_BODY_BYTES", "1000")
    monkeypatch.setenv("CLSI_ADMIN_KEY", "")
    assert (read_config().limits.body_bytes, read_config().admin_key) == (1000, None)

    for name, value in (("CLSI_LIMITS_NESTING", "0"), ("CLSI_LIMITS_NESTING", "deep"), ("CLSI_LIMITS_NESTNG", "5")):
        with monkeypatch.context() as patch, pytest.raises(Misconfigured, match=f"(?i){name[12:]}"):
            patch.setenv(name, value)
            read_config()
