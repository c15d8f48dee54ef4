"""Values as keys: bytes that are equal where a filter finds the values equal, and ordered as its ranges order them.

The first byte gives the kind: no value (null, empty, blank), a number, or text, which includes `false` and `true`.
A key drops letter case and the like. The original is kept beside it as a spelling, for facets and exact conditions.
"""

import re
import sys
from datetime import UTC, datetime
from struct import Struct
from unicodedata import normalize

import numpy as np
from xxhash import xxh3_64_digest

from clsi.kernels.compiled import kernel
from clsi_server.arrays import Doubles, Ints, Mask
from clsi_server.budget import spend
from clsi_server.index.flatten import Leaf, Marker
from clsi_server.strings import Strings, Table

Scalar = str | int | float | bool

NULL, EMPTY, PRESENT, BLANK, LONG_ARRAY = b"\0\0", b"\0\1", b"\0\2", b"\0\3", b"\0\4"
NUMBER, TEXT = b"\1", b"\2"
# No UTF-8 holds these two bytes. LAST sorts after every continuation of a text, CUT after every whole one.
CUT, LAST = b"\xfe", b"\xff"

# A longer text is cut: its key is its start and a hash, so that prose is not stored a second time.
LONGEST_WHOLE = 200
KEPT_OF_CUT = 48

_MARKERS: dict[Leaf, bytes] = {None: NULL, Marker.EMPTY: EMPTY, Marker.PRESENT: PRESENT, Marker.LONG_ARRAY: LONG_ARRAY}
BOOLEAN = LAST  # the spelling of true and false, as against texts
HASH_BYTES = 8
DATE_TIME = re.compile(r"\d{4}-\d\d-\d\d[t ]\d\d:\d\d(:\d\d([.,]\d+)?)?( ?(z|[+-]\d\d(:?\d\d)?))?", re.ASCII)
_NUMBER = re.compile(r"[+-]?(?:\d{1,4000}(\.\d*)?|(\.\d+))([eE][+-]?\d+)?", re.ASCII)
_DOUBLE, _NUMBER_KEY = Struct(">d"), Struct(">cQH")
_SIGN, _ALL_BITS, _NO_REMAINDER = 1 << 63, (1 << 64) - 1, 1 << 15
_EXACT, _LARGEST = 2**53, int(sys.float_info.max)
_MARKS = re.compile(r"([\Wﾞﾟ]{30})")  # every combining mark is in this class
# Up to this many digits, a double holds both the digits and the power of ten, and one division rounds rightly.
_MOST_DIGITS = 15
_READ_AT_ONCE = 10_000
_PLUS, _MINUS, _POINT, _ZERO, _NINE, _E = b"+-.09e"


def encode(value: Leaf) -> tuple[bytes, bytes]:
    """A value's key and its spelling, which is empty if the value can be read back from the key alone."""
    if type(value) is str:
        if len(value) > LONGEST_WHOLE:
            return cut_key(value), CUT
        text = comparable(value)
        if not text:
            return BLANK, value.encode()
        return TEXT + text.encode(), b"" if text == value else value.encode()
    if type(value) is int or type(value) is float:
        return number_key(value), b""
    if type(value) is bool:
        return TEXT + (b"true" if value else b"false"), BOOLEAN
    return _MARKERS[value], b""


def cut_key(text: str) -> bytes:
    """The key of a text that is too long to keep whole."""
    return b"".join((TEXT, fold(text.lstrip()[:KEPT_OF_CUT]).encode(), CUT, xxh3_64_digest(text.encode())))


def decode(key: bytes, spelling: bytes) -> Scalar | None:
    """The number, boolean or text that was encoded; None if the text was cut."""
    if spelling == CUT:
        return None
    if key.startswith(NUMBER):
        return number_of(key)
    if spelling == BOOLEAN:
        return key == TEXT + b"true"
    return (spelling or key[1:]).decode()


def decode_all(keys: Strings, spellings: Strings) -> list[Scalar | None]:
    """`decode` for many. Numbers that a double holds exactly, which are nearly all, are decoded together."""
    numbers = np.flatnonzero(keys.data[keys.offsets[:-1]] == NUMBER[0])
    nearest = doubles(keys.take(numbers))
    values, done = np.empty(len(keys), object), np.zeros(len(keys), np.bool_)
    small, whole = np.abs(nearest) < _EXACT, nearest == np.floor(nearest)
    values[numbers[small & whole]] = nearest[small & whole].astype(np.int64)
    values[numbers[~whole]] = nearest[~whole]
    done[numbers[small]] = True
    rest = np.flatnonzero(~done)
    values[rest] = list(map(decode, keys.take(rest).pieces(), spellings.take(rest).pieces()))
    return list(values)


def are_cut(texts: Strings) -> Mask:
    """Which of these text keys stand for cut texts."""
    marks = texts.offsets[1:] - HASH_BYTES - 1
    return np.asarray((marks > texts.offsets[:-1]) & (texts.data[marks.clip(0)] == CUT[0]))


def fold(text: str) -> str:
    """Without letter case or Unicode's alternative forms. Accents stay, decomposed, so that é lies among the e's."""
    if text.isascii():
        return text.lower()
    # Normalising sorts each run of combining marks in quadratic time, so a long run goes in parts.
    parts = _MARKS.split(text) if len(text) > LONGEST_WHOLE else [text]
    return "".join([normalize("NFKD", part) for part in parts]).casefold()


def comparable(text: str) -> str:
    """Text as it is compared: trimmed and folded, and an ISO date-time moved to UTC."""
    text = fold(text.strip())
    if text[4:5] != "-" or not DATE_TIME.fullmatch(text):
        return text
    try:
        moment = datetime.fromisoformat(text[:11] + text[11:].replace(" ", "").upper())
        moment = moment.astimezone(UTC) if moment.tzinfo else moment
    except (ValueError, OverflowError):  # shaped like a date, but no day of the calendar
        return text
    return moment.replace(tzinfo=None).isoformat("t").removesuffix("t00:00:00")


def read_number(text: str) -> int | float | None:
    """The number that a text spells, if it spells one."""
    match = _NUMBER.fullmatch(text)
    return None if match is None else float(text) if match.lastindex else int(text)


def number_key(number: float) -> bytes:
    """The nearest double, its bits arranged to sort as bytes, followed by a large integer's rounding error."""
    if type(number) is not int or -_EXACT <= number <= _EXACT:
        return _NUMBER_KEY.pack(NUMBER, _ordered_bits(number), _NO_REMAINDER)
    nearest = float(max(-_LARGEST, min(number, _LARGEST)))
    remainder = number - int(nearest)
    size = (remainder.bit_length() + 7) // 8
    head = _NUMBER_KEY.pack(NUMBER, _ordered_bits(nearest), _NO_REMAINDER + (size if remainder > 0 else -size))
    return head + (remainder % (1 << 8 * size)).to_bytes(size)


def number_keys(numbers: Doubles) -> Strings:
    """`number_key` of each double."""
    bits = numbers.view(np.uint64)
    packed = np.empty(len(numbers), [("kind", "u1"), ("bits", ">u8"), ("remainder", ">u2")])
    packed["kind"], packed["remainder"] = NUMBER[0], _NO_REMAINDER
    packed["bits"] = np.where(numbers < 0, ~bits, bits | np.uint64(_SIGN))
    return Strings(packed.view(np.uint8), np.arange(0, packed.nbytes + 1, _NUMBER_KEY.size, dtype=np.int32))


def doubles(numbers: Strings) -> Doubles:
    """The nearest double to each of these number keys."""
    bits = numbers.data[numbers.offsets[:-1, None] + np.arange(1, 9)].view(">u8").ravel()
    return np.asarray(np.where(bits >= _SIGN, bits ^ np.uint64(_SIGN), ~bits), np.uint64).view(np.float64)


def _ordered_bits(number: float) -> int:
    bits = int.from_bytes(_DOUBLE.pack(number))
    return bits ^ _ALL_BITS if number < 0 else bits | _SIGN


def number_of(key: bytes) -> int | float:
    _, bits, size = _NUMBER_KEY.unpack_from(key)
    nearest: float = _DOUBLE.unpack((bits ^ (_SIGN if bits >= _SIGN else _ALL_BITS)).to_bytes(8))[0]
    if size == _NO_REMAINDER:
        return int(nearest) if nearest.is_integer() and abs(nearest) <= _ALL_BITS else nearest
    remainder = int.from_bytes(key[_NUMBER_KEY.size :])
    return int(nearest) + (remainder if size > _NO_REMAINDER else remainder - (1 << 8 * (_NO_REMAINDER - size)))


def read_numbers(texts: Strings) -> tuple[Strings, Ints]:
    """Read text keys such as "19.90" as numbers. Returns the sorted number keys, and the index of each one's text."""
    spend(600 * len(texts))
    numbers = _read_decimals(texts.table)
    plain, others = np.flatnonzero(np.isfinite(numbers)), np.flatnonzero(np.isinf(numbers))
    keys, indices = [number_keys(numbers[plain])], [plain]
    for start in range(0, len(others), _READ_AT_ONCE):
        chunk = others[start : start + _READ_AT_ONCE].tolist()
        spend(4000 * len(chunk))
        read = {at: number for at in chunk if (number := read_number(str(texts.view(at)[1:], "ascii"))) is not None}
        keys.append(Strings.of_bytes([number_key(number) for number in read.values()]))
        indices.append(np.array(list(read), np.int64))
    distinct, ranks = Strings.concat(keys).unique()
    order = np.argsort(ranks)
    return distinct.take(ranks[order]), np.concatenate(indices)[order].astype(np.int32)


@kernel
def _read_decimals(keys: Table) -> Doubles:
    """Parse short decimals. NaN marks a key that is no number, and infinity one that is left to `read_number`."""
    data, offsets = keys
    numbers = np.full(len(offsets) - 1, np.nan)
    for i in range(len(numbers)):
        text = data[offsets[i] + 1 : offsets[i + 1]]
        whole, scale, digits, points, exponent = 0, 1, 0, 0, False
        for at in range(len(text)):
            if _ZERO <= text[at] <= _NINE:
                digits += 1
                if digits <= _MOST_DIGITS:
                    whole, scale = 10 * whole + (text[at] - _ZERO), 10 * scale if points else scale
            elif text[at] == _POINT and not points:
                points = 1
            elif text[at] == _E and not exponent:
                exponent = True
            elif not ((text[at] == _PLUS or text[at] == _MINUS) and (at == 0 or text[at - 1] == _E)):
                digits = 0
                break
        if digits > _MOST_DIGITS or (digits and exponent):
            numbers[i] = np.inf
        elif digits:
            numbers[i] = (-whole if text[0] == _MINUS else whole) / scale
    return numbers
