import random

import numpy as np
import pytest
from rapidfuzz.distance import OSA

from clsi_server.search.query.typos import correct
from tests.indexes import snapshot_of

DOCUMENTS = [
    {"id": "prime", "text": "A prime number has two divisors"},
    {"id": "part", "text": "Spare part AB-1234 for model xr2000 by alpha1"},
    {"id": "house", "text": "A house by the restaurant"},
    {"id": "lumber", "text": "Lumber yards"},
    {"id": "russian", "text": "Красивая кошка"},
]


def answer(client, q, documents=DOCUMENTS, **options):
    client.post("/documents", json=documents).raise_for_status()
    found = client.get("/search", params={"q": q, **options}).raise_for_status().json()
    return [hit["id"] for hit in found["hits"]], found.get("corrections")


@pytest.mark.parametrize(
    ("typed", "meant", "first"),
    [
        ("nmber", "number", "prime"),
        ("nubmer", "number", "prime"),
        ("numberr", "number", "prime"),
        ("nimber", "number", "prime"),
        ("ivisors", "divisors", "prime"),
        ("restarent", "restaurant", "house"),
        ("кршка", "кошка", "russian"),
    ],
)
def test_a_slip_is_corrected_and_reported(client, typed, meant, first):
    assert answer(client, typed) == ([first], {typed: meant})


@pytest.mark.parametrize(
    "q", ["1235", "AB1235", "xr2001", "numb3r", "alpha", "mouse", "hous3", "prme", "kartoffel", '"nmber"', "x" * 5000]
)
def test_digits_short_words_phrases_and_other_words_are_not_corrected(client, q):
    assert answer(client, q) == ([], None)


def test_a_code_with_another_number_is_not_taken_for_the_known_one(client):
    assert answer(client, "AB-1235", match="all") == ([], None)


def test_a_word_that_the_collection_has_in_any_form_is_left_alone(client):
    documents = [{"id": "rare", "text": "nimbers"}] + [{"id": n, "text": "number"} for n in range(5)]

    assert answer(client, "nimber", documents) == (["rare"], None)


def test_correction_can_be_turned_off(client):
    assert answer(client, "nmber", typos=False) == ([], None)


def test_the_commonest_near_word_wins():
    texts = ["plant", "plant", "plank", "compute", "computer", "computer"]
    snapshot = snapshot_of({str(n): {"text": text} for n, text in enumerate(texts)})

    assert [correct(snapshot, word, snapshot.live) for word in ("planx", "computr")] == ["plant", "computer"]


def test_only_words_of_live_visible_and_searched_texts_are_offered():
    # "merger" and "mergers" share a term, which the visible document keeps alive.
    documents = {"a": {"text": "merger"}, "b": {"text": "mergers"}, "c": {"text": "merger", "unsearched": "mergers"}}
    searchable = {"text": 1.0}
    whole = snapshot_of(documents, searchable=searchable)

    assert correct(whole, "mrgers", whole.live) == "mergers"
    assert correct(whole, "mrgers", np.array([True, False, True])) is None
    deleted = snapshot_of(documents, {"b": None}, searchable=searchable)
    assert correct(deleted, "mrgers", deleted.live) is None


def test_corrections_agree_with_a_plain_edit_distance():
    rng = random.Random(0)

    def random_word():
        return "".join(rng.choices("abя𐐨", k=rng.randint(4, 10)))

    vocabulary = sorted({random_word() for _ in range(3000)})
    documents = [{word + "!": {"text": word} for word in vocabulary[start::2]} for start in (0, 1)]
    snapshot, corrected = snapshot_of(*documents, language="other", rank=2), 0

    for typed in sorted({random_word() for _ in range(600)} - set(vocabulary)):
        close = [word for word in vocabulary if OSA.distance(typed, word, score_cutoff=2) <= 2]
        one = [word for word in close if OSA.distance(typed, word) == 1]
        attempts = {
            5: [word for word in one if word[0] == typed[0]],
            7: one,
            9: [word for word in close if word[0] == typed[0] and OSA.distance(typed[1:], word[1:]) <= 2],
        }
        expected = next((near[0] for least, near in attempts.items() if near and len(typed) >= least), None)
        assert correct(snapshot, typed, snapshot.live) == expected, typed
        corrected += expected is not None
    assert corrected > 200
