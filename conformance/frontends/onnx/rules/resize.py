"""ONNX's Resize, which has more ways to place its pixels than PyTorch."""

import math
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

import reference
from conformance.frontends.onnx.node import Node, OfAnyType, OpCall, Rule, call
from reference.numerics import Array, Bounded, Tracked, domain
from reference.numerics.definition import Output
from reference.numerics.named import either, narrowed, picked, read, wide
from reference.shared.interpolation import LINEAR, cubic
from reference.shared.resizing import filtered, nearest
from reference.uncatalogued.elementwise import cut_either_way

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
_FIXED_POINT = 2.0**-10  # Kernels on bytes cut the weights of each of two axes to 10 bits or more.


def _resize(node: Node) -> Output | OpCall:
    """Below opset 11 it is asymmetric, and takes the floor, or the ceiling where it shrinks."""
    if not isinstance(node[0], Tracked):
        return _of_whole_numbers(node)
    x, attrs = read(wide(node.p), "input", node[0]), node.attrs
    is_nearest = domain.one_of("mode", attrs["mode"], "nearest", "linear", "cubic") == "nearest"
    scales, sizes = node.setting("scales", 1 if node.opset < 11 else 2), node.plain(3)
    axes = [domain.axis("axes", at, len(x.shape)) for at in attrs.get("axes", range(len(x.shape)))]
    is_whole = len(sizes or scales or ()) == len(axes) and not (sizes and scales)
    domain.require(is_whole, f"it must have either {len(axes)} scales or {len(axes)} sizes")
    targets = _targets(node, [x.shape[axis] for axis in axes], scales, sizes)
    if found := _as_interpolate(node, scales, sizes):
        return found
    place = attrs.get("coordinate_transformation_mode", "asymmetric")
    if place == "tf_crop_and_resize":
        domain.require(sizes, "runtimes differ on the size of a crop that is given by scales")
        return _cropped(node, x, dict(zip(axes, sizes, strict=True)))
    for axis, (scale, count) in zip(axes, targets, strict=True):
        if scale != 1 and x.shape[axis]:
            places = _positions(place, x.shape[axis], np.arange(count, dtype=node.p.work), scale)
            x = _along(node, x, axis, places, scale)
    return replace(x, p=node.p) if is_nearest else narrowed(x, node.p)


def _targets(node: Node, pixels: list[int], scales: Any, sizes: Any) -> list[tuple[Any, int]]:
    """For each axis, its scale and its new size."""
    work, policy = node.p.work, node.attrs.get("keep_aspect_ratio_policy", "stretch")
    if not sizes:
        pairs = zip(pixels, scales, strict=True)
        domain.require(all(0 < each < math.inf for each in scales), "its scales must be positive")
        return [(work(by), int(np.float32(n) * np.float32(by))) for n, by in pairs]
    ratios = [Fraction(size, max(n, 1)) for size, n in zip(sizes, pixels, strict=True)]
    if domain.one_of("its policy", policy, "stretch", "not_larger", "not_smaller") == "stretch":
        return [(work(r.numerator) / r.denominator, n) for r, n in zip(ratios, sizes, strict=True)]
    ratio = min(ratios) if policy == "not_larger" else max(ratios)
    counts = [math.floor(ratio * n + Fraction(1, 2)) for n in pixels]
    rounded = np.floor(np.float32(float(ratio)) * np.array(pixels, np.float32) + 0.5).tolist()
    domain.require(counts == rounded, "rounding decides its size")
    return [(work(ratio.numerator) / ratio.denominator, count) for count in counts]


def _along(
    node: Node, x: Tracked, axis: int, places: Array, scale: Any, slip: float = 0
) -> Tracked:
    attrs = node.attrs
    if attrs["mode"] == "nearest":
        step = _STEPS[attrs.get("nearest_mode", "ceil" if scale < 1 else "floor")]
        return nearest(x, axis, places, float(scale), step, slip)
    filter = cubic(attrs["cubic_coeff_a"]) if attrs["mode"] == "cubic" else LINEAR
    stretch = max(1 / scale, 1) if attrs.get("antialias") else 1
    excludes = bool(attrs.get("exclude_outside"))
    return filtered(x, axis, places, filter, stretch, excludes, node.p.u, slip)


def _cropped(node: Node, x: Tracked, sizes: dict[int, int]) -> Tracked:
    """A pixel outside takes the extrapolation value. One at the edge may fall on either side."""
    is_plain = node.attrs.get("keep_aspect_ratio_policy", "stretch") == "stretch"
    domain.require(is_plain and not node.attrs.get("antialias"), "ONNX gives its crop no scale")
    roi = np.array(node.plain(1) or (), node.p.work)
    is_known = roi.shape == (2 * len(sizes),) and np.isfinite(roi).all() and node[1].is_exact
    domain.require(
        is_known and x.value.size, f"it must have pixels and {2 * len(sizes)} ends in roi"
    )
    surely, maybe = np.zeros((2, *[1] * len(x.shape)), bool)
    for (axis, count), (start, end) in zip(sizes.items(), roi.reshape(2, -1).T, strict=True):
        last = x.shape[axis] - 1
        if (start, end, count) == (0, 1, last + 1):
            continue
        shares = (
            np.arange(count, dtype=node.p.work) / (count - 1) if count != 1 else np.full(1, 0.5)
        )
        places = last * (start + shares * (end - start))
        # The start takes a rounding, the step four, and their sum one.
        slips = 6 * x.p.u * last * (abs(start) + shares * abs(end - start))
        x = _along(node, x, axis, np.clip(places, 0, last), 1, slips.max(initial=0))
        others = [at for at in range(len(x.shape)) if at != axis]
        beyond = np.maximum(-places, places - last)
        surely, maybe = (
            old | np.expand_dims(beyond > limit, others)
            for old, limit in ((surely, slips), (maybe, -slips))
        )
    x = replace(x, p=node.p) if node.attrs["mode"] == "nearest" else narrowed(x, node.p)
    fill = node.constant(node.attrs["extrapolation_value"])
    return either(picked(surely, fill, x), picked(maybe, fill, x))


def _of_whole_numbers(node: Node) -> Bounded:
    """ONNX does not say how a blend is rounded, so the whole numbers on both sides of it are right."""
    x, is_nearest = node[0], node.attrs["mode"] == "nearest"
    domain.require(x.dtype.kind in "iub", f"it is a Resize of {x.dtype}")
    p = node.p.for_dtype("float32")
    domain.require(p.storage.holds(x.astype(np.float64)).all(), "its numbers are too long to blend")
    is_plain = is_nearest or not node.attrs.get("antialias")
    domain.require(is_plain, "runtimes round whole numbers between the passes of its filter")
    reals = replace(node, p=p, inputs=[Tracked.exact(p, x), *node.inputs[1:]])
    found: Tracked = reals.evaluated(_resize(reals))
    if x.itemsize == 1 and not is_nearest:
        span = np.ptp(x.astype(np.int64)) if x.size else 0
        found = found.within(2 * _FIXED_POINT * span, 1)
    return cut_either_way(found, x.dtype)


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
    is_plain &= attrs.get("keep_aspect_ratio_policy", "stretch") == "stretch"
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


RULES: dict[str, Rule] = dict.fromkeys(("Resize", "Upsample"), OfAnyType(_resize))
