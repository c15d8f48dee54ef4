"""The decorators that compile kernels with numba, and their cache on disk.

This uses private parts of numba, so pyproject.toml caps its version and test_private_apis.py checks them.
"""

import hashlib
import io
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, config, types
from numba.experimental import structref

Function = TypeVar("Function", bound=Callable[..., object])
Value = TypeVar("Value")

# Reordering sums lets loops vectorise. Full fastmath would also assume that there is no NaN or infinity.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}

_INLINED = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}

_IMPORT = re.compile(rb"^from (clsi[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)

_DIGEST_BYTES = hashlib.sha256().digest_size

_CacheFiles: Any = caching.IndexDataCacheFile
_config: Any = config
_types: Any = types
_structref: Any = structref


def kernel(function: Function) -> Function:
    """Compile on first use: serial, free of the GIL, cached on disk. Bounds are the caller's to check."""
    compiled = _compile(function, nogil=True, cache=True, forceinline=False, _nrt=True)
    disk = compiled._cache
    # numba's cache ignores NUMBA_BOUNDSCHECK, and would serve code that was compiled without the checks.
    name = disk._impl.filename_base + (".boundscheck" if _config.BOUNDSCHECK else "")
    # numba watches only the kernel's own file, and would run stale code after a change to anything that it calls.
    disk._cache_file = _ChecksummedFiles(disk.cache_path, name, _stamp(function.__module__))
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A small step of a kernel's inner loop, compiled into the kernel that calls it."""
    return cast(Function, _compile(function, **_INLINED, _nrt=True))


def leaf(function: Function) -> Function:
    """An inlined step that allocates nothing, reads no `struct`, and neither returns an array nor is returned one.

    numba counts references to arrays with atomic instructions, which can outweigh a small step. A leaf counts none.
    """
    return cast(Function, _compile(function, **_INLINED, _nrt=False))


def exact_leaf(function: Function) -> Function:
    """A leaf whose arithmetic is never reordered or fused, so that it gives the same bits wherever it is inlined."""
    return cast(Function, _compile(function, **_INLINED, _nrt=False, fastmath=False))


def _compile(function: Callable[..., object], **options: Any) -> Any:
    # An option that is not given would be inherited from whichever kernel first calls this one.
    compiled: Any = numba.njit(**OPTIONS | options)(function)
    # Left alone, numba compiles a function anew for each constant that another kernel passes to it.
    template = compiled.get_call_template
    compiled.get_call_template = lambda given, named: template(tuple(map(_types.unliteral, given)), named)
    return compiled


@cache
def _stamp(module: str) -> bytes:
    """A digest of a loaded module's source, and of the sources of all that it imports from this project."""
    source = Path(sys.modules[module].__file__ or "").read_bytes()
    digest = hashlib.sha256(source)
    for package, names in _IMPORT.findall(source):
        for name in re.findall(r"(\w+)(?: as \w+)?", names.decode()):
            # The name is a module, or comes from one.
            imported = next(each for each in (f"{package.decode()}.{name}", package.decode()) if each in sys.modules)
            digest.update(_stamp(imported))
    return digest.digest()


class _ChecksummedFiles(_CacheFiles):  # type: ignore[misc]
    """numba's cache files, each ending in a checksum. One that fails it is a miss: the kernel is compiled and saved.

    numba neither flushes nor checks its files, so after a power cut it would fail to unpickle them or run broken code.
    """

    def save(self, key: object, data: object) -> None:
        super().save(key, (key, data))

    def load(self, key: object) -> object:
        # A new index reuses the data files' numbers, so a file may still hold the code for other argument types.
        saved_key, data = super().load(key) or (None, None)
        return data if saved_key == key else None

    def _load_index(self) -> object:
        return super()._load_index() if self._is_intact(self._index_path) else {}

    def _load_data(self, name: str) -> object:
        return super()._load_data(name) if self._is_intact(self._data_path(name)) else None

    @contextmanager
    def _open_for_write(self, path: str) -> Iterator[io.BytesIO]:
        content = io.BytesIO()
        yield content
        with super()._open_for_write(path) as file:
            file.write(content.getvalue() + self._checksum(content.getvalue()))  # pickle ignores what follows its end

    def _is_intact(self, path: str) -> bool:
        try:
            content = Path(path).read_bytes()
        except OSError:
            return False
        return content[-_DIGEST_BYTES:] == self._checksum(content[:-_DIGEST_BYTES])

    def _checksum(self, content: bytes) -> bytes:
        """Includes numba's version and the source's digest: a crash may leave old code under a new index file."""
        return hashlib.sha256(self._version.encode() + self._source_stamp + content).digest()


class _Struct(types.StructRef):
    def preprocess_fields(self, fields: Any) -> Any:
        return tuple((name, _types.unliteral(kind)) for name, kind in fields)


_structref.register(_Struct)
_structref.define_boxing(_Struct, structref.StructRefProxy)


def struct(layout: type[Value]) -> type[Value]:
    """Let kernels make and read this dataclass. Python only holds it, and passes it back at the cost of one pointer."""
    _structref.define_constructor(layout, _Struct, list(layout.__annotations__))
    return layout
