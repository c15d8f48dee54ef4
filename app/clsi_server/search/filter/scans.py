"""Conditions that read a column's texts, where the others only look keys up."""

import numpy as np

from clsi.kernels.compiled import inlined, kernel
from clsi_server.arrays import Bytes, Ints, Mask, Offsets
from clsi_server.budget import spend
from clsi_server.index import sort_keys
from clsi_server.index.column import Column
from clsi_server.search.filter.conditions import AsWritten, Contains, each_code, keys_starting_with
from clsi_server.strings import Strings

_CUT, _BOOLEAN = sort_keys.CUT[0], sort_keys.BOOLEAN[0]
# Folding holds the GIL, so a long text is folded in pieces of this many characters.
_FOLDED_AT_ONCE = 50_000


def scan(column: Column, condition: Contains | AsWritten, mask: Mask) -> Mask:
    """Set in `mask` the rows that meet the condition. Returns the rows with a cut text, which might."""
    unsure = np.zeros(column.size, np.bool_)
    if isinstance(condition, Contains):
        span = keys_starting_with(condition.text if condition.at_start else "")
        first, last = column.locate(Strings.of_bytes(span)).tolist()
        texts, part = column.keys_of(slice(first, last)), np.frombuffer(condition.text.encode(), np.uint8)
        spend(len(texts.data) * (2 + min(len(part), 200) // 2) + 30 * len(texts))
        cut, codes = sort_keys.are_cut(texts), np.arange(first, last, dtype=np.int32)
        column.mark(each_code(codes[_find(texts.data, texts.offsets, part, condition.at_start) & ~cut]), mask)
        column.mark(each_code(codes[cut]), unsure)
    else:
        first, last = column.locate(Strings.of_bytes(condition.among)).tolist()
        runs = column.offsets[first : last + 1]
        spend(int(runs[-1] - runs[0]) * (30 + 100 * len(condition.part)))
        low, high, part = (np.frombuffer(each, np.uint8) for each in (*condition.span, condition.part))
        tables = column.keys.data, column.keys.offsets, column.spellings.data, column.spellings.offsets
        entries = column.values[first:last], runs, column.rows, column.spelt
        _scan_written(*tables, *entries, low, high, part, mask, unsure)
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
def _find(data: Bytes, offsets: Offsets, part: Bytes, at_start: bool) -> Mask:
    """Which keys hold the part after their first byte, which is their kind."""
    found = np.zeros(len(offsets) - 1, np.bool_)
    for i in range(len(found)):
        found[i] = _holds(data[offsets[i] + 1 : offsets[i + 1]], part, at_start)
    return found


@kernel
def _scan_written(
    key_data: Bytes,
    key_offsets: Offsets,
    spelling_data: Bytes,
    spelling_offsets: Offsets,
    values: Ints,
    runs: Offsets,
    rows: Ints,
    spelt: Ints,
    low: Bytes,
    high: Bytes,
    part: Bytes,
    mask: Mask,
    unsure: Mask,
) -> None:
    """Test each entry's text as it was written: that is its spelling, or its key where the key says it all."""
    for i in range(len(values)):
        tested, met, cut = -1, False, False
        for entry in range(runs[i], runs[i + 1]):
            if spelt[entry] != tested:
                tested = spelt[entry]
                text = spelling_data[spelling_offsets[tested] : spelling_offsets[tested + 1]]
                cut = len(text) > 0 and text[0] == _CUT
                if len(text) == 0 or text[0] == _BOOLEAN:
                    text = key_data[key_offsets[values[i]] + 1 : key_offsets[values[i] + 1]]
                met = not cut and not _precedes(text, low) and _precedes(text, high) and _holds(text, part, False)
            mask[rows[entry]] |= met
            unsure[rows[entry]] |= cut
