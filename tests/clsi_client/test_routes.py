"""The client against the service's own description of itself."""

import re
import subprocess
import sys

import httpx
import msgspec
import pytest

from clsi_client import Client, JobFailed, answers, parameters
from tests.indexes import topical_documents

# The client searches by POST, which takes the same parameters. It deletes one id as it does many.
OTHER_WAYS = {("GET", "/search"), ("GET", "/similar"), ("DELETE", "/documents/{id}")}


@pytest.fixture
def described(root):
    return root.get("/openapi.json").json()


class Recording(httpx.HTTPTransport):
    def __init__(self):
        super().__init__(verify=False)
        self.requests = set()

    def handle_request(self, request):
        self.requests.add((request.method, request.url.path))
        return super().handle_request(request)


def use_a_collection(client, name):
    notes, other = client.collection(name), client.collection(f"{name}-2")
    documents = [{"id": id, **fields} for id, fields in topical_documents(60).items()]
    id, word = documents[0]["id"], documents[0]["text"].split()[0]
    assert notes.add(documents).count == 60
    assert notes.update([{"id": id, "n": 1}]).ids == [id]
    assert notes.configure(auto_reindex=False) == notes.settings()
    job = notes.reindex()
    assert client.jobs(collection=name)[0].collection == name and client.cancel_job(job.id).status == "succeeded"
    assert notes.get(id)["n"] == 1 and notes.stats().documents == 60
    assert notes.documents(limit=2).next and len(list(notes.export())) == len(list(notes.digests())) == 60
    hit = notes.search(word, passages=1, highlight=True, explain=True, facets=["n"]).hits[0]
    assert word in hit.passages[0].text and hit.highlights and hit.explain.parts
    assert notes.similar(id).hits and notes.suggest(word[:-1])[0].count
    assert notes.topics(count=3, fields=["id", "n"]).topics[0].examples and notes.map(limit=5).points
    assert len(notes.dendrogram(limit=5).linkage) == 4 and "<svg" in notes.dendrogram_svg(limit=5)
    assert notes.related_terms(word).terms and notes.term_clusters(count=2).clusters
    assert notes.collocations().total == notes.duplicates().total == notes.fields().examined == 60
    judgments = {str(n): each["text"] for n, each in enumerate(documents)}, {str(n): {id: 1} for n in range(60)}
    assert notes.evaluate(*judgments).queries == 60
    tuning = client.cancel_job(notes.tune(*judgments, wait=False).id)
    with pytest.raises(JobFailed, match="cancelled"):
        client.job(tuning.id, wait=True)
    assert notes.delete(filter="n = 1").count == 1
    assert other.upload(b"a;b\n1,5;2\n", "text/csv", decimal="comma").count == 1
    notes.swap(other.name)
    assert list(notes.export()) == [{"a": 1.5, "b": 2}]
    other.drop()
    assert [each.name for each in client.collections() if each.name.startswith(name)] == [name]


def use_the_rest(client, name):
    key = client.create_key("search", collections=[name])
    assert client.with_key(key.key).collection(name).search().total == 1
    assert key.id in [each.id for each in client.list_keys().keys] and len(client.list_keys(limit=1).keys) == 1
    token = client.with_key(key.key).create_token(filter="b = 3", expires_in=60)
    assert client.with_key(token).collection(name).search().total == 0
    assert client.with_key(token).own_key() == answers.OwnKey("search", [name], confined=True)
    assert client.own_key() == answers.OwnKey("admin", None, confined=False)
    ranged, absent = client.multi_search([{"collection": name, "facet_ranges": {"b": [1]}}, {"collection": "absent"}])
    assert [each.count for each in ranged.facets["b"].ranges] == [0, 1] and absent.code == "collection_not_found"
    assert client.merged_search([{"collection": name, "weight": 2}], limit=1).hits[0].collection == name
    client.revoke_key(key.id)
    assert client.healthy() and client.ready() and "clsi_requests_total" in client.metrics()


def test_every_route_has_a_method_that_works(server, client, collection, described):
    recording = Recording()
    with Client(server.url, transport=recording) as service:
        use_a_collection(service, collection)
        use_the_rest(service, collection)

    def is_used(method, pattern):
        shape = r"(/collections/[^/]+)?" + re.sub(r"\{\w+\}", "[^/]+", pattern)
        return any(method == used and re.fullmatch(shape, path) for used, path in recording.requests)

    routes = {
        (method.upper(), re.sub(r"^/collections/\{name\}(?=/)", "", path))
        for path, methods in described["paths"].items()
        for method in methods
    }
    assert {route for route in routes if not is_used(*route)} == OTHER_WAYS


def test_answers_have_the_fields_that_the_service_describes(described):
    schemas, compared = described["components"]["schemas"], 0
    for name, kind in vars(answers).items():
        if isinstance(kind, type) and issubclass(kind, msgspec.Struct) and name in schemas:
            assert set(schemas[name]["properties"]) <= set(kind.__struct_fields__), name
            compared += 1
    assert compared > 30


def test_searches_have_the_parameters_that_the_service_describes(described):
    schemas = described["components"]["schemas"]
    assert set(schemas["SearchRequest"]["properties"]) <= {"q", *parameters.SearchOptions.__annotations__}
    assert set(schemas["SimilarRequest"]["properties"]) <= {"id", "text", *parameters.Options.__annotations__}


def test_the_client_imports_neither_the_server_nor_numeric_libraries():
    heavy = "{'clsi', 'clsi_server', 'numba', 'numpy', 'scipy', 'pydantic', 'sqlalchemy'}"
    code = f"import sys, clsi_client.embedded; clsi_client.Client(); print(*{heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
