"""What the collection may hold, given what its writers were told.

Documents are written and deleted in groups, a whole group to a request, and all of a group carry the version of the
request that last touched it. So a lost write, a document that came back and a partial batch each show as a group
that is in no state that it could be in.
"""

import threading
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from tests.hosts import SUBJECTS


@dataclass
class Group:
    name: str
    size: int
    # The last acknowledged state, and those of the requests sent since: a version, or None for deleted.
    states: list = field(default_factory=lambda: [None])
    settled: int = 0  # where in `states` the acknowledged one is
    revision: int = 0
    server: object = None  # that acknowledged it
    lock: threading.Lock = field(default_factory=threading.Lock)

    def ids(self):
        return [f"{self.name}-{number}" for number in range(self.size)]

    def documents(self, version):
        return [
            {"id": id, "group": self.name, "version": version, "text": f"{SUBJECTS[number % 4]} {self.name}x w{number}"}
            for number, id in enumerate(self.ids())
        ]

    def sending(self, state):
        with self.lock:
            self.states.append(state)

    def acknowledged(self, revision, server):
        with self.lock:
            self.settled, self.revision, self.server = len(self.states) - 1, revision, server

    def known(self):
        with self.lock:
            return self.settled, self.revision, self.server

    def check(self, versions: Counter, since):
        """`versions` counts the group's documents by version, as read after the state at `since` was acknowledged."""
        allowed = [Counter() if state is None else Counter({state: self.size}) for state in self.states[since:]]
        assert versions in allowed, (
            f"group {self.name} of {self.size} holds {versions}, not one of {self.states[since:]}"
        )


def check_all(groups, documents):
    """With no write under way."""
    assert len({document["id"] for document in documents}) == len(documents), "a document appears twice"
    versions = defaultdict(Counter)
    for document in documents:
        versions[document["group"]][document["version"]] += 1
    assert versions.keys() <= {group.name for group in groups}
    for group in groups:
        group.check(versions[group.name], group.settled)
