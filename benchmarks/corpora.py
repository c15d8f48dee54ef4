"""Readers for the data that benchmarks run on: judged collections in BEIR layout, and folders of paragraphs."""

import csv
import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fsspec

Document = dict[str, Any]
Judgments = dict[str, dict[str, int]]


@dataclass(frozen=True)
class Judged:
    """Documents (`id`, `title`, `text`), query texts by id, and grades by query id and document id."""

    name: str
    documents: list[Document]
    queries: dict[str, str]
    judgments: Judgments


def read_records(folder: Path, stem: str) -> Iterator[Document]:
    """The lines of every `STEM.jsonl` in the folder, compressed or not. The stem may be a glob."""
    paths = sorted(folder.glob(f"{stem}.jsonl*"))
    if not paths:
        raise FileNotFoundError(f"{folder} has no {stem}.jsonl, compressed or not")
    for path in paths:
        with fsspec.open(path, "rb", compression="infer") as lines:
            yield from map(json.loads, lines)


def read_judged(folder: Path, split: str = "test") -> Judged:
    """A folder in BEIR layout, with the judgments of `qrels/SPLIT.tsv` and only the queries that they judge."""
    judgments: Judgments = {}
    with (folder / "qrels" / f"{split}.tsv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            judgments.setdefault(row["query-id"], {})[row["corpus-id"]] = int(row["score"])
    queries = {row["_id"]: row["text"] for row in read_records(folder, "queries") if row["_id"] in judgments}
    return Judged(folder.name, read_paragraphs(folder, stem="corpus"), queries, judgments)


def read_paragraphs(folder: Path, count: int | None = None, stem: str = "*") -> list[Document]:
    """The first `count` records of the folder's JSON Lines files, as `id`, `title` and `text`."""
    return [
        {"id": row.get("_id") or row["id"], "title": row.get("title", ""), "text": row["text"]}
        for row in itertools.islice(read_records(folder, stem), count)
    ]


def full_text(document: Document) -> str:
    return f"{document['title']} {document['text']}".strip()
