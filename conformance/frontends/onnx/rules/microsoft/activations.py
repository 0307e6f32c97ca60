"""The Gelu family, and the other nodes that take a bias before an activation."""

import math

import reference
from conformance.frontends.onnx.node import Node, OpCall, Rule, call
from conformance.frontends.onnx.rules.microsoft.schemas import biased, schema
from reference.numerics import Tracked, domain
from reference.numerics.definition import REQUIRED
from reference.uncatalogued.elementwise import swish


@schema("X")
def _gelu(node: Node) -> OpCall:
    return call(reference.gelu, node[0])


@schema("A B")
def _bias_gelu(node: Node) -> OpCall:
    return call(reference.gelu, biased(node, node[0], node[1]))


@schema("X bias?")
def _fast_gelu(node: Node) -> OpCall:
    """Its schema gives the constants of the tanh form to six digits."""
    return call(reference.gelu, biased(node, node[0], node[1]), approximate="tanh")


@schema("X W bias?")
def _gemm_fast_gelu(node: Node) -> OpCall:
    product = node.step(reference.matmul, node[0], node[1])
    return call(reference.gelu, biased(node, product, node[2]), approximate="tanh")


@schema("X", alpha=1.7020000219345093)
def _quick_gelu(node: Node) -> OpCall:
    alpha = domain.number("alpha", node.attrs["alpha"])
    return call(reference.silu, node[0]) if alpha == 1 else call(swish, node[0], alpha=alpha)


@schema("X bias")
def _bias_split_gelu(node: Node) -> OpCall:
    x = biased(node, node[0], node[1])
    half, odd = divmod(x.shape[-1], 2)
    domain.require(not odd, f"X must end in an even number of features, not {x.shape[-1]}")
    return call(reference.mul, x[..., :half], node.step(reference.gelu, x[..., half:]))


@schema("X bias skip")
def _bias_add(node: Node) -> OpCall:
    domain.has_shape("skip", node[2], node[0].shape)
    return call(reference.add, biased(node, node[0], node[1]), node[2])


@schema("data bias", axis=1, is_inner_broadcast=REQUIRED)
def _bias_softmax(node: Node) -> Tracked:
    """Its axis and all later ones are one. A row of the bias serves a run of rows, or comes round again."""
    x, bias = node.inputs
    width = math.prod(x.shape[domain.axis("axis", node.attrs["axis"], len(x.shape)) :])
    fits = (
        width and bias.value.size and bias.value.size % width == x.value.size % bias.value.size == 0
    )
    domain.require(fits, f"bias of shape {bias.shape} does not broadcast to {x.shape}")
    count = bias.value.size // width
    if domain.flag("is_inner_broadcast", node.attrs["is_inner_broadcast"]):
        both = node.step(reference.add, x.reshape(count, -1, width), bias.reshape(count, 1, width))
    else:
        both = node.step(reference.add, x.reshape(-1, count, width), bias.reshape(count, width))
    found: Tracked = node.step(reference.softmax, both, dim=-1)
    return found.reshape(*x.shape)


RULES: dict[str, Rule] = {
    "com.microsoft.Gelu": _gelu,
    "com.microsoft.BiasGelu": _bias_gelu,
    "com.microsoft.FastGelu": _fast_gelu,
    "com.microsoft.GemmFastGelu": _gemm_fast_gelu,
    "com.microsoft.QuickGelu": _quick_gelu,
    "com.microsoft.BiasSplitGelu": _bias_split_gelu,
    "com.microsoft.BiasAdd": _bias_add,
    "com.microsoft.BiasSoftmax": _bias_softmax,
}
