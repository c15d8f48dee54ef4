"""Listing, dropping and swapping collections, and their settings and statistics."""

from collections.abc import Mapping
from contextlib import closing, suppress
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from pydantic import ValidationError

from clsi_server.embedding.own import checked_length
from clsi_server.errors import InvalidInput, NotFound, Unavailable
from clsi_server.responses import Stats, Summary
from clsi_server.search import semantic_weight
from clsi_server.search.filter.field_names import unsearchable
from clsi_server.search.ranking.boosts import check_filters
from clsi_server.service import cleanup, names
from clsi_server.service.live.process import Service
from clsi_server.service.live.state import State
from clsi_server.service.storage import Storage
from clsi_server.settings import Settings
from clsi_server.store import collections, documents, jobs
from clsi_server.validation import refusal

# Of the documents that are stored when `vector_field` is set.
_CHECKED_VECTORS = 1000


def listing(storage: Storage) -> list[Summary]:
    with storage.database.reading() as connection:
        records = collections.listing(connection)
    return [Summary(each.name, each.revision, datetime.fromtimestamp(each.created_at, UTC)) for each in records]


def drop(storage: Storage, name: str) -> None:
    """Remove the documents, settings and jobs. `default` is at once there again, new and empty."""
    with storage.changing(name) as connection:
        dropped = collections.drop(connection, name)
        if name == names.DEFAULT:
            collections.lock(connection, name, create=True)
    with suppress(Unavailable):  # the drop is committed, and the periodic cleanup will remove the files
        cleanup.remove_unused(storage, storage.generations.local, dropped)


def swap(storage: Storage, name: str, other: str) -> None:
    """Exchange two names. Documents, settings, revision and jobs stay together; keys stay with the name."""
    if name == other:
        raise InvalidInput("invalid_swap", f"{name[:100]!r} cannot be swapped with itself. Name another in `with`.")
    with storage.changing(name, other, alone=True) as connection:
        collections.swap(connection, name, other)


def settings(storage: Storage, name: str) -> Settings:
    with storage.database.reading() as connection:
        return collections.get(connection, names.checked(name)).settings


def change_settings(service: Service, name: str, changes: Mapping[str, Any]) -> Settings:
    """Null puts a setting back to its default. A change that shapes the model queues a rebuild."""
    if changes.get("searchable") is not None:
        _require_searchable(service, name, changes)
    if changes.get("embed") is True and service.embedder is None:
        raise InvalidInput("invalid_setting", "`embed` needs an embedder. Start the service with CLSI_EMBEDDER set.")
    with service.changing(name) as connection:
        collection = collections.lock(connection, name, create=True)
        changed = _changed(collection.settings, changes)
        if changed.vector_field != collection.settings.vector_field and not changes.get("vector_dimensions"):
            changed = changed.model_copy(update={"vector_dimensions": None})
        if changed.vector_field and not changed.vector_dimensions:
            with closing(documents.in_id_order(connection, collection)) as stored:
                length = checked_length(islice(stored, _CHECKED_VECTORS), changed.vector_field, None)
            changed = changed.model_copy(update={"vector_dimensions": length})
        collections.set_settings(connection, collection, changed)
        if changed.of_model() != collection.settings.of_model() and (collection.changes or collection.generation):
            collections.update(connection, collection, stale=True)
            jobs.enqueue(connection, collection, "rebuild")
    return changed


def stats(state: State) -> Stats:
    snapshot, model = state.snapshot, state.snapshot.model
    return Stats(
        documents=snapshot.documents,
        terms=len(model.space.terms),
        revision=snapshot.revision,
        generation=state.source if state.collection.generation else None,
        rank=model.space.rank,
        clusters=model.clusters,
        energy=float(model.energies.max(initial=0)),
        energy_by_rank=model.energies.tolist(),
        drift=snapshot.drift,
        language=model.lexicon.analyser.language,
        searchable=snapshot.searchable.weights,
        title=snapshot.title,
        segments=len(snapshot.segments),
        pending=state.pending,
        semantic_weight=semantic_weight(snapshot, state.settings),
        id_field=state.settings.id_field,
        column_types=state.collection.table_types,
        unembedded=state.neural.unembedded if state.neural else 0,
    )


def _require_searchable(service: Service, name: str, changes: Mapping[str, Any]) -> None:
    """Refuse new weights under which no search would find anything."""
    try:
        state = service.refresh(name)
    except (NotFound, Unavailable):  # a collection that cannot be loaded may need this very change
        return
    weights = _changed(state.settings, changes).searchable
    if weights and weights != state.settings.searchable and (cause := unsearchable(state.snapshot, weights)):
        raise InvalidInput("invalid_setting", cause)


def _changed(settings: Settings, changes: Mapping[str, Any]) -> Settings:
    merged = settings.model_dump() | dict(changes)
    given = {name: value for name, value in merged.items() if value is not None or name not in Settings.model_fields}
    try:
        changed = Settings.model_validate(given)
    except ValidationError as error:
        raise refusal(error, Settings.model_fields, "setting") from None
    check_filters(changed.boost)
    return changed
