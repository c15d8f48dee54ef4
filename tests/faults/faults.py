"""The faults. Each strikes while traffic flows, first saying which failures it excuses, and ends before it returns."""

import time
from contextlib import suppress

import psutil

from tests.disks import filled, overwrite
from tests.faults.deployment import LEASE_SECONDS
from tests.servers import eventually


def kill_api(deployment, rng):
    deployment.traffic.write_failures = deployment.traffic.read_failures = {0}
    server = rng.choice(deployment.servers)
    rng.choice(eventually(lambda: server.children("api"))).kill()


def kill_worker(deployment, rng):
    _caught_at_work(deployment, rng).kill()


def kill_service(deployment, rng):
    """The supervisor, its API processes and its worker, all at once."""
    deployment.traffic.write_failures = deployment.traffic.read_failures = {0}
    server = rng.choice(deployment.servers)
    server.kill()
    server.start()


def pause_worker(deployment, rng):
    worker = _caught_at_work(deployment, rng)
    try:
        time.sleep(LEASE_SECONDS + rng.uniform(0.8, 1.5))
    finally:
        worker.resume()


def restart_postgres(deployment, rng):
    # A process that had not yet read a write of its host when the database went refuses to search.
    deployment.traffic.write_failures = deployment.traffic.read_failures = {503}
    deployment.postgres.stop(rng.choice(["fast", "immediate"]))
    time.sleep(rng.uniform(0, 1))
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
    _spoil(deployment, rng, lambda path: path.unlink(), deployment.store.files.rm_file)


def damage_index_files(deployment, rng):
    """Until a process looks at its files again, within a second, it reads the wrong bytes, and may die of them."""
    traffic = deployment.traffic
    traffic.write_failures, traffic.read_failures, traffic.reads_may_lag = {0, 500}, {0, 400, 500}, True
    _spoil(deployment, rng, overwrite, lambda name: deployment.store.files.pipe(name, b"not an index"))
    time.sleep(1)


def _spoil(deployment, rng, on_disk, in_store):
    """Every file on every disk, and half of the time in the object store too."""
    if rng.random() < 0.5:
        for name in deployment.store.generations(deployment.index_url):
            in_store(name)
    for path in deployment.index_files():
        with suppress(FileNotFoundError):  # just swept
            on_disk(path)


def _caught_at_work(deployment, rng):
    """A worker, suspended at some moment of a job."""
    workers = {
        worker: server for server in deployment.servers for worker in eventually(lambda s=server: s.children("worker"))
    }

    def is_working(worker):
        events = [line for line in workers[worker].log()[-20_000:].splitlines() if f'"pid": {worker.pid},' in line]
        return bool(events) and '"job started"' in events[-1]

    def catch():
        for worker in filter(is_working, workers):
            time.sleep(rng.uniform(0, 0.05))
            worker.suspend()
            eventually(lambda worker=worker: worker.status() == psutil.STATUS_STOPPED)
            if is_working(worker):
                return worker
            worker.resume()
        return None

    return eventually(catch, 60)


_EVERYWHERE = [
    kill_api,
    kill_worker,
    kill_service,
    pause_worker,
    stop_object_store,
    fill_disk,
    delete_index_files,
    damage_index_files,
]
FAULTS = {"sqlite": _EVERYWHERE, "postgres": [*_EVERYWHERE, restart_postgres]}


def strike(deployment, fault, rng):
    """One fault at a random moment of the traffic, and then the check that all is well."""
    try:
        with deployment.traffic.flowing():
            time.sleep(rng.uniform(0.1, 0.6))
            fault(deployment, rng)
            deployment.wait_for_answers()
            time.sleep(0.4)
        deployment.check_recovery()
    except Exception as error:
        error.add_note(f"The fault was {fault.__name__}.")
        for server in deployment.servers:
            lines = [
                line
                for line in server.log().splitlines()
                if '"event": "request"' not in line or '"status": 20' not in line
            ]
            error.add_note(f"The end of the log at {server.url}:\n" + "\n".join(lines[-25:]))
        raise
