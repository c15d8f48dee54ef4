"""Quotes and minus signs, and when they are only text."""

import pytest

from tests.calls import add, found, search

DOCUMENTS = [
    {"id": "flag", "kind": "shell", "text": "Run rm -rf to remove a folder"},
    {"id": "plain", "kind": "prose", "text": "The rm command removes one file"},
    {"id": "radio", "kind": "prose", "text": "An rf meter, model rm"},
    {"id": "apart", "kind": "prose", "text": "A folder is hard to remove"},
]


@pytest.fixture
def filled(client):
    add(client, DOCUMENTS)
    return client


@pytest.mark.parametrize(
    ("q", "as_operators", "as_text"),
    [
        ('"remove a folder"', {"flag"}, {"flag", "apart"}),
        ("rm -meter", {"flag", "plain"}, {"radio"}),
        ('folder -"to remove a"', {"apart"}, {"flag", "apart"}),
        ("-folder", {"plain", "radio"}, {"flag", "apart"}),
        ('"removes"', {"plain"}, {"flag", "plain", "apart"}),
        ('"foldr"', set(), {"flag", "apart"}),
    ],
)
def test_operators_can_be_turned_off(filled, q, as_operators, as_text):
    assert set(found(filled, q, match="all")) == as_operators
    assert set(found(filled, q, match="all", operators=False)) == as_text


def test_a_minus_that_a_document_spells_is_text_and_the_warning_says_how_to_exclude(filled):
    answer = search(filled, "rm -rf")

    assert answer["hits"][0]["id"] == "flag"
    assert answer["warnings"] == [
        """-rf was read as text, because a document has it with 'rm'. To exclude it, write -"rf"."""
    ]
    assert found(filled, 'rm -"rf"') == ["plain"]


@pytest.mark.parametrize(
    ("q", "options", "expected"),
    [
        ("rm -rf", {"filter": "kind = prose"}, {"plain"}),
        ("folder -rf", {}, {"apart"}),
        ('rm -"rf"', {}, {"plain"}),
        ("rm -rf", {"operators": False}, {"flag", "radio"}),
    ],
)
def test_there_is_no_warning_where_the_minus_is_read_as_asked(filled, q, options, expected):
    answer = search(filled, q, **options)

    assert ({hit["id"] for hit in answer["hits"]}, answer.get("warnings")) == (expected, None)
