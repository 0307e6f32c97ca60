from dataclasses import replace

import numpy as np

import reference
from conformance.core.node import Node
from conformance.ops.windows import geometry
from reference.numerics import FORMATS, domain
from reference.numerics.arithmetic import add, cast, multiply
from reference.numerics.convolution import convolve, convolve_transposed
from reference.numerics.definition import Output
from reference.numerics.named import picked
from reference.numerics.tracked import Tracked


def gemm(node: Node) -> Output:
    a, b = (
        x.moved(np.matrix_transpose) if node.attrs[name] and len(x.shape) > 1 else x
        for x, name in ((node[0], "transA"), (node[1], "transB"))
    )
    alpha, beta = node.attrs["alpha"], node.attrs["beta"]
    found = reference.matmul.formula(node.p, a if alpha == 1 else multiply(a, alpha), b)
    if node[2] is None or not beta:
        return found
    return add(found, node[2] if beta == 1 else multiply(node[2], beta))


def conv(node: Node) -> Output:
    x, weight = node[0], node[1]
    return convolve(x, weight, node[2], geometry(node, x.shape[2:], weight.shape[2:]))


def conv_transpose(node: Node) -> Output:
    """With `output_shape` or SAME, the padding is what is left over."""
    x, weight, mode = node[0], node[1], node.attrs["auto_pad"]
    at = geometry(
        replace(node, attrs={**node.attrs, "auto_pad": "NOTSET"}), x.shape[2:], weight.shape[2:]
    )
    extra = node.attrs.get("output_padding", [0] * len(at.stride))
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
    return convolve_transposed(x, weight, node[2], at, extra)


def attention(node: Node) -> Output:
    """A 3-D input has its heads side by side."""
    attrs, mask = node.attrs, node[3]
    plain = (
        node.outputs == 1 and all(each is None for each in node.inputs[4:]) and not attrs["softcap"]
    )
    windowed = any(attrs.get(f"{side}_window_size", -1) >= 0 for side in ("left", "right"))
    domain.require(plain and not windowed, "it has a cache, a window, a softcap or further outputs")
    q, k, v = node.inputs[:3]
    if flat := len(q.shape) == 3:
        q, k, v = (
            _heads(x, attrs[name])
            for x, name in ((q, "q_num_heads"), (k, "kv_num_heads"), (v, "kv_num_heads"))
        )
    if node.p.storage.digits > 24:  # ONNX's own steps take the scale's root in float32.
        q = q.within(4 * FORMATS["float32"].u * q.size)
    causal = bool(attrs["is_causal"])
    if causal and mask is not None:
        seen = np.tri(q.shape[2], k.shape[2], dtype=bool)
        mask, causal = (
            picked(seen, mask, -np.inf) if isinstance(mask, Tracked) else mask & seen,
            False,
        )
    p = min(node.p, node.precision("softmax_precision") or node.p, key=lambda p: p.storage.digits)
    found = reference.scaled_dot_product_attention.formula(
        p, q, k, v, mask, is_causal=causal, scale=attrs.get("scale"), enable_gqa=True
    )
    found = cast(found, node.p)
    return (
        found.moved(lambda array: array.swapaxes(1, 2)).reshape(*node[0].shape[:2], -1)
        if flat
        else found
    )


def _heads(x: Tracked, count: int) -> Tracked:
    return x.reshape(*x.shape[:2], count, x.shape[2] // count).moved(
        lambda array: array.swapaxes(1, 2)
    )
