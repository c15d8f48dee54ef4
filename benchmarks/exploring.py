"""Checks the exploring routes over HTTP: topics, a tree, near-duplicates and speed.

See docs/measurements/exploring.md.
"""

import argparse
import random
import re
import statistics
import time
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import msgspec
import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import normalized_mutual_info_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

from benchmarks.corpora import Document, full_text, read_paragraphs
from benchmarks.engines.clsi import Clsi
from benchmarks.engines.engine import Request
from benchmarks.speed.workload import Workload
from benchmarks.tables import figure, markdown_table

# The counts of thirteen terms in the three documents of Yu's lecture.
LECTURE = np.array([[2, 2, 1] + [0] * 10, [3, 0, 0, 2, 2, 1] + [0] * 7, [2] + [0] * 5 + [1, 3, 1, 2, 1, 2, 1]])
SEEDS = range(5)
CHANGED = 0.05
PLANTED = 0.02


def load(service: Clsi, documents: list[Document], **settings: Any) -> None:
    service.build("explored", documents, auto_reindex=False, **settings)


def get(service: Clsi, route: str, **parameters: Any) -> Any:
    return service.send(Request("GET", service.path(f"{route}?{urlencode(parameters)}")))


def check_topics(service: Clsi, options: argparse.Namespace) -> None:
    """How well as many topics as there are sources recover the sources."""
    documents = [
        document | {"id": f"{folder.name}/{document['id']}"}
        for folder in options.data
        for document in read_paragraphs(folder)
    ]
    ids, count = [document["id"] for document in documents], len(options.data)
    sources = [id.split("/")[0] for id in ids]
    scores: dict[str, list[float]] = {"CLSI": [], "scikit-learn": []}
    for seed in SEEDS:
        load(service, documents, seed=seed)
        topics = get(service, "/topics", count=count)["topics"]
        # A document with no topic counts against us, as one more cluster.
        found = dict.fromkeys(ids, -1)
        for number, topic in enumerate(topics):
            export = service.client.get(service.path("/export"), params={"topic": topic["id"]}).raise_for_status()
            members = [document["id"] for document in msgspec.json.Decoder().decode_lines(export.content)]
            found |= dict.fromkeys(members, number)
            if seed == SEEDS[0]:
                print(topic["label"], topic["size"], Counter(id.split("/")[0] for id in members).most_common())
        baseline = make_pipeline(
            TfidfVectorizer(stop_words="english", min_df=2, sublinear_tf=True),
            TruncatedSVD(100, random_state=seed),
            Normalizer(),
            KMeans(count, n_init=10, random_state=seed),
        ).fit_predict(list(map(full_text, documents)))
        for name, labels in ("CLSI", list(found.values())), ("scikit-learn", baseline):
            scores[name].append(normalized_mutual_info_score(sources, labels))
    rows = [[name, *(figure(of(each)) for of in (statistics.mean, min, max))] for name, each in scores.items()]
    print(markdown_table(["NMI", "mean", "least", "most"], rows))


def check_tree(service: Clsi, _: argparse.Namespace) -> None:
    """The lecture's documents at rank 2, against numpy's SVD and scipy."""
    texts = [" ".join(f"term{term}" for term in np.repeat(range(len(counts)), counts)) for counts in LECTURE]
    load(service, [{"id": id, "text": text} for id, text in enumerate(texts)], weighting="txx", rank=2, clusters=1)
    left, values, _ = np.linalg.svd(LECTURE)
    vectors, rows = Normalizer().transform(left[:, :2] * values[:2]), []
    for metric in "cosine", "euclidean", "cityblock":
        answer, distances = get(service, "/dendrogram", metric=metric), pdist(vectors, metric)
        expected = hierarchy.linkage(distances, "average")
        cophenetic, apart = hierarchy.cophenet(expected, distances)[0], np.abs(answer["linkage"] - expected).max()
        rows.append([metric, f"{answer['cophenetic']:.6f}", f"{cophenetic:.6f}", f"{apart:.0e}"])
    print(markdown_table(["metric", "cophenetic", "scipy's", "largest difference in the linkage"], rows))


def check_duplicates(service: Clsi, options: argparse.Namespace) -> None:
    """Copies with some words replaced by others from the collection, among paragraphs that have copies of their own."""
    rng, planted = random.Random(0), round(PLANTED * options.size)
    documents = read_paragraphs(options.data[0], options.size - planted)
    for original in rng.sample(documents, planted):
        words = original["text"].split()
        for place in rng.sample(range(len(words)), max(round(CHANGED * len(words)), 1)):
            words[place] = rng.choice(rng.choice(documents)["text"].split())
        documents.append(original | {"id": f"copy/{original['id']}", "text": " ".join(words)})
    load(service, documents)
    started = time.perf_counter()
    groups = [group["ids"] for group in get(service, "/duplicates", limit=10_000)["groups"]]
    seconds = time.perf_counter() - started

    copies = [(id, ids) for ids in groups for id in ids if id.startswith("copy/")]
    recovered = sum(id.removeprefix("copy/") in ids for id, ids in copies)
    unplanted = sum(not any(id.startswith("copy/") for id in ids) for ids in groups)
    sets = {document["id"]: set(re.findall(r"\w+", full_text(document).lower())) for document in documents}
    grouped = [(sets[id], [sets[other] for other in ids if other != id]) for ids in groups for id in ids]
    confirmed = sum(any(len(own & other) >= 0.8 * len(own | other) for other in rest) for own, rest in grouped)
    rows = [
        ["documents", figure(len(documents))],
        ["recall: planted copies grouped with their originals", f"{recovered} of {planted}"],
        ["precision: grouped documents that a separate count of words confirms", f"{confirmed} of {len(grouped)}"],
        ["groups with no planted copy", f"{unplanted} of {len(groups)}"],
        ["seconds", figure(seconds)],
    ]
    print(markdown_table(["duplicates", ""], rows))


def check_speed(service: Clsi, options: argparse.Namespace) -> None:
    """One request at a time. The slowest includes each process's first, which reads the index's pages in."""
    workload = Workload(options.data, options.size, "scattered")
    load(service, workload.documents)
    words = [query.text.split()[0] for query in workload.queries("search", 300)]
    rows = [timed(service, "/terms/related", "", [{"term": word} for word in words])]
    topic = get(service, "/topics")["topics"][0]["id"]
    for route, parameters in [
        ("/topics", {}),
        ("/topics", {"count": 100}),
        ("/topics", {"topic": topic}),
        ("/topics", {"q": words[0]}),
        ("/search", {"topic": topic}),
        ("/map", {}),
        ("/map", {"limit": 5000}),
        ("/dendrogram", {}),
        ("/dendrogram", {"limit": 500, "metric": "minkowski"}),
        ("/dendrogram", {"of": "topics"}),
        ("/dendrogram", {"of": "terms"}),
        ("/terms/clusters", {}),
        ("/terms/collocations", {}),
        ("/duplicates", {}),
    ]:
        shown = urlencode(parameters).replace(topic, "ID")
        rows.append(timed(service, route, shown, [parameters] * 3))
    print(markdown_table([f"{options.size:,} documents", "median ms", "slowest ms"], rows))


def timed(service: Clsi, route: str, shown: str, requests: list[dict[str, Any]]) -> list[str]:
    times = []
    for parameters in requests:
        started = time.perf_counter()
        get(service, route, **parameters)
        times.append(1000 * (time.perf_counter() - started))
    return [f"`{route}?{shown}`".replace("?`", "`"), figure(statistics.median(times)), figure(max(times))]


def main() -> None:
    checks = {"topics": check_topics, "tree": check_tree, "duplicates": check_duplicates, "speed": check_speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("data", nargs="*", type=Path, help="BEIR folders for topics; else a folder of JSON Lines")
    parser.add_argument("--size", type=int, default=100_000, help="documents, for duplicates and speed")
    options = parser.parse_args()
    if not options.data and options.check != "tree":
        parser.error(f"{options.check} needs data")
    with Clsi() as service:
        checks[options.check](service, options)


if __name__ == "__main__":
    main()
