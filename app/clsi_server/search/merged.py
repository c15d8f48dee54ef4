"""One list of hits from the answers of several searches."""

import heapq
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import msgspec

from clsi_server.budget import spend
from clsi_server.responses import Facet
from clsi_server.search.answer import Answer, Hit


class Part(NamedTuple):
    collection: str
    weight: float
    answer: Answer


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
    """Each search's hits keep their order. Equal scores take turns, and a document comes only in its best place."""
    heaviest, lists, searches = max((part.weight for part in parts), default=1), [], []
    for collection, weight, answer in parts:
        spend(2000 * len(answer.hits))
        for hit in answer.hits:
            hit.collection, hit.score = collection, hit.score * (weight / heaviest)
        lists.append(enumerate(answer.hits))
        notes = answer.facets, answer.corrections, answer.warnings
        searches.append(Searched(collection, answer.total, answer.mode, answer.revision, *notes))
    hits: dict[tuple[str | None, str], Hit] = {}
    for _, hit in heapq.merge(*lists, key=lambda placed: (-placed[1].score, placed[0])):
        if len(hits) == offset + limit:
            break
        hits.setdefault((hit.collection, hit.id), hit)
    # Two searches of one collection may both count a document.
    exact = all(part.answer.total_exact for part in parts) and len({part.collection for part in parts}) == len(parts)
    total, took = sum(each.total for each in searches), round(sum(part.answer.took_ms for part in parts), 3)
    return Merged(list(islice(hits.values(), offset, None)), total, exact, took, searches)
