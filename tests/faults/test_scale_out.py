"""Replicas that share only Postgres and an object store, and rebuilds on a Dask cluster."""

import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest

from clsi_server.errors import Unavailable
from clsi_server.index import build_generation
from clsi_server.service import cleanup, collections, writes
from clsi_server.service.files.generations import Files
from clsi_server.service.jobs import queue
from clsi_server.settings import Settings
from clsi_server.worker.executors import executor_at
from tests.disks import overwrite
from tests.hosts import notes
from tests.indexes import batch_of, topical_documents
from tests.servers import environment, eventually, free_port


@pytest.fixture
def open_replica(open_host, postgres, store, monkeypatch, tmp_path):
    for name, value in store.variables.items():
        monkeypatch.setenv(name, value)
    shared = {"database_url": postgres.create_database(), "index_url": f"{store.url}-{tmp_path.name}"}
    return lambda folder: open_host(folder, **shared)


def test_a_new_replica_with_an_empty_disk_gives_the_same_hits_and_follows_rebuilds(open_replica, store):
    first = open_replica("first")
    first.add(notes(600))
    first.rebuild()
    first.add(notes(600, 500))
    revision = first.add(notes(3, 2000))

    second = open_replica("second")
    assert (second.ranking(), second.catch_up("c").snapshot.revision) == (first.ranking(), revision)
    second.check_ready()

    first.rebuild()
    cleanup.clean_up(first)
    eventually(lambda: not second.stats()["pending"])
    cleanup.clean_up(second)
    assert second.ranking() == first.ranking()
    assert len(store.generations(first.config.index_url)) == len(second.files("*.generation")) == 1


@pytest.mark.parametrize("kind", ["generation", "model", "batch", "postings", "vectors"])
def test_a_damaged_local_copy_is_fetched_again_and_not_rebuilt(open_replica, kind):
    host = open_replica("host")
    host.add(notes(100))
    host.rebuild()
    before, (path,) = host.ranking(), [path for path in host.files(f"*.{kind}") if path.name in host.published()]
    sound = path.read_bytes()

    overwrite(path)

    eventually(lambda: path.read_bytes() == sound)
    assert (host.ranking(), host.refresh("c").collection.stale, len(queue.listing(host))) == (before, False, 1)


def test_a_replica_that_starts_while_the_store_is_down_serves_keywords_and_then_all(open_replica, store):
    first = open_replica("first")
    first.add(notes(100))
    first.rebuild()

    store.stop()
    try:
        second = open_replica("second")
        assert (second.search("own5x").mode, second.found("own5x")) == ("keyword", ["n5"])
    finally:
        store.start()

    eventually(lambda: second.stats()["rank"], 60)
    assert (second.ranking(), second.refresh("c").collection.stale) == (first.ranking(), False)


@pytest.fixture
def dask_processes():
    return {}


@pytest.fixture
def dask_address(tmp_path, dask_processes):
    pytest.importorskip("distributed")
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    quiet = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    with ExitStack() as running:
        for part in (["scheduler", f"--port={port}"], ["worker", address, "--no-nanny", "--nthreads=2"]):
            command = [sys.executable, "-m", "dask", *part, *quiet]
            process = running.enter_context(subprocess.Popen(command, cwd=tmp_path, env=environment()))
            running.callback(process.kill)
            dask_processes[part[0]] = process
        yield address


def test_a_rebuild_on_dask_gives_the_same_ranking_as_on_threads(dask_address, open_host, caplog):
    from distributed import get_task_stream

    host = open_host(segment_bytes=1_500_000)
    for name in ("threads", "dask"):
        collections.change_settings(host, name, {"clusters": 4, "refine": 1})
        for start in range(0, 22_000, 11_000):
            host.add(notes(11_000, start), name=name)
        host.add(notes(10, 30_000), name=name)
    host.rebuild("threads")

    queue.reindex(host, "dask")
    attempt = host.claim()
    with executor_at(dask_address) as attempt.executor, get_task_stream(attempt.executor._client) as stream:
        queue.get(host, host.run(attempt).id)

    assert host.ranking(name="dask") == host.ranking(name="threads")
    assert len(stream.data) > 4, "each segment's steps ran there"
    assert (host.stats("dask")["segments"] > 2, "without Dask" in caplog.text) == (True, False)


def test_the_generations_that_tuning_tries_use_dask_only_to_factorise(dask_address, caplog):
    from distributed import get_task_stream

    given = [batch_of(topical_documents(1200))], Settings(clusters=4)
    with executor_at(dask_address) as executor, get_task_stream(executor._client) as stream:
        remote = build_generation(*given, executor, lambda *_: None)

    local = build_generation(*given, None, lambda *_: None)
    assert remote.model.space.basis.tobytes() == local.model.space.basis.tobytes()
    assert len(stream.data) >= 4 and "without Dask" not in caplog.text
    assert not any(str(task["key"]).startswith("_step") for task in stream.data)


@pytest.mark.parametrize("shared", ["folder", "store", "nothing"])
def test_dask_workers_use_the_shared_folder_or_the_store_and_with_neither_the_work_is_done_here(
    dask_address, open_host, tmp_path, monkeypatch, caplog, shared
):
    config = {"segment_bytes": 100_000, "index_url": str(tmp_path / "store") if shared == "store" else None}
    host, send = open_host(**config), Files.__reduce__

    def send_to_another_machine(shelf):
        make, (folder, writer) = send(shelf)
        return make, (tmp_path / "absent" / folder.name, writer)

    if shared != "folder":
        monkeypatch.setattr(Files, "__reduce__", send_to_another_machine)
    for start in 0, 1000:
        for name in ("threads", "dask"):
            host.add(notes(1000, start), name=name)
            host.add(notes(10, 5, again=start), name=name)
            writes.delete(host, name, f"n{start + 1}")
        host.rebuild("threads")
        queue.reindex(host, "dask")
        attempt = host.claim()
        with executor_at(dask_address) as attempt.executor:
            job = host.run(attempt)
        cleanup.clean_up(host)

        assert (job.status, job.attempts, job.error) == ("succeeded", 1, None)
        reader = open_host(f"new{start}" if shared == "store" else "data", **config)
        assert reader.ranking(name="dask") == reader.ranking(name="threads")
        assert reader.exported("dask") == reader.exported("threads")
    assert ("without Dask" in caplog.text, (tmp_path / "absent").exists()) == (shared == "nothing", False)
    if shared == "store":
        assert {path.name for path in tmp_path.glob("store/*/*")} == host.published("dask") | host.published("threads")


@pytest.mark.parametrize(
    ("part", "fault"), [("worker", signal.SIGKILL), ("scheduler", signal.SIGKILL), ("scheduler", signal.SIGSTOP)]
)
def test_a_rebuild_whose_dask_cluster_fails_goes_on_locally(
    dask_address, dask_processes, host, monkeypatch, part, fault
):
    for name in ("threads", "dask"):
        collections.change_settings(host, name, {"clusters": 4})
        for start in range(0, 1200, 400):
            host.add(notes(400, start), name=name)
    host.rebuild("threads")
    monkeypatch.setattr("clsi_server.worker.executors._ABSENT_SECONDS", 1, raising=False)

    queue.reindex(host, "dask")
    attempt = host.claim()
    with executor_at(dask_address) as attempt.executor:
        dask_processes[part].send_signal(fault)
        job = queue.get(host, host.run(attempt).id)
        dask_processes[part].kill()

    assert (job.status, job.attempts) == ("succeeded", 1)
    assert host.ranking(name="dask") == host.ranking(name="threads")


def test_a_dask_cluster_that_is_not_there_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("clsi_server.worker.executors._CONNECT_SECONDS", 0.2)

    with pytest.raises(Unavailable, match="CLSI_DASK_ADDRESS"), executor_at(f"tcp://127.0.0.1:{free_port()}"):
        pass
