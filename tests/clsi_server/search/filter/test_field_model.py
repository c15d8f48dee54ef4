"""Random writes, deletes and rebuilds; after each, random searches must agree with the plain model."""

import random

import msgspec
import numpy as np
import pytest

from clsi_server.search.filter.field_names import suggestion
from clsi_server.search.request import Options
from clsi_server.search.results.distinct import distinct_rows
from clsi_server.search.results.facets import count_facets
from clsi_server.search.results.sorting import first_sorted
from tests import field_model as model
from tests.calls import ok, reindex
from tests.indexes import passing, snapshot_of

# Every field that the filters name, so that none is ever unknown.
ANCHOR = {"id": "anchor", "text": "oak", "note": "x", "_geo": {"lat": 1, "lng": 2}}
ANCHOR |= {name: values[0] for name, values in model.POOLS.items()}


class History:
    def __init__(self, client, seed, ids):
        self.client, self.rng, self.ids, self.stored = client, random.Random(seed), ids, {}
        client.patch("/settings", json={"auto_reindex": False, "searchable": {"text": 1}}).raise_for_status()

    def post(self, path, **body):
        return ok(self.client.post(path, json=body))

    def write(self, count):
        documents = [model.random_document(self.rng, f"d{n}") for n in self.rng.sample(range(self.ids), count)]
        self.client.post("/documents", json=[*documents, ANCHOR]).raise_for_status()
        self.stored |= {document["id"]: document for document in [*documents, ANCHOR]}

    def delete(self):
        if self.rng.random() < 0.5:
            ids = [id for id in self.rng.sample(sorted(self.stored), len(self.stored) // 10) if id != "anchor"]
            answer = self.post("/documents/delete", ids=ids)
        else:
            text, test = model.random_filter(self.rng)
            ids = [id for id, each in self.stored.items() if test(each) and each["n"] == 3]
            answer = self.post("/documents/delete", filter=f"{text} AND n = 3")
        assert answer["count"] == len(ids)
        for id in ids:
            del self.stored[id]

    def matches(self, request, test):
        """The match set, best first. The model knows it but for neighbours by meaning, which it takes as given."""
        passing = [document for _, document in sorted(self.stored.items()) if test(document)]
        if not request["q"]:
            return passing
        answer = self.post("/search", **request, limit=1000)
        matches = [hit["document"] for hit in answer["hits"]]
        holding = [each for each in passing if set(request["q"].split()) & set(each["text"].split())]
        assert all(each in passing for each in matches), request
        assert answer["mode"] == "semantic" or all(each in matches for each in holding), request
        assert answer["mode"] != "keyword" or len(matches) == len(holding), request
        assert answer["total"] == len(matches) == len({each["id"] for each in matches}), request
        return matches

    def check(self, query):
        rng = self.rng
        text, test = model.random_filter(rng) if rng.random() < 0.85 else ("", lambda _: True)
        request = {"q": query, "mode": rng.choice(["keyword", "hybrid", "semantic"]), "match": "any", "filter": text}
        matches = expected = self.matches(request, test)
        if rng.random() < 0.8:
            request["sort"] = model.random_sort(rng)
            expected = model.in_order(expected, request["sort"])
        if rng.random() < 0.3:
            request["distinct"] = rng.choice(list(model.POOLS))
            expected = model.collapsed(expected, request["distinct"])
        offset, limit, facet_limit = rng.choice([0, 0, 3, 70]), rng.choice([1, 10, 200]), rng.choice([2, 100])
        request |= {"offset": offset, "limit": limit, "facet_limit": facet_limit}

        answer = self.post("/search", **request, facets=rng.sample([*model.POOLS, "note"], 2))

        assert answer["total"] == len(expected), request
        assert [hit["id"] for hit in answer["hits"]] == [each["id"] for each in expected[offset:][:limit]], request
        assert len(answer["facets"]) == 2
        for name, facet in answer["facets"].items():
            model.check_facet(facet, matches, name, facet_limit, request.get("distinct"))


@pytest.mark.parametrize("seed", range(3))
def test_searches_agree_with_the_model_through_writes_deletes_and_rebuilds(client, seed):
    history = History(client, seed, ids=300)
    rng = history.rng
    history.write(120)
    for step in range(16):
        if step % 6 == 2:
            reindex(client)
        elif rng.random() < 0.35:
            history.delete()
        else:
            history.write(rng.choice([1, 5, 20, 90]))
        for _ in range(10):
            history.check(" ".join(rng.sample(model.WORDS, rng.randrange(3))))


def test_large_segments_agree_with_the_model(client):
    """Here narrow filters and rare fields take the sparse paths, and sorts narrow by sampling."""
    history = History(client, 7, ids=3000)
    history.write(2500)
    reindex(client)
    for step in range(60):
        if step == 30:
            history.write(400)
            history.delete()
        history.check("")


def test_every_way_of_storing_a_field_agrees_with_the_model(stored_as):
    rng = random.Random(0)
    written = [
        {f"d{n}": model.random_document(rng, f"d{n}") for n in rng.sample(range(900), count)} for count in (700, 300, 3)
    ]
    for document in written[0].values():  # with one value a row, a column keeps its codes by row
        document |= {name: value[0] for name, value in document.items() if isinstance(value, list) and value}
    snapshot, stored = snapshot_of(*written, rank=1), written[0] | written[1] | written[2]
    assert suggestion(snapshot, "texts", None) == " Did you mean 'text'?"

    for _ in range(150):
        text, test = model.random_filter(rng)
        rows = np.flatnonzero(passing(snapshot, text)).astype(np.int32)
        expected = [document for _, document in sorted(stored.items()) if test(document)]
        assert sorted(map(snapshot.id, rows.tolist())) == [each["id"] for each in expected], text

        sort, count, scores = model.random_sort(rng), rng.choice([1, 10, 200]), np.zeros(len(rows), np.float32)
        expected = model.in_order(expected, sort)
        if rng.random() < 0.3:
            name = rng.choice(list(model.POOLS))
            kept, expected = distinct_rows(snapshot, rows, scores, name, sort), model.collapsed(expected, name)
            rows, scores = rows[kept], scores[kept]
        first = rows[first_sorted(snapshot, rows, scores, sort, count)].tolist()
        assert list(map(snapshot.id, first)) == [each["id"] for each in expected[:count]], (text, sort)

        request = Options(facets=rng.sample([*model.POOLS, "note", "id"], 3), facet_limit=count)
        for name, facet in count_facets(snapshot, rows, request, None).items():
            model.check_facet(msgspec.json.decode(msgspec.json.encode(facet)), expected, name, count)
