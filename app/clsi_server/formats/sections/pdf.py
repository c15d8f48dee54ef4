"""A PDF's outline: its bookmarks, or else its pages."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from clsi_server.formats.decoding import Source
from clsi_server.formats.prose import encodable, read_pdf
from clsi_server.formats.sections.outline import Block, Heading, Mark, Outline

_NUMBERING = re.compile(r"^\s*(?:(?:chapter|appendix|part) \w+|[\d.]+)[.:]?\s", re.IGNORECASE)
_CONTENTS_LINE = re.compile(r"(?:\. ?){5}\s*\d+\s*$")
_DIGITS = re.compile(r"\d+")
_FEWEST_RUNNING = 3  # pages with the same first or last line, for it to be a header or footer


def read_outline(source: Source, _charset: str | None) -> Outline:
    with source() as stream:
        pdf = read_pdf(stream)
        bookmarks = defaultdict(list)
        for number, heading in _bookmarks(pdf.reader, pdf.reader.outline, 1):
            bookmarks[number].append(heading)
    blocks: list[Block] = []
    for number, lines in enumerate(_without_running_lines(pdf.pages), 1):
        if bookmarks:
            blocks += _page_blocks(lines, bookmarks.get(number, []))
        elif lines:
            blocks += [Heading(2, f"Page {number}", f"page={number}"), *_page_blocks(lines, [])]
    return Outline(blocks, pdf.title, warnings=pdf.warnings, anchor="page=1")


def _bookmarks(reader: Any, entries: list[Any], level: int) -> Iterator[tuple[int, Heading]]:
    for entry in entries:
        if isinstance(entry, list):
            yield from _bookmarks(reader, entry, level + 1)
        elif (index := reader.get_destination_page_number(entry)) is not None and (entry.title or "").strip():
            yield index + 1, Heading(level, encodable(entry.title), f"page={index + 1}")


def _without_running_lines(pages: list[str]) -> list[list[str]]:
    """Each page's lines, less a first or last one that most pages have, but for its numbers."""
    lines = [[line for line in page.splitlines() if line.strip()] for page in pages]
    for edge in (0, -1, -1):
        shapes = [_DIGITS.sub("0", page[edge]) if len(page) > 1 else "" for page in lines]
        counts = Counter(filter(None, shapes))
        for page, shape in zip(lines, shapes, strict=True):
            if counts[shape] >= max(_FEWEST_RUNNING, len(pages) / 2):
                del page[edge]
    return lines


def _page_blocks(lines: list[str], headings: list[Heading]) -> Iterator[Block]:
    """A heading takes the place of the line that spells it. One that no line spells follows the heading before it."""
    blocks: list[Block] = [Mark.LINKS if _CONTENTS_LINE.search(line) else line for line in lines]
    places = defaultdict(list)
    for at in reversed(range(len(lines))):
        places[_letters(lines[at])].append(at)
    start = 0
    for heading in headings:
        later = places[_letters(heading.title)]
        while later and later[-1] < start:
            later.pop()
        if later:
            yield from blocks[start : later[-1]]
            start = later[-1] + 1
        yield heading
    yield from blocks[start:]


def _letters(line: str) -> str:
    return "".join(filter(str.isalnum, _NUMBERING.sub("", line).casefold()))
