"""ONNX's Resize, which has more ways to place its pixels than PyTorch."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from conformance.core.node import Node
from reference.numerics import Array, domain
from reference.numerics.arithmetic import cast
from reference.numerics.definition import Output
from reference.numerics.named import narrowed, wide
from reference.shared.interpolation import LINEAR, cubic
from reference.shared.resizing import filtered, nearest

_STEPS: dict[str, Callable[[Array], Array]] = {
    "floor": np.floor,
    "ceil": np.ceil,
    "round_prefer_floor": lambda at: np.ceil(at - 0.5),
    "round_prefer_ceil": lambda at: np.floor(at + 0.5),
}


def resize(node: Node) -> Output:
    """Below opset 11 it is asymmetric, and takes the floor."""
    x, attrs, work = cast(node[0], wide(node.p)), node.attrs, node.p.work
    domain.require(
        attrs.get("keep_aspect_ratio_policy", "stretch") == "stretch", "it keeps the aspect ratio"
    )
    scales, sizes = node.setting("scales", 1 if node.opset < 11 else 2), node.plain(3)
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
            x = nearest(x, axis, places, float(scale), _STEPS[attrs.get("nearest_mode", "floor")])
        else:
            filter = cubic(attrs["cubic_coeff_a"]) if attrs["mode"] == "cubic" else LINEAR
            stretch = max(1 / scale, 1) if attrs.get("antialias") else 1
            x = filtered(
                x, axis, places, filter, stretch, bool(attrs.get("exclude_outside")), node.p.u
            )
    return replace(x, p=node.p) if attrs["mode"] == "nearest" else narrowed(x, node.p)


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
