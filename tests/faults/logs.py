"""What a service's processes are doing, by its log. Each line is read once, since the log of a long run is large."""

import json
from collections import deque

from tests.servers import is_running


class Log:
    def __init__(self, server):
        self.server = server
        self._offset = 0
        self._kinds = {}  # by process id
        self._last = {}  # each process's latest event
        self._attempts = {}  # by job, the latest that was started here
        self._lines = deque(maxlen=25)

    def children(self, kind):
        """The living `api` or `worker` processes."""
        self._read()
        children = self.server.process.children()
        return [child for child in children if self._kinds.get(child.pid) == kind and is_running(child)]

    def job_of(self, worker):
        """The "job started" event of the job that the worker is at, or None."""
        self._read()
        event = self._last.get(worker.pid)
        return event if event and event["event"] == "job started" else None

    def has_taken_over(self, started):
        """Whether a later attempt at the job of this event has started here."""
        self._read()
        return self._attempts.get(started["job"], 0) > started["attempt"]

    def end(self):
        """The last lines, without those of requests that succeeded."""
        self._read()
        return "\n".join(self._lines)

    def _read(self):
        with self.server.log_path.open("rb") as file:
            file.seek(self._offset)
            whole, newline, _ = file.read().rpartition(b"\n")
        self._offset += len(whole + newline)
        for line in whole.decode(errors="replace").splitlines():
            if '"event": "request"' in line and '"status": 20' in line:
                continue
            self._lines.append(line)
            if line.startswith("{"):
                self._note(json.loads(line))

    def _note(self, event):
        self._last[event["pid"]] = event
        if event["event"] == "process started":
            self._kinds[event["child"]] = event["kind"]
        elif event["event"] == "job started":
            self._attempts[event["job"]] = event["attempt"]
