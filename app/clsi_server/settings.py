"""A collection's settings."""

from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from clsi_server.errors import did_you_mean
from clsi_server.rules import Boosts, Pin, Pins, pin_key
from clsi_server.text import LANGUAGES

Auto = Literal["auto"]
Mode = Literal["hybrid", "semantic", "keyword"]
Name = Annotated[str, Field(min_length=1, max_length=1000)]
# Without `fail_fast`, listing a million faults would hold the GIL for seconds.
Names = Annotated[list[Name], Field(fail_fast=True)]
Share = Annotated[float, Field(ge=0, le=1)]
MOST_WEIGHT = 100
MOST_DIMENSIONS = 4096
Weight = Annotated[float, Field(ge=0, le=MOST_WEIGHT)]
Frequency = Annotated[int, Field(ge=1, le=2**31)] | Share

# Every other setting is part of the model, so changing it takes a rebuild.
_READ_PER_REQUEST = {"id_field", "mode", "semantic_weight", "boost", "pins", "auto_reindex", "filterable_fields"}
_READ_PER_REQUEST |= {"embed", "vector_field", "vector_dimensions"}


class Settings(BaseModel):
    """How a collection is indexed and searched. Null, where allowed, leaves the choice to the service."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)

    id_field: Name | Annotated[Names, Field(min_length=1)] | None = Field(
        None, description="The field that holds a document's id, or several that make one together."
    )
    searchable: Annotated[dict[Name, Weight], Field(min_length=1, fail_fast=True)] | None = Field(
        None, description="The fields to search, each with its weight. A field's weight holds for those nested in it."
    )
    language: str = Field("auto", description="A language's name, such as `german`, for stems and stop words.")
    stop_words: Names | None = Field(None, description="Replaces the language's stop words.")
    synonyms: list[Names] = Field(
        [], fail_fast=True, description="Groups of words and phrases; each group is one concept."
    )
    weighting: str = Field(
        "bm25",
        pattern=r"^(bm25|[tblanr][xefgnp][xc])$",
        description="`bm25`, or three letters: local weight, global weight, normalisation.",
    )
    rank: Auto | Annotated[int, Field(ge=1, le=1024)] = Field("auto", description="The basis's dimension, k.")
    clusters: Auto | Annotated[int, Field(ge=1, le=1024)] = Field("auto", description="The number of clusters, l.")
    allocation: Literal["energy", "norm", "equal"] = Field("energy", description="How the clusters share the rank.")
    refine: Annotated[int, Field(ge=0, le=20)] | None = Field(
        None, description="Power steps on the whole matrix; 0 is the paper's method."
    )
    min_df: Frequency | None = Field(None, description="Rarer terms stay out of the basis: a count, or a share.")
    max_df: Frequency | None = Field(None, description="Commoner terms stay out of the basis: a count, or a share.")
    collocations: bool | None = Field(None, description="Whether frequent word pairs become terms of their own.")
    mode: Mode = Field("hybrid", description="The mode of a search that names none.")
    semantic_weight: Auto | Share = Field("auto", description="The cosine's share in the hybrid blend.")
    boost: Boosts = Field([], description="The boosts of a search that names none.")
    pins: Pins = Field([], description="For some queries, documents that come first and others that are left out.")
    embed: bool = Field(False, description="Whether the service's embedder embeds documents and queries.")
    vector_field: Name | None = Field(None, description="The field that holds each document's own vector.")
    vector_dimensions: Annotated[int, Field(ge=1, le=MOST_DIMENSIONS)] | None = Field(
        None, description="The length of those vectors. The first that is stored sets it."
    )
    filterable_fields: int = Field(
        1000, ge=1, le=1_000_000, description="Has no effect: every field can be filtered on."
    )
    auto_reindex: bool = Field(True, description="Whether rebuilds happen by themselves.")
    seed: int = Field(0, ge=0, lt=2**32, description="Seeds every random choice of a rebuild.")

    @field_validator("language")
    @classmethod
    def _known_language(cls, language: str) -> str:
        known = ["auto", *LANGUAGES]
        if language.lower() not in known:
            raise ValueError(f"{language!r} is not a language that we know.{did_you_mean(language, known)}")
        return language.lower()

    @field_validator("pins")
    @classmethod
    def _one_pin_a_query(cls, pins: list[Pin]) -> list[Pin]:
        seen: dict[str, Pin] = {}
        for pin in pins:
            if (first := seen.setdefault(pin_key(pin.q), pin)) is not pin:
                raise ValueError(f"{first.q[:100]!r} and {pin.q[:100]!r} are the same query. Join their entries")
        return pins

    @model_validator(mode="after")
    def _one_source_of_vectors(self) -> Self:
        if self.embed and self.vector_field:
            raise ValueError("A collection has either `embed` or `vector_field`. Set the other to null")
        return self

    def pin_for(self, query: str) -> Pin | None:
        return self._pins_by_key.get(pin_key(query)) if self.pins else None

    @cached_property
    def _pins_by_key(self) -> dict[str, Pin]:
        return {pin_key(pin.q): pin for pin in self.pins}

    def of_model(self) -> str:
        """The settings that shape a model, as JSON. Where this differs, a rebuild is needed.

        Field weights apply at once. Only which fields are searched changes the words that the basis is learnt from.
        """
        searched = self.searchable and {name: float(weight > 0) for name, weight in sorted(self.searchable.items())}
        return self.model_copy(update={"searchable": searched}).model_dump_json(exclude=_READ_PER_REQUEST)
