"""Text files, web pages, PDFs and Word files, each as one document. The last three need the extra `files`."""

import logging
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

from clsi_server.errors import InvalidInput
from clsi_server.formats.decoding import Source, encoding_warnings, guess_warnings, read_lines
from clsi_server.formats.nesting import check_nesting

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser


class Prose(NamedTuple):
    title: str  # empty where the file gives none
    text: str
    warnings: tuple[str, ...] = ()


class Pdf(NamedTuple):
    reader: Any
    title: str
    pages: list[str]
    warnings: tuple[str, ...]


_FRONT_MATTER = re.compile(r"---\n(.*?)\n---(?:\n|\Z)", re.DOTALL)
_FRONT_TITLE = re.compile(r"^title: *(.+)", re.MULTILINE)
_HEADING = re.compile(r"\s*(?:# +(.+)|(\S.*)\n=+ *(?:\n|\Z))")
_UNSEEN = ["script", "style", "noscript", "template", "svg", "nav"]
_BLOCKS = (
    "address,article,aside,blockquote,br,caption,dd,div,dt,figcaption,footer,h1,h2,h3,h4,h5,h6,header,hr,li,main,"
    "option,p,pre,section,summary,td,th"
)
_BREAK = "\u2029"
_WESTERN_SITE = "https://example.uk/"  # never fetched: as in a browser, the domain says which code page is likeliest
_PARAGRAPH = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}p"
_WORD_PARTS = ("header", "footer", "footnotes", "endnotes")


def read_plain(source: Source, charset: str | None) -> Prose:
    return Prose("", "".join(read_lines(source, charset)), encoding_warnings(source, charset))


def _markdown(source: Source, charset: str | None) -> Prose:
    plain = read_plain(source, charset)
    front = _FRONT_MATTER.match(plain.text)
    if front and (title := _FRONT_TITLE.search(front[1])):
        return plain._replace(title=title[1].strip().strip("\"'"))
    heading = _HEADING.match(plain.text, front.end() if front else 0)
    return plain._replace(title=(heading[1] or heading[2]) if heading else "")


def read_markup(source: Source, charset: str | None) -> Prose:
    """A page's source, decoded as a browser would."""
    from w3lib.encoding import html_body_declared_encoding, html_to_unicode

    if charset:
        return read_plain(source, charset)
    with source() as stream:
        data = stream.read()
    encoding, text = html_to_unicode(None, data, url=_WESTERN_SITE)
    warnings = () if html_body_declared_encoding(data) else guess_warnings(encoding)
    if text.count("\ufffd") > data.count("\ufffd".encode()):
        warnings += (f"Some of it is not valid {encoding}, and was stored as \ufffd. Name another with --encoding.",)
    return Prose("", text, warnings)


def parse_html(markup: str) -> "LexborHTMLParser":
    """Without what a reader does not see."""
    from selectolax.lexbor import LexborHTMLParser

    check_nesting(markup)
    page = LexborHTMLParser(markup)
    page.strip_tags(_UNSEEN)
    return page


def _html(source: Source, charset: str | None) -> Prose:
    markup = read_markup(source, charset)
    page = parse_html(markup.text)
    heading = page.css_first("title") or page.css_first("h1")
    title = heading.text() if heading else ""
    return Prose(title, as_lines(text_in_blocks(page.body)) if page.body else "", markup.warnings)


def text_in_blocks(element: Any) -> str:
    """An HTML element's text, for `as_lines`. Inline tags may stand inside a word; only blocks part words."""
    for block in element.css(_BLOCKS):
        block.insert_before(_BREAK)
        block.insert_after(_BREAK)
    return str(element.text())


def as_lines(text: str) -> str:
    return "\n".join(filter(None, (" ".join(block.split()) for block in text.split(_BREAK))))


def _pdf(source: Source, _charset: str | None) -> Prose:
    with source() as stream:
        pdf = read_pdf(stream)
    return Prose(pdf.title, "\n\n".join(pdf.pages), pdf.warnings)


def read_pdf(stream: BinaryIO) -> Pdf:
    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # it reports each flaw that it repairs
    reader = PdfReader(stream)
    title = reader.metadata.title if reader.metadata else None
    pages = [encodable(page.extract_text()) for page in reader.pages]
    scans = [number for number, text in enumerate(pages, 1) if not text.strip() and reader.pages[number - 1].images]
    if not any(map(str.strip, pages)):
        raise InvalidInput("unreadable_file", "It has no text, as with a scan. Run it through OCR first.")
    warnings = (f"Pages with pictures but no text ({len(scans)}, first page {scans[0]}) need OCR.",) if scans else ()
    return Pdf(reader, encodable(title) if isinstance(title, str) else "", pages, warnings)


def encodable(text: str) -> str:
    """A PDF's font can map a glyph to half of a character."""
    return text.encode(errors="replace").decode()


def _word(source: Source, _charset: str | None) -> Prose:
    """The body, then the headers, footers and notes. Sections repeat their headers, so those lines are given once."""
    from docx import Document
    from docx.oxml import parse_xml

    with source() as stream:
        document = Document(stream)
    links = document.part.rels.values()
    parts = [link.target_part for kind in _WORD_PARTS for link in links if link.reltype.endswith(f"/{kind}")]
    around = dict.fromkeys(line for part in parts for line in _paragraphs(parse_xml(part.blob)))
    return Prose(document.core_properties.title, "\n".join([*_paragraphs(document.element), *around]))


def _paragraphs(root: Any) -> list[str]:
    return list(filter(None, map(paragraph_text, shown_paragraphs(root))))


def shown_paragraphs(root: Any) -> list[Any]:
    # The library's own `paragraphs` leaves out tables, text boxes, content controls and tracked insertions.
    return [each for each in root.iter(_PARAGRAPH) if next(each.iterancestors("{*}Fallback"), None) is None]


def paragraph_text(paragraph: Any) -> str:
    runs = paragraph.xpath("./w:r | ./*[not(self::w:r or self::w:del or self::w:moveFrom)]//w:r")
    return "".join(run.text for run in runs)


READERS: dict[str, Callable[[Source, str | None], Prose]] = {
    "txt": read_plain,
    "md": _markdown,
    "mdx": _markdown,
    "rst": read_plain,
    "html": _html,
    "pdf": _pdf,
    "docx": _word,
}


def read_prose(source: Source, kind: str, charset: str | None) -> Prose:
    title, text, warnings = READERS[kind](source, charset)
    return Prose(" ".join(title.split()), text.strip(), warnings)
