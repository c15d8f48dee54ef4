"""Snowball stems of folded words."""

import re
import threading
from collections.abc import Callable, Sequence
from functools import partial

import Stemmer

from clsi_server.text.endings import respeller
from clsi_server.text.folding import fold
from clsi_server.text.languages import stemmer_of

# Codes, addresses and URLs have no inflections: AB-12E is not AB-12.
_CODE = re.compile(r"[!-@]")


class _Stemmers(threading.local):
    """A stemmer keeps state while it works, so each thread has its own."""

    def __init__(self) -> None:
        self.by_algorithm: dict[str, Stemmer.Stemmer] = {}


_STEMMERS = _Stemmers()


def stems(words: Sequence[str], language: str) -> list[str]:
    algorithm = stemmer_of(language)
    if algorithm is None:
        return list(words)
    stemmer = _STEMMERS.by_algorithm.get(algorithm)
    if stemmer is None:
        # Its cache only slows down a vocabulary, where no word comes twice.
        stemmer = _STEMMERS.by_algorithm[algorithm] = Stemmer.Stemmer(algorithm, 0)
    stem, respell = stemmer.stemWord, respeller(language)
    if respell:
        stem = partial(_shortest_stem, stemmer, respell)
    return [(stem(word) or word) if word.isalpha() or not _CODE.search(word) else word for word in words]


def _shortest_stem(stemmer: Stemmer.Stemmer, respell: Callable[[str], list[str]], word: str) -> str:
    """Of a word's possible spellings, the right one is most likely that from which the stemmer takes the most."""
    return fold(min(stemmer.stemWords([word, *respell(word)]), key=len))
