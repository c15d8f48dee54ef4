"""Ordering a field's texts as the collection's language does, by ICU's collation rules.

A column's codes are in the order of its keys' bytes, which filters rely on. Where the language's order may differ,
each code's rank in that order is worked out on first use. Nothing is stored in the index.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import pairwise
from string import ascii_lowercase
from typing import NamedTuple
from weakref import WeakKeyDictionary

import icu
import numpy as np

from clsi.kernels.compiled import kernel
from clsi_server.arrays import Mask
from clsi_server.budget import spend
from clsi_server.index.cells import split
from clsi_server.index.column import Column
from clsi_server.index.column_kernels import PackedColumn, PackedField
from clsi_server.index.sort_keys import BOOLEAN, CUT, TEXT, comparable
from clsi_server.index.tables import between
from clsi_server.search.filter.fields import Field
from clsi_server.strings import Strings, Table
from clsi_server.text.languages import OTHER, code_of

# Where ICU has the rules under another name. Those of `sr` lack the Latin letters, such as č and lj.
_LOCALES = {"sr": "sr_Latn", "tl": "fil"}
# Here I is the capital of ı, and İ of i. A key has I as i, so the order must come from the text as it was spelt.
_DOTLESS_I = "turkish"
_CUT, _ZERO, _NINE = CUT + b"09"
# The form of a date's key, or of its start. Such keys are in order of time in every language.
_DATE = np.frombuffer(b"0000-00-00t00:00:00.000000", np.uint8)
# ICU holds the GIL, so it is given this many values at a time.
_COLLATED_AT_ONCE = 500
_NS_A_VALUE, _NS_A_BYTE = 3000, 60


class _Survey(NamedTuple):
    characters: int  # a bit for each byte value that occurs in a column's texts
    only_dates: bool


_SURVEYS: WeakKeyDictionary[Column, _Survey] = WeakKeyDictionary()
_COLLATED: WeakKeyDictionary[Column, dict[str, PackedColumn]] = WeakKeyDictionary()
_FIELDS: WeakKeyDictionary[Field, PackedField | None] = WeakKeyDictionary()


def collated(field: Field) -> PackedField | None:
    """The field in its language's order, or None if that is the order of its keys."""
    try:
        return _FIELDS[field]
    except KeyError:
        needed = _needs_collating(field.columns, field.language)
    return _FIELDS.setdefault(field, field.pack(lambda column: _collated(column, field.language)) if needed else None)


def _needs_collating(columns: Sequence[Column], language: str) -> bool:
    """False if the order of these columns' keys, within and among them, is already the language's."""
    characters, only_dates = 0, True
    for column in columns:
        survey = _SURVEYS.get(column) or _SURVEYS.setdefault(column, _survey(column))
        characters, only_dates = characters | survey.characters, only_dates and survey.only_dates
    return not only_dates and (characters >> 128 > 0 or not _keeps_byte_order(characters, language))


def _collated(column: Column, language: str) -> PackedColumn:
    """Made on first use, and kept as long as the column is."""
    known = _COLLATED.setdefault(column, {})
    return known.get(language) or known.setdefault(language, _collate(column, language))


def _survey(column: Column) -> _Survey:
    if column.first_text == column.count:
        return _Survey(0, True)
    texts = column.keys_between(column.first_text, column.count)
    spend(20 * len(texts) + 2 * len(texts.data))
    seen = np.zeros(256, np.bool_)
    only_dates = _mark_bytes(texts.table, seen)
    return _Survey(int.from_bytes(np.packbits(seen, bitorder="little").tobytes(), "little"), only_dates)


@kernel
def _mark_bytes(keys: Table, seen: Mask) -> bool:
    """Set in `seen` the bytes of these text keys, but for a cut text's hash. Returns whether all have a date's form."""
    only_dates = True
    for index in range(len(keys.offsets) - 1):
        for at, byte in enumerate(keys.data[keys.offsets[index] + 1 : keys.offsets[index + 1]]):
            if only_dates:
                only_dates = at < len(_DATE) and _DATE[at] == (_ZERO if _ZERO <= byte <= _NINE else byte)
            if byte == _CUT:
                break
            seen[byte] = True
    return only_dates


@lru_cache(maxsize=1024)
def _keeps_byte_order(characters: int, language: str) -> bool:
    """Whether all texts made of these ASCII characters collate in the order of their bytes."""
    alphabet = [chr(point) for point in range(128) if characters >> point & 1]
    if language == _DOTLESS_I and "i" in alphabet:
        return False
    if any(map(set(alphabet).issuperset, _tailored_ascii(language))):
        return False
    # The empty text comes first, to catch a character that the language ignores.
    return all(a < b for a, b in pairwise(map(_collator(language).getSortKey, ["", *alphabet])))


@cache
def _tailored_ascii(language: str) -> list[str]:
    """The ASCII letters, and pairs of them, that the language weighs in a way of its own: Czech ch, Danish aa."""
    if not _collator(language).getRules():
        return []
    spend(10_000_000)
    own, default = (_collator(each).createCollationElementIterator for each in (language, OTHER))
    texts = [first + second for first in ascii_lowercase for second in ("", *ascii_lowercase)]
    return [text for text in texts if list(own(text)) != list(default(text))]


@cache
def _collator(language: str) -> icu.Collator:
    spend(5_000_000)
    code = code_of(language) or "root"
    return icu.Collator.createInstance(icu.Locale(_LOCALES.get(code, code)))


def _collate(column: Column, language: str) -> PackedColumn:
    count = column.count
    spend(_NS_A_VALUE * count)
    parts = []
    for start in range(0, count, _COLLATED_AT_ONCE):
        keys, spellings = split(between(column.cells, start, min(start + _COLLATED_AT_ONCE, count)))
        parts.append(_collation_keys(keys, spellings if language == _DOTLESS_I else None, language))
    spend(1000 * count)
    return column.packed_with(*Strings.concat(parts).unique())


def _collation_keys(keys: Strings, spellings: Strings | None, language: str) -> Strings:
    """Keys whose bytes are in the language's order. Each ends in the original key, so distinct values stay distinct."""
    spend(_NS_A_VALUE * len(keys) + _NS_A_BYTE * len(keys.data))
    sort_key, result = _collator(language).getSortKey, keys.pieces()
    written = [b""] * len(keys) if spellings is None else spellings.pieces()
    for at, (key, spelling) in enumerate(zip(result, written, strict=True)):
        if not key.startswith(TEXT):
            continue
        start, cut, _ = key[1:].partition(CUT)
        # U+FFFF collates after every character, as the mark of a cut text does among bytes.
        text = start.decode() + "\uffff" if cut else start.decode()
        if spelling not in (b"", CUT, BOOLEAN):
            text = comparable(str(icu.UnicodeString(spelling.decode()).toLower(icu.Locale("tr"))))
        result[at] = TEXT + sort_key(text) + key
    return Strings.of_bytes(result)
