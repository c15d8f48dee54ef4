import json
import re
from datetime import UTC, datetime, timedelta

import pytest
from fastapi.routing import iter_route_contexts

from clsi_server.api.app import create_app
from tests.calls import add, found, ok, refused, reindex, search
from tests.operations import operations
from tests.servers import eventually

OPEN = {"/health", "/ready", "/openapi.json", "/docs", "/docs/{file}", "/", "/console/{file}", "/client.js"}
CONFINED = r"(GET|POST) /(search|similar|multi-search)|GET /suggest|GET /documents/.+|POST /tokens|GET /key"
SEARCH = CONFINED + r"|GET /(terms/.+|topics|dendrogram|duplicates|map|stats|fields)"
WRITE = SEARCH + r"|\w+ /documents.*|GET /(export|digests)"


def make_key(admin, **fields):
    return ok(admin.post("/admin/keys", json=fields))


def bearer(key):
    return {"Authorization": f"Bearer {key['key']}"}


def test_every_route_that_is_not_known_to_be_open_needs_a_key(keyed_server):
    closed = [route for route in iter_route_contexts(create_app().routes) if route.path_format not in OPEN]
    with keyed_server.client(key=None) as stranger:
        for route in closed:
            (method,), path = route.methods, re.sub(r"\{\w+\}", "absent", route.path_format)
            response = stranger.request(method, path)
            refused(response, 401, "missing_key")
            assert response.headers["WWW-Authenticate"] == "Bearer"
            refused(stranger.request(method, path, headers={"Authorization": "Bearer wrong"}), 401)
        assert [stranger.get(path).status_code for path in ("/health", "/ready", "/docs", "/openapi.json")] == [200] * 4
    assert len(closed) > 30


@pytest.mark.parametrize(
    ("fields", "allowed"),
    [
        ({"role": "search", "filter": "team = a"}, CONFINED),
        ({"role": "search", "hidden_fields": ["cost"]}, CONFINED),
        ({"role": "search"}, SEARCH),
        ({"role": "write"}, WRITE),
    ],
    ids=["confined", "hiding", "search", "write"],
)
def test_a_role_reaches_its_routes_and_no_others(admin, fields, allowed):
    headers = bearer(make_key(admin, **fields))
    for method, path, _ in operations(admin):
        route = f"{method} {re.sub('^/collections/absent(?=/)', '', path)}"
        # The unknown parameter is met only after the key has passed, and keeps the request from doing anything.
        status = admin.request(method, path, params={"nonsense": 1}, headers=headers).status_code
        assert status == (400 if path in OPEN or re.fullmatch(allowed, route) else 403), route


def test_a_key_for_some_collections_reaches_nothing_of_the_others(admin, keyed_client, collection):
    headers = bearer(make_key(admin, role="admin", collections=[collection]))
    own_job, other_job = reindex(keyed_client), reindex(admin)
    shared_routes = {"/health", "/ready", "/metrics", "/collections", "/admin/jobs", "/admin/jobs/absent"}
    shared_routes.add("/multi-search")  # which names its collections in the body
    shared_routes |= {"/tokens", "/key"}

    for method, path, _ in operations(admin, collection="other"):
        if path not in shared_routes:
            body = {"role": "admin"} if method == "POST" else None
            refused(admin.request(method, path, json=body, headers=headers), 403, "collection_not_allowed")
    refused(keyed_client.post("/swap", json={"with": "default"}, headers=headers), 403)
    refused(admin.get("/admin/jobs?collection=default", headers=headers), 403)
    for method in ("GET", "DELETE"):
        refused(admin.request(method, f"/admin/jobs/{other_job['id']}", headers=headers), 403)
    assert [job["id"] for job in ok(admin.get("/admin/jobs", headers=headers))["jobs"]] == [own_job["id"]]
    assert [each["name"] for each in ok(admin.get("/collections", headers=headers))["collections"]] == [collection]


def test_a_revoked_key_is_refused_at_once_by_every_process(keyed_server, admin):
    key = make_key(admin, role="search")
    holders = [keyed_server.client(key=key["key"]) for _ in range(10)]
    assert [holder.get("/search").status_code for holder in holders] == [200] * 10

    ok(admin.delete(f"/admin/keys/{key['id']}"))

    assert [holder.get("/search").status_code for holder in holders] == [401] * 10
    refused(admin.delete(f"/admin/keys/{key['id']}"), 404)
    for holder in holders:
        holder.close()


def test_a_key_expires(admin):
    key = make_key(admin, role="search", expires_at=(datetime.now(UTC) + timedelta(seconds=1)).isoformat())
    ok(admin.get("/search", headers=bearer(key)))

    eventually(lambda: admin.get("/search", headers=bearer(key)).status_code == 401)


def test_a_secret_is_shown_once_and_is_neither_stored_nor_logged(keyed_server, admin):
    key = make_key(admin, role="write")
    refused(admin.get("/settings", headers=bearer(key)), 403)
    listing = admin.get("/admin/keys")
    stored = b"".join(file.read_bytes() for file in keyed_server.data_dir.glob("clsi.db*"))

    assert key["id"] in listing.text
    assert key["id"].encode() in stored
    assert key["key"] not in listing.text + keyed_server.log()
    assert key["key"].encode() not in stored


@pytest.mark.parametrize(
    "fields",
    [
        {"role": "owner"},
        {"role": "write", "filter": "team = a"},
        {"role": "search", "filter": "team ="},
        {"role": "search", "filter": " "},
        {"role": "search", "filter": ""},
        {"role": "search", "collections": []},
        {"role": "search", "collections": ["no good"]},
        {"role": "search", "expires_at": "2001-01-01T00:00:00Z"},
        {"role": "search", "expires_at": "2999-01-01T00:00:00"},
    ],
    ids=json.dumps,
)
def test_a_key_that_would_not_do_what_it_says_is_refused(admin, fields):
    refused(admin.post("/admin/keys", json=fields), 400)


@pytest.fixture(scope="module", params=["generation", "tail", "token"])
def tenant(request, keyed_server, admin):
    """A client confined to team a. Whatever holds `secret` belongs to team b alone."""
    name = f"tenants-{request.param}"
    own = [{"id": f"own{n}", "team": "a", "text": f"quarterly report {n}", "price": n} for n in range(3)]
    others = [
        {"id": f"secret{n}", "team": "b", "text": "quarterly report secretive", "price": 987, "secretfield": "secret"}
        for n in range(12)
    ]
    with keyed_server.client(name) as owner:
        ok(owner.patch("/settings", json={"auto_reindex": False}))
        add(owner, own + others[: 6 if request.param == "tail" else 12])
        reindex(owner)
        add(owner, others[6:])
        if request.param == "generation":
            reindex(owner)
    secret = make_key(admin, role="search", filter="team = a")["key"]
    if request.param == "token":
        headers = bearer(make_key(admin, role="search"))
        secret = ok(admin.post("/tokens", json={"filter": "team = a"}, headers=headers))["token"]
    with keyed_server.client(name, key=secret) as client:
        yield client


@pytest.mark.parametrize("mode", ["hybrid", "semantic", "keyword"])
def test_a_confined_key_is_shown_nothing_of_other_documents(tenant, mode):
    everything = {"facets": ["team", "price"], "highlight": True, "explain": True, "passages": 2, "mode": mode}
    for q in ["", "quarterly report"]:
        answer = search(tenant, q, filter="team = a OR team = b", **everything)
        assert answer["total"] == 3
        assert answer["facets"]["team"]["values"] == [{"value": "a", "count": 3}]
        assert answer["facets"]["price"]["max"] == 2
        assert "secret" not in json.dumps(answer)
    for parameters in [{"id": "own0"}, {"text": "secretive quarterly report"}]:
        assert "secret" not in json.dumps(ok(tenant.post("/similar", json=parameters | everything)))


@pytest.mark.parametrize("mode", ["hybrid", "semantic", "keyword"])
def test_to_a_confined_key_the_words_of_others_are_unknown(tenant, mode):
    for q, options in [("secretive", {}), ("secretiev", {}), ("secr", {"prefix": True}), ("secret0", {})]:
        answer = search(tenant, q, mode=mode, **options)
        assert (answer["total"], answer.get("corrections")) == (0, None)
    assert found(tenant, "report secretive", match="all", mode=mode) == found(
        tenant, "report xyzzyq", match="all", mode=mode
    )
    assert ok(tenant.get("/suggest?q=sec")) == {"suggestions": []}
    assert ok(tenant.get("/suggest?q=quart")) == {"suggestions": [{"text": "quarterly", "count": 3}]}


@pytest.mark.parametrize(
    "path",
    [
        "/documents/{}0",
        "/similar?id={}0",
        "/search?facets={}field",
        "/search?sort={}field:asc",
        "/search?filter={}field=1",
        "/search?distinct={}field",
        "/search?facets={}fiel",
    ],
)
def test_errors_and_warnings_do_not_tell_a_confined_key_what_exists(tenant, path):
    hidden, absent = tenant.get(path.format("secret")), tenant.get(path.format("absent"))

    assert hidden.status_code == absent.status_code
    assert hidden.json().get("error", {}).get("code") == absent.json().get("error", {}).get("code")
    assert hidden.text.count("secret") == absent.text.count("absent") == 1 + ("facets" in path)


def test_a_key_confines_its_holder_on_a_keyless_service_too(root, client):
    add(client, [{"id": 1, "team": "a"}, {"id": 2, "team": "b"}])
    key = make_key(root, role="search", filter="team = a")

    assert ok(client.get("/search", headers=bearer(key)))["total"] == 1


@pytest.mark.parametrize("host", ["localhost", "localhost:8000", "app.localhost:1", "127.0.0.1", "[::1]:8000"])
def test_a_keyless_service_answers_to_its_own_machines_names(root, host):
    ok(root.get("/search", headers={"Host": host, "Origin": f"http://{host}"}))


@pytest.mark.parametrize("host", ["example.org", "localhost.example.org", "127.0.0.1.example.org:8000", "10.0.0.1"])
def test_a_keyless_service_refuses_a_foreign_host(root, host):
    for path in ["/search", "/collections"]:
        refused(root.get(path, headers={"Host": host}), 403, "foreign_host")


@pytest.mark.parametrize("origin", ["https://example.org", "http://127.0.0.1:1", "null"])
def test_a_keyless_service_refuses_a_foreign_page(client, origin):
    refused(client.post("/documents", json={"id": 1}, headers={"Origin": origin}), 403, "foreign_origin")

    assert found(client) == []


def test_with_a_key_any_host_is_served_but_cors_stays_off(admin):
    response = admin.get("/search", headers={"Host": "search.example.org", "Origin": "https://example.org"})

    assert response.status_code == 200
    assert "Access-Control-Allow-Origin" not in response.headers
