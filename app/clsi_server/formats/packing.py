"""An upload's documents, held compactly between reading and storing. An object for each would outweigh small ones."""

import io
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import NamedTuple

from clsi_server.formats.json_cuts import BLOCK_BYTES
from clsi_server.formats.records import merge_patches
from clsi_server.grouping import grouped
from clsi_server.limits import Limits


class Packed(NamedTuple):
    """One or more documents: their ids, one a line, and their bodies likewise. Neither can hold a line end."""

    id_lines: str
    body_lines: bytes

    @staticmethod
    def of(ids: Sequence[str], bodies: Sequence[bytes]) -> "Packed":
        return Packed("\n".join(ids), b"\n".join(bodies))

    @property
    def size(self) -> int:
        return self.id_lines.count("\n") + 1

    def ids(self) -> list[str]:
        return self.id_lines.split("\n")

    def documents(self) -> Iterator[tuple[str, bytes]]:
        return zip(self.ids(), self.bodies(), strict=True)

    def bodies(self) -> list[bytes]:
        return self.body_lines.split(b"\n")


def without_repeats(pieces: list[Packed], patch: bool, limits: Limits) -> list[Packed]:
    """One document for each id, where the id first came: the last, or of patches, all merged in their order.

    It empties `pieces` as it goes, so that no document is held twice.
    """
    import numpy as np  # Slow to import, and the CLI loads this module without calling it.

    def hashes_of(ids: list[str]) -> "np.typing.NDArray[np.int64]":
        return np.fromiter(map(hash, ids), np.int64, len(ids))

    # Equal hashes only narrow down which ids to compare.
    hashes = np.sort(np.concatenate([hashes_of([]), *(hashes_of(piece.ids()) for piece in pieces)]))
    repeated = np.extract(hashes[1:] == hashes[:-1], hashes[1:])
    del hashes
    if not len(repeated):
        return pieces
    later: dict[str, bytearray] = {}  # of each id that may repeat, the bodies that count after its first, one a line
    firsts = []
    for piece in _drained(pieces):
        ids, bodies = piece.ids(), piece.bodies()
        hashes, kept = hashes_of(ids), [True] * len(ids)
        for index in np.flatnonzero(repeated.take(repeated.searchsorted(hashes), mode="clip") == hashes).tolist():
            if (lines := later.get(ids[index])) is None:
                later[ids[index]] = bytearray()
                continue
            kept[index] = False
            if not patch:
                lines.clear()
            lines += bodies[index] + b"\n"
        if any(kept):
            firsts.append(Packed.of(list(compress(ids, kept)), list(compress(bodies, kept))))

    def final(id: str, first: bytes) -> bytes:
        if not (lines := later.pop(id, None)):
            return first
        return merge_patches(id, first, io.BytesIO(lines), limits) if patch else bytes(lines[:-1])

    documents = ((id, final(id, body)) for piece in _drained(firsts) for id, body in piece.documents())
    groups = grouped(documents, lambda document: len(document[1]), BLOCK_BYTES)
    return [Packed.of(*zip(*group, strict=True)) for group in groups]


def _drained(pieces: list[Packed]) -> Iterator[Packed]:
    pieces.reverse()
    while pieces:
        yield pieces.pop()
