import msgspec
import pytest

from clsi_server.errors import UnreadableIndex
from clsi_server.index import Generation, Snapshot, files
from clsi_server.search import search
from clsi_server.search.request import SearchRequest
from clsi_server.settings import Settings
from tests.indexes import snapshot_of, topical_documents


@pytest.fixture
def saved(tmp_path):
    snapshot = snapshot_of(topical_documents(60), synonyms=[["t1w1 t1w2", "t2w0"]])
    files.save(tmp_path / "index", snapshot.generation)
    return snapshot, tmp_path / "index"


def test_a_mapped_generation_answers_as_the_built_one_even_once_its_file_is_gone(saved):
    built, path = saved
    mapped = Snapshot.of(files.load(path, Generation), 1)
    path.unlink()
    files.release(mapped.segments[0].batch.forward.data)

    before, after = (search(each, SearchRequest(q="t2w0 t3w1"), Settings()).hits for each in (built, mapped))

    assert before
    assert msgspec.json.encode(after) == msgspec.json.encode(before)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "not an index file"),
        (lambda data: data[: len(data) // 2], "checksum"),
        (lambda data: data[:999] + bytes([data[999] ^ 1]) + data[1000:], "checksum"),
        (lambda data: data[:4] + b"\xff" + data[5:], "format version 255"),
        (lambda data: data[:8] + bytes([data[8] ^ 1]) + data[9:], "cannot be read"),
    ],
)
def test_a_damaged_file_is_refused_with_the_cause(saved, damage, cause):
    _, path = saved
    path.write_bytes(damage(path.read_bytes()))

    with pytest.raises(UnreadableIndex, match=cause):
        files.load(path, Generation)


def test_a_file_damaged_in_place_just_after_it_was_saved_is_refused(saved):
    _, path = saved
    assert files.load(path, Generation).segments[0].projected.texts == 60
    with path.open("r+b") as file:
        file.seek(999)
        file.write(b"damage")

    with pytest.raises(UnreadableIndex, match="checksum"):
        files.load(path, Generation)
