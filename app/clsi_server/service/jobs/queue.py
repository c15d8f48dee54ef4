"""Asking for jobs, and following them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from clsi_server.errors import Unavailable
from clsi_server.responses import Job, JobKind
from clsi_server.service.live.process import Service
from clsi_server.service.names import checked
from clsi_server.service.storage import Storage
from clsi_server.store import collections, jobs


def submit(storage: Storage, name: str, kind: JobKind, input: Mapping[str, Any] | None = None) -> Job:
    with storage.changing(name) as connection:
        return jobs.enqueue(connection, collections.lock(connection, name), kind, input)


def reindex(storage: Storage, name: str) -> Job:
    """A rebuild that will cover every write so far. It may be one that was already waiting."""
    return submit(storage, name, "rebuild")


def get(service: Service, id: str) -> Job:
    """Once this says that a rebuild succeeded, no process of this host answers from an older generation."""
    with service.database.reading() as connection:
        job = jobs.get(connection, id)
        collection = collections.get(connection, job.collection)
    if job.kind == "rebuild" and job.status == "succeeded" and collection.generation:
        # A process that cannot load the collection can still tell of its jobs.
        with suppress(Unavailable):
            service.swap_in(collection.name)
            service.catch_up(collection.name)
    return job


def listing(storage: Storage, names: Sequence[str] | None = None, limit: int = 100) -> list[Job]:
    """The newest first, of all collections or of some."""
    with storage.database.reading() as connection:
        return jobs.listing(connection, names and [checked(name) for name in names], limit)


def cancel(storage: Storage, id: str) -> Job:
    """A finished job stays as it is. A running one can no longer publish, and stops at its next stage."""
    with storage.database.writing() as connection:
        jobs.cancel(connection, id)
        return jobs.get(connection, id)
