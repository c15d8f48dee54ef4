"""Strings become words, with their offsets; words become terms."""

from clsi_server.text.analyser import CONCEPT, STOP, Analyser, latent
from clsi_server.text.languages import LANGUAGES, detect_language, stop_words_of
from clsi_server.text.splitter import JOINED, Split, Word, locate, split, split_texts

__all__ = [
    "CONCEPT",
    "JOINED",
    "LANGUAGES",
    "STOP",
    "Analyser",
    "Split",
    "Word",
    "detect_language",
    "latent",
    "locate",
    "split",
    "split_texts",
    "stop_words_of",
]
