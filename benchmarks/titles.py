"""How often the title meant comes first when it is typed in part or with a slip, over HTTP with `prefix=true`.

The titles asked for are unique, of letters only, and have up to five words and at least eight characters. They are
typed in lower case. Each row has its own sample, from the titles that can be typed in its way.
"""

import argparse
import random
import sys
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.corpora import Document, read_documents
from benchmarks.engines.clsi import Clsi
from benchmarks.engines.engine import Query
from benchmarks.tables import markdown_table

MOST_WORDS = 5
FEWEST_CHARACTERS = 8
LONG_WORD = 5  # letters, from which a word may have a slip


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.titles", description=__doc__)
    parser.add_argument("path", type=Path, help="a folder in BEIR layout, a JSON array (.json) or NDJSON")
    parser.add_argument("--field", help="the title's field (default: the one that the service weighs most)")
    parser.add_argument("--sample", type=int, default=500, help="titles for each row, at most (default: 500)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--misses", action="store_true", help="also list each miss, with what came first")
    return parser.parse_args()


def title_of(document: Document, field: str) -> str:
    """In lower case with single spaces, or empty where the field holds no text. A dot reaches into an object."""
    value: Any = document.get(field)
    outer, _, inner = field.partition(".")
    if value is None and isinstance(document.get(outer), dict):
        return title_of(document[outer], inner)
    return " ".join(value.lower().split()) if isinstance(value, str) else ""


def eligible(titles: list[str]) -> list[str]:
    return [
        title
        for title, count in sorted(Counter(titles).items())
        if count == 1
        and title.replace(" ", "").isalpha()
        and len(title.split()) <= MOST_WORDS
        and len(title) >= FEWEST_CHARACTERS
    ]


def two_thirds(title: str, ordered: list[str]) -> list[str]:
    """The title's start, unless another of the sorted titles has it too."""
    start = title[: len(title) * 2 // 3]
    at = bisect_left(ordered, start)
    return [start] if [each for each in ordered[at : at + 2] if each.startswith(start)] == [title] else []


def in_long_words(title: str) -> list[int]:
    """The positions of the letters of the title's long words."""
    positions: list[int] = []
    start = 0
    for word in title.split():
        if len(word) >= LONG_WORD:
            positions += range(start, start + len(word))
        start += len(word) + 1
    return positions


def letters_swapped(title: str) -> list[str]:
    positions = in_long_words(title)
    pairs = [at for at in positions if at + 1 in positions and title[at] != title[at + 1]]
    return [title[:at] + title[at + 1] + title[at] + title[at + 2 :] for at in pairs]


def letter_dropped(title: str) -> list[str]:
    return [title[:at] + title[at + 1 :] for at in in_long_words(title)]


def space_dropped(title: str) -> list[str]:
    return [title[:at] + title[at + 1 :] for at, character in enumerate(title) if character == " "]


def space_added(title: str) -> list[str]:
    return [f"{title[:at]} {title[at:]}" for at in range(1, len(title)) if " " not in title[at - 1 : at + 1]]


def typed_titles(titles: list[str], sample: int, seed: int) -> dict[str, list[tuple[str, str]]]:
    """For each row of the table, pairs of what is typed and the title meant."""
    ways: dict[str, Callable[[str], list[str]]] = {
        "two thirds of it (a start that only it has)": partial(two_thirds, ordered=sorted(titles)),
        "two letters swapped, in a word of five or more": letters_swapped,
        "a letter dropped from such a word": letter_dropped,
        "a space dropped": space_dropped,
        "a space added": space_added,
    }
    rng, meant, rows = random.Random(seed), eligible(titles), {}
    for name, way in ways.items():
        pairs = [(rng.choice(texts), title) for title in meant if (texts := way(title))]
        # Shuffled whole, so that a small sample is the start of a larger one.
        rng.shuffle(pairs)
        rows[name] = pairs[:sample]
    return rows


def first_title(engine: Clsi, typed: str, field: str) -> str | None:
    hits = engine.send(engine.search(Query(typed, "prefix"), limit="1"))["hits"]
    return title_of(hits[0]["document"], field) if hits else None


def main() -> None:
    options = parse_arguments()
    documents, rows = read_documents(options.path), []
    with Clsi() as engine:
        engine.build("titles", documents)
        weights = engine.stats()["searchable"]
        field = options.field or max(weights, key=weights.get)
        titles = [title_of(document, field) for document in documents]
        if not (count := len(eligible(titles))):
            sys.exit(f"The field {field!r} holds no title that can be asked for. Name another with --field.")
        print(f"{count:,} of {len(documents):,} documents have such a title in {field!r}", file=sys.stderr)
        for name, pairs in typed_titles(titles, options.sample, options.seed).items():
            answers = [(typed, title, first_title(engine, typed, field)) for typed, title in pairs]
            misses = [(typed, title, first) for typed, title, first in answers if first != title]
            rows.append([name, f"{1 - len(misses) / len(pairs):.3f}" if pairs else "", str(len(pairs))])
            if options.misses:
                print(f"{name}:")
                for typed, title, first in misses:
                    print(f"  {typed!r} for {title!r} found {'nothing' if first is None else repr(first)}")
    print(markdown_table(["typed", "comes first", "titles"], rows))


if __name__ == "__main__":
    main()
