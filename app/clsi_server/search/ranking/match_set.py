"""The match set and its scores. They depend on the query, the filter and the snapshot, and never on the page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from clsi_server.arrays import Floats, Ints, Mask, joined
from clsi_server.budget import OverBudget, spend, steps_left
from clsi_server.index import Snapshot
from clsi_server.rules import Pin
from clsi_server.search.query.graph import FEW, NO_ROWS, Query
from clsi_server.search.query.meaning import Meaning
from clsi_server.search.query.operators import within_operators
from clsi_server.search.query.terms import Alternative, Terms
from clsi_server.search.ranking.boosts import Factor
from clsi_server.search.ranking.hybrid import ALL, ANY, AUTO, Wanted, rank
from clsi_server.search.ranking.neural import BLENDED, Worded, blend
from clsi_server.search.rerank.constants import RECIPE, Recipe
from clsi_server.search.rerank.reranker import reading_time
from clsi_server.search.retrieve.keywords import LEAST_SHARE
from clsi_server.search.retrieve.lists import Asked
from clsi_server.search.retrieve.masks import mask_of, rows_of
from clsi_server.search.retrieve.merging import FULL
from clsi_server.search.retrieve.neural import NeuralIndex
from clsi_server.search.retrieve.vectors import POSITIVE, scan, scan_time

# The fewest vector lists that each mode reads. Hybrid needs only the few closest neighbours, and has keywords besides.
# Semantic reads a share of the lists if that is more, and hybrid as many as hold so many vectors.
_SEMANTIC_PROBES, _SEMANTIC_SHARE = 160, 1 / 7
_HYBRID_PROBES, _HYBRID_VECTORS = 10, 2500
_EVERY_LIST = 2**31
_MATCH = {"any": ANY, "auto": AUTO, "all": ALL}
# A query that names a thing is narrowed by each word. A document that lacks one must pass the best score of those with
# every word, or this share of it if they are less than a page. A query that describes or asks has only `LEAST_SHARE`.
NAMING_SHARE, PAGE = 0.65, 10
# A query names a thing if it has at most so many words, or so many with no stop word among them.
_SHORT, _LONG_NAME = 3, 6


@dataclass(slots=True)
class Plan:
    """A request's choices, settled."""

    mode: str
    match: str
    semantic_weight: float
    exact: bool
    depth: int | None  # only this many of the best matches will be looked at; None for all
    recipe: Recipe = RECIPE
    neighbours: bool = True  # false where the caller asked for words alone
    by_id: bool = True  # a document may be found by its id
    warnings: Sequence[str] = ()  # about the filter and the fields
    factors: Sequence[Factor] = ()  # of the boosts
    pin: Pin | None = None
    kept: Mask | None = None  # narrows the match set after it is decided
    neural: NeuralIndex | None = None  # where the search may use it
    meaning: Meaning | None = None
    vector_field: str | None = None
    by_page: bool = False  # the documents are sections


@dataclass(slots=True)
class Matches:
    rows: Ints  # ascending: the whole match set, or at least its `depth` best
    scores: Floats
    total: int
    exact: bool = True
    pool: Ints | None = None  # the rows that hybrid ranked in full
    warnings: Sequence[str] = ()  # given by `pipeline.matching`
    neural_shares: Mapping[int, float] | None = None  # of the scores of the rows that were blended


def find_matches(query: Query, plan: Plan) -> Matches:
    allowed = within_operators(query)
    if query.everything and plan.meaning:
        return _nearest(query, plan, *plan.meaning.index.near(plan.meaning.vector, allowed, exact=plan.exact))
    if query.everything:
        return _everything(query, allowed, plan.depth)
    if plan.mode == "semantic":
        return _by_cosine(query, plan, allowed)
    if query.named >= 0 and allowed[query.named] and query.terms.snapshot.id(query.named).isdecimal():
        return _with_numeric_id(query, plan, allowed)
    return _by_keywords(query, plan, allowed)


def asked_of(query: Query, plan: Plan) -> Asked:
    """The fewer the words, the more each one's exact form is meant. `keyword` is plain BM25, and has no preference."""
    return query.asked(1 - plan.recipe.exact / max(len(query.required), 1) if plan.mode == "hybrid" else 1.0)


def _everything(query: Query, allowed: Mask, depth: int | None) -> Matches:
    """All score alike, so the best are each segment's first."""
    spend(len(allowed) // 4)
    snapshot, total = query.terms.snapshot, int(np.count_nonzero(allowed))
    most = total if depth is None else min(depth, total)
    spend(5 * most)
    spans = zip(snapshot.starts, map(len, snapshot.segments), strict=True)
    rows = joined([rows_of(allowed[start : start + size], most) + start for start, size in spans])
    return Matches(rows, np.ones(len(rows), np.float32), total)


def _with_every_word(query: Query, allowed: Mask, *, even_unknown: bool) -> Ints:
    if even_unknown and not all(query.held[column] for column in query.required):
        return NO_ROWS
    return query.full if allowed is query.scope else query.full[allowed[query.full]]


def _by_cosine(query: Query, plan: Plan, allowed: Mask) -> Matches:
    if query.vector is None:
        return Matches(NO_ROWS, np.empty(0, np.float32), 0)
    snapshot = query.terms.snapshot
    if plan.match == "all" and query.required:
        allowed = mask_of(_with_every_word(query, allowed, even_unknown=True), len(allowed))
    elif snapshot.is_narrowed:
        allowed = _holding_any(query, [column for column, count in enumerate(query.counts) if count], allowed)
    probes = _probes(snapshot, plan)
    spend(scan_time(snapshot, allowed, probes))
    return _nearest(query, plan, *scan(snapshot.packed, query.vector, allowed, POSITIVE, probes))


def _nearest(query: Query, plan: Plan, rows: Ints, cosines: Floats, complete: bool) -> Matches:
    snapshot = query.terms.snapshot
    spend(len(rows) * (100 if plan.depth is None else 10) + 200 * (plan.depth or 0))
    kept = np.arange(len(rows)) if plan.depth is None else snapshot.best(rows, cosines, plan.depth)
    kept = kept[rows[kept].argsort()]
    return Matches(rows[kept], cosines[kept], len(rows), complete)


def _by_keywords(query: Query, plan: Plan, allowed: Mask) -> Matches:
    snapshot, match, hybrid = query.terms.snapshot, _MATCH[plan.match], plan.mode == "hybrid"
    sizes = list(compress(query.terms.sizes, query.counts))
    share = _share(query) if match == AUTO else LEAST_SHARE
    eligible = _with_a_pair(query, allowed) if query.wholes else allowed
    probes = _probes(snapshot, plan)
    if query.phrases and not any(span.loose for span in query.spans):
        match, full = ALL, rows_of(allowed, len(allowed))
    else:
        full = _with_every_word(query, eligible, even_unknown=match == ALL)
        if match == AUTO and len(sizes) == len(query.required) == 1:
            match = ANY
    # A code has no meaning for a neighbour to share.
    is_code = share > LEAST_SHARE and len(full) < FEW and any(not span.word.isalpha() for span in query.spans)
    # A latent space that is not trusted to rank only helps a word that finds little, or words that nothing has all of.
    trusted = plan.semantic_weight or len(full) < (FEW if len(query.required) == 1 else 1)
    if not (hybrid and plan.neighbours and trusted) or match == ALL or is_code or snapshot.is_narrowed:
        probes = 0
    named = query.named if query.named >= 0 and allowed[query.named] else -1
    depth, asked = len(allowed) if plan.depth is None else plan.depth, asked_of(query, plan)
    scanning = scan_time(snapshot, allowed, probes) if probes else 0
    spend(3 * sum(sizes) + 10 * len(full) + len(query.counts) * (5000 + len(allowed) // 1000) + scanning)
    weight, most_tokens = float(plan.semantic_weight), steps_left(reading_time(asked))
    wanted = Wanted(match, share, depth + (BLENDED if plan.meaning else 0), named, hybrid, probes, weight, most_tokens)
    ranked = rank(snapshot.packed, query.terms.lists, asked, allowed, eligible, full, wanted, plan.recipe)
    if ranked.total < 0:
        raise OverBudget
    if plan.meaning:
        worded = Worded(ranked, asked, plan.recipe, full, eligible if match == ANY else None)
        adds = match != ALL and not is_code
        rows, scores, added, shares = blend(plan.meaning, query, worded, allowed, adds=adds, exact=plan.exact)
        return Matches(rows, scores, ranked.total + added, True, ranked.pool, neural_shares=shares)
    return Matches(ranked.rows, ranked.scores, ranked.total, True, ranked.pool if hybrid else None)


def _probes(snapshot: Snapshot, plan: Plan) -> int:
    lists = len(snapshot.model.centres.units)
    if plan.exact or not lists:
        return _EVERY_LIST
    if plan.mode == "semantic":
        return max(_SEMANTIC_PROBES, int(_SEMANTIC_SHARE * lists))
    return max(_HYBRID_PROBES, _HYBRID_VECTORS * lists // snapshot.model.documents)


def _share(query: Query) -> float:
    length = _length(query)
    is_name = length <= _SHORT or (length <= _LONG_NAME and all(query.counts[span.column] for span in query.spans))
    if query.doubtful or not is_name:
        return LEAST_SHARE
    if length < _SHORT or len(query.full) >= PAGE:
        return 1.0
    # In a small collection, a tenth of it is as good as a page.
    return 1.0 if PAGE * len(query.full) >= query.terms.snapshot.documents else NAMING_SHARE


def _length(query: Query) -> int:
    """In words as a person counts them: a hyphenated word or a code is one, and so are two syllables."""
    if not query.wholes:
        return len(query.spans)
    syllables = sum(span.syllable for span in query.spans)
    inner = {id(span) for _, whole in query.wholes if whole.written for span in whole.spans[1:]}
    return len(query.spans) - len(inner) - syllables // 2


def _with_a_pair(query: Query, allowed: Mask) -> Mask:
    """In a script with no spaces, one syllable of a word is no match: `手机` does not find `洗衣机`."""
    pairs = [column for column, whole in query.wholes if whole.is_pair]
    if not pairs or (len(pairs) > 2 and not any(query.held[column] for column in pairs)):
        return allowed
    words = [span.column for span in query.spans if span.counts and not span.syllable]
    return _holding_any(query, [*pairs, *words], allowed)


def _holding_any(query: Query, wanted: list[int], allowed: Mask) -> Mask:
    columns = set(wanted)
    alternatives = [Alternative.term(query.terms.texts[column], FULL) for column in columns]
    alternatives += [each for column in columns & query.columns.keys() for each in query.columns[column].alternatives]
    union = Terms.look_up(query.terms.snapshot, [""])
    union.merge(0, alternatives)
    return mask_of(union.rows_with_all([0], allowed), len(allowed))


def _with_numeric_id(query: Query, plan: Plan, allowed: Mask) -> Matches:
    """A number is an id by chance, and in a title by choice. So the document that has it as its id comes right after
    the last of those that have it in their titles.
    """
    terms = Terms.look_up(query.terms.snapshot, [span.term for span in query.spans])
    titled = terms.in_a_row(terms.rows_with_all(range(len(query.spans)), query.scope), in_title=True).rows
    if not (titled != query.named).any():
        return _by_keywords(query, plan, allowed)
    if query.named in titled:
        query.named = -1
        return _by_keywords(query, plan, allowed)
    matches = _by_keywords(query, replace(plan, depth=None), allowed)
    lowest = matches.scores[np.isin(matches.rows, titled)].min(initial=1)
    matches.scores[matches.rows == query.named] = np.nextafter(lowest, np.float32(0))
    return matches
