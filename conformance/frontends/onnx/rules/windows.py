"""Where the windows of ONNX's convolutions and pools lie."""

from collections.abc import Sequence

from conformance.frontends.onnx.node import Node
from reference.numerics import domain
from reference.numerics.convolution import Geometry


def geometry(node: Node, sizes: Sequence[int], kernel: Sequence[int]) -> Geometry:
    rank, mode = len(kernel), node.attrs.get("auto_pad", "NOTSET")
    stride, dilation = (node.attrs.get(name, [1] * rank) for name in ("strides", "dilations"))
    pads = node.attrs.get("pads", [0] * 2 * rank)
    is_whole = len(sizes) == rank == len(stride) == len(dilation) == len(pads) / 2
    domain.require(is_whole, f"its kernel, strides, dilations or pads do not fit {len(sizes)} axes")
    steps = min([*kernel, *stride, *dilation], default=0)
    domain.require(steps > 0, "its kernel, strides and dilations must be positive")
    padding = list(zip(pads[:rank], pads[rank:], strict=True))
    if "SAME" in mode:
        axes = zip(sizes, kernel, stride, dilation, strict=True)
        totals = [
            max((n - 1) // step * step + gap * (k - 1) + 1 - n, 0) for n, k, step, gap in axes
        ]
        padding = [(each // 2, each - each // 2) for each in totals]
        padding = padding if mode == "SAME_UPPER" else [(high, low) for low, high in padding]
    return Geometry(stride, padding, dilation, node.attrs.get("group", 1))


def even_sides(at: Geometry) -> list[int]:
    """The padding as PyTorch gives it. Empty unless both sides of each axis have the same."""
    return [low for low, _ in at.padding] * all(0 <= low == high for low, high in at.padding)
