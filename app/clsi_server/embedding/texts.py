"""What is embedded of a document. It depends on no rebuild, so a vector lasts as long as the document's text."""

import hashlib
import re
from collections.abc import Mapping
from typing import Any

import msgspec
import xxhash

from clsi_server.index.flatten import flatten
from clsi_server.index.neural import embedded_among
from clsi_server.index.searchable import title_by_name
from clsi_server.settings import Settings
from clsi_server.text.markup import strip_markup

# One vector says little about more than this, and the rest is still found by its words.
MOST_CHARACTERS = 8000
_ADDRESS = re.compile(r"(\w+:/)?/\S*")


def text_of(document: Mapping[str, Any], settings: Settings) -> str:
    """The strings of the searched fields, a field to a line and the title first. Ids and addresses are left out."""
    fields = flatten([document])
    names = embedded_among(fields, settings)
    title, lines, room = title_by_name(names), [], MOST_CHARACTERS
    for name in sorted(names, key=lambda name: name != title):
        strings = (value for value in fields[name].values if type(value) is str and not _ADDRESS.fullmatch(value))
        if room > 0 and (line := " ".join(strip_markup(", ".join(strings)[: 20 * room]).split())[:room]):
            lines.append(line)
            room -= len(line) + 1
    return "\n".join(lines)


class Texts:
    """Names the texts of documents under one model and one choice of searched fields."""

    def __init__(self, model: str, settings: Settings) -> None:
        self._model, self._settings = model, settings
        searched = settings.searchable and sorted((name, weight > 0) for name, weight in settings.searchable.items())
        self.source = xxhash.xxh3_64_hexdigest(msgspec.json.encode([model, searched]))
        self._seed = int(self.source, 16)

    def of(self, body: bytes | memoryview) -> str:
        return text_of(msgspec.json.decode(body), self._settings)

    def digest(self, text: str) -> bytes:
        """What a vector is kept under. Collections share these, so nobody must be able to make two collide."""
        return hashlib.sha256(f"{self._model}\0{text}".encode()).digest()[:20]

    def stamp(self, body: bytes | memoryview) -> bytes:
        """Where this is unchanged, the digest is too. It is ten times as quick to find."""
        return xxhash.xxh3_64_digest(body, self._seed)
