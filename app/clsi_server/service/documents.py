"""Reading documents from a snapshot: one, a page, or all."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from clsi_server.arrays import Mask
from clsi_server.formats import with_id
from clsi_server.search.filter_syntax import Filter
from clsi_server.search.filters import passing_with_warnings, visible_rows
from clsi_server.service.scopes import in_topic
from clsi_server.service.state import State

_CHUNK_BYTES = 256 << 10
_PAGE_BYTES = 10 << 20  # a page ends with the document that passes this


class Page(msgspec.Struct, frozen=True):
    documents: list[msgspec.Raw]
    next: str | None  # the `after` of the next page


class Export(NamedTuple):
    chunks: Iterator[bytes]  # NDJSON in id order
    warnings: list[str]


def get(state: State, id: str, confine: Filter | None = None) -> bytes:
    """The body as it was sent. To a confined key, a document outside its filter does not exist."""
    snapshot = state.snapshot
    return bytes(snapshot.body(snapshot.require_row(id, visible_rows(snapshot, confine))))


def page(state: State, limit: int, after: str | None = None) -> Page:
    """In id order. As in an export, a body gets `_id` where it would not otherwise tell its id."""
    snapshot = state.snapshot
    rows, documents, size = snapshot.in_id_order(snapshot.live, after), [], 0
    for row in rows:
        documents.append(msgspec.Raw(_labelled(state, row)))
        size += len(documents[-1])
        if len(documents) == limit or size > _PAGE_BYTES:
            return Page(documents, None if next(rows, None) is None else snapshot.id(row))
    return Page(documents, None)


def export(state: State, filter: Filter | None = None, topic: str | None = None) -> Export:
    """A bad filter or topic raises here, not at the first chunk."""
    (chosen, warnings), within = passing_with_warnings(state.snapshot, filter or ""), in_topic(state, topic)
    return Export(_chunks(state, chosen if within is None else chosen & within), warnings)


def _chunks(state: State, chosen: Mask) -> Iterator[bytes]:
    chunk = bytearray()
    for row in state.snapshot.in_id_order(chosen):
        chunk += _labelled(state, row)
        chunk += b"\n"
        if len(chunk) >= _CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
    if chunk:
        yield bytes(chunk)


def _labelled(state: State, row: int) -> bytes:
    segment, local = state.snapshot.locate(row)
    return with_id(segment.batch.ids[local], bytes(segment.batch.bodies.view(local)), state.settings.id_field)
