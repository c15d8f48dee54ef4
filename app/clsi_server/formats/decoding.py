"""Bytes to text."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from itertools import chain, filterfalse
from typing import BinaryIO

import chardet

from clsi_server.errors import InvalidInput, UnsupportedMedia

Source = Callable[[], BinaryIO]  # opens the same bytes from their start, as often as needed

_BLOCK = 2**18
_SAMPLE = 2**12
_CODE_PAGES = (1252, 1250, 1251, 1253, 1254, 1255, 1256, 1257, 874, 932, 949)
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "gb18030", "big5hkscs", *(f"cp{page}" for page in _CODE_PAGES)]
# £ and è are letters in other code pages, and the detector cannot be told which page is the most common.
# A little English on each line of its sample lets Windows-1252 win where the text shows no other language.
_ENGLISH = b" of the item"
_LINE_END = re.compile(rb"(?<![\n\xd8-\xdf])(?=\n)")  # not the same byte in a UTF-16 surrogate pair
_REMEDY = "Save it as UTF-8, or name its encoding: `; charset=…` in Content-Type, or --encoding on the command line."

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
        start = next(filterfalse(bytes.isascii, iter(lambda: stream.read(_SAMPLE), b"")), b"")
        # chardet ignores an incomplete character at the end, so the sample goes on past the first non-ASCII byte.
        sample = start and start + (stream.read(3 * _SAMPLE) or b"\n\n")
    encoding = chardet.detect(_LINE_END.sub(_ENGLISH, sample), include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise InvalidInput("invalid_encoding", f"This is not text in UTF-8, UTF-16 or a Windows code page. {_REMEDY}")
    return declared_encoding(encoding)


def encoding_warnings(source: Source, charset: str | None) -> tuple[str, ...]:
    return () if charset else guess_warnings(text_encoding(source))


def guess_warnings(encoding: str) -> tuple[str, ...]:
    """A code page is a guess: text in another would decode too, into the wrong letters."""
    if encoding.startswith("utf"):
        return ()
    name = encoding.replace("cp", "Windows-")
    return (f"The text is not UTF-8, and was read as {name}. Are its letters wrong? {_REMEDY}",)


def read_blocks(source: Source, encoding: str, *, whole_lines: bool = False) -> Iterator[str]:
    """The text, a block at a time, with no byte-order mark and with every kind of line end as `\\n`."""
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
            raise InvalidInput("invalid_encoding", f"Line {line} is not valid {encoding}. {_REMEDY}") from None


def read_lines(source: Source, charset: str | None = None) -> Iterator[str]:
    """The lines, each with its end. Only CR and LF end a line; U+2028 and the like do not."""
    blocks = read_blocks(source, charset or text_encoding(source), whole_lines=True)
    return chain.from_iterable(map(io.StringIO, blocks))
