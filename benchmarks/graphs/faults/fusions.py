"""Neighbours that are folded into a convolution, a matrix product, a pool or a norm."""

import numpy as np

from benchmarks.graphs.editing import Edit, Node, need
from benchmarks.graphs.faults.fault import fault
from reference.numerics import Array

_IMAGE, _KERNEL = (1, 2, 3, 3), (2, 2, 2, 2)


@fault(
    "BatchNormalization",
    "t = Conv(x, w); y = BatchNormalization(t, s, b, m, v, epsilon=0.001)",
    x=_IMAGE,
    w=_KERNEL,
    s=(2,),
    b=(2,),
    m=(2,),
    v=[0.5, 1.0],
)
def batch_norm_has_its_own_epsilon(g: Edit, n: Node) -> str:
    conv = g.maker(n[0], "Conv")
    scale, shift, mean, variance = map(g.real, n.inputs[1:])
    factor = scale / np.sqrt(variance + (n.attrs["epsilon"] if g.careful else 1e-5))
    return _conv(g, conv, factor, (_bias(g, conv) - mean) * factor + shift)


@fault("Mul", "t = Conv(x, w, b); y = Mul(t, c)", x=_IMAGE, w=_KERNEL, b=(2,), c=(2, 1, 1))
def scaled_conv_has_a_bias(g: Edit, n: Node) -> str:
    t, c = g.with_const(n)
    conv = g.maker(t, "Conv")
    factor = _per_channel(g, c, t)
    return _conv(g, conv, factor, _bias(g, conv) * (factor if g.careful else 1))


@fault("Add", "t = Conv(x, w); y = Add(t, c)", x=_IMAGE, w=_KERNEL, c=(2,))
def addend_lies_along_another_axis(g: Edit, n: Node) -> str:
    t, c = g.with_const(n)
    bias = _bias(g, conv := g.maker(t, "Conv"))
    need(g.real(c).size in (1, bias.size) and g.shape(t) == g.shape(n.out))
    addend = _per_channel(g, c, t) if g.careful else g.real(c).ravel()
    return _conv(g, conv, np.ones(1), bias + addend)


@fault("Conv", "t = Add(x, c); y = Conv(t, w, pads=[1, 1, 1, 1])", x=_IMAGE, w=_KERNEL, c=0.5)
def shift_before_a_conv_misses_the_padding(g: Edit, n: Node) -> str:
    x, c = g.with_const(g.maker(n[0], "Add"))
    need(n.attrs["group"] == 1 and g.shape(x) == g.shape(n[0]))
    g.forgets(not any(n.attrs.get("pads", ())) and "SAME" not in n.attrs["auto_pad"])
    weights = g.real(n[1])
    shift = weights.sum(tuple(range(2, weights.ndim))) @ _per_channel(g, c, x)
    return g.like(n, x, n[1], g.store(_bias(g, n) + shift, c))


@fault("Mul", "t = ConvTranspose(x, w); y = Mul(t, c)", x=_IMAGE, w=_KERNEL, c=(2, 1, 1))
def transposed_conv_has_its_channels_second(g: Edit, n: Node) -> str:
    t, c = g.with_const(n)
    conv = g.maker(t, "ConvTranspose")
    weights, factor, axis = g.real(conv[1]), _per_channel(g, c, t), int(g.careful)
    need(conv.attrs["group"] == 1 and weights.shape[axis] == factor.size)
    weights = np.moveaxis(np.moveaxis(weights, axis, -1) * factor, -1, axis)
    bias = [g.store(g.real(conv[2]) * factor, c)] if conv[2] else []
    return g.like(conv, conv[0], g.store(weights, c), *bias)


@fault(
    "Conv",
    "t = Pad(x, p, mode='edge'); y = Conv(t, w)",
    x=_IMAGE,
    w=_KERNEL,
    p=[0, 0, 1, 1, 0, 0, 1, 1],
)
def pad_before_a_conv_has_a_mode(g: Edit, n: Node) -> str:
    pad = g.maker(n[0], "Pad")
    g.forgets(pad.attrs["mode"] == "constant")
    return g.like(n, pad[0], *n.inputs[1:], pads=_joined_pads(g, pad, n))


@fault(
    "AveragePool",
    "t = Pad(x, p); y = AveragePool(t, kernel_shape=[2, 2])",
    x=_IMAGE,
    p=[0, 0, 1, 1, 0, 0, 1, 1],
)
def padded_zeros_count_in_an_average(g: Edit, n: Node) -> str:
    pads = _joined_pads(g, pad := g.maker(n[0], "Pad"), n)
    need(pad.attrs["mode"] == "constant" and not n.attrs.get("ceil_mode"))
    need(all(np.less(pads, 2 * n.attrs["kernel_shape"])))
    g.forgets(n.attrs["count_include_pad"])
    return g.like(n, pad[0], pads=pads)


@fault("Add", "t = Gemm(x, w, b, beta=0.5); y = Add(t, c)", x=(2, 3), w=(3, 2), b=(2,), c=(2,))
def gemm_scales_its_bias(g: Edit, n: Node) -> str:
    t, c = g.with_const(n)
    gemm = g.maker(t, "Gemm")
    need(g.shape(t) == g.shape(n.out))
    g.forgets(gemm.attrs["beta"] == 1)
    bias = g.real(c) + (g.real(gemm[2]) if gemm[2] else 0)
    return g.like(gemm, gemm[0], gemm[1], g.store(bias, c))


@fault("Gemm", "t = Transpose(x); y = Gemm(t, w, transA=1)", x=(2, 2), w=(2, 2))
def gemm_transposes_already(g: Edit, n: Node) -> str:
    moved = g.maker(n[0], "Transpose")
    need(g.perm(moved) == [1, 0])
    return g.like(n, moved[0], *n.inputs[1:], transA=1 - n.attrs["transA"] if g.careful else 1)


@fault("LayerNormalization", "t = Mul(x, c); y = LayerNormalization(t, s)", x=(2, 4), c=0.1, s=(4,))
def scale_before_a_norm_changes_its_epsilon(g: Edit, n: Node) -> str:
    x, c = g.with_const(g.maker(n[0], "Mul"))
    need(g.rank(c) <= g.rank(x) and 1e-3 < (factor := float(g.scalar(c))) < 1e3)
    need(g.dtype(x) != np.float64)  # An attribute has only the digits of float32.
    epsilon = n.attrs["epsilon"] / (factor**2 if g.careful else 1)
    return g.like(n, x, *n.inputs[1:], epsilon=epsilon)


@fault("Mul", "t = HardSigmoid(x); y = Mul(x, t)", x=(4,))
def hard_swish_has_a_fixed_slope(g: Edit, n: Node) -> str:
    gates = [each for each in g.model.nodes if each.kind == "HardSigmoid"]
    need(gates := [each for each in gates if {each[0], each.out} == {*n.inputs}])
    need(gates[0].attrs["beta"] == 0.5 and g.dtype(n.out) != np.float64)
    g.forgets(gates[0].attrs["alpha"] == float(np.float32(1 / 6)))
    return g.op("HardSwish", gates[0][0])


def _bias(g: Edit, conv: Node) -> Array:
    return g.real(conv[2]) if conv[2] else np.zeros(len(g.real(conv[1])))


def _conv(g: Edit, conv: Node, factor: Array, bias: Array) -> str:
    weights = (g.real(conv[1]).T * factor).T
    return g.like(conv, conv[0], g.store(weights, conv[1]), g.store(bias, conv[1]))


def _per_channel(g: Edit, constant: str, x: str) -> Array:
    values, shape = g.real(constant), g.shape(x)
    need(values.ndim <= len(shape) and isinstance(shape[1], int))
    sizes = (1,) * (len(shape) - values.ndim) + values.shape
    need(values.size == sizes[1] and sizes[1] in (1, shape[1]))
    return np.broadcast_to(values.ravel(), int(shape[1]))


def _joined_pads(g: Edit, pad: Node, n: Node) -> list[int]:
    """Those of a node that takes over the zeros of the Pad before it."""
    need(not pad[3] and n.attrs["auto_pad"] == "NOTSET")
    need((g.scalar(pad[2]) if pad[2] else pad.attrs.get("value", 0)) == 0)
    pads = np.reshape(g.listed(pad, "pads", 1), (2, -1))
    need(pads.min() >= 0 and not pads[:, :2].any())
    return (pads[:, 2:].ravel() + n.attrs.get("pads", 0)).tolist()
