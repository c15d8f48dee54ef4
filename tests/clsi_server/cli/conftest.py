import subprocess

import pytest

from tests.servers import CLSI, environment


@pytest.fixture
def clsi(server, collection, tmp_path):
    """Runs a client command in `tmp_path`, on the collection that `client` is bound to, and checks its exit status."""

    def run(command, *arguments, status=0, url=server.url, into=collection, input=None, **variables):
        done = subprocess.run(
            [CLSI, command, "--collection", into, *map(str, arguments)],
            env=environment(CLSI_URL=url, **variables),
            cwd=tmp_path,
            input=input,
            capture_output=True,
            encoding="utf-8",
            timeout=120,
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run
