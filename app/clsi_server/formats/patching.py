"""Merging a change into a stored document."""

from collections.abc import Iterable

import msgspec

from clsi_server.formats.records import document_too_large, shown
from clsi_server.limits import Limits

# Raw keeps each value as it was written: `1.10` and long integers pass through untouched.
_parse_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def merge_fields(document_id: str, stored: bytes | None, patch: bytes, limits: Limits) -> bytes:
    """The stored body with the patch's top-level fields in place of its own, or after them."""
    return patch if stored is None else merge_patches(document_id, stored, [patch], limits)


def merge_patches(document_id: str, stored: bytes, patches: Iterable[bytes], limits: Limits) -> bytes:
    """The same for several patches in turn. The document is parsed and written once, however many there are."""
    fields = _parse_fields(stored)
    for patch in patches:
        changes = _parse_fields(patch)
        changes.pop("_id", None)  # it says which document to change
        fields |= changes
    merged = msgspec.json.encode(fields)
    if len(merged) > limits.document_bytes:
        raise document_too_large(f"id {shown(document_id)}, once merged,", limits)
    return merged
