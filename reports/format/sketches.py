"""A graph as it is shown: that of a stored case, or whatever a pass made of one."""

import contextlib
from collections.abc import Mapping
from typing import Any

import msgspec

from reports.format.graphs import GRAPH_OP, GraphNode, node_from


class Tensor(msgspec.Struct, frozen=True):
    """A dynamic axis is a name. `values` is None if they are not listed."""

    name: str
    dtype: str
    axes: tuple[int | str, ...]
    values: Any = None

    @property
    def is_dynamic(self) -> bool:
        return any(isinstance(axis, str) for axis in self.axes)


class Node(msgspec.Struct, frozen=True):
    """Its names may be any text. Each of `attrs` is written as `axis=1`."""

    kind: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attrs: tuple[str, ...] = ()

    @staticmethod
    def of(node: GraphNode) -> "Node":
        return Node(node.kind, node.inputs, node.outputs, node.written_attrs)

    @property
    def writes_in_place(self) -> bool:
        """As PyTorch names such calls."""
        return self.kind.endswith("_")

    def __str__(self) -> str:
        outputs, inputs = ([n or "None" for n in names] for names in (self.outputs, self.inputs))
        return f"{', '.join(outputs)} = {self.kind}({', '.join([*inputs, *self.attrs])})"


class Sketch(msgspec.Struct, frozen=True):
    inputs: tuple[Tensor, ...]
    constants: tuple[Tensor, ...]
    nodes: tuple[Node, ...]
    outputs: tuple[str, ...]


class _Case(msgspec.Struct, frozen=True):
    nodes: tuple[str, ...]
    dtype: str
    inputs: dict[str, Any] = {}
    constants: dict[str, Any] = {}
    outputs: tuple[str, ...] = ()


class _Array(msgspec.Struct, frozen=True):
    values: Any = None
    dtype: str = ""
    shape: tuple[int, ...] | None = None
    axes: tuple[int | str, ...] | None = None


def is_graph(case: Mapping[str, Any]) -> bool:
    return case.get("op") == GRAPH_OP and "nodes" in case


def sketch_of(case: Mapping[str, Any]) -> Sketch | None:
    """None unless the case is a graph. A stored one may be any object."""
    with contextlib.suppress(ValueError, msgspec.ValidationError):
        if is_graph(case):
            found = msgspec.convert(case, _Case)
            inputs, constants = (
                tuple(_tensor(name, given, found.dtype) for name, given in table.items())
                for table in (found.inputs, found.constants)
            )
            nodes = tuple(Node.of(node_from(line)) for line in found.nodes)
            last = (name for node in nodes[-1:] for name in node.outputs if name)
            return Sketch(inputs, constants, nodes, found.outputs or tuple(last))
    return None


def _tensor(name: str, given: Any, dtype: str) -> Tensor:
    array = msgspec.convert(given, _Array) if isinstance(given, dict) else _Array(given)
    axes = array.axes or array.shape or _shape(array.values)
    return Tensor(name, array.dtype or dtype, axes, array.values)


def _shape(values: Any) -> tuple[int, ...]:
    sizes = []
    while isinstance(values, list):
        sizes.append(len(values))
        values = values[0] if values else None
    return tuple(sizes)
