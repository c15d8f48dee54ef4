"""What the exploring routes ask for."""

from typing import Literal, Self

from pydantic import Field, model_validator

from clsi_server.explore.duplicates import DOCUMENTS_READ
from clsi_server.explore.map_layout import MOST_POINTS
from clsi_server.explore.topic_ids import MOST_TOPICS
from clsi_server.explore.trees import MOST_LEAVES, Linkage, Metric
from clsi_server.search.request import SearchInUrl
from clsi_server.validation import Parameters

_LONGEST_TERM = 200


class Request(Parameters):
    min_revision: int | None = Field(None, ge=0, lt=2**63, description="Wait until this revision is searchable.")


class Scoped(SearchInUrl, Request):
    """Looks at the hits of a search: by default, at every document."""


class TopicsRequest(Scoped):
    count: int = Field(10, ge=1, le=MOST_TOPICS, description="How many topics to find, at most.")
    examples: int = Field(3, ge=0, le=20, description="How many typical documents to give for each.")
    fields: list[str] | None = Field(None, max_length=1000, description="The fields of each example to return.")


class MapRequest(Scoped):
    count: int = Field(10, ge=1, le=MOST_TOPICS, description="How many topics to find, at most.")
    limit: int = Field(1000, ge=1, le=MOST_POINTS, description="How many documents to place.")
    label: str | None = Field(None, description="The field that names a document; by default its title or first text.")


class DendrogramRequest(Scoped):
    of: Literal["documents", "topics", "terms"] = Field("documents", description="What the leaves are.")
    ids: list[str] | None = Field(None, max_length=MOST_LEAVES, description="Take these documents as the leaves.")
    terms: list[str] | None = Field(None, max_length=MOST_LEAVES, description="Take these terms as the leaves.")
    limit: int = Field(50, ge=1, le=MOST_LEAVES, description="How many leaves to choose, where none are named.")
    metric: Metric = Field("cosine", description="The distance between two leaves.")
    p: float = Field(3, ge=1, le=32, description="The power of the Minkowski distance.")
    linkage: Linkage = Field("average", description="The distance between two clusters.")
    cut: float | None = Field(None, ge=0, description="Also give the clusters that a cut at this height leaves.")
    label: str | None = Field(None, description="The field that names a document; by default its title or first text.")
    format: Literal["json", "svg"] = Field("json", description="The tree as data, or as a picture.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.linkage in ("centroid", "median", "ward") and self.metric not in ("euclidean", "mahalanobis"):
            raise ValueError(f"{self.linkage} linkage needs metric=euclidean or metric=mahalanobis")
        for name, named, kind in ("ids", self.ids, "documents"), ("terms", self.terms, "terms"):
            if named is not None and self.of != kind:
                raise ValueError(f"{name} needs of={kind}")
            if named is not None and (self.narrows or self.topic):
                raise ValueError(f"give either {name}, or a search")
        if self.of == "topics" and self.limit > MOST_TOPICS:
            raise ValueError(f"with of=topics, limit may be at most {MOST_TOPICS}")
        if any(len(term) > _LONGEST_TERM for term in self.terms or ()):
            raise ValueError(f"each of terms may have at most {_LONGEST_TERM} characters")
        return self


class RelatedRequest(Request):
    term: str = Field(max_length=_LONGEST_TERM, description="A word, or a few.")
    limit: int = Field(10, ge=1, le=100, description="How many terms to return.")


class TermClustersRequest(Scoped):
    count: int = Field(20, ge=1, le=100, description="How many clusters to find, at most.")
    limit: int = Field(10, ge=1, le=100, description="How many of each cluster's terms to list.")


class CollocationsRequest(Scoped):
    limit: int = Field(50, ge=1, le=1000, description="How many collocations to return.")


class DuplicatesRequest(Scoped):
    threshold: float = Field(0.8, ge=0.5, le=1, description="The least share of two documents' words that both have.")
    limit: int = Field(100, ge=1, le=10_000, description="How many groups to return.")
    offset: int = Field(0, ge=0, le=DOCUMENTS_READ, description="How many groups to skip.")
    id: str | None = Field(None, description="Return only the group that holds this document.")
    member_limit: int = Field(100, ge=1, le=10_000, description="How many ids to list for each group.")
    member_offset: int = Field(0, ge=0, le=DOCUMENTS_READ, description="How many of each group's ids to skip.")
