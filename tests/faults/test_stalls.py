"""No job, collection or silent dependency holds up the rest."""

import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from clsi_server.errors import Unavailable
from clsi_server.service import cleanup, collections
from clsi_server.service.jobs import queue
from clsi_server.service.jobs.rebuild import rebuild
from clsi_server.worker import loop
from tests.hosts import notes
from tests.servers import eventually


@contextmanager
def working(host):
    stop = threading.Event()
    with ThreadPoolExecutor(1) as thread:
        worker = thread.submit(loop.work, host.config, stop)
        try:
            yield
        finally:
            stop.set()
        worker.result()


def endless(attempt):
    while True:
        attempt.progress("busy", 0.5)
        time.sleep(0.02)


def status(host, job):
    return queue.get(host, job.id).status


def test_tuning_jobs_stop_no_rebuild(host, monkeypatch):
    monkeypatch.setitem(loop.JOBS, "tune", endless)
    for name in ("a", "b", "c"):
        host.add(notes(20), name=name)
        queue.submit(host, name, "tune")

    with working(host):
        eventually(lambda: all(host.refresh(name).collection.generation for name in ("a", "b", "c")))


@pytest.mark.parametrize("size", [10_000, 20], ids=["known to be large", "only slow"])
def test_a_long_rebuild_stops_no_small_one(host, monkeypatch, size):
    host.add(notes(size), name="long")
    host.add(notes(20))
    long, short = queue.reindex(host, "long"), queue.reindex(host, "c")
    monkeypatch.setitem(loop.JOBS, "rebuild", lambda each: (endless if each.lease.job == long.id else rebuild)(each))

    with working(host):
        eventually(lambda: status(host, short) == "succeeded")
        assert status(host, long) == "running"


def test_two_large_rebuilds_do_not_share_a_workers_memory(host, monkeypatch):
    monkeypatch.setitem(loop.JOBS, "rebuild", endless)
    for name, size in (("first", 10_000), ("second", 10_000), ("small", 20)):
        host.add(notes(size), name=name)
    first, second, small = (queue.reindex(host, name) for name in ("first", "second", "small"))

    with working(host):
        eventually(lambda: status(host, small) == "running")
        assert (status(host, first), status(host, second)) == ("running", "queued")


def test_collections_take_turns_at_tuning(each_host):
    for name in ("eager", "other"):
        each_host.add([], name=name)
    queued = {queue.submit(each_host, name, "tune").id: name for name in ("eager", "eager", "eager", "other")}

    turns = []
    for attempt in iter(each_host.claim, None):
        turns.append(queued[attempt.lease.job])
        with each_host.database.writing() as connection:
            attempt.succeed(connection, {})

    assert turns == ["eager", "other", "eager", "eager"]


@pytest.fixture
def silent_store(monkeypatch):
    """The URL of an S3 server that takes connections and never answers."""
    pytest.importorskip("s3fs")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{listener.getsockname()[1]}")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.setenv(name, "unread")
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        monkeypatch.setattr("clsi_server.service.files.object_store._BACKGROUND_SECONDS", 1)
        yield "s3://clsi/index"


def test_a_cold_replica_with_a_silent_store_soon_answers_by_keyword(open_host, silent_store):
    first, names = open_host("first"), [f"c{number}" for number in range(12)]
    for name in names:
        first.add(notes(20), name=name)
        first.rebuild(name)
    replica = open_host("replica", index_url=silent_store)

    with ThreadPoolExecutor(1) as thread:
        answers = thread.submit(lambda: [replica.found("own5x", name) for name in names])
        assert answers.result(20) == [["n5"]] * len(names)
    assert not replica.refresh("c0").collection.stale


def test_a_worker_with_a_silent_store_gives_up_and_names_it(open_host, silent_store):
    host = open_host(index_url=silent_store)
    host.add(notes(20))

    assert "CLSI_INDEX_URL failed: it gave no answer" in host.rebuild().error
    with pytest.raises(Unavailable, match="no answer"):
        cleanup.clean_up(host)
    collections.drop(host, "c")
