"""The queue of jobs.

A worker holds a job by a lease: a random token with an expiry, which it keeps renewing. Every change that it makes
names the token, so a worker that wakes after its job has passed to another can change nothing. A job stays
`running` between attempts, which leaves room for one more rebuild to wait behind it.
"""

import secrets
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import msgspec
import sqlalchemy as sa

from clsi_server.errors import NotFound
from clsi_server.responses import Job, JobKind, JobStatus, Proposal, Rebuilt
from clsi_server.store import tables
from clsi_server.store.collections import Collection
from clsi_server.store.database import could_be_id

MAX_ATTEMPTS = 3
_KEPT = 5_000
_LONGEST_BACKOFF_SECONDS = 1_800
_ACTIVE = ("queued", "running")
_RESULTS = {"rebuild": Rebuilt, "tune": Proposal}

_jobs, _collections, _others = tables.jobs, tables.collections, tables.jobs.alias("others")


@dataclass(frozen=True)
class Work:
    """What a worker knows of a job before it takes it."""

    kind: JobKind
    collection: int
    documents: int  # at most
    seconds: float  # that the collection's last rebuild took


@dataclass(frozen=True)
class Lease:
    """One worker's hold on one attempt at a job."""

    token: str
    job: str
    collection: int
    kind: JobKind
    input: dict[str, Any] | None
    attempt: int
    created_at: float


_SHOWN = sa.select(
    *(_collections.c.name.label(name) if name == "collection" else _jobs.c[name] for name in Job.__struct_fields__)
).join_from(_jobs, _collections, _jobs.c.collection == _collections.c.number)
_TAKEN = sa.exists().where(
    _others.c.status == "running", _others.c.collection == _jobs.c.collection, _others.c.kind == _jobs.c.kind
)
_ABANDONED = (_jobs.c.status == "running") & (_jobs.c.lease_ends_at < sa.bindparam("now"))
_FREE = ((_jobs.c.status == "queued") & ~_TAKEN) | _ABANDONED
# Only tuning jobs can pile up for one collection. When one of them ends, the rest go to the back of the queue.
_LAST_TURN = sa.select(sa.func.max(_others.c.finished_at)).where(
    _others.c.status.in_(("succeeded", "failed")),
    _others.c.collection == _jobs.c.collection,
    _others.c.kind == "tune",
    _others.c.finished_at > _jobs.c.created_at,
)
_QUEUED_AT = sa.func.coalesce(sa.case((_jobs.c.kind == "tune", _LAST_TURN.scalar_subquery())), _jobs.c.created_at)
_QUEUE = (
    sa.select(_jobs.c.id, _jobs.c.kind, _jobs.c.collection, _collections.c.generation)
    .add_columns(_collections.c.changes - _collections.c.generation_changes)
    .join_from(_jobs, _collections, _jobs.c.collection == _collections.c.number)
    .where(_FREE)
    .order_by(_QUEUED_AT, _jobs.c.number)
)


def enqueue(
    connection: sa.Connection, collection: Collection, kind: JobKind, input: Mapping[str, Any] | None = None
) -> Job:
    """Queue a job for a locked collection. A rebuild that is already queued is reused, as it will see every write.

    It takes this one's input, so a merge that was waiting becomes the rebuild that is asked for.
    """
    waiting = sa.select(_jobs.c.id).filter_by(collection=collection.number, kind="rebuild", status="queued")
    id = connection.scalar(waiting.with_for_update()) if kind == "rebuild" else None
    if id is None:
        id = secrets.token_hex(8)
        job = {"id": id, "collection": collection.number, "kind": kind, "input": input, "created_at": time.time()}
        connection.execute(sa.insert(_jobs), job | {"status": "queued", "progress": 0, "attempts": 0})
    else:
        connection.execute(sa.update(_jobs).where(_jobs.c.id == id).values(input=input))
    return get(connection, id)


def get(connection: sa.Connection, id: str) -> Job:
    row = connection.execute(_SHOWN.where(_jobs.c.id == id)).first() if could_be_id(id) else None
    if row is None:
        raise NotFound("job_not_found", f"There is no job {id[:64]!r}. GET /admin/jobs lists them.")
    return _job(row)


def listing(connection: sa.Connection, names: Sequence[str] | None, limit: int) -> list[Job]:
    """The newest first."""
    query = _SHOWN if names is None else _SHOWN.where(_collections.c.name.in_(names))
    return [_job(row) for row in connection.execute(query.order_by(_jobs.c.number.desc()).limit(limit))]


def cancel(connection: sa.Connection, id: str) -> None:
    active = sa.update(_jobs).where(_jobs.c.id == id, _jobs.c.status.in_(_ACTIVE))
    connection.execute(active.values(_ended("cancelled")))


def occupied(connection: sa.Connection, backoff_seconds: int) -> set[int]:
    """The collections with a rebuild waiting or running, or one that failed or was cancelled within that time.

    The time doubles with each failure in a row, since what ran out of memory once will probably do so again.
    """
    rebuilds = _jobs.c.kind == "rebuild"
    succeeded_since = sa.exists().where(
        _others.c.status == "succeeded",
        _others.c.collection == _jobs.c.collection,
        _others.c.kind == "rebuild",
        _others.c.number > _jobs.c.number,
    )
    failures = sa.func.count().filter(_jobs.c.status == "failed")
    unsuccessful = sa.select(_jobs.c.collection, failures, sa.func.max(_jobs.c.finished_at))
    unsuccessful = unsuccessful.where(rebuilds, _jobs.c.status.in_(("failed", "cancelled")), ~succeeded_since)
    backing_off = {
        collection
        for collection, count, at in connection.execute(unsuccessful.group_by(_jobs.c.collection))
        if time.time() - at < min(backoff_seconds * 2 ** max(count - 1, 0), _LONGEST_BACKOFF_SECONDS)
    }
    active = sa.select(_jobs.c.collection).where(rebuilds, _jobs.c.status.in_(_ACTIVE))
    return backing_off | set(connection.scalars(active))


def free(connection: sa.Connection, fits: Callable[[Work], bool]) -> dict[str, Work]:
    """The jobs that fit and are waiting or abandoned, by id, in the order of their turns."""
    found = {}
    for id, kind, collection, generation, pending in connection.execute(_QUEUE, {"now": time.time()}):
        documents, seconds = (generation["documents"], generation["seconds"]) if generation else (0, 0)
        if fits(work := Work(kind, collection, documents + pending, seconds)):
            found[id] = work
    return found


def claim(connection: sa.Connection, ids: Iterable[str], seconds: float) -> Lease | None:
    """Take the first of these jobs that is still free. One that has had all its attempts fails instead."""
    now = time.time()
    for id in ids:
        wanted = sa.select(_jobs).where(_jobs.c.id == id, _FREE).with_for_update(skip_locked=True)
        if (row := connection.execute(wanted, {"now": now}).first()) is None:
            continue
        change = sa.update(_jobs).where(_jobs.c.id == row.id)
        if row.attempts < MAX_ATTEMPTS:
            token, attempt = secrets.token_hex(8), row.attempts + 1
            taken = change.values(status="running", lease=token, lease_ends_at=now + seconds, attempts=attempt)
            connection.execute(taken.values(stage="starting", progress=0, started_at=row.started_at or now))
            return Lease(token, row.id, row.collection, row.kind, row.input, attempt, row.created_at)
        cause = (
            f"The worker stopped answering during the stage {row.stage!r}, on the last of {MAX_ATTEMPTS} attempts. "
            "It was probably killed: check that it has enough memory."
        )
        connection.execute(change.values(_ended("failed", error=cause)))
    return None


def renew(connection: sa.Connection, lease: Lease, seconds: float, stage: str, progress: float) -> bool:
    """False if the lease is lost."""
    return _change(connection, lease, {"lease_ends_at": time.time() + seconds, "stage": stage, "progress": progress})


def succeed(connection: sa.Connection, lease: Lease, result: Rebuilt | Proposal) -> bool:
    """False if the lease is lost."""
    stored = msgspec.to_builtins(result)
    return _change(connection, lease, _ended("succeeded", stage="done", progress=1, result=stored, error=None))


def fail(connection: sa.Connection, lease: Lease, error: str, *, retry: bool) -> None:
    """End the attempt. The next one, if there is to be one, starts after a pause."""
    if retry and lease.attempt < MAX_ATTEMPTS:
        pause = {"lease": None, "lease_ends_at": time.time() + lease.attempt**2, "stage": "waiting to retry"}
        _change(connection, lease, pause | {"error": error})
    else:
        _change(connection, lease, _ended("failed", error=error))


def release(connection: sa.Connection, lease: Lease) -> None:
    """Hand the job to the next worker, without counting this attempt against it."""
    free = {"lease": None, "lease_ends_at": 0, "attempts": lease.attempt - 1, "stage": "waiting for a worker"}
    _change(connection, lease, free)


def leases(connection: sa.Connection) -> set[str]:
    """The tokens under which a job can still succeed."""
    return set(
        connection.scalars(sa.select(_jobs.c.lease).where(_jobs.c.status == "running", _jobs.c.lease.is_not(None)))
    )


def forget_old(connection: sa.Connection) -> None:
    newest = sa.select(sa.func.max(_jobs.c.number)).scalar_subquery()
    connection.execute(sa.delete(_jobs).where(_jobs.c.number < newest - _KEPT, _jobs.c.status.not_in(_ACTIVE)))


def _ended(status: JobStatus, **columns: object) -> dict[str, object]:
    return {"status": status, "finished_at": time.time(), "lease": None, "input": None, **columns}


def _change(connection: sa.Connection, lease: Lease, columns: Mapping[str, object]) -> bool:
    held = sa.update(_jobs).where(_jobs.c.id == lease.job, _jobs.c.lease == lease.token)
    return connection.execute(held.values(**columns)).rowcount == 1


def _job(row: sa.Row[Any]) -> Job:
    fields = row._asdict()
    fields |= {name: datetime.fromtimestamp(at, UTC) for name, at in fields.items() if name.endswith("_at") and at}
    fields["result"] = row.result and msgspec.convert(row.result, _RESULTS[row.kind])
    return Job(**fields)
