"""An ONNX model, whose weights are read one at a time."""

import contextlib
import functools
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import onnx
from onnx import helper, numpy_helper

from conformance.core.values import as_value
from conformance.frontends.onnx.protos import bodies, dtype_of, every_node, read_by
from conformance.model.graph.functions import functions_of, key_of
from conformance.model.graph.names import Names
from conformance.model.graph.places import Place, Unrolling
from conformance.model.graph.stand_ins import ANY_SHAPE, is_small, stand_ins
from reference.numerics import Array
from reports.format.grouping import grouped


@dataclass(frozen=True)
class Weight:
    """One that is read only when it is needed."""

    dims: Sequence[int]
    data_type: int
    read: Callable[[], Array]

    @staticmethod
    def of(tensor: onnx.TensorProto) -> "Weight":
        return Weight(tensor.dims, tensor.data_type, lambda: numpy_helper.to_array(tensor))

    @staticmethod
    def holding(array: Array) -> "Weight":
        return Weight(array.shape, helper.np_dtype_to_tensor_dtype(array.dtype), lambda: array)


@dataclass(frozen=True, eq=False)
class Graph:
    """Every node has a name. `outside` gives the weights that other files hold, and `path` is the
    model's own file, if it has one. Where functions were inlined, the file has the nodes of `calling`.
    """

    proto: onnx.ModelProto
    outside: Mapping[str, Callable[[], Array]]
    path: str = ""
    calling: Sequence[onnx.NodeProto] = ()
    unrolled: Unrolling | None = None

    @cached_property
    def unrolling(self) -> Unrolling:
        """In a graph that was not unrolled, each node is in its own place."""
        return self.unrolled or Unrolling(
            self.nodes, [Place((at,)) for at in range(len(self.nodes))]
        )

    def place(self, at: int) -> Place:
        return self.unrolling.places[at]

    @cached_property
    def nodes(self) -> list[onnx.NodeProto]:
        return list(self.proto.graph.node)

    @cached_property
    def opset(self) -> int:
        ours = (each.version for each in self.proto.opset_import if each.domain in ("", "ai.onnx"))
        return next(ours, 1)

    @cached_property
    def weights(self) -> dict[str, onnx.TensorProto]:
        return {tensor.name: tensor for tensor in self.proto.graph.initializer}

    @cached_property
    def inputs(self) -> dict[str, onnx.ValueInfoProto]:
        return {each.name: each for each in self.proto.graph.input if each.name not in self.weights}

    @cached_property
    def outputs(self) -> list[str]:
        return [each.name for each in self.proto.graph.output]

    @cached_property
    def known(self) -> dict[str, onnx.ValueInfoProto]:
        """What the file says of the tensors between its nodes."""
        return {each.name: each for each in self.proto.graph.value_info}

    @cached_property
    def reads(self) -> list[list[str]]:
        """For each node, the tensors that it or its subgraphs take."""
        return [read_by(node) for node in self.nodes]

    @cached_property
    def writers(self) -> dict[str, int]:
        return {name: at for at, node in enumerate(self.nodes) for name in node.output if name}

    @cached_property
    def readers(self) -> dict[str, list[int]]:
        return grouped((name, at) for at, names in enumerate(self.reads) for name in names)

    def before(self, names: Iterable[str], stops: Collection[int] = ()) -> set[int]:
        """The nodes that these tensors come from, as far back as the `stops`."""
        found, waiting = set[int](), list(names)
        while waiting:
            at = self.writers.get(waiting.pop())
            if at is not None and at not in found:
                found.add(at)
                waiting += self.reads[at] if at not in stops else ()
        return found

    def body(self, at: int, attribute: str) -> "Graph":
        """A node's subgraph, with the weights of this graph that it takes."""
        if (at, attribute) not in self._bodies:
            body = dict(bodies(self.nodes[at]))[attribute]
            weights = {name: self.lent(name) for name in self.reads[at] if name in self.weights}
            weights |= {tensor.name: Weight.of(tensor) for tensor in body.initializer}
            for each in body.input:
                weights.pop(each.name, None)
            self._bodies[at, attribute] = self.alike(body.node, body.input, body.output, weights)
        return self._bodies[at, attribute]

    @cached_property
    def _bodies(self) -> dict[tuple[int, str], "Graph"]:
        return {}

    def weight(self, name: str) -> Array:
        if name in self.outside:
            return self.outside[name]()
        return numpy_helper.to_array(self.weights[name])

    def stored(self, name: str) -> onnx.TensorProto:
        """A weight, with its data inside it."""
        if name in self.outside:
            return numpy_helper.from_array(self.weight(name), name)
        return self.weights[name]

    def lent(self, name: str) -> Weight:
        tensor = self.weights[name]
        return Weight(tensor.dims, tensor.data_type, functools.partial(self.weight, name))

    def weight_bytes(self, name: str) -> int:
        tensor = self.weights[name]
        return int(np.prod(tensor.dims)) * dtype_of(tensor.data_type).itemsize

    def types(self, inputs: Iterable[onnx.ValueInfoProto]) -> dict[str, onnx.ValueInfoProto]:
        """What ONNX can tell of each tensor, where the inputs are declared so."""
        small = [name for name, tensor in self.weights.items() if is_small(tensor)]
        weights = [
            helper.make_tensor_value_info(name, tensor.data_type, tensor.dims)
            for name, tensor in self.weights.items()
        ]
        given, body = [*inputs, *weights, ANY_SHAPE], self.proto.graph
        nodes = [each for node in self.nodes for each in stand_ins(node, self.opset)]
        model = self.model_of(nodes, given, body.output, small, body.value_info)
        with contextlib.suppress(onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
            model = onnx.shape_inference.infer_shapes(model, data_prop=True)
        found = model.graph
        return {each.name: each for each in (*found.value_info, *found.output, *found.input)}

    def model_of(
        self,
        nodes: Sequence[onnx.NodeProto],
        inputs: Iterable[onnx.ValueInfoProto],
        outputs: Iterable[onnx.ValueInfoProto],
        weights: Iterable[str],
        known: Iterable[onnx.ValueInfoProto] = (),
    ) -> onnx.ModelProto:
        """Some of its nodes, as a model of their own."""
        body = helper.make_graph(nodes, "part", [*inputs], [*outputs], value_info=[*known])
        version = max(self.proto.ir_version, 4)  # From which a weight need not be an input too.
        model = helper.make_model(body, opset_imports=self.proto.opset_import, ir_version=version)
        model.graph.initializer.extend(map(self.stored, weights))
        if self.unrolled:  # Nodes of several scopes may share a name, which those of one may not.
            names = Names(())
            for node in model.graph.node:
                node.name = names.fresh(node.name)
        functions = functions_of(self.proto)
        if functions and any(key_of(node) in functions for node in every_node(nodes)):
            model.functions.extend(self.proto.functions)
        return model

    def alike(
        self,
        nodes: Sequence[onnx.NodeProto],
        inputs: Iterable[onnx.ValueInfoProto],
        outputs: Iterable[onnx.ValueInfoProto],
        weights: Mapping[str, Weight],
        known: Iterable[onnx.ValueInfoProto] = (),
        unrolled: Unrolling | None = None,
    ) -> "Graph":
        """Another graph, with this one's opsets and functions. No weight is copied."""
        proto = self.model_of(nodes, inputs, outputs, (), known)
        for name, each in weights.items():
            proto.graph.initializer.add(name=name, dims=each.dims, data_type=each.data_type)
        return Graph(proto, {name: each.read for name, each in weights.items()}, unrolled=unrolled)


def declared(name: str, array: Array) -> onnx.ValueInfoProto:
    if isinstance(members := as_value(array), list):
        kind = helper.np_dtype_to_tensor_dtype(members[0].dtype if members else np.dtype("float32"))
        return helper.make_tensor_sequence_value_info(name, kind, None)
    kind = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, kind, array.shape)


def without_shapes(value: onnx.ValueInfoProto) -> onnx.ValueInfoProto:
    found = helper.make_value_info(value.name, value.type)
    inner = found.type
    while (kind := inner.WhichOneof("value")) in ("sequence_type", "optional_type"):
        inner = getattr(inner, kind).elem_type
    if kind == "tensor_type":
        inner.tensor_type.ClearField("shape")
    return found


def is_tensor(value: onnx.ValueInfoProto) -> bool:
    """Or may be."""
    return value.type.WhichOneof("value") in (None, "tensor_type")


def axes_of(value: onnx.ValueInfoProto) -> list[int | str] | None:
    """A dynamic axis is its name, which may be empty. None if not even the rank is known."""
    if not value.type.tensor_type.HasField("shape"):
        return None
    return [
        axis.dim_value if axis.HasField("dim_value") and axis.dim_value >= 0 else axis.dim_param
        for axis in value.type.tensor_type.shape.dim
    ]


def fixed_shape(value: onnx.ValueInfoProto | None) -> tuple[int, ...] | None:
    """None unless the size of every axis is known."""
    axes = axes_of(value) if value else None
    return None if axes is None or any(isinstance(a, str) for a in axes) else tuple(map(int, axes))


def fits(axes: Sequence[int | str] | None, shape: Sequence[int]) -> bool:
    if axes is None:
        return True
    pairs = zip(axes, shape, strict=False)
    return len(axes) == len(shape) and all(isinstance(a, str) or a == size for a, size in pairs)
