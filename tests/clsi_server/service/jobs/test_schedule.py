"""When rebuilds happen, on a made-up clock."""

from dataclasses import replace
from itertools import pairwise
from types import SimpleNamespace

import pytest

from clsi_server.service import collections
from clsi_server.service.jobs import queue, schedule
from clsi_server.service.jobs.attempts import MERGE
from clsi_server.service.jobs.schedule import Activity, Scheduler, due_at
from clsi_server.store.collections import Published
from tests.hosts import notes
from tests.servers import eventually


@pytest.fixture
def empty(host):
    return host.catch_up("default").collection


def simulate(collection, size, every, count):
    """(time, documents) of each rebuild, for `count` writes of `size` new documents, one `every` so many seconds."""
    rebuilds, activity = [], None
    for step in range(count):
        now = step * every
        collection = replace(collection, changes=collection.changes + size)
        activity = (activity or Activity(collection.generation_changes, now, now, 0)).after(collection.changes, now)
        due, held = due_at(collection, activity), collection.changes
        if due < now + every or step == count - 1:
            rebuilds.append((max(due, now), held))
            generation = Published("", step, "", held, held * 20e-6, due)
            collection, activity = replace(collection, generation=generation, generation_changes=held), None
    return rebuilds


@pytest.mark.parametrize(("size", "every", "count"), [(5000, 0.15, 20), (5000, 0.2, 200), (50_000, 1.5, 20)])
def test_a_fast_upload_gets_one_rebuild_soon_after_its_end(empty, size, every, count):
    ((at, documents),) = simulate(empty, size, every, count)

    assert documents == size * count
    assert at - (count - 1) * every < 0.2 * count * every


def test_a_steady_trickle_does_not_starve_rebuilds(empty):
    rebuilds = simulate(empty, 1, 0.05, 20_000)

    assert rebuilds[0][0] < 11
    for (earlier, held), (later, documents) in pairwise(rebuilds[:-1]):
        assert later - earlier < 61 or documents - held <= 0.1 * held + 1
    assert len(rebuilds) > 25


@pytest.mark.parametrize(("held", "wait"), [(100, 60), (600, 60), (200_000, 20_000)])
def test_a_few_changes_wait_a_minute_or_a_tenth_of_a_second_for_each_document(empty, held, wait):
    generation = Published("", 1, "", held, 1.0, 0.0)
    collection = replace(empty, generation=generation, generation_changes=held, changes=held + 2)
    activity = Activity(held + 2, 5.0, 7.0, 1)

    assert due_at(collection, activity) == 5 + wait
    assert due_at(replace(collection, stale=True), activity) < 8
    assert due_at(replace(collection, changes=held + held // 10), activity) < 8


@pytest.mark.parametrize(("size", "every"), [(5000, 0.15), (5000, 3), (100, 1)])
def test_the_rebuilds_of_a_long_upload_cost_in_proportion_to_it(empty, size, every):
    for count in (1000, 10_000):
        rebuilds = simulate(empty, size, every, count)
        idle_share = count * every / 50 / 20e-6  # what a fiftieth of the time pays for
        assert sum(documents for _, documents in rebuilds) < 12 * size * count + idle_share


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(schedule, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def test_a_tail_too_small_for_a_new_basis_is_merged_once_and_does_not_put_the_rebuild_off(open_host, clock):
    host = open_host(segment_bytes=256_000)
    scheduler = Scheduler(host)

    def merges_after(seconds):
        for step in (0, seconds):
            clock.now += step
            scheduler.queue_due()
        return [host.run(attempt) and attempt.lease.input == MERGE for attempt in iter(host.claim, None)]

    host.add(notes(1000))
    assert (merges_after(0), merges_after(1)) == ([True], [False]), "what fills a segment waits for no pause"
    host.add(notes(19, 1000))
    assert merges_after(1) == []
    host.add(notes(1, 1019))
    assert (merges_after(0.1), merges_after(1), merges_after(90)) == ([], [True], [])
    assert (merges_after(10), merges_after(1000)) == ([False], [])


def test_what_is_queued_unasked_and_what_is_not(host, clock):
    workers = Scheduler(host), Scheduler(host)

    def queued_after(seconds):
        for step in (0, seconds):
            clock.now += step
            for worker in workers:
                worker.queue_due()
        return [host.run(attempt).collection for attempt in iter(host.claim, None)]

    collections.change_settings(host, "manual", {"auto_reindex": False, "mode": "keyword"})
    host.add(notes(100), name="manual")
    host.add(notes(100))
    assert (queued_after(0.1), queued_after(1), queued_after(1000)) == ([], ["c"], [])

    host.add(notes(1, 100))
    assert (queued_after(30), queued_after(31)) == ([], ["c"])

    host.add(notes(50, 101))
    queue.cancel(host, queue.reindex(host, "c").id)
    assert queued_after(1) == [], "a cancelled rebuild does not come straight back"


def test_a_few_documents_on_a_new_subject_make_the_basis_stale_and_a_few_on_old_ones_do_not(host):
    for name in ("same", "new"):
        host.add(notes(400), name=name)
        host.rebuild(name)
    host.add(notes(10, 400), name="same")
    host.add([{"id": number, "text": "violin sonata cello concerto"} for number in range(10)], name="new")

    eventually(lambda: host.refresh("new").collection.stale)
    assert not host.refresh("same").collection.stale
