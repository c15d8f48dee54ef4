"""The scanner: where words start and end. It reads shapes, so it knows no language."""

import numpy as np

from clsi.kernels.compiled import inlined, kernel
from clsi_server.arrays import Bytes, Ints
from clsi_server.text.shapes import LEADING, MARK, PADDING, SPACE, SYLLABLE, SYMBOL, Points

# The kinds of span. Only a plain word takes a position.
PLAIN = 0
GLUED = 1  # parts joined without their punctuation: AB-1234
VERBATIM = 2  # parts joined as they were written: an e-mail address, .NET, two syllables
CAPITALS = 3  # a short word once more, with its case, where it is all capitals: IT, WHO

LONGEST_WORD = 128
LONGEST_URL = 512
LONGEST_CHAIN = 64
SHORTEST_BLOB = 60  # Base64 is wrapped at 60, 64 or 76 columns.
LONGEST_RUN = 10_000
LONGEST_CAPITALS = 3

_A, _Z, _DIGIT, _O, _S, _T, _V, _W = b"az0ostvw"
_APOSTROPHE, _DOT, _COMMA, _COLON, _HYPHEN, _UNDERSCORE, _AT, _SLASH, _AMPERSAND, _PLUS, _HASH = b"'.,:-_@/&+#"
_QUOTE, _LESS, _GREATER, _OPEN, _CLOSE, _OPEN_SQUARE, _CLOSE_SQUARE, _EQUALS = b'"<>()[]='


@kernel
def scan(points: Points, shapes: Bytes) -> Ints:
    """The (start, end, kind) of each word, in order. A joined word comes right after its last part."""
    size = len(shapes) - PADDING
    spans = np.empty((2 * size, 3), np.int32)
    count = at = run_start = not_blob_until = 0
    while at < size:
        shape = shapes[at]
        if _is_letter(shape) or shape == _DIGIT:
            end = at + 1
            while _is_letter(shapes[np.uint64(end)]):
                end += 1
            space = end + (shapes[end] == _COMMA or shapes[end] == _DOT)
            if at == run_start and shapes[space] == SPACE and end - at < SHORTEST_BLOB:  # Most words need no rules.
                spans[count, 0], spans[count, 1], spans[count, 2] = at, end, PLAIN
                count = _add_capitals(points, spans, count + 1)
                at = run_start = space + 1
                continue
            if at >= not_blob_until:
                not_blob_until, is_blob = _blob(points, at)
                if is_blob:
                    at = run_start = not_blob_until
                    continue
            if at - run_start < LONGEST_RUN:
                before = count
                at, count = _url_or_chain(shapes, at, run_start + LONGEST_RUN, spans, count)
                if count == before + 1:
                    count = _add_capitals(points, spans, count)
            else:
                at = end
        elif shape in (SYLLABLE, LEADING):
            at, count = _syllables(shapes, at, spans, count)
            run_start = at
        else:
            if shape == SYMBOL:
                count = _add(spans, count, at, at + 1, PLAIN)
            at += 1
            if shape == SPACE:
                run_start = at
    return spans[:count]


@inlined
def _is_letter(shape: int) -> bool:
    return _A <= shape <= _Z


@inlined
def is_alphanumeric(shape: int) -> bool:
    return _A <= shape <= _Z or shape == _DIGIT


@inlined
def _add(spans: Ints, count: int, start: int, end: int, kind: int) -> int:
    spans[count, 0], spans[count, 1], spans[count, 2] = start, min(end, start + LONGEST_WORD), kind
    return count + 1


@inlined
def _add_capitals(points: Points, spans: Ints, count: int) -> int:
    start, end = spans[count - 1, 0], spans[count - 1, 1]
    at = start
    while at < end and _A <= points[at] + 32 <= _Z:
        at += 1
    return _add(spans, count, start, end, CAPITALS) if at == end and 1 < end - start <= LONGEST_CAPITALS else count


@inlined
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


@inlined
def _syllables(shapes: Bytes, at: int, spans: Ints, count: int) -> tuple[int, int]:
    """Text with no spaces: each syllable is a word, and each neighbouring pair a joined word."""
    previous = -1
    while shapes[at] == SYLLABLE or shapes[at] == LEADING:
        end = at + 2 if shapes[at] == LEADING and shapes[at + 1] == SYLLABLE else at + 1
        while shapes[end] == MARK:
            end += 1
        count = _add(spans, count, at, end, PLAIN)
        if previous >= 0:
            count = _add(spans, count, previous, end, VERBATIM)
        previous, at = at, end
    return at, count


@inlined
def _url_end(shapes: Bytes, start: int) -> int:
    """Where the URL that starts here ends, less any punctuation that follows it; `start` if there is none."""
    at = start
    while is_alphanumeric(shapes[at]):
        at += 1
    has_scheme = shapes[at] == _COLON and shapes[at + 1] == _SLASH and shapes[at + 2] == _SLASH
    is_www = at == start + 3 and shapes[start] == shapes[start + 1] == shapes[start + 2] == _W and shapes[at] == _DOT
    if not (has_scheme or (is_www and is_alphanumeric(shapes[at + 1]))):
        return start
    end, depth = at, 0
    while shapes[at] == MARK or (shapes[at] > SPACE and shapes[at] not in (_QUOTE, _LESS, _GREATER)):
        shape = shapes[at]
        depth += (shape in (_OPEN, _OPEN_SQUARE)) - (shape in (_CLOSE, _CLOSE_SQUARE))
        if depth < 0:
            break
        at += 1
        if is_alphanumeric(shape) or shape in (MARK, _CLOSE, _EQUALS):
            end = at
    return end


@inlined
def _part(shapes: Bytes, start: int) -> tuple[int, int, int]:
    """One plain word: where it ends, its length less accents, and how many digits it has."""
    at, length, digits = start, 0, 0
    while True:
        shape = shapes[at]
        if is_alphanumeric(shape):
            length, digits = length + 1, digits + (shape == _DIGIT)
        elif shape == _DOT and shapes[at - 1] == _DIGIT and shapes[at + 1] == _DIGIT:
            if shapes[start] == _V and length == digits + 1:
                return start + 1, 1, 0  # v2.10 is v and 2.10, so that it is found with the v or without.
        elif shape == _APOSTROPHE and shapes[at + 1] == _T and not is_alphanumeric(shapes[at + 2]):
            pass  # don't
        elif shape != MARK:
            break
        at += 1
    if length == 1 and digits == 0:  # C++, C#, A+
        if shapes[at] == _PLUS and shapes[at + 1] == _PLUS:
            at += 2
        elif (shapes[at] == _PLUS or shapes[at] == _HASH) and not is_alphanumeric(shapes[at + 1]):
            at += 1
    return at, length, digits


@inlined
def _links(shapes: Bytes, start: int, at: int, length: int) -> bool:
    """Whether the character at `at` ties the chain that began at `start`, of this length so far, to a next part."""
    shape = shapes[at]
    if not is_alphanumeric(shapes[at + 1]):
        return False
    if shape in (_SLASH, _AMPERSAND):  # TCP/IP and R&D, but not a path or a choice of words
        return length <= 3 and _is_letter(shapes[start])
    if shape == _COMMA:  # 1,000
        thousands = shapes[at - 1] == shapes[at + 1] == shapes[at + 2] == shapes[at + 3] == _DIGIT
        return bool(thousands and shapes[at + 4] != _DIGIT)
    if shape == _APOSTROPHE:  # O'Brien
        return bool(length == 1 and shapes[start] == _O and _is_letter(shapes[at + 2]))
    return shape in (_HYPHEN, _UNDERSCORE, _DOT, _AT)


@inlined
def _has_leading_dot(shapes: Bytes, start: int) -> bool:
    """As .NET has. Before the first character, the index wraps round to the padding."""
    opens = shapes[start - 2] in (SPACE, _OPEN, _SLASH, _QUOTE, _HYPHEN, _COMMA, SYLLABLE)
    return bool(shapes[start - 1] == _DOT and opens and _is_letter(shapes[start]))


@inlined
def _url_or_chain(shapes: Bytes, start: int, limit: int, spans: Ints, count: int) -> tuple[int, int]:
    """Add a URL, or parts tied by punctuation and then their joined word. Returns where to go on, and the count."""
    end = _url_end(shapes, start)
    if end > start:
        spans[count, 0], spans[count, 1], spans[count, 2] = start, min(end, start + LONGEST_URL), PLAIN
        return end, count + 1
    at, parts, length, digits = start, 0, 0, 0
    is_address = has_thousands = False
    while True:
        end, part_length, part_digits = _part(shapes, at)
        # IL-2-induced and AB-1234.pdf also hold the codes IL-2 and AB-1234.
        after_code = parts > 1 and 0 < digits < length and shapes[at - 2] == _DIGIT and not is_address
        if after_code and part_digits == 0 and part_length >= 3 and length <= LONGEST_CHAIN:
            count = _add(spans, count, start, at - 1, GLUED)
        count = _add(spans, count, at, end, PLAIN)
        parts, length, digits = parts + 1, length + part_length, digits + part_digits
        if parts == 1 and _has_leading_dot(shapes, start):
            count = _add(spans, count, start - 1, end, VERBATIM)
        if shapes[end] == _DIGIT and shapes[at] == _V and shapes[end - 1] == _V:
            at = end
        elif end < limit and _links(shapes, start, end, length):
            is_address |= shapes[end] == _AT
            has_thousands |= shapes[end] == _COMMA
            at = end + 1
        else:
            break
    # A range such as 2-3 is not the number 23, but a telephone number is the same with hyphens or without.
    if parts > 1 and length <= LONGEST_CHAIN and (digits < length or digits >= 5 or has_thousands):
        count = _add(spans, count, start, end, VERBATIM if is_address else GLUED)
    is_possessive = shapes[end] == _APOSTROPHE and shapes[end + 1] == _S and not is_alphanumeric(shapes[end + 2])
    return end + 2 if is_possessive else end, count
