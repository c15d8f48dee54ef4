"""A service of this program's own, which only its user can reach."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import weakref
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path

import httpx

from clsi_client.errors import Unavailable

URL = "http://localhost"

_START_SECONDS = 900  # The first start compiles the kernels.
# These describe another deployment. Inherited, they would make a test write to its database.
_NOT_INHERITED = ("CLSI_DATABASE_URL", "CLSI_INDEX_URL", "CLSI_DASK_ADDRESS", "CLSI_ADMIN_KEY", "CLSI_CORS_ORIGINS")


class Embedded(httpx.HTTPTransport):
    """Runs the service in child processes, on a Unix socket in a private folder.

    In this process, it would share an event loop, the GIL, signals and the numeric libraries' threads with its caller.
    """

    def __init__(self, folder: Path, environment: Mapping[str, str]) -> None:
        inherited = {name: value for name, value in os.environ.items() if name.upper() not in _NOT_INHERITED}
        variables = {"CLSI_LOG_LEVEL": "warning", **inherited, **environment, "CLSI_DATA_DIR": str(folder)}
        private = tempfile.mkdtemp(prefix="clsi-")
        super().__init__(uds=f"{private}/socket", verify=False)
        self._log = folder / "service.log"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with socket.socket(socket.AF_UNIX) as listener, self._log.open("ab") as log:
                self._log_start = log.tell()
                listener.bind(f"{private}/socket")
                listener.listen()  # so a first request waits for the start, and fails if the service does
                arguments = map(str, (listener.fileno(), os.getpid()))
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "clsi_server.server.embedded", *arguments],
                    env=variables,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[listener.fileno()],
                    start_new_session=True,  # Interrupting a notebook's cell signals its whole process group.
                )
        except OSError as error:
            shutil.rmtree(private)
            raise Unavailable("cannot_start", f"The service cannot start in {folder}: {error}.") from None
        self._stop = weakref.finalize(self, _stop, process, private, os.getpid())
        try:
            self._wait_until_ready()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        super().close()
        self._stop()

    def _wait_until_ready(self) -> None:
        request = httpx.Request("GET", f"{URL}/ready", extensions={"timeout": {"read": _START_SECONDS}})
        deadline = time.monotonic() + _START_SECONDS
        with suppress(httpx.TransportError):
            while time.monotonic() < deadline:
                with closing(self.handle_request(request)) as response:
                    if response.is_success:
                        return
                time.sleep(0.02)
        last = self._log.read_bytes()[self._log_start :].decode(errors="replace").strip().rpartition("\n")[2]
        raise Unavailable("cannot_start", f"The service did not start. Its log is {self._log}. {last}".strip())


def _stop(process: subprocess.Popen[bytes], private: str, owner: int) -> None:
    if os.getpid() == owner:  # and not a fork of it, which inherits this finaliser
        process.terminate()
        process.wait()
        shutil.rmtree(private, ignore_errors=True)
