"""Sixteen float32 values as one Numba value, so that one pass over a row serves sixteen classes.

A value is a plain LLVM `<16 x float>`: one AVX-512 register, two AVX2 or four NEON registers. Arithmetic
operators work on it, and a number stands for itself in every lane. Offsets count elements of a C-contiguous
array, whatever its shape.
"""

import inspect
import math
import operator
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext as Context
from numba.core.typing import Signature
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16
HALF, QUAD = 8, 4
TILE = 256  # bytes that `relabel` takes at once
TAGS = 1024
NO_CLASS = -1e9  # the score of a padding lane
Lanes: TypeAlias = Any
Typed: TypeAlias = tuple[Signature, Callable[..., object]] | None  # an intrinsic's signature and code, if it applies

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_FLOATS, _INTS = ir.VectorType(_FLOAT, WIDTH), ir.VectorType(_INT, WIDTH)
_HALF_FLOATS, _QUAD_FLOATS = ir.VectorType(_FLOAT, HALF), ir.VectorType(_FLOAT, QUAD)
_FUSED = ("contract",)


def padded(count: int) -> int:
    """`count` rounded up to whole vectors."""
    return -(-count // WIDTH) * WIDTH


def aligned_zeros(*shape: int, dtype: type = np.float32) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    raw: np.ndarray = np.zeros(size + WIDTH, dtype)
    skip = -raw.ctypes.data % 64 // raw.itemsize
    return raw[skip : skip + size].reshape(shape)


def unpadded(array: np.ndarray, width: int) -> np.ndarray:
    """The first `width` columns, made contiguous in the array's own memory, since a copy would double the peak."""
    compact = array.reshape(-1)[: len(array) * width].reshape(-1, width)
    step = max(1, 2**16 // width)
    for start in range(0, len(array), step):
        compact[start : start + step] = array[start : start + step, :width].copy()
    return compact


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="manyclass.Lanes")


_LANES = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _as_lanes(context: Any, builder: Any, signature: Any, values: Any) -> list[Lanes]:
    def widen(value: Any, numba_type: Any) -> Lanes:
        if numba_type == _LANES:
            return value
        scalar = context.cast(builder, value, numba_type, types.float32)
        first = builder.insert_element(_FLOATS(ir.Undefined), scalar, _INT(0))
        return builder.shuffle_vector(first, first, _INTS(0))

    return [widen(*pair) for pair in zip(values, signature.args, strict=True)]


def _operation(result: Any = _LANES) -> Callable[[Callable[..., Any]], Any]:
    """Turn `emit(builder, *lanes)`, which writes LLVM code, into a function that kernels can call."""

    def define(emit: Callable[..., Any]) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return emit(builder, *_as_lanes(context, builder, signature, values))

        def typer(typing: Any, *arguments: Any) -> Any:
            return result(*arguments), lower

        typer.__name__, typer.__signature__ = emit.__name__, inspect.signature(emit)  # type: ignore[attr-defined]
        return intrinsic(typer)

    return define


def _define_operator(symbol: Any, instruction: str) -> None:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Lanes:
        return getattr(builder, instruction)(*_as_lanes(context, builder, signature, values), flags=_FUSED)

    type_callable(symbol)(lambda typing: lambda x, y: _LANES if _LANES in (x, y) else None)
    for pair in [(_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)]:
        lower_builtin(symbol, *pair)(lower)


for _name in ("add", "sub", "mul", "truediv"):
    for _symbol in (_name, f"i{_name}"):
        _define_operator(getattr(operator, _symbol), "f" + _name.removeprefix("true"))


def _call(builder: Any, name: str, result: Any, *arguments: Any, flags: tuple[str, ...] = ()) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments, fastmath=flags)


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any, pointee: Any = _FLOATS) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), pointee.as_pointer())


def _holds_lanes(array_type: Any) -> bool:
    return bool(array_type.dtype == types.float32 and array_type.layout == "C")


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Lanes:
        return builder.load(_address(context, builder, array, *values), align=4)

    return (_LANES(array, types.intp), lower) if _holds_lanes(array) else None


@intrinsic
def store(typing: Any, array: Any, offset: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=4)

    return (types.void(array, types.intp, _LANES), lower) if _holds_lanes(array) else None


def _picked(builder: Any, vector: Any, places: Iterable[int]) -> Any:
    order = list(places)
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT, len(order))(order))


def _quad_loader(places: list[int]) -> Any:
    @intrinsic
    def load_quad(typing: Any, array: Any, offset: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Lanes:
            quad = builder.load(_address(context, builder, array, values[0], values[1], _QUAD_FLOATS), align=4)
            return _picked(builder, quad, places)

        return (_LANES(array, types.intp), lower) if _holds_lanes(array) else None

    return load_quad


load_tiled = _quad_loader([lane % QUAD for lane in range(WIDTH)])  # four values, as abcd abcd abcd abcd
load_repeated = _quad_loader([lane // QUAD for lane in range(WIDTH)])  # as aaaa bbbb cccc dddd


@intrinsic
def store_quad_totals(typing: Any, array: Any, offset: Any, value: Any) -> Any:
    """Four sums, each of four neighbouring lanes."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        # Halves first: neighbours first would become horizontal additions, which are slow.
        halves = ([0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15])
        pairs = builder.fadd(*(_picked(builder, values[2], half) for half in halves))
        sums = builder.fadd(_picked(builder, pairs, [0, 4, 2, 6]), _picked(builder, pairs, [1, 5, 3, 7]))
        builder.store(sums, _address(context, builder, array, values[0], values[1], _QUAD_FLOATS), align=4)

    return (types.void(array, types.intp, _LANES), lower) if _holds_lanes(array) else None


@intrinsic
def load_half(typing: Context, array: types.Array, offset: types.Integer) -> Typed:
    """Eight values, and zeros in the upper lanes. If only `store_half` takes the result, LLVM computes on eight."""

    def lower(context: Context, builder: ir.IRBuilder, signature: Signature, values: list[ir.Value]) -> Lanes:
        half = builder.load(_address(context, builder, array, values[0], values[1], _HALF_FLOATS), align=4)
        return builder.shuffle_vector(half, _HALF_FLOATS(0.0), _INTS(list(range(WIDTH))))

    return (_LANES(array, types.intp), lower) if _holds_lanes(array) else None


@intrinsic
def store_half(typing: Context, array: types.Array, offset: types.Integer, value: Lanes) -> Typed:
    """Store the lower eight lanes."""

    def lower(context: Context, builder: ir.IRBuilder, signature: Signature, values: list[ir.Value]) -> None:
        address = _address(context, builder, array, values[0], values[1], _HALF_FLOATS)
        builder.store(_picked(builder, values[2], range(HALF)), address, align=4)

    return (types.void(array, types.intp, _LANES), lower) if _holds_lanes(array) else None


@intrinsic
def load_transposed(typing: Context, array: types.Array, offset: types.Integer) -> Typed:
    """Sixteen rows of eight values, as a tuple of their eight columns."""
    columns = types.UniTuple(_LANES, HALF)

    def lower(context: Context, builder: ir.IRBuilder, signature: Signature, values: list[ir.Value]) -> ir.Value:
        first = _address(context, builder, array, *values)
        vectors = [builder.load(builder.gep(first, [_INT(at)]), align=4) for at in range(HALF)]
        for _ in range(3):  # each pass moves the even places before the odd ones
            pairs, halves = list(zip(vectors[::2], vectors[1::2], strict=True)), (range(0, 32, 2), range(1, 32, 2))
            vectors = [builder.shuffle_vector(*pair, _INTS(list(half))) for half in halves for pair in pairs]
        return context.make_tuple(builder, columns, vectors)

    return (columns(array, types.intp), lower) if _holds_lanes(array) else None


@intrinsic
def relabel(
    typing: Context, labels: types.Array, keys: types.Array, offset: types.Integer, rule: types.UniTuple
) -> Typed:
    """Change `TILE` bytes of `labels` by the rule (old, new, low, span): a label `old` becomes `new`, unless its key,
    from `offset` on, lies from `low` to `low + span`, modulo 256."""
    tile = ir.VectorType(ir.IntType(8), TILE)

    def lower(context: Context, builder: ir.IRBuilder, signature: Signature, values: list[ir.Value]) -> None:
        bytes_ = (builder.trunc(own, tile.element) for own in cgutils.unpack_tuple(builder, values[3]))
        firsts = [builder.insert_element(tile(ir.Undefined), own, _INT(0)) for own in bytes_]
        old, new, low, span = (_picked(builder, first, [0] * TILE) for first in firsts)
        address = _address(context, builder, labels, values[0], _INT(0), tile)
        key = builder.load(_address(context, builder, keys, values[1], values[2], tile), align=1)
        label, is_outside = builder.load(address, align=1), builder.icmp_unsigned(">", builder.sub(key, low), span)
        moves = builder.and_(builder.icmp_unsigned("==", label, old), is_outside)
        builder.store(builder.select(moves, new, label), address, align=1)

    return types.void(labels, keys, types.intp, types.UniTuple(types.intp, 4)), lower


@intrinsic
def put(typing: Context, array: types.Array, offset: types.Integer, value: types.Number) -> Typed:
    """`array[offset] = value`, without the test for a negative index."""

    def lower(context: Context, builder: ir.IRBuilder, signature: Signature, values: list[ir.Value]) -> None:
        address = _address(context, builder, array, values[0], values[1], context.get_data_type(array.dtype))
        builder.store(values[2], address)

    return types.void(array, types.intp, array.dtype), lower


@intrinsic
def element(typing: Any, array: Any, offset: Any) -> Any:
    """`array[offset]` without the test for a negative index, which costs as much as the work in a tight loop."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values[0], values[1], context.get_data_type(array.dtype)))

    return array.dtype(array, types.intp), lower


@intrinsic
def add_to(typing: Any, array: Any, offset: Any, term: Any) -> Any:
    """`array[offset] += term`, likewise."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, array, values[0], values[1], context.get_data_type(array.dtype))
        add = builder.add if isinstance(array.dtype, types.Integer) else partial(builder.fadd, flags=_FUSED)
        builder.store(add(builder.load(address), values[2]), address)

    return types.void(array, types.intp, array.dtype), lower


@intrinsic
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    """Start fetching a cache line. An offset outside the array is harmless."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, array, values[0], values[1], ir.IntType(8))
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(3), _INT(1))

    return types.void(array, types.intp), lower


def _larger(builder: Any, x: Lanes, y: Lanes) -> Lanes:
    return builder.select(builder.fcmp_ordered(">", x, y), x, y)


def _polynomial(builder: Any, x: Lanes, coefficients: list[float]) -> Lanes:
    value = _FLOATS(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        value = builder.fadd(builder.fmul(value, x, flags=_FUSED), _FLOATS(coefficient), flags=_FUSED)
    return value


@_operation()
def splat(builder: Any, x: Lanes) -> Lanes:
    return x


@_operation()
def maximum(builder: Any, x: Lanes, y: Lanes) -> Lanes:
    return _larger(builder, x, y)


@_operation()
def minimum(builder: Any, x: Lanes, y: Lanes) -> Lanes:
    return builder.select(builder.fcmp_ordered("<", x, y), x, y)


@_operation()
def if_greater(builder: Any, x: Lanes, y: Lanes, yes: Lanes, no: Lanes) -> Lanes:
    return builder.select(builder.fcmp_ordered(">", x, y), yes, no)


@_operation()
def in_lane(builder: Any, lane: Lanes, inside: Lanes, outside: Lanes) -> Lanes:
    """`inside` in the lane with this number, if there is one, and `outside` in the others."""
    return builder.select(builder.fcmp_ordered("==", lane, _FLOATS([float(k) for k in range(WIDTH)])), inside, outside)


@_operation()
def absolute(builder: Any, x: Lanes) -> Lanes:
    return _call(builder, "llvm.fabs.v16f32", _FLOATS, x)


@intrinsic
def tagged(typing: Any, x: Any, first: Any) -> Any:
    """Lane k carries the number `first + k`, below `TAGS`, in its last bits: a maximum then also says where it is."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Lanes:
        start = builder.insert_element(_INTS(ir.Undefined), builder.trunc(values[1], _INT), _INT(0))
        numbers = builder.add(builder.shuffle_vector(start, start, _INTS(0)), _INTS(list(range(WIDTH))))
        bits = builder.and_(builder.bitcast(values[0], _INTS), _INTS(-TAGS))
        return builder.bitcast(builder.or_(bits, numbers), _FLOATS)

    return _LANES(_LANES, types.intp), lower


@_operation(types.int32)
def tag_of_largest(builder: Any, x: Lanes) -> Any:
    top = _call(builder, "llvm.vector.reduce.fmax.v16f32", _FLOAT, x, flags=("nnan", "nsz"))
    return builder.and_(builder.bitcast(top, _INT), _INT(TAGS - 1))


@_operation(types.float32)
def total(builder: Any, x: Lanes) -> Any:
    return _call(builder, "llvm.vector.reduce.fadd.v16f32", _FLOAT, _FLOAT(0), x, flags=("reassoc", "nsz"))


@_operation(types.float32)
def largest(builder: Any, x: Lanes) -> Any:
    return _call(builder, "llvm.vector.reduce.fmax.v16f32", _FLOAT, x, flags=("nnan", "nsz"))


@_operation()
def exp(builder: Any, x: Lanes) -> Lanes:
    """For x under 88. Anything below -45 counts as -45, which keeps later products clear of slow subnormals."""
    x = _larger(builder, x, _FLOATS(-45.0))
    whole = _call(builder, "llvm.rint.v16f32", _FLOATS, builder.fmul(x, _FLOATS(1 / math.log(2))))
    rest = builder.fsub(x, builder.fmul(whole, _FLOATS(math.log(2)), flags=_FUSED), flags=_FUSED)
    series = _polynomial(builder, rest, [1 / math.factorial(power) for power in range(7)])
    exponent = builder.shl(builder.fptosi(whole, _INTS), _INTS(23))
    return builder.bitcast(builder.add(builder.bitcast(series, _INTS), exponent), _FLOATS)


@_operation()
def log(builder: Any, x: Lanes) -> Lanes:
    """For positive normal numbers."""
    bits = builder.bitcast(x, _INTS)
    root_half = _INTS(int(np.float32(math.sqrt(0.5)).view(np.int32)))
    exponent = builder.ashr(builder.sub(bits, root_half), _INTS(23))
    mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, _INTS(23))), _FLOATS)  # 0.71 to 1.41
    ratio = builder.fdiv(builder.fsub(mantissa, _FLOATS(1.0)), builder.fadd(mantissa, _FLOATS(1.0)))
    series = _polynomial(builder, builder.fmul(ratio, ratio), [2 / odd for odd in (1, 3, 5, 7)])
    whole = builder.fmul(builder.sitofp(exponent, _FLOATS), _FLOATS(math.log(2)), flags=_FUSED)
    return builder.fadd(whole, builder.fmul(ratio, series, flags=_FUSED), flags=_FUSED)
