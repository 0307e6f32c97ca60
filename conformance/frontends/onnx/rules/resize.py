"""ONNX's Resize, which has more ways to place its pixels than PyTorch."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

import reference
from conformance.frontends.onnx.node import Node, OpCall, Rule, call
from reference.numerics import Array, domain
from reference.numerics.definition import Output
from reference.numerics.named import narrowed, read, wide
from reference.shared.interpolation import LINEAR, cubic
from reference.shared.resizing import filtered, nearest

_STEPS: dict[str, Callable[[Array], Array]] = {
    "floor": np.floor,
    "ceil": np.ceil,
    "round_prefer_floor": lambda at: np.ceil(at - 0.5),
    "round_prefer_ceil": lambda at: np.floor(at + 0.5),
}
_NEAREST: dict[tuple[Any, ...], str] = {
    ("nearest", "asymmetric", "floor"): "nearest",
    ("nearest", "half_pixel", "round_prefer_ceil"): "nearest-exact",
}
_SMOOTH = {("linear", 3): "linear", ("linear", 4): "bilinear", ("linear", 5): "trilinear"}
_SMOOTH |= {("cubic", 4): "bicubic"}


def _resize(node: Node) -> Output | OpCall:
    """Below opset 11 it is asymmetric, and takes the floor, or the ceiling where it shrinks."""
    x, attrs, work = read(wide(node.p), "input", node[0]), node.attrs, node.p.work
    domain.require(
        attrs.get("keep_aspect_ratio_policy", "stretch") == "stretch", "it keeps the aspect ratio"
    )
    scales, sizes = node.setting("scales", 1 if node.opset < 11 else 2), node.plain(3)
    if found := _as_interpolate(node, scales, sizes):
        return found
    for at, axis in enumerate(attrs.get("axes", range(len(x.shape)))):
        pixels = x.shape[axis]
        scale = work(sizes[at]) / max(pixels, 1) if sizes else work(scales[at])
        count = sizes[at] if sizes else int(np.float32(pixels) * np.float32(scale))
        if scale == 1 or not pixels:
            continue
        places = _positions(
            attrs.get("coordinate_transformation_mode", "asymmetric"),
            pixels,
            np.arange(count, dtype=work),
            scale,
        )
        if attrs["mode"] == "nearest":
            step = _STEPS[attrs.get("nearest_mode", "ceil" if scale < 1 else "floor")]
            x = nearest(x, axis, places, float(scale), step)
        else:
            filter = cubic(attrs["cubic_coeff_a"]) if attrs["mode"] == "cubic" else LINEAR
            stretch = max(1 / scale, 1) if attrs.get("antialias") else 1
            x = filtered(
                x, axis, places, filter, stretch, bool(attrs.get("exclude_outside")), node.p.u
            )
    return replace(x, p=node.p) if attrs["mode"] == "nearest" else narrowed(x, node.p)


def _as_interpolate(node: Node, scales: Any, sizes: Any) -> OpCall | None:
    """Where it resizes the pixels alone, in one of PyTorch's ways."""
    attrs, shape = node.attrs, node[0].shape
    place, mode = attrs.get("coordinate_transformation_mode"), attrs["mode"]
    is_smooth = mode != "nearest" and place in ("half_pixel", "align_corners")
    name = _NEAREST.get((mode, place, attrs.get("nearest_mode")))
    if is_smooth and attrs["cubic_coeff_a"] == -0.75:
        name = _SMOOTH.get((mode, len(shape)))
    counts = sizes or [
        int(np.float32(n) * np.float32(by)) for n, by in zip(shape, scales, strict=False)
    ]
    is_plain = not any(attrs.get(each) for each in ("axes", "antialias", "exclude_outside"))
    keeps_planes = list(sizes or scales)[:2] == (list(shape[:2]) if sizes else [1, 1])
    if not (name and is_plain and keeps_planes and 3 <= len(shape) <= 5 and all(counts)):
        return None
    if not sizes and counts != [math.floor(n * by) for n, by in zip(shape, scales, strict=True)]:
        return None
    given = {"size": sizes[2:]} if sizes else {"scale_factor": scales[2:]}
    corners = place == "align_corners" if is_smooth else None
    return call(reference.interpolate, node[0], mode=name, align_corners=corners, **given)


def _positions(mode: str, pixels: int, places: Array, scale: Any) -> Array:
    count, centred = len(places), (places + 0.5) / scale - 0.5
    known = {
        "half_pixel": centred,
        "half_pixel_symmetric": centred + (pixels - count / scale) / 2,
        "pytorch_half_pixel": centred * (count > 1),
        "tf_half_pixel_for_nn": centred + 0.5,
        "align_corners": places * (pixels - 1) / max(count - 1, 1),
        "asymmetric": places / scale,
    }
    domain.require(mode in known, f"its coordinates are {mode}")
    return known[mode]


RULES: dict[str, Rule] = {"Resize": _resize, "Upsample": _resize}
