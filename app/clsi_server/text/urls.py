"""Where a URL starts and ends. Its words are scanned like any others."""

from clsi.kernels.compiled import leaf
from clsi_server.arrays import Bytes
from clsi_server.text.shapes import MARK, SPACE, is_alphanumeric, is_letter

_LONGEST_HOST = 255

_H, _T, _P, _S, _W, _DOT, _HYPHEN, _COLON, _SLASH = b"htpsw.-:/"
_QUOTE, _LESS, _GREATER, _OPEN, _CLOSE, _OPEN_SQUARE, _CLOSE_SQUARE = b'"<>()[]'


@leaf
def find_url(shapes: Bytes, start: int) -> tuple[int, int]:
    """Of a URL that starts here: where its host starts, after any http(s):// and www., and its end. Else 0, 0."""
    host = start
    if shapes[start] == _H and shapes[start + 1] == shapes[start + 2] == _T and shapes[start + 3] == _P:
        at = start + 4 + (shapes[start + 4] == _S)
        if shapes[at] == _COLON and shapes[at + 1] == shapes[at + 2] == _SLASH and is_alphanumeric(shapes[at + 3]):
            host = at + 3
    is_www = shapes[host] == shapes[host + 1] == shapes[host + 2] == _W and shapes[host + 3] == _DOT
    if is_www and is_alphanumeric(shapes[host + 4]):
        host += 4
    follows_scheme = shapes[start - 1] == shapes[start - 2] == _SLASH and shapes[start - 3] == _COLON
    if host > start or follows_scheme or _is_host_with_path(shapes, start):
        return host, _end(shapes, host)
    return 0, 0


@leaf
def _is_host_with_path(shapes: Bytes, start: int) -> bool:
    at, dot = start, 0
    while at < start + _LONGEST_HOST:
        if shapes[at] in (_DOT, _HYPHEN) and is_alphanumeric(shapes[at + 1]):
            dot = at if shapes[at] == _DOT else dot
        elif not is_alphanumeric(shapes[at]):
            break
        at += 1
    return bool(dot and shapes[at] == _SLASH and is_letter(shapes[dot + 1]) and is_letter(shapes[dot + 2]))


@leaf
def _end(shapes: Bytes, at: int) -> int:
    """The end of the URL's last word."""
    end, depth = at, 0
    while shapes[at] == MARK or (shapes[at] > SPACE and shapes[at] not in (_QUOTE, _LESS, _GREATER)):
        shape = shapes[at]
        depth += (shape in (_OPEN, _OPEN_SQUARE)) - (shape in (_CLOSE, _CLOSE_SQUARE))
        if depth < 0:
            break
        at += 1
        if is_alphanumeric(shape):
            end = at
    return end
