"""What a search answers. Encoded as JSON, these are the response."""

from typing import Any

import msgspec


class Hit(msgspec.Struct, omit_defaults=True, gc=False):
    id: str
    score: float
    cosine: float | None
    document: msgspec.Raw
    highlights: dict[str, str] | None = None
    passages: list[Any] | None = None
    explain: Any = None


class Answer(msgspec.Struct, omit_defaults=True, gc=False):
    hits: list[Hit]
    total: int
    total_exact: bool
    mode: str
    revision: int
    took_ms: float
    facets: dict[str, Any] | None = None
    corrections: dict[str, str] | None = None
