"""What the default ranking promises."""

import json
from pathlib import Path

import numpy as np
import pytest

from benchmarks.corpora import read_judged
from clsi_server.evaluation.judgments import Judgments, evaluate_modes
from clsi_server.search import search
from clsi_server.search.request import SearchRequest
from clsi_server.settings import Settings
from tests.indexes import snapshot_of, topical_documents, unbuilt_snapshot_of
from tests.shared_data import shared


def ask(snapshot, q, **options):
    return search(snapshot, SearchRequest(q=q, **options), Settings())


def ids(snapshot, q, **options):
    return [hit.id for hit in ask(snapshot, q, **options).hits]


def of_texts(texts, **settings):
    return snapshot_of({f"d{n}": {"text": text} for n, text in enumerate(texts)}, **settings)


def read_lines(path, id_field):
    return {document[id_field]: document for document in map(json.loads, path.read_bytes().splitlines())}


@pytest.fixture(scope="module")
def demo():
    return snapshot_of(read_lines(Path(__file__).parents[3] / "examples/demo.ndjson", "id"))


def test_a_document_is_found_by_meaning_and_the_explanation_names_the_link(demo):
    hits = {hit.id: hit for hit in ask(demo, "heart attack", explain=True).hits}

    found = hits["myocardial-infarction"].explain
    assert found.terms == {}
    assert found.parts["keyword"] == 0 < found.parts["cosine"]
    assert {"chest", "coronary", "artery"} & set(found.links)
    assert set(hits["heart-attack"].explain.terms) == {"heart", "attack"}


@pytest.mark.parametrize("mode", ["hybrid", "keyword", "semantic"])
@pytest.mark.parametrize("q", ["t1w0 t2w1 t3w0", "t4w1 t4w", "d7", ""])
def test_the_parts_of_an_explanation_add_up_in_the_pool_and_past_it(mode, q):
    snapshot = snapshot_of(topical_documents(500), topical_documents(50, seed=1, prefix="a"))

    hits = ask(snapshot, q, mode=mode, explain=True, limit=150, match="any", prefix=True, min_score=1e-4).hits

    assert hits or (mode, q) == ("semantic", "d7")
    for hit in hits:
        assert min(hit.explain.parts.values()) >= 0
        assert sum(hit.explain.parts.values()) == pytest.approx(hit.score)
        assert sum(hit.explain.terms.values()) == pytest.approx(hit.explain.parts.get("keyword", 0))


def test_unrelated_documents_are_not_close_neighbours():
    cats = ["The cat sleeps on the warm sofa", "A cat chases mice in the barn"]
    tyres = [
        f"{kind} tyres {verb} on the road"
        for kind in ("Winter", "Summer", "Worn", "Racing")
        for verb in ("grip well", "lose pressure")
    ]

    assert ask(of_texts(cats + tyres), "cat").total == 2


def test_the_best_score_is_low_when_even_the_best_hit_fits_badly(demo):
    good, bad = (ask(demo, q, typos=False).hits[0].score for q in ("heart attack", "clot zebra violin glacier"))

    assert bad < 0.4 < 0.8 < good <= 1


def test_equal_documents_tie_in_id_order_inside_the_pool_and_outside():
    documents = topical_documents(300) | {f"same{n:03}": {"text": "t1w0 t2w3 twins t1w5"} for n in range(90)}

    hits = ask(snapshot_of(documents), "twins t1w5", limit=90).hits

    assert [hit.id for hit in hits] == [f"same{n:03}" for n in range(90)]
    assert len({hit.score for hit in hits}) == 1


KNOWN = {
    "The Who": ["Who said the band was the one who toured", "Doctor Who and the Daleks"],
    "vitamin A": ["Vitamin C is a vitamin, and a common vitamin", "Vitamin D"],
    "IT": ["It is what it is, and it rains", "It Follows"],
    "C++": ["C", "C# and C"],
    "AB-1234": ["AB-1235 and AB-1236", "1234 AB AB"],
    "Red River": ["River red gum by a red river bank", "Red River Valley Red River Floods"],
}


@pytest.mark.parametrize("title", KNOWN)
@pytest.mark.parametrize("write", [str, str.lower])
@pytest.mark.parametrize("index", [snapshot_of, unbuilt_snapshot_of])
def test_a_title_puts_its_document_first(title, write, index):
    documents = topical_documents(200)
    for wanted, rivals in KNOWN.items():
        documents[f"is {wanted}"] = {"title": wanted, "text": "Some notes on this subject, in a few more words"}
        documents |= {f"not {rival}": {"title": rival, "text": rival} for rival in rivals}

    assert ids(index(documents), write(title))[0] == f"is {title}"


def test_before_the_first_rebuild_titles_and_phrases_come_first_as_they_do_after_it():
    documents = topical_documents(100) | {
        "apart": {"title": "Notes", "text": "garden tools, weeds and one secret"},
        "phrase": {"title": "Notes", "text": "tools, weeds and one old secret garden"},
        "title": {"title": "Secret Garden", "text": " ".join(f"word{n}" for n in range(80))},
    }
    unbuilt = unbuilt_snapshot_of(documents)

    before, after = ask(unbuilt, "secret garden"), ask(snapshot_of(documents), "secret garden")

    assert (before.mode, after.mode) == ("keyword", "hybrid")
    assert [hit.id for hit in before.hits] == [hit.id for hit in after.hits[:3]] == ["title", "phrase", "apart"]
    assert ids(unbuilt, "secret garden", mode="keyword") == ["apart", "phrase", "title"]


def test_a_stop_word_in_lower_case_still_tells_texts_apart():
    texts = ["Vitamin C, the vitamin in lemons", "Carrots are rich in vitamin A", "Sun makes vitamin D", "A tyre"]

    assert ids(of_texts(texts), "vitamin a")[0] == "d1"


def test_many_completions_in_one_document_count_as_one_word():
    documents = {f"film{n}": {"title": f"Avengers {n}", "text": "heroes meet again"} for n in range(3)}
    documents["cast"] = {"title": "The Shack", "text": "Avraham Aviv Avery Avalon"}

    assert ids(snapshot_of(documents), "av", prefix=True)[-1] == "cast"


def test_a_long_document_is_found_by_one_passage():
    documents = topical_documents(3000)
    filler = [each["text"] for each in topical_documents(3600, seed=1).values()]
    words = ["lighthouse", "keeper", "storm", "lantern"]
    documents |= {f"part{n}": {"text": f"{words[n % 4]} {filler[n]}"} for n in range(200)}
    documents["together"] = {
        "text": " ".join([*filler[:2000], "the keeper lit a lantern of a lighthouse in a storm", *filler[2000:]])
    }
    documents["apart"] = {
        "text": " ".join(f"{words[n // 450 % 4]} {t}" if n % 450 == 0 else t for n, t in enumerate(filler))
    }
    snapshot = snapshot_of(documents)

    assert ids(snapshot, " ".join(words))[0] == "together"
    assert "together" not in ids(snapshot, " ".join(words), mode="keyword")


def test_a_synonym_of_several_words_scores_like_the_word():
    texts = ["myocardial infarction", "cardiology", "the heart", *(f"filler {n}" for n in range(8))]

    hits = ask(of_texts(texts, synonyms=[["mi", "myocardial infarction"]]), "mi", explain=True).hits

    assert hits[0].id == "d0"
    assert hits[0].explain.parts["keyword"] > 0.2


def test_automatic_weights_raise_a_title_by_its_shape_and_lower_boilerplate():
    rng = np.random.default_rng(0)
    documents = {
        key: {
            "label": " ".join("".join(rng.choice(list("abcdefgh"), 5)) for _ in range(3)),
            "body": document["text"],
            "created": f"2020-01-{n % 28 + 1:02} {n % 24:02}:{n % 60:02}",
            "licence": "All rights reserved",
            "page_url": f"https://example.org/{n}",
        }
        for n, (key, document) in enumerate(topical_documents(200).items())
    }

    weights = snapshot_of(documents).model.lexicon.searchable.weights

    assert weights == {"label": 2, "body": 1, "created": 1, "licence": 1 / 16, "page_url": 0.25}


def test_talks_about_a_word_come_before_those_that_list_it():
    talks = read_lines(shared("structured/talks.ndjson"), "objectID")
    about = {key for key, talk in talks.items() if "Chinese" in talk["name"] + talk["description"]}
    snapshot = snapshot_of(talks)

    found = ids(snapshot, "chinese", limit=len(about))

    assert set(found[:10]) <= about
    assert len(about & set(found)) >= 0.9 * len(about)
    assert "The hunt for General Tso" in [talks[key]["name"] for key in ids(snapshot, "chinese food", limit=3)]


def test_collocations_are_found_and_become_terms_on_request():
    texts = [f"{each['text']} neural networks of the {n}" for n, each in enumerate(topical_documents(60).values())]
    plain, joined = of_texts(texts), of_texts(texts, collocations=True)

    assert joined.model.lexicon.phrases[0] == (("neural", "network"), "neural network")
    assert plain.model.space.terms.index("neural network") < 0 <= joined.model.space.terms.index("neural network")
    assert "neural network" in ask(joined, "neural networks", explain=True).hits[0].explain.terms


@pytest.mark.parametrize("documents", [{}, {"a": {}}, {"a": {"text": "the"}}, {"a": {"text": "one two"}}])
def test_a_collection_too_small_for_collocations_has_none(documents):
    assert snapshot_of(documents, collocations=True).model.lexicon.phrases == ()


@pytest.mark.parametrize(("name", "least"), [("med", 1.08), ("cran", 1.12), ("cacm", 1.08)])
def test_hybrid_beats_keywords_on_judged_collections_and_a_tail_costs_little(name, least):
    judged = read_judged(shared(f"judged/{name}"))
    judgments = Judgments(queries=judged.queries, qrels=judged.judgments)
    documents = {document["id"]: document for document in judged.documents}
    tail = dict([*documents.items()][::10])
    first = {key: document for key, document in documents.items() if key not in tail}

    fresh, folded = (
        evaluate_modes(s, judgments, Settings()).modes for s in (snapshot_of(documents), snapshot_of(first, tail))
    )

    assert fresh["hybrid"]["ndcg@10"] >= least * fresh["keyword"]["ndcg@10"]
    assert folded["hybrid"]["ndcg@10"] >= 0.98 * fresh["hybrid"]["ndcg@10"]


def test_the_addresses_of_pictures_are_not_searched_but_other_addresses_are():
    documents = {
        f"d{n}": {
            "name": f"lamp {n}",
            "image": f"https://cdn.example.com/shelf/{n}.JPG",
            "page": f"https://example.com/sale/{n}",
        }
        for n in range(40)
    }
    snapshot = snapshot_of(documents)

    assert ids(snapshot, "she", prefix=True) == []
    assert ids(snapshot, "sale", limit=1) == ["d0"]
    assert ids(snapshot_of(documents, searchable={"image": 1}), "shelf", limit=1) == ["d0"]


@pytest.mark.parametrize(
    ("q", "first"),
    [("the r ing", "ring"), ("the st ar", "star"), ("rambo", "first"), ("rambo ", "sequel"), ("screenprot", "glass")],
)
def test_a_title_is_found_through_a_stray_or_missing_space(q, first):
    titles = {
        "ring": "The Ring", "two": "The Ring Two", "letters": "The R and the Ing", "star": "The Star",
        "saint": "Arnold of St Ives", "first": "Rambo", "sequel": "Rambo Returns", "glass": "Glass screen protector",
    }  # fmt: skip

    assert ids(snapshot_of({key: {"title": title} for key, title in titles.items()}), q, prefix=True)[0] == first
