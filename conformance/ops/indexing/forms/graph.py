from conformance.core.outcome import Declined
from conformance.ops.forms.onnx_builder import Value

_SINCE = {"sum": ("add", 16), "prod": ("mul", 16), "amax": ("max", 18), "amin": ("min", 18)}


def embedding(input: Value, weight: Value, padding_idx: int | None) -> Value:
    return input.graph.node("Gather", weight, input)


def scatter_reduce(
    input: Value, index: Value, src: Value, dim: int, reduce: str, include_self: bool
) -> Value:
    g, rank = input.graph, len(input.axes)
    if reduce not in _SINCE or g.opset < _SINCE[reduce][1] or not include_self:
        raise Declined(
            "ONNX's ScatterElements includes the input, and has this reduction at a later opset or never"
        )
    updates = g.node("Slice", src, g.constant([0] * rank), g.node("Shape", index))
    return g.node("ScatterElements", input, index, updates, axis=dim, reduction=_SINCE[reduce][0])
