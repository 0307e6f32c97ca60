"""The little that an optimiser needs: to read a model's nodes and constants, and to replace a node."""

import functools
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from conformance.core.dtypes import FLOATS, numpy_dtype
from conformance.core.op import Axis
from conformance.frontends.onnx.evaluation import attributes, constants
from conformance.graphs.onnx.protos import axes_of
from reference.numerics import Array

_NORMAL = {"float16": (2.0**-14, 2.0**15)}
_USUALLY_NORMAL = (1e-30, 1e30)


class NoMatch(Exception):
    """The rewrite leaves this node alone."""


def need(condition: object) -> None:
    if not condition:
        raise NoMatch


@dataclass(frozen=True, eq=False)
class Node:
    """`attrs` has the defaults too. `node[k]` is the name of an input, and empty if that is absent."""

    proto: onnx.NodeProto
    kind: str
    inputs: tuple[str, ...]
    out: str
    attrs: dict[str, Any]

    def __getitem__(self, position: int) -> str:
        return self.inputs[position] if position < len(self.inputs) else ""


class Model:
    """One as it was read, which nobody changes."""

    def __init__(self, content: bytes) -> None:
        self.proto = onnx.load_from_string(content)
        self.opset = self.proto.opset_import[0].version
        graph = onnx.shape_inference.infer_shapes(self.proto).graph
        self.outputs = [each.name for each in graph.output]
        self.nodes = [
            Node(n, n.op_type, tuple(n.input), n.output[0], attributes(n, self.opset))
            for n in self.proto.graph.node
            if not n.domain
        ]
        held = (n for n in self.nodes if n.kind == "Constant" and "value" in n.attrs)
        self.constants = constants(graph)
        self.constants |= {n.out: numpy_helper.to_array(n.attrs["value"]) for n in held}
        self.shapes: dict[str, tuple[Axis, ...]] = {}
        self.dtypes = {name: array.dtype for name, array in self.constants.items()}
        for value in (*graph.input, *graph.value_info, *graph.output):
            if kind := value.type.tensor_type.elem_type:
                self.dtypes[value.name] = helper.tensor_dtype_to_np_dtype(kind)
            if value.type.tensor_type.HasField("shape"):
                self.shapes[value.name] = axes_of(value)
        self.shapes |= {name: array.shape for name, array in self.constants.items()}


class Edit:
    """The rewriting of one node. Whatever a rewrite asks for and is not there raises `NoMatch`."""

    def __init__(self, model: Model, node: Node, careful: bool) -> None:
        self.model, self.opset, self.careful, self._node = model, model.opset, careful, node
        self._added: list[onnx.NodeProto] = []
        self._stored: dict[str, Array] = {}

    def forgets(self, precondition: object) -> None:
        need(precondition or not self.careful)

    def maker(self, name: str, *kinds: str) -> Node:
        for node in self.model.nodes:
            if node.out == name and node.kind in kinds:
                return node
        raise NoMatch

    def readers(self, name: str) -> int:
        return sum(node.inputs.count(name) for node in self.model.nodes)

    def shape(self, name: str) -> tuple[Axis, ...]:
        need(name in self.model.shapes)
        return self.model.shapes[name]

    def rank(self, name: str) -> int:
        return len(self.shape(name))

    def dtype(self, name: str) -> np.dtype[Any]:
        need(name in self.model.dtypes)
        return self.model.dtypes[name]

    def const(self, name: str) -> Array:
        need(name in self.model.constants)
        return self.model.constants[name]

    def real(self, name: str) -> Array:
        need(self.const(name).dtype.name in FLOATS)
        return self.const(name).astype(np.float64)

    def scalar(self, name: str) -> Any:
        need(self.const(name).size == 1)
        return self.const(name).item()

    def with_const(self, node: Node) -> tuple[str, str]:
        """The operands of a commutative node, with its constant last."""
        for x, c in (node.inputs, node.inputs[::-1]):
            if c in self.model.constants:
                return x, c
        raise NoMatch

    def listed(self, node: Node, name: str, position: int) -> list[int]:
        """What is an attribute in early opsets, and an input in later ones."""
        if node[position]:
            return self.const(node[position]).ravel().tolist()
        return [*node.attrs.get(name, ())]

    def axes(self, node: Node, rank: int) -> list[int]:
        need(rank and (axes := self.listed(node, "axes", 1)))
        return [axis % rank for axis in axes]

    def perm(self, node: Node) -> list[int]:
        need(rank := self.rank(node[0]))
        return [*node.attrs.get("perm", reversed(range(rank)))]

    def store(self, values: Any, like: str = "", name: str = "") -> str:
        """A constant with the dtype of `like`, or int64. With a `name`, it overwrites that one."""
        dtype, values = self.dtype(like) if like else numpy_dtype("int64"), np.asarray(values)
        if dtype.name in FLOATS:
            least, most = _NORMAL.get(dtype.name, _USUALLY_NORMAL)
            sizes = np.abs(values[values != 0].astype(np.float64))
            need(np.all((least <= sizes) & (sizes <= most)))
        self._stored[name := name or self._fresh()] = values.astype(dtype)
        return name

    def op(self, kind: str, *inputs: str, **attrs: Any) -> str:
        need(onnx.defs.has(kind, self.opset))
        if inputs[0] in self.model.dtypes:
            code = helper.np_dtype_to_tensor_dtype(self.dtype(inputs[0]))
            types = onnx.defs.get_schema(kind, self.opset).inputs[0].types
            need(f"tensor({onnx.TensorProto.DataType.Name(code).lower()})" in types)
        self._added.append(helper.make_node(kind, inputs, [name := self._fresh()], **attrs))
        return name

    def like(self, node: Node, *inputs: str, **attrs: Any) -> str:
        """That node on other inputs, with some attributes changed."""
        need(len(node.proto.output) == 1)
        name = self.op(node.kind, *inputs, **attrs)
        self._added[-1].attribute.extend(a for a in node.proto.attribute if a.name not in attrs)
        return name

    def along(self, node: Node, x: str, axes: Sequence[int]) -> str:
        """That node on other axes."""
        return self.like(node, x, self.store(axes)) if node[1] else self.like(node, x, axes=axes)

    def applied(self, result: str) -> bytes:
        """The model in which `result` stands for the node's output."""
        old, added, renamed = self._node, self._added, {}
        if added and added[-1].output[0] == result:
            added[-1].output[0] = old.out
        elif old.out in self.model.outputs:
            added.append(helper.make_node("Identity", [result], [old.out]))
        else:
            renamed[old.out] = result
        (model := onnx.ModelProto()).CopyFrom(self.model.proto)
        nodes = [new for n in model.graph.node for new in (added if n == old.proto else [n])]
        for node in nodes:
            node.input[:] = [renamed.get(name, name) for name in node.input]
        nodes = [node for node in nodes if node.output[0] not in self._stored]
        tensors = [each for each in model.graph.initializer if each.name not in self._stored]
        tensors += [numpy_helper.from_array(array, name) for name, array in self._stored.items()]
        model.graph.CopyFrom(_pruned(model.graph, nodes, tensors))
        return model.SerializeToString()

    def _fresh(self) -> str:
        taken = {*self.model.dtypes, *self._stored, *(node.output[0] for node in self._added)}
        taken |= {node.out for node in self.model.nodes}
        return next(name for k in range(len(taken) + 1) if (name := f"new{k}") not in taken)


Rule = Callable[[Edit, Node], str]  # It gives the tensor that replaces the node's output.
_MOST_EDITS = 20
_read = functools.lru_cache(maxsize=8192)(Model)


def rewritten(content: bytes, kinds: Container[str], rule: Rule, careful: bool = True) -> bytes:
    """Applies the rule to nodes of those kinds until it matches none."""
    for _ in range(_MOST_EDITS):
        if not (changed := _edited(_read(content), kinds, rule, careful)):
            break
        content = changed
    return content


def _edited(model: Model, kinds: Container[str], rule: Rule, careful: bool) -> bytes | None:
    for node in model.nodes:
        if node.kind in kinds and len(node.proto.output) == 1:
            edit = Edit(model, node, careful)
            try:
                with np.errstate(all="ignore"):
                    return edit.applied(rule(edit, node))
            except NoMatch:
                continue
    return None


def _pruned(
    graph: onnx.GraphProto, nodes: Sequence[onnx.NodeProto], tensors: Sequence[onnx.TensorProto]
) -> onnx.GraphProto:
    needed, kept = {each.name for each in graph.output}, []
    for node in reversed(nodes):
        if not needed.isdisjoint(node.output):
            kept.append(node)
            needed.update(filter(None, node.input))
    stored = [each for each in tensors if each.name in needed]
    return helper.make_graph(kept[::-1], graph.name, graph.input, graph.output, stored)
