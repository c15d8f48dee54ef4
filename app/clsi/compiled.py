"""The one way in which kernels are compiled."""

import hashlib
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import types
from numba.experimental import structref

Function = TypeVar("Function", bound=Callable[..., object])
Value = TypeVar("Value")

# Reordering sums lets loops vectorise. Full fastmath would also assume that there is no NaN or infinity.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}

_IMPORT = re.compile(rb"^from (clsi[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)

_types: Any = types
_structref: Any = structref


def kernel(function: Function) -> Function:
    """Compile on first use: serial, free of the GIL, cached on disk. Bounds are the caller's to check."""
    compiled = _compile(function, nogil=True, cache=True)
    # numba watches only the kernel's own file, and would run stale code after a change to anything that it calls.
    compiled._cache._cache_file._source_stamp = _stamp(function.__module__)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A small step of a kernel's inner loop, compiled into the kernel that calls it."""
    return cast(Function, _compile(function, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True))


def _compile(function: Callable[..., object], **options: bool) -> Any:
    compiled: Any = numba.njit(**OPTIONS, **cast(Any, options))(function)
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


class _Struct(types.StructRef):
    def preprocess_fields(self, fields: Any) -> Any:
        return tuple((name, _types.unliteral(kind)) for name, kind in fields)


_structref.register(_Struct)
_structref.define_boxing(_Struct, structref.StructRefProxy)


def struct(layout: type[Value]) -> type[Value]:
    """Let kernels make and read this dataclass. Python only holds it, and passes it back at the cost of one pointer."""
    _structref.define_constructor(layout, _Struct, list(layout.__annotations__))
    return layout
