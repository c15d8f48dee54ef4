import random

import numpy as np
import pytest
from rapidfuzz.distance import OSA

from clsi_server.search import search
from clsi_server.search.request import SearchRequest
from clsi_server.settings import Settings
from tests.indexes import snapshot_of

DOCUMENTS = [
    {"id": "prime", "text": "A prime number has two divisors"},
    {"id": "part", "text": "Spare part AB-1234 for model xr2000 by alpha1"},
    {"id": "house", "text": "A house by the restaurant"},
    {"id": "lumber", "text": "Lumber yards"},
    {"id": "russian", "text": "Красивая кошка"},
]


def correct(snapshot, word, visible=None):
    corrections = search(snapshot, SearchRequest(q=word), Settings(), visible=visible).corrections
    return corrections and corrections[word]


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
        ("prme", "prime", "prime"),
        ("ivisors", "divisors", "prime"),
        ("restarent", "restaurant", "house"),
        ("кршка", "кошка", "russian"),
    ],
)
def test_a_slip_is_corrected_and_reported(client, typed, meant, first):
    assert answer(client, typed) == ([first], {typed: meant})


@pytest.mark.parametrize(
    "q", ["1235", "AB1235", "xr2001", "numb3r", "mouse", "hous3", "prm", "kartoffel", '"nmber"', "x" * 5000]
)
def test_digits_short_words_phrases_and_other_words_are_not_corrected(client, q):
    assert answer(client, q) == ([], None)


def test_the_letters_of_a_code_find_it_with_no_correction(client):
    assert answer(client, "alpha") == (["part"], None)


def test_a_code_with_another_number_is_not_taken_for_the_known_one(client):
    assert answer(client, "AB-1235", match="all") == ([], None)


def test_a_word_that_the_collection_has_in_any_form_is_left_alone(client):
    documents = [{"id": "rare", "text": "nimbers"}] + [{"id": n, "text": "number"} for n in range(5)]

    assert answer(client, "nimber", documents) == (["rare"], None)


@pytest.mark.parametrize(
    ("q", "meant"), [("wooden lable", "table"), ("shipping lable", "label"), ("wooden bxo", "box")]
)
def test_the_other_words_choose_the_correction(client, q, meant):
    texts = ["wooden table", "shipping label", "wooden box", "table cloth", "table lamp"]
    documents = [{"id": text, "text": text} for text in texts]
    first, typed = q.split()

    ids, corrections = answer(client, q, documents)

    assert (ids[0], corrections) == (f"{first} {meant}", {typed: meant})


def test_an_unfinished_word_is_corrected(client):
    assert answer(client, "retsau", prefix=True) == (["house"], {"retsau": "restaurant"})


def test_correction_can_be_turned_off(client):
    assert answer(client, "nmber", typos=False) == ([], None)


def test_the_commonest_near_word_wins():
    texts = ["plant", "plant", "plank", "compute", "computer", "computer"]
    snapshot = snapshot_of({str(n): {"text": text} for n, text in enumerate(texts)})

    assert [correct(snapshot, word) for word in ("planx", "computr")] == ["plant", "computer"]


def test_only_words_of_live_visible_and_searched_texts_are_offered():
    # "merger" and "mergers" share a term, which the visible document keeps alive.
    documents = {"a": {"text": "merger"}, "b": {"text": "mergers"}, "c": {"text": "merger", "unsearched": "mergers"}}
    searchable = {"text": 1.0}
    whole = snapshot_of(documents, searchable=searchable)

    assert correct(whole, "mrgers") == "mergers"
    assert correct(whole, "mrgers", np.array([True, False, True])) is None
    deleted = snapshot_of(documents, {"b": None}, searchable=searchable)
    assert correct(deleted, "mrgers") is None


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
            4: [word for word in one if word[0] == typed[0]],
            5: [word for word in one if len(typed) > 5 or word[1:] != typed[1:]],
            8: [word for word in close if word[0] == typed[0] and OSA.distance(typed[1:], word[1:]) <= 2],
        }
        near = next((near for least, near in attempts.items() if near and len(typed) >= least), [])
        # All are equally common, so a dropped letter or a swap is the likeliest slip.
        likely = [word for word in near if len(word) == len(typed) + 1 or sorted(word) == sorted(typed)]
        expected = min(likely or near, default=None)
        assert correct(snapshot, typed) == expected, typed
        corrected += expected is not None
    assert corrected > 200
