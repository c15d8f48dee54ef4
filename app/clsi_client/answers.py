"""What the service answers, under the names of its OpenAPI document. Fields that a later service adds are ignored."""

from datetime import datetime
from typing import Any

from msgspec import Struct

Document = dict[str, Any]


class Written(Struct):
    count: int
    ids: list[str]
    id_field: str | list[str] | None
    revision: int
    warnings: list[str] = []
    header_line: int | None = None
    doubted_types: dict[str, str] = {}

    def __repr__(self) -> str:
        """Without the ids: a notebook would print a million of them."""
        return f"Written(count={self.count}, revision={self.revision}, warnings={self.warnings})"


class Deleted(Struct):
    count: int
    revision: int
    warnings: list[str] = []


class DocumentPage(Struct):
    documents: list[Document]
    next: str | None


class Digest(Struct, gc=False):
    """`digest` is the XXH3 (64 bits) of the document's stored JSON, in hexadecimal."""

    id: str
    digest: str


class Passage(Struct):
    field: str
    text: str
    start: int
    end: int
    item: int | None = None
    heading: str | None = None


class Explanation(Struct):
    parts: dict[str, float]
    terms: dict[str, float]
    links: list[str]
    boosts: list[float] = []


class Hit(Struct):
    id: str
    score: float
    cosine: float | None
    document: Document
    highlights: dict[str, str] = {}
    passages: list[Passage] = []
    explain: Explanation | None = None
    distance: float | None = None  # in metres, from the point of the sort
    collection: str | None = None  # in a merged list


class FacetValue(Struct):
    value: bool | int | float | str
    count: int


class FacetRange(Struct):
    min: int | float | str | None
    below: int | float | str | None
    count: int


class Facet(Struct):
    values: list[FacetValue]
    truncated: bool
    min: int | float | None = None
    max: int | float | None = None
    ranges: list[FacetRange] = []


class Answer(Struct):
    hits: list[Hit]
    total: int
    total_exact: bool
    mode: str
    revision: int
    took_ms: float
    facets: dict[str, Facet] = {}
    corrections: dict[str, str] = {}
    warnings: list[str] = []


class Searched(Struct):
    """One search of a merged list, without its hits."""

    collection: str
    total: int
    mode: str
    revision: int
    facets: dict[str, Facet] = {}
    corrections: dict[str, str] = {}
    warnings: list[str] = []


class Merged(Struct):
    hits: list[Hit]
    total: int
    total_exact: bool
    took_ms: float
    searches: list[Searched]


class Suggestion(Struct):
    text: str
    count: int


class Explored(Struct, kw_only=True):
    total: int
    sampled: bool
    revision: int
    warnings: list[str] = []


class Topic(Struct):
    id: str
    label: str
    terms: list[str]
    size: int
    examples: list[Hit]


class Topics(Explored):
    topics: list[Topic]
    unplaced: int
    unplaced_id: str | None


class Point(Struct):
    id: str
    label: str
    x: float
    y: float
    topic: int


class Map(Topics):
    points: list[Point]


class Leaf(Struct):
    id: str
    label: str


class Dendrogram(Explored):
    leaves: list[Leaf]
    linkage: list[tuple[int, int, float, int]]
    order: list[int]
    cophenetic: float | None
    clusters: list[int] | None


class RelatedTerm(Struct):
    term: str
    cosine: float


class RelatedTerms(Struct):
    terms: list[RelatedTerm]
    sampled: bool


class TermCluster(Struct):
    terms: list[str]
    size: int


class TermClusters(Explored):
    clusters: list[TermCluster]


class Collocation(Struct):
    text: str
    count: int
    score: float


class Collocations(Explored):
    collocations: list[Collocation]


class Group(Struct):
    ids: list[str]
    size: int
    similarity: float


class Duplicates(Explored):
    groups: list[Group]
    total_groups: int


class Stats(Struct):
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
    unembedded: int = 0


class Profile(Struct):
    name: str
    type: str
    documents: int
    values: int
    distinct: int
    length: float
    dates: bool = False


class Profiles(Struct):
    fields: list[Profile]
    examined: int
    sampled: bool
    title: str | None


class Evaluation(Struct):
    queries: int
    unknown_queries: list[str]
    unjudged_queries: list[str]
    unknown_documents: list[str]
    modes: dict[str, dict[str, float]]
    revision: int
    warnings: list[str]


class Job(Struct):
    id: str
    collection: str
    kind: str
    status: str
    stage: str | None
    progress: float
    error: str | None
    result: dict[str, Any] | None
    attempts: int
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None

    @property
    def finished(self) -> bool:
        return self.status not in ("queued", "running")


class Summary(Struct):
    name: str
    revision: int
    created_at: datetime


class Key(Struct):
    id: str
    role: str
    collections: list[str] | None
    filter: str | list[str | list[str]] | None
    expires_at: datetime | None
    created_at: datetime
    name: str | None = None
    hidden_fields: list[str] | None = None


class OwnKey(Struct):
    role: str
    collections: list[str] | None
    confined: bool


class KeyPage(Struct):
    keys: list[Key]
    next: str | None = None


class NewKey(Key, kw_only=True):
    key: str  # the secret, which cannot be shown again
