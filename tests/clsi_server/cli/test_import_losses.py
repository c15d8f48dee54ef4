"""Workbooks, pages, PDFs and Word files are read as meant, or refused by name."""

import json
import zipfile

import docx
import openpyxl
import pypdf
import pytest
from docx.opc.packuri import PackURI
from docx.opc.part import Part

from tests.clsi_server.cli.test_import import stored, write, write_pdf


def workbook(path, *rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    return book


def rewrite(path, old, new):
    """Change a workbook's XML into what another program would have written."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert any(old in part for part in parts.values())
    with zipfile.ZipFile(path, "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part.replace(old, new))


def test_a_table_with_no_header_is_imported_with_the_option_that_its_refusal_names(clsi, client, tmp_path):
    write(tmp_path / "a.csv", "1,Tea\n2,Milk\n")
    assert "--columns id,name" in clsi("import", "a.csv", status=1).stderr
    clsi("import", "a.csv", "--columns", "id,name")
    assert stored(client) == [{"id": 1, "name": "Tea"}, {"id": 2, "name": "Milk"}]


def test_a_formula_needs_a_saved_value_which_may_be_empty(clsi, client, tmp_path):
    path = tmp_path / "a.xlsx"
    workbook(path, ["id", "double"], [1, "=A2*2"], [2, '=""'])
    assert "Cell B2" in clsi("import", path, status=1).stderr

    rewrite(path, b"A2*2</f><v></v>", b"A2*2</f><v>2</v>")
    rewrite(path, b'<c r="B3"', b'<c r="B3" t="str"')
    clsi("import", path)
    assert stored(client) == [{"id": 1, "double": 2}, {"id": 2}]


def test_a_workbooks_text_stays_text(clsi, client, tmp_path):
    rows = [1, "1.10", 1.1, 4.5, "a_x000B_b"], [2, "2", "1.10", "12", "_xD83D__xDE00_"]
    workbook(tmp_path / "a.xlsx", ["id", "version", "mixed", "price", "note"], *rows)

    done = clsi("import", "a.xlsx")

    assert stored(client) == [
        {"id": 1, "version": "1.10", "mixed": "1.1", "price": 4.5, "note": "a\vb"},
        {"id": 2, "version": "2", "mixed": "1.10", "price": 12, "note": "😀"},
    ]
    assert "--types version:number" in done.stderr


def test_date_serials_are_dates_where_a_format_or_the_caller_says_so(clsi, client, tmp_path):
    path = tmp_path / "a.xlsx"
    book = workbook(path, ["id", "local", "bare", "salary"], [1, 45376, 45376.5, 45000])
    book.active["B2"].number_format = "mm-dd-yy"
    book.save(path)
    rewrite(path, b'numFmtId="14"', b'numFmtId="31"')  # 2024年3月25日

    [warning] = clsi("import", path).stderr.splitlines()
    clsi("import", path, "--types", "bare:date")

    assert "--types bare:date" in warning
    assert stored(client) == [{"id": 1, "local": "2024-03-25", "bare": "2024-03-25T12:00:00", "salary": 45000}]


def test_a_hidden_sheet_is_named(clsi, tmp_path):
    book = workbook(tmp_path / "a.xlsx", ["id"], [1])
    book.create_sheet("Archive").sheet_state = "hidden"
    book["Archive"].append(["id"])
    book.save(tmp_path / "a.xlsx")
    assert "not 'Archive'" in clsi("import", "a.xlsx").stderr


def test_a_page_that_declares_no_charset_is_read_and_its_encoding_named(clsi, client, tmp_path):
    texts = {1251: "Зелёный чай и чёрный кофе", 1252: "Café, £4"}
    for page, text in texts.items():
        write(tmp_path / f"{page}.html", f"<p>{text}</p>".encode(f"cp{page}"))
    done = clsi("import", ".")
    assert [each["text"] for each in stored(client)] == list(texts.values())
    assert all(f"read as Windows-{page}" in done.stderr for page in texts)


@pytest.mark.parametrize("algorithm", ["AES-128", "AES-256"])
def test_a_pdf_is_read_if_it_opens_with_no_password(clsi, client, tmp_path, algorithm):
    for name, password in [("restricted.pdf", ""), ("locked.pdf", "secret")]:
        write_pdf(tmp_path / name, "Quarterly figures")
        writer = pypdf.PdfWriter(clone_from=tmp_path / name)
        writer.encrypt(password, "owner", algorithm=algorithm)
        writer.write(tmp_path / name)
    [failure] = json.loads(clsi("import", ".", "--json", status=1).stdout)["failed"]
    assert [each["text"] for each in stored(client)] == ["Quarterly figures"]
    assert failure["path"] == "locked.pdf" and "password" in failure["message"]


def test_a_scanned_page_among_others_is_warned_of(clsi, tmp_path):
    write_pdf(tmp_path / "a.pdf", "Quarterly figures")
    writer = pypdf.PdfWriter(clone_from=tmp_path / "a.pdf")
    picture = pypdf.generic.ContentStream(None, writer)
    picture.set_data(b"BI /W 1 /H 1 /CS /G /BPC 8 ID x EI\n")
    writer.add_blank_page().replace_contents(picture)
    writer.add_blank_page()
    writer.write(tmp_path / "a.pdf")
    assert "(1, first page 2) need OCR" in clsi("import", "a.pdf").stderr


def test_a_word_files_headers_footers_and_notes_are_kept(clsi, client, tmp_path):
    word = docx.Document()
    word.add_paragraph("Body")
    section = word.sections[0]
    section.header.paragraphs[0].text = section.first_page_header.paragraphs[0].text = "Header"
    section.footer.paragraphs[0].text = "Footer"
    for kind in ("footnote", "endnote"):
        xml = (
            f'<w:{kind}s xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">'
            f'<w:{kind} w:id="1"><w:p><w:r><w:t>The {kind}</w:t></w:r></w:p></w:{kind}></w:{kind}s>'
        )
        content_type = f"application/vnd.openxmlformats-officedocument.wordprocessingml.{kind}s+xml"
        part = Part(PackURI(f"/word/{kind}s.xml"), content_type, xml.encode(), word.part.package)
        word.part.relate_to(part, f"http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}s")
    word.save(tmp_path / "a.docx")

    clsi("import", "a.docx")

    assert stored(client)[0]["text"] == "Body\nHeader\nFooter\nThe footnote\nThe endnote"


def test_a_guessed_encoding_of_synonyms_is_named(clsi, tmp_path):
    write(tmp_path / "a.txt", "café, bistro\n".encode("cp1252"))
    assert "Windows-1252" in clsi("synonyms", "a.txt").stderr
