from typing import Any

from conformance.core.outcome import Declined
from conformance.ops.forms.arguments import each
from conformance.ops.forms.onnx_builder import Value


def max_pool2d(input: Value, dilation: Any, return_indices: bool, **rest: Any) -> Value:
    if return_indices or (each(dilation) != [1, 1] and input.graph.opset < 10):
        raise Declined(
            "ONNX's MaxPool counts places across the batch, and has a dilation only from opset 10"
        )
    return input.graph.node(
        "MaxPool",
        input,
        dilations=None if dilation == 1 else each(dilation),
        **_windows(input, **rest),
    )


def avg_pool2d(
    input: Value, count_include_pad: bool, divisor_override: int | None, **rest: Any
) -> Value:
    if divisor_override:
        raise Declined("ONNX's AveragePool has no divisor")
    return input.graph.node(
        "AveragePool", input, count_include_pad=int(count_include_pad), **_windows(input, **rest)
    )


def _windows(
    input: Value, kernel_size: Any, stride: Any, padding: Any, ceil_mode: bool
) -> dict[str, Any]:
    if len(input.axes) != 4 or (ceil_mode and input.graph.opset < 10):
        raise Declined("ONNX's pools need a batch axis, and have a ceil_mode only from opset 10")
    found = {"kernel_shape": each(kernel_size), "strides": each(stride or kernel_size)}
    return found | {"pads": each(padding) * 2, "ceil_mode": 1 if ceil_mode else None}


def interpolate(
    input: Value, size: Any, scale_factor: Any, recompute_scale_factor: bool | None, **method: Any
) -> Value:
    g, rank = input.graph, len(input.axes) - 2
    if g.opset < 11 or recompute_scale_factor:
        raise Declined(
            "ONNX's Resize has PyTorch's coordinates only from opset 11, and recomputes no scale"
        )
    nothing = g.constant([], "float32") if g.opset < 13 else None
    if size is None:
        given = [g.constant([1, 1, *each(scale_factor, rank)], "float32"), None]
    elif all(isinstance(axis, int) for axis in input.axes[:2]):
        given = [nothing, g.constant([*input.axes[:2], *each(size, rank)])]
    else:
        leading = g.take(g.node("Shape", input), [0, 1], 0)
        given = [nothing, g.node("Concat", leading, g.constant(each(size, rank)), axis=0)]
    return g.node("Resize", input, nothing, *given, **_method(g.opset, **method))


def _method(opset: int, mode: str, align_corners: bool | None, antialias: bool) -> dict[str, Any]:
    if mode in ("area", "lanczos") or (antialias and (align_corners or opset < 18)):
        raise Declined(
            "ONNX's Resize has no area or lanczos, and antialiases only half pixels, from opset 18"
        )
    if mode == "nearest":
        return {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    if mode == "nearest-exact":
        return {"nearest_mode": "round_prefer_ceil"}
    found: dict[str, Any] = {"mode": "cubic" if mode == "bicubic" else "linear"}
    found |= {"antialias": 1, "exclude_outside": 1, "cubic_coeff_a": -0.5} if antialias else {}
    return found | ({"coordinate_transformation_mode": "align_corners"} if align_corners else {})


def grid_sample(
    input: Value, grid: Value, mode: str, padding_mode: str, align_corners: bool | None
) -> Value:
    g = input.graph
    if g.opset < 20 and len(input.axes) != 4:
        raise Declined("ONNX's GridSample takes volumes only from opset 20")
    name = mode.removeprefix("bi") if g.opset >= 20 else mode
    return g.node(
        "GridSample",
        input,
        grid,
        mode=name,
        padding_mode=padding_mode,
        align_corners=int(bool(align_corners)),
    )


def pad(input: Value, pad: tuple[int, ...], mode: str, value: float | None) -> Value:
    g, sides = input.graph, [*pad] + [0] * (2 * len(input.axes) - len(pad))
    if (mode == "circular" and g.opset < 19) or (mode == "reflect" and min(pad) < 0):
        raise Declined(
            "ONNX's Pad wraps only from opset 19, and does not say what a cut reflection is"
        )
    sizes, name = (
        sides[-2::-2] + sides[::-2],
        {"replicate": "edge", "circular": "wrap"}.get(mode, mode),
    )
    if g.opset < 11:
        return g.node("Pad", input, pads=sizes, mode=name, value=value)
    fill = None if value is None else g.constant(value, input.dtype)
    return g.node("Pad", input, g.constant(sizes), fill, mode=name)
