"""What every format is read into, and how that is cut into documents."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import PurePosixPath

import xxhash

from clsi_server.formats.decoding import Source
from clsi_server.formats.prose import read_plain
from clsi_server.limits import Limits

DEFINITION = 100  # the level of a defined term, which is below that of any heading
_TITLE_CHARACTERS = 300
_DEEPEST = 12  # headings in a section's trail
_OWN_FIELDS = ("id", "_id", "page", "anchor", "headings", "title", "text")
_CONTENTS = re.compile(r"(table of )?contents|on this page|in this article", re.IGNORECASE)


@dataclass(frozen=True)
class Heading:
    level: int
    title: str
    anchor: str  # empty where the page has no way to link to it


class Mark(Enum):
    END = auto()  # of a definition: the text of the section around it goes on
    LINKS = auto()  # a list of links was left out here


Block = Heading | Mark | str


@dataclass(frozen=True)
class Outline:
    blocks: Sequence[Block]  # in reading order
    title: str = ""  # from the file's metadata
    fields: Mapping[str, object] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    anchor: str = ""  # of what precedes the first heading


@dataclass
class _Section:
    level: int
    anchor: str
    headings: list[str]
    texts: list[str] = field(default_factory=list)
    had_links: bool = False


class Names:
    """Numbers a name that was given before, as GitHub does with the anchors of equal headings."""

    def __init__(self) -> None:
        self._repeats: Counter[str] = Counter()

    def __contains__(self, name: str) -> bool:
        return name in self._repeats

    def unique(self, wanted: str) -> str:
        name = wanted
        while name in self._repeats:
            self._repeats[wanted] += 1
            name = f"{wanted}-{self._repeats[wanted]}"
        self._repeats[name] = 0
        return name


def slug(title: str) -> str:
    """GitHub's anchor for a heading."""
    kept = (each for each in title.lower() if each in " -_" or unicodedata.category(each)[0] in "LMN")
    return "".join(kept).replace(" ", "-")


def definition(terms: Sequence[tuple[str, str]]) -> list[Block]:
    """The start of a definition, from each of its terms with its anchor. `Mark.END` ends it."""
    names = dict.fromkeys(_defined_name(term, anchor) for term, anchor in terms if anchor)
    heading = Heading(DEFINITION, ", ".join(names), next(anchor for _, anchor in terms if anchor))
    return [heading, *(term for term, _ in terms if term not in names)]


def _defined_name(term: str, anchor: str) -> str:
    """`split(sep=None)` at the anchor `str.split` defines `str.split`."""
    name = term.partition("(")[0].strip() or term
    return anchor if anchor.rpartition(".")[2] == re.split(r"[ .]", name)[-1] else name or anchor


def read_text(source: Source, charset: str | None) -> Outline:
    plain = read_plain(source, charset)
    return Outline([plain.text], warnings=plain.warnings)


def cut(outline: Outline, page: str) -> list[dict[str, object]]:
    fields = {f"page_{name}" if name in _OWN_FIELDS else name: value for name, value in outline.fields.items()}
    ids = Names()
    documents: list[dict[str, object]] = []
    for section in _sections(outline, PurePosixPath(page.removesuffix(".gz")).stem):
        title, text = section.headings[-1], "\n".join(section.texts)
        if not text and (section.had_links or _CONTENTS.fullmatch(title)):
            continue
        # Sections that share an anchor are told apart by title, so that adding one renames no other.
        name = f"{page}#{section.anchor}"
        name = _fitted(ids.unique(f"{name}~{slug(title)}" if name in ids else name))
        own = {"id": name, "page": page, "anchor": section.anchor, "title": title, "headings": section.headings}
        documents.append(own | {"text": text} | fields)
    return documents


def _sections(outline: Outline, file_name: str) -> list[_Section]:
    title, titling = _page_title(outline)
    top = _Section(-1, outline.anchor, [_shown(title) or file_name])
    sections, trail = [top], [top]
    for block in outline.blocks:
        if isinstance(block, str):
            trail[-1].texts += [block.strip("\n").rstrip()] if block.strip() else []
        elif block is Mark.LINKS:
            trail[-1].had_links = True
        elif block is Mark.END:
            if trail[-1].level == DEFINITION:
                trail.pop()
        elif block is titling:
            top.anchor = block.anchor
        else:
            while block.level < DEFINITION and trail[-1].level >= block.level:
                trail.pop()
            headings = [*trail[-1].headings[: _DEEPEST - 1], _shown(block.title)]
            trail.append(_Section(block.level, block.anchor or trail[-1].anchor, headings))
            sections.append(trail[-1])
    return sections if top.texts or titling else sections[1:]


def _page_title(outline: Outline) -> tuple[str, Heading | None]:
    """The title, and the first heading if that is it: the metadata repeats it, or no other heading is as high."""
    headings = [block for block in outline.blocks if isinstance(block, Heading) and block.level < DEFINITION]
    if not headings:
        return outline.title, None
    first, *others = headings
    stated, written = _shown(outline.title).casefold(), _shown(first.title).casefold()
    # A web page's title often goes on with the site's name.
    leads = stated.startswith(f"{written} - ") or all(other.level > first.level for other in others)
    return (first.title, first) if stated == written or (first.level <= 1 and leads) else (outline.title, None)


def _shown(title: str) -> str:
    return " ".join(title.split())[:_TITLE_CHARACTERS]


def _fitted(name: str) -> str:
    """An id within the service's default limit."""
    data = name.encode()
    if len(data) <= Limits.id_bytes:
        return name
    digest = xxhash.xxh3_64_hexdigest(data)
    return data[: Limits.id_bytes - len(digest)].decode(errors="ignore") + digest
