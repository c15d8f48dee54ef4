"""Bit planes: 64 numbers kept as one word for each of their bits. Vector instructions unpack all 64 at once."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic
_utils: Any = cgutils
_BITS, _HALVES, _NUMBERS = (ir.VectorType(ir.IntType(width), 64) for width in (1, 16, 32))


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any, count: Any) -> Any:
    fields = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        _utils.do_boundscheck(context, builder, builder.add(start, count), builder.add(fields.nitems, start.type(1)))
    return builder.gep(fields.data, [start])


def _numbers_at(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    return builder.bitcast(_address(context, builder, kind, array, start, start.type(64)), _NUMBERS.as_pointer())


def _spread(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.Constant(_NUMBERS, None), builder.trunc(value, _NUMBERS.element), value.type(0))
    return builder.shuffle_vector(first, first, ir.Constant(_NUMBERS, None))


def _halves(builder: Any, planes: Any, first: Any, end: Any, skipped: Any) -> Any:
    """The numbers of at most 16 planes. Narrow lanes take half the instructions."""
    total, bit = (_utils.alloca_once_value(builder, ir.Constant(_HALVES, [each] * 64)) for each in (0, 1))
    with _utils.for_range(builder, end, start=first) as loop:
        plane = builder.bitcast(builder.lshr(builder.load(builder.gep(planes, [loop.index])), skipped), _BITS)
        before, value = builder.load(total), builder.load(bit)
        builder.store(builder.select(plane, builder.add(before, value), before), total)
        builder.store(builder.add(value, value), bit)
    return builder.zext(builder.load(total), _NUMBERS)


def _unpacked(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    words, start, count, skipped = arguments[:4]
    planes, sixteen = _address(context, builder, signature.args[0], words, start, count), count.type(16)
    is_wide = builder.icmp_signed(">", count, sixteen)
    low = _halves(builder, planes, count.type(0), builder.select(is_wide, sixteen, count), skipped)
    numbers = _utils.alloca_once_value(builder, low)
    with builder.if_then(is_wide):
        high = builder.shl(_halves(builder, planes, sixteen, count, skipped), ir.Constant(_NUMBERS, [16] * 64))
        builder.store(builder.or_(low, high), numbers)
    return builder.load(numbers)


@_intrinsic
def unpack(_: Any, words: Any, start: Any, count: Any, skipped: Any, out: Any) -> Any:
    """out[:64] = the int32 numbers whose planes are words[start : start + count], less the first `skipped`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target = _numbers_at(context, builder, out, arguments[4], _utils.intp_t(0))
        builder.store(_unpacked(context, builder, signature, arguments), target, align=4)

    return types.void(words, types.intp, types.intp, types.intp, out), build


@_intrinsic
def unpack_sums(_: Any, words: Any, start: Any, count: Any, skipped: Any, base: Any, out: Any) -> Any:
    """Like `unpack`, but `out` gets the running sums of the numbers, from `base` on."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        sums = _unpacked(context, builder, signature, arguments)
        for step in (1, 2, 4, 8, 16, 32):
            places = ir.Constant(_NUMBERS, list(range(64 - step, 128 - step)))
            sums = builder.add(sums, builder.shuffle_vector(ir.Constant(_NUMBERS, None), sums, places))
        target = _numbers_at(context, builder, out, arguments[5], _utils.intp_t(0))
        builder.store(builder.add(sums, _spread(builder, arguments[4])), target, align=4)

    return types.void(words, types.intp, types.intp, types.intp, types.intp, out), build


@_intrinsic
def plane(_: Any, numbers: Any, bit: Any) -> Any:
    """That bit of each of the first 64 of some int32 numbers, as one word."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = builder.load(_numbers_at(context, builder, numbers, arguments[0], _utils.intp_t(0)), align=4)
        masked = builder.and_(values, _spread(builder, builder.shl(arguments[1].type(1), arguments[1])))
        return builder.bitcast(builder.icmp_unsigned("!=", masked, ir.Constant(_NUMBERS, None)), ir.IntType(64))

    return types.int64(numbers, types.intp), build
