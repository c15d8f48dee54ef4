"""What people type into a search box, one case a line. The cases and their expectations are model-written.

Those of `typed-queries.ndjson` come from public bug reports against other engines. `typed-queries-more.ndjson` has
the same kinds in other words and languages, and queries that must be left as they are.

A case has `documents`, a `request` and what to `expect`. It may have `settings`, and `"rebuild": false` to search
before the first rebuild. `corrections` is the answer's whole mapping, and `warns` is whether it has any warning.
"""

import json
from pathlib import Path

import pytest

from clsi_server.index import Snapshot, build_segment, empty_generation
from clsi_server.search import search
from clsi_server.search.request import SearchRequest
from clsi_server.settings import Settings
from tests.indexes import batch_of, snapshot_of


def cases():
    for name, label in ("typed-queries", "reported"), ("typed-queries-more", "more"):
        lines = Path(__file__).with_name(f"{name}.ndjson").read_text(encoding="utf-8").splitlines()
        for number, case in enumerate(map(json.loads, lines), 1):
            yield pytest.param(case, id=f"{label}-{number}-{case['kind']}")


def answer_to(case):
    # As in the service, a document's body keeps its id.
    documents = {str(document["id"]): document for document in case["documents"]}
    settings = case.get("settings", {})
    if case.get("rebuild", True):
        snapshot = snapshot_of(documents, **settings)
    else:
        empty = empty_generation(Settings(**settings))
        snapshot = Snapshot.of(empty, 0).extended([build_segment(batch_of(documents), empty.model)], 1)
    return search(snapshot, SearchRequest(**case["request"]), Settings(**settings))


@pytest.mark.parametrize("case", list(cases()))
def test_a_typed_query_finds_what_was_meant(case):
    answer, expect = answer_to(case), case["expect"]
    ids = [hit.id for hit in answer.hits]

    seen = {
        "first": ids[0] if ids else None,
        "ids": ids,
        "includes": [each for each in expect.get("includes", []) if each in ids],
        "excludes": [each for each in expect.get("excludes", []) if each not in ids],
        "total": answer.total,
        "corrections": answer.corrections or {},
        "warns": bool(answer.warnings),
    }
    assert expect
    assert {name: seen[name] for name in expect} == expect, f"{case['request']} found {ids}"
