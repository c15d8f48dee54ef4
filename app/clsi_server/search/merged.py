"""One list of hits from the answers of several searches."""

import heapq
from collections.abc import Sequence
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

import msgspec

from clsi_server.budget import spend
from clsi_server.responses import Facet
from clsi_server.rules import Pin
from clsi_server.search.answer import Answer, Hit


class Part(NamedTuple):
    collection: str
    weight: float
    answer: Answer
    pin: Pin | None


class Searched(msgspec.Struct, omit_defaults=True, gc=False):
    """One search's answer, without its hits."""

    collection: str
    total: int
    mode: str
    revision: int
    facets: dict[str, Facet] | None = None
    corrections: dict[str, str] | None = None
    warnings: list[str] | None = None


class Merged(msgspec.Struct, gc=False):
    hits: list[Hit]
    total: int
    total_exact: bool
    took_ms: float
    searches: list[Searched]


def merge(parts: Sequence[Part], offset: int, limit: int) -> Merged:
    """Each search's hits keep their order, and pinned ones lead whatever their search's weight.

    Equal scores take turns, and a document comes only in its best place.
    """
    heaviest, lists, searches = max((part.weight for part in parts), default=1), [], []
    for collection, weight, answer, pin in parts:
        spend(2000 * len(answer.hits))
        pinned = set(pin.ids if pin else ())
        for hit in answer.hits:
            hit.collection, hit.score = collection, hit.score * (1 if hit.id in pinned else weight / heaviest)
        lists.append([((hit.id not in pinned, -hit.score, place), hit) for place, hit in enumerate(answer.hits)])
        notes = answer.facets, answer.corrections, answer.warnings
        searches.append(Searched(collection, answer.total, answer.mode, answer.revision, *notes))
    hits: dict[tuple[str | None, str], Hit] = {}
    for _, hit in heapq.merge(*lists, key=itemgetter(0)):
        if len(hits) == offset + limit:
            break
        hits.setdefault((hit.collection, hit.id), hit)
    # Two searches of one collection may both count a document.
    exact = all(part.answer.total_exact for part in parts) and len({part.collection for part in parts}) == len(parts)
    total, took = sum(each.total for each in searches), round(sum(part.answer.took_ms for part in parts), 3)
    return Merged(list(islice(hits.values(), offset, None)), total, exact, took, searches)
