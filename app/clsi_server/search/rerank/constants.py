"""The constants of the hybrid ranking. docs/measurements/ranking.md says how they were chosen."""

from typing import NamedTuple

# The cosine's share in the blend, unless a request or the settings give another.
SEMANTIC_WEIGHT = 0.15
# It rises to that with the mean length of the documents, and falls again past the last of these.
_TOO_SHORT, _LONG_ENOUGH, _TOO_LONG = 10, 20, 2000
# The pool that hybrid ranks in full: the best matches by BM25, and the closest neighbours above the floor.
POOL = 36
NEIGHBOURS = 16
# Of documents that share no word with a query, 16% are relevant just above this and 3% just below (benchmarks.recipe).
COSINE_FLOOR = 0.5

# A document of more tokens than this is scored by its best passage. So many of the best such matches are read for
# that, and the best few of them join the pool.
LONG = 1000
LONG_READ, LONG_POOLED = 256, 8
# The words, less stop words, of a passage.
PASSAGE = 70
# Of the documents whose titles answer the query, the best few by BM25 join the pool.
TITLES = 16
# So do a few whose whole title is in the query.
TITLES_WITHIN = 4


class Recipe(NamedTuple):
    """A tuple of floats, so that kernels can take it. Each part is switched off by a 0."""

    # A query term's weight: idf, times these powers of its statistics, times a fall along the query.
    burst: float = 0.75
    coherence: float = 0.17
    repetition: float = 0.25  # taken off the power of its count in the query
    lateness: float = 0.12
    novelty: float = 0.3  # how much more it weighs if the leading hits lack it

    # Its count in a document, which saturates as in BM25.
    length: float = 0.55  # BM25's b
    opening: float = 0.4  # what an occurrence gains at the start of a text
    exact: float = 0.5  # what a query of one word loses where a document has only another form of it
    shared_start: float = 0.15  # what a word with the same first letters counts for

    # What is added to the words' score.
    pairs: float = 0.22  # for query terms side by side
    phrase: float = 0.1  # for the whole query, word for word
    title: float = 0.4  # and more where it is the whole of a weighty field
    in_title: float = 0.5  # for a title that holds the query,
    coverage: float = 1.5  # times this power of the share of the query's weight that it holds,
    tightness: float = 2.0  # and this power of the share of the title that those words are
    strictness: float = 3.0  # the power of `exact`'s loss in these last three
    related: float = 0.3  # for a term that the document lacks, by their cosine

    # What the pool's documents lend each other.
    temperature: float = 0.05  # of the softmax that picks the leaders
    feedback: float = 0.33  # what each gains by its cosine with the leaders
    smoothing: float = 0.3  # what each gains of its nearest neighbours' scores


RECIPE = Recipe()


def automatic_weight(mean_length: float) -> float:
    """The latent space is learnt from words that share a document. Few share a name, and any two share a book."""
    rise = (mean_length - _TOO_SHORT) / (_LONG_ENOUGH - _TOO_SHORT)
    return SEMANTIC_WEIGHT * min(max(rise, 0.0), _TOO_LONG / max(mean_length, _TOO_LONG))
