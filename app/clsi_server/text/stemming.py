"""Snowball stems of folded words."""

import re
import threading
from collections.abc import Callable
from functools import cache, partial
from unicodedata import name

import Stemmer

from clsi_server.text.endings import respeller
from clsi_server.text.folding import fold
from clsi_server.text.languages import LATIN, language_of_script, stemmer_of
from clsi_server.text.plurals import STEMMED_AS

# Codes, addresses and URLs have no inflections: AB-12E is not AB-12.
_CODE = re.compile(r"[!-@]")
_FIRST_NOT_LATIN = "\u0370"
_ENGLISH = ("english", "porter")
# The ends of host names get terms that no stem shares (Spanish comer gives com), to keep them out of the basis.
DOMAINS = {word: "." + word for word in ("com", "edu", "gov", "org")}
_IN_ENGLISH = STEMMED_AS | DOMAINS


class _Stemmers(threading.local):
    """A stemmer keeps state while it works, so each thread has its own."""

    def __init__(self) -> None:
        self.by_language: dict[str, Callable[[str], str]] = {}
        self.by_algorithm: dict[str, Callable[[str], str]] = {}


_STEMMERS = _Stemmers()


def stemmer(language: str) -> Callable[[str], str]:
    """A function from a word to its stem, for this thread alone.

    A word is stemmed by the language's rules if it is in the language's script, else by its own script's.
    """
    by_language = _STEMMERS.by_language
    return by_language.get(language) or by_language.setdefault(language, _of_any_script(language))


def _of_any_script(language: str) -> Callable[[str], str]:
    of_latin = language_of_script(LATIN, language)
    stem_latin = _stem_function(of_latin)
    replaced = _IN_ENGLISH if of_latin in _ENGLISH else DOMAINS

    def stem(word: str) -> str:
        word = replaced.get(word, word)
        if not word.isalpha() and _CODE.search(word):
            return word
        return (stem_latin(word) if word < _FIRST_NOT_LATIN else _stem_by_script(word, language)) or word

    return stem


def _stem_by_script(word: str, language: str) -> str:
    return _stem_function(language_of_script(_script(word[0]), language))(word)


@cache
def _script(character: str) -> str:
    return name(character, "").partition(" ")[0]


def _stem_function(language: str) -> Callable[[str], str]:
    algorithm = stemmer_of(language)
    if algorithm is None:
        return str
    if algorithm not in _STEMMERS.by_algorithm:
        # Its cache only slows down a vocabulary, where no word comes twice.
        stemmer = Stemmer.Stemmer(algorithm, 0)
        respell = respeller(language)
        _STEMMERS.by_algorithm[algorithm] = partial(_shortest_stem, stemmer, respell) if respell else stemmer.stemWord
    return _STEMMERS.by_algorithm[algorithm]


def _shortest_stem(stemmer: Stemmer.Stemmer, respell: Callable[[str], list[str]], word: str) -> str:
    """Of a word's possible spellings, the right one is most likely that from which the stemmer takes the most."""
    return fold(min(stemmer.stemWords([word, *respell(word)]), key=len))
