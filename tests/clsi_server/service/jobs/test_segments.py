"""What rebuilds and merges write, keep and remove."""

import random

import pytest

from clsi_server.service import cleanup, collections, writes
from clsi_server.service.jobs import queue
from clsi_server.service.jobs.attempts import MERGE
from clsi_server.service.jobs.schedule import Scheduler
from clsi_server.store import collections as records
from clsi_server.store import jobs
from tests.disks import overwrite
from tests.hosts import notes
from tests.servers import eventually

KINDS = ["batch", "postings", "vectors", "model"]


def kinds(names):
    return sorted(name.rpartition(".")[2] for name in names)


def snapshot(host):
    """Once the published generation has been swapped in."""
    generation = host.refresh("c").collection.generation
    eventually(lambda: not generation or host.catch_up("c").snapshot.generation.id == generation.name)
    return host.catch_up("c").snapshot


def by_id(documents):
    return sorted(documents, key=lambda document: document["id"])


@pytest.fixture
def host(open_host):
    """About 600 notes fill a segment."""
    return open_host(segment_bytes=120_000)


def test_a_new_basis_writes_only_a_model_vectors_and_a_manifest(host):
    host.add(notes(2000))
    host.rebuild()
    cleanup.clean_up(host)
    before, segments = set(host.files("*")), len(snapshot(host).segments)

    collections.change_settings(host, "c", {"rank": 3})
    host.run(host.claim())

    assert kinds(path.name for path in set(host.files("*")) - before) == [
        "generation",
        "model",
        *["vectors"] * segments,
    ]
    assert (segments > 2, snapshot(host).model.space.rank, host.found("own7x")) == (True, 3, ["n7"])


def test_new_stop_words_rewrite_the_postings_but_not_the_documents(host):
    host.add(notes(2000))
    host.rebuild()
    before = host.published()

    collections.change_settings(host, "c", {"stop_words": ["heart"]})
    host.run(host.claim())

    assert set(kinds(host.published() & before)) == {"batch"}
    assert "batch" not in kinds(host.published() - before)


def test_a_change_of_weights_applies_at_once_with_no_job_and_survives_a_restart(open_host):
    host = open_host()
    collections.change_settings(host, "c", {"searchable": {"title": 5, "text": 1}})
    host.add([*notes(40), {"id": "a", "title": "zebra", "text": "pen"}, {"id": "b", "title": "pen", "text": "zebra"}])
    host.rebuild()
    files = host.published()
    assert host.found("zebra") == ["a", "b"]

    collections.change_settings(host, "c", {"searchable": {"text": 5, "title": 1}})

    assert host.found("zebra") == ["b", "a"]
    Scheduler(host).queue_due()
    assert (host.claim(), host.refresh("c").collection.stale, host.published()) == (None, False, files)
    host.add([{"id": "c", "title": "zebra", "text": "pen"}])
    host.add([*notes(600, 40), {"id": "d", "title": "pen", "text": "zebra"}])
    for step in lambda: None, host.merge, host.rebuild:
        step()
        snapshot(host)
        for each in host, open_host():
            hits = each.search("zebra", mode="keyword").hits
            assert [(hit.id, hit.score) for hit in hits] == [
                *zip("bdac", [hits[0].score] * 2 + [hits[2].score] * 2, strict=True)
            ]
            assert each.stats()["searchable"] == {"text": 5, "title": 1}


def test_a_field_that_joins_the_setting_is_searched_at_once_and_gets_a_rebuild(host):
    collections.change_settings(host, "c", {"searchable": {"text": 1}})
    host.add(notes(40, maker="acme"))
    host.rebuild()
    assert host.found("acme") == []

    collections.change_settings(host, "c", {"searchable": {"text": 1, "maker": 1}})

    assert host.search("acme", mode="keyword").total == 40
    assert host.run(host.claim()).status == "succeeded"


@pytest.mark.parametrize("has_basis", [True, False])
def test_a_merge_keeps_the_model_and_changes_no_answer(host, open_host, has_basis):
    host.add(notes(1500))
    if has_basis:
        host.rebuild()
        snapshot(host)
    for turn in range(2):
        host.add(notes(700, 1450 + 1000 * turn, turn=turn))
        host.add(notes(3, 10, turn=turn))
        writes.delete_ids(host, "c", [f"n{20 + turn}", f"n{1460 + turn}"])

        def answers(each):
            found = [
                each.search("heart clot own11x", mode=mode, limit=50) for mode in ("keyword", "hybrid", "semantic")
            ]
            stats = each.stats()
            ranked = [(answer.mode, answer.total, [(hit.id, hit.score) for hit in answer.hits]) for answer in found]
            return ranked, each.exported(), stats["documents"], stats["pending"], stats["rank"]

        before, model, files = answers(host), snapshot(host).model.id, has_basis and host.published()
        host.merge()
        cleanup.clean_up(host)

        assert (snapshot(host).model.id, len(snapshot(host).tail), host.files("*.segment")) == (model, 0, [])
        assert answers(host) == answers(open_host()) == before
        assert not files or set(KINDS) <= set(kinds(files & host.published()))
    assert host.rebuild().result.documents == len(before[1])
    assert (snapshot(host).model.id != model, host.stats()["pending"], host.exported()) == (True, 0, before[1])


def queue_merge(host):
    with host.database.writing() as connection:
        jobs.enqueue(connection, records.lock(connection, "c"), "rebuild", MERGE)


@pytest.mark.parametrize("when", ["waiting", "running", "running, then handed back"])
def test_a_rebuild_that_is_asked_for_beside_a_merge_learns_a_basis(host, when):
    host.add(notes(40))
    queue_merge(host)
    if when == "waiting":
        queue.reindex(host, "c")
    else:
        attempt = host.claim()
        queue.reindex(host, "c")
        if when != "running":
            attempt._stop.set()
        host.run(attempt)

    for attempt in iter(host.claim, None):
        host.run(attempt)

    assert snapshot(host).model.space.rank


def everything_in_files(host):
    """The bytes of every index file, and of every body and id that they hold, live or not."""
    cleanup.clean_up(host)
    batches = [segment.batch for segment in snapshot(host).segments]
    assert len(batches) == len(host.files("*.batch")) and any(len(batch.bodies.dictionary) for batch in batches)
    bodies = [bytes(batch.bodies.view(row)) for batch in batches for row in range(len(batch))]
    return b"".join([*bodies, *(path.read_bytes() for path in host.files("*"))])


@pytest.mark.parametrize(
    "history",
    [
        "delete",
        "delete merge merge",
        "replace merge delete merge",
        "replace rebuild delete",
        "delete replace",
        "delete replace merge",
        "delete merge replace",
    ],
)
def test_a_deleted_documents_text_is_in_no_index_file_after_a_rebuild(open_host, database_url, history):
    host = open_host(segment_bytes=1_000_000, database_url=database_url)
    doomed = notes(200, 1000, diagnosis="zebraquartz")
    doomed = [note | {"diagnosis": f"zebraquartz {n * 7919:x}"} for n, note in enumerate(doomed)]
    host.add([*notes(1000), *doomed, *notes(6000, 1200)])
    host.rebuild()
    assert b"zebraquartz" in everything_in_files(host)

    for step in history.split():
        match step:
            case "delete":
                writes.delete_ids(host, "c", [note["id"] for note in doomed])
            case "replace":
                host.add(notes(200, 1000))
            case _:
                host.add(notes(5, 9000))
                getattr(host, step)()
    host.rebuild()

    assert b"zebraquartz" not in everything_in_files(host)


def test_a_rebuild_rewrites_only_the_segments_that_hold_deleted_text(host):
    host.add(notes(2000))
    host.rebuild()
    before = {name for name in host.published() if name.endswith(".batch")}
    for id in "n1", "n2":
        host.add([{"id": id, "text": "replaced"}])
    host.rebuild()
    assert before <= host.published()

    writes.delete(host, "c", "n1500")
    host.rebuild()

    assert len(before - host.published()) == 1


def test_documents_of_very_unequal_sizes_keep_to_the_bound(host):
    long = [{"id": f"a{n}", "text": "heart blood " * 2000} for n in range(20)]
    host.add([*long, *notes(1000), {"id": "z", "text": "comet " * 50_000}])
    host.rebuild()

    batches = [segment.batch for segment in snapshot(host).segments]
    assert [each.ids.tolist() for each in batches if each.bodies.sizes.sum() > 120_000] == [["z"]]


def test_segments_stay_within_the_bound_and_few_and_are_seldom_rewritten(host):
    rng, model, seen, uploaded, written = random.Random(0), {}, set(), 0, 0
    for turn in range(40):
        added = notes(
            rng.choice([1, 20, 150, 700]), rng.randrange(len(model) + 1) if turn % 4 == 3 else uploaded, turn=turn
        )
        host.add(added)
        gone = rng.sample(sorted(model), min(len(model), rng.choice([0, 3, 60])))
        writes.delete_ids(host, "c", gone)
        model = {id: note for id, note in (model | {note["id"]: note for note in added}).items() if id not in gone}
        host.merge()

        now = snapshot(host)
        weights = [segment.batch.weight for segment in now.segments]
        assert max(weights) <= 1.05 * 120_000
        assert len(weights) <= 2 * sum(weights) / 120_000 + 3
        assert now.documents == len(model) >= 0.75 * now.size
        sizes = {tuple(segment.batch.ids.tolist()): len(segment) for segment in now.segments}
        uploaded, written = uploaded + len(added), written + sum(sizes[ids] for ids in sizes.keys() - seen)
        seen = sizes.keys()

    assert host.exported() == by_id(model.values())
    assert written < 3 * uploaded


@pytest.mark.parametrize("job", ["merge", "rebuild"])
def test_kept_files_that_the_store_has_lost_are_sent_again(open_host, tmp_path, job):
    config = {"segment_bytes": 120_000, "index_url": str(tmp_path / "store")}
    host = open_host(**config)
    host.add(notes(2000))
    host.rebuild()
    before = host.published()
    for path in tmp_path.glob("store/*/*"):
        path.unlink()

    host.add(notes(1, 2000))
    getattr(host, job)()

    assert host.published() & before
    assert {path.name for path in tmp_path.glob("store/*/*")} == host.published()
    assert open_host("new", **config).ranking() == host.ranking()


@pytest.mark.parametrize("kind", [*KINDS, "generation"])
@pytest.mark.parametrize("who", ["has good copies", "has none"])
def test_files_that_the_store_has_damaged_are_sent_again(open_host, tmp_path, kind, who):
    config = {"segment_bytes": 120_000, "index_url": str(tmp_path / "store")}
    first = open_host(**config)
    first.add(notes(2000))
    first.rebuild()
    for path in tmp_path.glob(f"store/*/*.{kind}"):
        overwrite(path)

    second = open_host("second", **config)
    assert (second.search("own5x").mode, second.found("own5x")) == ("keyword", ["n5"])
    worker = first if who == "has good copies" else second
    scheduler = Scheduler(worker)
    assert worker.run(eventually(lambda: (scheduler.queue_due(), worker.claim())[1])).status == "succeeded"

    eventually(lambda: second.stats()["rank"])
    assert open_host("third", **config).ranking() == second.ranking() == first.ranking()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("spoil", [overwrite, lambda path: path.unlink()], ids=["overwritten", "deleted"])
def test_a_merge_hands_on_no_spoilt_file(host, open_host, kind, spoil):
    host.add(notes(2000))
    host.rebuild()
    cleanup.clean_up(host)
    host.add(notes(1, 2000))
    queue_merge(host)
    attempt = host.claim()
    spoil(max(host.files(f"*.{kind}"), key=lambda path: path.stat().st_size))

    assert host.run(attempt).status == "succeeded"

    other = open_host()
    assert other.found("own2000x") == ["n2000"]
    scheduler = Scheduler(other)
    if not other.stats()["rank"]:
        eventually(
            lambda: (scheduler.queue_due(), (attempt := other.claim()) and other.run(attempt), other.stats()["rank"])[2]
        )
    assert other.ranking() and other.exported() == by_id(notes(2001))


def test_a_rebuild_goes_on_when_the_file_of_a_large_write_is_removed_under_it(host):
    host.add(notes(2000))
    queue.reindex(host, "c")
    (file,) = host.files("*.segment")

    job = host.run(host.claim(), at="merging", then=lambda: file.unlink(missing_ok=True))

    assert (file.exists(), job.status, snapshot(host).model.documents) == (False, "succeeded", 2000)


def test_a_damaged_file_that_two_generations_share_is_not_taken_for_unshared_storage(host, open_host):
    host.add(notes(2000))
    host.rebuild()
    cleanup.clean_up(host)
    host.add(notes(1, 2000))
    queue_merge(host)
    attempt, other = host.claim(), open_host()

    def damage():
        if not other.current("c"):
            overwrite(max(host.files("*.postings"), key=lambda path: path.stat().st_size))
            assert other.stats()["rank"] == 0

    assert host.run(attempt, at="saving", then=damage).status == "succeeded"
    other.swap_in("c")

    other.check_ready()
    assert other.found("own2000x") == ["n2000"]
