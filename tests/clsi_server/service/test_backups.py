import gzip
import subprocess
from datetime import UTC, datetime

import pytest

from clsi_server.errors import Conflict, InvalidInput, NotFound, Unauthenticated, Unavailable
from clsi_server.formats.options import UploadOptions
from clsi_server.service import backups, collections, documents, keys, writes
from tests.disks import filled, small_disk
from tests.hosts import notes
from tests.servers import CLSI, environment

AWKWARD = '{"id": "a/é", "z": 1.10, "big": 123456789012345678901234567890, "nul": "\\u0000", "line": "\u2028"}'.encode()


def test_a_backup_goes_from_sqlite_to_postgres_and_back(open_host, postgres, tmp_path):
    first = open_host()
    collections.change_settings(first, "c", {"synonyms": [["car", "auto"]], "rank": 3})
    first.add([*notes(600), {"no": "id"}, {"no": "id"}])
    writes.upload(first, "c", AWKWARD, "application/json", None, UploadOptions())
    writes.upload(first, "table", b"id,zip\na,00123\n", "text/csv", None, UploadOptions())
    revision = writes.delete(first, "c", "n5").revision
    key = keys.create(
        first, "search", ["c"], "tenant = 1", datetime(2100, 1, 1, tzinfo=UTC), name="shop", hidden_fields=["cost"]
    )
    token = keys.create_token(first, key, key.key, 600).token
    first.rebuild()

    source = first
    for folder, url in (("second", postgres.create_database()), ("third", None)):
        saved = backups.back_up(source, tmp_path / "backup.gz")
        source = open_host(folder, database_url=url)
        assert backups.restore(source, tmp_path / "backup.gz") == saved == backups.Contents(3, 603, 1)

        assert source.exported() == first.exported()
        assert documents.get(source.catch_up("c", revision), "a/é") == AWKWARD
        assert collections.settings(source, "c") == collections.settings(first, "c")
        assert source.stats("table")["column_types"] == first.stats("table")["column_types"] != {}
        assert source.keyring.find(key.key) == first.keyring.find(key.key)
        assert source.keyring.find(token).hidden_fields == ["cost"]
        source.rebuild()
        assert source.ranking() == first.ranking()
    assert key.key.encode() not in gzip.decompress((tmp_path / "backup.gz").read_bytes())


def test_a_backup_never_replaces_the_database(open_host):
    host = open_host(database_url=None)
    host.add(notes(2))

    with pytest.raises(InvalidInput, match="belongs to the database"):
        backups.back_up(host, host.config.data_dir / "clsi.db")
    assert host.exported() == notes(2)


def test_a_backup_is_of_one_moment_and_holds_up_no_writer(each_host, open_host, tmp_path, monkeypatch):
    each_host.add(notes(2))
    listing = backups.collections.listing

    def list_then_write(*arguments):
        found = listing(*arguments)
        each_host.add(notes(2, 1, later=True))
        return found

    with monkeypatch.context() as patch:
        patch.setattr(backups, "collections", type("Store", (), {"listing": list_then_write}))
        backups.back_up(each_host, tmp_path / "backup.gz")

    target = open_host("target", database_url=None)
    backups.restore(target, tmp_path / "backup.gz")
    assert (target.exported(), len(each_host.exported())) == (notes(2), 3)


def test_a_database_in_use_is_replaced_only_when_told_and_the_service_follows(host, tmp_path):
    host.add(notes(2))
    backups.back_up(host, tmp_path / "backup.gz")
    host.add(notes(2, 2))
    host.add(notes(1), name="later")
    key = keys.create(host, "admin")
    host.keyring.find(key.key)
    host.rebuild()

    with pytest.raises(Conflict, match="--replace"):
        backups.restore(host, tmp_path / "backup.gz")
    assert len(host.found()) == 4
    backups.restore(host, tmp_path / "backup.gz", replace=True)

    assert host.found() == ["n0", "n1"]
    with pytest.raises(NotFound):
        host.found(name="later")
    with pytest.raises(Unauthenticated):
        host.keyring.find(key.key)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda packed: packed[:-20],
        lambda packed: packed[:-8] + bytes(4) + packed[-4:],
        lambda packed: gzip.compress(gzip.decompress(packed).rsplit(b"\n", 2)[0]),
        lambda packed: gzip.compress(gzip.decompress(packed).replace(b'"format":2', b'"format":3')),
        lambda packed: gzip.compress(b'{"id": 1}\n'),
        lambda packed: b"SQLite format 3",
        lambda packed: b"",
    ],
    ids=["cut", "checksum", "no end", "newer", "an export", "a database", "empty"],
)
def test_a_bad_backup_changes_nothing(host, tmp_path, spoil):
    path = tmp_path / "backup.gz"
    host.add(notes(2))
    backups.back_up(host, path)
    host.add(notes(1, 2))
    path.write_bytes(spoil(path.read_bytes()))

    with pytest.raises(InvalidInput, match="Nothing was changed"):
        backups.restore(host, path, replace=True)
    assert host.exported() == notes(3)


def test_a_backup_that_fails_leaves_the_last_one_whole(host):
    host.add(notes(2))
    with small_disk(1) as disk:
        backups.back_up(host, disk / "backup.gz")
        before = (disk / "backup.gz").read_bytes()
        with filled(disk), pytest.raises(Unavailable, match="No space left"):
            backups.back_up(host, disk / "backup.gz")

        assert [(path.read_bytes(), path.stat().st_mode & 0o777) for path in disk.iterdir()] == [(before, 0o600)]


def test_the_commands_copy_one_data_folder_to_another(open_host, tmp_path):
    open_host("from", database_url=None).add(notes(3))

    for command, folder in (("backup", "from"), ("restore", "to")):
        variables = environment(CLSI_DATA_DIR=tmp_path / folder)
        done = subprocess.run([CLSI, command, "clsi.gz"], env=variables, cwd=tmp_path, capture_output=True, text=True)
        assert "3 documents in 2 collections, and 0 keys" in done.stdout, done.stderr

    assert open_host("to", database_url=None).exported() == notes(3)
