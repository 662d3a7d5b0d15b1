"""Sixteen float32 values as one Numba value, so that one pass over a row serves sixteen classes.

A value is a plain LLVM `<16 x float>`: one AVX-512 register, two AVX2 or four NEON registers. Arithmetic
operators work on it, and a number stands for itself in every lane. Offsets count elements of a C-contiguous
array, whatever its shape. Weights are feature-major, and padded to whole vectors of classes.
"""

import inspect
import math
import operator
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from llvmlite.ir import IRBuilder as Builder
from llvmlite.ir import Value
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from manyclass.compute.compile import Context, Signature, Typed

WIDTH = 16
HALF, QUAD = 8, 4
TILE = 256  # bytes that `relabel` takes at once
NO_CLASS = -1e9  # the score of a padding lane
Lanes: TypeAlias = Any
_Emit: TypeAlias = Callable[..., Value]
_Decorator: TypeAlias = Callable[[_Emit], Callable[..., Lanes]]

FLOAT, INT, _BYTE = ir.FloatType(), ir.IntType(32), ir.IntType(8)
FLOATS, INTS = ir.VectorType(FLOAT, WIDTH), ir.VectorType(INT, WIDTH)
_HALF_FLOATS, _QUAD_FLOATS = ir.VectorType(FLOAT, HALF), ir.VectorType(FLOAT, QUAD)
FUSED = ("contract",)


def padded(count: int) -> int:
    """`count` rounded up to whole vectors."""
    return -(-count // WIDTH) * WIDTH


def aligned_zeros(*shape: int, dtype: type = np.float32) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    raw: np.ndarray = np.zeros(size + 64, dtype)
    skip = -raw.ctypes.data % 64 // raw.itemsize
    return raw[skip : skip + size].reshape(shape)


def in_lanes(array: np.ndarray, n_rows: int = 0) -> np.ndarray:
    """An aligned float32 copy of a matrix, with zeros up to whole vectors, and up to `n_rows` if that is more."""
    lanes = aligned_zeros(max(n_rows, len(array)), padded(array.shape[1]))
    lanes[: len(array), : array.shape[1]] = array
    return lanes


def in_panels(rows: np.ndarray, size: int = WIDTH, dtype: type = np.float32) -> np.ndarray:
    """Rows in panels of `size`, (n_panels, n_features, size), in which a column's values lie side by side."""
    (n_whole, rest), width = divmod(len(rows), size), rows.shape[1]
    panels = aligned_zeros(n_whole + (rest > 0), width, size, dtype=dtype)
    panels[:n_whole] = rows[: n_whole * size].reshape(n_whole, size, width).transpose(0, 2, 1)
    panels[n_whole:, :, :rest] = rows[n_whole * size :].T
    return panels


def unpadded(array: np.ndarray, width: int) -> np.ndarray:
    """The first `width` columns, made contiguous in the array's own memory, since a copy would double the peak."""
    compact = array.reshape(-1)[: len(array) * width].reshape(-1, width)
    step = max(1, 2**16 // width)
    for start in range(0, len(array), step):
        compact[start : start + step] = array[start : start + step, :width].copy()
    return compact


class _LanesType(types.Type):
    """Numba's type of a vector."""


LANES = _LanesType("manyclass.Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: object, numba_type: types.Type) -> None:
        super().__init__(manager, numba_type, FLOATS)


def _intrinsic(typer: Callable[..., Typed], emit: _Emit) -> Callable[..., Lanes]:
    typer.__name__, typer.__doc__ = emit.__name__, emit.__doc__
    return intrinsic(typer)


def call(builder: Builder, name: str, result: ir.Type, *arguments: Value, flags: tuple[str, ...] = ()) -> Value:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = builder.module.globals.get(name) or ir.Function(builder.module, kind, name)
    return builder.call(function, arguments, fastmath=flags)


def _picked(builder: Builder, vector: Value, places: Iterable[int]) -> Value:
    order = list(places)
    return builder.shuffle_vector(vector, vector, ir.VectorType(INT, len(order))(order))


def repeated(builder: Builder, scalar: Value, kind: ir.VectorType) -> Value:
    return _picked(builder, builder.insert_element(kind(ir.Undefined), scalar, INT(0)), [0] * kind.count)


def transposed(builder: Builder, vectors: list[Value]) -> list[Value]:
    """The columns of a matrix of sixteen rows, which lie one after another in these vectors: a power of two of them."""
    for _ in range(len(vectors).bit_length() - 1):  # each pass moves the even places before the odd ones
        pairs, halves = list(zip(vectors[::2], vectors[1::2], strict=True)), (range(0, 32, 2), range(1, 32, 2))
        vectors = [builder.shuffle_vector(*pair, INTS(list(half))) for half in halves for pair in pairs]
    return vectors


def _as_lanes(context: Context, builder: Builder, signature: Signature, values: list[Value]) -> list[Lanes]:
    """The arguments, with each number repeated in every lane."""
    return [
        value if kind == LANES else repeated(builder, context.cast(builder, value, kind, types.float32), FLOATS)
        for value, kind in zip(values, signature.args, strict=True)
    ]


def operation(result: types.Type = LANES) -> _Decorator:
    """Turn `emit(builder, *lanes)`, which writes LLVM code, into a function that kernels can call."""

    def define(emit: _Emit) -> Callable[..., Lanes]:
        def lower(context: Context, builder: Builder, signature: Signature, values: list[Value]) -> Value:
            return emit(builder, *_as_lanes(context, builder, signature, values))

        def typer(typing: Context, *arguments: types.Type) -> Typed:
            return result(*arguments), lower

        typer.__signature__ = inspect.signature(emit)  # type: ignore[attr-defined]
        return _intrinsic(typer, emit)

    return define


def _define_operator(symbol: Callable[..., object], instruction: str) -> None:
    def lower(context: Context, builder: Builder, signature: Signature, values: list[Value]) -> Lanes:
        return getattr(builder, instruction)(*_as_lanes(context, builder, signature, values), flags=FUSED)

    type_callable(symbol)(lambda typing: lambda x, y: LANES if LANES in (x, y) else None)
    for pair in [(_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)]:
        lower_builtin(symbol, *pair)(lower)


for _name in ("add", "sub", "mul", "truediv"):
    for _symbol in (_name, f"i{_name}"):
        _define_operator(getattr(operator, _symbol), "f" + _name.removeprefix("true"))


def _address(context: Context, builder: Builder, kind: types.Array, array: Value, offset: Value) -> Value:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [offset])


def _access(pointee: ir.Type | None, result: types.Type | None, *operands: types.Type | None) -> _Decorator:
    """Turn `emit(builder, address, *operands)` into a function of `(array, offset, *operands)` for kernels.

    The address points to a `pointee` in a float32 array. With None for each type, it is to any array's own element.
    """

    def define(emit: _Emit) -> Callable[..., Lanes]:
        def lower(context: Context, builder: Builder, signature: Signature, values: list[Value]) -> Value:
            address = _address(context, builder, signature.args[0], *values[:2])
            target = pointee or context.get_data_type(signature.args[0].dtype)
            return emit(builder, builder.bitcast(address, target.as_pointer()), *values[2:])

        def reader(typing: Context, array: types.Array, offset: types.Integer) -> Typed:
            if pointee and (array.dtype != types.float32 or array.layout != "C"):
                return None
            return (result or array.dtype)(array, types.intp, *(own or array.dtype for own in operands)), lower

        def writer(typing: Context, array: types.Array, offset: types.Integer, value: types.Type) -> Typed:
            return reader(typing, array, offset)

        return _intrinsic(writer if operands else reader, emit)

    return define


@_access(FLOATS, LANES)
def load(builder: Builder, address: Value) -> Lanes:
    return builder.load(address, align=4)


@_access(FLOATS, types.void, LANES)
def store(builder: Builder, address: Value, x: Lanes) -> None:
    builder.store(x, address, align=4)


@_access(_QUAD_FLOATS, LANES)
def load_tiled(builder: Builder, address: Value) -> Lanes:
    """Four values, as abcd abcd abcd abcd."""
    return _picked(builder, builder.load(address, align=4), (lane % QUAD for lane in range(WIDTH)))


@_access(_QUAD_FLOATS, LANES)
def load_repeated(builder: Builder, address: Value) -> Lanes:
    """Four values, as aaaa bbbb cccc dddd."""
    return _picked(builder, builder.load(address, align=4), (lane // QUAD for lane in range(WIDTH)))


@_access(_QUAD_FLOATS, types.void, LANES)
def store_quad_totals(builder: Builder, address: Value, x: Lanes) -> None:
    """Store four sums, each of four neighbouring lanes."""
    # Halves first: neighbours first would become horizontal additions, which are slow.
    halves = ([0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15])
    pairs = builder.fadd(*(_picked(builder, x, half) for half in halves))
    sums = builder.fadd(_picked(builder, pairs, [0, 4, 2, 6]), _picked(builder, pairs, [1, 5, 3, 7]))
    builder.store(sums, address, align=4)


@_access(_HALF_FLOATS, LANES)
def load_half(builder: Builder, address: Value) -> Lanes:
    """Eight values, and zeros in the upper lanes. If only `store_half` takes the result, LLVM computes on eight."""
    return builder.shuffle_vector(builder.load(address, align=4), _HALF_FLOATS(0.0), INTS(list(range(WIDTH))))


@_access(_HALF_FLOATS, types.void, LANES)
def store_half(builder: Builder, address: Value, x: Lanes) -> None:
    """Store the lower eight lanes."""
    builder.store(_picked(builder, x, range(HALF)), address, align=4)


@_access(FLOATS, types.UniTuple(LANES, HALF))
def load_transposed(builder: Builder, address: Value) -> Value:
    """Sixteen rows of eight values, as a tuple of their eight columns."""
    vectors = [builder.load(builder.gep(address, [INT(at)]), align=4) for at in range(HALF)]
    columns = ir.ArrayType(FLOATS, HALF)(ir.Undefined)
    for at, vector in enumerate(transposed(builder, vectors)):
        columns = builder.insert_value(columns, vector, at)
    return columns


@_access(None, None)
def element(builder: Builder, address: Value) -> Value:
    """`array[offset]` without the test for a negative index, which costs as much as the work in a tight loop."""
    return builder.load(address)


@_access(None, types.void, None)
def put(builder: Builder, address: Value, value: Value) -> None:
    """`array[offset] = value`, likewise."""
    builder.store(value, address)


@_access(None, types.void, None)
def add_to(builder: Builder, address: Value, term: Value) -> None:
    """`array[offset] += term`, likewise."""
    add = builder.add if isinstance(term.type, ir.IntType) else partial(builder.fadd, flags=FUSED)
    builder.store(add(builder.load(address), term), address)


@_access(None, types.void)
def prefetch(builder: Builder, address: Value) -> None:
    """Start fetching a cache line. An offset outside the array is harmless."""
    line = builder.bitcast(address, _BYTE.as_pointer())
    call(builder, "llvm.prefetch.p0", ir.VoidType(), line, INT(0), INT(3), INT(1))


@_access(None, None)
def atomic_element(builder: Builder, address: Value) -> Value:
    """`array[offset]`, of 64 bits, read afresh. All that a thread wrote before it changed that is then visible."""
    return builder.load_atomic(address, "acquire", 8)


@_access(None, types.void, None)
def atomic_add(builder: Builder, address: Value, term: Value) -> None:
    """`array[offset] += term`, for integers, as one step that no other thread can come between."""
    builder.atomic_rmw("add", address, term, "acq_rel")


@_access(None, None, None)
def atomic_maximum(builder: Builder, address: Value, value: Value) -> Value:
    """Raise `array[offset]` to at least `value`, likewise, and return what it was."""
    return builder.atomic_rmw("max", address, value, "acq_rel")


@intrinsic
def relabel(typing: Context, labels: types.Array, keys: types.Array, offset: types.Integer, rule: types.Type) -> Typed:
    """Change `TILE` bytes of `labels` by the rule (old, new, low, span): a label `old` becomes `new`, unless its key,
    from `offset` on, lies from `low` to `low + span`, modulo 256."""
    tile = ir.VectorType(_BYTE, TILE)

    def lower(context: Context, builder: Builder, signature: Signature, values: list[Value]) -> None:
        bytes_ = (builder.trunc(builder.extract_value(values[3], at), _BYTE) for at in range(4))
        old, new, low, span = (repeated(builder, own, tile) for own in bytes_)
        address = builder.bitcast(_address(context, builder, labels, values[0], INT(0)), tile.as_pointer())
        key = builder.load(builder.bitcast(_address(context, builder, keys, *values[1:3]), address.type), align=1)
        label, is_outside = builder.load(address, align=1), builder.icmp_unsigned(">", builder.sub(key, low), span)
        moves = builder.and_(builder.icmp_unsigned("==", label, old), is_outside)
        builder.store(builder.select(moves, new, label), address, align=1)

    return types.void(labels, keys, types.intp, types.UniTuple(types.intp, 4)), lower


@operation()
def splat(builder: Builder, x: Lanes) -> Lanes:
    return x


@operation()
def square_root(builder: Builder, x: Lanes) -> Lanes:
    return call(builder, "llvm.sqrt.v16f32", FLOATS, x)


@operation(types.float32)
def total(builder: Builder, x: Lanes) -> Value:
    return call(builder, "llvm.vector.reduce.fadd.v16f32", FLOAT, FLOAT(0), x, flags=("reassoc", "nsz"))
