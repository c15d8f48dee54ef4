"""How well a long document is found by one passage: judged paragraphs are buried in filler, and asked for.

Runs the service's own search code, in this process.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from benchmarks.corpora import Document, Judged, read_judged, read_paragraphs
from benchmarks.recipe import index
from benchmarks.tables import markdown_table
from clsi_server.evaluation.judgments import Judgments, evaluate_modes
from clsi_server.settings import Settings

FILLER = 650  # paragraphs of about 72 words: some 100 pages
CASES = (10, 30_000), (30, 0)  # long documents, and short ones beside them


def bury(documents: list[Document], filler: list[Document]) -> list[Document]:
    buried = []
    for number, document in enumerate(documents):
        texts = [paragraph["text"] for paragraph in filler[number * FILLER : (number + 1) * FILLER]]
        texts.insert(FILLER // 2, document["text"])
        buried.append(document | {"text": "\n".join(texts)})
    return buried


def scores(judged: Judged, documents: list[Document]) -> list[str]:
    modes = evaluate_modes(
        index(documents), Judgments(queries=judged.queries, qrels=judged.judgments), Settings()
    ).modes
    return [f"{modes[mode]['ndcg@10']:.3f}" for mode in ("keyword", "hybrid")]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.buried", description=__doc__)
    parser.add_argument("judged", type=Path, help="a folder in BEIR layout whose documents are paragraphs")
    parser.add_argument("paragraphs", type=Path, help="a folder of JSON Lines files, for the filler")
    options = parser.parse_args()
    judged, rows = read_judged(options.judged), []
    for long, short in CASES:
        others = read_paragraphs(options.paragraphs, short + long * FILLER)
        chosen = judged.documents[:: len(judged.documents) // long][:long]
        ids = {document["id"] for document in chosen}
        asked = replace(judged, judgments={q: grades for q, grades in judged.judgments.items() if ids & set(grades)})
        figures = scores(asked, bury(chosen, others[short:]) + others[:short]) + scores(asked, chosen + others[:short])
        rows.append([f"{long} among {short:,} paragraphs", str(len(asked.judgments)), *figures])
    print(
        markdown_table(["nDCG@10", "queries", "keyword", "hybrid", "keyword, not buried", "hybrid, not buried"], rows)
    )


if __name__ == "__main__":
    main()
