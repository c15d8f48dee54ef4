"""The ids that a source has given, and those that a collection holds, for one run."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

import msgspec

from clsi_client.answers import Digest
from clsi_server.errors import Unavailable

_BATCH = 20_000
_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA cache_size = -32000;
CREATE TABLE seen (id TEXT PRIMARY KEY, piece INTEGER) WITHOUT ROWID;
CREATE TABLE held (id TEXT PRIMARY KEY, digest TEXT) WITHOUT ROWID;
"""
_GONE = "FROM held WHERE id NOT IN (SELECT id FROM seen)"


@contextmanager
def scratch_errors() -> Iterator[None]:
    """A full temporary folder ends the run, and is not the fault of the file that is being read."""
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        raise Unavailable("no_scratch_space", f"Cannot use the temporary folder (TMPDIR): {error}.") from None


class Ledger:
    """A temporary SQLite database, so that any number of ids takes the same memory.

    Each statement gets a whole batch as JSON: `executemany` would wait for the GIL again after each row.
    """

    def __init__(self) -> None:
        self.seen = 0
        self.distinct = 0
        self.held = 0
        self._pieces = 0
        self._database = sqlite3.connect("", isolation_level=None)
        self._database.executescript(_SCHEMA)

    def close(self) -> None:
        self._database.close()

    def see(self, ids: Sequence[str]) -> int:
        """Note the ids of the source's next piece, and return its number."""
        self._pieces += 1
        new = self._run("INSERT OR IGNORE INTO seen SELECT value, ?2 FROM json_each(?1)", ids, self._pieces).rowcount
        if new < len(ids):
            self._run("UPDATE seen SET piece = ?2 WHERE id IN (SELECT value FROM json_each(?1))", ids, self._pieces)
        self.seen += len(ids)
        self.distinct += new
        return self._pieces

    def hold(self, digests: Iterable[Digest]) -> None:
        rest = iter(digests)
        while batch := {each.id: each.digest for each in islice(rest, _BATCH)}:
            self.held += self._run("INSERT INTO held SELECT key, value FROM json_each(?)", batch).rowcount

    def differing(self, digests: Mapping[str, str]) -> list[str]:
        """The ids that the collection lacks, or holds with another digest."""
        held = "SELECT digest FROM held WHERE held.id = given.key"
        return self._list(f"SELECT json_group_array(key) FROM json_each(?) given WHERE value IS NOT ({held})", digests)

    def last_seen_in(self, piece: int, ids: Sequence[str]) -> list[int]:
        """The indexes of those ids that no later piece has."""
        last = "SELECT piece FROM seen WHERE seen.id = given.value"
        return self._list(f"SELECT json_group_array(key) FROM json_each(?1) given WHERE ?2 = ({last})", ids, piece)

    def count_gone(self) -> int:
        return int(self._database.execute(f"SELECT count(*) {_GONE}").fetchone()[0])

    def gone(self) -> Iterator[str]:
        """The ids that the collection holds and the source did not give."""
        return (id for (id,) in self._database.execute(f"SELECT id {_GONE}"))

    def _run(self, statement: str, batch: object, *more: object) -> sqlite3.Cursor:
        return self._database.execute(statement, (msgspec.json.encode(batch).decode(), *more))

    def _list(self, statement: str, batch: object, *more: object) -> list[Any]:
        return msgspec.json.decode(self._run(statement, batch, *more).fetchone()[0], type=list)
