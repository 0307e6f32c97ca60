"""A runtime module: onnxruntime, with a fault in each node that OPCONFORM_FAULTS names.

That variable holds JSON, such as {"norm_1": "epsilon"}. The faults are the keys of FAULTS. A node may
be inside a subgraph.
"""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

Nodes = list[onnx.NodeProto]
Fault = Callable[[onnx.NodeProto, onnx.ModelProto], Nodes]
_CODES = (TensorProto.INT8, TensorProto.UINT8, TensorProto.INT16, TensorProto.UINT16)
_CAST_LIKE_SINCE = 15


def _with(name: str, value: Any) -> Fault:
    def fault(node: onnx.NodeProto, model: onnx.ModelProto) -> Nodes:
        others = [each for each in node.attribute if each.name != name]
        node.ClearField("attribute")
        node.attribute.extend([*others, helper.make_attribute(name, value)])
        return [node]

    return fault


def _flipped(name: str) -> Fault:
    def fault(node: onnx.NodeProto, model: onnx.ModelProto) -> Nodes:
        is_set = any(each.name == name and each.i for each in node.attribute)
        return _with(name, int(not is_set))(node, model)

    return fault


def _approximated(node: onnx.NodeProto, model: onnx.ModelProto) -> Nodes:
    if node.domain != "com.microsoft":
        return _with("approximate", "tanh")(node, model)
    node.op_type = "FastGelu"
    return [node]


def _constant(name: str, value: Any) -> onnx.NodeProto:
    return helper.make_node("Constant", [], [name], value=numpy_helper.from_array(value))


def _followed(kind: str, by: float) -> Fault:
    """By a node of that kind, with a constant. In an old opset, the result must be float32."""

    def fault(node: onnx.NodeProto, model: onnx.ModelProto) -> Nodes:
        ends = ("", "_right", "_number", "_typed")
        at = next(at for at, name in enumerate(node.output) if name)
        result, right, number, typed = (node.output[at] + suffix for suffix in ends)
        node.output[at] = right
        is_old = any(not o.domain and o.version < _CAST_LIKE_SINCE for o in model.opset_import)
        cast = ("Identity", [number]) if is_old else ("CastLike", [number, right])
        return [
            node,
            _constant(number, np.float32(by)),
            helper.make_node(*cast, [typed]),
            helper.make_node(kind, [right, typed], [result]),
        ]

    return fault


def _one_code_off(node: onnx.NodeProto, model: onnx.ModelProto) -> Nodes:
    """For a node without a zero point of its result: DynamicQuantizeLinear, or an integer product."""
    ends = ("", "_right", "_wide", "_one", "_lowest", "_less", "_kept")
    result, right, wide, one, lowest, less, kept = (node.output[0] + suffix for suffix in ends)
    node.output[0] = right
    is_sum = node.op_type.endswith("Integer")
    return [
        node,
        _constant(one, np.float64(1)),
        _constant(lowest, np.float64(-np.inf if is_sum else 0)),
        helper.make_node("Cast", [right], [wide], to=TensorProto.DOUBLE),
        helper.make_node("Sub", [wide, one], [less]),
        helper.make_node("Max", [less, lowest], [kept]),
        helper.make_node(
            "Cast", [kept], [result], to=TensorProto.INT32 if is_sum else TensorProto.UINT8
        ),
    ]


def _wrong_zero_point(node: onnx.NodeProto, model: onnx.ModelProto) -> Nodes:
    """The last of them is one off. That is the result's, if it has one."""
    weights = (each for body in _bodies(model.graph) for each in body.initializer)
    points = {t.name: t for t in weights if t.data_type in _CODES and np.prod(t.dims) == 1}
    at = max(at for at, name in enumerate(node.input) if name in points)
    wrong = np.asarray(numpy_helper.to_array(points[node.input[at]]) ^ 1)
    node.input[at] = f"{node.output[0]}_zero_point_off"
    return [_constant(node.input[at], wrong), node]


FAULTS: dict[str, Fault] = {
    "epsilon": _with("epsilon", 1e-3),
    "small epsilon": _with("epsilon", 1e-5),
    "approximated": _approximated,
    "other direction": _flipped("unidirectional"),
    "other rotation": _flipped("rotary_interleaved"),
    "a few roundings off": _followed("Mul", 1 + 2.0**-21),
    "0.1% off": _followed("Mul", 1.001),
    "1% off": _followed("Mul", 1.01),
    "10% off": _followed("Mul", 1.1),
    "zero": _followed("Mul", 0),
    "negated": _followed("Mul", -1),
    "one less": _followed("Sub", 1),
    "NaN": _followed("Mul", np.nan),
    "one code off": _one_code_off,
    "zero point": _wrong_zero_point,
}


def _bodies(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    """The innermost first, since a graph's nodes are copied when it is changed."""
    for attribute in (each for node in graph.node for each in node.attribute):
        if attribute.HasField("g"):
            yield from _bodies(attribute.g)
    yield graph


def load_onnx(model: bytes) -> Callable[[Mapping[str, Any]], Any]:
    import onnxruntime

    proto = onnx.load_from_string(model)
    faults = json.loads(os.environ.get("OPCONFORM_FAULTS", "{}"))
    for body in _bodies(proto.graph):
        nodes = [
            new
            for old in body.node
            for new in (FAULTS[faults[old.name]](old, proto) if old.name in faults else [old])
        ]
        copies = onnx.GraphProto(node=nodes)
        body.ClearField("node")
        body.node.extend(copies.node)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    # Without VNNI, its products of codes would saturate, and be faults that nobody planted.
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    return lambda inputs: session.run(None, dict(inputs))
