"""Numbers that have punctuation or spaces inside: decimal commas, fractions and telephone numbers."""

from clsi.kernels.compiled import leaf
from clsi_server.arrays import Bytes, Ints
from clsi_server.text.shapes import DIGIT, SPACE, Points, is_alphanumeric
from clsi_server.text.spans import GLUED, MIXED, PHONE, TRUNK, add_span

_ZERO, _ONE, _X, _DOT, _COMMA, _HYPHEN, _SLASH, _PLUS, _OPEN, _CLOSE = b"01x.,-/+()"
# A line break also ends a text, so no number goes on over one.
_BLANKS = tuple(map(ord, " \u00a0\u2009\u202f"))
_FEWEST_DIGITS, _USUAL_DIGITS, _MOST_DIGITS = 9, 10, 15  # of a telephone number
# The lengths of groups that make a telephone number with no other sign of one, as the digits of a number.
_GROUPINGS = (334, 344, 1334)


@leaf
def _digits_end(shapes: Bytes, at: int) -> int:
    while shapes[at] == DIGIT:
        at += 1
    return at


@leaf
def _digits_start(shapes: Bytes, at: int) -> int:
    """Before the first character, the index wraps round to the padding."""
    while shapes[at - 1] == DIGIT:
        at -= 1
    return at


@leaf
def _stands_alone(shapes: Bytes, start: int, end: int) -> bool:
    """Whether a number is neither the end of a code nor a piece of a list, a date or a version."""
    before = shapes[start - 1]
    if before in (_DOT, _COMMA, _SLASH, _X):
        if (shapes[start - 2] == DIGIT) != (before == _X) and is_alphanumeric(shapes[start - 2]):
            return False
    elif is_alphanumeric(before):
        return False
    return not (shapes[end] in (_DOT, _COMMA, _SLASH) and shapes[end + 1] == DIGIT)


@leaf
def is_decimal_comma(points: Points, shapes: Bytes, at: int) -> bool:
    """Of a comma between digits: as in 1,5 and 0,125, but not 1,000 or 1,2,3."""
    start, end = _digits_start(shapes, at), _digits_end(shapes, at + 1)
    is_decimal = end - at <= 3 or (at == start + 1 and points[start] == _ZERO)
    return bool(points[at] == _COMMA and is_decimal and _stands_alone(shapes, start, end))


@leaf
def _small_value(points: Points, start: int, end: int) -> int:
    """What one or two ASCII digits with no leading zero spell; 0 for anything else."""
    if end - start > 2 or points[start] == _ZERO:
        return 0
    value = 0
    for at in range(start, end):
        if not _ZERO <= points[at] <= _ZERO + 9:
            return 0
        value = 10 * value + int(points[at]) - _ZERO
    return value


@leaf
def is_fraction_slash(points: Points, shapes: Bytes, at: int) -> bool:
    """Of a slash between digits: as in the sizes 3/4 and 5/16, but not 24/7, 9/11 or a date."""
    start, end = _digits_start(shapes, at), _digits_end(shapes, at + 1)
    above, below = _small_value(points, start, at), _small_value(points, at + 1, end)
    return 0 < above < below and (below <= 10 or below in (12, 16, 32, 64)) and _stands_alone(shapes, start, end)


@leaf
def starts_fraction(points: Points, shapes: Bytes, start: int) -> bool:
    at = _digits_end(shapes, start)
    is_slash = at > start and shapes[at] == _SLASH and shapes[at + 1] == DIGIT
    return bool(is_slash and is_fraction_slash(points, shapes, at))


@leaf
def add_mixed(points: Points, shapes: Bytes, start: int, end: int, spans: Ints, count: int) -> int:
    """Join a fraction to the whole number before it, if there is one: 1½, 1 1/2, 1-1/2."""
    is_apart = start > 0 and (shapes[start - 1] == _HYPHEN or points[start - 1] in _BLANKS)
    last = start - is_apart
    first = _digits_start(shapes, last)
    is_whole = 0 < last - first <= 3 and _stands_alone(shapes, first, last) and not is_alphanumeric(shapes[first - 1])
    return add_span(spans, count, first, end, MIXED) if is_whole else count


@leaf
def find_phone(points: Points, shapes: Bytes, start: int) -> tuple[int, int]:
    """Of a telephone number that starts at this digit: where its national number starts, and its end. Else 0, 0.

    Numbers that only stand side by side have no plus, bracketed area code, leading zero or telltale grouping.
    """
    is_international = shapes[start - 1] == _PLUS and not is_alphanumeric(shapes[start - 2])
    end = _digits_end(shapes, start)
    digits = grouping = first = end - start
    is_bracketed = shapes[start - 1] == _OPEN and shapes[end] == _CLOSE and 2 <= first <= 3
    is_marked = is_international or is_bracketed or (points[start] == _ZERO and 2 <= first <= 5)
    second = 0
    while digits <= _MOST_DIGITS:
        at = end + (shapes[end] == _CLOSE)
        is_spaced = at < len(points) and points[at] in _BLANKS
        at += is_spaced
        if shapes[at] == _HYPHEN or (not is_spaced and (shapes[at] == _DOT or (shapes[at] == _SLASH and not second))):
            at += 1
            at += shapes[at - 1] != _DOT and at < len(points) and points[at] in _BLANKS
        at += shapes[at] == _OPEN
        if shapes[at] != DIGIT or (is_spaced and digits >= _USUAL_DIGITS + is_international):
            break
        second, end = second or at, _digits_end(shapes, at)
        digits, grouping = digits + end - at, 10 * grouping + min(end - at, 9)
    goes_on = is_alphanumeric(shapes[end]) or (shapes[end] > SPACE and shapes[end + 1] == DIGIT)
    # In a row of numbers, some will have a telephone number's grouping by chance.
    follows = start > 1 and points[start - 1] in _BLANKS and shapes[start - 2] == DIGIT
    precedes = end < len(points) and points[end] in _BLANKS and shapes[end + 1] == DIGIT
    is_in_row = (follows or precedes) and shapes[start + first] == SPACE
    is_grouped = first <= 3 and grouping in _GROUPINGS and not is_in_row
    is_phone = _FEWEST_DIGITS <= digits <= _MOST_DIGITS and (is_marked or is_grouped)
    if not (second and is_phone) or goes_on:
        return 0, 0
    has_country = (is_international and first <= 3) or (grouping == 1334 and points[start] == _ONE)
    return second if has_country else start, end


@leaf
def add_phone(points: Points, start: int, national: int, end: int, spans: Ints, count: int) -> int:
    """Add a telephone number's digits, and after a country code also those that are dialled within the country."""
    if spans[count - 1, 0] == start and spans[count - 1, 2] == GLUED:  # That has the same digits.
        count -= 1
    count = add_span(spans, count, start, end, PHONE)
    if national > start:
        count = add_span(spans, count, national, end, PHONE)
        if points[start] != _ONE and points[national] != _ZERO:
            count = add_span(spans, count, national, end, TRUNK)
    return count
