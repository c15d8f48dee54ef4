import json
import resource

import numpy as np
import pytest

JSON = {"Content-Type": "application/json"}


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_vectors_are_stored_searched_exported_and_rebuilt_in_900_mb(start_server, tmp_path):
    vectors = np.random.default_rng(0).normal(size=(5000, 384)).round(10).tolist()
    documents = [{"id": f"{n:04}", "title": f"green tea own{n}x", "vector": each} for n, each in enumerate(vectors)]
    server = start_server()
    for process in server.process.children(recursive=True):
        resource.prlimit(process.pid, resource.RLIMIT_DATA, (900_000_000, 900_000_000))

    with server.client("vectors") as client:
        assert client.post("/documents", json=documents).json()["ids"] == [each["id"] for each in documents]
        assert client.get("/search", params={"q": "own4999x"}).json()["hits"][0]["id"] == "4999"
        assert client.post("/admin/reindex", params={"wait": True}).json()["status"] == "succeeded"
        assert client.get("/search", params={"q": "tea", "filter": "vector EXISTS"}).json()["total"] == 5000
        assert list(map(json.loads, client.get("/export").text.splitlines())) == documents


def test_a_long_list_of_ids_is_deleted_whole_or_refused_whole(client):
    client.post("/documents", json=[{"id": id} for id in (0, 'a,"]', 249_999, "kept")]).raise_for_status()
    ids = [*range(250_000), 'a,"]']
    text = json.dumps({"ids": ids})

    assert "ids[250001]" in client.post("/documents/delete", json={"ids": [*ids, None]}).text
    for spoilt in (text[:-1], text[:-2] + ",]}", text[:-1] + ',"filter":"id = kept"}', text[:-1] + ',"idz":1}'):
        assert client.post("/documents/delete", content=spoilt, headers=JSON).status_code == 400
    assert client.post("/documents/delete", content=text, headers=JSON).json()["count"] == 3
    assert client.get("/export").json() == {"id": "kept"}
