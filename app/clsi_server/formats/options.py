"""What a caller can say about an upload, where its bytes leave something open."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from clsi_server.errors import InvalidInput

DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]
IdField = str | Sequence[str] | None

_TYPES = ("string", "number", "date", "boolean", "list")
# A column's name may hold commas and colons, so only a known type ends an entry.
_ENTRY_END = re.compile(rf": ?({'|'.join(_TYPES)}) ?(?:,|\Z)")


@dataclass(frozen=True)
class UploadOptions:
    id_field: IdField = None  # a string is split at commas
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    types: str | None = None  # as the caller wrote them: `zip:string,tags:list`
    column_types: Mapping[str, str] = field(default_factory=dict)  # from the collection's earlier uploads
    patch: bool = False  # the documents hold changes to stored ones
    header: bool | None = None  # whether a table has a row of names; None leaves it to be seen
    columns: str | None = None  # the names of a table's columns, with commas


def read_types(text: str | None) -> dict[str, str]:
    """`zip:string,tags:list` as a mapping."""
    *parts, rest = _ENTRY_END.split(text or "")
    if rest.strip():
        raise InvalidInput(
            "invalid_types",
            f"In types, {rest[:200]!r} is not COLUMN:TYPE. Write it as in types=zip:string,tags:list; "
            f"the types are {', '.join(_TYPES)}.",
        )
    return dict(zip(map(str.strip, parts[::2]), parts[1::2], strict=True))
