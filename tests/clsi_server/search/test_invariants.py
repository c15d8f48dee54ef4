"""What holds for every request, on collections of every odd shape."""

import json
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from clsi_server.index.flatten import flatten
from clsi_server.search import search, suggest
from clsi_server.search.request import SearchRequest
from clsi_server.settings import Settings
from clsi_server.text import JOINED, PART, split
from tests.indexes import snapshot_of
from tests.odd_searches import SHAPES, document_of, has_fields, query_of, request_of, snapshot_shaped, text_of


def ask(snapshot, q, visible=None, **options):
    return search(snapshot, SearchRequest(q=q, **{"limit": 1000} | options), Settings(), visible=visible)


def ids(answer):
    return {hit.id for hit in answer.hits}


def listed(answer):
    return [(-hit.score, hit.id) for hit in answer.hits]


def check_one_match_set(snapshot, answer, request, visible):
    def vary(**options):
        return answer(snapshot, request.model_copy(update=options), Settings(), visible=visible)

    whole = vary(limit=snapshot.size + 1)
    hits = listed(whole)
    assert hits == sorted(set(hits))
    assert len(hits) == whole.total
    assert all(0 < hit.score <= 1 for hit in whole.hits)
    assert visible is None or all(visible[snapshot.row_of(hit.id)] for hit in whole.hits[:50])
    for offset, limit in (0, 0), (0, 1), (3, 7), (40, 30):
        page = vary(offset=offset, limit=limit, explain=limit == 7)
        assert (listed(page), page.total) == (hits[offset : offset + limit], whole.total)
        for hit in page.hits if limit == 7 else ():
            assert sum(hit.explain.parts.values()) == pytest.approx(hit.score, abs=1e-5)
    if has_fields(snapshot):
        assert sorted(listed(vary(limit=snapshot.size, sort=["n:asc"], facets=["tag"]))) == hits


@pytest.mark.parametrize("shape", SHAPES)
def test_pages_total_and_sort_share_one_match_set_in_order_of_score_then_id(shape):
    snapshot, rng = snapshot_shaped(shape), random.Random(0)

    for _ in range(100):
        check_one_match_set(snapshot, *request_of(rng, snapshot))


@pytest.mark.parametrize("shape", ["no generation", "phrases", "lists"])
def test_a_phrase_or_its_exclusion_matches_as_lists_of_words_do(shape):
    snapshot, rng = snapshot_shaped(shape), random.Random(0)
    lexicon = snapshot.model.lexicon

    def positions(text):
        """The spellings at each plain word. A joined one, such as ab1234 for AB-1234, stands at its last piece."""
        spellings = []
        for word in split(text):
            if word.text[0] == JOINED:
                spellings[-1].add(word.text[1:])
            elif word.text[0] != PART:
                spellings.append({word.text})
        return spellings

    def holds(text, words):
        runs = zip(*(text[at:] for at in range(len(words))), strict=False)
        return any(all(map(set.__contains__, run, words)) for run in runs)

    texts = {}
    for row in np.flatnonzero(snapshot.live).tolist():
        fields = flatten([json.loads(bytes(snapshot.body(row)))])
        values = [value for name in fields if lexicon.searchable.weight(name) for value in fields[name].values]
        texts[snapshot.id(row)] = [each for v in values if type(v) is str for each in (*positions(v), set())]

    for phrase in (text_of(rng, rng.randint(2, 3)) for _ in range(100)):
        if not (wanted := [word.text for word in split(phrase) if word.text[0] not in (JOINED, PART)]):
            continue
        expected = {key for key, text in texts.items() if holds(text, wanted)}
        found = ask(snapshot, f'"{phrase}"')
        assert ids(found) <= expected
        assert (found.total, ask(snapshot, f'-"{phrase}"').total) == (len(expected), len(texts) - len(expected))


@pytest.mark.parametrize("how", ["hidden", "deleted", "filtered out"])
def test_documents_outside_the_scope_might_never_have_been_there(how):
    rng, settings = random.Random(0), {"language": "english", "searchable": {"text": 1.0, "title": 2.0}}
    documents = {f"d{n}": document_of(rng) for n in range(60)}
    kept = {key: document for key, document in documents.items() if "running" not in str(document)}
    kept = {key: kept[key] for key in list(kept)[:15]} | {"runner": {"text": "run"}}
    alone, visible = snapshot_of(kept, **settings), None
    if how == "hidden":
        among = snapshot_of(documents | kept, **settings)
        visible = np.array([among.id(row) in kept for row in range(among.size)])
    elif how == "filtered out":
        among = snapshot_of(documents | {key: each | {"kept": True} for key, each in kept.items()}, **settings)
    else:
        among = snapshot_of(documents | kept, dict.fromkeys(documents.keys() - kept.keys()), **settings)

    auto = {"mode": "keyword", "prefix": True}
    only = "kept = true" if how == "filtered out" else None
    for q in "runni", "runnimg", "d59", *(query_of(rng) for _ in range(150)):
        for options in {"prefix": True, "match": "any"}, {"prefix": True, "match": "all"}, {"match": "all"}:
            found = ask(among, q, visible, mode="keyword", filter=only, **options)
            expected = ask(alone, q, mode="keyword", **options)
            assert (ids(found), found.total, found.corrections) == (ids(expected), expected.total, expected.corrections)
        found, expected = ask(among, q, visible, filter=only, **auto), ask(alone, q, **auto)
        assert found.corrections == expected.corrections
        # `auto` cuts by score, and scores rest on the statistics of all live documents.
        assert how != "deleted" or ids(found) == ids(expected)
        assert only or suggest(among, q, 10, visible) == suggest(alone, q, 10)


def test_the_completions_of_a_stop_word_do_not_stand_in_for_the_word_before_it():
    snapshot = snapshot_of({"a": {"text": "IT support"}, "b": {"text": "IT items"}}, language="english")

    assert ids(ask(snapshot, "IT support it", prefix=True, match="all")) == {"a"}


def test_no_kernel_is_compiled_or_loaded_after_the_warm_up(tmp_path):
    code = f"from tests.odd_searches import *; import pathlib; print(late_kernels(pathlib.Path({str(tmp_path)!r})))"

    printed = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[3], text=True)

    assert printed.strip() == "[]"
