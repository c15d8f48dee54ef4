"""Dendrograms, against scipy on vectors computed here."""

from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

from clsi_server.explore.request import DendrogramRequest
from clsi_server.service.exploring import dendrogram
from tests.calls import add, found, ok, refused, reindex
from tests.indexes import snapshot_of, topical_documents
from tests.subjects import SUBJECTS, state_of, subject_of, words_of

# The counts of the lecture's thirteen terms in its three documents.
LECTURE = np.array([[2, 2, 1] + [0] * 10, [3, 0, 0, 2, 2, 1] + [0] * 7, [2] + [0] * 5 + [1, 3, 1, 2, 1, 2, 1]])
METRICS = ["cosine", "euclidean", "cityblock", "minkowski", "mahalanobis"]


def tree(client, **parameters):
    return ok(client.get("/dendrogram", params=parameters))


def clusters_of(answer):
    clusters = {}
    for leaf, cluster in zip(answer["leaves"], answer["clusters"], strict=True):
        clusters.setdefault(cluster, []).append(leaf["id"])
    return list(clusters.values())


def distances_of(vectors, metric):
    return pdist(vectors, metric, **({"p": 3} if metric == "minkowski" else {}))


def test_the_lectures_documents_give_the_tree_of_their_singular_vectors(client):
    ok(client.patch("/settings", json={"weighting": "txx", "rank": 2, "clusters": 1}))
    texts = [" ".join(f"term{term}" for term in np.repeat(range(13), counts)) for counts in LECTURE]
    add(client, [{"id": number, "text": text} for number, text in enumerate(texts)])
    reindex(client)
    left, values, _ = np.linalg.svd(LECTURE)
    vectors = left[:, :2] * values[:2]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)

    for metric in METRICS[:4]:
        answer = tree(client, metric=metric, linkage="single")
        distances = distances_of(vectors, metric)
        expected = hierarchy.linkage(distances, "single")
        np.testing.assert_allclose(answer["linkage"], expected, atol=1e-4)
        assert answer["cophenetic"] == pytest.approx(hierarchy.cophenet(expected, distances)[0], abs=1e-4)


@pytest.mark.parametrize(
    ("metric", "linkage"),
    [(metric, linkage) for metric in METRICS for linkage in ("single", "complete", "average", "weighted")]
    + [("euclidean", linkage) for linkage in ("centroid", "median", "ward")],
)
def test_every_metric_and_linkage_agrees_with_scipy(metric, linkage):
    snapshot = snapshot_of(topical_documents(40), rank=6)
    distances = distances_of(snapshot.vectors(np.arange(40, dtype=np.int32)).astype(float), metric)
    expected = hierarchy.linkage(distances, linkage)
    cut = float(np.sort(expected[:, 2])[-5:-3].mean())

    answer = dendrogram(state_of(snapshot), DendrogramRequest(metric=metric, linkage=linkage, cut=cut))

    np.testing.assert_allclose(answer.linkage, expected, atol=1e-6)
    assert answer.cophenetic == pytest.approx(hierarchy.cophenet(expected, distances)[0], abs=1e-6)
    assert answer.order == hierarchy.leaves_list(expected).tolist()
    flat = hierarchy.fcluster(expected, cut, "distance")
    assert len(set(zip(answer.clusters, flat, strict=True))) == len(set(flat)) == max(answer.clusters) + 1


def test_a_cut_parts_the_subjects_among_documents_topics_and_terms(subjects):
    documents = tree(subjects, cut=0.9)
    assert sorted("".join({subject_of(id) for id in ids}) for ids in clusters_of(documents)) == sorted(SUBJECTS)
    assert (len(documents["leaves"]), documents["total"], documents["sampled"]) == (50, 120, True)

    terms = clusters_of(tree(subjects, of="terms", cut=0.95))
    assert sorted(map(sorted, terms)) == sorted(sorted(words_of(subject)) for subject in SUBJECTS)

    topics = clusters_of(tree(subjects, of="topics", limit=6, cut=0.9))
    opened = [{subject_of(hit) for id in ids for hit in found(subjects, topic=id, limit=100)} for ids in topics]
    assert sorted(map("".join, opened)) == sorted(SUBJECTS)


def test_leaves_are_the_best_hits_or_those_named(subjects):
    def leaves(**parameters):
        return [leaf["id"] for leaf in tree(subjects, **parameters)["leaves"]]

    assert leaves(q="bread craters", limit=7) == found(subjects, "bread craters", limit=7)
    assert leaves(filter="n = 3") == ["cooking-3", "money-3", "space-3"]
    assert leaves(ids="space-2,money-1,space-2") == ["space-2", "money-1"]
    named = tree(subjects, of="terms", terms="yeast,Quasar,bread")
    assert named["linkage"][0][:2] == [0, 2]
    assert tree(subjects, ids="space-2,money-1")["cophenetic"] is None


@pytest.mark.parametrize(
    ("parameters", "status", "words"),
    [
        ({"linkage": "ward"}, 400, "metric=euclidean"),
        ({"ids": "space-1,absent"}, 404, "'absent'"),
        ({"ids": "space-1", "q": "bread"}, 400, "either ids"),
        ({"terms": "bread"}, 400, "of=terms"),
        ({"of": "terms", "terms": "bread,unheard"}, 400, "'unheard'"),
        ({"of": "topics", "limit": 101}, 400, "100"),
        ({"limit": 501}, 400, "500"),
    ],
)
def test_a_tree_that_cannot_be_grown_is_refused(subjects, parameters, status, words):
    assert words in refused(subjects.get("/dendrogram", params=parameters), status)


def test_the_picture_is_well_formed_and_keeps_markup_as_text(client):
    titles = ['</text><script>alert("x")</script>', "Salt & pepper \x00\x0b\uffff", "long " * 100]
    add(client, [{"id": number, "text": "bread", "Title": title} for number, title in enumerate(titles)])
    reindex(client)

    response = client.get("/dendrogram", params={"format": "svg", "cut": 0.5})

    assert response.headers["content-type"] == "image/svg+xml"
    root = ElementTree.fromstring(response.content)
    assert {element.tag.split("}")[1] for element in root.iter()} == {"svg", "title", "rect", "text", "path"}
    texts = [element.text.strip() for element in root.findall("{*}text")]
    assert {titles[0], "Salt & pepper", titles[2][:79] + "…"} < set(texts)
