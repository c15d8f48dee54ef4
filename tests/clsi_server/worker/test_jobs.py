import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from clsi_server.errors import NotFound
from clsi_server.service import collections, writes
from clsi_server.service.jobs import queue
from clsi_server.service.jobs.attempts import next_attempt
from tests.hosts import after_saving, notes
from tests.servers import eventually


def test_100_requests_at_once_leave_one_rebuild_running_and_one_waiting(each_host):
    each_host.add(notes(8))

    def ask_and_claim(_):
        queue.reindex(each_host, "c")
        return each_host.claim()

    with ThreadPoolExecutor(10) as threads:
        attempts = [attempt for attempt in threads.map(ask_and_claim, range(100)) if attempt]

    assert len(attempts) == 1
    assert [job.status for job in queue.listing(each_host)] == ["queued", "running"]


def test_competing_workers_take_each_job_once(each_host):
    for number in range(12):
        each_host.add([], name=f"c{number}")
    queued = [queue.reindex(each_host, f"c{number}").id for number in range(12)]

    with ThreadPoolExecutor(4) as threads:
        taken = threads.map(lambda _: [attempt.lease.job for attempt in iter(each_host.claim, None)], range(4))

    assert sorted(job for some in taken for job in some) == sorted(queued)


def test_an_add_a_replace_and_a_delete_during_a_rebuild_are_in_force_after_it(each_host):
    def write():
        each_host.add([*notes(1, 40), {"id": "n0", "text": "comet orbit"}])
        writes.delete(each_host, "c", "n1")

    each_host.add(notes(40))
    assert each_host.rebuild(at="factorising", then=write).result.revision == 1

    assert each_host.found("own0x own1x own40x") == ["n40"]
    cosines = {hit.id: hit.cosine for hit in each_host.search("comet orbit", mode="semantic", limit=40).hits}
    assert cosines["n0"] == pytest.approx(1, abs=1e-5)
    assert each_host.stats()["pending"] == 3


def test_a_request_made_during_a_rebuild_that_covers_it_costs_no_second_one(host):
    host.add(notes(20))
    host.rebuild(at="factorising", then=lambda: queue.reindex(host, "c"))

    assert host.run(host.claim()).status == "succeeded"
    assert len(host.files("*.generation")) == 1
    host.rebuild()
    assert len(host.files("*.generation")) == 2, "one asked for afterwards is done in full"


def test_settings_changed_during_a_rebuild_get_their_own(host):
    host.add(notes(40))
    host.rebuild(at="factorising", then=lambda: collections.change_settings(host, "c", {"rank": 2}))
    assert host.stats()["rank"] > 2

    queue.get(host, host.run(host.claim()).id)
    assert host.stats()["rank"] == 2


def test_a_cancelled_rebuild_publishes_nothing(each_host):
    each_host.add(notes(20))
    each_host.rebuild()
    each_host.add(notes(5, 20))

    job = each_host.rebuild(at="saving", then=lambda: queue.cancel(each_host, queue.listing(each_host)[0].id))

    assert (job.status, each_host.claim()) == ("cancelled", None)
    assert each_host.refresh("c").collection.generation.revision == 1
    assert each_host.search("own22x").mode == "hybrid"


def test_a_cancelled_rebuild_stops_at_its_next_stage(host):
    def cancel():
        queue.cancel(host, queue.listing(host)[0].id)
        time.sleep(0.6)

    host.add(notes(20))
    host.rebuild(at="counting", then=cancel)

    assert host.files("*.generation") == []


def test_a_rebuild_of_a_dropped_collection_does_not_reach_its_namesake(each_host):
    def drop_and_make_again():
        collections.drop(each_host, "c")
        each_host.add(notes(1, 100))

    each_host.add(notes(20))
    with pytest.raises(NotFound):
        each_host.rebuild(at="saving", then=drop_and_make_again)

    assert (each_host.found(), each_host.refresh("c").collection.generation) == (["n100"], None)


def test_a_worker_that_wakes_after_its_lease_ran_out_cannot_publish(open_host, database_url, monkeypatch):
    sleeper, other = open_host(database_url=database_url, lease_seconds=0.01), open_host(database_url=database_url)

    def lose_the_job():
        attempt = eventually(other.claim)
        writes.delete(other, "c", "n3")
        assert other.run(attempt).status == "succeeded"

    sleeper.add(notes(20))
    after_saving(monkeypatch, "generation", lose_the_job)
    job = sleeper.rebuild()

    assert (job.status, job.attempts, job.result.documents) == ("succeeded", 2, 19)
    assert sleeper.refresh("c").collection.generation.revision == 2


def test_a_long_job_keeps_its_lease_and_shows_its_stage(open_host):
    host = open_host(lease_seconds=1)
    seen = []

    def linger():
        time.sleep(1.3)
        seen.extend([host.claim(), queue.listing(host)[0].stage])

    host.add(notes(20))
    assert host.rebuild(at="saving", then=linger).attempts == 1
    assert seen == [None, "projecting"]


def test_a_job_whose_workers_keep_dying_fails_with_that_cause(open_host, database_url):
    host = open_host(database_url=database_url, lease_seconds=0.01)
    host.add(notes(20))
    job = queue.reindex(host, "c")

    assert [eventually(host.claim).lease.attempt for _ in range(3)] == [1, 2, 3]
    eventually(lambda: host.claim() or queue.get(host, job.id).finished)

    job = queue.get(host, job.id)
    assert (job.status, job.attempts) == ("failed", 3)
    assert "stopped answering" in job.error
    assert host.rebuild().status == "succeeded"


def test_a_job_that_keeps_failing_is_retried_after_pauses_and_then_fails_with_its_cause(
    open_host, tmp_path, monkeypatch
):
    (tmp_path / "shared").write_text("a file where a folder should be")
    host = open_host(index_url=str(tmp_path / "shared"))
    host.add(notes(20))
    job = host.rebuild()

    clock = time.time
    for later in (10, 20):
        assert (job.status, job.stage, host.claim()) == ("running", "waiting to retry", None)
        monkeypatch.setattr(time, "time", lambda later=later: clock() + later)
        job = host.run(host.claim())

    assert (job.status, job.attempts, host.found("own1x")) == ("failed", 3, ["n1"])
    assert "CLSI_INDEX_URL" in job.error


def test_a_worker_that_is_stopped_hands_its_job_straight_to_the_next(host):
    stop = threading.Event()
    host.add(notes(20))
    queue.reindex(host, "c")
    host.run(next_attempt(host, stop), at="factorising", then=stop.set)

    job = host.run(host.claim())
    assert (job.status, job.attempts) == ("succeeded", 1)
