"""Short ways to call a running service through an httpx client."""

import json

NDJSON = {"Content-Type": "application/x-ndjson"}
JSON = {"Content-Type": "application/json"}


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json()


def refused(response, status, code=None):
    """Check that the answer is an error of the one shape, and return its message."""
    answer = ok(response, status)
    assert list(answer) == ["error"]
    assert list(answer["error"]) == ["code", "message"]
    assert code in (None, answer["error"]["code"]), answer
    return answer["error"]["message"]


def add(client, documents, **parameters):
    return ok(client.post("/documents", json=documents, params=parameters))


def add_texts(client, **texts):
    return add(client, [{"id": name, "text": text} for name, text in texts.items()])


def reindex(client):
    job = ok(client.post("/admin/reindex", params={"wait": True}))
    assert job["status"] == "succeeded", job
    return job


def search(client, q="", **parameters):
    return ok(client.post("/search", json={"q": q, **parameters}))


def found(client, q="", **parameters):
    return [hit["id"] for hit in search(client, q, **parameters)["hits"]]


def exported(client, **parameters):
    response = client.get("/export", params=parameters)
    assert response.status_code == 200, response.text
    return [json.loads(line) for line in response.content.splitlines()]
