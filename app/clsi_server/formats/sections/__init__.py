"""A file of prose as one document for each heading. A module for each format reads its outline, which `cut` cuts."""

from importlib import import_module

from clsi_server.formats.decoding import Source
from clsi_server.formats.sections.outline import Outline, cut

# Imported when needed: their libraries come with the extra `files`.
_READERS = {
    "txt": ("outline", "read_text"),
    "html": ("html", "read_html"),
    "md": ("markdown", "read_markdown"),
    "mdx": ("markdown", "read_mdx"),
    "rst": ("rst", "read_rst"),
    "docx": ("word", "read_word"),
    "pdf": ("pdf", "read_outline"),
}


def read_sections(
    source: Source, kind: str, charset: str | None, page: str
) -> tuple[list[dict[str, object]], tuple[str, ...]]:
    """The documents, and any warnings."""
    module, function = _READERS[kind]
    outline: Outline = getattr(import_module(f"{__name__}.{module}"), function)(source, charset)
    return cut(outline, page), outline.warnings if any(outline.blocks) else (*outline.warnings, "It holds no text.")
