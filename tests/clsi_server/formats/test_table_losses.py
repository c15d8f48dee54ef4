"""No row, letter or type of a table is lost in silence, and no table is held whole."""

import csv
import io
import tracemalloc
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clsi_server.errors import InvalidInput, TooLarge
from clsi_server.formats import decoding
from clsi_server.formats.delimited import read_delimited
from clsi_server.formats.options import UploadOptions
from clsi_server.formats.table import Table
from clsi_server.limits import Limits
from tests.uploads import read_whole

HEADLESS = "1,Green tea,4.50\n2,Espresso cups,12\n3,Oat milk,1.95\n"


def read(body, limits=None, **options):
    return read_whole(body, "text/csv", None, limits, **options)


def table(cells):
    return "id;x\n" + "".join(f"{number};{cell}\n" for number, cell in enumerate(cells))


def column(upload):
    return [document["x"] for document in upload.values]


@pytest.mark.parametrize(
    "body",
    [
        HEADLESS,
        "1;1;4,50\n2;3;1,95\n",
        "SKU-1,Green tea\nSKU-22,Oat milk\n",
        "Green tea,$4.50\nOat milk,$12\n",
        "Ann,ann@example.com\nBo,bo@example.com\n",
        "Alien,1979\nHeat,1995\n",
        "Tea,2024-03-25\nMilk,2024-03-26\n",
    ],
)
def test_a_table_with_no_header_is_refused_with_the_way_out(body):
    with pytest.raises(InvalidInput, match=r"line 1 .* columns=") as caught:
        read(body)
    assert caught.value.code == "missing_header"


def test_a_table_with_no_header_keeps_its_first_row_once_that_is_said(client):
    def upload(**parameters):
        return client.post("/documents", content=HEADLESS, params=parameters, headers={"Content-Type": "text/csv"})

    assert upload(columns="id, name, price").json()["ids"] == ["1", "2", "3"]
    assert client.get("/documents/1").json() == {"id": 1, "name": "Green tea", "price": 4.5}
    assert upload(header=False, id_field="column_1").json()["ids"] == ["1", "2", "3"]
    assert client.get("/documents/1").json() == {"column_1": 1, "column_2": "Green tea", "column_3": 4.5}
    assert upload(header=True).json()["count"] == 2


@pytest.mark.parametrize(
    "body",
    ["country,2020,2021\nPeru,4.5,7\n", "id,1,2\n7,4,5\n", "Tea,drinks\nMilk,drinks\n", "1,Tea,free\n2,Milk,3\n"],
)
def test_a_header_that_may_be_data_is_warned_of_unless_it_is_confirmed(body):
    assert "may be data" in read(body).warnings[0]
    assert not any("may be data" in warning for warning in read(body, header=True).warnings)


@pytest.mark.parametrize(
    ("mistyped", "corrected", "expected"),
    [
        (["4.50", "12", "1O0", "9"], ["4.50", "12", "100", "9"], [4.5, 12, 100, 9]),
        (["25/03/2024", "31/02/2024"], ["25/03/2024", "28/02/2024"], ["2024-03-25", "2024-02-28"]),
        (["25 Mar 2024", "1 Mra 2024"], ["25 Mar 2024", "1 Mar 2024"], ["2024-03-25", "2024-03-01"]),
        (["true", "flase"], ["true", "false"], [True, False]),
    ],
)
def test_a_corrected_file_gets_the_type_that_was_meant(mistyped, corrected, expected):
    first = read(table(mistyped))
    second = read(table(corrected), column_types=first.column_types)
    assert "stored as text" in first.warnings[0]
    assert (column(second), second.warnings) == (expected, [])


def test_the_advice_to_name_the_decimal_mark_works():
    body = 'id,x\n1,"4,50"\n'
    assert column(read(body, decimal="comma", column_types=read(body).column_types)) == [4.5]


def test_numbers_that_an_earlier_upload_keeps_as_text_are_warned_of():
    upload = read(table([4, 12]), column_types={"x": "string"})
    assert column(upload) == ["4", "12"]
    assert "types=x:number" in upload.warnings[0]
    assert read(table([4, 12]), column_types={"x": "string"}, types="x:string").warnings == []


@pytest.mark.parametrize(
    ("page", "cells"),
    [
        (1251, ["Зелёный чай", "Чёрный кофе", "Молоко"]),
        (1250, ["Herbata zielona", "Mąka pszenna", "Żółty ser"]),
        (1250, ["Zelený čaj", "Příbory", "Mléko"]),
        (1253, ["Πράσινο τσάι", "Γάλα"]),
        (932, ["緑茶とコーヒー", "牛乳"]),
        (1252, ["£4"]),
        (1252, [f"£{number}.50" for number in range(2000)]),
        (1252, ["½ cup"]),
        (1252, ["Hélène"]),
        (1252, ["à la carte", "crêpe"]),
        (1252, ["Ærø", "Peña", "São Paulo"]),
    ],
)
def test_a_windows_code_page_is_read_and_named(page, cells):
    upload = read(table(cells).encode(f"cp{page}"))
    assert column(upload) == cells
    assert f"read as Windows-{page}" in upload.warnings[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_character_that_holds_a_line_ends_byte_is_read(encoding):
    upload = read(("\ufeff" + table(["😊", "ਊ"])).encode(encoding))
    assert (column(upload), upload.warnings) == (["😊", "ਊ"], [])


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.lists(st.text('a ,"\n', max_size=12), min_size=1, max_size=4), max_size=4), st.integers(6, 12))
def test_lines_longer_than_a_block_give_the_cells_that_whole_lines_give(rows, block):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    reader, expected, start = csv.reader(io.StringIO(text.getvalue()), skipinitialspace=True), [], 2
    for cells in reader:
        expected += [(start, cells)] if "".join(cells).strip() else []
        start = reader.line_num + 2
    source = partial(io.BytesIO, b"sep=,\n" + text.getvalue().encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoding, "_BLOCK", block)
        assert list(read_delimited(source, None, None, Limits()).filled_rows()) == expected


def peak_memory(action):
    read("a,b\n1,2\n")  # the imports are not counted
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_table_of_long_cells_is_not_held_whole():
    body = table(f"😀 {number} " + "word " * 20_000 for number in range(300)).encode()

    def convert():
        grid = read_delimited(partial(io.BytesIO, body), None, None, Limits())
        assert sum(len(bodies) for _, bodies in Table(grid, UploadOptions(), Limits()).pieces()) == 300

    assert peak_memory(convert) < len(body) / 2


@pytest.mark.parametrize(
    ("start", "repeated", "cause"),
    [('1,"open\n', "2,x\n", "line 2 is over"), ("1,", "x", "line 2 is over"), ("1", ",", "line 2 has over 16,384")],
)
def test_an_endless_row_is_refused_before_it_is_read_whole(start, repeated, cause):
    body = ("a,b\n" + start + repeated * (20_000_000 // len(repeated))).encode()

    def refuse():
        with pytest.raises(TooLarge, match=cause):
            read(body, Limits(document_bytes=1_000_000))

    assert peak_memory(refuse) < len(body)
