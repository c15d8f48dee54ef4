"""Index files: one dataclass a file, whose arrays are mapped rather than read.

Layout: a header, the arrays (each aligned to 64 bytes), then the rest of the value as MessagePack.
"""

import mmap
import os
import struct
import unicodedata
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import msgspec
import numpy as np
import xxhash
from numpy.typing import NDArray

from clsi_server.atomic import atomic_write
from clsi_server.errors import UnreadableIndex

# Raise this with any change to what is saved, or to how text becomes words and terms.
FORMAT_VERSION = 3

# Words, terms and filter keys depend on these, which cannot be saved, so their versions are part of the format.
# Unicode's tables come with Python, and decide case, normal forms and what counts as a letter or a digit.
_LIBRARIES = ", ".join(f"{name} {metadata.version(name)}" for name in ("PyStemmer", "OpenCC"))
_MADE_WITH = f"Unicode {unicodedata.unidata_version}, {_LIBRARIES}"

_MAGIC = b"CLSI"
# Magic, format version, where the MessagePack starts, XXH3 of all that follows, and _MADE_WITH.
_HEADER = struct.Struct("<4sIQQ104s")
_ALIGNMENT = 64
_ARRAY = 1  # the MessagePack extension type that stands for an array

Value = TypeVar("Value")


def save(path: Path, value: object) -> None:
    """Write the file whole or not at all. It is not flushed: after a crash the checksum fails, and it is made again."""
    with atomic_write(path) as file:
        _write(file, value)


def _write(file: BinaryIO, value: object) -> None:
    checksum = xxhash.xxh3_64()

    def append(data: bytes | memoryview) -> None:
        checksum.update(data)
        file.write(data)

    def place(item: object) -> object:
        if isinstance(item, np.generic):
            return item.item()
        if isinstance(item, Iterator):  # saved as a list, with only one of its values in memory at a time
            return list(map(msgspec.Raw, map(encode, item)))
        if not isinstance(item, np.ndarray):
            raise TypeError(f"an index file cannot hold {type(item)}")
        append(bytes(-file.tell() % _ALIGNMENT))
        reference = msgspec.msgpack.encode((file.tell(), item.dtype.str, item.shape))
        append(np.ascontiguousarray(item).reshape(-1).view(np.uint8).data)
        return msgspec.msgpack.Ext(_ARRAY, reference)

    def encode(item: object) -> bytes:
        return msgspec.msgpack.encode(item, enc_hook=place)

    file.seek(_HEADER.size)
    outline = encode(value)
    start = file.tell()
    append(outline)
    file.seek(0)
    file.write(_HEADER.pack(_MAGIC, FORMAT_VERSION, start, checksum.intdigest(), _MADE_WITH.encode()))


def load(path: Path, kind: type[Value]) -> Value:
    """Map a saved value. Its arrays are read-only, and stay valid if the file is removed."""
    try:
        with path.open("rb") as file:
            start = _verify(file)
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

        def array(_: int, reference: memoryview) -> Any:
            offset, dtype, shape = msgspec.msgpack.decode(reference)
            # Through frombuffer, the array keeps the mapping open.
            return np.frombuffer(mapped, dtype, int(np.prod(shape)), offset).reshape(shape)

        return msgspec.msgpack.decode(mapped[start:], type=kind, ext_hook=array, dec_hook=lambda _, item: item)
    except (OSError, ValueError) as error:
        cause = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error
        message = f"The index file {path.name} cannot be read: {cause}."
        raise UnreadableIndex("unreadable_index", message, path.name) from error


def _verify(file: BinaryIO) -> int:
    """Check the header and the checksum; return where the MessagePack starts."""
    magic, version, start, expected, padded = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size))
    if magic != _MAGIC:
        raise ValueError("it is not an index file")
    if version != FORMAT_VERSION:
        raise ValueError(f"it has format version {version}, and this release reads {FORMAT_VERSION}")
    if (made_with := padded.rstrip(b"\0").decode()) != _MADE_WITH:
        raise ValueError(f"it was made with {made_with}, and this process has {_MADE_WITH}")
    # Reading, not mapping, keeps pages that no search needs out of the process.
    checksum = xxhash.xxh3_64()
    while block := file.read(1 << 20):
        checksum.update(block)
    if checksum.intdigest() != expected:
        raise ValueError("its checksum is wrong")
    return int(start)


def release(array: NDArray[Any]) -> None:
    """Give back the pages of the file that this array was mapped from, if any. They are read again on demand."""
    owner: object = array
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    if isinstance(owner, mmap.mmap):
        owner.madvise(mmap.MADV_DONTNEED)
