"""A table of strings in two flat arrays, which kernels can read and files can map."""

from clsi_server.strings.search import (
    STRIDE,
    Table,
    compare,
    compare_piece,
    find_piece,
    head,
    locate,
    prefix_bound,
    span_of,
)
from clsi_server.strings.sorting import append_bytes
from clsi_server.strings.table import Strings

__all__ = [
    "STRIDE",
    "Strings",
    "Table",
    "append_bytes",
    "compare",
    "compare_piece",
    "find_piece",
    "head",
    "locate",
    "prefix_bound",
    "span_of",
]
