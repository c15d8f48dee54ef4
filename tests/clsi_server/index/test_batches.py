from collections import Counter

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clsi_server.index.merge import merge_batches
from tests.indexes import batch_of, postings_of, snapshot_of

TEXT = st.lists(st.sampled_from(["the", "cats", "cat", "AB-12", "東京", "x"]), max_size=4).map(" ".join)
DOCUMENT = st.dictionaries(st.sampled_from("abc"), TEXT | st.integers(0, 3) | st.lists(TEXT, max_size=2))
WRITES = st.lists(st.dictionaries(st.sampled_from(["1", "10", "2", "é", "z"]), st.none() | DOCUMENT), max_size=4)


def plain(batch):
    return msgspec.to_builtins(batch, enc_hook=np.ndarray.tolist)


def counts_of(snapshot):
    segment, counts = snapshot.segments[-1], {}
    for at, term in enumerate(segment.terms.tolist()):
        for row, count, _ in postings_of(segment, at):
            counts[segment.batch.ids[row], term] = count / 16
    return counts


@settings(derandomize=True, deadline=None, max_examples=60)
@given(WRITES, st.booleans())
def test_merged_batches_equal_one_batch_of_the_latest_versions(writes, keep_tombstones):
    latest = {key: document for write in writes for key, document in write.items()}
    kept = {key: document for key, document in latest.items() if keep_tombstones or document is not None}

    merged = merge_batches([batch_of(write) for write in writes], keep_tombstones=keep_tombstones)

    assert plain(merged) == plain(batch_of(kept))


def test_postings_hold_each_terms_count_weighted_by_field():
    rng = np.random.default_rng(0)
    weights = {"title": 2.5, "text": 1, "notes": 0}
    words = {(str(n), field): rng.integers(9000, size=30) ** 2 // 9000 for n in range(300) for field in weights}
    documents = {str(n): {f: " ".join(str(w) for w in words[str(n), f]) for f in weights} for n in range(300)}
    expected = Counter()
    for (key, field), drawn in words.items():
        for word in drawn:
            expected[key, str(word)] += weights[field]

    snapshot = snapshot_of(documents, searchable={"title": 2.5, "text": 1}, collocations=False)

    assert counts_of(snapshot) == +expected
    assert snapshot.total_length == expected.total()


def test_two_spellings_of_one_word_count_once_for_their_term():
    assert counts_of(snapshot_of({"a": {"t": "dog's"}})) == {("a", "dog"): 1}


def test_a_synonym_phrase_counts_only_where_its_words_stand_together():
    documents = {"a": {"t": "new york, new york city"}, "b": {"t": ["new", "york"]}, "c": {"t": "york new"}}

    counts = counts_of(snapshot_of(documents, synonyms=[["new york", "nyc"], ["new york city", "gotham"]]))

    concepts = {key: count for key, count in counts.items() if "," in key[1]}
    assert concepts == {("a", "\x03new york, nyc"): 2, ("a", "\x03new york city, gotham"): 1}


@pytest.mark.parametrize(
    ("key", "document", "words"),
    [
        ("red-7", {"ID": "red-7", "text": "shoe"}, ["shoe"]),
        ("red-7", {"sku": "red-7", "text": "shoe"}, ["shoe"]),
        ("cat", {"id": "cat", "title": "cat"}, ["cat"]),
        ("b52", {"id": "b52", "title": "b52"}, ["\x0452", "\x04b", "b52"]),
        ("Moby Dick", {"title": "Moby Dick"}, ["dick", "moby"]),
    ],
)
def test_an_id_is_not_text_but_a_title_is(key, document, words):
    assert batch_of({key: document}).words.tolist() == words


def test_a_word_in_two_groups_of_synonyms_counts_for_both():
    counts = counts_of(snapshot_of({"a": {"t": "bank"}}, synonyms=[["bank", "shore"], ["bank", "lender"]]))

    assert {term for _, term in counts} == {"bank", "\x03bank, shore", "\x03bank, lender"}
