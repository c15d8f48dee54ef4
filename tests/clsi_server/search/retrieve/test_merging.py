"""Merged posting lists, against the words of each document."""

import random
from collections import Counter

import numpy as np
import pytest

from clsi_server.search import search
from clsi_server.search.query.words import count_in_ranges, known_words, words_starting_with
from clsi_server.search.request import SearchRequest
from clsi_server.settings import Settings
from tests.indexes import rewritten

# More spellings of one term than a posting has bits for.
ENDINGS = ["", "s", "ed", "edly", "ings", "er", "ers", "ing", "ingly", "ion", "ions", "ive", "ively", "ivity"]
FORMS = [f"connect{ending}" for ending in ENDINGS]
STOP_WORDS = ["these", "those", "about"]
WORDS = [*FORMS, *STOP_WORDS, "cone", "conifer", "theory", "thorn", "abode", "zebra", "zinc"]
MANY = [f"co{a}{b}x" for a in "bdfghjklmp" for b in "abcdefghijklmnopqrstuvwxyz"]


@pytest.fixture(scope="module")
def collection():
    rng = random.Random(0)

    def document():
        texts = {field: " ".join(rng.choices(WORDS, k=rng.randrange(4))) for field in ("title", "text", "unsearched")}
        return texts | {"tag": rng.choice(MANY), "n": rng.randrange(3)}

    snapshot, live = rewritten(document, 800, language="english", searchable={"title": 2, "text": 1, "tag": 1}, rank=2)
    assert len(set(snapshot.model.lexicon.analyser.terms(FORMS))) == 1
    return snapshot, {key: ({*f"{d['title']} {d['text']} {d['tag']}".split()}, d["n"]) for key, d in live.items()}


def found(snapshot, q, **options):
    answer = search(snapshot, SearchRequest(q=q, limit=1000, typos=False, **options), Settings())
    assert answer.total == len(answer.hits)
    return {hit.id for hit in answer.hits}


@pytest.mark.parametrize("mode", ["keyword", "hybrid"])
@pytest.mark.parametrize("before", ["", "zebra"])
@pytest.mark.parametrize("filter", [None, "n = 1"])
def test_a_prefix_finds_the_documents_with_a_word_that_begins_so_or_is_a_form_of_it(collection, mode, before, filter):
    snapshot, live = collection
    terms = snapshot.model.lexicon.analyser.terms
    term_of = dict(zip(WORDS + MANY, terms(WORDS + MANY), strict=True))
    prefixes = {word[:end] for word in WORDS for end in range(1, len(word) + 1)}
    matched = 0

    for prefix in sorted(prefixes - snapshot.model.lexicon.analyser.stopped):
        own = terms([prefix])[0]
        meant = {word for word, term in term_of.items() if word.startswith(prefix) or term == own}
        expected = {
            key
            for key, (words, n) in live.items()
            if words & meant and words >= {*before.split()} and (n == 1 or not filter)
        }
        options = {"prefix": True, "match": "all", "mode": mode, "filter": filter}
        assert found(snapshot, f"{before} {prefix}", **options) == expected, prefix
        matched += bool(expected)
    assert matched > 50


@pytest.mark.parametrize("word", FORMS)
def test_quotes_and_a_minus_tell_every_spelling_of_a_term_apart(collection, word):
    snapshot, live = collection
    holders = {key for key, (words, _) in live.items() if word in words}
    either = holders | {key for key, (words, _) in live.items() if "connected" in words}

    assert found(snapshot, f'"{word}"') == holders != set()
    assert found(snapshot, f"-{word}") == live.keys() - holders
    assert found(snapshot, f"-{word} -connected") == live.keys() - either


def test_words_are_counted_by_their_own_spelling(collection):
    snapshot, live = collection
    kept = {key: words for key, (words, n) in live.items() if n}
    allowed = np.isin(np.arange(snapshot.size), [snapshot.row_of(key) for key in kept])
    overlapping = np.repeat(words_starting_with(snapshot.packed, b"con"), 2, axis=0)

    counts = count_in_ranges(snapshot, overlapping, allowed)

    assert counts == Counter(word for words in kept.values() for word in words if word.startswith("con"))


def test_known_words_are_those_of_any_segment(collection):
    snapshot, _ = collection
    held = {word for segment in snapshot.segments for word in segment.batch.words.tolist()}
    tried = [text for word in sorted(held) for text in (word, word[:-1], word + "s")]

    assert known_words(snapshot, tried, None) == [word for word in tried if word in held]
