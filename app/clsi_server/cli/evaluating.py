"""`clsi evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from clsi_server.cli.files import reading
from clsi_server.cli.options import DEFAULT_COLLECTION, DEFAULT_URL, AsJson, Collection, Encoding, Key, Url, connect
from clsi_server.cli.terminal import print_json, print_table, remark
from clsi_server.errors import InvalidInput
from clsi_server.formats.decoding import declared_encoding, encoding_warnings
from clsi_server.formats.judgments import judged_queries, read_qrels, read_queries

_IDS_SHOWN = 10


def evaluate(
    folder: Annotated[Path | None, typer.Argument(help="A folder in BEIR layout.")] = None,
    split: Annotated[str, typer.Option(help="Which of the folder's qrels to use.")] = "test",
    queries: Annotated[
        Path | None, typer.Option("--queries", "--topics", help="TREC topics, JSON, or lines of id, tab and text.")
    ] = None,
    qrels: Annotated[Path | None, typer.Option(help="Judgments in TREC's or BEIR's form.")] = None,
    encoding: Encoding = None,
    url: Url = DEFAULT_URL,
    key: Key = None,
    collection: Collection = DEFAULT_COLLECTION,
    as_json: AsJson = False,
) -> None:
    """Measure each mode's ranking of a collection against your own judgments."""
    if folder:
        queries = queries or _plain_or_gzipped(folder / "queries.jsonl")
        qrels = qrels or _plain_or_gzipped(folder / "qrels" / f"{split}.tsv")
    if queries is None or qrels is None:
        raise InvalidInput("invalid_option", "Give a folder in BEIR layout, or both --queries and --qrels.")
    charset = encoding and declared_encoding(encoding)
    with reading(qrels) as file:
        grades = read_qrels(file, charset)
    with reading(queries) as file:
        texts = judged_queries(read_queries(file, charset), grades)
        for warning in encoding_warnings(file, charset):
            remark(f"Warning: {queries}: {warning}")
    if not texts:
        raise InvalidInput(
            "invalid_qrels", f"No id in {queries} is judged in {qrels}, which has {_listed(list(grades))}."
        )
    answer = connect(url, key).collection(collection).evaluate(texts, grades)
    if unknown := answer.unknown_queries:
        remark(f"Warning: judged queries with no text ({len(unknown):,}): {_listed(unknown)}.")
    if unknown := answer.unknown_documents:
        remark(f"Warning: judged documents that {collection!r} lacks ({len(unknown):,}): {_listed(unknown)}.")
    if as_json:
        print_json(answer)
    else:
        _print_modes(answer.modes, f"queries: {answer.queries:,}")


def _plain_or_gzipped(path: Path) -> Path:
    gzipped = path.with_name(f"{path.name}.gz")
    return gzipped if gzipped.exists() and not path.exists() else path


def _listed(ids: list[str]) -> str:
    return ", ".join(ids[:_IDS_SHOWN]) + (", …" if len(ids) > _IDS_SHOWN else "")


def _print_modes(modes: dict[str, dict[str, float]], corner: str) -> None:
    rows = [[corner, *modes]]
    for metric in next(iter(modes.values())):
        rows.append([metric, *(f"{scores[metric]:.4f}" for scores in modes.values())])
    print_table(rows)
