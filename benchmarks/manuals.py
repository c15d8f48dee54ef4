"""How often a question about a manual finds the right page among the first three hits, over HTTP.

A manual is a folder, whose name chooses its questions in benchmarks/questions. Each line there has a question, a tab,
and the pages that answer it. The questions and their pages are model-labelled, and were written before any search.
"""

import argparse
import subprocess
from pathlib import Path

from benchmarks.engines.clsi import PROGRAM, Clsi
from benchmarks.engines.engine import Query
from benchmarks.tables import markdown_table

QUESTIONS = Path(__file__).with_name("questions")
TOP = 3


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.manuals", description=__doc__)
    parser.add_argument("manuals", type=Path, nargs="+", help="folders, or links to them, named as their questions are")
    parser.add_argument("--embedder", help="also measure with this CLSI_EMBEDDER")
    parser.add_argument("--whole", action="store_true", help="also measure with a document for each file")
    parser.add_argument("--misses", action="store_true", help="list each miss, with its first hits")
    return parser.parse_args()


def read_questions(manual: Path) -> dict[str, list[str]]:
    lines = (QUESTIONS / f"{manual.name}.tsv").read_text().splitlines()
    return {question: pages.split() for question, pages in (line.split("\t") for line in lines)}


def load(engine: Clsi, manual: Path, *flags: str, **settings: object) -> None:
    engine.create("manual", **settings)
    command = [PROGRAM, "sync", manual, "--collection", engine.collection, "--url", engine.url, *flags]
    subprocess.run(command, env=engine.environment, stdout=subprocess.DEVNULL, check=True)
    engine.settle()


def page_of(name: str) -> str:
    """Without anchor or extension, so that a page's source counts as the page."""
    return name.partition("#")[0].rpartition(".")[0]


def found(engine: Clsi, questions: dict[str, list[str]], show_misses: bool, **parameters: str) -> str:
    count = 0
    for question, pages in questions.items():
        ids = engine.ids(engine.search(Query(question), limit=str(TOP), **parameters))
        right = set(map(page_of, ids)) & set(map(page_of, pages))
        count += bool(right)
        if show_misses and not right:
            print(f"{question!r} found {', '.join(ids)}")
    return f"{count} of {len(questions)}"


def main() -> None:
    options = parse_arguments()
    engine, rows = Clsi(embedder=options.embedder), []
    kinds = {"sections": {}}
    if options.embedder:
        kinds["with the embedder"] = {"embed": True}
    with engine:
        for manual in options.manuals:
            questions, row = read_questions(manual), {"manual": manual.name}
            if options.whole:
                load(engine, manual)
                row["whole files"] = found(engine, questions, False)
                engine.drop()
            for kind, settings in kinds.items():
                load(engine, manual, "--sections", **settings)
                row[kind] = found(engine, questions, options.misses)
                row[f"{kind}, `distinct=page`"] = found(engine, questions, False, distinct="page")
                engine.drop()
            rows.append(row)
    print(markdown_table(list(rows[0]), [list(row.values()) for row in rows]))


if __name__ == "__main__":
    main()
