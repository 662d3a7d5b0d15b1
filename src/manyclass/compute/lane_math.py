"""Comparisons, maxima, `exp` and `log` on the vectors of `lanes`, without branches."""

import math

import numpy as np
from llvmlite.ir import IRBuilder as Builder
from llvmlite.ir import Value
from numba import types
from numba.extending import intrinsic

from manyclass.compute.compile import Context, Signature, Typed
from manyclass.compute.lanes import FLOAT, FLOATS, FUSED, INT, INTS, LANES, WIDTH, Lanes, call, operation, repeated

TAGS = 1024


def _larger(builder: Builder, x: Lanes, y: Lanes) -> Lanes:
    return builder.select(builder.fcmp_ordered(">", x, y), x, y)


def _polynomial(builder: Builder, x: Lanes, coefficients: list[float]) -> Lanes:
    value = FLOATS(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        value = builder.fadd(builder.fmul(value, x, flags=FUSED), FLOATS(coefficient), flags=FUSED)
    return value


@operation()
def maximum(builder: Builder, x: Lanes, y: Lanes) -> Lanes:
    return _larger(builder, x, y)


@operation()
def minimum(builder: Builder, x: Lanes, y: Lanes) -> Lanes:
    return builder.select(builder.fcmp_ordered("<", x, y), x, y)


@operation()
def if_greater(builder: Builder, x: Lanes, y: Lanes, yes: Lanes, no: Lanes) -> Lanes:
    return builder.select(builder.fcmp_ordered(">", x, y), yes, no)


@operation()
def in_lane(builder: Builder, lane: Lanes, inside: Lanes, outside: Lanes) -> Lanes:
    """`inside` in the lane with this number, if there is one, and `outside` in the others."""
    return builder.select(builder.fcmp_ordered("==", lane, FLOATS([float(k) for k in range(WIDTH)])), inside, outside)


@operation()
def absolute(builder: Builder, x: Lanes) -> Lanes:
    return call(builder, "llvm.fabs.v16f32", FLOATS, x)


@intrinsic
def tagged(typing: Context, x: types.Type, first: types.Integer) -> Typed:
    """Put the number `first + k`, below `TAGS`, in the last bits of lane k: a maximum then also says where it is."""

    def lower(context: Context, builder: Builder, signature: Signature, values: list[Value]) -> Lanes:
        numbers = builder.add(repeated(builder, builder.trunc(values[1], INT), INTS), INTS(list(range(WIDTH))))
        bits = builder.and_(builder.bitcast(values[0], INTS), INTS(-TAGS))
        return builder.bitcast(builder.or_(bits, numbers), FLOATS)

    return LANES(LANES, types.intp), lower


@operation(types.int32)
def tag_of_largest(builder: Builder, x: Lanes) -> Value:
    top = call(builder, "llvm.vector.reduce.fmax.v16f32", FLOAT, x, flags=("nnan", "nsz"))
    return builder.and_(builder.bitcast(top, INT), INT(TAGS - 1))


@operation(types.float32)
def largest(builder: Builder, x: Lanes) -> Value:
    return call(builder, "llvm.vector.reduce.fmax.v16f32", FLOAT, x, flags=("nnan", "nsz"))


@operation()
def exp(builder: Builder, x: Lanes) -> Lanes:
    """e to the x, for x under 88. Below -45 counts as -45, which keeps later products clear of slow subnormals."""
    x = _larger(builder, x, FLOATS(-45.0))
    whole = call(builder, "llvm.rint.v16f32", FLOATS, builder.fmul(x, FLOATS(1 / math.log(2))))
    rest = builder.fsub(x, builder.fmul(whole, FLOATS(math.log(2)), flags=FUSED), flags=FUSED)
    series = _polynomial(builder, rest, [1 / math.factorial(power) for power in range(7)])
    exponent = builder.shl(builder.fptosi(whole, INTS), INTS(23))
    return builder.bitcast(builder.add(builder.bitcast(series, INTS), exponent), FLOATS)


@operation()
def log(builder: Builder, x: Lanes) -> Lanes:
    """The natural logarithm, for positive normal numbers."""
    bits = builder.bitcast(x, INTS)
    root_half = INTS(int(np.float32(math.sqrt(0.5)).view(np.int32)))
    exponent = builder.ashr(builder.sub(bits, root_half), INTS(23))
    mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, INTS(23))), FLOATS)  # 0.71 to 1.41
    ratio = builder.fdiv(builder.fsub(mantissa, FLOATS(1.0)), builder.fadd(mantissa, FLOATS(1.0)))
    series = _polynomial(builder, builder.fmul(ratio, ratio), [2 / odd for odd in (1, 3, 5, 7)])
    whole = builder.fmul(builder.sitofp(exponent, FLOATS), FLOATS(math.log(2)), flags=FUSED)
    return builder.fadd(whole, builder.fmul(ratio, series, flags=FUSED), flags=FUSED)


@intrinsic
def accumulate(typing: Context, total: types.Float, term: types.Float) -> Typed:
    """`total + term`, with leave to add a loop's terms in any order, which lets the loop use vectors."""
    signature = types.float64(types.float64, types.float64)
    return signature, lambda context, builder, _, values: builder.fadd(*values, flags=("reassoc", "contract"))
