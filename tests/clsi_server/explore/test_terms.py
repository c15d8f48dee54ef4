"""Related terms, term clusters and collocations."""

import random

import numpy as np
import pytest

from clsi_server.explore.request import CollocationsRequest, DendrogramRequest, RelatedRequest, TopicsRequest
from clsi_server.service import exploring
from tests.calls import ok
from tests.indexes import snapshot_of, topical_documents
from tests.subjects import SUBJECTS, state_of, subject_documents, words_of


def related(snapshot, term, limit=10):
    return {
        each.term: each.cosine
        for each in exploring.related(state_of(snapshot), RelatedRequest(term=term, limit=limit)).terms
    }


def texts(*given):
    return {str(number): {"text": text} for number, text in enumerate(given)}


def test_related_terms_are_words_as_people_wrote_them(subjects):
    answer = ok(subjects.get("/terms/related", params={"term": "GALAXY", "limit": 6}))

    words, cosines = zip(*[(term["term"], term["cosine"]) for term in answer["terms"]], strict=True)
    assert set(words[:2]) == {"quasars", "nebulae"}
    assert set(words[2:]) == {"NASA", "orbiting", "telescopes", "rockets"}
    assert 1 >= cosines[0] > 0
    assert list(cosines) == sorted(cosines, reverse=True)
    assert not answer["sampled"]
    for term in "unheard", "the", "", "?!":
        assert ok(subjects.get("/terms/related", params={"term": term}))["terms"] == []


def test_the_cosines_are_those_of_the_truncated_svd():
    documents = topical_documents(150, topics=3, words=10)
    words = sorted({word for document in documents.values() for word in document["text"].split()})
    counts = np.array([[document["text"].split().count(word) for document in documents.values()] for word in words])
    left, values, _ = np.linalg.svd(counts)
    vectors = left[:, :3] * values[:3]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    expected = dict(zip(words, vectors @ vectors[words.index("t1w2")], strict=True))

    answer = related(snapshot_of(documents, weighting="txx", rank=3, clusters=1), "t1w2", 100)

    assert answer == pytest.approx({word: cosine for word, cosine in expected.items() if word != "t1w2"}, abs=1e-3)


def test_related_terms_follow_writes():
    documents = {document["id"]: document for document in subject_documents()}
    deleted = dict.fromkeys(id for id, document in documents.items() if "yeast" in document["text"])
    snapshot = snapshot_of(documents, deleted, {"new": {"text": "pulsars galaxies quasars nebulae"}})

    assert "yeast" in related(snapshot_of(documents), "bread")
    assert "yeast" not in related(snapshot, "butter")
    assert related(snapshot, "yeast") == {}
    assert set(related(snapshot, "pulsar", 3)) == {"galaxies", "quasars", "nebulae"}


def test_only_the_commonest_terms_are_compared_past_the_bound(monkeypatch):
    monkeypatch.setattr("clsi_server.explore.related.COMPARED_TERMS", 12)
    state = state_of(snapshot_of({document["id"]: document for document in subject_documents()}))

    answer = exploring.related(state, RelatedRequest(term="bread", limit=4))

    assert answer.sampled
    assert {each.term for each in answer.terms} == set(SUBJECTS["cooking"][0].split())


def test_spelling_keeps_accents_and_names_and_drops_the_capitals_of_sentences():
    snapshot = snapshot_of(texts("Cafés near Zürich", "cafés in Zürich", "Cafés, a café, Zürich's wi-fi", "x " * 30000))

    terms = exploring.topics(state_of(snapshot), TopicsRequest(count=1)).topics[0].terms

    assert {"cafés", "Zürich", "wi-fi"} < set(terms)


def every_word_shown(state):
    return {
        *(term for topic in exploring.topics(state, TopicsRequest(count=3)).topics for term in topic.terms),
        *(leaf.label for leaf in exploring.dendrogram(state, DendrogramRequest(of="terms", limit=100)).leaves),
        *(
            word
            for each in exploring.collocations(state, CollocationsRequest()).collocations
            for word in each.text.split()
        ),
        *related(state.snapshot, "bread", 100),
    }


@pytest.mark.parametrize("searchable", [None, dict.fromkeys(["text", "offered", "key", "href"], 1)])
def test_templates_slugs_and_words_that_every_document_has_are_left_out(searchable):
    rng, documents = random.Random(0), {}
    for each in subject_documents():
        offered = ["English", "French", "German", rng.choice(["Old Norse", "Middle Welsh"])][rng.randrange(2) :]
        slugs = {"key": f"jane_doe_on_{each['id']}", "href": f"Page{each['n'] % 7}"}
        documents[each["id"]] = {"text": f"Lecture on {each['text']}", "offered": offered, **slugs}

    shown = every_word_shown(state_of(snapshot_of(documents, searchable=searchable)))

    assert shown == {word for subject in SUBJECTS for word in words_of(subject)}


def test_a_collection_of_nothing_but_slugs_keeps_its_terms():
    documents = {each["id"]: {"slug": each["text"].replace(" of the ", "-")} for each in subject_documents()}

    assert words_of("cooking") <= every_word_shown(state_of(snapshot_of(documents)))


def test_japanese_terms_are_whole_words():
    sentences = ["東京の観光名所を見ます", "観光名所は京都です", "味噌のラーメンを食べます", "ラーメンとコンピューター"]

    shown = every_word_shown(state_of(snapshot_of(texts(*sentences * 3))))

    assert shown == {"東京", "京都", "観光名所", "味噌", "ラーメン", "コンピューター"}


def test_term_clusters_are_the_subjects_vocabularies(subjects):
    answer = ok(subjects.get("/terms/clusters", params={"count": 3}))

    assert sorted(sorted(cluster["terms"]) for cluster in answer["clusters"]) == sorted(
        sorted(words_of(subject)) for subject in SUBJECTS
    )
    assert [cluster["size"] for cluster in answer["clusters"]] == [10, 10, 10]
    scoped = ok(subjects.get("/terms/clusters", params={"count": 1, "limit": 2, "filter": "kind = 1"}))
    assert set(scoped["clusters"][0]["terms"]) < words_of("space")


def test_collocations_are_pairs_within_a_clause_of_live_documents():
    rng = random.Random(0)

    def around(phrase, count):
        return [f"w{rng.randrange(500)} of the {phrase} of the w{rng.randrange(500)}" for _ in range(count)]

    documents = texts(*around("New York", 30), *around("gone forever", 20), *around("ends. Begins", 25))
    deleted = dict.fromkeys(id for id, document in documents.items() if "gone" in document["text"])
    later = {f"new{id}": document for id, document in texts(*around("heart attacks", 10)).items()}
    state = state_of(snapshot_of(documents, deleted, later, language="english"))

    answer = exploring.collocations(state, CollocationsRequest())

    assert [(each.text, each.count) for each in answer.collocations] == [("New York", 30), ("heart attacks", 10)]
    assert not answer.sampled
    assert len(exploring.collocations(state, CollocationsRequest(q="heart")).collocations) == 1
