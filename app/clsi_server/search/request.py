"""What a search asks for."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, WithJsonSchema, model_validator

from clsi_server.rules import Boosts
from clsi_server.search.facet_request import FacetFilters, FacetQuery, FacetRanges
from clsi_server.search.filter.parser import Filter
from clsi_server.settings import MOST_DIMENSIONS, Mode, Name
from clsi_server.validation import Parameters, read_json

# How deep paging goes.
WINDOW = 10_000
AS_JSON = WithJsonSchema({"type": "string", "contentMediaType": "application/json"})
_Vector = Annotated[
    list[float], Field(min_length=1, max_length=MOST_DIMENSIONS, fail_fast=True), BeforeValidator(read_json)
]
_Boosts = Annotated[Boosts, BeforeValidator(read_json)]
_read_vector: Callable[[Any], Any] = TypeAdapter(_Vector | None).validate_python
read_boosts: Callable[[Any], Any] = TypeAdapter(_Boosts | None).validate_python


class Selection(Parameters):
    """What decides a match set, besides the query or the example."""

    mode: Mode | None = Field(None, description="The ranking; by default the collection's setting.")
    match: Literal["auto", "all", "any"] = Field("auto", description="How many of the query's words a hit must hold.")
    filter: Filter | None = Field(None, description="Such as `year >= 1990 AND genre = Drama`.")
    facet_filters: FacetFilters | None = Field(
        None, description='The chosen values and ranges: `{"brand": ["Acme"], "price": {"min": 10, "max": 50}}`.'
    )
    search_fields: list[Name] | None = Field(
        None, max_length=100, description="Search only these fields, with these weights, such as `title^3`."
    )
    distinct: str | None = Field(None, description="Keep one hit for each value of this field.")
    topic: str | None = Field(None, description="Keep to one topic, by its id.")
    min_score: float | None = Field(None, ge=0, le=1, description="Drop hits that score lower.")
    semantic_weight: float | None = Field(None, ge=0, le=1, description="The cosine's share in the hybrid blend.")
    vector: _Vector | None = Field(None, description="The query's vector, for a collection with `vector_field`.")
    exact: bool = Field(False, description="Scan every vector.")


class Search(Selection):
    """All that decides which documents a search finds. `/search`, the exploring routes and `/export` take it."""

    q: str = Field("", description='Words, "a required phrase" and -excluded words. Empty matches every document.')
    prefix: bool = Field(False, description="The last word may be unfinished.")
    operators: bool = Field(True, description="False reads quotes and minus signs as plain text.")
    typos: bool = Field(True, description="Correct words that the collection lacks.")

    @property
    def has_query(self) -> bool:
        return bool(self.q.strip() or self.vector)

    @property
    def narrows(self) -> bool:
        """Whether it may leave out a document of its topic, or of the collection."""
        return self.has_query or bool(self.filter or self.facet_filters or self.distinct)


class SelectionInUrl(Selection):
    """A URL cannot hold the array form of a filter, and holds an object as JSON."""

    filter: str | None = Field(None, description=Selection.model_fields["filter"].description)
    facet_filters: Annotated[FacetFilters | None, AS_JSON] = Field(
        None, description=Selection.model_fields["facet_filters"].description
    )
    # FastAPI would gather a parameter that is declared as a list from repeats of its name.
    vector: Annotated[Any, AfterValidator(_read_vector), AS_JSON] = Field(
        None, description=Selection.model_fields["vector"].description
    )


class SearchInUrl(SelectionInUrl, Search):
    pass


class Options(Selection):
    """What `/search` and `/similar` share."""

    limit: int = Field(10, ge=0, le=1000, description="How many hits to return.")
    offset: int = Field(0, ge=0, le=WINDOW, description="How many hits to skip.")
    sort: list[str] | None = Field(None, max_length=16, description="Keys such as `year:desc` and `_score:desc`.")
    facets: list[str] | None = Field(None, max_length=100, description="Fields whose values to count.")
    facet_limit: int = Field(100, ge=0, le=10_000, description="The most values to list for each facet.")
    facet_query: FacetQuery | None = Field(None, description='List only values that begin so: `{"cast": "tom h"}`.')
    facet_ranges: FacetRanges | None = Field(None, description='Count between these bounds: `{"price": [10, 50]}`.')
    fields: list[str] | None = Field(None, max_length=1000, description="The fields of each document to return.")
    boost: _Boosts | None = Field(
        None, description="Raises scores by a number, a date or a filter; replaces the setting."
    )
    highlight: bool = Field(False, description="Add HTML-escaped snippets with `<mark>`.")
    passages: int = Field(0, ge=0, le=20, description="How many of each hit's best passages to add, as plain text.")
    explain: bool = Field(False, description="Add the parts of each score.")
    min_revision: int | None = Field(None, ge=0, lt=2**63, description="Wait until this revision is searchable.")

    @property
    def faceted(self) -> list[str] | None:
        """The fields of `facets`, `facet_query` and `facet_ranges`."""
        if self.facet_query or self.facet_ranges:
            return [*(self.facets or ()), *(self.facet_query or ()), *(self.facet_ranges or ())]
        return self.facets

    @model_validator(mode="after")
    def _within_window(self) -> Self:
        if self.offset + self.limit > WINDOW:
            raise ValueError(f"offset + limit may be at most {WINDOW}; narrow the search with a filter, or use /export")
        return self


class SearchRequest(Options, Search):
    pass


class SimilarRequest(Options):
    id: str | None = Field(None, coerce_numbers_to_str=True, description="Find documents like this one.")
    text: str | None = Field(None, description="Find documents like this text.")

    @model_validator(mode="after")
    def _one_example(self) -> Self:
        if (self.id is None) == (self.text is None):
            raise ValueError("give either id or text")
        return self


class SuggestRequest(Parameters):
    q: str = Field("", description="What has been typed so far.")
    limit: int = Field(10, ge=1, le=100, description="How many suggestions to return.")
