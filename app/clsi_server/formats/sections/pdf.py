"""A PDF's outline: its bookmarks, or else its pages."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

from clsi_server.formats.decoding import Source
from clsi_server.formats.prose import encodable, read_pdf
from clsi_server.formats.sections.outline import Block, Heading, Mark, Outline

_NUMBERING = re.compile(r"^\s*(?:(?:chapter|appendix|part) \w+|[\d.]+)[.:]?\s", re.IGNORECASE)
_CONTENTS_LINE = re.compile(r"(?:\. ?){5}\s*\d+\s*$")
_DIGITS = re.compile(r"\d{1,6}")
_UNNUMBERED = 50  # pages that may come before page 1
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
    """Each page's lines, less the first and last ones that several pages share."""
    lines = [[line for line in page.splitlines() if line.strip()] for page in pages]
    for edge in (0, 0, -1, -1):
        shapes = [_shapes(page[edge], number) if len(page) > 1 else set() for number, page in enumerate(lines, 1)]
        counts = Counter(shape for each in shapes for shape in each)
        for page, each in zip(lines, shapes, strict=True):
            if any(counts[shape] >= _FEWEST_RUNNING for shape in each):
                del page[edge]
    return lines


def _shapes(line: str, page: int) -> set[tuple[str, int, str]]:
    """The line as it is, and with each number that may be the page's as its distance from that."""
    numbers = [each for each in islice(_DIGITS.finditer(line), 10) if abs(int(each[0]) - page) <= _UNNUMBERED]
    return {(line, 0, ""), *((line[: each.start()], int(each[0]) - page, line[each.end() :]) for each in numbers)}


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
