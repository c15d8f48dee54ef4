from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.calls import add, add_texts, found, ok, refused, reindex, search
from tests.servers import eventually


def names(root):
    return [summary["name"] for summary in ok(root.get("/collections"))["collections"]]


def test_the_bare_routes_act_on_default(server, root, collection):
    add_texts(root, **{collection: "unprefixed"})

    with server.client("default") as default:
        assert collection in found(default, "unprefixed")
        ok(default.delete(f"/documents/{collection}"))


def test_only_a_write_creates_a_collection(server, root, collection):
    with server.client(collection) as client:
        for path in ["/search", "/stats", "/settings", "/export", "/documents/1"]:
            refused(client.get(path), 404, "collection_not_found")
        refused(client.post("/documents", json={"id": None}), 400)
        refused(client.patch("/settings", json={"rank": 0}), 400)
        assert collection not in names(root)
        add(client, {"id": 1})
        assert collection in names(root)


@pytest.mark.parametrize("name", ["-a", "a.b", "a" * 65, "é", "a%0A", "a%00"])
def test_a_bad_collection_name_is_refused(root, name):
    refused(root.post(f"/collections/{name}/documents", json={"id": 1}), 400)
    refused(root.get(f"/collections/{name}/search"), 400)


def test_an_empty_name_does_not_mean_default(root):
    refused(root.get("/collections//search"), 404, "route_not_found")


def test_nothing_of_a_dropped_collection_is_served_by_its_namesake(each_server, each_client, collection):
    ok(each_client.patch("/settings", json={"mode": "keyword"}))
    add_texts(each_client, old="walrus")
    reindex(each_client)
    with each_server.client() as root:
        ok(root.delete(f"/collections/{collection}"))
        refused(root.delete(f"/collections/{collection}"), 404)
    refused(each_client.get("/search"), 404)
    add_texts(each_client, new="narwhal")

    assert (found(each_client), found(each_client, "walrus")) == (["new"], [])
    assert ok(each_client.get("/settings"))["mode"] == "hybrid"


def test_a_swap_exchanges_names_with_no_moment_in_between(each_server, each_client, collection):
    add_texts(each_client, live="walrus")
    with each_server.client(f"{collection}-next") as fresh, ThreadPoolExecutor(1) as reader:
        add_texts(fresh, fresh="walrus")
        seen = reader.submit(lambda: {tuple(found(each_client, "walrus")) for _ in range(40)})
        for _ in range(5):
            ok(fresh.post("/swap", json={"with": collection}))

        assert seen.result() <= {("live",), ("fresh",)}
        assert (found(each_client), found(fresh)) == (["fresh"], ["live"])
        refused(fresh.post("/swap", json={"with": "absent"}), 404)


def test_a_setting_is_changed_alone_and_null_restores_its_default(each_client):
    defaults = ok(each_client.get("/settings"))
    ok(each_client.patch("/settings", json={"mode": "keyword", "rank": 5}))

    assert ok(each_client.patch("/settings", json={"rank": None})) == defaults | {"mode": "keyword"}
    assert ok(each_client.get("/settings")) == defaults | {"mode": "keyword"}


def test_a_bad_setting_is_named_and_none_beside_it_is_stored(client):
    defaults = ok(client.get("/settings"))

    assert "'synonyms'" in refused(client.patch("/settings", json={"seed": 1, "synonym": []}), 400, "unknown_setting")
    assert "'rank'" in refused(client.patch("/settings", json={"seed": 1, "rank": -1}), 400, "invalid_setting")
    assert "'german'" in refused(client.patch("/settings", json={"language": "germn"}), 400, "invalid_setting")
    assert ok(client.get("/settings")) == defaults


def test_a_setting_of_the_model_takes_effect_by_itself(client):
    add_texts(client, a="k8s cluster", b="walrus")
    reindex(client)
    ok(client.patch("/settings", json={"synonyms": [["k8s", "kubernetes"]]}))

    assert eventually(lambda: found(client, "kubernetes")) == ["a"]


def test_a_basis_is_built_without_being_asked_for(client):
    add_texts(client, a="red apple", b="green apple")

    eventually(lambda: search(client, "apple")["mode"] == "hybrid")
    assert ok(client.get("/stats"))["pending"] == 0


def test_stats_count_documents_and_pending_changes(client):
    ok(client.patch("/settings", json={"auto_reindex": False}))
    add_texts(client, a="red apple", b="green apple")
    reindex(client)
    revision = add_texts(client, c="plum")["revision"]

    stats = ok(client.get("/stats"))

    assert (stats["documents"], stats["pending"], stats["revision"]) == (3, 1, revision)
    assert {"terms", "rank", "clusters", "energy", "semantic_weight"} <= set(stats)


def test_a_job_is_followed_at_its_location(client, root, collection):
    add_texts(client, a="red apple")
    started = client.post("/admin/reindex")

    eventually(lambda: ok(root.get(started.headers["Location"]))["status"] == "succeeded")

    job = ok(root.get(started.headers["Location"]))
    assert (job["id"], job["collection"], job["progress"], job["error"]) == (
        ok(started, 202)["id"],
        collection,
        1,
        None,
    )
    assert job in ok(root.get("/admin/jobs", params={"collection": collection}))["jobs"]
    refused(root.get("/admin/jobs/absent"), 404)
    refused(root.delete("/admin/jobs/absent"), 404)
