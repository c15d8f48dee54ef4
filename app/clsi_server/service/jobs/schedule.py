"""Deciding when a collection is rebuilt without anyone asking."""

import time
from dataclasses import dataclass

from clsi_server.service.storage import Storage
from clsi_server.store import collections, jobs
from clsi_server.store.collections import Collection, Published

# A rebuild costs about as much as the collection is large, so waiting for a share of it keeps the total linear.
_CHANGED_SHARE = 0.1
# Fewer changes also get a rebuild, but so seldom that rebuilds take at most a fiftieth of the time.
_TRICKLE_SECONDS, _TRICKLE_REBUILDS = 60, 50
# An upload is taken to be over after a pause, which is longer after a large request and before a long rebuild.
_PAUSE_SECONDS, _PAUSE_PER_WRITTEN, _PAUSE_PER_HELD = 0.2, 40e-6, 1e-6
# Writes that never pause get a rebuild after this delay. It grows with each change, so that a fast upload ends first.
_DELAY_SECONDS, _DELAY_PER_CHANGE, _MOST_DELAY_SECONDS = 10, 150e-6, 90
_BACKOFF_SECONDS = 20


@dataclass(frozen=True)
class Activity:
    """A collection's writes as this worker saw them, by its own clock."""

    changes: int
    first_at: float
    last_at: float
    last_step: int

    def after(self, changes: int, now: float) -> "Activity":
        return self if changes == self.changes else Activity(changes, self.first_at, now, changes - self.changes)


def due_at(collection: Collection, activity: Activity) -> float | None:
    """When to rebuild if nothing more is written; None for never."""
    if not (collection.stale or collection.settings.auto_reindex):
        return None
    generation, pending = collection.generation, collection.changes - collection.generation_changes
    held = generation.documents if generation else 0
    pause = _PAUSE_SECONDS + _PAUSE_PER_WRITTEN * min(activity.last_step, 50_000) + _PAUSE_PER_HELD * (held + pending)
    delay = min(_DELAY_SECONDS + _DELAY_PER_CHANGE * pending, _MOST_DELAY_SECONDS)
    due = min(activity.last_at + pause, activity.first_at + delay)
    if generation and not collection.stale and pending < _CHANGED_SHARE * held:
        return max(due, activity.first_at + max(_TRICKLE_SECONDS, _TRICKLE_REBUILDS * generation.seconds))
    return due


class Scheduler:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._activities: dict[tuple[int, Published | None], Activity] = {}

    def queue_due(self) -> float | None:
        """Queue the rebuilds that are due. Returns the seconds until the next one is."""
        with self._storage.database.reading() as connection:
            changed = collections.changed(connection)
            occupied = jobs.occupied(connection, _BACKOFF_SECONDS) if changed else set()
        now, before, self._activities = time.monotonic(), self._activities, {}
        due, waits = [], []
        for collection in changed:
            which = collection.number, collection.generation
            unseen = Activity(collection.generation_changes, now, now, 0)
            activity = self._activities[which] = before.get(which, unseen).after(collection.changes, now)
            at = None if collection.number in occupied else due_at(collection, activity)
            if at is not None and at <= now:
                due.append(collection)
            elif at is not None:
                waits.append(at - now)
        for collection in due:
            self._queue(collection)
        return min(waits, default=None)

    def _queue(self, seen: Collection) -> None:
        """Queue a rebuild, unless another worker has queued or finished one since `seen` was read."""
        with self._storage.database.writing() as connection:
            collection = collections.numbered(connection, seen.number, lock=True)
            if (
                collection
                and collection.generation == seen.generation
                and seen.number not in jobs.occupied(connection, 0)
            ):
                jobs.enqueue(connection, collection, "rebuild")
