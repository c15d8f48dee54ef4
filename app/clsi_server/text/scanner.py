"""The scanner: where words start and end. It reads shapes, so it knows no language."""

import numpy as np

from clsi.kernels.compiled import kernel, leaf
from clsi_server.arrays import Bytes, Ints
from clsi_server.text.numbers import (
    add_mixed,
    add_phone,
    find_phone,
    is_decimal_comma,
    is_fraction_slash,
    starts_fraction,
)
from clsi_server.text.shapes import (
    FRACTION,
    LEADING,
    MARK,
    PADDING,
    SPACE,
    SYLLABLE,
    SYMBOL,
    Points,
    is_alphanumeric,
    is_letter,
)
from clsi_server.text.spans import CAPITALS, FLAG, GLUED, PLAIN, POSSESSIVE, URL, VERBATIM, add_span
from clsi_server.text.subwords import add_parts, add_umlaut
from clsi_server.text.urls import find_url

LONGEST_URL = 512
LONGEST_CHAIN = 64
SHORTEST_BLOB = 60  # Base64 is wrapped at 60, 64 or 76 columns.
LONGEST_RUN = 10_000
LONGEST_CAPITALS = 3

_A, _Z, _DIGIT, _D, _E, _L, _M, _O, _R, _S, _T, _V = b"az0delmorstv"
_APOSTROPHE, _DOT, _COMMA, _HYPHEN, _UNDERSCORE, _AT, _SLASH, _AMPERSAND, _PLUS, _HASH = b"'.,-_@/&+#"
_QUOTE, _OPEN = b'"('


def scan(points: Points, shapes: Bytes) -> Ints:
    """The (start, end, kind) of each word, in order.

    After a plain word come its other spellings, then its parts, then the joined words that end with it.
    """
    # A kernel that runs out of memory never frees its arrays, so the largest is made and dropped here.
    spans = np.empty((3 * (len(shapes) - PADDING), 3), np.int32)
    return spans[: _scan(points, shapes, spans)].copy()


@kernel
def _scan(points: Points, shapes: Bytes, spans: Ints) -> int:
    size = len(shapes) - PADDING
    count = at = run_start = not_blob_until = 0
    # A URL or a telephone number under way. Its joined word waits for its last part.
    whole_start = whole_end = national = 0
    is_url = False
    while True:
        if whole_end and at >= whole_end:
            end = _last_end(spans, count)
            if end > max(whole_start, national):
                if is_url:
                    count = add_span(spans, count, whole_start, end, URL)
                    spans[count - 1, 1] = min(end, whole_start + LONGEST_URL)
                else:
                    count = add_phone(points, whole_start, national, end, spans, count)
            whole_end = national = 0
        if at >= size:
            return count
        shape = shapes[at]
        if is_alphanumeric(shape):
            end, is_simple = at + 1, points[at] < 128
            while is_letter(shapes[np.uint64(end)]):
                is_simple &= _A <= points[np.uint64(end)] <= _Z
                end += 1
            space = end + (shapes[end] == _COMMA or shapes[end] == _DOT)
            # Most words need no rules.
            if at == run_start and shapes[space] == SPACE and shape != _DIGIT and end - at < SHORTEST_BLOB:
                spans[count, 0], spans[count, 1], spans[count, 2] = at, end, PLAIN
                count += 1
                if not is_simple:
                    count = _add_capitals(points, spans, count)
                    count = add_umlaut(points, shapes, at, end, spans, count)
                    count = add_parts(points, shapes, at, end, spans, count)
                at = run_start = space + 1
                continue
            if at >= not_blob_until:
                not_blob_until, is_blob = _blob(points, at)
                if is_blob:
                    at = run_start = not_blob_until
                    continue
            if at - run_start >= LONGEST_RUN:
                at = end
                continue
            if not whole_end and (shape == _DIGIT or shapes[end] != SPACE or shapes[at - 1] == _SLASH):
                whole_start, whole_end = find_url(shapes, at)
                is_url = whole_end > 0
                at = whole_start = whole_start if is_url else at
                if shape == _DIGIT and not is_url:
                    national, whole_end = find_phone(points, shapes, at)
            at, count = _chain(points, shapes, at, run_start, spans, count)
        elif shape in (SYLLABLE, LEADING):
            at, count = _syllables(shapes, at, spans, count)
            run_start = at
        else:
            if shape in (SYMBOL, FRACTION):
                count = add_span(spans, count, at, at + 1, PLAIN)
                if shape == FRACTION:
                    count = add_mixed(points, shapes, at, at + 1, spans, count)
            at += 1
            if shape == SPACE:
                run_start = at


@leaf
def _last_end(spans: Ints, count: int) -> int:
    """Where the last plain word ends."""
    while count and spans[count - 1, 2] != PLAIN:
        count -= 1
    return int(spans[count - 1, 1]) if count else 0


@leaf
def _add_capitals(points: Points, spans: Ints, count: int) -> int:
    start, end = spans[count - 1, 0], spans[count - 1, 1]
    at = start
    while at < end and _A <= points[at] + 32 <= _Z:
        at += 1
    return add_span(spans, count, start, end, CAPITALS) if at == end and 1 < end - start <= LONGEST_CAPITALS else count


@leaf
def _blob(points: Points, start: int) -> tuple[int, bool]:
    """Where a run of Base64's alphabet ends, and whether it is encoded data rather than a path or a long name."""
    at, switches, seen, last = start, 0, 0, 0
    while at < len(points):
        point = points[at]
        group = 1 if _A <= point <= _Z else 2 if _A <= point + 32 <= _Z else 4 if _DIGIT <= point <= _DIGIT + 9 else 0
        if group == 0 and point not in (_PLUS, _SLASH, _HYPHEN, _UNDERSCORE):
            break
        switches += group != 0 and last != 0 and group != last
        seen, last, at = seen | group, group, at + 1
    # Random Base64 switches between small letters, capitals and digits at 0.6 of its characters; camelCase at 0.3.
    return at, at - start >= SHORTEST_BLOB and seen == 7 and switches > 0.37 * (at - start)


@leaf
def _syllables(shapes: Bytes, at: int, spans: Ints, count: int) -> tuple[int, int]:
    """Text with no spaces: each syllable is a word, and each neighbouring pair a joined word."""
    previous = -1
    while shapes[at] == SYLLABLE or shapes[at] == LEADING:
        end = at + 2 if shapes[at] == LEADING and shapes[at + 1] == SYLLABLE else at + 1
        while shapes[end] == MARK:
            end += 1
        count = add_span(spans, count, at, end, PLAIN)
        if previous >= 0:
            count = add_span(spans, count, previous, end, VERBATIM)
        previous, at = at, end
    return at, count


@leaf
def _is_contraction(shapes: Bytes, at: int) -> bool:
    """Whether the apostrophe is that of don't, I'd, I'm, you're, we've or they'll."""
    first, second = shapes[at + 1], shapes[at + 2]
    if not is_alphanumeric(second):
        return first in (_T, _D, _M) and is_letter(shapes[at - 1])
    is_ending = (first in (_R, _V) and second == _E) or first == second == _L
    return bool(is_ending and is_letter(shapes[at - 1]) and not is_alphanumeric(shapes[at + 3]))


@leaf
def _part(points: Points, shapes: Bytes, start: int) -> tuple[int, int, int]:
    """One plain word: where it ends, its length less accents, and how many digits it has."""
    at, length, digits = start, 0, 0
    while True:
        shape = shapes[at]
        if is_alphanumeric(shape):
            length, digits = length + 1, digits + (shape == _DIGIT)
        elif shape in (_DOT, _COMMA, _SLASH) and shapes[at - 1] == _DIGIT and shapes[at + 1] == _DIGIT:
            if shape == _DOT and shapes[start] == _V and length == digits + 1:
                return start + 1, 1, 0  # v2.10 is v and 2.10, so that it is found with the v or without.
            if shape == _COMMA and not is_decimal_comma(points, shapes, at):
                break
            if shape == _SLASH and not is_fraction_slash(points, shapes, at):
                break
        elif shape == _APOSTROPHE and _is_contraction(shapes, at):
            pass
        elif shape != MARK:
            break
        at += 1
    if length == 1 and digits == 0:  # C++, C#, A+
        if shapes[at] == _PLUS and shapes[at + 1] == _PLUS:
            at += 2
        elif (shapes[at] == _PLUS or shapes[at] == _HASH) and not is_alphanumeric(shapes[at + 1]):
            at += 1
    return at, length, digits


@leaf
def _links(points: Points, shapes: Bytes, start: int, at: int, length: int) -> bool:
    """Whether the character at `at` ties the chain that began at `start`, of this length so far, to a next part."""
    shape = shapes[at]
    if not is_alphanumeric(shapes[at + 1]):
        return False
    if shape in (_SLASH, _AMPERSAND):  # TCP/IP and R&D, but not a path or a choice of words
        return length <= 3 and is_letter(shapes[start])
    if shape == _COMMA:  # 1,000
        thousands = shapes[at - 1] == shapes[at + 1] == shapes[at + 2] == shapes[at + 3] == _DIGIT
        return bool(thousands and shapes[at + 4] != _DIGIT)
    if shape == _APOSTROPHE:  # O'Brien
        return bool(length == 1 and shapes[start] == _O and is_letter(shapes[at + 2]))
    if shape == _HYPHEN and shapes[at - 1] == _DIGIT and starts_fraction(points, shapes, at + 1):  # 1-1/2 is not 11/2
        return False
    return shape in (_HYPHEN, _UNDERSCORE, _DOT, _AT)


@leaf
def _has_leading_dot(shapes: Bytes, start: int) -> bool:
    """As .NET has. Before the first character, the index wraps round to the padding."""
    opens = shapes[start - 2] in (SPACE, _OPEN, _SLASH, _QUOTE, _HYPHEN, _COMMA, SYLLABLE)
    return bool(shapes[start - 1] == _DOT and opens and is_letter(shapes[start]))


@leaf
def _is_uuid(shapes: Bytes, start: int) -> bool:
    if start + 36 > len(shapes):
        return False
    return bool(shapes[start + 8] == shapes[start + 13] == shapes[start + 18] == shapes[start + 23] == _HYPHEN)


@leaf
def _chain(points: Points, shapes: Bytes, start: int, run_start: int, spans: Ints, count: int) -> tuple[int, int]:
    """Add plain words tied by punctuation, each with its extras, then their joined word. Returns the end and count."""
    at, parts, length, digits = start, 0, 0, 0
    is_address = has_thousands = False
    has_dot, is_uuid = _has_leading_dot(shapes, start), _is_uuid(shapes, start)
    while True:
        end, part_length, part_digits = _part(points, shapes, at)
        # IL-2-induced and AB-1234.pdf also hold the codes IL-2 and AB-1234.
        after_code = parts > 1 and 0 < digits < length and shapes[at - 2] == _DIGIT and not is_address
        if after_code and part_digits == 0 and part_length >= 3 and length <= LONGEST_CHAIN:
            count = add_span(spans, count, start, at - 1, GLUED)
        count = add_span(spans, count, at, end, PLAIN)
        parts, length, digits = parts + 1, length + part_length, digits + part_digits
        is_version = shapes[end] == _DIGIT and shapes[at] == _V and shapes[end - 1] == _V
        is_linked = not is_version and end - run_start < LONGEST_RUN and _links(points, shapes, start, end, length)
        is_possessive = shapes[end] == _APOSTROPHE and shapes[end + 1] == _S and not is_alphanumeric(shapes[end + 2])
        if parts == 1 and not (is_linked or has_dot):
            count = _add_capitals(points, spans, count)
        is_simple = points[at] < 128 and not part_digits
        for inner in range(at + 1, end):
            is_simple &= _A <= points[inner] <= _Z
        if not is_simple:
            count = add_umlaut(points, shapes, at, end, spans, count)
        if is_possessive:
            count = add_span(spans, count, at, end, POSSESSIVE)
        if parts == 1 and shapes[start - 1] == _HYPHEN and shapes[start - 2] == SPACE:
            count = add_span(spans, count, at, end, FLAG)
        if not (is_simple or is_uuid) and at - run_start < LONGEST_URL:  # Further from a space, it is data.
            count = add_parts(points, shapes, at, end, spans, count)
        if parts == 1 and has_dot:
            count = add_span(spans, count, start - 1, end, VERBATIM)
        if parts == 1 and part_digits > 1 and starts_fraction(points, shapes, start):
            count = add_mixed(points, shapes, start, end, spans, count)
        if not (is_version or is_linked):
            break
        is_address |= shapes[end] == _AT
        has_thousands |= shapes[end] == _COMMA
        at = end + is_linked
    # A range such as 2-3 is not the number 23, but a telephone number is the same with hyphens or without.
    if parts > 1 and length <= LONGEST_CHAIN and (digits < length or digits >= 5 or has_thousands):
        count = add_span(spans, count, start, end, VERBATIM if is_address else GLUED)
    return end + 2 if is_possessive else end, count
