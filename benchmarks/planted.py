"""A runtime module: onnxruntime, with a fault in each node that OPCONFORM_FAULTS names.

That variable holds JSON, such as {"norm_1": "epsilon"}. The faults are the keys of FAULTS.
"""

import json
import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

Nodes = list[onnx.NodeProto]


def _with(node: onnx.NodeProto, name: str, value: Any) -> Nodes:
    others = [each for each in node.attribute if each.name != name]
    node.ClearField("attribute")
    node.attribute.extend([*others, helper.make_attribute(name, value)])
    return [node]


def _followed(node: onnx.NodeProto, kind: str, by: float) -> Nodes:
    """By a node of that kind, with a constant."""
    ends = ("", "_right", "_number", "_typed")
    result, right, number, typed = (node.output[0] + suffix for suffix in ends)
    node.output[0] = right
    return [
        node,
        helper.make_node("Constant", [], [number], value=numpy_helper.from_array(np.float32(by))),
        helper.make_node("CastLike", [number, right], [typed]),
        helper.make_node(kind, [right, typed], [result]),
    ]


FAULTS: dict[str, Callable[[onnx.NodeProto], Nodes]] = {
    "epsilon": lambda node: _with(node, "epsilon", 1e-3),
    "small epsilon": lambda node: _with(node, "epsilon", 1e-5),
    "approximated": lambda node: _with(node, "approximate", "tanh"),
    "0.1% off": lambda node: _followed(node, "Mul", 1.001),
    "zero": lambda node: _followed(node, "Mul", 0),
    "negated": lambda node: _followed(node, "Mul", -1),
    "one less": lambda node: _followed(node, "Sub", 1),
    "NaN": lambda node: _followed(node, "Mul", np.nan),
}


def load_onnx(model: bytes) -> Callable[[Mapping[str, Any]], Any]:
    import onnxruntime

    proto, faults = (
        onnx.load_from_string(model),
        json.loads(os.environ.get("OPCONFORM_FAULTS", "{}")),
    )
    nodes = [
        n
        for old in proto.graph.node
        for n in (FAULTS[faults[old.name]](old) if old.name in faults else [old])
    ]
    body = onnx.GraphProto(node=nodes)
    proto.graph.ClearField("node")
    proto.graph.node.extend(body.node)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    return lambda inputs: session.run(None, dict(inputs))
