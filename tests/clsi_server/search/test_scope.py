"""What decides a search's matches and its first hit: the documents in its filter, and ids."""

import pytest

from tests.calls import add, found, reindex, search

OTHERS = [{"id": f"big{n}", "tenant": "big", "text": f"invoice for chairs and a printer {n}"} for n in range(12)]
SMALL = [{"id": "own", "tenant": "small", "text": "repair of office chairs by a painter"}]


def test_other_tenants_documents_do_not_decide_what_matches(client):
    add(client, OTHERS + SMALL)

    assert found(client, "chairs invoice", filter="tenant = small") == ["own"]


@pytest.mark.parametrize(
    ("q", "corrections"), [("invoise", None), ("pxinter", {"pxinter": "painter"}), ("printer", {"printer": "painter"})]
)
def test_corrections_come_from_the_documents_in_the_filter(client, q, corrections):
    add(client, OTHERS + SMALL)

    assert search(client, q, filter="tenant = small").get("corrections") == corrections


BOOKS = [
    {"id": 1984, "title": "A cookbook", "text": "soups and stews"},
    {"id": 2001, "title": "Gardens", "text": "roses and lilies"},
    {"id": 7, "title": "1984", "text": "a novel"},
    {"id": 8, "title": "1984, with notes", "text": "the novel and essays on it"},
    {"id": 9, "title": "Pop music", "text": "the records of the years from 1984 to 2001, one by one"},
]


@pytest.mark.parametrize("mode", ["keyword", "hybrid"])
def test_a_numeric_id_comes_after_the_titles_that_hold_it_and_before_other_mentions(client, mode):
    add(client, BOOKS)
    assert found(client, "1984", mode=mode) == ["7", "8", "1984", "9"]
    reindex(client)

    assert found(client, "1984", mode=mode)[:3] == ["7", "8", "1984"]
    assert found(client, "1984", mode=mode, limit=1, offset=2) == ["1984"]
    assert found(client, "1984", mode=mode, filter="id > 8")[0] == "1984"
    assert found(client, "2001", mode=mode)[0] == "2001"
