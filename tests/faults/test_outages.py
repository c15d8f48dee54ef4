"""What callers see while something that the service depends on is down or full."""

import os
import shutil
import time
from pathlib import Path

from numba.core.caching import UserProvidedCacheLocator

import clsi
from tests.calls import add, exported, found, ok, refused, reindex, search
from tests.disks import filled, small_disk
from tests.hosts import notes
from tests.servers import ADMIN_KEY, Postgres, Server, eventually


def test_while_the_database_is_down_searches_go_on_and_writes_get_a_503(start_server):
    with Postgres() as postgres:
        server = start_server(
            CLSI_DATABASE_URL=postgres.create_database(), CLSI_ADMIN_KEY=ADMIN_KEY, CLSI_IDLE_SECONDS=0.6
        )
        with server.client() as client:
            add(client, notes(40))
            reindex(client)
            key = {"Authorization": f"Bearer {ok(client.post('/admin/keys', json={'role': 'search'}))['key']}"}
            before = ok(client.get("/search?q=heart", headers=key))["hits"]

            postgres.stop("immediate")
            eventually(lambda: server.events("database down"))
            for write in (client.post("/documents", json=notes(1, 40)), client.delete("/documents/n0")):
                assert "127.0.0.1" not in refused(write, 503, "database_unavailable")
                assert write.headers["Retry-After"]
            time.sleep(1.5)  # long enough for an idle collection to be closed, were the database up
            assert ok(client.get("/search?q=heart", headers=key))["hits"] == before
            assert len(exported(client)) == 40
            ok(client.get("/ready"))

            postgres.start()
            add(client, notes(1, 40))
            reindex(client)
            assert found(client, "own40x", match="all") == ["n40"]
            assert len(server.events("process started")) == 2, "nothing died of it"
        server.stop()


def test_on_a_full_disk_a_write_says_so_and_searches_go_on_until_there_is_room():
    with small_disk(32) as disk, Server(disk / "data") as server, server.client() as client:
        add(client, notes(40))
        reindex(client)
        before = search(client, "heart")["hits"]

        with filled(disk):
            assert "disk is full" in refused(client.post("/documents", json=notes(5000, 40)), 503, "disk_full")
            assert search(client, "heart")["hits"] == before
            assert len(exported(client)) == 40

        add(client, notes(5000, 40))
        assert reindex(client)["result"]["documents"] == 5040


def test_it_starts_with_a_read_only_root_and_no_home_folder(tmp_path):
    """As the image does: with its kernels compiled, in a folder that cannot be written either."""
    with small_disk(256) as disk:
        with Server(disk / "data"):
            kernels = os.environ.get("NUMBA_CACHE_DIR") or gather_kernels(tmp_path)
        server = Server(disk / "data", HOME="/nonexistent", TMPDIR=None, NUMBA_CACHE_DIR=kernels)
        make_read_only(server, tmp_path)
        with server, server.client() as client:
            add(client, notes(600))
            reindex(client)
            assert found(client, "own7x", match="all") == ["n7"]
            assert [client.get(page).status_code for page in ("/docs", "/")] == [200, 200]
            assert any((disk / "data/index/.kernels").iterdir())


def test_where_nothing_can_be_written_it_says_so(tmp_path):
    with small_disk(1) as disk:
        (disk / "data/index/.kernels").mkdir(parents=True)
        server = Server(disk / "data", HOME="/nonexistent", TMPDIR=None, NUMBA_CACHE_DIR=None)
        make_read_only(server, tmp_path, disk / "data")

        assert server.launch().process.wait(60) == 1
        assert server.log().startswith("Error: Cannot write to the data folder")
        assert "CLSI_DATA_DIR" in server.log()


def make_read_only(server, *paths):
    """The root, and the file systems of the source and these paths. Only this server's mount namespace sees it."""
    mounts = {next(folder for folder in path.parents if folder.is_mount()) for path in (*paths, Path(clsi.__file__))}
    script = "".join(f"mount -o remount,bind,ro {folder} && " for folder in {Path("/"), *mounts}) + 'exec "$@"'
    server.arguments = ["unshare", "--mount", "--propagation=private", "sh", "-c", script, "sh", *server.arguments]


def gather_kernels(folder):
    """Lay out the kernels that lie beside their sources as numba would under NUMBA_CACHE_DIR."""
    for path in Path(clsi.__file__).parents[1].glob("clsi*/**/__pycache__/*.nb?"):
        target = folder / UserProvidedCacheLocator.get_suitable_cache_subpath(str(path.parent))
        target.mkdir(exist_ok=True)
        shutil.copy(path, target)
    return folder
