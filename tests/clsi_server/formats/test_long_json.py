"""Bodies that are longer than the blocks in which they are read."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clsi_server.errors import InvalidInput, TooLarge
from clsi_server.formats.json_text import BLOCK_BYTES, cut_json
from clsi_server.limits import Limits
from tests.uploads import read_whole

TEXT = st.text('\\"{}[],é\n', max_size=6)
VALUE = st.recursive(
    TEXT | st.integers(0, 9), lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=6
)
DOCUMENTS = st.lists(st.dictionaries(TEXT, VALUE, max_size=3), min_size=1, max_size=6)


def read(body, limits=None, **options):
    return read_whole(body.encode(), "application/json", None, limits, **options)


def blocks(text, size):
    data = text.encode()
    return [data[start : start + size] for start in range(0, len(data), size)]


@settings(derandomize=True, deadline=None, max_examples=100)
@given(DOCUMENTS, st.integers(1, 12))
def test_json_is_cut_only_between_documents_wherever_blocks_end(documents, size):
    arrays = list(cut_json(blocks(json.dumps(documents, ensure_ascii=False), size), b"[", b"]", 10**6))
    lines = list(cut_json(blocks("\n".join(map(json.dumps, documents)), size), b"", b"", 10**6))

    assert [document for array in arrays for document in json.loads(array)] == documents
    assert [json.loads(line) for text in lines for line in text.splitlines() if line] == documents
    assert size > 1 or len(arrays) == len(lines) == len(documents)


@pytest.mark.parametrize("body", ['[{"id":1},%s]', '[%s,%s{"id":1}]', '[{"id":1},%s,%s{"id":2}]', "[{}]%s[{}]"])
def test_a_stray_comma_or_array_is_refused_at_the_end_of_a_block(body):
    with pytest.raises(InvalidInput, match="Invalid JSON at line 1"):
        read(body.replace("%s", " " * BLOCK_BYTES))


def test_a_refusal_far_into_an_array_names_the_item():
    documents = [{"id": number, "text": "x" * 100} for number in range(12_000)]
    with pytest.raises(InvalidInput, match="item 12001"):
        read(json.dumps([*documents, {"id": None}]))


def test_a_document_longer_than_a_block_is_read_up_to_the_limit():
    body = json.dumps([{"id": 1}, {"id": 2, "text": "x" * 5 * BLOCK_BYTES}, {"id": 3}])
    assert read(body).values == json.loads(body)
    with pytest.raises(TooLarge, match="item 2"):
        read(body, Limits(document_bytes=BLOCK_BYTES))


@pytest.mark.parametrize("patch", [False, True])
def test_ids_that_repeat_far_apart_give_one_document_each(patch):
    documents = [{"id": number % 7001, f"f{number % 5}": "x" * 100} for number in range(15_000)] + [{"id": "once"}]
    expected = {}
    for document in documents:
        expected[document["id"]] = (expected.get(document["id"], {}) if patch else {}) | document

    upload = read(json.dumps(documents), patch=patch)

    assert (upload.count, upload.ids, upload.values) == (7002, list(map(str, expected)), list(expected.values()))


def test_many_patches_of_one_document_all_apply():
    upload = read("".join(f'{{"id":1,"f{number}":0}}' for number in range(50_000)), patch=True)
    assert len(upload.values[0]) == 50_001
