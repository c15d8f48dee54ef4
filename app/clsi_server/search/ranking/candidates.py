"""The match set of `keyword` and `hybrid`, and its scores, in one call from Python."""

import numpy as np

from clsi.kernels.compiled import inlined, kernel
from clsi.kernels.ordering import top
from clsi.kernels.primitives import gallop
from clsi_server.arrays import Floats, Ints, Mask
from clsi_server.index.packed import Packed, best, owner
from clsi_server.search.rerank.constants import COSINE_FLOOR, LONGEST, NEIGHBOURS, POOL, Recipe
from clsi_server.search.rerank.reranker import rerank, term_weights
from clsi_server.search.retrieve import postings
from clsi_server.search.retrieve.asked import Asked
from clsi_server.search.retrieve.bm25 import UNCAPPED, score_holders, score_rows
from clsi_server.search.retrieve.masks import mask_of, rows_of
from clsi_server.search.retrieve.sizes import tokens_of
from clsi_server.search.retrieve.vectors import scan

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
    scope: Mask,
    allowed: Mask,
    match: int,
    named: int,
    depth: int,
    hybrid: bool,
    probes: int,
    semantic_weight: float,
    recipe: Recipe,
    most_tokens: int,
) -> tuple[Ints, Floats, int, Ints]:
    """The documents that hold the words, with close neighbours from `probes` lists, and the named row unless -1.

    Returns ascending rows, among them the `depth` best; their scores; the number of matches; and the pool's rows.
    The number is -1 if the pool has more than `most_tokens` to read.
    """
    weights, longest = term_weights(packed, asked, hybrid, recipe), LONGEST if hybrid else UNCAPPED
    pooled = POOL if hybrid else 0
    needs_all, with_all = _holders_of_all(packed, asked, scope, allowed, match)
    if needs_all and postings.GALLOP_COST * len(with_all) * len(asked.clauses) < 2 * _postings(asked):
        rows, keyword, total = with_all, score_rows(packed, asked.places, weights, longest, with_all), len(with_all)
    else:
        among = mask_of(with_all, len(allowed)) if needs_all else allowed
        rows, keyword, total = score_holders(packed, asked.places, weights, longest, among, pooled + depth)

    others = _others(packed, asked.vector, allowed, probes, named)
    other_scores, at = score_rows(packed, asked.places, weights, longest, others), 0
    for i, row in enumerate(others):
        at = gallop(with_all, at, len(with_all), row)
        total += (at == len(with_all) or with_all[at] != row) if needs_all else other_scores[i] == 0

    leaders = _ascending(best(packed, rows, keyword, pooled))
    leading_rows, leading = np.empty(len(leaders), np.int32), np.empty(len(leaders), np.float32)
    for i, leader in enumerate(leaders):
        leading_rows[i], leading[i] = rows[leader], keyword[leader]
    pool, scores = _overlaid(leading_rows, leading, 1.0, others, other_scores)
    keyword_scale = 1.0
    if hybrid and len(pool):
        if _tokens_in(packed, pool) > most_tokens:
            return rows, keyword, -1, pool
        scores, keyword_scale, _, _, _ = rerank(packed, asked, weights, pool, scores, semantic_weight, recipe)
    rows, scores = _overlaid(rows, keyword, keyword_scale, pool, scores)
    if not hybrid:
        _lower_to_fit(scores)
    for i in range(len(scores)):
        scores[i] = np.float32(1) if rows[i] == named else min(scores[i], _BELOW_NAMED)
    return rows, scores, total, pool


@inlined
def _holders_of_all(packed: Packed, asked: Asked, scope: Mask, allowed: Mask, match: int) -> tuple[bool, Ints]:
    """Whether a match must hold every word, and if so the allowed rows that do."""
    if match == GIVEN:
        return True, rows_of(allowed, len(allowed))
    if match == ANY:
        return False, np.empty(0, np.int32)
    # `auto` decides before phrases and exclusions apply, so that adding one never widens a search.
    rows = postings.of_all(packed, asked.places, asked.clauses, allowed if match == ALL else scope)
    kept = 0
    for row in rows:
        rows[kept] = row
        kept += allowed[row]
    return match == ALL or len(rows) >= _ENOUGH, rows[:kept]


@inlined
def _tokens_in(packed: Packed, rows: Ints) -> int:
    total = 0
    for row in rows:
        at = owner(packed.starts, row)
        total += tokens_of(packed.parts[at].row_offsets, packed.parts[at].text_offsets, row - packed.starts[at])
    return total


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
    return _ascending(others[:count])


@inlined
def _lower_to_fit(scores: Floats) -> None:
    """Many completions in one document can add up to more than 1. Capping them would lose their order."""
    highest = _BELOW_NAMED
    for score in scores:
        highest = max(highest, score)
    for i in range(len(scores) if highest > _BELOW_NAMED else 0):
        scores[i] *= _BELOW_NAMED / highest


@kernel
def _ascending(numbers: Ints) -> Ints:
    order = top(numbers, np.zeros(len(numbers), np.float32), len(numbers))
    for i in range(len(order)):
        order[i] = numbers[order[i]]
    return order


@kernel
def _overlaid(rows: Ints, scores: Floats, scale: float, few: Ints, few_scores: Floats) -> tuple[Ints, Floats]:
    """Two ascending sets of scored rows as one. The first's scores are scaled, and give way to the second's."""
    merged, merged_scores = np.empty(len(rows) + len(few), np.int32), np.empty(len(rows) + len(few), np.float32)
    at = filled = 0
    for i in range(len(few) + 1):
        end = gallop(rows, at, len(rows), few[i]) if i < len(few) else len(rows)
        for step in range(end - at):
            source, target = np.uint64(at + step), np.uint64(filled + step)
            merged[target], merged_scores[target] = rows[source], scores[source] * np.float32(scale)
        filled += end - at
        if i < len(few):
            merged[filled], merged_scores[filled] = few[i], few_scores[i]
            filled, at = filled + 1, end + (end < len(rows) and rows[end] == few[i])
    return merged[:filled], merged_scores[:filled]
