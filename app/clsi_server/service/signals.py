"""How the processes of one host tell each other, at the cost of one memory read, that the database has changed."""

import mmap
import os
import secrets
import struct
from pathlib import Path

import xxhash

_SLOTS = 16_384
_SLOT_BYTES = 8

# Every other slot belongs to the names that hash to it.
ANYTHING, KEYS = 0, 1
_RESERVED = 2


class Signals:
    """A mapped file of slots. After a commit, the writer puts a new value in the slot of what it changed.

    A reader notes the value before it reads the database, and is up to date for as long as the value stays. Values
    are random rather than counted, so that writers need no lock, and names that share a slot cost only an extra
    look at the database.
    """

    def __init__(self, path: Path) -> None:
        size = _SLOTS * _SLOT_BYTES
        # Appending never wipes a slot that another process has set, and unlike a sparse file it reserves the space.
        with path.open("ab") as file:
            file.write(bytes(max(size - file.tell(), 0)))
        self._file = os.open(path, os.O_RDWR)
        self.values = memoryview(mmap.mmap(self._file, size, access=mmap.ACCESS_READ)).cast("Q")

    def send(self, *slots: int) -> None:
        for slot in (*slots, ANYTHING):
            self._put(slot, secrets.randbits(64))

    def announce(self, name: str, generation: str) -> None:
        """Say that a generation is serving, so that no process of this host answers from an older one again."""
        if not self.is_announced(generation):
            self._put(slot_of(generation), _digest(generation))
            self.send(slot_of(name))

    def is_announced(self, generation: str) -> bool:
        return self.values[slot_of(generation)] == _digest(generation)

    def close(self) -> None:
        os.close(self._file)

    def _put(self, slot: int, value: int) -> None:
        # Through the file, not the mapping, where a failing disk would kill the process with SIGBUS.
        os.pwrite(self._file, struct.pack("Q", value), slot * _SLOT_BYTES)


def slot_of(name: str) -> int:
    return _RESERVED + _digest(name) % (_SLOTS - _RESERVED)


def _digest(name: str) -> int:
    return xxhash.xxh3_64_intdigest(name.encode())
