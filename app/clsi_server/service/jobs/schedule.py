"""Deciding when a collection is rebuilt, or its tail merged, without anyone asking."""

import time
from dataclasses import dataclass

from clsi_server.service.jobs.attempts import MERGE
from clsi_server.service.storage import Storage
from clsi_server.store import collections, jobs
from clsi_server.store.collections import Collection

# A rebuild costs about as much as the collection is large, so waiting for a share of it keeps the total linear.
_CHANGED_SHARE = 0.1
# Fewer changes also get a rebuild, but so seldom that its files come to tens of megabytes an hour.
_TRICKLE_SECONDS, _TRICKLE_PER_HELD = 60, 0.1
# Meanwhile the tail is merged: after a pause once it has a change for every so many bytes of the bound on a segment,
# and at once when it has about enough to fill one.
_BYTES_TO_MERGE, _BYTES_TO_FILL = 12_800, 950
# An upload is taken to be over after a pause, which is longer after a large request and before a long rebuild.
_PAUSE_SECONDS, _PAUSE_PER_WRITTEN, _PAUSE_PER_HELD = 0.2, 40e-6, 1e-6
# Writes that never pause get a rebuild after this delay. It grows with each change, so that a fast upload ends first,
# and its cap grows with the collection, so that the rebuilds of a long upload cost in proportion to it.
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
    learnt_from = max(held - generation.merged, 0) if generation else 0
    delay = min(_DELAY_SECONDS + _DELAY_PER_CHANGE * pending, _MOST_DELAY_SECONDS + _DELAY_PER_CHANGE * learnt_from)
    due = min(_paused_at(collection, activity), activity.first_at + delay)
    if generation and not collection.stale and pending < _CHANGED_SHARE * held:
        return max(due, activity.first_at + max(_TRICKLE_SECONDS, _TRICKLE_PER_HELD * held))
    return due


def merge_due_at(collection: Collection, activity: Activity, segment_bytes: int) -> float | None:
    """When to merge the tail into the generation if nothing more is written; None for never."""
    unmerged = _unmerged(collection)
    if collection.stale or not collection.settings.auto_reindex or unmerged * _BYTES_TO_MERGE < segment_bytes:
        return None
    return activity.last_at if unmerged * _BYTES_TO_FILL >= segment_bytes else _paused_at(collection, activity)


def _unmerged(collection: Collection) -> int:
    return (
        collection.changes
        - collection.generation_changes
        - (collection.generation.merged if collection.generation else 0)
    )


def _paused_at(collection: Collection, activity: Activity) -> float:
    held = _unmerged(collection) + (collection.generation.documents if collection.generation else 0)
    pause = _PAUSE_SECONDS + _PAUSE_PER_WRITTEN * min(activity.last_step, 50_000) + min(_PAUSE_PER_HELD * held, 2)
    return activity.last_at + pause


class Scheduler:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._activities: dict[tuple[int, int], Activity] = {}

    def queue_due(self) -> float | None:
        """Queue the rebuilds that are due. Returns the seconds until the next one is."""
        with self._storage.database.reading() as connection:
            changed = collections.changed(connection)
            occupied = jobs.occupied(connection, _BACKOFF_SECONDS) if changed else set()
        now, before, self._activities = time.monotonic(), self._activities, {}
        due: list[tuple[Collection, dict[str, object] | None]] = []
        waits: list[float] = []
        for collection in changed:
            which = collection.number, collection.generation_changes
            unseen = Activity(collection.generation_changes, now, now, 0)
            activity = self._activities[which] = before.get(which, unseen).after(collection.changes, now)
            if collection.number in occupied:
                continue
            rebuild_at = due_at(collection, activity)
            merge_at = merge_due_at(collection, activity, self._storage.config.segment_bytes)
            if rebuild_at is not None and rebuild_at <= now:
                due.append((collection, None))
            elif merge_at is not None and merge_at <= now:
                due.append((collection, MERGE))
            else:
                waits += [at - now for at in (rebuild_at, merge_at) if at is not None]
        for collection, input in due:
            self._queue(collection, input)
        return min(waits, default=None)

    def _queue(self, seen: Collection, input: dict[str, object] | None) -> None:
        """Queue a rebuild, unless another worker has queued or finished one since `seen` was read."""
        with self._storage.database.writing() as connection:
            collection = collections.numbered(connection, seen.number, lock=True)
            if (
                collection
                and collection.generation == seen.generation
                and seen.number not in jobs.occupied(connection, 0)
            ):
                jobs.enqueue(connection, collection, "rebuild", input)
