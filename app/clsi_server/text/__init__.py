"""Strings become words, with their offsets; words become terms."""

from clsi_server.text.analyser import CONCEPT, STOP, Analyser, latent
from clsi_server.text.completions import completions_of
from clsi_server.text.languages import COMPOUNDING, LANGUAGES, detect_language, stop_words_of
from clsi_server.text.markup import strip_markup
from clsi_server.text.splitter import (
    EXTRAS,
    JOINED,
    NUMBER,
    PART,
    Word,
    locate,
    locate_stripped,
    split,
    split_texts,
)
from clsi_server.text.vocabulary import terms_of

__all__ = [
    "COMPOUNDING",
    "CONCEPT",
    "EXTRAS",
    "JOINED",
    "LANGUAGES",
    "NUMBER",
    "PART",
    "STOP",
    "Analyser",
    "Word",
    "completions_of",
    "detect_language",
    "latent",
    "locate",
    "locate_stripped",
    "split",
    "split_texts",
    "stop_words_of",
    "strip_markup",
    "terms_of",
]
