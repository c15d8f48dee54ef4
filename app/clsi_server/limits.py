"""How much one request may ask of the service."""

from dataclasses import dataclass

MEGABYTE = 2**20
# The default bound on a segment, in bytes of prose or their like. Building one takes about 1.5 times as much memory.
SEGMENT_BYTES = 256 * MEGABYTE


@dataclass(frozen=True)
class Limits:
    """Each limit is a setting of the service. Input past one is refused whole, before any work is done on it."""

    body_bytes: int = 100 * MEGABYTE  # after decompression
    body_documents: int = 1_000_000  # tiny documents cost far more memory than their bytes suggest
    request_bytes: int = MEGABYTE  # the JSON body of a search
    answer_bytes: int = 100 * MEGABYTE  # so that a page of ten documents always fits
    document_bytes: int = 10 * MEGABYTE
    nesting: int = 64
    id_bytes: int = 512
    query_characters: int = 10_000
    filter_characters: int = 100_000
