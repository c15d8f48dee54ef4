"""What callers see when memory runs out."""

import errno
import gzip
import json
import mmap
import random
import resource
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from clsi_server.errors import Unavailable
from clsi_server.index import empty_generation
from clsi_server.service import writes
from clsi_server.service.jobs import queue
from clsi_server.service.jobs.schedule import Scheduler
from clsi_server.settings import Settings
from tests.calls import JSON, add, exported, found, ok, refused, reindex
from tests.hosts import after_saving, notes
from tests.servers import eventually

MEGABYTE = 2**20


def leave_room(process, megabytes):
    """From now on the process can allocate only so much more."""
    process.rlimit(resource.RLIMIT_DATA, (process.memory_info().data + megabytes * MEGABYTE, resource.RLIM_INFINITY))


def cpu_seconds(process):
    return sum(process.cpu_times()[:2])


def exhausted(*_, **__):
    raise MemoryError


def test_a_collection_that_does_not_fit_gets_503_and_can_be_exported_cut_down_and_dropped(start_server):
    # Small writes leave no file to map, so whoever opens the collection must hold all of their text.
    rng = random.Random(0)
    large = [{"id": f"d{n:03}", "text": rng.randbytes(100_000).hex(" ", 4)} for n in range(250)]
    server = start_server("--no-worker", MALLOC_ARENA_MAX=1)
    with server.client("small") as small, server.client("c") as client, server.client() as root:
        add(small, notes(5))
        for document in large:
            add(client, [document])
            ok(root.post("/collections/doomed/documents", json=[document]))
        assert len(exported(small)) == len(found(small)) == 5
        (api,) = server.children("api")
        leave_room(api, 50)

        assert "memory" in refused(client.get("/search"), 503, "out_of_memory")
        refused(root.get("/ready"), 503, "out_of_memory")
        before = cpu_seconds(api)
        time.sleep(2)
        assert cpu_seconds(api) - before < 0.8
        assert found(small, "own3x") == ["n3"]
        assert exported(client) == large

        assert ok(client.post("/documents/delete", json={"ids": [each["id"] for each in large[1:]]}))["count"] == 249
        assert found(client) == ["d000"]
        ok(root.get("/ready"))

        refused(root.get("/collections/doomed/search"), 503, "out_of_memory")
        ok(root.delete("/collections/doomed"))
        eventually(lambda: root.get("/ready").status_code == 200)
    assert len(server.events("process started")) == 1


def test_processes_with_no_room_for_a_thread_do_what_they_can_and_recover(start_server):
    server = start_server()
    with server.client() as client:
        (api,), (worker,) = server.children("api"), server.children("worker")
        ok(client.patch("/settings", json={"auto_reindex": False}))
        add(client, notes(21))
        for process in (api, worker):
            leave_room(process, 4)  # less than a thread's stack

        large = gzip.compress(json.dumps([{"id": n, "text": "a " * 4_000_000} for n in range(8)]).encode(), 1)
        response = client.post("/documents", content=large, headers=JSON | {"Content-Encoding": "gzip"})
        refused(response, 503, "out_of_memory")
        with ThreadPoolExecutor(4) as threads:
            assert list(threads.map(lambda _: len(exported(client)), range(8))) == [21] * 8
        ok(client.delete("/documents/n0"))
        job = ok(client.post("/admin/reindex", params={"wait": True}))
        assert (job["status"], "out of memory" in job["error"]) == ("failed", True), job

        for process in (api, worker):
            process.rlimit(resource.RLIMIT_DATA, (resource.RLIM_INFINITY,) * 2)
        assert reindex(client)["result"]["documents"] == 20
    assert len(server.events("process started")) == 2


def test_a_generation_that_cannot_be_mapped_is_not_taken_for_damaged(open_host, monkeypatch):
    class NoRoom(mmap.mmap):
        def __new__(cls, *_, **__):
            raise OSError(errno.ENOMEM, "Cannot allocate memory")

    warm, cold = open_host(), open_host()
    warm.add(notes(40))
    assert warm.found("own1x") == ["n1"]
    with monkeypatch.context() as patch:
        after_saving(patch, "generation", lambda: patch.setattr(mmap, "mmap", NoRoom))  # the rebuild maps files too
        assert warm.rebuild().status == "succeeded"
        writes.delete(warm, "c", "n1")

        assert warm.found("own1x own2x") == ["n2"], "what it had still serves, with every write"
        with pytest.raises(Unavailable, match="memory"):
            cold.found()
        time.sleep(0.7)
        assert not warm.refresh("c").collection.stale

    eventually(lambda: cold.current("c"), 70)
    cold.check_ready()
    assert cold.search("heart").mode == "hybrid"


@pytest.mark.parametrize("error", [MemoryError, ZeroDivisionError])
def test_an_idle_process_does_not_keep_trying_what_failed(host, monkeypatch, error):
    tries = []

    def fail(*_):
        tries.append(None)
        raise error

    host.add(notes(2))
    host.found()
    monkeypatch.setattr("clsi_server.service.live.state.History", fail)
    host.add(notes(1, 2))
    time.sleep(1.5)

    assert 1 <= len(tries) <= 4


def test_a_replica_that_could_start_no_thread_goes_on_following(open_host, monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr("clsi_server.service.live.watcher._CLEANUP_SECONDS", 0.1)
    writer = open_host("here")
    writer.add(notes(2))
    replica = open_host("there")
    assert replica.found() == ["n0", "n1"]
    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", refuse)
        time.sleep(0.5)

    writes.delete(writer, "c", "n0")
    eventually(lambda: replica.found() == ["n1"], 5)


def test_rebuilds_that_keep_failing_come_ever_more_seldom(host, monkeypatch):
    monkeypatch.setattr("clsi_server.index.rebuild.learning.learn", exhausted)
    host.add(notes(20))
    scheduler, clock, passed = Scheduler(host), time.time, [0]
    eventually(lambda: (scheduler.queue_due(), queue.listing(host))[1])
    monkeypatch.setattr(time, "time", lambda: clock() + passed[0])

    for passed[0] in range(0, 600, 10):
        scheduler.queue_due()
        if attempt := host.claim():
            host.run(attempt)

    failed = [job for job in queue.listing(host) if job.status == "failed"]
    assert 3 <= len(failed) <= 5
    assert "out of memory" in failed[0].error


def test_a_collection_opens_with_no_room_for_a_thread(monkeypatch):
    monkeypatch.setattr(threading.Thread, "start", exhausted)

    assert empty_generation(Settings()).size == 0
