"""A Numba value that holds one float32 for each person of a tile.

A tile spans two vector registers, which hides the latency of a multiply-add and still leaves
room for a block of sums. Lanes never interact, so the width changes no result.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    register_jitable,
    register_model,
    type_callable,
)
from numpy.typing import NDArray

Lanes = Any  # exists only inside compiled code

_FEATURES = config.CPU_FEATURES
if _FEATURES is None:
    _FEATURES = binding.get_host_cpu_features().flatten()

WIDTH = 32 if "+avx512f" in _FEATURES else 16
CALLS_PER_WORD = 16
STEPS_PER_COPY, MISSING_DOSAGE = 127, 255

_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTS = ir.VectorType(_INT, WIDTH)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_lanes = _LanesType("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


def aligned_zeros(size: int) -> NDArray[np.float32]:
    """A flat float32 array that starts on a cache line."""
    spare = np.zeros(size + 16, np.float32)
    start = -spare.ctypes.data % 64 // 4
    return spare[start : start + size]


def _floats(value: float) -> Any:
    return ir.Constant(_FLOATS, [float(np.float32(value))] * WIDTH)


def _ints(value: int) -> Any:
    return ir.Constant(_INTS, [value] * WIDTH)


def _broadcast(builder: Any, number: Any) -> Any:
    first = builder.insert_element(ir.Constant(_FLOATS, None), number, _INT(0))
    return builder.shuffle_vector(first, first, _ints(0))


def _multiply_add(builder: Any, *operands: Any) -> Any:
    signature = ir.FunctionType(_FLOATS, [_FLOATS] * 3)
    name = f"llvm.fmuladd.v{WIDTH}f32"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), operands)


def _element(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    return builder.gep(array.data, [args[1]])


def _load_vector(context: Any, builder: Any, signature: Any, args: Any, vector_type: Any) -> Any:
    address = builder.bitcast(_element(context, builder, signature, args), vector_type.as_pointer())
    return builder.load(address, align=4, typ=vector_type)


def _slot(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    offset = builder.mul(args[1], args[1].type(WIDTH))
    first = _element(context, builder, signature, (args[0], offset))
    return builder.bitcast(first, _FLOATS.as_pointer())


@_intrinsic
def constant(_: Any, number: Any) -> Any:
    """`number` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _broadcast(builder, builder.fptrunc(args[0], ir.FloatType()))

    return _lanes(types.float64), emit


@_intrinsic
def entry(_: Any, table: Any, index: Any) -> Any:
    """`table.flat[index]` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _broadcast(builder, builder.load(_element(context, builder, signature, args)))

    return _lanes(table, types.intp), emit


@_intrinsic
def load(_: Any, array: Any, slot: Any) -> Any:
    """The `slot`-th run of WIDTH numbers in a float32 array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_slot(context, builder, signature, args), align=4, typ=_FLOATS)

    return _lanes(array, types.intp), emit


@_intrinsic
def store(_: Any, array: Any, slot: Any, value: Any) -> Any:
    """The inverse of `load`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _slot(context, builder, signature, args), align=4)
        return context.get_dummy_value()

    return types.void(array, types.intp, _lanes), emit


@_intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c, fused where the CPU can."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _multiply_add(builder, *args)

    return _lanes(_lanes, _lanes, _lanes), emit


@_intrinsic
def log_ratio(_: Any, top: Any, bottom: Any) -> Any:
    """log(top / bottom) of positive normal numbers, to float32 accuracy, with one division."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # Scale the bottom by a power of two so that the ratio lies between 2/3 and 3/2.
        top_bits, bottom_bits = (builder.bitcast(value, _INTS) for value in args)
        gap = builder.add(builder.sub(top_bits, bottom_bits), _ints(1 << 22))
        shift = builder.and_(gap, _ints(-(1 << 23)))
        scaled = builder.bitcast(builder.add(bottom_bits, shift), _FLOATS)
        # What is left is 2·artanh(s), with |s| ≤ 1/5.
        s = builder.fdiv(builder.fsub(args[0], scaled), builder.fadd(args[0], scaled))
        square, series = builder.fmul(s, s), _floats(2 / 9)
        for coefficient in (2 / 7, 2 / 5, 2 / 3, 2):
            series = _multiply_add(builder, series, square, _floats(coefficient))
        # log 2 comes in two parts: its rounding alone would bias a cohort's log-likelihood.
        octaves, octave = builder.sitofp(shift, _FLOATS), math.log(2) / (1 << 23)
        rest = builder.fmul(octaves, _floats(octave - float(np.float32(octave))))
        return _multiply_add(
            builder, octaves, _floats(octave), _multiply_add(builder, series, s, rest)
        )

    return _lanes(_lanes, _lanes), emit


def _decode_calls(builder: Any, tile: Any) -> list[Any]:
    owners = ir.Constant(_INTS, [lane // CALLS_PER_WORD for lane in range(WIDTH)])
    spread = builder.shuffle_vector(tile, tile, owners)

    def is_set(bit: int) -> Any:
        masks = [1 << (2 * (lane % CALLS_PER_WORD) + bit) for lane in range(WIDTH)]
        return builder.icmp_unsigned(
            "!=", builder.and_(spread, ir.Constant(_INTS, masks)), _ints(0)
        )

    low, high = is_set(0), is_set(1)
    first = builder.select(low, _floats(0), builder.select(high, _floats(1), _floats(2)))
    second = builder.select(high, builder.select(low, _floats(2), _floats(1)), _floats(0))
    return [first, second]


def _decode_dosages(builder: Any, tile: Any) -> list[Any]:
    steps = builder.zext(tile, _INTS)
    called = builder.icmp_unsigned("!=", steps, _ints(MISSING_DOSAGE))
    first = builder.fmul(builder.sitofp(steps, _FLOATS), _floats(1 / STEPS_PER_COPY))
    return [builder.select(called, x, _floats(0)) for x in (first, builder.fsub(_floats(2), first))]


@register_jitable(forceinline=True)  # type: ignore[untyped-decorator]
def words_per_tile(words: Any) -> int:
    return WIDTH if words.itemsize == 1 else WIDTH // CALLS_PER_WORD


@_intrinsic
def decode(_: Any, words: Any, index: Any) -> Any:
    """Copies of each allele in the tile that starts at `words.flat[index]`; none where missing.

    Packed calls come in uint32 words and dosages in bytes. Each gets its own compiled code, and
    a hard call comes out exactly the same from both.
    """
    bits = words.dtype.bitwidth
    length, convert = (
        (WIDTH, _decode_dosages) if bits == 8 else (WIDTH // CALLS_PER_WORD, _decode_calls)
    )

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        tile = _load_vector(
            context, builder, signature, args, ir.VectorType(ir.IntType(bits), length)
        )
        return context.make_tuple(builder, signature.return_type, convert(builder, tile))

    return types.UniTuple(_lanes, 2)(words, types.intp), emit


def _define_operator(python_operator: Any, instruction: str, *operands: Any) -> None:
    def result_type(*given: Any) -> Any:
        return _lanes if given == operands else None

    def binary(left: Any, right: Any) -> Any:
        return result_type(left, right)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*args)

    typer = binary if len(operands) == 2 else lambda operand: result_type(operand)
    type_callable(python_operator)(lambda context: typer)
    lower_builtin(python_operator, *(_LanesType for _ in operands))(emit)


_define_operator(operator.add, "fadd", _lanes, _lanes)
_define_operator(operator.sub, "fsub", _lanes, _lanes)
_define_operator(operator.mul, "fmul", _lanes, _lanes)
_define_operator(operator.truediv, "fdiv", _lanes, _lanes)
_define_operator(operator.neg, "fneg", _lanes)
