"""A web page's outline."""

import re
from collections.abc import Iterator
from itertools import islice

from selectolax.lexbor import LexborNode

from clsi_server.formats.decoding import Source
from clsi_server.formats.prose import as_lines, parse_html, read_markup, text_in_blocks
from clsi_server.formats.sections.navigation import content_of, link_lists, remove
from clsi_server.formats.sections.outline import Block, Heading, Mark, Outline, definition

# DocBook gives a note's label the tag of a heading.
_NOTES = ":is(.note, .tip, .warning, .caution, .important, .admonition, .example)"
_HEADINGS = f":is(h1, h2, h3, h4, h5, h6):not({_NOTES} > :not([id]))"
_TERMS = "dl:not(.footnote, .citation) > dt, dl > div > dt"
_TARGET = "a:is([id], [name]):not(.indexterm), span[id]:empty"
_NEARBY = 6  # how many elements before a heading, and around it, may hold its anchor
_SITE_NAME = re.compile(r" [|—–·] [^|—–·]*$")
_SEPARATOR = "\0"  # a parsed page's text has none


def read_html(source: Source, charset: str | None) -> Outline:
    markup = read_markup(source, charset)
    page = parse_html(markup.text)
    title = page.css_first("title")
    blocks: list[Block] = [Mark.LINKS]  # all that a redirect holds
    if page.body and not page.css_first("meta[http-equiv=refresh i][content*='url' i]"):
        blocks = _blocks(content_of(page.body))
    return Outline(blocks, _SITE_NAME.sub("", title.text()) if title else "", warnings=markup.warnings)


def fragment_blocks(markup: str) -> list[Block]:
    """The blocks of HTML that has no site around it."""
    body = parse_html(f"<body>{markup}").body
    return _blocks(body) if body else []


def _blocks(root: LexborNode) -> list[Block]:
    """Elements that are more than text give way to numbers, so that the parser can gather all the text in one call."""
    special: list[list[Block]] = []

    def numbered(*blocks: Block) -> str:
        special.append(list(blocks))
        return f"{_SEPARATOR}{len(special) - 1}{_SEPARATOR}"

    # Anchors are looked for before anything moves.
    headings = [(each, _heading(each, root)) for each in root.css(_HEADINGS)]
    definitions = list(_definitions(root))
    links, code = link_lists(root), root.css("pre")
    replaced: list[tuple[LexborNode, Block]] = [(each, heading) for each, heading in headings if heading.title]
    replaced += [(each, Mark.LINKS) for each in links] + [(each, _code(each)) for each in code]
    for terms, last, blocks in definitions:
        terms[0].insert_before(numbered(*blocks))
        last.insert_after(numbered(Mark.END))
        remove(terms, root)
    for element, block in replaced:
        element.insert_before(numbered(block))
    remove([element for element, _ in replaced], root)
    parts = text_in_blocks(root).split(_SEPARATOR)
    return [block for at, part in enumerate(parts) for block in (special[int(part)] if at % 2 else [as_lines(part)])]


def _code(element: LexborNode) -> str:
    for line_break in element.css("br"):
        line_break.insert_before("\n")
    return element.text()


def _heading(element: LexborNode, root: LexborNode) -> Heading:
    anchor = _own_anchor(element) or next(filter(None, _anchors_around(element, root)), "")
    return Heading(int(str(element.tag)[1]), _label(element), anchor)


def _label(element: LexborNode) -> str:
    """The text, without the sign that links to it."""
    remove([link for link in element.css("a[href^='#']") if not any(map(str.isalnum, link.text()))], element)
    for line_break in element.css("br"):
        line_break.insert_before(" ")
    return " ".join(element.text().replace("\u200b", "").split()).removesuffix("¶").strip()


def _own_anchor(element: LexborNode) -> str:
    return element.id or _name(element.css_first(_TARGET))


def _name(target: LexborNode | None) -> str:
    return (target.id or target.attributes.get("name") or "") if target else ""


def _anchors_around(heading: LexborNode, root: LexborNode) -> Iterator[str]:
    """Of the elements that the heading opens, and then of the empty targets just before it."""
    element = heading
    targets: list[str] = []
    for _ in range(_NEARBY):
        for before in islice(_siblings(element, "prev"), _NEARBY):
            if _has_text(before):
                yield from targets
                return
            targets.append(_name(before.css_first(_TARGET)) if before.is_element_node else "")
        if element.mem_id == root.mem_id or element.parent is None or element.parent.tag in ("body", "main"):
            break
        element = element.parent
        if element.tag == "section" or "section" in (element.attributes.get("class") or "").split():
            yield element.id or ""
        targets.append(element.id or "")
    yield from targets


def _has_text(node: LexborNode) -> bool:
    return not node.is_comment_node and bool(node.text().strip())


def _siblings(node: LexborNode, direction: str) -> Iterator[LexborNode]:
    while (node := getattr(node, direction)) is not None:
        if node.is_element_node or _has_text(node):
            yield node


def _definitions(root: LexborNode) -> Iterator[tuple[list[LexborNode], LexborNode, list[Block]]]:
    """For each run of terms with an anchor: the terms, the last element of their description, and their blocks."""
    for first in root.css(_TERMS):
        if (before := next(_siblings(first, "prev"), None)) and before.tag == "dt":
            continue
        terms, last = [first], first
        for element in _siblings(first, "next"):
            if element.tag == "dt" and last.tag == "dt":
                terms.append(element)
            elif element.tag != "dd":
                break
            last = element
        anchors = list(map(_own_anchor, terms))
        if any(anchors) and last.tag == "dd":
            yield terms, last, definition(list(zip(map(_label, terms), anchors, strict=True)))
