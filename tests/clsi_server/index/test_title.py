"""Which field is a collection's title, and that every route which names documents follows the one choice."""

import pytest

from tests.calls import add, ok, reindex
from tests.indexes import snapshot_of

BODY = "a lamp for a desk or a bedside table, in a shade that suits any room of the house, and a long flex"


@pytest.mark.parametrize(
    ("document", "settings", "title"),
    [
        ({"name": "Lamp #", "title": "The lamp #", "text": BODY}, {}, "title"),
        ({"maker": {"name": "Maker #"}, "productName": "Lamp #", "text": BODY}, {}, "productName"),
        ({"name": "the same in all", "word": "lamp#", "text": BODY}, {}, "word"),
        ({"url": "https://example.org/#", "tags": ["a#", "b#"], "text": BODY + " #"}, {}, None),
        ({"title": "Lamp #", "text": BODY}, {"searchable": {"text": 3}}, "title"),
        ({"a": "Red #", "b": "Lamp #", "text": BODY}, {"searchable": {"a": 1, "b": 2, "text": 3}}, "b"),
    ],
)
def test_a_rebuild_chooses_a_short_text_that_tells_documents_apart(document, settings, title):
    def numbered(value, n):
        if isinstance(value, dict):
            return {name: numbered(each, n) for name, each in value.items()}
        return [numbered(each, n) for each in value] if isinstance(value, list) else value.replace("#", str(n))

    assert snapshot_of({f"d{n}": numbered(document, n) for n in range(5)}, **settings).title == title


def test_the_title_goes_by_name_until_the_first_rebuild_and_is_the_same_on_every_route(client):
    ok(client.patch("/settings", json={"auto_reindex": False}))
    add(client, [{"id": n, "text": f"{BODY} {n}", "shopName": "Ours", "model": f"Lamp {n}"} for n in range(8)])
    assert ok(client.get("/stats"))["title"] == ok(client.get("/fields"))["title"] == "shopName"

    reindex(client)

    assert ok(client.get("/stats"))["title"] == ok(client.get("/fields"))["title"] == "model"
    leaves = ok(client.get("/dendrogram"))["leaves"]
    assert {leaf["label"] for leaf in leaves} == {f"Lamp {n}" for n in range(8)}
