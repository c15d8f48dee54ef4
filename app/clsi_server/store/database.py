"""The database's address, connections and transactions, and all that differs in them between SQLite and Postgres."""

import re
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path

import filelock
import sqlalchemy as sa

from clsi_server.errors import Misconfigured, OutOfMemory, Unavailable

_LOCK_SECONDS = 30
# At most, for each process. Eight API processes and a worker then fit in Postgres's default of 100.
POSTGRES_CONNECTIONS = 10
_CROWDED_SECONDS, _URGENT_SECONDS = 10, 0.3  # how long to wait for a server that has no connection free
_TRIM_SECONDS = 3
# Of Postgres and PgBouncer. libpq gives no SQLSTATE for a connection that was refused.
_SERVER_FULL = re.compile("too many (clients|connections)|connection slots are reserved|no more connections allowed")
_WRITERS_LOCK = 0x434C5349

_SQLITE_PRAGMAS = "PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 67108864; PRAGMA temp_store = MEMORY"
# The last limit frees the rows of a process that was paused, or cut off, in the middle of a write.
_POSTGRES_WRITE = (
    "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = on;"
    f"SET LOCAL lock_timeout = '{_LOCK_SECONDS}s'; SET LOCAL idle_in_transaction_session_timeout = '120s'"
)
_POSTGRES_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
_POSTGRES_DEFAULTS = {"connect_timeout": "3", "tcp_user_timeout": "10000", "keepalives_idle": "5"}

_FORMS = "Write postgresql://user:password@host/database or sqlite:///path/to/file.db."
# libpq's `user:password@one:5432,two:5433/database`. SQLAlchemy reads several hosts only from the options.
_SEVERAL_HOSTS = re.compile(r"(postgres[\w+]*://(?:[^:/]*(?::[^@]*)?@)?+)([^/?]*,[^/?]*)(.*)")


class Database:
    """A pool of connections. Whatever keeps a transaction from running or committing raises `Unavailable`."""

    def __init__(self, url: str | None, data_dir: Path) -> None:
        own_file = sa.URL.create("sqlite", database=str(data_dir / "clsi.db"))
        address = parse_address(url, _POSTGRES_DEFAULTS) if url else own_file
        self.label = address.set(query={}).render_as_string(hide_password=True)
        self._sqlite = address.drivername == "sqlite"
        self._engine = _sqlite_engine(address) if self._sqlite else _postgres_engine(address)
        # Writers that wait for one another must leave connections for readers.
        self._writers = threading.Semaphore(1 if self._sqlite else POSTGRES_CONNECTIONS // 2)
        self._connections = None if self._sqlite else threading.Semaphore(POSTGRES_CONNECTIONS - 1)
        self._trim_at = 0.0
        self._file_lock = filelock.FileLock(f"{address.database}.lock", thread_local=False) if self._sqlite else None

    def keeps_data_in(self, path: Path) -> bool:
        """Whether this is SQLite's file, or its log."""
        own = Path(self._engine.url.database or "").resolve()
        return self._sqlite and path.resolve() in (own, Path(f"{own}-wal"), Path(f"{own}-shm"))

    def reading(self, *, urgent: bool = False) -> AbstractContextManager[sa.Connection]:
        """A transaction that sees the database at one moment.

        One thread of a process may be `urgent`. It waits for no other's connection, and only briefly for the server.
        """
        return self._transaction("BEGIN" if self._sqlite else _POSTGRES_READ, nullcontext(), urgent=urgent)

    def writing(self, *, alone: bool = False) -> AbstractContextManager[sa.Connection]:
        """A transaction that is committed and flushed when the block ends, and undone if it raises.

        With `alone`, no other writing transaction runs meanwhile. On SQLite none ever does.
        """
        if self._sqlite:
            return self._transaction("BEGIN IMMEDIATE", self._write_lock())
        lock = "pg_advisory_xact_lock" if alone else "pg_advisory_xact_lock_shared"
        return self._transaction(f"{_POSTGRES_WRITE}; SELECT {lock}({_WRITERS_LOCK})", self._write_lock())

    def prepare(self) -> None:
        """Set what SQLite keeps in the file itself. Pages of 8 kB halve the time that an upload takes to store."""
        if self._sqlite:
            with self._transaction("PRAGMA page_size = 8192", self._write_lock()) as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL").all()

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _transaction(
        self, begin: str, lock: AbstractContextManager[None], *, urgent: bool = False
    ) -> Iterator[sa.Connection]:
        driver = self._engine.dialect.loaded_dbapi
        try:
            with (
                lock,
                _acquired(None if urgent else self._connections),
                self._connect(_URGENT_SECONDS if urgent else _CROWDED_SECONDS) as connection,
                connection.begin(),
            ):
                connection.exec_driver_sql(begin)
                yield connection
        except (sa.exc.DBAPIError, driver.Error) as error:
            cause = getattr(error, "orig", error)
            if isinstance(cause, driver.IntegrityError | driver.ProgrammingError | driver.DataError):
                raise
            raise _outage(cause) from cause

    def _connect(self, seconds: float) -> sa.Connection:
        """Where the server has no room for a new connection, wait for that, or for one of our own to be returned."""
        deadline, pause = time.monotonic() + seconds, 0.005
        while True:
            try:
                connection = self._engine.connect()
                break
            except sa.exc.OperationalError as error:
                if not _SERVER_FULL.search(str(error.orig)) or time.monotonic() > deadline:
                    raise
            time.sleep(pause)
            pause = min(2 * pause, 0.1)
        if not self._sqlite and time.monotonic() > self._trim_at:
            # Close those that are idle: other processes may be waiting for a connection.
            self._trim_at = time.monotonic() + _TRIM_SECONDS
            self._engine.pool.dispose()
        return connection

    @contextmanager
    def _write_lock(self) -> Iterator[None]:
        """Wait for a turn to write.

        SQLite's own lock would do, but its waiters sleep for ever longer, and builds up to 3.51.2 can damage the file
        when one process checkpoints as another writes. Checkpoints happen in a commit, and so under our lock.
        """
        with _acquired(self._writers), ExitStack() as held:
            try:
                if self._file_lock:
                    held.enter_context(self._file_lock.acquire(_LOCK_SECONDS, poll_interval=0.001))
            except filelock.Timeout as error:
                raise _busy() from error
            except OSError as error:
                raise Unavailable("database_unavailable", f"SQLite cannot be locked: {error.strerror}.") from error
            yield


@contextmanager
def _acquired(semaphore: threading.Semaphore | None) -> Iterator[None]:
    with ExitStack() as held:
        if semaphore:
            if not semaphore.acquire(timeout=_LOCK_SECONDS):
                raise _busy()
            held.callback(semaphore.release)
        yield


def is_postgres(connection: sa.Connection) -> bool:
    return connection.dialect.name == "postgresql"


def could_be_id(text: str) -> bool:
    """Of a job or a key. Postgres would fail on a NUL."""
    return text.isascii() and text.isalnum()


def _sqlite_engine(address: sa.URL) -> sa.Engine:
    arguments = {"isolation_level": None, "timeout": _LOCK_SECONDS}
    engine = sa.create_engine(
        address, connect_args=arguments, max_overflow=-1, pool_use_lifo=True, hide_parameters=True
    )
    sa.event.listen(engine, "connect", lambda connection, _: connection.executescript(_SQLITE_PRAGMAS))
    return engine


def _postgres_engine(address: sa.URL) -> sa.Engine:
    # We send BEGIN ourselves. Nothing outlives a transaction, prepared statements included, so PgBouncer works.
    arguments = {"autocommit": True, "prepare_threshold": None, "client_encoding": "utf8"}
    return sa.create_engine(
        address,
        connect_args=arguments,
        pool_size=POSTGRES_CONNECTIONS,
        max_overflow=-1,  # `Database` keeps the count.
        pool_pre_ping=True,
        hide_parameters=True,
    )


def _busy() -> Unavailable:
    return Unavailable("database_busy", f"The database stayed busy for {_LOCK_SECONDS} seconds. Try again.")


def _outage(cause: BaseException) -> Unavailable:
    """The driver's message can name hosts and users, so it stays in the error's cause, which callers do not see."""
    state = getattr(cause, "sqlstate", None)
    if getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL or state == "53100":
        return Unavailable("disk_full", "The database's disk is full. Free some space, then try again.")
    if state == "55P03":
        return _busy()
    if state is None and _SERVER_FULL.search(str(cause)):
        return Unavailable(
            "database_busy", "The database has no connection free. Try again, or raise its limit on connections."
        )
    if state is None and re.search("out of memory|cannot allocate memory", str(cause), re.IGNORECASE):
        return OutOfMemory()  # in the driver: the server's own shortage has a SQLSTATE
    if isinstance(cause, sqlite3.Error):
        return Unavailable("database_unavailable", f"The database failed: {cause}. Is its disk full or faulty?")
    return Unavailable("database_unavailable", "The database cannot be reached or refuses to work. Try again soon.")


def parse_address(url: str, postgres_defaults: dict[str, str]) -> sa.URL:
    """The URL with our driver, and the options that it leaves out."""
    address = _with_driver(_split(url), postgres_defaults)
    try:
        address.get_dialect()().create_connect_args(address)
    except (sa.exc.ArgumentError, TypeError, ValueError) as error:
        raise Misconfigured("invalid_database_url", f"CLSI_DATABASE_URL has a bad option: {error}.") from None
    return address


def _split(url: str) -> sa.URL:
    several = _SEVERAL_HOSTS.fullmatch(url)
    try:
        address = sa.make_url(several[1] + several[3] if several else url)
        servers = [sa.make_url(f"postgresql://{each}") for each in several[2].split(",")] if several else []
    except (sa.exc.ArgumentError, ValueError):
        message = f"CLSI_DATABASE_URL is not a URL, or has a port that is no number. {_FORMS}"
        raise Misconfigured("invalid_database_url", message) from None
    if not servers:
        return address
    hosts = ",".join(server.host or "" for server in servers)
    ports = ",".join(str(server.port or "") for server in servers)
    # Left to itself, libpq takes the first host that answers, though it be a standby that lags and cannot write.
    options = {"host": hosts, "port": ports, "target_session_attrs": "read-write"}
    return address.set(host=hosts, query={**options, **address.query})


def _with_driver(address: sa.URL, postgres_defaults: dict[str, str]) -> sa.URL:
    backend = address.get_backend_name()
    if backend in ("postgres", "postgresql"):
        return address.set(drivername="postgresql+psycopg", query={**postgres_defaults, **address.query})
    if backend == "sqlite" and address.database not in (None, "", ":memory:"):
        return address.set(drivername="sqlite")
    raise Misconfigured("invalid_database_url", f"CLSI_DATABASE_URL names neither Postgres nor a SQLite file. {_FORMS}")
