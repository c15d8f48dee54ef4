import gzip
import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from tests.calls import JSON, NDJSON, add, add_texts, exported, found, ok, refused, reindex, search
from tests.indexes import topical_documents
from tests.shared_data import shared


def test_a_write_answers_with_its_ids_and_revision(each_client):
    first = add(each_client, [{"id": 7, "v": 1}, {"id": "b"}, {"id": "7", "v": 2}])
    second = add(each_client, {"title": "no id"})

    assert first == {"count": 2, "ids": ["7", "b"], "id_field": "id", "revision": first["revision"]}
    assert (second["id_field"], second["revision"]) == (None, first["revision"] + 1)
    assert ok(each_client.get("/documents/7")) == {"id": "7", "v": 2}


def test_a_write_is_found_at_once_by_every_process(each_server, each_client, collection):
    # The kernel spreads connections over the processes: ten all but surely reach both.
    readers = [each_server.client(collection) for _ in range(10)]
    for word in ["aardvark", "bassoon", "cinnamon"]:
        add_texts(each_client, only=word)
        assert [found(reader, word) for reader in readers] == [["only"]] * 10
    ok(each_client.delete("/documents/only"))

    assert [found(reader) for reader in readers] == [[]] * 10
    for reader in readers:
        reader.close()


def test_a_replaced_document_appears_once_and_loses_its_old_words(each_client):
    add_texts(each_client, a="walrus tusks", b="narwhal tusks")
    reindex(each_client)
    add_texts(each_client, a="elephant tusks")

    assert found(each_client, "walrus") == []
    assert sorted(found(each_client, "tusks")) == ["a", "b"]


def test_a_deleted_document_and_its_own_word_are_gone(each_client):
    add_texts(each_client, a="rare common", b="common", c="common other")
    reindex(each_client)

    assert ok(each_client.delete("/documents/a"))["count"] == 1
    for _ in range(2):
        assert sorted(found(each_client, "rare common")) == ["b", "c"]
        assert found(each_client, "rare") == []
        refused(each_client.get("/documents/a"), 404)
        refused(each_client.delete("/documents/a"), 404)
        reindex(each_client)


def test_writes_during_a_rebuild_are_in_force_after_it(each_server, each_client):
    ok(each_client.patch("/settings", json={"auto_reindex": False}))
    add(each_client, [{"id": name, **fields} for name, fields in topical_documents(5000).items()])
    job, rounds = ok(each_client.post("/admin/reindex"), 202), 0
    with each_server.client() as root:
        while job["status"] in ("queued", "running"):
            add_texts(each_client, **{f"new{rounds}": "t1w0 t1w1 added", f"d{2 * rounds}": "t1w0 t1w1 replaced"})
            ok(each_client.delete(f"/documents/d{2 * rounds + 1}"))
            job, rounds = ok(root.get(f"/admin/jobs/{job['id']}")), rounds + 1

    assert job["status"] == "succeeded"
    assert ok(each_client.get("/stats"))["documents"] == 5000
    for word in ("added", "replaced"):
        answer = search(each_client, f"{word} t1w0", match="all")
        assert answer["total"] == rounds
        assert all(hit["cosine"] > 0.5 for hit in answer["hits"])


def test_talks_sent_again_are_replaced_and_not_doubled(client):
    lines = shared("structured/talks.ndjson").read_bytes().splitlines()
    first = ok(client.post("/documents", content=b"\n".join(lines), headers=NDJSON))
    lines[5] = json.dumps(json.loads(lines[5]) | {"viewed_count": 1}).encode()
    ok(client.post("/documents", content=b"\n".join(lines), headers=NDJSON))

    assert search(client)["total"] == first["count"]
    assert ok(client.get(f"/documents/{first['ids'][5]}"))["viewed_count"] == 1


def test_awkward_ids_can_be_stored_fetched_and_deleted(each_client):
    for each in [0, "a/b c?.txt", "%2F", "é", 9007199254740993, "delete", "search", "/a//b/"]:
        path = f"/documents/{quote(str(each), safe='')}"
        assert add(each_client, {"id": each})["ids"] == [str(each)]
        assert ok(each_client.get(path)) == {"id": each}
        assert ok(each_client.delete(path))["count"] == 1
    assert found(each_client) == []


@pytest.mark.parametrize("bad", ["null", '""', "1.5", "true", "[]"])
def test_a_bad_id_names_its_line_and_nothing_is_stored(client, bad):
    lines = [f'{{"id": {bad if line == 900 else line}}}' for line in range(1, 1001)]

    message = refused(client.post("/documents", content="\n".join(lines), headers=NDJSON), 400)

    assert "line 900" in message.lower()
    assert found(client) == []


def test_values_come_back_as_they_were_sent(each_client):
    body = '{"z":123456789012345678901234567890,"price":1.10,"id":"a","nul":"a\\u0000b"}'
    ok(each_client.post("/documents", content=body, headers=JSON))
    reindex(each_client)

    assert each_client.get("/documents/a").text == body
    assert body in each_client.get("/search").text
    assert each_client.get("/export").text == body + "\n"


@pytest.mark.parametrize(
    ("value", "cause"),
    [('"\\ud800"', "surrogate"), ("NaN", "NaN"), ("[" * 10_000 + "]" * 10_000, "nest")],
    ids=["surrogate", "nan", "nesting"],
)
def test_values_that_cannot_be_stored_are_refused_by_name(client, value, cause):
    assert cause in refused(client.post("/documents", content=f'{{"id": 1, "v": {value}}}', headers=JSON), 400)


def test_ndjson_may_have_a_bom_crlf_blank_lines_and_line_separators(client):
    body = '\ufeff{"id": 1, "text": "one\u2028two"}\r\n\r\n{"id": 2}\r\n'.encode()

    assert ok(client.post("/documents", content=body, headers=NDJSON))["ids"] == ["1", "2"]
    assert ok(client.get("/documents/1"))["text"] == "one\u2028two"


def test_a_gzipped_table_is_read_with_the_callers_options(client):
    table = gzip.compress(b"sku,zip,day\nA1,123,03/04/2025\n")
    options = {"id_field": "sku", "types": "zip:string", "date_order": "dmy"}
    headers = {"Content-Type": "text/csv", "Content-Encoding": "gzip"}

    ok(client.post("/documents", content=iter([table[:9], table[9:]]), params=options, headers=headers))

    assert ok(client.get("/documents/A1")) == {"sku": "A1", "zip": "123", "day": "2025-04-03"}


def test_50_000_documents_are_added_and_deleted_in_one_request_each(each_client):
    ids = list(range(50_000))

    assert add(each_client, [{"id": each} for each in ids])["count"] == 50_000
    assert ok(each_client.post("/documents/delete", json={"ids": [*ids, "absent"]}))["count"] == 50_000
    assert found(each_client) == []


def test_16_writers_at_once_all_succeed_and_no_patch_is_lost(each_server, each_client, collection):
    add(each_client, {"id": "shared"})

    def write(writer):
        with each_server.client(collection) as own:
            ok(own.patch("/documents", json={"id": "shared", f"field{writer}": writer}))
            return [add(own, {"id": f"{writer}-{turn}"})["revision"] for turn in range(3)]

    with ThreadPoolExecutor(16) as writers:
        revisions = [revision for each in writers.map(write, range(16)) for revision in each]

    assert len(set(revisions)) == 48
    assert search(each_client)["total"] == 49
    assert ok(each_client.get("/documents/shared")) == {"id": "shared"} | {f"field{n}": n for n in range(16)}


def test_a_patch_merges_top_level_fields_and_needs_an_id(client):
    add(client, {"id": 1, "title": "walrus", "size": {"w": 1, "h": 2}})
    ok(client.patch("/documents", json=[{"id": 1, "size": {"w": 3}, "note": "tusks"}]))

    assert ok(client.get("/documents/1")) == {"id": 1, "title": "walrus", "size": {"w": 3}, "note": "tusks"}
    assert found(client, "walrus tusks", match="all") == ["1"]
    refused(client.patch("/documents", json={"note": "whose?"}), 400)


def test_documents_are_deleted_by_filter_but_never_by_an_empty_one(each_client):
    add(each_client, [{"id": year, "year": year} for year in range(2000, 2005)])

    for careless in [{}, {"filter": ""}, {"filter": []}, {"filter": [[]]}, {"ids": [2000], "filter": "year > 0"}]:
        refused(each_client.post("/documents/delete", json=careless), 400)
    assert ok(each_client.post("/documents/delete", json={"filter": "year < 2003"}))["count"] == 3
    assert found(each_client) == ["2003", "2004"]


def test_pages_list_every_document_once_in_id_order(client):
    add(client, [{"id": f"{number:02}"} for number in range(0, 25, 2)])
    reindex(client)
    add(client, [{"id": f"{number:02}"} for number in range(1, 25, 2)])

    pages = [ok(client.get("/documents", params={"limit": 10}))]
    while after := pages[-1]["next"]:
        pages.append(ok(client.get("/documents", params={"limit": 10, "after": after})))

    assert len(pages) == 3
    assert [document["id"] for page in pages for document in page["documents"]] == [f"{n:02}" for n in range(25)]


def test_an_export_loads_into_another_collection_under_the_same_ids(server, client, collection):
    add(client, [{"id": 1, "year": 1999}, {"text": "twin"}, {"text": "twin"}])
    add(client, {"sku": "A1", "year": 2001}, id_field="sku")

    with server.client(f"{collection}-copy") as copy:
        ok(copy.post("/documents", content=client.get("/export").content, headers=NDJSON))
        assert found(copy) == found(client)
        assert exported(copy) == exported(client)
    assert len(exported(client)) == 4
    assert exported(client, filter="year < 2000") == [{"id": 1, "year": 1999}]
    refused(client.get("/export", params={"filter": "year <"}), 400, "invalid_filter")
