"""A file of prose as one document for each heading."""

from clsi_server.formats.decoding import Source
from clsi_server.formats.prose import read_prose


def read_sections(
    source: Source, kind: str, charset: str | None, page: str
) -> tuple[list[dict[str, object]], tuple[str, ...]]:
    """The documents, and any warnings."""
    title, text, warnings = read_prose(source, kind, charset)
    return [{"id": page, "page": page, "anchor": "", "headings": [], "title": title, "text": text}], warnings
