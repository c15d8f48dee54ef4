"""Keeps child processes running until a signal asks them to end."""

import logging
import multiprocessing
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.process import BaseProcess

from clsi_server.errors import ServiceError
from clsi_server.logs import start_logging

Task = Callable[[threading.Event], None]
"""Works until the event is set."""

log = logging.getLogger(__name__)

# Forked children share the pages of the libraries and kernels that the parent has loaded, and start at once.
# The system libraries of macOS do not survive a fork.
_CONTEXT = multiprocessing.get_context("spawn") if sys.platform == "darwin" else multiprocessing.get_context("fork")
_Process = _CONTEXT.Process
_POLL_SECONDS = 0.05
_GRACE_SECONDS = 28
_SETTLED_SECONDS = 10  # a child that dies sooner than this is restarted after a growing pause

# A handler only appends here: it may interrupt code that holds any lock.
_signals: list[int] = []


@dataclass(frozen=True)
class Child:
    kind: str
    task: Task
    listener: socket.socket | None = None  # the one socket that it keeps


@dataclass
class _Supervised:
    """Starts one child, and starts it again whenever it dies."""

    child: Child
    listeners: list[socket.socket]
    log_level: str
    process: BaseProcess | None = None
    started_at: float = 0
    due_at: float = 0
    pause: float = 0

    def keep_alive(self) -> None:
        now = time.monotonic()
        if self.process and not self.process.is_alive():
            log.error(
                "process died",
                extra={"kind": self.child.kind, "child": self.process.pid, "status": self.process.exitcode},
            )
            self.process.close()
            self.process = None
            self.pause = 0 if now - self.started_at > _SETTLED_SECONDS else min(1.5 * self.pause + 0.05, 5)
            self.due_at = now + self.pause
        if not self.process and now >= self.due_at:
            self.process = _Process(target=_run_child, args=(self.child, self.listeners, self.log_level, os.getpid()))
            self.process.start()
            self.started_at = now
            log.info("process started", extra={"kind": self.child.kind, "child": self.process.pid})


def supervise(children: list[Child], log_level: str, parent: int | None = None) -> None:
    """Run each child in a process of its own. At SIGTERM or SIGINT, give them time to finish, and return.

    Where a parent's id is given, its death counts as such a signal.
    """
    _note_signals()
    # We keep these open, so that connections to a child that has died wait for its replacement.
    listeners = [child.listener for child in children if child.listener]
    supervised = [_Supervised(child, listeners, log_level) for child in children]
    try:
        while not _signals and parent in (None, os.getppid()):
            for each in supervised:
                each.keep_alive()
            time.sleep(_POLL_SECONDS)
    finally:
        log.info("stopping")
        for listener in listeners:
            listener.close()
        _end([each.process for each in supervised if each.process])


def run_until_signalled(task: Task, parent: int | None = None) -> None:
    """Run the task in this process. Where a parent's id is given, die with that parent."""
    stop = threading.Event()

    def watch() -> None:
        while parent in (None, os.getppid()):
            if _signals:
                stop.set()
            time.sleep(_POLL_SECONDS)
        os._exit(1)

    _note_signals()
    threading.Thread(target=watch, name="signals", daemon=True).start()
    task(stop)


def _note_signals() -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _: _signals.append(received))


def _run_child(child: Child, listeners: list[socket.socket], log_level: str, parent: int) -> None:
    start_logging(log_level)
    for listener in listeners:
        if listener is not child.listener:
            listener.close()
    try:
        run_until_signalled(child.task, parent)
    except Exception as error:
        log.exception("process failed", extra={"reason": error.message if isinstance(error, ServiceError) else None})
        sys.exit(1)


def _end(processes: list[BaseProcess]) -> None:
    for process in processes:
        process.terminate()
    deadline = time.monotonic() + _GRACE_SECONDS
    # A second signal means that the user will not wait.
    while len(_signals) < 2 and time.monotonic() < deadline and any(process.is_alive() for process in processes):
        time.sleep(_POLL_SECONDS)
    for process in processes:
        process.kill()
        process.join()
