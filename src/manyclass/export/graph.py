"""Building an ONNX graph with expressions that read as NumPy's do."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import TypeAlias

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

OPSETS = {"": 18, "ai.onnx.ml": 3}
_IR_VERSION = 8  # the first that has those
_ML_OPERATORS = ("LabelEncoder", "TreeEnsembleRegressor")
_BLOCK_CELLS, _MAX_BLOCK_ROWS = 2**21, 1024

Operand: TypeAlias = "Tensor | ArrayLike"


class Graph:
    """Nodes and constants. No name that it makes up is among the `reserved` ones."""

    def __init__(self, reserved: Sequence[str]) -> None:
        taken = set(reserved)
        self._names = (name for number in count() if (name := f"_{number}") not in taken)
        self._nodes, self._constants = list[onnx.NodeProto](), list[onnx.TensorProto]()
        self._inputs, self._outputs = list[onnx.ValueInfoProto](), list[onnx.ValueInfoProto]()
        self._row_cells, self._read = 1, set[str]()

    def input(self, name: str, dtype: DTypeLike, width: int = 1) -> "Tensor":
        self._inputs.append(_described(tensor := Tensor(self, name, dtype), ["n", width]))
        return tensor

    def output(self, name: str, tensor: "Tensor", *shape: int) -> None:
        self._nodes.append(helper.make_node("Identity", [tensor.name], [name]))
        self._outputs.append(_described(Tensor(self, name, tensor.dtype), ["n", *shape]))

    def constant(self, values: Operand, dtype: DTypeLike | None = None) -> "Tensor":
        """The values as a tensor, unless they are one."""
        if isinstance(values, Tensor):
            return values
        array = np.asarray(values, dtype)
        self._constants.append(numpy_helper.from_array(array, name := next(self._names)))
        return Tensor(self, name, array.dtype)

    def node(
        self, operator: str, inputs: Sequence["Tensor"], dtypes: Sequence[DTypeLike], **attributes: object
    ) -> list["Tensor"]:
        """Add a node, and return its outputs, which have these `dtypes`."""
        outputs = [Tensor(self, next(self._names), dtype) for dtype in dtypes]
        read, written = ([own.name for own in tensors] for tensors in (inputs, outputs))
        domain = "ai.onnx.ml" if operator in _ML_OPERATORS else None
        node = helper.make_node(operator, read, written, written[0], domain=domain)  # older optimisers need its name
        node.attribute.extend(_attribute(name, value) for name, value in attributes.items())
        self._nodes.append(node)
        self._read.update(node.input)
        return outputs

    def scan(
        self, step: Callable[..., Sequence["Tensor"]], states: Sequence["Tensor"], items: Sequence["Tensor"]
    ) -> list["Tensor"]:
        """Call `step(*states, *item)` along the first axis of the `items`.

        It returns the new states, and then any results. This gives the last states, and then the results stacked.
        """
        given = [Tensor(self, next(self._names), own.dtype) for own in (*states, *items)]
        outer, self._nodes = self._nodes, []
        results = [own.apply("Identity") for own in step(*given)]
        inputs, outputs = (list(map(_described, tensors)) for tensors in (given, results))
        body, self._nodes = helper.make_graph(self._nodes, next(self._names), inputs, outputs), outer
        dtypes = [own.dtype for own in results]
        return self.node("Scan", [*states, *items], dtypes, body=body, num_scan_inputs=len(items))

    def holds(self, row_cells: int) -> None:
        """Note that some tensor has this many cells for each row, which bounds the rows of a block."""
        self._row_cells = max(self._row_cells, row_cells)

    def in_blocks(self, work: Callable[["Tensor"], "Tensor"], rows: "Tensor", width: int) -> "Tensor":
        """`work(rows)`, of this `width`, a block of rows at a time, so that a large batch takes no more memory."""
        limit, n_rows = Tensor(self, next(self._names), np.int64), rows.apply("Shape", end=1, dtype=np.int64).reshape()
        size = limit.apply("Min", n_rows).apply("Max", 1)
        # A row of zeros fills the last block, and the only one if there are no rows: a scan cannot be empty.
        rows, n_blocks = rows.apply("Pad", self.constant([0, 0, 1, 0])), (n_rows.apply("Max", 1) + size - 1) / size
        padded = self.constant(0).apply("Range", n_blocks * size, 1).apply("Min", n_rows)
        shape = self.constant([-1]).apply("Concat", size.reshape(1), axis=0)
        (results,) = self.scan(lambda ids: [work(rows.take(ids, axis=0))], [], [padded.apply("Reshape", shape)])
        known = np.clip(_BLOCK_CELLS // self._row_cells, 1, _MAX_BLOCK_ROWS)  # only now that the work has been built
        self._constants.append(numpy_helper.from_array(np.array(known, np.int64), limit.name))
        return results.reshape(-1, width).apply("Slice", self.constant([0]), n_rows.reshape(1))

    def model(self, metadata: dict[str, str], version: str) -> onnx.ModelProto:
        opsets = [helper.make_opsetid(*pair) for pair in OPSETS.items()]
        constants = [own for own in self._constants if own.name in self._read]  # a runtime would warn of the others
        graph = helper.make_graph(self._nodes, "manyclass", self._inputs, self._outputs, constants)
        made = {"producer_name": "manyclass", "producer_version": version, "ir_version": _IR_VERSION}
        helper.set_model_props(model := helper.make_model(graph, opset_imports=opsets, **made), metadata)
        return model


def _element_type(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _described(tensor: "Tensor", shape: Sequence[str | int] | None = None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(tensor.name, _element_type(tensor.dtype), shape)


def _attribute(name: str, value: object) -> onnx.AttributeProto:
    """As `make_attribute`, which is too slow for the millions of numbers in a forest."""
    if not isinstance(value, np.ndarray):
        return helper.make_attribute(name, value)
    if value.dtype.kind == "f":
        return onnx.AttributeProto(name=name, type=onnx.AttributeProto.FLOATS, floats=value.tolist())
    return onnx.AttributeProto(name=name, type=onnx.AttributeProto.INTS, ints=value.astype(np.int64).tolist())


def _operator(name: str, is_swapped: bool = False, dtype: DTypeLike | None = None) -> Callable[..., "Tensor"]:
    def method(self: "Tensor", other: Operand) -> "Tensor":
        left, right = (self.like(other), self) if is_swapped else (self, other)
        return left.apply(name, right, dtype=dtype)

    return method


class Tensor:
    """A value in a graph. A number or an array that meets one becomes a constant of its type."""

    __array_ufunc__ = None  # so that NumPy leaves `array * tensor` to the tensor

    def __init__(self, graph: Graph, name: str, dtype: DTypeLike) -> None:
        self.graph, self.name, self.dtype = graph, name, np.dtype(dtype)

    def like(self, values: Operand) -> "Tensor":
        return self.graph.constant(values, self.dtype)

    def apply(self, operator: str, *others: Operand, dtype: DTypeLike | None = None, **attributes: object) -> "Tensor":
        """The result of an operator on this and `others`, of this type unless `dtype` says otherwise."""
        inputs = [self, *map(self.like, others)]
        return self.graph.node(operator, inputs, [self.dtype if dtype is None else dtype], **attributes)[0]

    __add__, __radd__, __sub__, __rsub__ = _operator("Add"), _operator("Add"), _operator("Sub"), _operator("Sub", True)
    __mul__, __rmul__, __matmul__ = _operator("Mul"), _operator("Mul"), _operator("MatMul")
    __truediv__, __rtruediv__, __mod__ = _operator("Div"), _operator("Div", True), _operator("Mod")
    __lt__, __gt__ = _operator("Less", dtype=bool), _operator("Greater", dtype=bool)
    __le__, __ge__ = _operator("LessOrEqual", dtype=bool), _operator("GreaterOrEqual", dtype=bool)
    __and__, __or__, equals = _operator("And"), _operator("Or"), _operator("Equal", dtype=bool)
    maximum, minimum = _operator("Max"), _operator("Min")

    def __neg__(self) -> "Tensor":
        return self.apply("Neg")

    def __invert__(self) -> "Tensor":
        return self.apply("Not")

    def __abs__(self) -> "Tensor":
        return self.apply("Abs")

    def exp(self) -> "Tensor":
        return self.apply("Exp")

    def log(self) -> "Tensor":
        return self.apply("Log")

    def is_nan(self) -> "Tensor":
        return self.apply("IsNaN", dtype=bool)

    def astype(self, dtype: DTypeLike) -> "Tensor":
        return self if self.dtype == dtype else self.apply("Cast", dtype=dtype, to=_element_type(dtype))

    def reshape(self, *shape: int) -> "Tensor":
        """A size of 0 keeps the size of that axis."""
        return self.apply("Reshape", self.graph.constant(shape, np.int64))

    def take(self, indices: Operand, axis: int = 1) -> "Tensor":
        return self.apply("Gather", self.graph.constant(indices, np.int64), axis=axis)

    def take_along(self, indices: "Tensor") -> "Tensor":
        """Each row's cells at its own `indices`."""
        return self.apply("GatherElements", indices, axis=1)

    def _reduced(self, operator: str, axis: int, keepdims: bool) -> "Tensor":
        return self.apply(operator, self.graph.constant([axis]), keepdims=int(keepdims))

    def sum(self, axis: int = 1, keepdims: bool = True) -> "Tensor":
        return self._reduced("ReduceSum", axis, keepdims)

    def max(self, axis: int = 1, keepdims: bool = True) -> "Tensor":
        return self._reduced("ReduceMax", axis, keepdims)

    def min(self, axis: int = 1, keepdims: bool = True) -> "Tensor":
        return self._reduced("ReduceMin", axis, keepdims)

    def cumsum(self, exclusive: bool = False) -> "Tensor":
        return self.apply("CumSum", self.graph.constant(1), exclusive=int(exclusive))

    def argmax(self) -> "Tensor":
        """The first place of each row's largest cell, (n_samples, 1)."""
        return self.apply("ArgMax", dtype=np.int64, axis=1)
