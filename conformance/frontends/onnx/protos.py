"""What ONNX's messages say of a node."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from onnx import helper


def type_of(node: onnx.NodeProto) -> str:
    """With its domain, unless that is ONNX's own."""
    return node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"


def dtype_of(element_type: int) -> np.dtype[Any]:
    return np.dtype(helper.tensor_dtype_to_np_dtype(element_type))


def subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def inner_nodes(node: onnx.NodeProto) -> Iterator[onnx.NodeProto]:
    """Those of its subgraphs, at any depth."""
    for body in subgraphs(node):
        for inner in body.node:
            yield from (inner, *inner_nodes(inner))
