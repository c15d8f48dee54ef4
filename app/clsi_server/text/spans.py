"""Spans: the rows (start, end, kind) that the scanner writes. A span's kind says how its characters are spelled."""

from clsi.kernels.compiled import leaf
from clsi_server.arrays import Ints

# Only a plain word takes a position.
PLAIN = 0
# Several words as one:
GLUED = 1  # without their punctuation: AB-1234
VERBATIM = 2  # as they were written: an e-mail address, .NET, two syllables
URL = 3  # its host and path
PHONE = 4  # its digits
TRUNK = 5  # the digits after a country code, with the 0 that is dialled within the country
MIXED = 6  # a whole number and a fraction
# Another spelling of the plain word:
CAPITALS = 7  # with its case, where it is short and all capitals: IT, WHO
UMLAUT = 8  # with ae for ä
POSSESSIVE = 9  # with the s that follows it
FLAG = 10  # with the minus before it
# A part of the plain word:
SUBWORD = 11

LONGEST_WORD = 128


@leaf
def add_span(spans: Ints, count: int, start: int, end: int, kind: int) -> int:
    """Write a span after the first `count`. Returns the new count."""
    spans[count, 0], spans[count, 1], spans[count, 2] = start, min(end, start + LONGEST_WORD), kind
    return count + 1
