"""What a key or a token may see of a collection: some of its documents, and some of their fields."""

from typing import NamedTuple

from clsi_server.arrays import Mask
from clsi_server.errors import Forbidden
from clsi_server.formats.ids import id_names
from clsi_server.index.hiding import without
from clsi_server.index.snapshot import Snapshot
from clsi_server.search.filter.evaluate import visible_rows
from clsi_server.search.filter.parser import Filter
from clsi_server.settings import Settings


class Restriction(NamedTuple):
    filter: Filter | None = None
    hidden_fields: tuple[str, ...] = ()


Confinement = tuple[Restriction, ...]
"""A key's restriction, and then its token's. Each filter reads only the fields that the earlier ones leave."""


def confined(whole: Snapshot, settings: Settings, confine: Confinement) -> tuple[Snapshot, Mask | None]:
    """The snapshot without the hidden fields, and its rows that may be seen. Those are None if nothing is withheld."""
    snapshot, visible = whole, None
    hidden: tuple[str, ...] = ()
    for filter, hidden_fields in confine:
        if (passed := visible_rows(snapshot, filter)) is not None:
            visible = passed if visible is None else visible & passed
        if hidden_fields:
            hidden += hidden_fields
            snapshot = view = without(whole, hidden)
            if view.is_in_ids or any(map(view.hidden.covers, id_names(settings.id_field))):
                raise Forbidden(
                    "hidden_id",
                    "This collection's ids come from a hidden field, and every hit would show it. "
                    "Hide other fields, or give the documents other ids.",
                )
    # With a mask, a search says nothing of the settings, which may name hidden fields.
    return snapshot, whole.live if visible is None and hidden else visible
