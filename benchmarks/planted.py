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


def _scaled(node: onnx.NodeProto, by: float) -> Nodes:
    result, right, factor = (node.output[0] + suffix for suffix in ("", "_right", "_factor"))
    node.output[0] = right
    constant = helper.make_node(
        "Constant", [], [factor], value=numpy_helper.from_array(np.float32(by))
    )
    return [node, constant, helper.make_node("Mul", [right, factor], [result])]


FAULTS: dict[str, Callable[[onnx.NodeProto], Nodes]] = {
    "epsilon": lambda node: _with(node, "epsilon", 1e-3),
    "small epsilon": lambda node: _with(node, "epsilon", 1e-5),
    "approximated": lambda node: _with(node, "approximate", "tanh"),
    "0.1% off": lambda node: _scaled(node, 1.001),
    "NaN": lambda node: _scaled(node, np.nan),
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
