"""Pools, padding and sampling."""

import math
from typing import Any, Literal

import numpy as np

import reference
from conformance.frontends.onnx.node import Node, OfAnyType, OpCall, Rule, call
from conformance.frontends.onnx.rules.windows import even_sides, geometry
from reference.numerics import Array, Bounded, Tracked, domain
from reference.numerics.convolution import Geometry
from reference.numerics.definition import Output
from reference.ops.images.pad import padded
from reference.shared.pooling import Windows
from reference.uncatalogued.elementwise import cut_either_way
from reference.uncatalogued.images import affine_grid, deformed_convolution, folded
from reference.uncatalogued.reductions import vector_norm

_GRID_MODES = {"linear": "bilinear", "cubic": "bicubic"}
_PAD_MODES = {"edge": "replicate", "wrap": "circular"}


def _max_pool(node: Node) -> tuple[Output, ...] | OpCall:
    (windows, at), is_real = _windows(node), isinstance(node[0], Tracked)
    domain.require(is_real or node[0].itemsize == 1, "it takes only reals and numbers of 8 bits")
    x = node[0] if is_real else Tracked.exact(node.p, node[0])
    domain.no_nan("its input", x.value)
    if is_real and node.outputs == 1 and (attrs := _as_in_pytorch(node, at)):
        return call(reference.max_pool2d, x, dilation=at.dilation, **attrs)
    found = windows.maxima(x)
    domain.require(is_real or windows.inside.any(-1).all(), "a window holds only padding")
    values = found if is_real else Bounded.exact(found.value.astype(node[0].dtype))
    if node.outputs == 1:
        return (values,)
    domain.require(x.is_exact, "its input must be known exactly")
    return values, windows.places_of(x, found, _tap_names(node, windows))


def _tap_names(node: Node, windows: Windows) -> Array:
    """ONNX counts places across the whole batch, and within a channel by rows or by columns."""
    order: Literal["C", "F"] = "F" if node.attrs.get("storage_order") else "C"
    pixels, planes = math.prod(windows.sizes), node[0].shape[:2]
    within = np.arange(pixels).reshape(windows.sizes, order=order).ravel()[windows.flat]
    return np.arange(math.prod(planes)).reshape(*planes, *[1] * within.ndim) * pixels + within


def _lp_pool(node: Node) -> OpCall:
    taps = _windows(node)[0].of(node[0], 0)
    return call(vector_norm, taps, ord=domain.positive("p", node.attrs["p"]), dim=-1)


def _col_to_im(node: Node) -> Tracked:
    sizes, block = node[1].ravel().tolist(), node[2].ravel().tolist()
    return folded(node[0], Windows.sliding(sizes, block, geometry(node, sizes, block), False))


def _deform_conv(node: Node) -> Tracked:
    x, weight = node[0], node[1]
    at = geometry(node, x.shape[2:], weight.shape[2:])
    is_same = tuple(node.attrs.get("kernel_shape", weight.shape[2:])) == weight.shape[2:]
    domain.require(is_same, f"its kernel_shape is not that of its weights, {weight.shape[2:]}")
    return deformed_convolution(
        x, weight, node[2], node[3], node[4], at, node.attrs["offset_group"]
    )


def _affine_grid(node: Node) -> OpCall:
    domain.require(node[1].shape in ((4,), (5,)), "its size must have 4 or 5 entries")
    corners = bool(node.attrs["align_corners"])
    return call(affine_grid, node[0], size=node[1].tolist(), align_corners=corners)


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


def _grid_sample(node: Node) -> Output | OpCall:
    """Whole numbers are sampled as reals, and then rounded or cut."""
    x, mode = node[0], _GRID_MODES.get(node.attrs["mode"], node.attrs["mode"])
    found = call(reference.grid_sample, *node.inputs, **{**node.attrs, "mode": mode})
    if isinstance(x, Tracked):
        return found
    domain.require(x.dtype.kind in "iu", f"it is a GridSample of {x.dtype}")
    is_held = node.p.storage.holds(x.astype(np.float64)).all()
    domain.require(is_held, "its numbers are too long to blend")
    return cut_either_way(node.evaluated(found), x.dtype)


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
    "MaxPool": OfAnyType(_max_pool),
    "LpPool": _lp_pool,
    "Col2Im": _col_to_im,
    "DeformConv": _deform_conv,
    "AffineGrid": _affine_grid,
    "AveragePool": _average_pool,
    "GridSample": _grid_sample,
    "Pad": _pad,
}
