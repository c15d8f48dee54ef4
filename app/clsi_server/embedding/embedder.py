"""The service's embedder: the model that `CLSI_EMBEDDER` names, loaded when a collection first needs it."""

import hashlib
import logging
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from clsi_server.arrays import Floats
from clsi_server.config import Config
from clsi_server.embedding.model import EmbedderDown, EmbeddingModel
from clsi_server.embedding.nonsense import Nonsense
from clsi_server.embedding.texts import MOST_CHARACTERS
from clsi_server.lazy import lazy
from clsi_server.threads import in_background

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_PATIENCE_SECONDS = 1
_PROBE_SECONDS = 1


class Embedder:
    def __init__(self, config: Config, threads: int = 1) -> None:
        self._config, self._source, self._threads = config, config.embedder or "", threads
        self._model: EmbeddingModel | None = None
        self._loading, self._probing = threading.Lock(), threading.Lock()
        self._fault: str | None = None  # why searches do without it, until a probe succeeds
        self._probe_at = 0.0
        self._nonsense: Nonsense | None = None

    @lazy
    def name(self) -> str:
        """Vectors are kept under this. It does not depend on where a folder or a named model's server is."""
        if self._config.embedder_is_remote:
            return self._config.embedder_model or self._source
        if not (folder := Path(self._source)).is_dir():
            return self._source
        digests = []
        for path in sorted(folder.rglob("*.onnx")):
            with path.open("rb") as file:
                digests.append(hashlib.file_digest(file, "sha256").hexdigest())
        return " ".join(digests)

    def documents(self, texts: Sequence[str]) -> list[Floats]:
        """For the worker, which can wait."""
        return self._call(lambda model: model.documents(texts))

    def query(self, text: str, *, example: bool = False) -> Floats:
        """Raises `EmbedderDown` after a second. Later queries then raise at once, until it answers in time again."""
        text = text[:MOST_CHARACTERS]
        return self._promptly(lambda model: model.documents([text])[0] if example else model.query(text))

    def is_nonsense(self, vector: Floats) -> bool:
        self._nonsense = self._nonsense or self._promptly(Nonsense)
        return self._nonsense.holds(vector)

    def prepare(self) -> None:
        """Begin to load the model, so that the first search need not wait for that."""
        if self._model is None:
            self._start_probe()

    def check(self) -> None:
        """Raise if a query would not be sent."""
        if fault := self._fault:
            self._start_probe()
            raise EmbedderDown(fault)

    def _promptly(self, work: Callable[[EmbeddingModel], Result]) -> Result:
        self.check()
        try:
            return in_background(partial(self._call, work), "embed").result(_PATIENCE_SECONDS)
        except TimeoutError:
            failure = EmbedderDown("it is still loading" if self._model is None else "it is too slow")
        except EmbedderDown as error:
            failure = error
        self._note(failure)
        raise failure

    def _note(self, failure: EmbedderDown) -> None:
        if failure.message != self._fault:
            log.warning("searching without the embedder", extra={"cause": cause_of(failure)})
        self._fault, self._probe_at = failure.message, time.monotonic() + failure.retry_after

    def _start_probe(self) -> None:
        if time.monotonic() >= self._probe_at and self._probing.acquire(blocking=False):
            in_background(self._probe, "embed")

    def _probe(self) -> None:
        try:
            self._call(lambda _: None)  # Loading is not timed.
            if self._fault:
                started = time.monotonic()
                self._call(lambda model: model.query("search"))
                if time.monotonic() - started < _PATIENCE_SECONDS:
                    self._fault = None
        except EmbedderDown as failure:
            self._note(failure)
        finally:
            self._probe_at = max(self._probe_at, time.monotonic() + _PROBE_SECONDS)
            self._probing.release()

    def _call(self, work: Callable[[EmbeddingModel], Result]) -> Result:
        try:
            with self._loading:
                self._model = self._model or self._load()
            return work(self._model)
        except EmbedderDown:
            raise
        except Exception as error:  # The errors of the hub, the tokenizer and ONNX Runtime have no other base.
            raise EmbedderDown("its model failed" if self._model else "its model cannot be loaded") from error

    def _load(self) -> EmbeddingModel:
        """Imported here, so that a service that embeds nothing loads none of their libraries."""
        if self._config.embedder_is_remote:
            from clsi_server.embedding.remote import RemoteModel

            return RemoteModel(self._source, self._config.embedder_model, self._config.embedder_key)
        from clsi_server.embedding.onnx import OnnxModel

        return OnnxModel(self._source, self._threads)


def cause_of(failure: EmbedderDown) -> str:
    """For the log, which may say more than a searcher is told."""
    return f"{failure.message}: {failure.__cause__!r:.300}" if failure.__cause__ else failure.message
