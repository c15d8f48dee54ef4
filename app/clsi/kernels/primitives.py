"""Building blocks that only kernels can call: CPU instructions that numba would not choose, and binary search."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros
from numba.extending import intrinsic, overload
from numpy.typing import NDArray

from clsi.kernels.compiled import OPTIONS, leaf

_CACHE_LINE = 64

_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic
_overload: Callable[..., Callable[..., Any]] = overload


def dot(matrix: NDArray[Any], row: int | np.integer, vector: NDArray[Any]) -> float:
    """matrix[row] · vector as float32; integers are summed exactly, in int32."""
    raise NotImplementedError("only kernels can call this")


def _compile_dot(matrix: Any, row: Any, vector: Any) -> Callable[..., Any]:
    # Left alone, numba widens integer sums to 64 bits, which rules out the CPU's multiply-and-add instructions.
    narrow = np.int32 if isinstance(matrix.dtype, types.Integer) else np.float32

    def compiled(matrix: Any, row: Any, vector: Any) -> Any:
        total, at = narrow(0), np.uintp(row)
        for j in range(len(vector)):
            total = narrow(total + narrow(matrix[at, j]) * narrow(vector[j]))
        return np.float32(total)

    return compiled


_overload(dot, jit_options={"forceinline": True, "_nrt": False, **OPTIONS})(_compile_dot)


def operand(matrix: NDArray[Any], unit: NDArray[np.float32]) -> tuple[NDArray[Any], float]:
    """Convert a unit vector for `dot` with this matrix. Returns it and the factor that undoes the conversion."""
    raise NotImplementedError("only kernels can call this")


def _compile_operand(matrix: Any, unit: Any) -> Callable[..., Any]:
    def quantised(matrix: Any, unit: Any) -> Any:
        # At this scale it fits int16, and its product with an int8 vector fits int32.
        encoded = np.empty(len(unit), np.int16)
        for j in range(len(unit)):
            encoded[j] = np.rint(unit[j] * np.float32(16384))
        return encoded, np.float32(1 / 16384)

    def exact(matrix: Any, unit: Any) -> Any:
        return unit, np.float32(1)

    return quantised if isinstance(matrix.dtype, types.Integer) else exact


_overload(operand, jit_options=OPTIONS)(_compile_operand)


def _define_prefetch(_: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.gep(builder.bitcast(data, cgutils.voidptr_t), [arguments[1]])
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        # For reading, into every level of cache, as data.
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])

    return types.void(array, types.intp), generate


_prefetch_byte = _intrinsic(_define_prefetch)


@leaf
def prefetch(array: NDArray[Any], start: int, count: int) -> None:
    """Start loading `count` items of a contiguous array, so that a later read need not wait for memory."""
    for offset in range(start * array.itemsize, (start + count) * array.itemsize, _CACHE_LINE):
        _prefetch_byte(array, offset)


def _comparing(operator: str) -> Callable[[NDArray[Any], int, Any], int]:
    def define(_: Any, array: Any, start: Any, other: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
            lanes = ir.VectorType(context.get_data_type(array.dtype), 64)
            values = builder.load(builder.bitcast(builder.gep(data, [arguments[1]]), lanes.as_pointer()), align=1)
            zeros = ir.Constant(ir.VectorType(cgutils.int32_t, 64), None)
            first = context.get_value_as_data(builder, array.dtype, arguments[2])
            others = builder.insert_element(ir.Constant(lanes, None), first, cgutils.int32_t(0))
            compare = builder.icmp_signed if getattr(array.dtype, "signed", False) else builder.icmp_unsigned
            compare = builder.fcmp_ordered if isinstance(array.dtype, types.Float) else compare
            found = compare(operator, values, builder.shuffle_vector(others, others, zeros))
            return builder.bitcast(found, ir.IntType(64))

        return types.int64(array, types.intp, array.dtype), generate

    return _intrinsic(define)


def _word_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    if context.enable_boundscheck:
        for byte in (arguments[1], builder.add(arguments[1], cgutils.intp_t(7))):
            cgutils.do_boundscheck(context, builder, byte, array.nitems)  # type: ignore[no-untyped-call]
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), ir.IntType(64).as_pointer())


def _define_load_word(_: Any, array: Any, byte: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_word_address(context, builder, signature, arguments), align=1, typ=ir.IntType(64))

    return types.int64(array, types.intp), generate


def _define_store_word(_: Any, array: Any, byte: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _word_address(context, builder, signature, arguments), align=1)

    return types.void(array, types.intp, types.int64), generate


def _define_count_bits(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda _context, builder, _signature, arguments: builder.ctpop(arguments[0])


def _define_read_only(_: Any, array: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        context.nrt.incref(builder, array, arguments[0])
        return arguments[0]

    return array.copy(readonly=True)(array), generate


def _define_borrowed(_: Any, value: Any) -> Any:
    def without_owner(context: Any, builder: Any, kind: Any, item: Any) -> Any:
        if isinstance(kind, types.Array):
            array = context.make_array(kind)(context, builder, item)
            array.meminfo, array.parent = array.meminfo.type(None), array.parent.type(None)
            return array._getvalue()
        for place, inner in enumerate(cast(Any, kind) if isinstance(kind, types.BaseTuple) else []):
            item = builder.insert_value(
                item, without_owner(context, builder, inner, builder.extract_value(item, place)), place
            )
        return item

    return value(value), lambda context, builder, _, arguments: without_owner(context, builder, value, arguments[0])


# An array, or a tuple of arrays and numbers, whose references are not counted. The original must outlive it.
borrowed: Callable[[Any], Any] = _intrinsic(_define_borrowed)

# The same array, typed as mapped ones are, so that the kernels that it is passed to need no second compilation.
read_only: Callable[[NDArray[Any]], NDArray[Any]] = _intrinsic(_define_read_only)

# Bit i says whether array[start + i] > floor, for 64 items, which must all exist. It takes a few instructions.
bits_above, bits_equal = _comparing(">"), _comparing("==")
count_bits: Callable[[int], int] = _intrinsic(_define_count_bits)

# The position of the lowest set bit of an integer that is not zero.
lowest_bit = cast(Callable[[int], int], trailing_zeros)
_leading_zeros = cast(Callable[[Any], int], leading_zeros)

# Eight bytes of an array of bytes, from any byte on, as a little-endian integer.
load_word: Callable[[NDArray[Any], Any], int] = _intrinsic(_define_load_word)
store_word: Callable[[NDArray[Any], Any, Any], None] = _intrinsic(_define_store_word)


@leaf
def wide(number: Any) -> int:
    """As 64 bits, which `int` in a kernel does not make it. A kernel is compiled anew for each width of an argument."""
    return np.int64(number)  # type: ignore[return-value]


@leaf
def bit_length(number: int) -> int:
    return 64 - _leading_zeros(wide(number))


# search(items, low, high, wanted): the first index in [low, high) whose item does not come before `wanted`, or `high`.
Search = Callable[[Any, int, int, Any], int]


def binary_search(is_before: Callable[[Any, int, Any], bool]) -> Search:
    """Make a `Search` from `is_before(items, index, wanted)`, which must hold for a leading run of items only.

    The test is bound here because numba cannot cache a kernel that passes a function as an argument.
    """

    def search(items: Any, low: int, high: int, wanted: Any) -> int:
        while low < high:
            middle = (low + high) >> 1
            before = is_before(items, middle, wanted)
            low, high = (middle + 1 if before else low), (high if before else middle)
        return low

    return leaf(search)


def galloping_search(is_before: Callable[[Any, int, Any], bool]) -> Search:
    """Like `binary_search`, but it first takes doubling steps from `low`, so it is quicker when the answer is near."""
    finish = binary_search(is_before)

    def search(items: Any, low: int, end: int, wanted: Any) -> int:
        high, step = low, 1
        while high < end and is_before(items, high, wanted):
            low, high, step = high + 1, min(high + step, end), 2 * step
        return finish(items, low, high, wanted)

    return leaf(search)


@leaf
def _is_less(values: NDArray[Any], index: int, wanted: int) -> bool:
    return bool(values[np.uintp(index)] < wanted)


# Searches of an ascending array of numbers.
bisect, gallop = binary_search(_is_less), galloping_search(_is_less)
