"""Every process follows the database, whatever happened to it or to the index files."""

import random
import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psutil
import pytest
import sqlalchemy as sa

from clsi_server.errors import Conflict, InvalidInput, NotFound, Unavailable
from clsi_server.formats.options import UploadOptions
from clsi_server.service import cleanup, collections, documents, writes
from clsi_server.service.jobs import queue
from clsi_server.service.jobs.schedule import Scheduler
from clsi_server.service.live import history
from clsi_server.service.live.view import View
from clsi_server.store import collections as records
from clsi_server.store import documents as rows
from tests.disks import overwrite
from tests.hosts import after_saving, notes
from tests.servers import eventually


def rebuild_when_due(host):
    scheduler = Scheduler(host)
    return host.run(eventually(lambda: (scheduler.queue_due(), host.claim())[1]))


def test_random_writes_rebuilds_and_sweeps_leave_every_process_with_the_models_documents(open_host, database_url):
    hosts = [open_host(folder, database_url=database_url) for folder in ("one", "one", "two")]
    rng, model = random.Random(0), {}
    hosts[0].add([])
    for step in range(40):
        host, start = rng.choice(hosts), rng.randrange(700)
        chosen = notes(rng.choice([1, 30, 520]), start, step=step)
        match rng.choice(["add", "add", "patch", "ids", "filter", "rebuild", "sweep"]):
            case "add":
                host.add(chosen)
                model |= {note["id"]: note for note in chosen}
            case "patch":
                patches = [{"id": note["id"], "patched": step} for note in chosen]
                host.add(patches, patch=True)
                model |= {patch["id"]: model.get(patch["id"], {}) | patch for patch in patches}
            case "ids":
                deleted = writes.delete_ids(host, "c", [note["id"] for note in chosen])
                assert deleted.count == sum(model.pop(note["id"], None) is not None for note in chosen)
            case "filter" if steps := sorted({note["step"] for note in model.values() if "step" in note}):
                doomed = rng.choice(steps)
                writes.delete_matching(host, "c", f"step = {doomed}")
                model = {id: note for id, note in model.items() if note.get("step") != doomed}
            case "rebuild":
                queue.reindex(host, "c")
                assert host.run(host.claim()).status == "succeeded"
            case "sweep":
                cleanup.clean_up(host)
        assert rng.choice(hosts).exported() == [model[id] for id in sorted(model)], step


def test_the_fast_check_fails_after_a_write_on_this_host_and_not_otherwise(open_host):
    reader, writer = open_host(), open_host()
    writer.add(notes(3))
    reader.catch_up("c")
    writer.add(notes(1), name="another")
    assert reader.current("c").snapshot.revision == 1
    assert reader.current("c", min_revision=2) is None

    for number in range(3, 30):
        revision = writer.add(notes(1, number))
        state = reader.current("c")
        assert state is None or state.snapshot.revision == revision
        assert reader.found(f"own{number}x") == [f"n{number}"]


def test_another_host_sees_a_write_at_once_with_min_revision_and_soon_without(open_host):
    here, there = open_host("here"), open_host("there")
    here.add(notes(1))
    assert there.found("own0x") == ["n0"]

    assert there.found("own1x", min_revision=here.add(notes(1, 1))) == ["n1"]
    here.add(notes(1, 2))
    eventually(lambda: there.found("own2x"))
    with pytest.raises(Conflict, match="is at revision 3"):
        there.found(min_revision=4)


def test_a_writer_that_starts_first_and_commits_last_is_seen_by_every_replica(open_host, postgres):
    url = postgres.create_database()
    slow, quick, reader = (open_host(folder, database_url=url) for folder in ("slow", "quick", "reader"))
    quick.add([])
    with slow.database.writing() as connection:
        connection.execute(sa.select(sa.func.txid_current()))
        quick.add(notes(1))
        assert reader.found(min_revision=1) == ["n0"]
        collection = records.lock(connection, "c")
        rows.put(connection, collection, rows.next_write(collection, 1), ["late"], [b'{"id":"late"}'])

    eventually(lambda: reader.found() == quick.found() == ["late", "n0"])


def test_writers_that_wait_for_a_lock_hold_up_no_reader(open_host, database_url):
    holder, host = open_host(database_url=database_url), open_host(database_url=database_url)
    host.add(notes(1))

    with ThreadPoolExecutor(21) as threads, holder.database.writing(alone=True):
        waiting = [threads.submit(host.add, notes(1, number)) for number in range(1, 21)]
        time.sleep(0.3)
        assert threads.submit(host.exported).result(10) == notes(1)

    assert sorted(write.result() for write in waiting) == list(range(2, 22))


def test_writers_that_race_to_create_and_swap_a_collection_lose_nothing(each_host):
    def write(number):
        if number % 4 == 3:
            each_host.add([], name="d")
            each_host.add([])
            collections.swap(each_host, *random.sample(["c", "d"], 2))
        each_host.add(notes(1, number))

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(write, range(48)))

    stored = each_host.exported("c") + each_host.exported("d")
    assert sorted(note["id"] for note in stored) == sorted(note["id"] for note in notes(48))


def test_a_large_writes_text_is_split_once_through_swaps_and_rebuilds(open_host, monkeypatch):
    writer, reader = open_host(), open_host()
    monkeypatch.setattr(history.documents, "Rows", None)
    monkeypatch.setattr("clsi_server.index.rebuild.steps.build_large_batch", None)
    writer.add(notes(600))
    assert reader.found("own599x") == ["n599"]

    writer.rebuild(at="factorising", then=lambda: writer.add(notes(600, 600)))
    (hit,) = reader.search("heart artery clot", filter="id = n1000").hits
    assert (hit.cosine > 0.3, reader.stats()["pending"]) == (True, 600)
    assert writer.rebuild().result.documents == 1200


def test_a_large_write_whose_segment_cannot_be_built_is_acknowledged_and_found(host, monkeypatch):
    def exhausted(*_):
        raise MemoryError

    monkeypatch.setattr(writes, "build_segments", exhausted)

    assert (host.add(notes(600)), host.found("own599x")) == (1, ["n599"])


def test_a_busy_database_is_no_excuse_to_serve_a_deleted_document(open_host, monkeypatch):
    def busy():
        raise Unavailable("database_busy", "No connection came free.")

    writer, reader = open_host(), open_host()
    writer.add(notes(2))
    assert reader.found() == ["n0", "n1"]
    with monkeypatch.context() as patch:
        patch.setattr(reader.database, "reading", busy)
        writes.delete(writer, "c", "n0")
        with pytest.raises(Unavailable):
            reader.found()

    assert reader.found() == ["n1"]


def test_a_process_that_slept_through_a_delete_and_two_rebuilds_does_not_keep_the_document(each_host):
    each_host.add(notes(20))
    sleeper = View(each_host, "c")
    assert sleeper.refresh().snapshot.row_of("n3") >= 0
    writes.delete(each_host, "c", "n3")
    for number in (20, 21):
        each_host.add(notes(1, number))
        queue.reindex(each_host, "c")
        each_host.run(each_host.claim())

    with each_host.database.reading() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM documents").scalar() == 21, "the tombstone is gone"
    assert (sleeper.refresh().snapshot.row_of("n3"), sleeper.state.snapshot.documents) == (-1, 21)


@pytest.mark.parametrize("running", [False, True], ids=["stopped", "running"])
def test_the_index_follows_a_restored_database_that_reuses_its_revisions(open_host, tmp_path, running):
    first = open_host()
    first.add(notes(10))
    with closing(sqlite3.connect(tmp_path / "clsi.db")) as live, closing(sqlite3.connect(":memory:")) as copy:
        live.backup(copy)
        first.add(notes(600, 1000))
        first.rebuild()
        first.add(notes(600, 2000))
        assert first.found("own1000x own2000x") == ["n1000", "n2000"]
        copy.backup(live)

    second = open_host()
    assert (second.add(notes(600, 3000)), second.add(notes(600, 4000))) == (2, 3)
    host = first if running else second
    assert sorted(host.found("own1x own1000x own2000x own3000x own4000x")) == ["n1", "n3000", "n4000"]
    assert host.rebuild().result.documents == 1210


def cut_short(path):
    content = path.read_bytes()
    path.unlink()
    path.write_bytes(content[: len(content) // 2])


@pytest.mark.parametrize(
    "spoil", [overwrite, cut_short, lambda path: path.unlink()], ids=["overwritten", "cut", "deleted"]
)
@pytest.mark.parametrize("kind", ["generation", "model", "batch", "postings", "vectors"])
def test_spoilt_index_files_are_not_served_and_are_rebuilt_unasked(open_host, spoil, kind):
    running = open_host()
    collections.change_settings(running, "c", {"auto_reindex": False})
    running.add(notes(600))
    running.rebuild()
    running.add(notes(600, 600))
    before = running.exported()

    for path in running.files(f"*.{kind}") + running.files("*.segment"):
        spoil(path)
    # The process that has the files mapped notices by itself.
    assert rebuild_when_due(running).status == "succeeded"

    for host in (running, open_host()):
        eventually(lambda host=host: host.stats()["pending"] == 0)
        assert host.exported() == before
        host.check_ready()


def test_with_no_index_files_keywords_serve_until_the_rebuild_gives_the_same_ranking(open_host, tmp_path):
    first = open_host("first")
    first.add(notes(600))
    first.rebuild()

    second = open_host("second")
    assert (second.search("own5x").mode, second.found("own5x")) == ("keyword", ["n5"])
    second.check_ready()
    rebuild_when_due(second)
    eventually(lambda: second.stats()["pending"] == 0)
    assert second.ranking() == first.ranking()


def test_a_file_written_over_during_a_rebuild_does_not_reach_the_next_generation(host):
    host.add(notes(600))
    job = host.rebuild(at="factorising", then=lambda: overwrite(host.files("*.segment")[0]))

    assert (job.status, "written over" in job.error) == ("running", True)
    assert host.run(eventually(host.claim)).status == "succeeded"
    assert host.exported() == sorted(notes(600), key=lambda note: note["id"])


def test_a_delete_by_filter_does_not_trust_a_file_that_was_written_over_as_it_ran(host, monkeypatch):
    host.add(notes(600))
    (path,), filtered = host.files("*.segment"), writes.guarded_rows
    sound = path.read_bytes()

    def spoil_then_filter(*arguments):
        monkeypatch.setattr(writes, "guarded_rows", filtered)
        chosen = filtered(*arguments)
        with path.open("r+b") as file:
            file.write(sound.replace(b"n123n124", b"n321n124"))
        return chosen

    monkeypatch.setattr(writes, "guarded_rows", spoil_then_filter)
    writes.delete_matching(host, "c", "id = n123")

    assert host.found("own123x own321x") == ["n321"]


def test_a_process_that_cannot_read_the_rebuilt_generation_either_is_not_ready(open_host):
    worker, replica = open_host("worker"), open_host("replica")
    worker.add(notes(20))
    worker.rebuild()
    assert replica.found("own5x") == ["n5"]
    rebuild_when_due(worker)

    def refusal():
        try:
            return replica.check_ready()
        except Unavailable as error:
            return error.message

    assert "CLSI_INDEX_URL" in eventually(refusal)
    assert replica.found("own5x") == ["n5"]
    shutil.copytree(worker.config.index_dir, replica.config.index_dir, dirs_exist_ok=True)
    eventually(lambda: not refusal())


def test_sweeping_keeps_only_what_is_in_use_and_what_is_not_ours(open_host, tmp_path):
    host = open_host(index_url=str(tmp_path / "shared"))
    for name in ("c", "dropped"):
        host.add(notes(600), name=name)
        host.rebuild(name)
    (tmp_path / "shared" / "notes.txt").write_text("someone else's")
    collections.drop(host, "dropped")
    host.rebuild(at="saving", then=lambda: cleanup.clean_up(host))
    host.add(notes(600, 600))
    cleanup.clean_up(host)

    (segment,) = host.files("*.segment")
    assert {path.name for path in host.files("*") if path.suffix != ".lock"} == {*host.published(), segment.name}
    assert sorted(path.name for path in (tmp_path / "shared").rglob("*.*")) == [*sorted(host.published()), "notes.txt"]
    assert open_host("new", index_url=str(tmp_path / "shared")).ranking() == host.ranking()


def test_a_generation_that_is_saved_but_not_yet_published_is_not_swept(host, monkeypatch):
    after_saving(monkeypatch, "generation", lambda: cleanup.clean_up(host))
    host.add(notes(20))
    host.rebuild()

    assert host.search("heart").mode == "hybrid"


def test_collections_close_when_idle_or_too_many_and_open_again(open_host):
    host = open_host(open_collections=2, idle_seconds=1.2)
    names = ["a", "b", "c"]
    for name in names:
        host.add(notes(3), name=name)
        host.rebuild(name)

    def mapped():
        return {
            Path(area.path).parent for area in psutil.Process().memory_maps() if str(host.config.index_dir) in area.path
        }

    assert len(mapped()) == 3
    eventually(lambda: len(mapped()) == 2)
    eventually(lambda: not mapped())
    assert [host.found("own1x", name) for name in names] == [["n1"]] * 3


def test_a_tables_column_keeps_its_type_across_uploads_and_hosts(open_host):
    here, there = open_host("here"), open_host("there")

    def upload(host, text):
        writes.upload(host, "c", text.encode(), "text/csv", None, UploadOptions())

    upload(here, "id,zip,price\na,00123,4\n")
    upload(there, "id,zip,price\nb,90210,5\n")
    assert here.exported() == [{"id": "a", "zip": "00123", "price": 4}, {"id": "b", "zip": "90210", "price": 5}]


def test_an_upload_read_under_settings_that_then_change_is_read_again(host, monkeypatch):
    read = writes.read_upload

    def read_then_change(*arguments):
        collections.change_settings(host, "c", {"id_field": "sku"})
        return read(*arguments)

    monkeypatch.setattr(writes, "read_upload", read_then_change)
    host.add([{"id": "old", "sku": "new"}])

    assert host.found() == ["new"]


@pytest.mark.parametrize("document", [{"id": "old", "sku": "new"}, {"id": None, "sku": "new"}])
def test_a_write_uses_the_id_field_that_this_process_has_not_heard_of_yet(host, document, monkeypatch):
    host.add([{"id": "first"}])
    before = host.catch_up("c")
    collections.change_settings(host, "c", {"id_field": "sku"})
    with monkeypatch.context() as patched:
        patched.setattr(host, "current", lambda _: before)
        host.add([document])

    assert sorted(host.found()) == ["first", "new"]


def test_a_refused_first_write_creates_no_collection(host):
    with pytest.raises(InvalidInput):
        host.add([{"text": "a patch with no id"}], patch=True)
    with pytest.raises(NotFound):
        writes.delete_ids(host, "c", ["a"])

    assert [collection.name for collection in collections.listing(host)] == ["default"]


def test_an_export_stays_at_its_revision(host):
    host.add(notes(6000))
    chunks = documents.export(host.catch_up("c")).chunks
    first = next(chunks)
    collections.drop(host, "c")

    assert first.count(b"\n") < 6000 == b"".join([first, *chunks]).count(b"\n")
