"""HTML in a text: known tags, comments, scripts and entities are markup, and other angle brackets are text.

An HTML parser would take <stdio.h> for a tag, and would not say where each character came from.
"""

import re
from collections.abc import Iterator
from html import unescape
from html.entities import html5

import numpy as np

from clsi_server.arrays import Ints

# These may stand inside a word. The others part words.
_INLINE = "a abbr b bdi bdo big cite code data del dfn em font i ins kbd mark nobr s samp small span strike strong sub"
_INLINE += " sup time tt u var wbr"
_BLOCK = (
    "address area article aside audio base blockquote body br button canvas caption center col colgroup datalist dd"
    " details dialog div dl dt embed fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 head header hgroup hr"
    " html iframe img input label legend li link main map menu meta meter nav noscript object ol optgroup option output"
    " p param path picture pre progress q rp rt ruby script section select source style summary svg table tbody td"
    " template textarea tfoot th thead title tr track ul video"
)
_REPLACEMENTS = dict.fromkeys(_INLINE.split(), "") | dict.fromkeys(_BLOCK.split(), "\n")
_OFTEN_UNCLOSED = {"br", "hr", "li", "p", "wbr"}

_ATTRIBUTE = r"""\s++[\w:@.-]++(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s<>"']++))?+"""
_ENTITY = re.compile(r"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z][a-zA-Z0-9]{1,31});")
_MARKUP = re.compile(
    rf"<(?:/?(?P<name>[a-zA-Z]++[1-6]?)(?:{_ATTRIBUTE})*+\s*+/?>|!--|!(?i:doctype)[^<>]*+>)"
    f"|{_ENTITY.pattern}"
)
_END_TAG = re.compile(rf"</(?:{'|'.join(_REPLACEMENTS)})\s*+>", re.IGNORECASE)
# What ends each kind of markup whose content is not shown.
_ENDS = {"!--": re.compile("-->")} | {name: re.compile(rf"</{name}\s*+>", re.I) for name in ("script", "style")}


def may_have_markup(text: str) -> bool:
    return "<" in text or "&" in text


def strip_markup(text: str) -> str:
    """The text as a reader sees it: entities are decoded, a block tag is a line break, and other markup is gone."""
    if not may_have_markup(text):
        return text
    pieces: list[str] = []
    at = 0
    for start, end, replacement in _find(text):
        pieces += text[at:start], replacement
        at = end
    return "".join([*pieces, text[at:]])


def restore_offsets(texts: tuple[str, ...], spans: Ints) -> None:
    """Move spans of the stripped texts to the texts as written, in place. Both are joined by line breaks."""
    starts, ends, shifts, origin = [], [], [0], 0
    for text in texts:
        for start, end, replacement in _find(text):
            starts.append(origin + start - shifts[-1])
            ends.append(starts[-1] + len(replacement))
            shifts.append(origin + end - ends[-1])
        origin += len(text) + 1
    moves = np.array(shifts, np.int32)
    spans[:, 0] += moves[np.searchsorted(ends, spans[:, 0], side="right")]
    spans[:, 1] += moves[np.searchsorted(starts, spans[:, 1], side="left")]


def _find(text: str) -> Iterator[tuple[int, int, str]]:
    """The start and end of each piece of markup, and what a reader sees in its place."""
    # With no end tag in sight, the likes of #include <map> and List<Object> are not HTML.
    is_html = "<" in text and _END_TAG.search(text) is not None
    ends, at, pattern = dict(_ENDS), 0, _MARKUP if "<" in text else _ENTITY
    while found := pattern.search(text, at):
        (start, at), written = found.span(), found[0]
        if written[0] == "&":
            if written[1] == "#" or written[1:] in html5:
                yield start, at, unescape(written)
            continue
        name = (found["name"] or written[1:]).lower()
        if name in ends and written[1] != "/" and not written.endswith("/>"):
            if end := ends[name].search(text, at):
                at = end.end()
                yield start, at, _REPLACEMENTS.get(name, "")
                continue
            del ends[name]  # Looking again for each later one would take quadratic time.
        if name.startswith("!doctype"):
            yield start, at, ""
        elif name in _REPLACEMENTS and (
            is_html or "=" in written or "/" in written or (name in _OFTEN_UNCLOSED and len(written) == len(name) + 2)
        ):
            yield start, at, _REPLACEMENTS[name]
