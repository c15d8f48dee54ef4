"""What a search answers. Encoded as JSON, these are the response."""

import msgspec

from clsi_server.responses import Facet


class Passage(msgspec.Struct, omit_defaults=True, gc=False):
    """`text` is the characters from `start` to `end` of the field, or of its string number `item` if it has several."""

    field: str
    text: str
    start: int
    end: int
    item: int | None = None
    heading: str | None = None  # the one above it in that text


class Explanation(msgspec.Struct, omit_defaults=True, gc=False):
    """`parts` add up to the score, and `terms` to its keyword part. `links` are words that tie it in by meaning.

    `boosts` has each boost's factor, and the part `boost` is what they add together.
    """

    parts: dict[str, float]
    terms: dict[str, float]
    links: list[str]
    boosts: list[float] | None = None


class Hit(msgspec.Struct, omit_defaults=True, gc=False):
    id: str
    score: float
    cosine: float | None
    document: msgspec.Raw
    distance: float | None = None  # in metres, from the point of the sort
    collection: str | None = None  # in a merged list
    highlights: dict[str, str] | None = None
    passages: list[Passage] | None = None
    explain: Explanation | None = None


class Answer(msgspec.Struct, omit_defaults=True, gc=False):
    hits: list[Hit]
    total: int
    total_exact: bool
    mode: str
    revision: int
    took_ms: float
    facets: dict[str, Facet] | None = None
    corrections: dict[str, str] | None = None
    warnings: list[str] | None = None
