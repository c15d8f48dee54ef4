"""The divisions that a process has learnt, kept with their generation so that a topic's id is cheap to follow."""

import threading
from collections import OrderedDict
from weakref import WeakKeyDictionary

from clsi_server.explore.topic_ids import DEEPEST
from clsi_server.explore.topics import Division
from clsi_server.index import Snapshot
from clsi_server.index.generation import Generation

# A division's cells take a byte a row. However many rows there are, the divisions of one deepest id must fit.
_MOST_KEPT = 64
_MOST_BYTES = 32 << 20

_kept: WeakKeyDictionary[Generation, OrderedDict[bytes, Division]] = WeakKeyDictionary()
_lock = threading.Lock()


def kept_division(snapshot: Snapshot, key: bytes) -> Division | None:
    with _lock:
        divisions = _kept.get(snapshot.generation)
        if divisions is None or key not in divisions:
            return None
        divisions.move_to_end(key)
        return divisions[key]


def keep_division(snapshot: Snapshot, key: bytes, division: Division) -> Division:
    """Keep it in place of the least recently used. If the key has one already, that is returned, with its cells."""
    room = min(max(_MOST_BYTES // (snapshot.size + 1), DEEPEST), _MOST_KEPT)
    with _lock:
        divisions = _kept.setdefault(snapshot.generation, OrderedDict())
        division = divisions.setdefault(key, division)
        divisions.move_to_end(key)
        while len(divisions) > room:
            divisions.popitem(last=False)
    return division
