"""Bytes to text."""

import codecs
import io
import json
from collections.abc import Callable, Iterator
from itertools import chain
from typing import BinaryIO

import chardet

from clsi_server.errors import InvalidInput, UnsupportedMedia

Source = Callable[[], BinaryIO]  # opens the same bytes from their start, as often as needed

_BLOCK = 2**20
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
_WAY_OUT = "Save it as UTF-8, or name its encoding: `; charset=…` in Content-Type, or --encoding on the command line."

# Bytes that cannot be decoded become a lone surrogate, which no valid text holds, so that the error can give a line.
codecs.register_error("clsi-mark", lambda error: ("\udcff", getattr(error, "end", 0)))


def declared_encoding(charset: str) -> str:
    """Python's name for a charset that a caller named."""
    try:
        b"\0".decode(charset, "ignore")  # refuses the codecs that are not for text
        return codecs.lookup(charset).name
    except (LookupError, ValueError):
        raise UnsupportedMedia(
            "unsupported_charset", f"The charset {charset!r} is unknown. Name one such as utf-8 or windows-1252."
        ) from None


def text_encoding(source: Source) -> str:
    """Which of the encodings that spreadsheets and editors save in, told from where the text first leaves ASCII."""
    with source() as stream:
        blocks = iter(lambda: stream.read(_BLOCK), b"")
        # The library passes over a character that the sample's end cuts short, so the one that matters is not last.
        sample = next((block + (stream.read(4) or b"\n\n") for block in blocks if not block.isascii()), b"")
    encoding = chardet.detect(sample, include_encodings=_ENCODINGS, max_bytes=2 * _BLOCK)["encoding"]
    if encoding is None:
        raise InvalidInput("invalid_encoding", f"This is not text in UTF-8, UTF-16 or Windows-1252. {_WAY_OUT}")
    return declared_encoding(encoding)


def encoding_warnings(source: Source, charset: str | None) -> tuple[str, ...]:
    """Text in any other code page would decode as Windows-1252 too, into the wrong letters."""
    if charset or text_encoding(source) != "cp1252":
        return ()
    return (f"The text is not UTF-8, and was read as Windows-1252. Are its letters wrong? {_WAY_OUT}",)


def json_encoding(source: Source) -> str:
    with source() as stream:
        return json.detect_encoding(stream.read(4))


def read_blocks(source: Source, encoding: str, *, whole_lines: bool = False) -> Iterator[str]:
    """The text, a megabyte at a time, with no byte-order mark and with every kind of line end as `\\n`."""
    line = 1
    with io.TextIOWrapper(source(), encoding, errors="clsi-mark") as text:
        try:
            block = text.read(_BLOCK).removeprefix("\ufeff")
            while block:
                block += text.readline() if whole_lines else ""
                block.encode()
                yield block
                line += block.count("\n")
                block = text.read(_BLOCK)
        except UnicodeError as error:
            line += block.count("\n", 0, error.start) if isinstance(error, UnicodeEncodeError) else 0
            raise InvalidInput("invalid_encoding", f"Line {line} is not valid {encoding}. {_WAY_OUT}") from None


def read_lines(source: Source, charset: str | None = None) -> Iterator[str]:
    """The lines, each with its end. Only CR and LF end a line; U+2028 and its kin do not."""
    blocks = read_blocks(source, charset or text_encoding(source), whole_lines=True)
    return chain.from_iterable(map(io.StringIO, blocks))
