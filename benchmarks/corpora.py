"""Readers for the data that benchmarks run on: collections in BEIR layout, files of documents, and paragraphs."""

import csv
import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fsspec
import msgspec

Document = dict[str, Any]
Judgments = dict[str, dict[str, int]]


@dataclass(frozen=True)
class Judged:
    """Documents (`id`, `title`, `text` and any other fields), query texts by id, and grades by query and document."""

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
            yield from map(msgspec.json.decode, lines)


def read_judged(folder: Path, split: str = "test") -> Judged:
    """A folder in BEIR layout, with the judgments of `qrels/SPLIT.tsv` and only the queries that they judge."""
    judgments: Judgments = {}
    with (folder / "qrels" / f"{split}.tsv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            judgments.setdefault(row["query-id"], {})[row["corpus-id"]] = int(row["score"])
    queries = {row["_id"]: row["text"] for row in read_records(folder, "queries") if row["_id"] in judgments}
    return Judged(folder.name, read_corpus(folder), queries, judgments)


def read_corpus(folder: Path) -> list[Document]:
    """The documents of a folder in BEIR layout, with all their fields."""
    return [as_paragraph(row) | without_ids(row) for row in read_records(folder, "corpus")]


def read_documents(path: Path) -> list[Document]:
    """Whole documents from a folder in BEIR layout, a JSON array (`.json`) or NDJSON."""
    if path.is_dir():
        return read_corpus(path)
    with fsspec.open(path, "rb", compression="infer") as file:
        return json.load(file) if ".json" in path.suffixes else [json.loads(line) for line in file if line.strip()]


def read_paragraphs(folder: Path, count: int | None = None) -> list[Document]:
    """The first `count` records of the folder's JSON Lines files or BEIR corpus, as `id`, `title` and `text`."""
    stem = "corpus" if (folder / "qrels").is_dir() else "*"
    return [as_paragraph(row) for row in itertools.islice(read_records(folder, stem), count)]


def as_paragraph(row: Document) -> Document:
    return {"id": row.get("_id") or row["id"], "title": row.get("title", ""), "text": row["text"]}


def without_ids(document: Document) -> Document:
    return {name: value for name, value in document.items() if name not in ("id", "_id")}


def texts(value: Any) -> Iterator[str]:
    """The strings in a JSON value, at any depth."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts(item)


def full_text(document: Document) -> str:
    """Every text field but the id, as one."""
    return " ".join(texts(without_ids(document))).strip()
