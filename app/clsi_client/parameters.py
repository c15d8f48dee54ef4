"""The parameters of a search, for type checkers and editors. The service checks them, and knows their defaults."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

Filter = str | Sequence[str | Sequence[str]]


class Selection(TypedDict, total=False):
    """What decides a match set, besides the query and the filter."""

    mode: Literal["hybrid", "semantic", "keyword"] | None
    match: Literal["auto", "all", "any"] | None
    facet_filters: Mapping[str, Any] | None
    search_fields: list[str] | None
    distinct: str | None
    topic: str | None
    min_score: float | None
    semantic_weight: float | None
    vector: Sequence[float] | None
    exact: bool | None


class Options(Selection, total=False):
    """What `search` and `similar` share."""

    limit: int | None
    offset: int | None
    filter: Filter | None
    sort: list[str] | None
    boost: Sequence[Mapping[str, Any]] | None
    facets: list[str] | None
    facet_limit: int | None
    facet_query: Mapping[str, str] | None
    facet_ranges: Mapping[str, Sequence[Any]] | None
    fields: list[str] | None
    highlight: bool | None
    passages: int | None
    explain: bool | None
    min_revision: int | None


class Reading(TypedDict, total=False):
    """How a query is read."""

    prefix: bool | None
    operators: bool | None
    typos: bool | None


class SearchOptions(Options, Reading):
    pass


class Search(SearchOptions, total=False):
    """One of several searches."""

    collection: str
    q: str
    weight: float  # in a merged list


class Hits(Selection, Reading, total=False):
    """The hits to explore or export: by default, every document."""

    q: str | None
    filter: str | None


class Scope(Hits, total=False):
    min_revision: int | None


class TreeOptions(Scope, total=False):
    of: Literal["documents", "topics", "terms"] | None
    ids: list[str] | None
    terms: list[str] | None
    limit: int | None
    metric: str | None
    p: float | None
    linkage: str | None
    cut: float | None
    label: str | None


class DuplicateOptions(Scope, total=False):
    threshold: float | None
    limit: int | None
    offset: int | None
    id: str | None
    member_limit: int | None
    member_offset: int | None


class TableOptions(TypedDict, total=False):
    """How to read CSV and TSV."""

    date_order: Literal["dmy", "mdy", "ymd"] | None
    decimal: Literal["point", "comma"] | None
    types: str | None
    header: bool | None
    columns: str | None
