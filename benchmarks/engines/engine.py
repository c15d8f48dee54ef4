"""What the engines share: a server process in a scratch folder, its memory, and requests to it."""

import contextlib
import os
import signal
import socket
import subprocess
import tempfile
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import httpx
import msgspec
import psutil

from benchmarks.corpora import Document

BATCH = 5000  # documents to an upload
UPLOADERS = 2
START_SECONDS = 600  # a first start compiles the kernels
STEADY_SECONDS = 1
PRICE_BANDS = (100, 250, 500)  # the bounds of a storefront's third facet
NDJSON = "application/x-ndjson"


class BenchmarkError(Exception):
    """An engine did not do what was asked, so no figure may be reported for it."""


@dataclass(frozen=True)
class Request:
    """Encoded ahead of time, so that the client's work stays out of the measurement."""

    method: str
    path: str
    body: bytes = b""
    content_type: str = "application/json"

    @classmethod
    def json(cls, method: str, path: str, value: Any) -> Self:
        return cls(method, path, msgspec.json.encode(value))


@dataclass(frozen=True)
class Query:
    """A search in no engine's dialect. `kind` is plain, or the feature that it uses."""

    text: str
    kind: str = "plain"
    category: str = ""  # with `year`, what the kinds "filter" and "storefront" keep
    year: int = 0
    document_id: str = ""  # for the kind "similar", the document whose text this is


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Engine(ABC):
    """A context manager that starts the server with no data, and removes all of it at the end."""

    name: str
    ready_path: str

    def __init__(self) -> None:
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.collection = "default"

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="clsi-benchmark-")))
            self.log = self.folder / "server.log"
            self.client = stack.enter_context(httpx.Client(base_url=self.url, timeout=1800, trust_env=False))
            self.start()
            stack.callback(self.stop)
            self.cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.cleanup.close()

    def start(self) -> None:
        with self.log.open("ab") as output:
            self.process = subprocess.Popen(
                **self.launch(), stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
            )
        deadline = time.monotonic() + START_SECONDS
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.stop)
            while not self.is_ready():
                if self.process.poll() is not None or time.monotonic() > deadline:
                    raise BenchmarkError(f"{self.name} did not start:\n{self.log.read_text()[-4000:]}")
                time.sleep(0.02)
            on_failure.pop_all()

    def is_ready(self) -> bool:
        try:
            return self.client.get(self.ready_path, timeout=5).is_success
        except httpx.TransportError:
            return False

    def stop(self) -> None:
        self.process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(60)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def processes(self) -> list[psutil.Process]:
        """The server and all its descendants."""
        root = psutil.Process(self.process.pid)
        return [root, *root.children(recursive=True)]

    def total(self, measure: Callable[[psutil.Process], int]) -> int:
        total = 0
        for process in self.processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                total += measure(process)
        return total

    def megabytes(self) -> float:
        """Proportional set size: a page that several processes map counts once."""
        return self.total(lambda process: process.memory_full_info().pss) / 1e6

    def settled_index_bytes(self) -> int:
        """The index's size once it has stopped changing, since old files are removed in the background."""
        before, size = None, self.index_bytes()
        while size != before:
            time.sleep(STEADY_SECONDS)
            before, size = size, self.index_bytes()
        return size

    def send(self, request: Request) -> Any:
        headers = {"Content-Type": request.content_type}
        response = self.client.request(request.method, request.path, content=request.body, headers=headers)
        if not response.is_success:
            raise BenchmarkError(f"{self.name}: {request.path[:200]}: {response.status_code} {response.text[:500]}")
        return msgspec.json.decode(response.content)

    def uploads(self, documents: Sequence[Document], batch: int = BATCH) -> list[Request]:
        return [self.upload(documents[start : start + batch]) for start in range(0, len(documents), batch)]

    def load(self, uploads: Iterable[Request], connections: int = UPLOADERS) -> None:
        """Returns when every document is durable and searchable. An upload is taken only when a connection is free."""
        waiting, taking, ended = iter(uploads), threading.Lock(), threading.Event()

        def send_all() -> None:
            try:
                while not ended.is_set():
                    with taking:
                        upload = next(waiting, None)
                    if upload is None:
                        return
                    self.send(upload)
            finally:
                ended.set()

        with ThreadPoolExecutor(connections) as pool:
            for sending in [pool.submit(send_all) for _ in range(connections)]:
                sending.result()

    def ids(self, request: Request) -> list[str]:
        return self.hit_ids(self.send(request))

    def expect(self, documents: int, place: str, found: int) -> None:
        if found != documents:
            raise BenchmarkError(f"{self.name}: {place} holds {found} documents, not {documents}")

    def expect_hit(self, request: Request, document_id: str) -> None:
        if document_id not in self.ids(request):
            raise BenchmarkError(f"{self.name} does not find {document_id}, whose write has returned")

    @abstractmethod
    def launch(self) -> dict[str, Any]:
        """Arguments for `subprocess.Popen`."""

    @abstractmethod
    def version(self) -> str: ...

    @abstractmethod
    def create(self, collection: str) -> None:
        """Make an empty collection, on which every later call acts."""

    @abstractmethod
    def drop(self) -> None: ...

    @abstractmethod
    def upload(self, documents: Sequence[Document]) -> Request: ...

    @abstractmethod
    def write(self, document: Document) -> Request:
        """One document, durable and searchable when the answer comes."""

    @abstractmethod
    def settle(self) -> None:
        """Bring the index to the state in which it searches best."""

    @abstractmethod
    def index_bytes(self) -> int:
        """What the collection's index takes on disk now."""

    @abstractmethod
    def count(self) -> int: ...

    @abstractmethod
    def search(self, query: Query) -> Request: ...

    @abstractmethod
    def hit_ids(self, answer: Any) -> list[str]: ...
