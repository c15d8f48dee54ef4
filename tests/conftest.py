"""Servers and databases that the tests share. Each starts when a test first asks for it."""

import os
import uuid
from contextlib import ExitStack, contextmanager

import pytest

from tests.servers import ADMIN_KEY, Postgres, Server
from tests.shared_data import NO_DATA


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    skipped = reporter.stats.get("skipped", []) if reporter else []
    # The public data sets are not in the repository, so CI may lack them.
    if os.environ.get("CI") and any(NO_DATA not in str(report.longrepr) for report in skipped):
        reporter.write_line("\nCI allows no skipped test, except for lack of a data set.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def postgres():
    """A shared cluster. A test that stops Postgres makes its own."""
    with Postgres() as cluster:
        yield cluster


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request, tmp_path):
    """A new, empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'clsi.db'}"
    return request.getfixturevalue("postgres").create_database()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Two API processes and a worker on SQLite, with no key."""
    with Server(tmp_path_factory.mktemp("server"), processes=2) as running:
        yield running


@pytest.fixture(scope="session")
def postgres_server(tmp_path_factory, postgres):
    """The same on Postgres."""
    with Server(
        tmp_path_factory.mktemp("server"), processes=2, CLSI_DATABASE_URL=postgres.create_database()
    ) as running:
        yield running


@pytest.fixture(scope="session")
def keyed_server(tmp_path_factory):
    """The same on SQLite, with an admin key."""
    with Server(tmp_path_factory.mktemp("server"), processes=2, CLSI_ADMIN_KEY=ADMIN_KEY) as running:
        yield running


@pytest.fixture(params=["server", "postgres_server"], ids=["sqlite", "postgres"])
def each_server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def collection():
    """A name that no other test uses."""
    return f"test-{uuid.uuid4().hex[:12]}"


@contextmanager
def _bound(server, collection):
    with server.client(collection) as client:
        client.patch("/settings", json={}).raise_for_status()
        yield client
    with server.client() as root:
        root.delete(f"/collections/{collection}")


@pytest.fixture
def client(server, collection):
    """A client whose paths, such as `/search`, act on a new, empty collection."""
    with _bound(server, collection) as bound:
        yield bound


@pytest.fixture
def each_client(each_server, collection):
    """`client`, once on each kind of database."""
    with _bound(each_server, collection) as bound:
        yield bound


@pytest.fixture
def keyed_client(keyed_server, collection):
    """`client` on the keyed server, as its admin."""
    with _bound(keyed_server, collection) as bound:
        yield bound


@pytest.fixture
def root(server):
    """A client for the routes outside any collection, such as `/admin/jobs`."""
    with server.client() as unbound:
        yield unbound


@pytest.fixture
def start_server(tmp_path):
    """Starts a server of the test's own, by default on `tmp_path / "data"`. Takes the arguments of `Server`."""
    with ExitStack() as running:

        def start(*arguments, data_dir=tmp_path / "data", **options):
            return running.enter_context(Server(data_dir, *arguments, **options))

        yield start


@pytest.fixture(params=["small", "ready", "compressed"])
def stored_as(request, monkeypatch):
    """Fields of a few rows are stored as larger ones would be, in the test's own process."""
    if request.param != "small":
        monkeypatch.setattr("clsi_server.index.columns._LARGE", 20)
        monkeypatch.setattr("clsi_server.index.columns._is_costly", lambda _: request.param == "compressed")
