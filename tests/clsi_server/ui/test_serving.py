"""What the service does for the console. These need no browser."""

import pytest

from tests.calls import add, ok, refused


def test_the_page_comes_with_a_strict_policy_and_is_checked_for_changes(root):
    page = root.get("/?view=search&anything=1")

    policy = page.headers["Content-Security-Policy"].split("; ")
    assert {"default-src 'none'", "script-src 'self'", "trusted-types 'none'"} <= set(policy)
    assert page.headers["Cache-Control"] == "no-cache"
    assert root.get("/", headers={"If-None-Match": page.headers["ETag"]}).status_code == 304


@pytest.mark.parametrize("file", ["absent.js", "lib", "", "..%2Fconfig.py", "main.js%00", "x" * 300])
def test_only_the_consoles_files_are_served(root, file):
    refused(root.get(f"/console/{file}"), 404, "route_not_found")


def test_fields_describes_the_live_documents(client):
    assert ok(client.get("/fields")) == {"fields": [], "examined": 0, "sampled": False, "title": None}
    add(client, [{"id": 1, "tags": ["a", "bcd"], "by": {"age": 30}}, {"id": 2, "tags": ["a"], "by": None}])
    add(client, [{"id": 3, "gone": True}])
    ok(client.delete("/documents/3"))

    assert ok(client.get("/fields"))["fields"] == [
        {"name": "id", "type": "number", "documents": 2, "values": 2, "distinct": 2, "length": 1},
        {"name": "tags", "type": "text", "documents": 2, "values": 3, "distinct": 2, "length": 1.7},
        {"name": "by.age", "type": "number", "documents": 1, "values": 1, "distinct": 1, "length": 2},
    ]


@pytest.mark.parametrize(("count", "length", "examined"), [(1001, 1, 1000), (5, 1_500_000, 3)])
def test_fields_reads_a_bounded_sample(client, count, length, examined):
    add(client, [{"id": n, "text": " " * length} for n in range(count)])

    answer = ok(client.get("/fields"))

    assert (answer["examined"], answer["sampled"]) == (examined, True)
