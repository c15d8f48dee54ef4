"""The faults. Each strikes while traffic flows, first saying which failures it excuses, and ends before it returns."""

import time
from contextlib import nullcontext, suppress
from pathlib import PurePosixPath

import psutil

from tests.disks import filled, overwrite
from tests.faults.deployment import LEASE_SECONDS
from tests.servers import eventually

_CATCHING_SECONDS = 60
_NUDGE_SECONDS = 1.5


def kill_api(deployment, rng):
    deployment.traffic.write_failures = deployment.traffic.read_failures = {0}
    log = rng.choice(deployment.logs)
    rng.choice(eventually(lambda: log.children("api"))).kill()


def kill_worker(deployment, rng):
    worker, _ = _caught_at_work(deployment, rng)
    worker.kill()


def kill_merging_worker(deployment, rng):
    worker, _ = _caught_merging(deployment, rng)
    worker.kill()


def kill_service(deployment, rng):
    """The supervisor, its API processes and its worker, all at once."""
    deployment.traffic.write_failures = deployment.traffic.read_failures = {0}
    server = rng.choice(deployment.servers)
    server.kill()
    server.start()


def pause_worker(deployment, rng):
    _pause_past_lease(deployment, rng, *_caught_at_work(deployment, rng))


def pause_merging_worker(deployment, rng):
    _pause_past_lease(deployment, rng, *_caught_merging(deployment, rng))


def _pause_past_lease(deployment, rng, worker, job):
    """It wakes during the next attempt at its job, or after it. If it holds a lock, there may be no such attempt."""
    deadline = time.monotonic() + LEASE_SECONDS + rng.uniform(0.8, 1.5)
    try:
        eventually(lambda: time.monotonic() > deadline or any(log.has_taken_over(job) for log in deployment.logs))
        time.sleep(rng.uniform(0, 0.4))
    finally:
        worker.resume()


def restart_postgres(deployment, rng):
    """A process that had not yet read a write of its host when the database went refuses to search.

    Under steady writes that is most of them. So half of the restarts come in a lull, after which they go on answering.
    """
    traffic = deployment.traffic
    traffic.write_failures = traffic.read_failures = {503}
    if rng.random() < 0.5:
        traffic.only_reading = True
        time.sleep(0.4)
    deployment.postgres.stop(rng.choice(["fast", "immediate"]))
    traffic.only_reading, traffic.outage = False, object()
    time.sleep(rng.uniform(0.2, 1))
    traffic.outage = None
    deployment.postgres.start()


def stop_object_store(deployment, rng):
    deployment.store.stop()
    time.sleep(rng.uniform(1, 2))
    deployment.store.start()


def fill_disk(deployment, rng):
    deployment.traffic.write_failures = {503}
    with filled(deployment.disk):
        time.sleep(rng.uniform(1, 2))


def delete_index_files(deployment, rng):
    _delete(deployment, _all_files(deployment, rng))


def delete_one_index_file(deployment, rng):
    _delete(deployment, _one_file(deployment, rng))


def damage_index_files(deployment, rng):
    _damage(deployment, _all_files(deployment, rng))


def damage_one_index_file(deployment, rng):
    _damage(deployment, _one_file(deployment, rng))


def _all_files(deployment, rng):
    """Every file on every disk, and half of the time in the object store too."""
    stored = deployment.store.index_files(deployment.index_url) if rng.random() < 0.5 else []
    return deployment.index_files(), stored


def _one_file(deployment, rng):
    """A file, each kind being as likely. Half of the time its copies go with it, so that no good one is left."""
    paths = deployment.index_files()
    kind = rng.choice(sorted({path.suffix for path in paths}))
    chosen = rng.choice([path for path in paths if path.suffix == kind])
    if rng.random() < 0.5:
        return [chosen], []
    stored = deployment.store.index_files(deployment.index_url)
    copies = [path for path in deployment.index_files() if path.name == chosen.name]
    return copies, [name for name in stored if PurePosixPath(name).name == chosen.name]


def _delete(deployment, files):
    _spoil(*files, lambda path: path.unlink(), deployment.store.files.rm_file)


def _damage(deployment, files):
    """Until a process looks at its files again, within a second, it reads the wrong bytes, and may die of them."""
    traffic = deployment.traffic
    traffic.write_failures, traffic.read_failures, traffic.reads_may_lag = {0, 500}, {0, 400, 500}, True
    _spoil(*files, overwrite, lambda name: deployment.store.files.pipe(name, b"not an index"))
    time.sleep(1)


def _spoil(paths, stored, on_disk, in_store):
    for name in stored:
        in_store(name)
    for path in paths:
        with suppress(FileNotFoundError):  # just swept
            on_disk(path)


def _caught_at_work(deployment, rng):
    """A worker, suspended at some moment of a job, and the event of that job's start."""
    workers = _workers(deployment)
    return eventually(lambda: _catch(workers, rng, lambda _: True), _CATCHING_SECONDS, every=0.01)


def _caught_merging(deployment, rng):
    """The same in a merge. The writers would make a new basis due instead, so they wait until it is caught."""
    workers, traffic, nudged_at = _workers(deployment), deployment.traffic, 0

    def catch():
        nonlocal nudged_at
        if time.monotonic() > nudged_at + _NUDGE_SECONDS:
            traffic.put(traffic.nudge)
            nudged_at = time.monotonic()
        return _catch(workers, rng, lambda job: job.get("merge"))

    caught = eventually(catch, _CATCHING_SECONDS, every=0.005)
    traffic.only_reading = False
    return caught


def _workers(deployment):
    return {worker: log for log in deployment.logs for worker in eventually(lambda log=log: log.children("worker"))}


def _catch(workers, rng, is_wanted):
    for worker, log in workers.items():
        if (job := log.job_of(worker)) and is_wanted(job):
            time.sleep(rng.uniform(0, 0.05))
            worker.suspend()
            eventually(lambda worker=worker: worker.status() == psutil.STATUS_STOPPED, every=0.002)
            if (job := log.job_of(worker)) and is_wanted(job):
                return worker, job
            worker.resume()
    return None


_IN_A_MERGE = [kill_merging_worker, pause_merging_worker]
_EVERYWHERE = [
    kill_api,
    kill_worker,
    kill_service,
    pause_worker,
    stop_object_store,
    fill_disk,
    delete_index_files,
    damage_index_files,
    delete_one_index_file,
    damage_one_index_file,
    *_IN_A_MERGE,
]
FAULTS = {"sqlite": _EVERYWHERE, "postgres": [*_EVERYWHERE, restart_postgres]}


def strike(deployment, fault, rng):
    """One fault at a random moment of the traffic, and then the check that all is well."""
    try:
        with deployment.traffic.flowing(only_reading=fault in _IN_A_MERGE):
            time.sleep(rng.uniform(0.1, 0.6))
            # A full disk is felt only by writes, so they keep their pace.
            with nullcontext() if fault is fill_disk else deployment.traffic.easing():
                fault(deployment, rng)
            deployment.wait_for_answers()
            time.sleep(0.4)
        deployment.check_recovery()
    except Exception as error:
        error.add_note(f"The fault was {fault.__name__}.")
        for log in deployment.logs:
            error.add_note(f"The end of the log at {log.server.url}:\n{log.end()}")
        raise
