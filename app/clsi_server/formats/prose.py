"""Text files, web pages, PDFs and Word files, each as one document. The last three need the extra `files`."""

import logging
import re
from collections.abc import Callable
from typing import Any

from clsi_server.errors import InvalidInput
from clsi_server.formats.decoding import Source, read_lines

Prose = tuple[str, str]  # a title, empty where the file gives none, and the text

_FRONT_MATTER = re.compile(r"---\n(.*?)\n---(?:\n|\Z)", re.DOTALL)
_FRONT_TITLE = re.compile(r"^title: *(.+)", re.MULTILINE)
_HEADING = re.compile(r"\s*(?:# +(.+)|(\S.*)\n=+ *(?:\n|\Z))")
_UNSEEN = ["script", "style", "noscript", "template", "svg", "nav"]
_BLOCKS = (
    "address,article,aside,blockquote,br,caption,dd,div,dt,figcaption,footer,h1,h2,h3,h4,h5,h6,header,hr,li,main,"
    "option,p,pre,section,summary,td,th"
)
_BREAK = "\u2029"


def _plain(source: Source, charset: str | None) -> Prose:
    return "", "".join(read_lines(source, charset))


def _markdown(source: Source, charset: str | None) -> Prose:
    text = _plain(source, charset)[1]
    front = _FRONT_MATTER.match(text)
    if front and (title := _FRONT_TITLE.search(front[1])):
        return title[1].strip().strip("\"'"), text
    heading = _HEADING.match(text, front.end() if front else 0)
    return (heading[1] or heading[2]) if heading else "", text


def _html(source: Source, charset: str | None) -> Prose:
    from selectolax.lexbor import LexborHTMLParser

    with source() as stream:  # the parser follows the page's own declaration of its charset
        page = LexborHTMLParser(_plain(source, charset)[1] if charset else stream.read(), encoding=True)
    page.strip_tags(_UNSEEN)
    heading = page.css_first("title") or page.css_first("h1")
    title = heading.text() if heading else ""
    # Inline tags may stand inside a word; only blocks part words.
    for block in page.css(_BLOCKS):
        block.insert_before(_BREAK)
        block.insert_after(_BREAK)
    blocks = page.body.text().split(_BREAK) if page.body else []
    return title, "\n".join(filter(None, (" ".join(block.split()) for block in blocks)))


def _pdf(source: Source, _charset: str | None) -> Prose:
    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # it reports each flaw that it repairs
    with source() as stream:
        reader = PdfReader(stream)
        title = reader.metadata.title if reader.metadata else None
        text = "\n\n".join(page.extract_text() for page in reader.pages)
    if not text.strip():
        raise InvalidInput("unreadable_file", "It has no text, as with a scan. Run it through OCR first.")
    return title if isinstance(title, str) else "", text


def _word(source: Source, _charset: str | None) -> Prose:
    from docx import Document

    with source() as stream:
        document = Document(stream)
    # The library's own `paragraphs` leaves out tables, text boxes, content controls and tracked insertions.
    paragraphs = document.element.xpath(".//w:p[not(ancestor::*[local-name()='Fallback'])]")
    return document.core_properties.title, "\n".join(filter(None, map(_paragraph_text, paragraphs)))


def _paragraph_text(paragraph: Any) -> str:
    runs = paragraph.xpath("./w:r | ./*[not(self::w:r or self::w:del or self::w:moveFrom)]//w:r")
    return "".join(run.text for run in runs)


READERS: dict[str, Callable[[Source, str | None], Prose]] = {
    "txt": _plain,
    "md": _markdown,
    "html": _html,
    "pdf": _pdf,
    "docx": _word,
}


def read_prose(source: Source, kind: str, charset: str | None) -> Prose:
    title, text = READERS[kind](source, charset)
    # A PDF's font can map a glyph to half of a character.
    return " ".join(title.encode(errors="replace").decode().split()), text.encode(errors="replace").decode().strip()
