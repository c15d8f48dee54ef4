"""What a caller can say about an upload, where its bytes leave something open."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]
IdField = str | Sequence[str] | None


@dataclass(frozen=True)
class UploadOptions:
    id_field: IdField = None  # a string is split at commas
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    types: str | None = None  # as the caller wrote them: `zip:string,tags:list`
    column_types: Mapping[str, str] = field(default_factory=dict)  # from the collection's earlier uploads
    patch: bool = False  # the documents hold changes to stored ones
