"""The types of statistics, facets, collections, jobs and errors, as the API sends them.

This module imports only msgspec, so that a client can decode answers without loading numba.
"""

from datetime import datetime
from typing import Any, Literal

import msgspec

JobKind = Literal["rebuild", "tune"]
JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class Fault(msgspec.Struct):
    code: str
    message: str


class Failure(msgspec.Struct):
    """The code is stable. The message names the cause, the place and the way out."""

    error: Fault


class Stats(msgspec.Struct):
    """A collection's size, and what its last rebuild chose. `pending` counts the changes since that rebuild."""

    documents: int
    terms: int
    revision: int
    generation: str | None
    rank: int
    clusters: int
    energy: float
    energy_by_rank: list[float]
    drift: float
    language: str
    searchable: dict[str, float]
    title: str | None
    segments: int
    pending: int
    semantic_weight: float
    id_field: str | list[str] | None
    column_types: dict[str, str]
    unembedded: int


class FacetValue(msgspec.Struct, gc=False):
    value: bool | int | float | str
    count: int


class FacetRange(msgspec.Struct, gc=False):
    """From `min` up to, but without, `below`. Null is no bound."""

    min: int | float | str | None
    below: int | float | str | None
    count: int


class Facet(msgspec.Struct, omit_defaults=True, gc=False):
    """A field's commonest values among the matches. `min` and `max` span all its numbers there, if it has any."""

    values: list[FacetValue]
    truncated: bool
    min: int | float | None = None
    max: int | float | None = None
    ranges: list[FacetRange] | None = None


class Summary(msgspec.Struct, frozen=True):
    name: str
    revision: int
    created_at: datetime


class Collections(msgspec.Struct):
    collections: list[Summary]


class Dropped(msgspec.Struct):
    dropped: str


class Swapped(msgspec.Struct):
    swapped: list[str]


class OwnKey(msgspec.Struct):
    """`collections` is null for all. A key is `confined` if it is a token, or has a filter or hidden fields."""

    role: str
    collections: list[str] | None
    confined: bool


class Revoked(msgspec.Struct):
    revoked: str


class Coverage(msgspec.Struct):
    """How many queries were scored, and what in the judgments could not be used."""

    queries: int
    unknown_queries: list[str]  # judged, but with no text
    unjudged_queries: list[str]
    unknown_documents: list[str]  # the relevant ones among them count as missed


class Evaluation(Coverage):
    modes: dict[str, dict[str, float]]
    revision: int
    warnings: list[str]


class Proposal(Coverage):
    """Figures are nDCG@10 in `mode`."""

    settings: dict[str, Any]  # for PATCH /settings; empty where no change is expected to help
    mode: str
    current: float
    best: float  # of the best candidate, on the very queries that chose it
    cross_validated: float  # on queries that took no part in the choice
    gain: float  # cross_validated - current
    standard_error: float  # of the gain
    candidates: int


class Rebuilt(msgspec.Struct):
    """The revision and the number of documents that a rebuild covered, and how long it took."""

    revision: int
    documents: int
    seconds: float


class Job(msgspec.Struct, frozen=True):
    id: str
    collection: str
    kind: JobKind
    status: JobStatus
    stage: str | None
    progress: float
    error: str | None
    result: Rebuilt | Proposal | None
    attempts: int
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None

    @property
    def finished(self) -> bool:
        return self.status not in ("queued", "running")


class Jobs(msgspec.Struct):
    jobs: list[Job]
