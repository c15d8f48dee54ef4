"""The match set of `keyword` and `hybrid`, and its scores, in one call from Python."""

import numpy as np

from clsi.compiled import inlined, kernel
from clsi.neighbours import top
from clsi.primitives import gallop
from clsi_server.arrays import Bytes, Floats, Ints, Mask
from clsi_server.index.packed import Packed, best
from clsi_server.search import holders
from clsi_server.search.asked import Asked
from clsi_server.search.masks import mask_of, rows_of
from clsi_server.search.ranking import rerank, term_weights
from clsi_server.search.recipe import COSINE_FLOOR, LONGEST, NEIGHBOURS, POOL, Recipe
from clsi_server.search.scoring import UNCAPPED, score_holders, score_rows
from clsi_server.search.semantic import scan

# What a match must hold. With GIVEN, every allowed document is known to hold every word.
ANY, AUTO, ALL, GIVEN = range(4)

# `match=auto` asks for every word if this many documents hold them all.
_ENOUGH = 10

# Only the document that the query names by its id scores 1.
_BELOW_NAMED = np.float32(0.9999)


@kernel
def rank_keywords(
    packed: Packed,
    asked: Asked,
    visible: Mask,
    allowed: Mask,
    match: int,
    named: int,
    depth: int,
    hybrid: bool,
    probes: int,
    semantic_weight: float,
    recipe: Recipe,
) -> tuple[Ints, Floats, int, Ints]:
    """The documents that hold the words, with close neighbours from `probes` lists, and the named row unless -1.

    Returns ascending rows, among them the `depth` best; their scores; the number of matches; and the pool's rows.
    """
    weights, longest = term_weights(packed, asked, hybrid, recipe), LONGEST if hybrid else UNCAPPED
    pooled = POOL if hybrid else 0
    needs_all, with_all = _holders_of_all(packed, asked, visible, allowed, match)
    if needs_all and holders.GALLOP_COST * len(with_all) * len(asked.clauses) < 2 * _postings(asked):
        rows, keyword, total = with_all, score_rows(packed, asked.places, weights, longest, with_all), len(with_all)
    else:
        among = mask_of(with_all, len(allowed)) if needs_all else allowed
        rows, keyword, total = score_holders(packed, asked.places, weights, longest, among, pooled + depth)

    others = _others(packed, asked.vector, allowed, probes, named)
    other_scores, at = score_rows(packed, asked.places, weights, longest, others), 0
    for i, row in enumerate(others):
        at = gallop(with_all, at, len(with_all), row)
        total += (at == len(with_all) or with_all[at] != row) if needs_all else other_scores[i] == 0

    keep_all = pooled + depth >= len(rows)
    standings = np.full(len(rows), keep_all, np.uint8)
    for place, leader in enumerate(best(packed, rows, keyword, pooled if keep_all else pooled + depth)):
        standings[leader] = 2 if place < pooled else 1
    rows, scores, pool = _merge(rows, keyword, standings, others, other_scores)
    pool_rows, bm25 = np.empty(len(pool), np.int32), np.empty(len(pool), np.float32)
    for i in range(len(pool)):
        pool_rows[i], bm25[i] = rows[pool[i]], scores[pool[i]]
    if hybrid and len(pool):
        reranked, keyword_scale, _, _, _ = rerank(packed, asked, weights, pool_rows, bm25, semantic_weight, recipe)
        for i in range(len(scores)):
            scores[i] *= np.float32(keyword_scale)
        for i in range(len(pool)):
            scores[pool[i]] = reranked[i]
    for i in range(len(scores)):
        scores[i] = 1 if rows[i] == named else min(scores[i], _BELOW_NAMED)
    return rows, scores, total, pool_rows


@inlined
def _holders_of_all(packed: Packed, asked: Asked, visible: Mask, allowed: Mask, match: int) -> tuple[bool, Ints]:
    """Whether a match must hold every word, and if so the allowed rows that do."""
    if match == GIVEN:
        return True, rows_of(allowed, len(allowed))
    if match == ANY:
        return False, np.empty(0, np.int32)
    # `auto` decides before the request's filter, so that narrowing a search never widens it.
    rows = holders.of_all(packed, asked.places, asked.clauses, allowed if match == ALL else visible)
    kept = 0
    for row in rows:
        rows[kept] = row
        kept += allowed[row]
    return match == ALL or len(rows) >= _ENOUGH, rows[:kept]


@inlined
def _postings(asked: Asked) -> int:
    total = 0
    for term in range(len(asked.counts)):
        total += asked.frequencies[term] * (asked.counts[term] > 0)
    return total


@inlined
def _others(packed: Packed, vector: Floats, allowed: Mask, probes: int, named: int) -> Ints:
    """The closest neighbours and the named row, ascending."""
    others, count = np.empty(NEIGHBOURS + 1, np.int32), 0
    if probes and len(vector):
        rows, cosines, _ = scan(packed, vector, allowed, COSINE_FLOOR, probes)
        for i in best(packed, rows, cosines, NEIGHBOURS):
            others[count] = rows[i]
            count += rows[i] != named
    others[count] = named
    count += named >= 0
    ascending = top(others[:count], np.zeros(count, np.float32), count)
    for i in range(count):
        ascending[i] = others[ascending[i]]
    return ascending


@inlined
def _merge(
    rows: Ints, scores: Floats, standings: Bytes, others: Ints, other_scores: Floats
) -> tuple[Ints, Floats, Ints]:
    """Two ascending sets of scored rows as one, and the indices in it of the pool, which all the others join.

    A row's standing is 0 to be dropped, 1 to be kept, or 2 to be in the pool.
    """
    size = len(rows) + len(others)
    merged, merged_scores, pool = np.empty(size, np.int32), np.empty(size, np.float32), np.empty(size, np.int32)
    a = b = filled = pooled = 0
    while a < len(rows) or b < len(others):
        pool[pooled] = filled
        if b < len(others) and (a == len(rows) or others[b] <= rows[a]):
            merged[filled], merged_scores[filled] = others[b], other_scores[b]
            a += a < len(rows) and others[b] == rows[a]
            filled, pooled, b = filled + 1, pooled + 1, b + 1
        else:
            merged[filled], merged_scores[filled] = rows[a], scores[a]
            filled, pooled, a = filled + (standings[a] > 0), pooled + (standings[a] > 1), a + 1
    return merged[:filled], merged_scores[:filled], pool[:pooled]
