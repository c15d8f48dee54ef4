import re

from prometheus_client.parser import text_string_to_metric_families

from tests.calls import add, add_texts, found, refused
from tests.servers import eventually


def sample(root, name, **labels):
    families = text_string_to_metric_families(root.get("/metrics").text)
    return sum(
        each.value for family in families for each in family.samples if (each.name, each.labels) == (name, labels)
    )


def test_metrics_count_the_requests_of_all_processes(server, root):
    def counts():
        route = "GET /search"
        return [
            sample(root, "clsi_requests_total", route=route, status="200"),
            sample(root, "clsi_requests_total", route=route, status="400"),
            sample(root, "clsi_request_seconds_count", route=route),
            sample(root, "clsi_request_seconds_bucket", route=route, le="60"),
        ]

    before = counts()
    for _ in range(12):
        with server.client() as connection:
            connection.get("/search?q=a")
    root.get("/search?nonsense=1")

    eventually(lambda: counts() == [count + more for count, more in zip(before, [12, 1, 13, 13], strict=True)])


def logged(server, response):
    return [event for event in server.events() if event.get("request_id") == response.headers["X-Request-Id"]]


def test_writes_and_refusals_are_logged_under_their_ids_but_searches_are_not(server, client, collection):
    searched = client.get("/search")
    written = client.post("/documents", json={"id": 1})
    turned_down = client.get("/search?limit=x", headers={"X-Request-Id": f"mine-{collection}"})

    (refusal,) = eventually(lambda: logged(server, turned_down))
    (write,) = logged(server, written)

    assert (write["route"], write["collection"], write["status"]) == ("POST /documents", collection, 200)
    assert (refusal["request_id"], refusal["code"]) == (f"mine-{collection}", "invalid_parameter")
    assert logged(server, searched) == []


def test_a_request_id_that_is_not_a_plain_token_is_replaced(root):
    assert re.fullmatch(r"[\w-]+", root.get("/health", headers={"X-Request-Id": 'a" b'}).headers["X-Request-Id"])


def test_the_log_holds_no_ids_queries_or_document_text(server, client):
    add_texts(client, confidential="confidential")
    add(client, {"id": 1})
    found(client, "confidential")
    refused(client.get("/search", params={"filter": "confidential ="}), 400)
    refused(client.post("/documents", json={"id": ["confidential"]}), 400)
    refused(client.get("/confidential"), 404)
    last = client.delete("/documents/confidential")

    eventually(lambda: logged(server, last))
    assert "confidential" not in server.log()


def test_the_docs_page_loads_everything_from_the_service(root):
    page = root.get("/docs").text
    addresses = re.findall(r"""(?:src=|href=|url: )["']([^"']+)""", page)

    assert "//" not in "".join(addresses)
    assert [root.get(address).status_code for address in addresses] == [200] * 4
    refused(root.get("/docs/..%2Fcore.py"), 404)
