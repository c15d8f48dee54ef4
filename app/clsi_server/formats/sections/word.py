"""A Word file's outline."""

import re
from collections.abc import Iterator
from typing import Any

from docx import Document
from docx.oxml import parse_xml
from docx.oxml.ns import qn

from clsi_server.formats.decoding import Source
from clsi_server.formats.prose import paragraph_text, shown_paragraphs
from clsi_server.formats.sections.outline import Block, Heading, Mark, Outline

# A file names the built-in styles in English, whatever language Word shows them in.
_HEADING_STYLE = re.compile(r"heading ([1-9])|title")
_CONTENTS_STYLE = re.compile(r"toc (\d|heading)|table of figures|index \d")
_BODY_LEVEL = 10
_MOST_BASES = 20  # a style may be based on itself


def read_word(source: Source, _charset: str | None) -> Outline:
    with source() as stream:
        document = Document(stream)
    return Outline(list(_blocks(document)), document.core_properties.title)


def _blocks(document: Any) -> Iterator[Block]:
    styles = {style.styleId: style for style in document.styles.element.style_lst}
    levels = {key: _style_level(style, styles) for key, style in styles.items()}
    contents = {key for key, style in styles.items() if _CONTENTS_STYLE.fullmatch((style.name_val or "").lower())}
    notes = _notes(document)
    for paragraph in shown_paragraphs(document.element):
        text, own = paragraph_text(paragraph), _outline_level(paragraph)
        level = own or levels.get(paragraph.style, _BODY_LEVEL)
        if paragraph.style in contents:
            yield Mark.LINKS
        else:
            yield Heading(level, text, _bookmark(paragraph)) if level < _BODY_LEVEL and text.strip() else text
        for reference in paragraph.iter(qn("w:footnoteReference"), qn("w:endnoteReference")):
            yield from notes.pop((reference.tag.removesuffix("Reference"), reference.get(qn("w:id"))), [])


def _style_level(style: Any, styles: dict[str, Any]) -> int:
    for _ in range(_MOST_BASES):
        if named := _HEADING_STYLE.fullmatch((style.name_val or "").lower()):
            return int(named[1] or 0)
        if level := _outline_level(style):
            return level
        if (style := styles.get(style.basedOn_val)) is None:
            break
    return _BODY_LEVEL


def _outline_level(element: Any) -> int | None:
    level = element.find(f"{qn('w:pPr')}/{qn('w:outlineLvl')}")
    return None if level is None else int(level.get(qn("w:val"))) + 1


def _bookmark(paragraph: Any) -> str:
    """The author's own, before those that Word makes, which start with `_`. `_GoBack` is where the cursor was."""
    starts, before = list(paragraph.iter(qn("w:bookmarkStart"))), paragraph.getprevious()
    while before is not None and before.tag == qn("w:bookmarkStart"):
        starts.append(before)
        before = before.getprevious()
    names = [name for start in starts if (name := start.get(qn("w:name"), "")) != "_GoBack"]
    return str(min(names, key=lambda name: name.startswith("_"), default=""))


def _notes(document: Any) -> dict[tuple[str, str], list[str]]:
    """The paragraphs of each footnote and endnote, by its tag and id."""
    links = document.part.rels.values()
    parts = [link.target_part for link in links if link.reltype.endswith(("/footnotes", "/endnotes"))]
    return {
        (note.tag, note.get(qn("w:id"))): list(map(paragraph_text, shown_paragraphs(note)))
        for part in parts
        for note in parse_xml(part.blob)
    }
