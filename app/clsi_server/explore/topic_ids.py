"""A topic's id encodes the steps that find it again, so any process can use it and none has to remember it.

The centres are learnt from the generation alone, its deleted documents included. Later writes then change who
belongs to a topic, but never what its id means.
"""

import base64
from collections.abc import Sequence
from typing import Annotated, Self

import msgspec
import numpy as np
from msgspec import Meta

from clsi_server.errors import Gone, InvalidInput, TooLarge
from clsi_server.explore.cells import UNPLACED
from clsi_server.explore.topics import STARTS
from clsi_server.index import Generation
from clsi_server.search.request import Search

MOST_TOPICS = 100
DEEPEST = 8
LONGEST_ID = 4000


class Narrowing(msgspec.Struct, frozen=True, array_like=True, forbid_unknown_fields=True):
    """A search, as the JSON of those parameters that matter to it."""

    text: str
    in_tail: bool = False  # most matches are newer than the generation, so centres come from the whole topic
    vector: bytes = b""  # as float32, since in JSON a model's vector would not fit in an id

    @classmethod
    def of(cls, search: Search) -> Self:
        vector = np.array(search.vector or ())
        scaled = vector / (np.abs(vector).max(initial=0) or 1)
        return cls(
            search.model_dump_json(exclude_defaults=True, exclude={"vector"}), vector=scaled.astype("<f4").tobytes()
        )

    def search(self) -> Search:
        try:
            vector = np.frombuffer(self.vector, "<f4").tolist() or None
            return Search(**vars(Search.model_validate_json(self.text)) | {"vector": vector})
        except ValueError:
            raise _invalid("This") from None


class Step(msgspec.Struct, frozen=True, array_like=True, forbid_unknown_fields=True):
    """Narrow the documents, divide them in `count` from the start `seed`, and keep one cell."""

    narrowing: Narrowing | None
    count: Annotated[int, Meta(ge=1, le=MOST_TOPICS)]
    seed: Annotated[int, Meta(ge=0, lt=STARTS)]
    cell: Annotated[int, Meta(ge=UNPLACED, lt=MOST_TOPICS)]


_decode_id = msgspec.msgpack.Decoder(tuple[str, msgspec.Raw]).decode
_decode_steps = msgspec.msgpack.Decoder(Annotated[list[Step], Meta(min_length=1, max_length=DEEPEST)]).decode


def write_id(generation: Generation, steps: Sequence[Step]) -> str:
    if len(steps) > DEEPEST:
        raise InvalidInput(
            "invalid_topic", f"Topics split {DEEPEST} levels deep at most. Ask higher up for more of them."
        )
    id = base64.urlsafe_b64encode(msgspec.msgpack.encode([_tag(generation), steps])).rstrip(b"=").decode()
    if len(id) > LONGEST_ID:
        raise TooLarge("topic_too_long", "A topic's id holds its search. Shorten that to 2,500 bytes in all.")
    return id


def read_id(generation: Generation, id: str) -> list[Step]:
    try:
        if len(id) > LONGEST_ID:
            raise ValueError(id)
        tag, steps = _decode_id(base64.urlsafe_b64decode(id + "=="))
        if tag == _tag(generation):
            return list(_decode_steps(steps))
    except (ValueError, msgspec.DecodeError):
        raise _invalid(repr(id[:80])) from None
    raise Gone("topic_expired", "This topic is from before the last rebuild, or another collection. Ask /topics again.")


def _invalid(what: str) -> InvalidInput:
    return InvalidInput("invalid_topic", f"{what} is not a topic's id. Pass one that /topics gave.")


def _tag(generation: Generation) -> str:
    return generation.id[:8]
