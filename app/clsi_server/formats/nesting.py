"""A bound on how deeply HTML nests. It is checked before parsing, whose time grows with the square of the depth."""

import re
from collections import Counter

from clsi_server.errors import InvalidInput

_DEEPEST = 1000
_TAG = re.compile(
    r"<!--.*?(?:-->|\Z)|<(script|style|textarea)\b.*?(?:</\1|\Z)|<(/?)([a-z][^\s/<>]*+)[^<>]*+", re.I | re.S
)
# These have no end tag, or end where the next one starts.
_FLAT = re.compile(
    r"a|area|base|br|col|embed|hr|img|input|link|meta|param|source|track|wbr|p|li|d[dt]|t[dhr]|option|optgroup|r[pt]"
)


def check_nesting(markup: str) -> None:
    """An end tag also closes what was left open inside its element."""
    if markup.count("<") <= _DEEPEST:
        return
    stack: list[tuple[str, int]] = [("", 0)]  # each open element's name and depth
    opened: Counter[str] = Counter()
    for tag in _TAG.finditer(markup):
        name = (tag[3] or "").lower()
        if tag[2] and opened[name]:
            closed = ""
            while closed != name:
                closed, _ = stack.pop()
                opened[closed] -= 1
        elif name and not tag[2] and not tag[0].endswith("/"):
            stack.append((name, depth := stack[-1][1] + (not _FLAT.fullmatch(name))))
            opened[name] += 1
            if depth > _DEEPEST:
                message = f"Its elements nest over {_DEEPEST:,} deep, at a <{name[:50]}>. Close those left open."
                raise InvalidInput("unreadable_file", message)
