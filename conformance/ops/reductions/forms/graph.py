from typing import Any

from conformance.core.outcome import Declined
from conformance.ops.forms.arguments import axes_of
from conformance.ops.forms.onnx_builder import Value


def sum(input: Value, dim: Any, keepdim: bool) -> Value:
    return input.graph.reduce("ReduceSum", input, axes_of(dim), keepdim)


def mean(input: Value, dim: Any, keepdim: bool) -> Value:
    return input.graph.reduce("ReduceMean", input, axes_of(dim), keepdim)


def amax(input: Value, dim: Any, keepdim: bool) -> Value:
    return input.graph.reduce("ReduceMax", input, axes_of(dim), keepdim)


def argmax(input: Value, dim: int | None, keepdim: bool) -> Value:
    if dim is None or not input.axes:
        raise Declined("ONNX's ArgMax needs an axis")
    return input.graph.node("ArgMax", input, axis=input.axis(dim), keepdims=int(keepdim))


def cumsum(input: Value, dim: int) -> Value:
    return input.graph.node("CumSum", input, input.graph.constant(dim))


def topk(input: Value, k: int, dim: int, largest: bool, sorted: bool) -> list[Value]:
    g = input.graph
    if g.opset >= 11:
        return g.outputs(
            2, "TopK", input, g.constant([k]), axis=dim, largest=int(largest), sorted=int(sorted)
        )
    if not largest:
        raise Declined("ONNX's TopK takes the smallest only from opset 11")
    if g.opset == 10:
        return g.outputs(2, "TopK", input, g.constant([k]), axis=input.axis(dim))
    return g.outputs(2, "TopK", input, k=k, axis=input.axis(dim))
