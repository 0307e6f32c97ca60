"""From a graph to ONNX's own messages."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from conformance.core.dtypes import BOOLEAN, FLOATS, INTEGERS, numpy_dtype
from conformance.core.errors import UsageError
from conformance.core.graph_case import GraphCase
from conformance.core.op import Axis
from conformance.files import arrays
from conformance.frontends.onnx.protos import NAMING_A_DTYPE
from reference.numerics import Array
from reports.format.graphs import GraphNode

Outline = tuple[np.dtype[Any], tuple[int, ...]]
REFUSALS = (onnx.checker.ValidationError, onnx.shape_inference.InferenceError)
_WITH_INITIALIZERS = 4  # Before this IR version, each of them is an input too.
_REALS: dict[int | None, Callable[[Any], Any]] = {
    onnx.AttributeProto.FLOAT: float,
    onnx.AttributeProto.FLOATS: lambda x: [*map(float, x)],
}


def proto_of(node: GraphNode, opset: int) -> onnx.NodeProto:
    """Raises `ValueError`. A tensor among its attributes is a table, as in a case."""
    domain, _, kind = node.kind.rpartition(".")
    found = onnx.NodeProto(op_type=kind, input=node.inputs, output=node.outputs, name=node.name)
    if domain:
        found.domain = domain
    for name, value in node.attrs.items():
        declared = _attribute_types(kind, opset).get(name) if not domain else None
        try:
            value = _REALS.get(declared, lambda x: x)(_attribute(name, value))
            found.attribute.append(helper.make_attribute(name, value, attr_type=declared))
        except (TypeError, AttributeError, KeyError, UsageError) as error:
            raise ValueError(
                f"{node.kind}: the attribute {name} cannot be {value!r}: {error}"
            ) from None
    return found


def model_of(
    case: GraphCase, nodes: Sequence[onnx.NodeProto], outputs: Sequence[Outline]
) -> tuple[bytes, dict[str, tuple[Axis, ...]]]:
    """A valid model, and the axes that ONNX infers for its tensors. Raises `ValueError`.

    Its outputs are declared as far as ONNX can infer them, as an exporter would.
    """
    tensors = [numpy_helper.from_array(array, name) for name, array in case.constants.items()]
    if case.constant_nodes:
        nodes = [*(helper.make_node("Constant", [], [t.name], value=t) for t in tensors), *nodes]
    inputs = [_declared(n, a.dtype, case.axes.get(n, a.shape)) for n, a in case.inputs.items()]
    pairs = list(zip(case.outputs, outputs, strict=True))
    declared = [_declared(name, dtype, [None] * len(shape)) for name, (dtype, shape) in pairs]
    graph = helper.make_graph(nodes, "graph", inputs, declared, tensors * (not case.constant_nodes))
    domains = {"": case.opset} | {node.domain: 1 for node in nodes if node.domain}
    imports = [helper.make_opsetid(*each) for each in domains.items()]
    model = onnx.ModelProto(graph=graph, opset_import=imports, ir_version=_ir_version(case.opset))
    try:
        model = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
        _forget_wrong_names(model.graph, case, outputs)
        axes = {each.name: axes_of(each) for each in (*model.graph.value_info, *model.graph.output)}
        del model.graph.value_info[:]
        onnx.checker.check_model(content := model.SerializeToString())
    except REFUSALS as error:
        raise ValueError(f"it is not valid ONNX: {' '.join(str(error).split())[:300]}") from None
    for name, (_, shape) in pairs:
        if not fits(axes[name], shape):
            raise ValueError(f"ONNX infers the shape {axes[name]} for {name}, which has {shape}")
    return content, {**axes, **case.axes}


def _forget_wrong_names(
    graph: onnx.GraphProto, case: GraphCase, outputs: Sequence[Outline]
) -> None:
    """ONNX may give an output's axis the name of one of another size, as after a Slice of opset 10."""
    given = (
        zip(own, case.inputs[n].shape, strict=True)
        for n, own in case.axes.items()
        if n in case.inputs
    )
    sizes = {axis: size for pairs in given for axis, size in pairs}
    for value, (_, shape) in zip(graph.output, outputs, strict=True):
        for axis, size in zip(value.type.tensor_type.shape.dim, shape, strict=False):
            if sizes.get(axis.dim_param, size) != size:
                axis.ClearField("dim_param")


def axes_of(value: onnx.ValueInfoProto) -> tuple[Axis, ...]:
    return tuple(
        axis.dim_value if axis.HasField("dim_value") else axis.dim_param or f"{value.name}_{at}"
        for at, axis in enumerate(value.type.tensor_type.shape.dim)
    )


def fits(axes: Sequence[Axis], shape: Sequence[int]) -> bool:
    sizes = zip(axes, shape, strict=False)
    return len(axes) == len(shape) and all(isinstance(a, str) or a == n for a, n in sizes)


def _declared(name: str, dtype: np.dtype[Any], axes: Sequence[Axis | None]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), axes)


def _attribute(name: str, value: Any) -> Any:
    if name in NAMING_A_DTYPE and isinstance(value, str):
        return helper.np_dtype_to_tensor_dtype(numpy_dtype(value))
    if isinstance(value, Mapping):
        return numpy_helper.from_array(_array(value))
    return int(value) if isinstance(value, bool) else value


def _array(table: Mapping[str, Any]) -> Array:
    values = np.array(table["values"], object).tolist()
    return arrays.read(arrays.table_of({**table, "values": values}), FLOATS + INTEGERS + BOOLEAN)


@functools.cache
def _attribute_types(kind: str, opset: int) -> dict[str, int]:
    if not onnx.defs.has(kind, opset):
        return {}
    return {name: int(a.type) for name, a in onnx.defs.get_schema(kind, opset).attributes.items()}


@functools.cache
def _ir_version(opset: int) -> int:
    if opset > onnx.defs.onnx_opset_version():
        raise ValueError(f"the installed onnx has no opset {opset}")
    return max(helper.find_min_ir_version_for([helper.make_opsetid("", opset)]), _WITH_INITIALIZERS)
