"""A runtime module that knows one node, and takes Relu for the absolute value."""

import numpy as np
import onnx


def load_onnx(model):
    graph = onnx.load_from_string(model).graph
    if [node.op_type for node in graph.node] != ["Relu"]:
        raise NotImplementedError("only Relu")
    return lambda inputs: [np.abs(inputs[graph.input[0].name])]
