"""The one way in which kernels are compiled, and the primitives that only kernels can call."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic, overload
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., object])

# Reordering sums lets loops vectorise. Full fastmath would also assume that there is no NaN or infinity.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}
_CACHE_LINE = 64


def kernel(function: Function) -> Function:
    """Compile on first use: serial, free of the GIL, cached on disk. Bounds are the caller's to check."""
    return cast(Function, numba.njit(nogil=True, cache=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A small step of a kernel's inner loop, compiled into the kernel that calls it."""
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def dot(matrix: NDArray[Any], row: int, vector: NDArray[Any]) -> float:
    """matrix[row] · vector as float32; integers are summed exactly, in int32."""
    return float(matrix[row].astype(np.float64) @ vector)


def _compile_dot(matrix: Any, row: Any, vector: Any) -> Callable[..., Any]:
    # Left alone, numba widens integer sums to 64 bits, which rules out the CPU's multiply-and-add instructions.
    narrow = np.int32 if isinstance(matrix.dtype, types.Integer) else np.float32

    def compiled(matrix: Any, row: Any, vector: Any) -> Any:
        total, at = narrow(0), np.uintp(row)
        for j in range(len(vector)):
            total = narrow(total + narrow(matrix[at, j]) * narrow(vector[j]))
        return np.float32(total)

    return compiled


overload(dot, jit_options={"forceinline": True, **_OPTIONS})(_compile_dot)


def _define_prefetch(_: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.gep(builder.bitcast(data, cgutils.voidptr_t), [arguments[1]])
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        # For reading, into every level of cache, as data.
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])

    return types.void(array, types.intp), generate


_prefetch_byte = intrinsic(_define_prefetch)


@inlined
def prefetch(array: NDArray[Any], start: int, count: int) -> None:
    """Start loading `count` items of a contiguous array, so that a later read need not wait for memory."""
    for offset in range(start * array.itemsize, (start + count) * array.itemsize, _CACHE_LINE):
        _prefetch_byte(array, offset)


# The position of the lowest set bit of an integer that is not zero.
lowest_bit: Callable[[int], int] = trailing_zeros


@inlined
def gallop(values: NDArray[Any], low: int, end: int, wanted: int) -> int:
    """The first place in the ascending values[low:end] that holds at least `wanted`, or `end`. Quick if it is near."""
    high, step = low, 1
    while high < end and values[np.uintp(high)] < wanted:
        low, high, step = high + 1, min(high + step, end), 2 * step
    while low < high:
        middle = (low + high) >> 1
        below = values[np.uintp(middle)] < wanted
        low, high = (middle + 1 if below else low), (high if below else middle)
    return low
