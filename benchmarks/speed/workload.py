"""The documents and queries of a speed run. They depend only on the data, the size and the query shape."""

import argparse
import copy
import random
import re
import string
from collections.abc import Callable
from pathlib import Path
from typing import Self

from benchmarks.corpora import Document, read_paragraphs
from benchmarks.engines.engine import BenchmarkError, Query

QUERIES = 20_000
FEATURES = ("filter", "facets", "sort", "phrase", "prefix", "typo", "highlight", "similar", "boost", "storefront")
CATEGORIES = [f"shelf{letter}" for letter in string.ascii_lowercase[:20]]
YEARS = range(1975, 2025)
CENTS = 100_000  # prices are below this


def span(words: list[str], count: int, rng: random.Random) -> list[str]:
    """Words that stand in a row, stop words and all."""
    start = rng.randrange(max(1, len(words) - count + 1))
    return words[start : start + count]


def scattered(words: list[str], count: int, rng: random.Random) -> list[str]:
    """Longer words from anywhere in the document, in any order, and fewer: as people type into a search box."""
    long_words = list(dict.fromkeys(word for word in words if len(word) > 3))
    return rng.sample(long_words, min(len(long_words), max(2, count // 2)))


SHAPES: dict[str, Callable[[list[str], int, random.Random], list[str]]] = {"spans": span, "scattered": scattered}


def add_workload_options(parser: argparse.ArgumentParser, size: int = 100_000) -> None:
    parser.add_argument("data", nargs="+", type=Path, help="folders of JSON Lines (id, title, text), or BEIR folders")
    parser.add_argument("--size", type=int, default=size, help=f"documents (default: {size})")
    parser.add_argument("--shape", choices=SHAPES, default="spans", help="how queries are drawn (default: spans)")


class Workload:
    def __init__(self, folders: list[Path], size: int, shape: str, *, source_only: bool = False) -> None:
        """With `source_only`, `documents` ends where the source's own paragraphs do."""
        self.rng = random.Random(0)
        self.shape = SHAPES[shape]
        self.source: list[Document] = []
        for folder in folders:
            self.source += read_paragraphs(folder, size - len(self.source))
        self.made = 0
        self.documents = self.more(len(self.source) if source_only else size)

    def fork(self) -> Self:
        """A copy whose further documents are those that any other copy gets."""
        forked = copy.copy(self)
        forked.rng = copy.copy(self.rng)
        return forked

    def more(self, count: int) -> list[Document]:
        """The next documents: the source's own while they last, then halves of two of them joined."""
        numbers = range(self.made, self.made + count)
        self.made += count
        return [self.document(number) for number in numbers]

    def document(self, number: int) -> Document:
        rng = self.rng
        if number < len(self.source):
            title, text = self.source[number]["title"], self.source[number]["text"]
        else:
            first, second = rng.choices(self.source, k=2)
            title, text = first["title"], halves(first["text"])[0] + halves(second["text"])[1]
        fields = {"category": rng.choice(CATEGORIES), "year": rng.choice(YEARS), "price": rng.randrange(CENTS) / 100}
        return {"id": f"d{number}", "title": title, "text": text} | fields

    def marked(self) -> tuple[Document, str]:
        """A new document, and a word of it that no other has."""
        (document,) = self.more(1)
        word = "zq" + "".join(self.rng.choices("bcfghjkmpvwx", k=12))
        return document | {"text": f"{document['text']} {word}"}, word

    def queries(self, row: str, count: int = QUERIES) -> list[Query]:
        """Distinct queries for "search" (2 to 12 words), "long" (30 to 60) or a feature. Tiny data gives fewer."""
        rng = random.Random(row)
        found: dict[str, Query] = {}
        for _ in range(20 * count):
            if query := self.query(row, rng):
                found.setdefault(query.text, query)
            if len(found) == count:
                break
        if not found:
            raise BenchmarkError(f"the documents are too short for {row} queries")
        return list(found.values())

    def query(self, row: str, rng: random.Random) -> Query | None:
        document = rng.choice(self.documents)
        if row == "similar":
            return Query(document["text"], row, document_id=document["id"])
        shape, fewest, most = {"long": (span, 30, 60), "phrase": (span, 2, 4)}.get(row, (self.shape, 2, 12))
        words = shape(re.findall(r"\w+(?:['’]\w+)?", document["text"].lower()), rng.randint(fewest, most), rng)
        if len(words) < fewest:
            return None
        if row in ("prefix", "storefront"):
            words[-1] = words[-1][: rng.randint(2, 5)]
        if row == "typo" and not misspell(words, rng):
            return None
        return Query(" ".join(words), row if row in FEATURES else "plain", rng.choice(CATEGORIES), rng.choice(YEARS))


def halves(text: str) -> tuple[str, str]:
    middle = text.rfind(" ", 0, len(text) // 2) + 1
    return text[:middle], text[middle:]


def misspell(words: list[str], rng: random.Random) -> bool:
    """Put a wrong letter into the longest word, if it has five letters."""
    word = max(words, key=len)
    if len(word) < 5 or not word.isalpha():
        return False
    place = rng.randrange(1, len(word))
    letter = rng.choice(string.ascii_lowercase.replace(word[place], ""))
    words[words.index(word)] = word[:place] + letter + word[place + 1 :]
    return True
