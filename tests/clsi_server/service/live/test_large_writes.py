"""Writes that are too large to handle at once, and many writes to the same documents."""

import json
import tracemalloc

import pytest

from clsi_server.errors import TooLarge
from clsi_server.formats.options import UploadOptions
from clsi_server.index import pieces
from clsi_server.service import writes
from tests.hosts import notes
from tests.servers import eventually


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(pieces, "_GROUP_WEIGHT", 10_000)
    monkeypatch.setattr(pieces, "_LEAST_SEGMENT_WEIGHT", 200_000)


def by_id(documents):
    return sorted(documents, key=lambda document: document["id"])


def test_a_write_of_several_segments_is_found_whole_from_its_file_and_from_the_database(
    open_host, database_url, small_pieces
):
    writer, elsewhere = open_host(database_url=database_url), open_host("other", database_url=database_url)
    written = [*notes(3000), {"id": "long", "text": "comet " * 20_000}]
    writer.add(written)
    writer.add([{"id": note["id"], "seen": 1} for note in written], patch=True)

    for host in (writer, elsewhere):
        assert host.exported() == by_id(note | {"seen": 1} for note in written)
        assert host.found("own2999x") == ["n2999"]
        assert (host.stats()["segments"] > 3, len(host.files("*.segment"))) == (True, 1)
    assert writer.rebuild().result.documents == 3001


def test_a_large_write_that_fails_late_stores_nothing_and_leaves_no_file(host, monkeypatch):
    def refuse(*_):
        raise TooLarge("document_too_large", "The last document is too large.")

    host.add(notes(1))
    with monkeypatch.context() as patch:
        patch.setattr(writes.documents, "_log", refuse)
        with pytest.raises(TooLarge):
            host.add(notes(600))
    host.builders.shutdown()

    assert (host.exported(), host.files("*.segment"), host.files(".*.partial")) == (notes(1), [], [])


@pytest.mark.parametrize("new_each_time", [0, 1])
def test_patching_the_same_documents_again_and_again_keeps_the_tail_small(open_host, new_each_time):
    host = open_host()
    host.add(notes(600))
    for turn in range(40):
        host.add([{"id": f"n{n}", "turn": turn} for n in range(600)] + notes(new_each_time, 600 + turn), patch=True)

    for reader in (host, open_host()):
        state = reader.catch_up("c")
        assert reader.exported() == by_id(notes(600, turn=39) + notes(40 * new_each_time, 600))
        assert len(state.snapshot.segments) <= 8
        assert state.snapshot.size <= 2 * state.snapshot.documents
        assert len(state.files) == 1
    eventually(lambda: len(host.files("*.segment*")) <= 2)


def test_a_deleted_document_stays_gone_when_the_tail_is_cut_down_and_merged(host):
    host.add(notes(10))
    host.rebuild()
    for number in range(10):
        host.add(notes(1, number, again=True))
        host.found()
        if number % 2:
            writes.delete(host, "c", f"n{number - 1}")
        assert [note["id"] for note in host.exported()] == [f"n{n}" for n in range(10) if n % 2 or n >= number]


@pytest.mark.parametrize(
    "fields",
    [{"vector": [n / 7 for n in range(384)]}, {"text": "green tea in a pot " * 200}],
    ids=["floats", "prose"],
)
def test_an_upload_takes_less_than_five_times_its_body(host, fields):
    host.add(notes(600))
    host.found("heart")
    line = json.dumps(fields)[1:]
    body = "\n".join(f'{{"id":{number},{line}' for number in range(25_000_000 // len(line))).encode()

    tracemalloc.start()
    try:
        writes.upload(host, "c", body, "application/x-ndjson", None, UploadOptions())
        documents = host.stats()["documents"]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert documents == 601 + body.count(b"\n")
    assert len(body) + peak < 5 * len(body)
