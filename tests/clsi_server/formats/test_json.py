import gzip
import json
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clsi_server.errors import InvalidInput, ServiceError, TooLarge, UnsupportedMedia
from clsi_server.formats.ids import with_id
from clsi_server.formats.records import merge_fields
from clsi_server.limits import Limits
from tests.uploads import read_whole


def read(body, content_type="application/json", encoding=None, limits=None, **options):
    return read_whole(body, content_type, encoding, limits, **options)


def refusal(body, kind=InvalidInput, **options):
    with pytest.raises(kind) as caught:
        read(body, **options)
    return caught.value.message


def on_line_900(line):
    return "".join(f'{{"id":{n}}}\n' for n in range(899)) + line + '\n{"id":"last"}\n'


def test_values_stay_as_they_were_written():
    body = '{"z":123456789012345678901234567890,"a":1.10,"id":"x","nul":"\\u0000"}'
    assert read(body).bodies == [body.encode()]


def test_an_indented_document_becomes_one_line_with_its_strings_whole():
    documents = [{"id": 1, "text": " two  spaces\n ", "nested": {"list": [1, 2]}}, {"id": 2}]
    upload = read(json.dumps(documents, indent=2).replace("\n", "\r\n"))
    assert [json.loads(body) for body in upload.bodies] == upload.values == documents
    assert not any(b"\n" in body or b"\r" in body for body in upload.bodies)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\n\n  \n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_ndjson_is_read_however_it_was_saved(end, encoding):
    text = f'{{"id":1,"text":"a\u2028é"}}{end}{{"id":2}}{end}'
    assert read(text.encode(encoding), "application/x-ndjson").values == [{"id": 1, "text": "a\u2028é"}, {"id": 2}]


def test_a_declared_charset_is_followed():
    assert read('{"a":"é"}'.encode("latin-1"), 'Application/JSON; charset="ISO-8859-1"').values == [{"a": "é"}]


@pytest.mark.parametrize("charset", ["klingon", "zlib", "undefined"])
def test_an_unknown_charset_is_refused(charset):
    assert charset in refusal("{}", UnsupportedMedia, content_type=f"application/json; charset={charset}")


@pytest.mark.parametrize(
    ("document", "options", "expected", "id_field"),
    [
        ({"_id": "a", "id": "b", "sku": "c"}, {"id_field": "sku"}, "a", "_id"),
        ({"id": "b", "sku": "c"}, {"id_field": "sku"}, "c", "sku"),
        ({"objectID": "o", "ID": 0}, {}, "0", "ID"),
        ({"OBJECTID": 9007199254740993}, {}, "9007199254740993", "OBJECTID"),
        ({"_id": {"$oid": "5f1"}}, {}, "5f1", "_id"),
        ({"shop": {"code": 3}}, {"id_field": "shop.code"}, "3", "shop.code"),
        ({"a": "x:y", "b": 1}, {"id_field": "a,b"}, "x%3Ay:1", ["a", "b"]),
        ({"a": "x", "b": "y:1"}, {"id_field": ["a", "b"]}, "x:y%3A1", ["a", "b"]),
    ],
)
def test_the_id_comes_from_the_first_field_that_applies(document, options, expected, id_field):
    upload = read(json.dumps(document), **options)
    assert (upload.ids, upload.id_field) == ([expected], id_field)


def test_the_last_of_an_id_wins():
    upload = read('[{"id":7,"n":1},{"id":8},{"id":"7","n":2}]')
    assert (upload.ids, upload.values) == (["7", "8"], [{"id": "7", "n": 2}, {"id": 8}])


def test_generated_ids_keep_equal_documents_apart_and_ignore_layout():
    upload = read('[{"a":"é","b":2},{"c":3},{"a":"é","b":2}]')
    again = read('{"b": 2, "a": "\\u00e9"}\n{"c":3}\n{"a":"é","b":2}')
    assert len(set(upload.ids)) == 3
    assert (again.ids, again.id_field) == (upload.ids, None)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        *((f'{{"id":{value}}}', f"is {value}") for value in ["null", '""', "1.5", "true", "[]"]),
        ('{"id":"a\\u0000"}', "control character"),
        (f'{{"id":"{"é" * 257}"}}', "512 bytes"),
        ('{"a":"\\ud800"}', "surrogate"),
        ('{"a":"\\udc00 and more"}', "surrogate"),
        ('{"a":NaN}', "NaN"),
        ('{"a":-Infinity}', "Infinity"),
        ('{"a":1e999}', "too large"),
        ('{"a":' + "9" * 5000 + "}", "too large"),
        ('{"a":' + "[" * 64 + "]" * 64 + "}", "nesting"),
        ('{"a":' + "[" * 10_000 + "]" * 10_000 + "}", "nesting"),
        ('{"a":1,}', "trailing comma" if sys.version_info >= (3, 13) else "property name"),
        ('{"a":"open}', "control character"),
        ('{"a":1', "delimiter"),
        ("17", "object"),
    ],
    ids=lambda value: value[:20],
)
def test_a_refusal_names_the_line_and_the_cause(line, cause):
    message = refusal(on_line_900(line))
    assert "line 900" in message
    assert cause in message


def test_bytes_that_are_not_utf8_are_refused_with_their_line():
    assert "line 900" in refusal(on_line_900('{"a":"é"}').encode("latin-1")).lower()


@pytest.mark.parametrize(
    ("body", "place"),
    [
        ('[{"id":1},\n{"id":2}, {"id":null}]', "line 2 (item 3)"),
        ('[{"id":1},\n[]]', "line 2 (item 2)"),
        ('[{"id":1}\n{"id":2}]', "follow item 1"),
        ('[{"id":1}', "follow item 1"),
        ('[{"id":1}]\n[]', "line 2"),
    ],
)
def test_a_refusal_in_an_array_names_the_item(body, place):
    assert place in refusal(body)


def test_a_fault_is_placed_past_the_first_megabyte():
    assert "line 3001 " in refusal(f'{{"text":"{"é" * 700}"}}\n' * 3000 + '{"a":NaN}')


def test_a_mistyped_id_field_is_refused_rather_than_ignored():
    assert "Did you mean 'sku'" in refusal('{"sku":1}', id_field="skuu")


def test_nesting_at_the_limit_and_many_brackets_pass():
    body = '{"a":' + "[" * 63 + "]" * 63 + ',"b":[' + ",".join(["{}"] * 100) + '],"c":"' + "[" * 100 + '"}'
    assert read(body).bodies == [body.encode()]


@pytest.mark.parametrize("content_type", [None, "application/x-www-form-urlencoded"])
def test_a_missing_content_type_shows_the_header_to_add(content_type):
    assert "Content-Type: application/json" in refusal("{}", UnsupportedMedia, content_type=content_type)


@pytest.mark.parametrize("encoding", ["gzip", None])
def test_gzip_is_read_with_or_without_its_header(encoding):
    assert read(gzip.compress(b'{"id":1}\n') + gzip.compress(b'{"id":2}'), encoding=encoding).ids == ["1", "2"]


@pytest.mark.parametrize("body", [gzip.compress(b'{"id":1}')[:-5], b'{"id":1}'])
def test_damaged_gzip_is_refused(body):
    assert "gzip" in refusal(body, encoding="gzip")


@pytest.mark.parametrize(
    ("body", "limits", "cause"),
    [
        (gzip.compress(b" " * 10**6) * 10_000, Limits(body_bytes=1000), "1,000 bytes"),
        (b'{}\n{"a":"0123456789"}', Limits(document_bytes=10), "line 2"),
        (b"{}{}{}", Limits(body_documents=2), "2 documents"),
    ],
    ids=["a bomb of 10 GB", "document", "count"],
)
def test_input_past_a_limit_is_refused(body, limits, cause):
    assert cause in refusal(body, TooLarge, limits=limits)


def test_a_patch_replaces_top_level_fields_and_leaves_the_others_as_written():
    merged = merge_fields("1", b'{"id":1,"a":1.10,"b":{"x":1}}', b'{"_id":"1","b":{"y":2.50},"c":null}', Limits())
    assert merged == b'{"id":1,"a":1.10,"b":{"y":2.50},"c":null}'


def test_patches_of_one_id_all_apply_and_each_needs_an_id():
    assert read('[{"id":1,"a":1},{"id":1,"b":2}]', patch=True).values == [{"id": 1, "a": 1, "b": 2}]
    assert "line 2" in refusal('{"id":1}\n{"a":1}', patch=True)


def test_a_patch_cannot_grow_a_document_past_the_limit():
    with pytest.raises(TooLarge):
        merge_fields("1", b'{"a":"12345"}', b'{"b":"12345"}', Limits(document_bytes=20))


def test_an_export_gives_back_equal_documents_unchanged():
    upload = read('[{"a":1.10},{"a":1.10},{},{},{ },{"id":5}]')
    lines = [with_id(*pair, None) for pair in zip(upload.ids, upload.bodies, strict=True)]
    again = read(b"\n".join(lines))
    assert [b"_id" in line for line in lines] == [False, True, False, True, True, False]
    assert (again.ids, again.values, again.bodies[:2]) == (upload.ids, upload.values, upload.bodies[:2])


@pytest.mark.parametrize("setting", [None, "sku", "other"])
def test_an_exported_document_keeps_its_id_whatever_the_id_field(setting):
    line = with_id("s1", b'{"id":null,"sku":"s1","other":2}', setting)
    assert read(line).ids == read(line, id_field=setting).ids == ["s1"]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from([*'{}[],:"\\ \n1', '"id"', '"_id"', "\\ud800", "null", '{"a":1}', "é"]), max_size=12))
def test_any_text_is_read_as_python_reads_it_or_is_refused_by_name(tokens):
    try:
        upload = read("".join(tokens))
    except ServiceError:
        return
    assert [json.loads(body) for body in upload.bodies] == upload.values
