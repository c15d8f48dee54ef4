"""The neural signal in `hybrid`: the nearest documents join the best matches, and each gets an even blend of its score
and its cosine, both as shares of the best."""

from typing import NamedTuple

import numpy as np

from clsi_server.arrays import Floats, Ints, Mask
from clsi_server.budget import spend
from clsi_server.index.saturation import LONGEST
from clsi_server.search.query.graph import Query
from clsi_server.search.query.meaning import Meaning
from clsi_server.search.ranking.hybrid import BELOW_NAMED, Ranked
from clsi_server.search.rerank.constants import SEMANTIC_WEIGHT, Recipe, automatic_weight
from clsi_server.search.rerank.weights import column_weights
from clsi_server.search.retrieve.bm25 import Scoring, score_rows
from clsi_server.search.retrieve.keywords import LEAST_SHARE, overlaid
from clsi_server.search.retrieve.lists import Asked
from clsi_server.search.retrieve.titles import LEADS

# The cosine's share. It is the second where documents are too short for the latent space to have one.
EVEN, ON_SHORT = 0.5, 0.55
_LONG_ENOUGH = 100
# So many of the best matches are blended, and so many of the nearest documents.
BLENDED, NEAREST = 100, 30
# A document that is no match by its words needs this closeness, and `LEAST_SHARE` of the best blended score.
CLOSE = 0.25


class Worded(NamedTuple):
    """What the words and the latent space found."""

    ranked: Ranked  # with at least the `BLENDED` best matches
    asked: Asked
    recipe: Recipe
    full: Ints  # these are matches, even if `ranked` leaves them out
    any_of: Mask | None  # and so are those of these that hold any word


class Blended(NamedTuple):
    rows: Ints
    scores: Floats
    added: int  # how many matches the vector brought in
    shares: dict[int, float]  # by row, the part of its score that the vector gave


def blend(meaning: Meaning, query: Query, worded: Worded, allowed: Mask, *, adds: bool, exact: bool) -> Blended:
    """Without `adds`, the vector only reorders the matches."""
    snapshot, ranked = query.terms.snapshot, worded.ranked
    spend(500_000 + 30 * len(ranked.rows) + 200 * BLENDED * len(snapshot.segments))
    near = meaning.index.near(meaning.vector, allowed, exact=exact)
    spend(10 * len(near.rows))
    leaders = np.union1d(ranked.rows[snapshot.best(ranked.rows, ranked.scores, BLENDED)], ranked.pool)
    rows = np.union1d(leaders, near.rows[snapshot.best(near.rows, near.cosines, NEAREST)])
    own, matched = _own_scores(query, worded, rows)
    closeness = _closeness(meaning, rows)
    kept = matched | (adds & (closeness >= CLOSE))
    rows, own, closeness, matched = rows[kept], own[kept], closeness[kept], matched[kept]
    if not (closeness > 0).any():
        return Blended(ranked.rows, ranked.scores, 0, {})

    weight, level = neural_weight(snapshot.mean_length), max(own.max(), np.nanmax(closeness))
    neural = weight * _completed(closeness / np.nanmax(closeness), own)
    # A title that is the query still comes first.
    neural[_among(rows, query.titles.rows[query.titles.gains >= LEADS])] = weight
    total = (1 - weight) * own / (own.max() or 1) + neural
    kept = matched | (total >= LEAST_SHARE * total.max())
    rows, own, neural, total, added = rows[kept], own[kept], neural[kept], total[kept], int((kept > matched).sum())
    scores = np.minimum(total * (level / total.max()), BELOW_NAMED).astype(np.float32)
    scores[rows == query.named] = 1
    # The other matches keep their order, below every blended one that had a better score.
    scale = (scores[own > 0] / own[own > 0]).min() if own.any() else 1
    shares = dict(zip(rows.tolist(), (neural / np.maximum(total, 1e-9)).tolist(), strict=True))
    return Blended(*overlaid(ranked.rows, ranked.scores, float(scale), rows, scores), added, shares)


def neural_weight(mean_length: float) -> float:
    return ON_SHORT + (EVEN - ON_SHORT) * automatic_weight(min(mean_length, _LONG_ENOUGH)) / SEMANTIC_WEIGHT


def _own_scores(query: Query, worded: Worded, rows: Ints) -> tuple[Floats, Mask]:
    """Each row's score without the vector, and whether it is a match. Neither depends on how deep the page is."""
    packed, lists, ranked = query.terms.snapshot.packed, query.terms.lists, worded.ranked
    spend(200 * len(rows) * len(query.counts))
    weights = column_weights(packed, lists, worded.asked, True, worded.recipe)
    bm25 = score_rows(packed, lists, weights, Scoring(LONGEST, worded.asked.inflected), rows)
    pooled, scores = rows.searchsorted(ranked.pool), ranked.scores[ranked.rows.searchsorted(ranked.pool)]
    # Outside the pool, a score is BM25 times the least ratio of the two within it.
    ratios = scores[bm25[pooled] > 0] / bm25[pooled][bm25[pooled] > 0]
    own = bm25 * (ratios.min() if len(ratios) else np.float32(0))
    own[pooled] = scores
    matched = _among(rows, ranked.rows) | _among(rows, worded.full)
    return own, matched if worded.any_of is None else matched | ((bm25 > 0) & worded.any_of[rows])


def _among(rows: Ints, ascending: Ints) -> Mask:
    found: Mask = ascending.searchsorted(rows, "right") > ascending.searchsorted(rows)
    return found


def _closeness(meaning: Meaning, rows: Ints) -> Floats:
    """The cosine, counted from the collection's mean: some models give 0.7 to unrelated texts. NaN with no vector."""
    # Rounded, because the mean includes vectors that are deleted but not yet gone.
    base = min(max(int(10 * meaning.index.mean_cosine(meaning.vector)), 0), 8) / 10
    closeness: Floats = np.maximum(meaning.index.cosines(meaning.vector, rows) - base, 0) / np.float32(1 - base)
    return closeness


def _completed(closeness: Floats, own: Floats) -> Floats:
    """A document with no vector yet, whose words put it nth, is taken to be as close as the nth closest."""
    if (lacking := np.isnan(closeness)).any():
        known = np.sort(closeness[~lacking])[::-1]
        places = (own[~lacking] > own[lacking, None]).sum(axis=1)
        closeness[lacking] = known[np.minimum(places, len(known) - 1)]
    return closeness
