"""Real processes for tests: `clsi serve`, `clsi worker` and a throwaway Postgres cluster."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import httpx
import psutil
import psycopg
import pytest

CLSI = str(Path(sys.executable).with_name("clsi"))
ADMIN_KEY = "an-admin-key-for-the-tests"
# The first start in a fresh checkout compiles the kernels.
START_SECONDS = 300


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(condition, seconds=20, every=0.02):
    """Poll until the condition gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(every)
    return result


def environment(**variables):
    """Our environment without its CLSI_ variables, plus these. None removes a variable."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("CLSI_")}
    return {name: str(value) for name, value in (inherited | variables).items() if value is not None}


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Command:
    """A long-running `clsi` command on a data folder. It can be started again after it has stopped."""

    def __init__(self, data_dir, *arguments, **variables):
        self.data_dir = Path(data_dir)
        self.arguments = [CLSI, *map(str, arguments)]
        self.environment = environment(CLSI_DATA_DIR=data_dir, **variables)
        self.process = None
        # Not in the data folder, which tests fill, damage and delete.
        self._log = tempfile.NamedTemporaryFile("ab", suffix=".log")  # noqa: SIM115
        self.log_path = Path(self._log.name)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def launch(self):
        self.process = psutil.Popen(self.arguments, env=self.environment, stdout=self._log, stderr=self._log)
        return self

    def start(self):
        return self.launch()

    def stop(self):
        """Ask for a graceful end, and return the exit status."""
        if self.process is None:
            return None
        if self.process.poll() is None:
            self.process.terminate()
        try:
            return self.process.wait(60)
        except psutil.TimeoutExpired:
            self.kill()
            raise

    def kill(self):
        """`kill -9` the process and everything that it started."""
        family = [self.process, *self.process.children(recursive=True)]
        for member in filter(is_running, family):
            member.send_signal(signal.SIGKILL)
        self.process.wait()
        eventually(lambda: not any(map(is_running, family)))

    def log(self):
        return self.log_path.read_text()

    def events(self, name=None):
        """The structured log so far, or only the events of that name."""
        events = [json.loads(line) for line in self.log().split("\n")[:-1] if line.startswith("{")]
        return [event for event in events if name in (None, event["event"])]


class Worker(Command):
    def __init__(self, data_dir, **variables):
        super().__init__(data_dir, "worker", **variables)


class Server(Command):
    """`clsi serve` on a free port. Keyword arguments in capitals are environment variables."""

    def __init__(self, data_dir, *arguments, processes=1, port=None, **variables):
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.key = variables.get("CLSI_ADMIN_KEY")
        super().__init__(data_dir, "serve", "--port", self.port, "--processes", processes, *arguments, **variables)

    def start(self):
        return self.launch().wait_until_ready()

    def wait_until_ready(self):
        with self.client(timeout=1) as client:

            def ready():
                assert self.process.poll() is None, f"clsi serve ended:\n{self.log()}"
                try:
                    return client.get("/ready").status_code == 200
                except httpx.TransportError:
                    return False

            eventually(ready, START_SECONDS)
        return self

    def client(self, collection=None, *, key=..., timeout=120):
        """A client for the root, or for one collection. It sends the admin key unless given another or None."""
        key = self.key if key is ... else key
        return httpx.Client(
            base_url=f"{self.url}/collections/{collection}" if collection else self.url,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=timeout,
            trust_env=False,
            verify=False,  # Plain HTTP: loading the certificates would only cost time.
        )

    def children(self, kind):
        """The living `api` or `worker` processes."""
        started = {event["child"] for event in self.events("process started") if event["kind"] == kind}
        return [child for child in self.process.children() if child.pid in started and is_running(child)]


class Postgres:
    """A cluster in a temporary folder. Creating one skips the test where Postgres is not installed."""

    def __init__(self):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"))
        found = debian[-1] if debian else shutil.which("pg_ctl")
        if not found:
            pytest.skip("needs Postgres: apt-get install postgresql")
        self._pg_ctl = found
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="clsi-postgres-"))
        # Postgres refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self.folder, self._user)
        self._control("initdb", "-o", "--no-sync --auth=trust --username=clsi --encoding=UTF8 --no-locale")

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        if (self.folder / "data" / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c fsync=off -c max_connections=200"
        self._control("start", "-l", "log", "-o", options)
        return self

    def stop(self, mode="fast"):
        """Mode `immediate` is a crash: the next start replays the log."""
        self._control("stop", "-m", mode)

    def restart(self, mode="fast"):
        self.stop(mode)
        self.start()

    def create_database(self):
        """The URL of a new, empty database."""
        name = f"test_{uuid.uuid4().hex}"
        cluster = f"postgresql://clsi@127.0.0.1:{self.port}"
        with psycopg.connect(f"{cluster}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{cluster}/{name}"

    def _control(self, *arguments):
        command = [self._pg_ctl, "-D", "data", "--wait", *arguments]
        done = subprocess.run(command, cwd=self.folder, user=self._user, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
