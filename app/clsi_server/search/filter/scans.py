"""Conditions that read a column's texts, where the others only look keys up."""

import numpy as np

from clsi.kernels.compiled import inlined, kernel
from clsi_server.arrays import Bytes, Mask
from clsi_server.budget import spend
from clsi_server.index import sort_keys
from clsi_server.index.column import Column
from clsi_server.search.filter.conditions import AsWritten, Contains, each_code, keys_starting_with
from clsi_server.strings import Strings, Table

_CUT, _BOOLEAN = sort_keys.CUT[0], sort_keys.BOOLEAN[0]
# Folding holds the GIL, so a long text is folded in pieces of this many characters.
_FOLDED_AT_ONCE = 50_000


def scan(column: Column, condition: Contains | AsWritten, mask: Mask) -> Mask:
    """Set in `mask` the rows that meet the condition. Returns the rows with a cut text, whose bodies must be read."""
    unsure = np.zeros(column.size, np.bool_)
    if isinstance(condition, Contains):
        span = keys_starting_with(condition.text if condition.at_start else "")
        first, last = column.locate(Strings.of_bytes(span)).tolist()
        texts, part = column.keys_between(first, last), np.frombuffer(condition.text.encode(), np.uint8)
        spend(len(texts.data) * (2 + min(len(part), 200) // 2) + 30 * len(texts))
        cut, codes = sort_keys.are_cut(texts), np.arange(first, last, dtype=np.int32)
        met = _find(texts.table, part, condition.at_start) & ~cut
    else:
        first, last = column.locate(Strings.of_bytes(condition.among)).tolist()
        keys, spellings, codes = column.keys, column.spellings, np.arange(first, last, dtype=np.int32)
        spend(len(codes) * (30 + 100 * len(condition.part)))
        test = tuple(np.frombuffer(each, np.uint8) for each in (*condition.span, condition.part))
        met, cut = _scan_written(keys.table, spellings.table, first, last, test)
    column.mark(each_code(codes[met]), mask)
    column.mark(each_code(codes[cut]), unsure)
    return unsure


def meets(text: str, condition: Contains | AsWritten) -> bool:
    """Whether a whole text meets the condition."""
    if isinstance(condition, AsWritten):
        written = text.encode()
        return condition.span[0] <= written < condition.span[1] and condition.part in written
    text = text.strip()
    folded = "".join(sort_keys.fold(text[at : at + _FOLDED_AT_ONCE]) for at in range(0, len(text), _FOLDED_AT_ONCE))
    return folded.startswith(condition.text) if condition.at_start else condition.text in folded


@inlined
def _holds(text: Bytes, part: Bytes, at_start: bool) -> bool:
    starts = len(text) - len(part) + 1
    for start in range(min(starts, 1) if at_start else starts):
        matched = 0
        while matched < len(part) and text[np.uint64(start + matched)] == part[np.uint64(matched)]:
            matched += 1
        if matched == len(part):
            return True
    return False


@inlined
def _precedes(left: Bytes, right: Bytes) -> bool:
    for at in range(min(len(left), len(right))):
        if left[at] != right[at]:
            return bool(left[at] < right[at])
    return len(left) < len(right)


@kernel
def _find(keys: Table, part: Bytes, at_start: bool) -> Mask:
    """Which keys hold the part after their first byte, which is their kind."""
    data, offsets = keys
    found = np.zeros(len(offsets) - 1, np.bool_)
    for i in range(len(found)):
        found[i] = _holds(data[offsets[i] + 1 : offsets[i + 1]], part, at_start)
    return found


@kernel
def _scan_written(keys: Table, spellings: Table, first: int, last: int, test: tuple[Bytes, ...]) -> tuple[Mask, Mask]:
    """Which of these codes pass the test, and which are cut. A text was written as its spelling, or else as its key."""
    low, high, part = test
    met, cut = np.zeros(last - first, np.bool_), np.zeros(last - first, np.bool_)
    for i, code in enumerate(range(first, last)):
        text = spellings.data[spellings.offsets[code] : spellings.offsets[code + 1]]
        cut[i] = len(text) > 0 and text[0] == _CUT
        if len(text) == 0 or text[0] == _BOOLEAN:
            text = keys.data[keys.offsets[code] + 1 : keys.offsets[code + 1]]
        met[i] = not cut[i] and not _precedes(text, low) and _precedes(text, high) and _holds(text, part, False)
    return met, cut
