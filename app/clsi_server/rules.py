"""Business rules for the ranking: boosts and pins, as settings and requests give them."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from clsi_server.durations import seconds_of
from clsi_server.text.folding import fold

MOST_BOOSTS, MOST_PINS, MOST_PINNED = 16, 10_000, 100

Ids = Annotated[list[Annotated[str, Field(min_length=1, max_length=1000)]], Field(max_length=MOST_PINNED)]


def _is_unset(value: object) -> bool:
    return value is None


class Boost(BaseModel):
    """Multiplies a match's score by 1 + `weight` × a value from 0 to 1."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    field: str | None = Field(
        None, min_length=1, max_length=1000, exclude_if=_is_unset, description="The value is this number's standing."
    )
    half_life: str | None = Field(
        None,
        exclude_if=_is_unset,
        description="With this, such as `30d`, `field` is a date, and its value halves with age.",
    )
    filter: str | None = Field(
        None, pattern=r"\S", max_length=2000, exclude_if=_is_unset, description="The value is 1 where this passes."
    )
    weight: float = Field(1.0, gt=-1, le=100, strict=True, description="A negative one lowers the score.")

    @field_validator("half_life")
    @classmethod
    def _is_duration(cls, text: str | None) -> str | None:
        if text is not None and not seconds_of(text):
            raise ValueError("`half_life` must be a positive number and one of s, m, h, d, w and y, such as `30d`")
        return text

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.field is None) == (self.filter is None):
            raise ValueError("a boost has either `field` or `filter`")
        if self.half_life and not self.field:
            raise ValueError("`half_life` goes with the `field` that holds the date")
        return self


class Pin(BaseModel):
    """For one query, the documents that come first and those that are left out."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    q: str = Field(max_length=1000)
    ids: Ids = []
    hide: Ids = []

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if both := set(self.ids) & set(self.hide):
            raise ValueError(f"{min(both)[:100]!r} is in both `ids` and `hide`")
        return self


Boosts = Annotated[list[Boost], Field(max_length=MOST_BOOSTS, fail_fast=True)]
Pins = Annotated[list[Pin], Field(max_length=MOST_PINS, fail_fast=True)]


def pin_key(query: str) -> str:
    """Equal for queries that differ only in letter case, accents and spaces."""
    return "".join(map(fold, query.split()))
