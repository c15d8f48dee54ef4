"""How the characters of each kind of span become a word."""

import re
from collections.abc import Callable
from unicodedata import normalize

from clsi_server.text import spans
from clsi_server.text.folding import fold
from clsi_server.text.subwords import ANY_UMLAUT, UMLAUTS

# A dot or a slash between digits stays, or v2.10.1 would be v21.0.1. So does a decimal comma.
# The pattern starts with one set of characters, which lets a search skip quickly to the next of them.
_GLUE = re.compile(r"[-‐‒_&./,](?:(?<![./,])|(?<!,)(?:(?<!\d.)|(?!\d))|(?<=,)(?<!\b0,)(?=\d{3}))")
_QUERY_STRING = re.compile(r"/?[?#].*")
_NOT_DIALLED = re.compile(r"\(0\)|[^0-9\n]")
_WHOLE_NUMBER = re.compile(r"^(\d+)[^\w\n]?", re.MULTILINE)
_WORD = re.compile(".+")


def spell(written: str, kind: int) -> str:
    """Spell one word, or many of one kind with a line for each."""
    return _SPELLERS[kind](written)


def without_umlauts(written: str) -> str:
    return ANY_UMLAUT.sub(lambda found: UMLAUTS[found[0]], normalize("NFD", written).lower())


def _plain(written: str) -> str:
    """The only comma inside a word is a decimal one."""
    return fold(written).replace(",", ".")


def _digits(written: str) -> str:
    return _NOT_DIALLED.sub("", fold(written))


def _between(prefix: str, words: str, suffix: str = "") -> str:
    return _WORD.sub(lambda word: prefix + word[0] + suffix, words)


_SPELLERS: dict[int, Callable[[str], str]] = {
    spans.PLAIN: _plain,
    spans.GLUED: lambda written: _GLUE.sub("", fold(written)).replace(",", "."),
    spans.VERBATIM: fold,
    spans.URL: lambda written: _between("//", _QUERY_STRING.sub("", fold(written))),
    spans.PHONE: _digits,
    spans.TRUNK: lambda written: _between("0", _digits(written)),
    spans.MIXED: lambda written: _plain(_WHOLE_NUMBER.sub(r"\1+", written)),
    spans.CAPITALS: str,
    spans.UMLAUT: lambda written: _plain(without_umlauts(written)),
    spans.POSSESSIVE: lambda written: _between("", _plain(written), "s"),
    spans.FLAG: lambda written: _between("-", _plain(written)),
    spans.SUBWORD: _plain,
}
