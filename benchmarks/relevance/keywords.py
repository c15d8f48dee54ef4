"""Keyword baselines that share no code with the service: bm25s over Snowball stems, or over character n-grams."""

import itertools
import re
import unicodedata
from collections.abc import Callable

import bm25s
import numpy as np
import Stemmer
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from benchmarks.corpora import Judged, full_text

Tokeniser = Callable[[list[str]], list[list[str]]]

UNSPACED = {"zh", "ja", "ko", "th"}
GRAM_SIZES = [(1,), (2,), (3,), (4,), (5,), (1, 2), (2, 3), (3, 4)]


def stems(language: str) -> Tokeniser:
    stop_words = sorted(ENGLISH_STOP_WORDS) if language == "en" else language
    options = {"stopwords": stop_words, "stemmer": Stemmer.Stemmer(language), "token_pattern": r"\w+"}
    return lambda texts: bm25s.tokenize(texts, **options, return_ids=False, show_progress=False)


def grams(sizes: tuple[int, ...]) -> Tokeniser:
    def of_text(text: str) -> list[str]:
        # Not \w: that cuts Thai at its vowel signs.
        kept = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in text.casefold())
        runs = re.findall(r"\d+|[^\d ]+", kept)
        pairs = itertools.product(runs, sizes)
        return [run[start : start + size] for run, size in pairs for start in range(max(1, len(run) - size + 1))]

    return lambda texts: [of_text(text) for text in texts]


def bm25_scores(judged: Judged, tokenise: Tokeniser) -> np.ndarray:
    """(queries, documents), with k1 = 1.2 and b = 0.75, over all the text fields as one."""
    index = bm25s.BM25(k1=1.2, b=0.75, method="lucene")
    index.index(tokenise([full_text(document) for document in judged.documents]), show_progress=False)
    queries = tokenise(list(judged.queries.values()))
    return np.array([index.get_scores_from_ids(index.get_tokens_ids(query)) for query in queries])
