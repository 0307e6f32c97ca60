"""One of ONNX's own nodes, for the checks of `OneNode`."""

import numpy as np

from tests.frontends.fused import nodes


def node(kind, *inputs, opset=18, **attrs):
    inputs = [np.int64(each) if isinstance(each, int | list) else each for each in inputs]
    return nodes.node(kind, *inputs, opset=opset, domain="", **attrs)


def ml_node(kind, *inputs, opset=18, **attrs):
    return nodes.node(kind, *inputs, opset=opset, domain="ai.onnx.ml", **attrs)


def named(table):
    """For `parametrize`."""
    return {
        "argnames": "one",
        "argvalues": table,
        "ids": [f"{each.proto.op_type}-{at}" for at, each in enumerate(table)],
    }
