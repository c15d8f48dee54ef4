"""Removing index files that nothing will open again.

It needs no grace period. A process that has mapped a file keeps it, and one that was about to open it finds a newer
generation in the database. Files are listed before the database is read, so one made in between is not seen.
"""

import re
import time
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from sqlalchemy import Connection

from clsi_server.atomic import PARTIAL_SUFFIX
from clsi_server.service.files.generations import Location, storage_errors
from clsi_server.service.storage import Storage
from clsi_server.store import collections, documents, jobs
from clsi_server.store.collections import Collection

_COLLECTION_ID = re.compile(r"[0-9a-f]{32}")
# A file's name starts with the token of the write or lease that made it.
_TOKEN = re.compile(r"[0-9a-f]{16}(?=\.)")
# A batch's neural vectors have its name and this, and go when it does.
NEURAL_SUFFIX = ".neural"
# A file that is being written has no token yet, and a write locks its file before it commits.
_UNFINISHED = (PARTIAL_SUFFIX, ".segment.lock")
_ABANDONED_SECONDS = 120


def clean_up(storage: Storage, number: int | None = None) -> None:
    """Remove one collection's unused files, local and remote. With no number, every collection's, and old jobs."""
    if number is None:
        only = None
        with storage.database.writing() as connection:
            jobs.forget_old(connection)
    else:
        with storage.database.reading() as connection:
            if (only := collections.numbered(connection, number)) is None:
                return
    for location in filter(None, (storage.generations.local, storage.generations.remote)):
        remove_unused(storage, location, only)


def remove_unused(storage: Storage, location: Location, only: Collection | None = None) -> None:
    """Remove unused files from every collection's folder, or from one. Files with unfamiliar names are left alone."""
    with storage_errors("Listing index files"):
        ids = [only.id] if only else [_name(entry) for entry in _list(location, location.root)]
        folders = {id: _list(location, f"{location.root}/{id}") for id in filter(_COLLECTION_ID.fullmatch, ids)}
    with storage.database.reading() as connection:
        leases = jobs.leases(connection)
        records = [collections.numbered(connection, only.number)] if only else collections.listing(connection)
        needed = {record.id: _needed(connection, record) for record in records if record and record.id in folders}
    with storage_errors("Removing index files"):
        for id, entries in folders.items():
            for entry in entries:
                if _is_unused(entry, leases | needed.get(id, set())):
                    with suppress(FileNotFoundError):  # another process removed it first
                        location.system.rm_file(entry["name"])
            if id not in needed and location is storage.generations.local:
                with suppress(OSError):  # or a new collection's first write is under way
                    Path(location.root, id).rmdir()


def _needed(connection: Connection, collection: Collection) -> set[str]:
    """The names of the generation's files, and the tokens of the large writes since."""
    generation = collection.generation
    tail = documents.large_since(connection, collection, generation.revision if generation else 0)
    return {write.token for write in tail} | ({generation.name, *generation.files} if generation else set())


def _is_unused(entry: dict[str, Any], needed: set[str]) -> bool:
    name = _name(entry)
    token = _TOKEN.match(name)
    if name.endswith(_UNFINISHED) and time.time() - entry.get("mtime", 0) < _ABANDONED_SECONDS:
        return False
    owner = name.removesuffix(".lock").removesuffix(NEURAL_SUFFIX)
    return needed.isdisjoint((token[0], owner)) if token else name.endswith(_UNFINISHED)


def _list(location: Location, folder: str) -> list[dict[str, Any]]:
    try:
        entries: list[dict[str, Any]] = location.system.ls(folder, detail=True)
    except (FileNotFoundError, NotADirectoryError):
        return []
    return entries


def _name(entry: dict[str, Any]) -> str:
    return PurePosixPath(entry["name"]).name
