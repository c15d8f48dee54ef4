import http.client
import json
import socket
import time

import pytest

from tests.calls import JSON, add, add_texts, ok, refused
from tests.operations import operations


def raw(server, request):
    """The status and JSON body that answer some bytes."""
    with socket.create_connection(("127.0.0.1", server.port)) as connection, connection.makefile("rb") as stream:
        connection.sendall(request)
        head, _, body = stream.read().partition(b"\r\n\r\n")
    return int(head.split()[1]), json.loads(body)


def test_an_unknown_path_or_method_points_to_the_right_one(root):
    wrong_method = root.put("/documents", json={})

    assert "'/search'" in refused(root.get("/serach"), 404, "route_not_found")
    assert "POST" in refused(wrong_method, 405, "method_not_allowed")
    assert wrong_method.headers["Allow"] == "GET, PATCH, POST"


def test_every_route_refuses_an_unknown_parameter(root):
    for method, path, _ in operations(root):
        refused(root.request(method, path, params={"nonsense": 1}), 400, "unknown_parameter")


@pytest.mark.parametrize(
    ("query", "code", "said"),
    [
        ("limt=3", "unknown_parameter", "Did you mean 'limit'?"),
        ("query=x", "unknown_parameter", "Did you mean 'q'?"),
        ("zzz=x", "unknown_parameter", "Choose from 'boost',"),
        ("limit=ten", "invalid_parameter", "'limit' cannot hold 'ten'"),
        ("limit=1001", "invalid_parameter", "1000"),
        ("limit=1000&offset=9001", "invalid_parameter", "offset + limit"),
        ("mode=fuzzy", "invalid_parameter", "'keyword'"),
        ("min_score=nan", "invalid_parameter", "'min_score'"),
        ("filter=a%3D1&filter=b%3D2", "invalid_parameter", "twice"),
        ("q=caf%E9", "invalid_parameter", "UTF-8"),
        ("filter=year+%3E", "invalid_filter", "position"),
    ],
)
def test_a_bad_query_string_is_explained(client, query, code, said):
    assert said in refused(client.get(f"/search?{query}"), 400, code)


@pytest.mark.parametrize(
    ("body", "code", "said"),
    [
        ('{"hitsPerPage": 3}', "unknown_parameter", "'limit', 'match'"),
        ('{\n"q": }', "invalid_json", "line 2"),
        ("", "invalid_json", "line 1"),
        ("[]", "invalid_parameter", "object"),
        ('{"q": "\\ud800"}', "invalid_json", "line 1"),
        ('{"min_score": NaN}', "invalid_parameter", "'min_score'"),
        ('{"sort": "year:asc"}', "invalid_parameter", "array"),
        pytest.param('{"filter": ' + "[" * 10_000, "invalid_json", "recursion", id="nesting"),
    ],
)
def test_a_bad_json_body_is_explained(client, body, code, said):
    assert said in refused(client.post("/search", content=body, headers=JSON), 400, code)


@pytest.mark.parametrize("path", ["/documents", "/search", "/documents/delete"])
def test_a_form_post_is_told_the_header_to_add(client, path):
    response = client.post(path, content="{}", headers={"Content-Type": "application/x-www-form-urlencoded"})

    assert "Content-Type: application/json" in refused(response, 415)


def test_what_the_http_parser_refuses_has_the_same_shape(server):
    status, answer = raw(server, b"GET /search?q=two words HTTP/1.1\r\n\r\n")

    assert (status, answer["error"]["code"]) == (400, "invalid_http")


def test_a_url_may_hold_utf_8_as_curl_sends_it(server, client, collection):
    add(client, [{"id": 1, "text": "東京 voilà"}, {"id": 2, "text": "other"}])
    request = f"GET /collections/{collection}/search?q=東京+voil%C3%A0&match=all HTTP/1.0\r\n\r\n"

    assert [hit["id"] for hit in raw(server, request.encode())[1]["hits"]] == ["1"]


def test_an_offer_to_upgrade_to_http_2_does_not_lose_the_body(client):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMAAABkAAQCAAAAAAIAAAAA"}

    for each in (1, 2):
        assert ok(client.post("/documents", json={"id": each}, headers=offer))["ids"] == [str(each)]


def test_a_body_that_nothing_would_read_is_refused(client):
    refused(client.request("GET", "/search", json={"q": "walrus"}), 400, "unexpected_body")
    refused(client.post("/admin/reindex", json={"wait": True}), 400, "unexpected_body")
    ok(client.post("/admin/reindex", json={}), 202)


def test_a_misspelt_name_is_reported_rather_than_the_missing_one(client):
    assert "Did you mean 'with'?" in refused(client.post("/swap", json={"wiht": "other"}), 400, "unknown_parameter")


def test_a_url_too_long_for_the_parser_points_to_post(server):
    status, answer = raw(server, b"GET /search?q=" + b"a" * 70_000 + b" HTTP/1.1\r\n\r\n")

    assert (status, answer["error"]["code"]) == (413, "url_too_long")


def test_endless_headers_are_cut_off(server):
    status, answer = raw(server, b"GET /search HTTP/1.1\r\nPadding: ".ljust(2**20 + 1, b"a"))

    assert (status, answer["error"]["code"]) == (413, "head_too_large")


def search_requests(collection):
    """Quick, slow and refused searches with and without bodies, each with its status and total."""
    start = f"/collections/{collection}/search"
    post = f"POST {start} HTTP/1.1\r\nContent-Type: application/json\r\n"
    small, large = '{"q": "pear"}', '{"q": "pear"' + " " * 20_000 + "}"
    return [
        (f"GET {start}?q=apple HTTP/1.1\r\n\r\n", 200, 2),
        (f"{post}Content-Length: {len(small)}\r\n\r\n{small}", 200, 1),
        (f"GET {start}?filter=text+CONTAINS+red HTTP/1.1\r\n\r\n", 200, 1),
        (f"GET {start}?limit=x HTTP/1.1\r\n\r\n", 400, None),
        (f"{post}Content-Length: {len(large)}\r\n\r\n{large}", 200, 1),
        (f"{post}Transfer-Encoding: chunked\r\n\r\n1\r\n{{\r\n1\r\n}}\r\n0\r\n\r\n", 200, 3),
        (f"GET {start} HTTP/1.1\r\n\r\n", 200, 3),
    ]


def read_answer(stream):
    status = int(stream.readline().split()[1])
    headers = http.client.parse_headers(stream)
    assert sorted(headers) == ["content-length", "content-type", "date", "x-request-id"]
    return status, json.loads(stream.read(int(headers["content-length"]))).get("total")


@pytest.mark.parametrize("sending", ["in turn", "in pieces", "pipelined"])
def test_searches_on_one_connection_are_answered_in_order_however_they_come(server, client, collection, sending):
    ok(client.patch("/settings", json={"mode": "keyword"}))
    add_texts(client, a="red apple", b="green apple", c="pear")
    requests, answers = search_requests(collection) * 2, []
    with socket.create_connection(("127.0.0.1", server.port), 30) as connection, connection.makefile("rb") as stream:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if sending == "pipelined":
            connection.sendall("".join(text for text, _, _ in requests).encode())
        for text, _, _ in requests:
            for piece in {"in turn": [text], "in pieces": [text[:9], text[9:-5], text[-5:]]}.get(sending, []):
                connection.sendall(piece.encode())
                time.sleep(0.002)
            answers.append(read_answer(stream))

    assert answers == [(status, total) for _, status, total in requests]


def test_head_has_no_body_and_leaves_the_connection_usable(client):
    add(client, {"id": 1})

    head = client.head("/search")

    assert (head.status_code, head.content) == (200, b"")
    assert ok(client.get("/search"))["total"] == 1
