"""Reading the numbers that a column's texts spell, such as "19.90"."""

import numpy as np

from clsi.kernels.compiled import kernel
from clsi_server.arrays import Bytes, Doubles, Ints, Offsets
from clsi_server.budget import spend
from clsi_server.index.sort_keys import number_key, number_keys, read_number
from clsi_server.strings import Strings

# Up to this many digits, a double holds both the digits and the power of ten, and one division rounds rightly.
_MOST_DIGITS = 15
_READ_AT_ONCE = 10_000
_PLUS, _MINUS, _POINT, _ZERO, _NINE, _E = b"+-.09e"


def read_numbers(texts: Strings) -> tuple[Strings, Ints]:
    """Of the text keys that spell a number: those numbers' keys in order, and the texts' places beside them."""
    spend(600 * len(texts))
    numbers = _read_decimals(texts.data, texts.offsets)
    plain, others = np.flatnonzero(np.isfinite(numbers)), np.flatnonzero(np.isinf(numbers))
    keys, places = [number_keys(numbers[plain])], [plain]
    for start in range(0, len(others), _READ_AT_ONCE):
        chunk = others[start : start + _READ_AT_ONCE].tolist()
        spend(4000 * len(chunk))
        read = {at: number for at in chunk if (number := read_number(str(texts.view(at)[1:], "ascii"))) is not None}
        keys.append(Strings.of_bytes([number_key(number) for number in read.values()]))
        places.append(np.array(list(read), np.int64))
    distinct, ranks = Strings.concat(keys).unique()
    order = np.argsort(ranks)
    return distinct.take(ranks[order]), np.concatenate(places)[order].astype(np.int32)


@kernel
def _read_decimals(data: Bytes, offsets: Offsets) -> Doubles:
    """Each key's short decimal. NaN where it is no number, and infinity where only `read_number` can tell."""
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
