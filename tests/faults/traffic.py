"""Writers, readers and requests for rebuilds, all at once, with every answer checked against the model."""

import itertools
import math
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import httpx
import msgspec

from tests.calls import JSON, ok
from tests.faults.model import Group

COLLECTION = "c"
CHECKED_IN_OUTAGE = "reads checked while Postgres was down"
_WRITERS, _READERS = 3, 2
# The largest is kept as a segment file; the others are read back from the database.
_SIZES = (1, 1, 20, 20, 520)
# Enough changes for a merge, and too few for a new basis.
_NUDGE = 80
# Races lie at the start and the end of a fault. In between, more writes would only cost processor time.
_BRISK_SECONDS, _SLOWER = 0.3, 4


class Traffic:
    def __init__(self, servers, seed, untouched):
        self.servers = servers
        self._written = [
            Group(f"g{writer}n{place}", size) for writer in range(_WRITERS) for place, size in enumerate(_SIZES)
        ]
        self.nudge = Group("nudge", _NUDGE)
        self.groups = [*self._written, self.nudge, untouched]
        self.versions = itertools.count(1)
        self.counts = Counter()
        # What the present fault excuses: the statuses of failed requests (0 is no answer), and unchecked reads.
        self.write_failures, self.read_failures, self.reads_may_lag = set(), set(), False
        self.only_reading = False  # the writers, and the requests for rebuilds, wait while this is set
        self.outage = None  # a value of its own for each time that the database is down
        self._eased_from = math.inf
        self._rng = random.Random(seed)

    def put(self, group):
        """Write a group that no writer has, at a time when that must succeed. Returns the revision."""
        version, server = next(self.versions), self.servers[0]
        group.sending(version)
        with server.client(COLLECTION) as client:
            answer = ok(client.post("/documents", content=msgspec.json.encode(group.documents(version)), headers=JSON))
        group.acknowledged(answer["revision"], server)
        return answer["revision"]

    @contextmanager
    def flowing(self, *, only_reading=False):
        """Afterwards no request is under way, nothing is excused, and any wrong answer has been raised."""
        stop, self.only_reading = threading.Event(), only_reading
        chores = [(self._write, self._written[writer::_WRITERS], 0.04) for writer in range(_WRITERS)]
        chores += [(self._read, self.groups, 0.02)] * _READERS + [(self._ask_for_rebuild, None, 0.6)]
        with ThreadPoolExecutor(len(chores)) as threads:
            running = [threads.submit(self._repeat, stop, self._rng.random(), *chore) for chore in chores]
            try:
                yield
            finally:
                stop.set()
        for chore in running:
            chore.result()
        self.write_failures, self.read_failures, self.reads_may_lag = set(), set(), False

    @contextmanager
    def easing(self):
        """If the block lasts, fewer writes are sent until it ends."""
        self._eased_from = time.monotonic() + _BRISK_SECONDS
        try:
            yield
        finally:
            self._eased_from = math.inf

    def _is_skipped(self, chore, rng):
        if chore == self._write and time.monotonic() > self._eased_from and rng.randrange(_SLOWER):
            return True
        return self.only_reading and chore != self._read

    def _repeat(self, stop, seed, chore, groups, pause):
        rng = random.Random(seed)
        with ExitStack() as stack:
            clients = {server: stack.enter_context(server.client(COLLECTION)) for server in self.servers}
            while not stop.wait(rng.uniform(0, 2 * pause)):
                server = rng.choice(self.servers)
                if not self._is_skipped(chore, rng):
                    chore(clients[server], server, groups and rng.choice(groups), rng)

    def _write(self, client, server, group, rng):
        version, action = next(self.versions), rng.choice(["put", "put", "put", "patch", "ids", "filter"])
        if action == "patch" and None not in group.states[group.settled :]:
            request = "PATCH", "/documents", [{"id": id, "version": version} for id in group.ids()]
        elif action in ("ids", "filter"):
            version = None
            request = "POST", "/documents/delete", {action: group.ids() if action == "ids" else f"group = {group.name}"}
        else:
            request = "POST", "/documents", group.documents(version)
        group.sending(version)
        if answer := self._call(client, request, "writes", lambda: self.write_failures):
            group.acknowledged(answer["revision"], server)

    def _read(self, client, server, group, rng):
        (since, revision, writer), outage = group.known(), self.outage
        query = {"q": f"{group.name}x", "typos": False, "mode": rng.choice(["hybrid", "keyword"]), "limit": 3}
        query |= {"filter": f"group = {group.name}", "facets": ["version"]}
        if writer and writer.data_dir != server.data_dir:
            query["min_revision"] = revision
        # Only a request with min_revision needs the database.
        excused = lambda: self.read_failures | (self.write_failures & {503} if "min_revision" in query else set())  # noqa: E731
        answer = self._call(client, ("POST", "/search", query), "reads", excused)
        if answer and not self.reads_may_lag:
            group.check(
                Counter({each["value"]: each["count"] for each in answer["facets"]["version"]["values"]}), since
            )
            self.counts["reads checked"] += 1
            if outage and outage is self.outage:
                self.counts[CHECKED_IN_OUTAGE] += 1

    def _ask_for_rebuild(self, client, *_):
        self._call(client, ("POST", "/admin/reindex", None), "rebuild requests", lambda: self.write_failures)

    def _call(self, client, request, what, excused):
        """The answer, or None after a failure that the fault excuses."""
        method, path, body = request
        try:
            response = client.request(method, path, content=body and msgspec.json.encode(body), headers=JSON)
            status, text = response.status_code, response.text
        except (httpx.NetworkError, httpx.RemoteProtocolError) as error:
            status, text = 0, repr(error)
        succeeded = status in (200, 202)
        self.counts[f"{what} {'answered' if succeeded else 'failed'}"] += 1
        assert succeeded or status in excused(), f"{method} {path}: {status} {text[:300]}"
        return response.json() if succeeded else None
