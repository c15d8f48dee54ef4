"""PDFs to read."""

import io

from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject


def pdf_of(pages):
    """Each page is a list of lines."""
    writer, data = PdfWriter(), io.BytesIO()
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    fonts = {NameObject("/F1"): DictionaryObject({NameObject(key): NameObject(name) for key, name in font.items()})}
    for lines in pages:
        page = writer.add_blank_page(200, 200)
        page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): DictionaryObject(fonts)})
        content, shown = ContentStream(None, writer), " 0 -20 Td ".join(f"({line}) Tj" for line in lines)
        content.set_data(f"BT /F1 12 Tf 10 180 Td {shown} ET".encode())
        page.replace_contents(content)
    writer.write(data)
    return data.getvalue()
