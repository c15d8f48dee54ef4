"""Everything that a process shares with the others: the database, the signals and the index files."""

import resource
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress

from sqlalchemy import Connection

from clsi_server.config import Config
from clsi_server.embedding.embedder import Embedder
from clsi_server.errors import Misconfigured, Unavailable
from clsi_server.service import names
from clsi_server.service.files.generations import Generations
from clsi_server.service.files.segments import Segments
from clsi_server.service.signals import Signals, slot_of
from clsi_server.store import collections, schema
from clsi_server.store.database import Database

_OPEN_FILES = 16_384


class Storage:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.generations = Generations(config.index_dir, config.index_url)
        self.segments = Segments(config.index_dir)
        self.database = Database(config.database_url, config.data_dir)
        self.embedder = Embedder(config) if config.embedder else None
        try:
            config.data_dir.mkdir(parents=True, exist_ok=True)
            self.signals = Signals(config.data_dir / "clsi.signals")
        except OSError as error:
            raise Misconfigured(
                "invalid_data_dir",
                f"The data folder {config.data_dir} cannot be written: {error.strerror}. Set CLSI_DATA_DIR to another.",
            ) from error
        _allow_open_files()

    def changing(self, *collection_names: str, alone: bool = False) -> AbstractContextManager[Connection]:
        """A transaction that changes these collections."""
        return self.signalling(*(slot_of(names.checked(name)) for name in collection_names), alone=alone)

    @contextmanager
    def signalling(self, *slots: int, alone: bool = False) -> Iterator[Connection]:
        """A transaction followed by a signal. It is sent even if the commit raises, which may have succeeded anyway."""
        with ExitStack() as afterwards, self.database.writing(alone=alone) as connection:
            yield connection
            afterwards.callback(self.signals.send, *slots)

    def check_schema(self) -> None:
        """Refuse a database of another version. One that is down is left to fail, and recover, request by request."""
        with suppress(Unavailable):
            schema.check(self.database)

    def close(self) -> None:
        self.database.close()
        self.signals.close()


@contextmanager
def for_command(config: Config) -> Iterator[Storage]:
    """Storage for a command that runs once. Whatever the database refuses becomes one line that gives its reason."""
    with closing(Storage(config)) as storage, schema.explaining_refusals(storage.database):
        try:
            yield storage
        except Unavailable as error:
            if error.code != "database_unavailable":
                raise
            raise schema.unusable(storage.database, error.__cause__ or error) from error


def migrate(config: Config) -> None:
    """Create or upgrade the tables, and leave nothing open."""
    with for_command(config) as storage:
        schema.upgrade(storage.database)
        with storage.database.writing() as connection:
            collections.lock(connection, names.DEFAULT, create=True)


def _allow_open_files() -> None:
    """Each mapped file holds a descriptor, and the usual soft limit is only 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_FILES:
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard if 0 <= hard < _OPEN_FILES else _OPEN_FILES, hard))
