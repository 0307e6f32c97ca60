"""A small builder of ONNX graphs, which hides what moved from attribute to input between opsets."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import onnx
from numpy.typing import ArrayLike

from conformance.core.dtypes import numpy_dtype, rounded
from conformance.core.outcome import Declined


@dataclass(frozen=True)
class Value:
    """A tensor in a graph. `dtype` and `axes` are known for the graph's inputs only."""

    graph: "GraphBuilder"
    name: str
    dtype: str = ""
    axes: tuple[str | int, ...] = ()

    def axis(self, dim: int) -> int:
        """Nodes count axes from the end only from opset 11."""
        return dim % len(self.axes) if self.graph.opset < 11 and self.axes else dim


@dataclass(frozen=True)
class GraphBuilder:
    opset: int
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    constants: list[onnx.TensorProto] = field(default_factory=list)

    def node(self, kind: str, *inputs: Value | None, **attributes: Any) -> Value:
        return self.outputs(1, kind, *inputs, **attributes)[0]

    def outputs(
        self, count: int, kind: str, *inputs: Value | None, **attributes: Any
    ) -> list[Value]:
        """Attributes at ONNX's default are left out, so that runtimes' own defaults are tested."""
        if not onnx.defs.has(kind, self.opset):
            raise Declined(f"ONNX has no {kind} at this opset")
        declared = onnx.defs.get_schema(kind, self.opset).attributes
        given = {
            name: value
            for name, value in attributes.items()
            if value is not None and not _is_default(declared[name], value)
        }
        outputs = [f"{kind.lower()}_{len(self.nodes)}{'_' * i}" for i in range(count)]
        self.nodes.append(onnx.helper.make_node(kind, _names(inputs), outputs, **given))
        return [Value(self, output) for output in outputs]

    def onnxruntimes(self, kind: str, *inputs: Value | None, **attributes: Any) -> Value:
        """A node of the domain `com.microsoft`."""
        output = f"{kind.lower()}_{len(self.nodes)}"
        self.nodes.append(
            onnx.helper.make_node(
                kind, _names(inputs), [output], domain="com.microsoft", **attributes
            )
        )
        return Value(self, output)

    def constant(self, values: ArrayLike, dtype: str = "int64") -> Value:
        name = f"constant_{len(self.constants)}"
        self.constants.append(onnx.numpy_helper.from_array(rounded(values, dtype), name))
        return Value(self, name, dtype)

    def cast(self, value: Value, dtype: str) -> Value:
        return self.node("Cast", value, to=element_type(dtype))

    def take(self, value: Value, indices: int | list[int], axis: int) -> Value:
        return self.node("Gather", value, self.constant(indices), axis=axis)

    def reduce(self, kind: str, value: Value, axes: list[int] | None, keep: bool = True) -> Value:
        if self.opset < (13 if kind == "ReduceSum" else 18):
            named = [value.axis(axis) for axis in axes] if axes else None
            return self.node(kind, value, axes=named, keepdims=int(keep))
        return self.node(kind, value, self.constant(axes) if axes else None, keepdims=int(keep))

    def unsqueeze(self, value: Value, axes: list[int]) -> Value:
        if self.opset < 13:
            return self.node("Unsqueeze", value, axes=axes)
        return self.node("Unsqueeze", value, self.constant(axes))


def element_type(dtype: str) -> int:
    return onnx.helper.np_dtype_to_tensor_dtype(numpy_dtype(dtype))


def _names(inputs: Sequence[Value | None]) -> list[str]:
    names = [value.name if value else "" for value in inputs]
    while not names[-1]:
        names.pop()
    return names


def _is_default(attribute: Any, value: Any) -> bool:
    if not attribute.default_value.type:
        return False
    default = onnx.helper.get_attribute_value(attribute.default_value)
    return value == (default.decode() if isinstance(default, bytes) else default)
