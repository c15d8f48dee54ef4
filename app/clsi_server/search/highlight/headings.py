"""The headings within one text: Markdown's, underlined ones and HTML's."""

import re
from bisect import bisect_right

from clsi_server.budget import spend
from clsi_server.text import strip_markup

_SIGNS = "# ", "\n===", "\n---", "</h", "</H"
_HEADING = re.compile(
    r"^ {0,3}(?P<fence>```|~~~)"
    r"|^#{1,6} (?P<text>[^\n]{1,300}+)$"
    r"|^(?P<underlined>\w[^\n]{0,300}+)\n(?:={3,}+|-{3,}+)\r?$"
    r"|<[hH][1-6]\b[^<>]{0,300}+>(?P<html>(?s:.){0,600}?)</[hH][1-6]>",
    re.M,
)
_FRONT_MATTER = re.compile(r"---\r?\n.*?\n---", re.S)
_CLOSING = re.compile(r" (#++|\{#[^{} ]*+\})\s*$")
_NS_A_CHARACTER = 100


class Headings:
    def __init__(self, text: str) -> None:
        self._starts: list[int] = []
        self._titles: list[str] = []
        if not any(sign in text for sign in _SIGNS):
            return
        spend(_NS_A_CHARACTER * len(text) + 10_000 * (text.count("<h") + text.count("<H")))
        front, fence = _FRONT_MATTER.match(text), None
        for found in _HEADING.finditer(text, front.end() if front else 0):
            spend(2000)
            if found["fence"]:
                fence = None if fence == found["fence"] else fence or found["fence"]
            elif not fence:  # A comment in code is no heading.
                self._starts.append(found.start())
                self._titles.append(_CLOSING.sub("", found["text"] or "") or found["underlined"] or found["html"])

    def above(self, place: int) -> str | None:
        """The last that starts at or before this place, as plain text."""
        if not (count := bisect_right(self._starts, place)):
            return None
        return " ".join(strip_markup(self._titles[count - 1]).split()).removesuffix("¶").strip() or None
