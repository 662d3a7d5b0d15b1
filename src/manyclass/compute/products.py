"""A float32 matrix product that kernels can call, for matrices that lie in one array.

A panel of the right matrix is copied to where it fits the first-level cache, and a tile of sums stays in registers.
Each sum runs over its terms in order, in a lane of its own, so no value depends on what was computed with it. The loops
are written as LLVM code, which lets one tile have any shape, and spares Numba's slow typing.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from llvmlite import ir
from llvmlite.ir import IRBuilder as Builder
from llvmlite.ir import Value
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from manyclass.compute.compile import HAS_WIDE_REGISTERS, Context, Signature, Typed
from manyclass.compute.lanes import FLOATS, FUSED, WIDTH, repeated, transposed

# Sixteen sums keep two multiply-add units busy. Narrower registers have room for four.
_ROWS, _VECTORS = (8, 2) if HAS_WIDE_REGISTERS else (4, 1)
_DEPTH = 256  # the rows of a panel
_INDEX = ir.IntType(64)


@intrinsic
def multiply(
    typing: Context, memory: types.Array, out: types.Integer, left: types.Type, right: types.Type, shape: types.Type
) -> Typed:
    """`out = left @ right`, for the `shape` (n_rows, n_terms, n_columns), whose columns are whole vectors.

    `out` is the offset in `memory` of a C-contiguous matrix. The others are each (offset, step from row to row, step
    from column to column), and one step of `right` is 1. It works in whole tiles: `out` and `left` need room for a
    multiple of eight rows, and a transposed `right` for a multiple of sixteen.
    """

    def lower(context: Context, builder: Builder, signature: Signature, values: list[Value]) -> None:
        arguments = [context.make_array(memory)(context, builder, values[0]).data, values[1]]
        arguments += [number for own in values[2:] for number in cgutils.unpack_tuple(builder, own)]
        kind = ir.FunctionType(ir.VoidType(), [own.type for own in arguments])
        function = cgutils.get_or_insert_function(builder.module, kind, "manyclass_multiply")
        if function.is_declaration:
            _Product(function).write()
        builder.call(function, arguments)

    triple = types.UniTuple(types.int64, 3)
    return (types.void(memory, types.int64, triple, triple, triple), lower) if memory.dtype == types.float32 else None


class _Matrix(NamedTuple):
    """A matrix in the code that `builder` writes."""

    builder: Builder
    address: Value
    row_step: Value
    column_step: Value

    def at(self, row: Value | int, column: Value | int) -> "_Matrix":
        """The part from this row and column on."""
        address = self.address
        for index, step in ((row, self.row_step), (column, self.column_step)):
            if index != 0:
                offset = self.builder.mul(_INDEX(index) if isinstance(index, int) else index, step)
                address = self.builder.gep(address, [offset])
        return self._replace(address=address)

    def load(self) -> Value:
        """The vector that starts here."""
        return self.builder.load(self.builder.bitcast(self.address, FLOATS.as_pointer()), align=4)

    def store(self, vector: Value) -> None:
        self.builder.store(vector, self.builder.bitcast(self.address, FLOATS.as_pointer()), align=4)


class _Product:
    """Writes the one function that all uses of `multiply` in a kernel call."""

    def __init__(self, function: ir.Function) -> None:
        function.linkage = "linkonce_odr"
        function.attributes.add("noinline")
        self._builder, self._arguments = Builder(function.append_basic_block()), function.args

    def write(self) -> None:
        builder, (data, start, *numbers) = self._builder, self._arguments
        n_rows, n_terms, n_columns = numbers[6:]
        out, left, right = (
            _Matrix(builder, builder.gep(data, [offset]), *steps)
            for offset, *steps in ((start, n_columns, _INDEX(1)), numbers[:3], numbers[3:6])
        )
        stack = builder.bitcast(cgutils.alloca_once(builder, FLOATS, _DEPTH * _VECTORS), data.type)
        panel = _Matrix(builder, stack, _INDEX(_VECTORS * WIDTH), _INDEX(1))
        with self._loop(n_terms, _DEPTH) as (term, depth), self._loop(n_columns, _VECTORS * WIDTH) as (column, width):
            self._copy(right.at(term, column), panel, depth, width)
            adds = builder.icmp_signed(">", term, _INDEX(0))
            for size in range(WIDTH, (_VECTORS + 1) * WIDTH, WIDTH):  # the last panel may be narrower
                is_so_wide = builder.icmp_signed("==", width, _INDEX(size))
                with builder.if_then(is_so_wide), self._loop(n_rows, _ROWS) as (row, _):
                    self._tile(out.at(row, column), left.at(row, term), panel, depth, size, adds)
        builder.ret_void()

    def _copy(self, right: _Matrix, panel: _Matrix, depth: Value, width: Value) -> None:
        """Copy the corner of `right` to the panel."""
        builder = self._builder
        is_plain = builder.icmp_signed("==", right.column_step, _INDEX(1))
        with self._loop(width, WIDTH) as (column, _), builder.if_else(is_plain) as (if_plain, if_transposed):
            with if_plain, self._loop(depth, 1) as (term, _):
                panel.at(term, column).store(right.at(term, column).load())
            with if_transposed, self._loop(depth, WIDTH) as (term, _):
                source, target = right.at(term, column), panel.at(term, column)
                for row, vector in enumerate(transposed(builder, [source.at(0, at).load() for at in range(WIDTH)])):
                    target.at(row, 0).store(vector)

    def _tile(self, out: _Matrix, left: _Matrix, panel: _Matrix, depth: Value, width: int, adds: Value) -> None:
        """Multiply the first rows of `left` by the panel, and set those of `out`, or add to them."""
        builder, columns = self._builder, range(0, width, WIDTH)
        places = [(row, column) for row in range(_ROWS) for column in columns]
        sums = {place: cgutils.alloca_once_value(builder, FLOATS(0.0)) for place in places}
        with builder.if_then(adds):
            for place in places:
                builder.store(out.at(*place).load(), sums[place])
        with self._loop(depth, 1) as (term, _):
            factors = {column: panel.at(term, column).load() for column in columns}
            for row in range(_ROWS):
                x = repeated(builder, builder.load(left.at(row, term).address), FLOATS)
                for column in columns:
                    total, product = sums[row, column], builder.fmul(x, factors[column], flags=FUSED)
                    builder.store(builder.fadd(builder.load(total), product, flags=FUSED), total)
        for place in places:
            out.at(*place).store(builder.load(sums[place]))

    @contextmanager
    def _loop(self, count: Value, size: int) -> Iterator[tuple[Value, Value]]:
        """Loop over `range(count)` in blocks of `size`, with the start and the length of each."""
        builder, step = self._builder, _INDEX(size)
        with cgutils.for_range_slice(builder, _INDEX(0), count, step) as (start, _):
            rest = builder.sub(count, start)
            yield start, builder.select(builder.icmp_signed("<", rest, step), rest, step)
