"""Phrases in the forward list, against searching the text."""

import random
from itertools import product

import pytest

from clsi_server.search import search
from clsi_server.search.query.terms import Terms
from clsi_server.search.request import SearchRequest
from clsi_server.settings import Settings
from tests.indexes import rewritten, snapshot_of

WORDS = ["red", "fox", "foxes", "den", "the", "red-fox", "fox-den-red", "denRed", "foxDenFox", "denRed-fox"]
PARTS = {"denred": "den red", "foxdenfox": "fox den fox"}
SETTINGS = {"language": "english", "searchable": {"title": 2, "tags": 1, "text": 1}, "rank": 2}


def plain(text):
    return f" {text.lower().replace('-', ' ')} "


def found(snapshot, q, **options):
    answer = search(snapshot, SearchRequest(q=q, limit=1000, **options), Settings())
    assert answer.total == len(answer.hits)
    return {hit.id for hit in answer.hits}


@pytest.fixture(scope="module")
def collection():
    rng = random.Random(0)

    def text(most):
        return " ".join(rng.choices(WORDS, k=rng.randint(0, most)))

    def document():
        # The filler puts a phrase anywhere in the blocks of 64 tokens that are passed over.
        long = text(3) + " oak" * rng.choice([0, rng.randrange(140)]) + " " + text(3)
        return {"title": text(3), "tags": [text(2), text(2)], "text": long.strip(), "unsearched": text(4)}

    snapshot, live = rewritten(document, 400, **SETTINGS)
    return snapshot, {key: [plain(text) for text in (d["title"], *d["tags"], d["text"])] for key, d in live.items()}


@pytest.mark.parametrize("mode", ["keyword", "hybrid"])
def test_a_phrase_matches_its_very_words_side_by_side_in_one_searched_text(collection, mode):
    (snapshot, live), rng, matched = collection, random.Random(1), 0

    for _ in range(200):
        phrase = " ".join(rng.choices([*WORDS, "oak"], k=rng.randint(2, 4)))
        expected = {key for key, texts in live.items() if any(plain(phrase) in text for text in texts)}

        assert found(snapshot, f'"{phrase}"', mode=mode) == expected, phrase
        assert found(snapshot, f'-"{phrase}"', mode=mode) == live.keys() - expected, phrase
        matched += bool(expected)
    assert matched > 100


@pytest.mark.parametrize("in_title", [False, True])
def test_the_pieces_of_a_split_word_match_in_any_form_and_among_the_parts_of_words(collection, in_title):
    snapshot, live = collection

    def readings(text):
        words = text.replace("foxes", "fox").split()
        return [f" {' '.join(each)} " for each in product(*({word, PARTS.get(word, word)} for word in words))]

    read = {
        key: "|".join(r for text in texts[: 1 if in_title else 4] for r in readings(text))
        for key, texts in live.items()
    }
    for size in 2, 3, 4:
        for words in product(["red", "fox", "den"], repeat=size):
            terms = Terms.look_up(snapshot, list(words))
            rows = terms.in_a_row(terms.rows_with_all(range(len(words)), snapshot.live), in_title=in_title).rows

            expected = {key for key, text in read.items() if f" {' '.join(words)} " in text}
            assert set(map(snapshot.id, rows.tolist())) == expected, words


@pytest.mark.parametrize("size", [63, 64, 65, 128, 129, 200])
def test_every_word_of_a_long_phrase_counts(size):
    words = random.Random(size).choices(["red", "fox", "den", "denRed", "the"], k=size)
    near = {f"changed {at}": [*words[:at], "oak", *words[at + 1 :]] for at in range(size)}
    near |= {f"parted {at}": [*words[:at], "oak", *words[at:]] for at in range(1, size)}
    whole = {"alone": words, "second try": words[:-1] + words, "inside": ["oak"] * 70 + words + ["oak"]}
    documents = {key: {"text": " ".join(text)} for key, text in (near | whole).items()}
    documents["hyphens"] = {"text": " ".join("-".join(words[at : at + 3]) for at in range(0, size, 3))}
    snapshot, phrase = snapshot_of(documents, **SETTINGS), " ".join(words)

    assert found(snapshot, f'"{phrase}"') == {*whole, "hyphens"}
    assert found(snapshot, f'-"{phrase}"') == set(near)
