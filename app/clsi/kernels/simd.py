"""A value of 32 floats that a kernel can keep in vector registers.

A plain loop over a row's columns keeps its sums in memory, and ran three times slower. LLVM lowers these
operations to whatever vectors the processor has.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic, models, register_model

WIDTH = 32
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


class _Lanes(types.Type):
    pass


_LANES = _Lanes("Lanes")
register_model(_Lanes)(partial(models.PrimitiveModel, be_type=_VECTOR))
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), _VECTOR.as_pointer())


@_intrinsic
def zeros(_: Any) -> Any:
    return _LANES(), lambda *_: ir.Constant(_VECTOR, None)


@_intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """array.flat[start : start + WIDTH] of a C-ordered float32 array."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4, typ=_VECTOR)

    return _LANES(array, types.int64), build


@_intrinsic
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    """array.flat[start : start + WIDTH] = lanes."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.none(array, types.int64, lanes), build


@_intrinsic
def add_scaled(_: Any, total: Any, factor: Any, lanes: Any) -> Any:
    """total + factor · lanes."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(ir.Constant(_VECTOR, None), arguments[1], ir.IntType(32)(0))
        factors = builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), None))
        return builder.fadd(arguments[0], builder.fmul(factors, arguments[2], flags=["contract"]), flags=["contract"])

    return _LANES(total, types.float32, lanes), build
