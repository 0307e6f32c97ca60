"""Matrix products and convolutions."""

from dataclasses import replace
from typing import Any

import numpy as np

import reference
from conformance.frontends.onnx.node import Node, OpCall, Rule, call
from conformance.frontends.onnx.rules.windows import even_sides, geometry
from reference.numerics import Tracked, domain
from reference.numerics.convolution import Geometry, convolve, convolve_transposed
from reference.numerics.definition import Output


def _gemm(node: Node) -> OpCall:
    a, b = (
        x.moved(np.matrix_transpose) if node.attrs[name] and len(x.shape) > 1 else x
        for x, name in ((node[0], "transA"), (node[1], "transB"))
    )

    def scaled(x: Tracked, name: str) -> Tracked:
        by = node.attrs[name]
        return x if by == 1 else node.step(reference.mul, x, node.constant(by))

    if node[2] is not None and len(a.shape) == len(b.shape) == 2:  # Even if beta is 0.
        domain.broadcast("C", node[2].value, (a.shape[0], b.shape[1]))
    bias = None if node[2] is None or not node.attrs["beta"] else scaled(node[2], "beta")
    if len(b.shape) == 2:
        return call(reference.linear, scaled(a, "alpha"), b.moved(np.transpose), bias)
    if bias is None:
        return call(reference.matmul, scaled(a, "alpha"), b)
    return call(reference.add, node.step(reference.matmul, scaled(a, "alpha"), b), bias)


def _conv(node: Node) -> Output | OpCall:
    x, weight = node[0], node[1]
    at = geometry(node, x.shape[2:], weight.shape[2:])
    op = {1: reference.conv1d, 2: reference.conv2d}.get(len(even_sides(at)))
    if op and all(x.shape[2:]):  # PyTorch takes no empty image, even if it is padded.
        return call(op, *node.inputs, **_as_in_pytorch(at))
    return convolve(x, weight, node[2], at)


def _as_in_pytorch(at: Geometry) -> dict[str, Any]:
    return vars(at) | {"padding": even_sides(at)}


def _conv_transpose(node: Node) -> Output | OpCall:
    """With `output_shape` or SAME, the padding is what is left over."""
    x, weight, mode = node[0], node[1], node.attrs["auto_pad"]
    at = geometry(
        replace(node, attrs={**node.attrs, "auto_pad": "NOTSET"}), x.shape[2:], weight.shape[2:]
    )
    extra = node.attrs.get("output_padding", [0] * len(at.stride))
    is_within = np.less(extra, np.maximum(at.stride, at.dilation)).all()
    domain.require(is_within, "output_padding must be below the stride or the dilation")
    wanted = node.attrs.get("output_shape") or (
        np.multiply(x.shape[2:], at.stride).tolist() if "SAME" in mode else None
    )
    if wanted:
        full = (
            np.subtract(x.shape[2:], 1) * at.stride
            + np.subtract(weight.shape[2:], 1) * at.dilation
            + 1
            + extra
        )
        over = (full - wanted[-len(extra) :]).tolist()
        lows = [max(each // 2 if mode == "SAME_UPPER" else each - each // 2, 0) for each in over]
        at = replace(at, padding=[(low, each - low) for low, each in zip(lows, over, strict=True)])
    if len(even_sides(at)) == 2:
        attrs = _as_in_pytorch(at) | {"output_padding": extra}
        return call(reference.conv_transpose2d, *node.inputs, **attrs)
    return convolve_transposed(x, weight, node[2], at, extra)


RULES: dict[str, Rule] = {
    "Gemm": _gemm,
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
}
