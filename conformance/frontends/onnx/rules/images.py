"""Pools, padding and sampling."""

from typing import Any

import reference
from conformance.frontends.onnx.node import Node, OpCall, Rule, call
from conformance.frontends.onnx.rules.windows import even_sides, geometry
from reference.numerics import domain
from reference.numerics.convolution import Geometry
from reference.numerics.definition import Output
from reference.ops.images.pad import padded
from reference.shared.pooling import Windows

_GRID_MODES = {"linear": "bilinear", "cubic": "bicubic"}
_PAD_MODES = {"edge": "replicate", "wrap": "circular"}


def _max_pool(node: Node) -> Output | OpCall:
    domain.require(node.outputs == 1, "its indices are taken")
    domain.no_nan("its input", node[0].value)
    windows, at = _windows(node)
    if attrs := _as_in_pytorch(node, at):
        return call(reference.max_pool2d, node[0], dilation=at.dilation, **attrs)
    return windows.maxima(node[0])


def _average_pool(node: Node) -> Output | OpCall:
    (windows, at), counts_padding = _windows(node), bool(node.attrs["count_include_pad"])
    if (attrs := _as_in_pytorch(node, at)) and max(at.dilation) == 1:
        return call(reference.avg_pool2d, node[0], count_include_pad=counts_padding, **attrs)
    return windows.means(node[0], windows.within(at.padding).sum(-1) if counts_padding else None)


def _windows(node: Node) -> tuple[Windows, Geometry]:
    sizes, kernel = node[0].shape[2:], node.attrs["kernel_shape"]
    at = geometry(node, sizes, kernel)
    return Windows.sliding(sizes, kernel, at, bool(node.attrs.get("ceil_mode"))), at


def _as_in_pytorch(node: Node, at: Geometry) -> dict[str, Any]:
    """Empty unless it pools images, with even padding of at most half of the kernel."""
    kernel, sides = node.attrs["kernel_shape"], even_sides(at)
    if len(sides) != 2 or any(2 * side > size for side, size in zip(sides, kernel, strict=True)):
        return {}
    ceil_mode = bool(node.attrs.get("ceil_mode"))
    return {"kernel_size": kernel, "stride": at.stride, "padding": sides, "ceil_mode": ceil_mode}


def _grid_sample(node: Node) -> OpCall:
    mode = _GRID_MODES.get(node.attrs["mode"], node.attrs["mode"])
    return call(reference.grid_sample, *node.inputs, **{**node.attrs, "mode": mode})


def _pad(node: Node) -> Output:
    """It cuts before it pads. With a constant, it may also cut into the other side's padding."""
    x, sizes, mode = node[0], node.setting("pads", 1), node.attrs["mode"]
    axes = node.plain(3) or range(len(x.shape))
    fill = node.constant(node.attrs.get("value", 0)) if node[2] is None else node[2].reshape()
    for at, axis in enumerate(axes):
        low, high = sizes[at], sizes[at + len(axes)]
        cut = (min(low, 0), min(high, 0)), "constant"
        longer = [((max(low, 0), max(high, 0)), _PAD_MODES.get(mode, mode))] * (max(low, high) > 0)
        for sides, kind in [*longer, cut] if mode == "constant" else [cut, *longer]:
            x = padded(x, axis % len(x.shape), sides, kind, fill)
    return x


RULES: dict[str, Rule] = {
    "MaxPool": _max_pool,
    "AveragePool": _average_pool,
    "GridSample": _grid_sample,
    "Pad": _pad,
}
