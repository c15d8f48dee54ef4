"""Keys' names and pages, hidden fields, and tokens."""

import base64
import hashlib
import json
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import jwt
import pytest

from clsi_server.service.live import tokens
from tests.calls import add, found, ok, refused, reindex, search
from tests.hosts import notes
from tests.servers import eventually


@pytest.fixture(scope="module")
def shop(keyed_server):
    with keyed_server.client("browser-keys") as owner:
        ok(owner.patch("/settings", json={"auto_reindex": False}))
        more = [{"team": "ab"[n % 2], "n": n, "cost": 9000 + n, "memo": "zebra"} for n in range(40)]
        add(owner, [note | each for note, each in zip(notes(40), more, strict=True)])
        add(owner, [{"id": "other", "team": "b", "archived": True}])
        reindex(owner)
        yield owner


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


def make_key(admin, **fields):
    return ok(admin.post("/admin/keys", json={"role": "search", "collections": ["browser-keys"], **fields}))


def ask_token(admin, secret, **fields):
    return admin.post("/tokens", json=fields, headers=bearer(secret))


def make_token(admin, key, **fields):
    return ok(ask_token(admin, key["key"], **fields))["token"]


def signer(secret):
    """What anyone who has this secret can work out."""
    return jwt.Key.load(tokens._private_key(secret), "EdDSA")


def seen(shop, secret, **parameters):
    return ok(shop.post("/search", json=parameters, headers=bearer(secret)))


def test_keys_have_names_and_the_list_pages_past_a_revoked_key(each_server):
    with each_server.client() as root:
        made = [make_key(root, name=f"page {n}", hidden_fields=["cost"])["id"] for n in range(5)]
        whole, paged, query = ok(root.get("/admin/keys")), [], {"limit": 2}
        while query.get("after", True):
            page = ok(root.get("/admin/keys", params=query))
            paged, query["after"] = paged + page["keys"], page["next"]
            assert 1 <= len(page["keys"]) <= 2
            if paged[-1]["id"] in made:
                ok(root.delete(f"/admin/keys/{paged[-1]['id']}"))

        assert whole == {"keys": paged, "next": None}
        assert [(key["name"], key["hidden_fields"]) for key in paged[-5:]] == [
            (f"page {n}", ["cost"]) for n in range(5)
        ]
        for name, value in ("after", "x"), ("after", "1.0-\0"), ("limit", 0), ("limit", 1001):
            assert name in refused(root.get("/admin/keys", params={name: value}), 400)


@pytest.mark.parametrize(
    "fields",
    [
        *({"hidden_fields": [name]} for name in ["", "ID", "_id", "cost.*", "cost.", " cost", "a\0", "x" * 201, 7]),
        *({"hidden_fields": "cost"}, {"hidden_fields": [f"f{n}" for n in range(101)]}),
        *({"name": name} for name in ["", "x" * 201, "a\0", "a\n", 7]),
        *({"expires_in": seconds} for seconds in [0, -1, 365 * 86400 + 1, "1h", 1.5, None, True]),
        *({"filter": filter} for filter in ["", " ", [[]], "team =", "absent != 1"]),
    ],
    ids=lambda fields: json.dumps(fields)[:40],
)
def test_bad_input_is_refused_by_name(admin, shop, fields):
    (name,) = fields

    assert name in refused(admin.post("/admin/keys", json={"role": "search", **fields}), 400)
    assert name in refused(ask_token(admin, make_key(admin)["key"], **fields), 400)


def test_only_a_search_key_hides_fields(admin):
    refused(admin.post("/admin/keys", json={"role": "write", "hidden_fields": ["cost"]}), 400, "invalid_hidden_fields")


def test_a_hidden_field_is_cut_from_a_document_however_it_is_spelt(admin, keyed_client, collection):
    body = (
        '{"id": 1, "Cost": 1, "c\\u006fst": {"net": 2}, "cost.tax": 3, "costume": 1.10, "cafe\u0301": 4, "a.b": 5,'
        ' "A": [[{"B": 6, "c": 123456789012345678901234567890}], 7, {"b.c": 8}], "x": {"cost": 0}}'
    )
    ok(keyed_client.post("/documents", content=body, headers={"Content-Type": "application/json"}))
    headers = bearer(make_key(admin, collections=[collection], hidden_fields=["cost", "a.b", "CAFÉ"])["key"])
    left = '{"id":1,"costume":1.10,"A":[[{"c":123456789012345678901234567890}],7,{}],"x":{"cost": 0}}'

    assert keyed_client.get("/documents/1", headers=headers).text == left
    assert left in keyed_client.get("/search", headers=headers).text
    for name in "Cost", "cost.net", "cost.tax", "a.b", "A.B", "A.b.c", "cafe\u0301":
        query = {"filter": f'"{name}" > 0'}
        assert [ok(keyed_client.get("/search", params=query, headers=each))["total"] for each in ({}, headers)] == [
            1,
            0,
        ]


def test_hidden_numbers_leave_the_vectors_and_hidden_words_do_not(admin, shop):
    topic = ok(shop.get("/topics", params={"count": 4}))["topics"][0]["id"]
    numbers, words = (make_key(admin, hidden_fields=[name])["key"] for name in ("cost", "memo"))

    for mode in "semantic", "hybrid":
        full, kept, lost = (
            search(shop, "comet", mode=mode),
            *(seen(shop, key, q="comet", mode=mode) for key in (numbers, words)),
        )
        assert {hit["id"]: hit["cosine"] for hit in kept["hits"]} == {hit["id"]: hit["cosine"] for hit in full["hits"]}
        assert (kept["mode"], lost["mode"]) == (mode, "keyword")
        assert {(hit.get("cosine"), "comet" in hit["document"]["text"]) for hit in lost["hits"]} == {(None, True)}
    assert (len(found(shop, "9007")), seen(shop, numbers, q="9007")["total"]) == (1, 0)
    assert seen(shop, numbers, topic=topic)["total"] == search(shop, topic=topic)["total"]
    refused(shop.get("/search", params={"topic": topic}, headers=bearer(words)), 400, "invalid_topic")


def test_the_filter_in_a_topics_id_cannot_read_a_hidden_field(admin, shop):
    topic = ok(shop.get("/topics", params={"count": 2, "filter": "cost > 9010"}))["topics"][0]["id"]

    assert search(shop, topic=topic)["total"] > 0
    assert seen(shop, make_key(admin, hidden_fields=["cost"])["key"], topic=topic)["total"] == 0


def test_each_of_many_searches_is_confined(admin, shop):
    token = make_token(admin, make_key(admin, hidden_fields=["cost"]), filter="team = a", hidden_fields=["memo"])
    searches = [{"collection": "browser-keys", "q": q} for q in ("", "zebra", "9000")]

    for merge in False, True:
        answer = ok(admin.post("/multi-search", json={"searches": searches, "merge": merge}, headers=bearer(token)))
        assert [each["total"] for each in answer.get("results", [answer])] == ([20] if merge else [20, 0, 0])
        assert not any(f'"{word}"' in json.dumps(answer) for word in ("cost", "memo", "b"))


def test_a_field_stays_hidden_in_later_writes(admin, keyed_client, collection):
    key = make_key(admin, collections=[collection], hidden_fields=["memo"])["key"]
    for n in range(7):
        add(keyed_client, [{"id": f"d{n % 5}", "text": "horse", "memo": "zebra"}])
        assert (seen(keyed_client, key, q="horse")["total"], seen(keyed_client, key, q="zebra")["total"]) == (
            min(n + 1, 5),
            0,
        )


@pytest.mark.parametrize("given", ["setting", "upload"])
@pytest.mark.parametrize("id_field", ["user.email", "n,user.email"])
def test_a_collection_whose_ids_are_a_hidden_field_is_closed_to_the_key(
    admin, keyed_client, collection, given, id_field
):
    if given == "setting":
        ok(keyed_client.patch("/settings", json={"id_field": id_field.split(",")}))
    add(keyed_client, [{"n": 1, "cost": 1, "user": {"email": "ann@example.org"}}], id_field=id_field)
    hiding, other = (
        make_key(admin, collections=[collection], hidden_fields=[name])["key"] for name in ("user", "cost")
    )

    for path in "/search", "/suggest?q=a", "/similar?text=a", "/documents/ann@example.org":
        refused(keyed_client.get(path, headers=bearer(hiding)), 403, "hidden_id")
    assert seen(keyed_client, other)["total"] == 1


def test_a_token_adds_its_restrictions_to_its_keys(admin, shop):
    key = make_key(admin, filter="team = a", hidden_fields=["team"])
    token = make_token(admin, key, filter="cost < 9004 OR archived = true", hidden_fields=["cost"])

    hits = seen(shop, token)["hits"]

    assert [(hit["id"], list(hit["document"])) for hit in hits] == [
        (id, ["id", "text", "n", "memo"]) for id in ("n0", "n2")
    ]
    assert seen(shop, make_token(admin, key))["total"] == 20
    refused(shop.get("/documents/n4", headers=bearer(token)), 404)
    refused(admin.get("/search", headers=bearer(token)), 403, "collection_not_allowed")
    refused(shop.get("/fields", headers=bearer(make_token(admin, make_key(admin)))), 403, "role_too_low")


def test_a_token_cannot_filter_on_what_its_key_hides_even_if_its_holder_signs_it(admin, shop):
    key = make_key(admin, hidden_fields=["cost"])
    for filter in "cost > 9010", "n = 1 OR NOT COST.net EXISTS", [["n = 1", "cost = 1"]]:
        assert "hides" in refused(ask_token(admin, key["key"], filter=filter), 400, "invalid_filter")

    def signed(**claims):
        return jwt.encode(claims, signer(key["key"]), headers={"kid": key["id"]})

    later = int(time.time()) + 60
    assert seen(shop, signed(exp=later, filter="cost > 9010"))["total"] == 0
    assert "cost" not in json.dumps(seen(shop, signed(exp=later, hidden_fields=[], role="admin")))
    for claims in {}, {"exp": 10**30}, {"exp": later, "filter": 7}, {"exp": later, "filter": "a = '\ud800'"}:
        refused(shop.get("/search", headers=bearer(signed(**claims))), 401, "invalid_token")


def test_the_check_for_a_misspelt_negation_tells_nothing_beyond_the_key(admin, shop):
    key = make_key(admin, filter="team = a", hidden_fields=["cost"])["key"]

    for filter in "archived != true", "archive != true", "costs != 1":
        assert "Did you mean" not in refused(ask_token(admin, key, filter=filter), 400, "invalid_filter")
    ok(ask_token(admin, key, filter="archived != true", allow_unknown_fields=True))
    ok(ask_token(admin, key, filter="n != 1"))


def test_only_a_search_key_makes_tokens(keyed_server, admin, root):
    for secret in make_token(admin, make_key(admin)), make_key(admin, role="write")["key"], keyed_server.key:
        refused(ask_token(admin, secret), 403, "search_key_required")
    refused(root.post("/tokens", json={}), 401, "missing_key")


def test_a_token_that_no_proxy_would_pass_is_refused(admin):
    refused(ask_token(admin, make_key(admin)["key"], filter=f"n IN {list(range(2000))}"), 413, "token_too_long")


def test_a_token_works_in_every_process_and_ends_with_its_key(keyed_server, admin, shop):
    key = make_key(admin)
    token = make_token(admin, key)
    holders = [keyed_server.client("browser-keys", key=token) for _ in range(10)]
    assert [holder.get("/search").status_code for holder in holders] == [200] * 10

    ok(admin.delete(f"/admin/keys/{key['id']}"))

    for holder in holders:
        with closing(holder):
            refused(holder.get("/search"), 401, "invalid_token")
    assert token not in keyed_server.log()


def test_a_token_expires_by_itself_or_with_its_key(admin, shop):
    brief = make_key(admin, expires_at=(datetime.now(UTC) + timedelta(seconds=2)).isoformat())
    with_key = ok(ask_token(admin, brief["key"]))
    both = with_key["token"], make_token(admin, make_key(admin), expires_in=2)
    assert with_key["expires_at"] == brief["expires_at"]
    assert [seen(shop, token)["total"] for token in both] == [41, 41]

    eventually(lambda: all(shop.get("/search", headers=bearer(token)).status_code == 401 for token in both))
    refused(shop.get("/search", headers=bearer(both[1])), 401, "expired_token")


def test_an_altered_token_is_refused_and_so_is_one_signed_with_what_the_database_holds(keyed_server, admin, shop):
    key, other = make_key(admin), make_key(admin)
    token = make_token(admin, key, filter="team = a")
    head, _, signature = token.split(".")
    with closing(sqlite3.connect(keyed_server.data_dir / "clsi.db")) as database:
        stored = database.execute("SELECT digest, public_key FROM keys WHERE id = ?", [key["id"]]).fetchone()
    assert stored[0] == hashlib.sha256(key["key"].encode()).hexdigest()
    claims, headers = {"exp": int(time.time()) + 60}, {"kid": key["id"]}

    def part(text):
        return base64.urlsafe_b64encode(text.encode()).decode().rstrip("=")

    bad = [f"{head}.{part(json.dumps(claims))}.{signature}", jwt.encode(claims, None, "none", headers), "a.b.c", ".."]
    bad += [jwt.encode(claims, jwt.Key.from_secret(bytes.fromhex(each)), headers=headers) for each in stored]
    bad += [jwt.encode(claims, signer(each), headers=headers) for each in (*stored, other["key"])]
    bad += [f"{part(text)}.e30.{signature}" for text in ('{"kid": 7}', '{"kid": "\\u0000"}', "[]", "[" * 5000)]

    assert seen(shop, token)["total"] == 20
    for each in bad:
        refused(shop.get("/search", headers=bearer(each)), 401, "invalid_token")
