import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clsi_server.errors import InvalidInput, ServiceError, TooLarge
from clsi_server.limits import Limits
from tests.uploads import read_whole

TSV = "text/tab-separated-values"
PLAIN = 'ID,name,price\n1,"Café, 5 €",4.50\n2,Tea,3\n'
DOCUMENTS = [{"ID": 1, "name": "Café, 5 €", "price": 4.5}, {"ID": 2, "name": "Tea", "price": 3}]


def read(body, content_type="text/csv", limits=None, **options):
    return read_whole(body, content_type, None, limits, **options)


def refusal(body, **options):
    with pytest.raises(InvalidInput) as caught:
        read(body, **options)
    return caught.value.message


def table(cells, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("id", "x"), *enumerate(cells)])
    return text.getvalue()


def column(cells, delimiter=",", **options):
    return [value.get("x") for value in read(table(cells, delimiter), **options).values]


@pytest.mark.parametrize(
    "body",
    [
        PLAIN,
        PLAIN.encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        ("\ufeff" + PLAIN).encode("utf-16-be"),
        PLAIN.encode("cp1252"),
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace("\n", "\n\n,,\n  \n"),
        PLAIN.replace("\n", ",\n"),
        "Price list\n" + PLAIN,
        "Price list,,\n,,\n" + PLAIN,
        "Exported by,Ann\nOn,2024-03-01\n\n" + PLAIN,
        "# Source: the shop, by hand\n" + PLAIN,
        ' ID , name , price\n1, "Café, 5 €", 4.50 \n2,Tea ,3',
        "ID;name;price\n1;Café, 5 €;4,50\n2;Tea;3\n",
        "Prices, March\n\nID;name;price\n1;Café, 5 €;4,50\n2;Tea;3\n",
        "# One, two\n# Three, four\nID;name;price\n1;Café, 5 €;4,50\n2;Tea;3\n",
        "sep=;\nID;name;price\n1;Café, 5 €;4,50\n2;Tea;3\n",
        "ID\tname\tprice\n1\tCafé, 5 €\t4.50\n2\tTea\t3\n",
        "ID|name|price\n1|Café, 5 €|4.50\n2|Tea|3\n",
    ],
)
def test_a_table_gives_the_same_documents_however_it_was_saved(body):
    upload = read(body)
    assert (upload.values, upload.ids, upload.id_field) == (DOCUMENTS, ["1", "2"], "ID")


def test_the_encoding_is_found_where_the_text_first_leaves_ascii():
    body = "id,x\n" + f"1,{'a' * 1000}\n" * 1100 + "2,café"
    assert read(body.encode("cp1252")).values[-1]["x"] == read(body).values[-1]["x"] == "café"


def test_a_declared_charset_is_followed_and_a_false_one_is_refused():
    body = "id,x\n1,Привет\n".encode("cp1251")
    assert read(body, "text/csv; charset=windows-1251").values == [{"id": 1, "x": "Привет"}]
    assert "Line 2" in refusal(body, content_type="text/csv; charset=utf-8")
    assert "Windows-1252" in read("id,x\n1,é\n".encode("cp1252")).warnings[0]


def test_text_cells_stay_whole():
    cells = ["word " * 40_000, "two\nlines", 'a "b"', "a\u2028b\0", "=1+1"]
    assert column(cells) == cells


@pytest.mark.parametrize(
    ("body", "texts"),
    [('id\tx\n1\t"Hi" there\n2\t"open\n', ['"Hi" there', '"open']), ('id\tx\n1\t"a\n""b"""\n', ['a\n"b"'])],
    ids=["Sheets", "Excel"],
)
def test_tsv_is_read_with_or_without_quoting(body, texts):
    assert [value["x"] for value in read(body, TSV).values] == texts


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("title", ["", "Report\n\n"])
@pytest.mark.parametrize("cell", ["a|b|c", "a; b; c", "a, b, c", "Notes\n" + "| a | b |\n" * 150 + "End"], ids=range(4))
def test_other_delimiters_inside_cells_are_text(cell, title, delimiter):
    assert read(title + table([cell] * 5, delimiter)).values == [{"id": n, "x": cell} for n in range(5)]


def test_one_column_has_no_delimiter():
    assert read("name\nfoo\nbar; baz\n").values == [{"name": "foo"}, {"name": "bar; baz"}]
    assert len(read("name\nfoo; bar\nbaz\nqux\n").values) == 3
    assert read("name\nDoe, J\nRoe, K\n", TSV).values == [{"name": "Doe, J"}, {"name": "Roe, K"}]


def test_a_csv_file_sent_as_tsv_is_still_split():
    assert read(PLAIN, TSV).values == DOCUMENTS


def test_an_unnamed_column_is_kept():
    assert read(",name\n0,a\n1,b\n").values == [{"column_1": 0, "name": "a"}, {"column_1": 1, "name": "b"}]


def test_a_sparse_first_row_is_not_taken_for_a_title():
    assert read("a,b,c\nx,,\np,q,r\ns,t,u\n").values[0] == {"a": "x"}


@pytest.mark.parametrize(
    ("cells", "delimiter", "expected"),
    [
        (["1", "-2.5", "", "1.2E+3", ".5", "+3", "−4", "５"], ",", [1, -2.5, None, 1200, 0.5, 3, -4, 5]),
        (["1,234.5", "12,000"], ",", [1234.5, 12000]),
        (["1.234"], ",", [1.234]),
        (["1,234"], ",", [1234]),
        (["1,234"], ";", [1.234]),
        (["4,50", "1.234,5", "1\u00a0234,5", "1 234,5", "2.000"], ";", [4.5, 1234.5, 1234.5, 1234.5, 2000]),
        (["4.50", "1.234"], ";", [4.5, 1.234]),
        (["1", "n/a", "#DIV/0!"], ",", [1, None, None]),
        (["TRUE", "false"], ",", [True, False]),
        (["25/03/2024", "1/2/2024", "1/2/99"], ",", ["2024-03-25", "2024-02-01", "1999-02-01"]),
        (["3/25/2024 2:05 PM", "1/2/24 12:00 am"], ",", ["2024-03-25T14:05:00", "2024-01-02T00:00:00"]),
        (["01.02.2024", "1.3.2024"], ";", ["2024-02-01", "2024-03-01"]),
        (["05/05/2024"], ",", ["2024-05-05"]),
        (["2024/1/31", "31 Jan 2024", "January 31, 2024", "31-Jan-24"], ",", ["2024-01-31"] * 4),
        (["2024-01-31 10:00:01.5+0100"], ",", ["2024-01-31T10:00:01.5+01:00"]),
    ],
)
def test_a_column_of_numbers_dates_or_booleans_gets_that_type(cells, delimiter, expected):
    assert column(cells, delimiter) == expected


@pytest.mark.parametrize(
    "cells",
    [
        ["00123", "10115"],
        ["4111111111111111"],
        ["+4930123456"],
        ["12E3"],
        ["1,2", "3,4"],
        ["030 123 456"],
        ["1.2.10", "2.1.11"],
        ["10-11-12"],
        ["31/02/2024"],
        ["13/01/2024", "01/13/2024"],
        ["NA", "-"],
        ["Namibia", "NA"],
        ["1e+999"],
        ["1_000"],
        ["²"],
        ["yes", "no"],
    ],
)
def test_a_column_stays_text_where_a_type_would_lose_or_invent_something(cells):
    assert column(cells) == cells


def test_a_number_keeps_its_digits():
    assert read("id,version\n1,1.10\n").bodies == [b'{"id":1,"version":1.10}']


def test_one_late_cell_decides_for_the_whole_column():
    upload = read(table([*range(25_000), "about 3"]))
    assert upload.values[0]["x"] == "0"
    assert 'line 25002 has "about 3"' in upload.warnings[0]


@pytest.mark.parametrize(
    ("cells", "delimiter", "way_out", "options", "expected"),
    [
        (["01/02/2024"], ",", "date_order=dmy", {"date_order": "dmy"}, "2024-02-01"),
        (["01/02/2024"], ",", "date_order=mdy", {"date_order": "mdy"}, "2024-01-02"),
        (["01/02/03"], ",", "date_order", {"date_order": "ymd"}, "2001-02-03"),
        (["01/02/2024"], ",", "types=x:string", {"types": "x:string"}, "01/02/2024"),
        (["1.234"], ";", "decimal=comma", {"decimal": "comma"}, 1234),
        (["1,234"], "\t", "decimal=point", {"decimal": "point"}, 1234),
    ],
)
def test_an_ambiguous_column_is_refused_until_a_parameter_settles_it(cells, delimiter, way_out, options, expected):
    message = refusal(table(cells, delimiter))
    assert "'x'" in message
    assert "line 2" in message
    assert way_out in message
    assert column(cells, delimiter, **options) == [expected]


def test_another_column_can_settle_an_ambiguous_one():
    upload = read("from;to;price;stock\n01/02/2024;25/02/2024;4,5;1.200\n")
    assert upload.values == [{"from": "2024-02-01", "to": "2024-02-25", "price": 4.5, "stock": 1200}]


@pytest.mark.parametrize(
    ("cells", "kind", "expected"),
    [
        (["10115"], "string", ["10115"]),
        (["007", "4,5"], "number", [7, 4.5]),
        (["Yes", "0"], "boolean", [True, False]),
        (["a, b", "c", '["d,e", 1]'], "list", [["a", "b"], ["c"], ["d,e", 1]]),
        (["Doe, J|Roe, K", "Poe, L"], "list", [["Doe, J", "Roe, K"], ["Poe, L"]]),
        (["['a', 'b']", "[draft] c"], "list", [["a", "b"], ["[draft] c"]]),
    ],
)
def test_types_say_how_to_read_a_column(cells, kind, expected):
    assert column(cells, types=f"x:{kind}") == expected


def test_types_can_name_a_column_with_commas_and_colons():
    assert read('"size: w, h",n\n1,2\n', types="size: w, h:string, n:string").values == [{"size: w, h": "1", "n": "2"}]


def test_a_column_keeps_its_type_across_uploads():
    kept = read("id,zip,n,blank\n1,00123,1,\n").column_types
    assert kept == {"id": "number", "zip": "string", "n": "number"}
    assert read("id,zip\nA2,10115\n", column_types=kept).values == [{"id": "A2", "zip": "10115"}]
    assert "types=n:string" in refusal("id,n\n2,007\n", column_types=kept)
    assert read("id,n\n2,007\n", column_types=kept, types="n:string").column_types["n"] == "string"


@pytest.mark.parametrize(
    ("cells", "ids"),
    [(["1.10", "1.1"], ["1.10", "1.1"]), (["007", "7"], ["007", "7"]), (["1.0", "2.0"], ["1", "2"]), (["NA"], ["NA"])],
)
def test_ids_in_a_table_stay_distinct(cells, ids):
    assert read("id,x\n" + "".join(f"{cell},a\n" for cell in cells)).ids == ids


@pytest.mark.parametrize(
    ("body", "options", "parts"),
    [
        ("a,b,a\n1,2,3\n", {}, ["1 and 3", "'a'"]),
        ('a,b\n1,"x\ny"\n2,3,4\n', {}, ["line 4", '"4"']),
        ("id,text\na,one, two, three\nb,four\n", {}, ["line 2"]),
        ('a,b\n1,2\n3,"open\n4,5\n', {}, ["line 3", "quotation"]),
        ("name\nfoo\nbar, baz\nqux\n", {}, ["line 3"]),
        ("id,b\n1,2\n,3\n", {}, ["line 3", "'id'"]),
        ("b,id\nx\n", {}, ["line 2", "'id'"]),
        ("a,b\n1,x\n", {"types": "b:number"}, ["line 2", "'b'"]),
        ("zip,b\n1,2\n", {"types": "zipp:string"}, ["Did you mean 'zip'"]),
        ("a,b\n1,2\n", {"types": "a:text"}, ["a:text", "string"]),
        ("a,b\n1,1/31/2024\n", {"date_order": "dmy"}, ["line 2", "date_order=mdy"]),
        (",,\n", {}, ["empty"]),
        ("a,b\n1,2\n".encode("utf-16-le"), {}, ["UTF-16"]),
        (b"PK\x03\x04\x14\x00\x00\x00\x08\x00\x81\x8d\x00\x00", {}, ["not text"]),
    ],
)
def test_a_refusal_names_the_place_and_the_cause(body, options, parts):
    message = refusal(body, **options)
    assert all(part in message for part in parts), message


@pytest.mark.parametrize(
    ("body", "part"),
    [
        ("Title\na,b\n1,2\n", "line 2"),
        ("a,b\nx,1\nTotal,1\n", "totals"),
        ("a,b\n1,2\n3\n", "line 3"),
        ("Prices, March\n\na,b\nx,y\n", "If it is a title"),
        ("a,b\n", "no rows"),
        ("id,b\n1,2\n1,3\n", "came again"),
        ("a,b\nx,$4.50\n", "text"),
        ("a,b\nx,1\ny,n/a\n", "null"),
        ('a,b\nx,"4,50"\n', "decimal=comma"),
    ],
)
def test_what_may_surprise_is_warned_of(body, part):
    [warning] = read(body).warnings
    assert part in warning


def test_a_small_table_cannot_grow_without_bound():
    with pytest.raises(TooLarge):
        read("x" * 1000 + ",y\n" + "1,2\n" * 2000, limits=Limits(body_bytes=10_000))


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.lists(st.sampled_from([*',;\t"\n\r 1.-/\0é', "id", "1/2/2024", "sep=", "n/a", "#", "1,234"]), max_size=16),
    st.sampled_from(["text/csv", TSV]),
    st.sampled_from([None, "id:list", "column_1:number", "1:date"]),
)
def test_any_text_is_read_or_is_refused_by_name(tokens, content_type, types):
    try:
        upload = read("".join(tokens), content_type, types=types)
    except ServiceError:
        return
    assert len(upload.ids) == len(set(upload.ids)) == len(upload.values)


@pytest.mark.parametrize("shift", range(4))
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_character_across_the_first_megabytes_end_does_not_change_the_encoding(encoding, shift):
    text = "a" * shift + "😀" * 300_000
    assert read(f"id,x\n1,{text}\n".encode(encoding)).values == [{"id": 1, "x": text}]
