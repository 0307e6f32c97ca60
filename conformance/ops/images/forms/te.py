from typing import Any

from tvm import topi

from conformance.core.outcome import Declined
from conformance.ops.forms.arguments import each
from conformance.ops.forms.te_expressions import Tensor, number

_LAYOUTS = {3: "CHW", 4: "NCHW"}
_METHODS = {"nearest": "nearest_neighbor", "nearest-exact": "nearest_neighbor", "bicubic": "cubic"}


def max_pool2d(input: Tensor, return_indices: bool, **rest: Any) -> Tensor:
    if return_indices:
        raise Declined("TOPI's pool gives no indices")
    return _pooled(input, "max", **rest)


def avg_pool2d(input: Tensor, divisor_override: int | None, **rest: Any) -> Tensor:
    if divisor_override:
        raise Declined("TOPI's pool has no divisor")
    return _pooled(input, "avg", dilation=1, **rest)


def _pooled(
    input: Tensor,
    kind: str,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    **rest: bool,
) -> Tensor:
    sizes = each(kernel_size), each(stride or kernel_size), each(dilation), each(padding) * 2
    return topi.nn.pool2d(input, *sizes, kind, layout=_LAYOUTS[len(input.shape)], **rest)


def adaptive_avg_pool2d(input: Tensor, output_size: Any) -> Tensor:
    sizes = [given or own for given, own in zip(each(output_size), input.shape[-2:], strict=True)]
    return topi.nn.adaptive_pool(input, sizes, "avg", _LAYOUTS[len(input.shape)])


def interpolate(
    input: Tensor, size: Any, mode: str, align_corners: bool | None, antialias: bool, **scale: Any
) -> Tensor:
    if size is None or antialias or mode == "area":
        raise Declined("TOPI's resize takes only sizes, and has no antialias or area")
    rank = len(input.shape) - 2
    placing = (
        "asymmetric" if mode == "nearest" else "align_corners" if align_corners else "half_pixel"
    )
    return getattr(topi.image, f"resize{rank}d")(
        input,
        [0.0] * 2 * rank,
        each(size, rank),
        method=_METHODS.get(mode, "linear"),
        coordinate_transformation_mode=placing,
        rounding_method="floor" if mode == "nearest" else "round_prefer_ceil",
    )


def grid_sample(
    input: Tensor, grid: Tensor, mode: str, padding_mode: str, align_corners: bool | None
) -> Tensor:
    rank = len(input.shape)
    points = topi.transpose(grid, [0, rank - 1, *range(1, rank - 1)])
    return topi.image.grid_sample(
        input, points, mode, "NCHW" if rank == 4 else "NCDHW", padding_mode, bool(align_corners)
    )


def pad(input: Tensor, pad: tuple[int, ...], mode: str, value: float | None) -> Tensor:
    if min(pad) < 0:
        raise Declined("TOPI's pads do not cut")
    sides = [*pad] + [0] * (2 * len(input.shape) - len(pad))
    if mode == "constant":
        return topi.nn.pad(input, sides[-2::-2], sides[::-2], number(value or 0, input))
    return getattr(topi.nn, f"{mode}_pad")(input, sides[-2::-2], sides[::-2])
