import asyncio
import stat
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from clsi_client import Client, Unavailable
from tests.indexes import topical_documents
from tests.servers import eventually, is_running


def test_an_embedded_service_rebuilds_in_private_and_ends_cleanly_under_an_event_loop(tmp_path, monkeypatch):
    monkeypatch.setenv("CLSI_DATABASE_URL", f"sqlite:///{tmp_path}/production.db")
    others = set(psutil.Process().children(recursive=True))

    async def cell():
        with Client.embedded(tmp_path / "data") as client:
            notes = client.collection("notes")
            notes.add({"id": id, **fields} for id, fields in topical_documents(60).items())
            eventually(lambda: notes.stats().rank, 60)
            assert notes.search(notes.documents().documents[0]["text"], mode="semantic").hits
            (supervisor,) = set(psutil.Process().children()) - others
            family = [supervisor, *supervisor.children(recursive=True)]
            assert not any(process.net_connections("inet") for process in family)
            (folder,) = {Path(each.laddr).parent for each in supervisor.net_connections("unix") if each.laddr}
            assert stat.S_IMODE(folder.stat().st_mode) == 0o700
        return family, folder

    family, folder = asyncio.run(cell())

    assert not any(map(is_running, family)) and not folder.exists()
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


def test_an_embedded_service_ends_with_an_owner_that_is_killed(tmp_path):
    code = (
        "from clsi_client import Client; notes = Client.embedded('.').collection(); print(notes.add({}).count); input()"
    )
    with psutil.Popen(
        [sys.executable, "-uc", code], cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as owner:
        assert owner.stdout.readline() == b"1\n"
        family = owner.children(recursive=True)
        owner.kill()

    assert family and eventually(lambda: not any(map(is_running, family)))


def test_a_service_that_cannot_start_says_why(tmp_path):
    with pytest.raises(Unavailable, match="CLSI_SLOW_SEARCHES"):
        Client.embedded(tmp_path, environment={"CLSI_SLOW_SEARCHES": "0"})
