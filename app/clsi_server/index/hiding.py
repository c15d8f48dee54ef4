"""A view of a snapshot from which some fields are absent: from its columns, its bodies, its postings and its vectors.

A search that is given the view needs no check of its own, since nothing that it can read holds those fields.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Any, NamedTuple
from unicodedata import normalize
from urllib.parse import unquote
from weakref import WeakKeyDictionary

import msgspec
import numpy as np
from msgspec import Raw

from clsi.parallel import SERIAL
from clsi_server.arrays import Ints, Mask, evenly, frozen, narrowed, offsets_of
from clsi_server.budget import spend
from clsi_server.index.batch import Batch
from clsi_server.index.bodies import Bodies, raw_items, raw_members
from clsi_server.index.column import Column
from clsi_server.index.columns import Columns
from clsi_server.index.flatten import flatten
from clsi_server.index.generation import Generation
from clsi_server.index.model import Model
from clsi_server.index.originals import NS_A_PARSED_BYTE
from clsi_server.index.rebuild.in_memory import empty_generation
from clsi_server.index.searchable import Searchable
from clsi_server.index.segment import Segment, project
from clsi_server.index.snapshot import Snapshot
from clsi_server.lazy import lazy, remembered
from clsi_server.settings import Settings
from clsi_server.strings import Strings

# The views of this many sets of fields are kept.
_KEPT = 16
_SAMPLED = 32  # documents of a batch, to tell where its ids came from
_NS_A_BYTE, _NS_A_MEMBER = 30, 1000


class HiddenFields:
    """Some paths and all that is nested in them, in any letter case or Unicode form."""

    def __init__(self, names: Sequence[str]) -> None:
        # Each ends in a dot, so that `cost` covers `cost.net` but not `costume`.
        self.paths = tuple(sorted({_folded(name) + "." for name in names}))

    def covers(self, field: str) -> bool:
        return (_folded(field) + ".").startswith(self.paths)

    def among(self, names: Strings) -> Mask:
        spend(_NS_A_MEMBER * len(names) + _NS_A_BYTE * len(names.data))
        return np.fromiter(map(self.covers, names.tolist()), np.bool_, len(names))

    def strip(self, body: memoryview | bytes) -> bytes:
        """A body is written anew even if it has no such field, or its white space would tell."""
        return msgspec.json.encode(self._object(body, ""))

    def _object(self, source: memoryview | bytes | Raw, prefix: str) -> dict[str, object]:
        spend(_NS_A_BYTE * len(source))
        members = raw_members(source)
        spend(_NS_A_MEMBER * len(members))
        kept: dict[str, object] = {}
        for name, value in members.items():
            path = f"{prefix}{_folded(name)}."
            if not path.startswith(self.paths):
                kept[name] = self._within(value, path) if path in self._parents else value
        return kept

    def _within(self, value: Raw, prefix: str) -> object:
        opening = chr(memoryview(value)[0])
        if opening == "[":
            spend(_NS_A_BYTE * len(value))
            items = raw_items(value)
            spend(_NS_A_MEMBER * len(items))
            return [self._within(item, prefix) for item in items]
        return self._object(value, prefix) if opening == "{" else value

    @lazy
    def _parents(self) -> set[str]:
        return {path[: at + 1] for path in self.paths for at, character in enumerate(path) if character == "."}


def _folded(name: str) -> str:
    return name.lower() if name.isascii() else normalize("NFC", normalize("NFD", name).casefold())


@dataclass(frozen=True, eq=False)
class _Bodies(Bodies):
    whole: Bodies
    hidden: HiddenFields

    @lazy
    def restore(self) -> Callable[[memoryview], memoryview | bytes]:
        restore, strip = self.whole.restore, self.hidden.strip
        return lambda stored: strip(restore(stored))


@dataclass(frozen=True, eq=False)
class _Columns(Columns):
    whole: Columns

    def get(self, name: str) -> Column | None:
        """All views share each column, with whatever has been derived from it."""
        return self.whole.get(name) if self.names.index(name) >= 0 else None


@dataclass(frozen=True, eq=False)
class _Segment(Segment):
    shown: Mask  # of the batch's fields

    def weights_under(self, searchable: Searchable) -> tuple[Ints, Mask]:
        """No weight brings a hidden field back."""
        weights, titles = super().weights_under(searchable)
        return frozen(weights * self.shown), frozen(titles & self.shown)


@dataclass(frozen=True, eq=False)
class View(Snapshot):
    """It has the rows of its snapshot, so that masks hold for both."""

    hidden: HiddenFields
    lacks_vectors: bool  # because they hold words of hidden fields
    worded: frozenset[str]  # the hidden fields that hold strings
    is_in_ids: bool  # documents took their ids from a hidden field, which no view can hide

    @lazy
    def is_narrowed(self) -> bool:
        return self.lacks_vectors or super().is_narrowed


class _Survey(NamedTuple):
    """What some hidden fields hold in a batch."""

    worded: list[str]  # those with strings. JSON numbers are searched, but are in no vector.
    is_in_ids: bool


_VIEWS: WeakKeyDictionary[Snapshot, dict[tuple[str, ...], View]] = WeakKeyDictionary()
# Many snapshots in turn share these, and so share all that searches derive from them.
_GENERATIONS: WeakKeyDictionary[Generation, dict[object, Generation]] = WeakKeyDictionary()
_SEGMENTS: WeakKeyDictionary[Segment, dict[object, Segment]] = WeakKeyDictionary()
_SURVEYS: WeakKeyDictionary[Batch, dict[tuple[str, ...], _Survey]] = WeakKeyDictionary()


def without(snapshot: Snapshot, names: tuple[str, ...]) -> View:
    """The snapshot as if no document had these fields. It is for reading only."""
    return remembered(_VIEWS.setdefault(snapshot, {}), names, lambda: _view(snapshot, HiddenFields(names)), _KEPT)


def _view(snapshot: Snapshot, hidden: HiddenFields) -> View:
    spend(snapshot.size + 20_000 * len(snapshot.segments))
    model, learnt = snapshot.model, snapshot.model.lexicon.searchable
    surveys = [_survey(segment.batch, hidden) for segment in snapshot.segments]
    worded = frozenset(field for survey in surveys for field in survey.worded)
    if lacks_vectors := any(map(learnt.weight, worded)):
        # What was learnt of each term goes too, so that no score rests on the hidden words.
        model = replace(_unlearnt(), id=model.id, lexicon=model.lexicon, documents=model.documents)
    unlearnt = model if lacks_vectors else None

    def make_generation() -> Generation:
        own = tuple(_segment(segment, hidden, unlearnt) for segment in snapshot.generation.segments)
        return replace(snapshot.generation, model=model, segments=own)

    kept = _GENERATIONS.setdefault(snapshot.generation, {})
    generation = remembered(kept, (hidden.paths, lacks_vectors), make_generation, _KEPT)
    segments = tuple(_segment(segment, hidden, unlearnt) for segment in snapshot.segments)
    length = snapshot.live_length(segments)
    changed: dict[str, Any] = {"generation": generation, "segments": segments, "total_length": length}
    is_in_ids = any(survey.is_in_ids for survey in surveys)
    changed |= {"hidden": hidden, "lacks_vectors": lacks_vectors, "worded": worded, "is_in_ids": is_in_ids}
    return View(**_values(snapshot) | changed)


def _survey(batch: Batch, hidden: HiddenFields) -> _Survey:
    def make() -> _Survey:
        if (worded := hidden.among(batch.fields)).any():
            worded &= batch.have_strings
        is_in_ids = any(_gave_id(batch, row, hidden) for row in evenly(len(batch), _SAMPLED).tolist())
        return _Survey(batch.fields.take(np.flatnonzero(worded)).tolist(), is_in_ids)

    return remembered(_SURVEYS.setdefault(batch, {}), hidden.paths, make, _KEPT)


def _gave_id(batch: Batch, row: int, hidden: HiddenFields) -> bool:
    """Whether only a hidden field holds the row's id, or a part of it. An upload's `id_field` is recorded nowhere."""
    if not (size := batch.bodies.sizes.item(row)):
        return False
    spend(20_000 + NS_A_PARSED_BYTE * size)
    id = batch.ids[row]
    parts, shown, unshown = {id, *map(unquote, id.split(":"))}, set[str](), set[str]()
    for field, leaves in flatten([msgspec.json.decode(batch.bodies.view(row))]).items():
        if held := parts.intersection(str(value) for value in leaves.values if type(value) in (str, int)):
            (unshown if hidden.covers(field) else shown).update(held)
    return id not in shown and not unshown <= shown


def _segment(segment: Segment, hidden: HiddenFields, unlearnt: Model | None) -> Segment:
    def make() -> Segment:
        batch, shown = segment.batch, frozen(~hidden.among(segment.batch.fields))
        bodies = _Bodies(**_values(batch.bodies), whole=batch.bodies, hidden=hidden)
        changed: dict[str, Any] = {
            "batch": replace(batch, bodies=bodies, columns=_columns(batch.columns, hidden)),
            "field_weights": frozen(segment.field_weights * shown),
            "title_fields": frozen(segment.title_fields & shown),
        }
        if unlearnt:
            spend(50 * (len(segment) + len(segment.terms)))
            changed["projected"] = project(segment.inverted, segment.field_weights, unlearnt, SERIAL)
        return _Segment(**_values(segment) | changed, shown=shown)

    return remembered(_SEGMENTS.setdefault(segment, {}), (hidden.paths, unlearnt is None), make, _KEPT)


def _columns(columns: Columns, hidden: HiddenFields) -> Columns:
    if (shown := ~hidden.among(columns.names)).all():
        return columns
    spend(10 * len(columns.rows))
    counts = np.diff(columns.offsets)
    changed: dict[str, Any] = {
        "names": columns.names.take(np.flatnonzero(shown)),
        "offsets": narrowed(offsets_of(counts[shown])),
        "rows": frozen(columns.rows[shown.repeat(counts)]),
        "cells": Strings.of([]),  # only `get` reads them
        "ready": {name: each for name, each in columns.ready.items() if not hidden.covers(name)},
        "compressed": {name: each for name, each in columns.compressed.items() if not hidden.covers(name)},
    }
    return _Columns(**_values(columns) | changed, whole=columns)


@cache
def _unlearnt() -> Model:
    spend(50_000_000)
    return empty_generation(Settings()).model


def _values(value: Any) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in fields(value)}
