"""A topic's id encodes the steps that find it again, so any process can use it and none has to remember it.

The centres are learnt from the generation alone, its deleted documents included. Later writes then change who
belongs to a topic, but never what its id means.
"""

import base64
from collections.abc import Sequence
from typing import Annotated

import msgspec
from msgspec import Meta

from clsi_server.errors import Gone, InvalidInput, TooLarge
from clsi_server.explore.topics import STARTS
from clsi_server.index import Generation
from clsi_server.settings import Mode

MOST_TOPICS = 100
DEEPEST = 8
LONGEST_ID = 4000


class Query(msgspec.Struct, frozen=True, array_like=True, forbid_unknown_fields=True):
    """A query, with the settings that decide its hits, since those can change without a rebuild."""

    q: str
    mode: Mode
    semantic_weight: Annotated[float, Meta(ge=0, le=1)]


class Narrowing(msgspec.Struct, frozen=True, array_like=True, forbid_unknown_fields=True):
    query: Query | None
    filter: str
    in_tail: bool = False  # most matches are newer than the generation, so centres come from the whole topic


class Step(msgspec.Struct, frozen=True, array_like=True, forbid_unknown_fields=True):
    """Narrow the documents, divide them in `count` from the start `seed`, and keep one cell."""

    narrowing: Narrowing | None
    count: Annotated[int, Meta(ge=1, le=MOST_TOPICS)]
    seed: Annotated[int, Meta(ge=0, lt=STARTS)]
    cell: Annotated[int, Meta(ge=0, lt=MOST_TOPICS)]


_Id = tuple[str, Annotated[list[Step], Meta(min_length=1, max_length=DEEPEST)]]
_decode = msgspec.msgpack.Decoder(_Id).decode


def write_id(generation: Generation, steps: Sequence[Step]) -> str:
    if len(steps) > DEEPEST:
        raise InvalidInput(
            "invalid_topic", f"Topics split {DEEPEST} levels deep at most. Ask higher up for more of them."
        )
    id = base64.urlsafe_b64encode(msgspec.msgpack.encode([_tag(generation), steps])).rstrip(b"=").decode()
    if len(id) > LONGEST_ID:
        raise TooLarge("topic_too_long", "A topic's id holds its q and filter. Shorten them to 2,500 bytes in all.")
    return id


def read_id(generation: Generation, id: str) -> list[Step]:
    try:
        if len(id) > LONGEST_ID:
            raise ValueError(id)
        tag, steps = _decode(base64.urlsafe_b64decode(id + "=="))
    except (ValueError, msgspec.DecodeError):
        raise InvalidInput("invalid_topic", f"{id[:80]!r} is not a topic's id. Pass one that /topics gave.") from None
    if tag != _tag(generation):
        raise Gone(
            "topic_expired", "This topic is from before the last rebuild, or another collection. Ask /topics again."
        )
    return list(steps)


def _tag(generation: Generation) -> str:
    return generation.id[:8]
