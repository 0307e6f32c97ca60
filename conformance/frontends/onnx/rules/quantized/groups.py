"""A node between DequantizeLinear and QuantizeLinear. A runtime may compute it on reals, or on the codes."""

from dataclasses import replace
from typing import Any

import numpy as np

from conformance.frontends.onnx.node import Node, Rule
from conformance.frontends.onnx.rules.quantized import conversions, linear_ops, products, weights
from reference.numerics import Tracked, domain
from reference.numerics.arithmetic import add, multiply
from reference.shared.quantization import (
    Dequantized,
    Quantized,
    as_a_term,
    before_a_bias,
    is_rounded_once,
)

ON_CODES = {*conversions.RULES, *linear_ops.RULES, *products.RULES}
# These may be given codes that rounding leaves open, and need no real input.
TAKING_CODES = {*ON_CODES, *weights.RULES}
PRODUCTS = ("MatMul", "Gemm", "Conv", "ConvTranspose")


def as_it_may_be_fused(kind: str, rule: Rule, node: Node) -> Any:
    """What the rule gives, evaluated."""
    if kind == "Add" and all(isinstance(each, Dequantized) for each in node.inputs):
        node = replace(node, inputs=[*map(as_a_term, node.inputs)])
    elif kind in PRODUCTS and isinstance(node[1], Dequantized):
        return _product(kind, rule, node)
    return node.evaluated(rule(node))


def _product(kind: str, rule: Rule, node: Node) -> Tracked:
    is_of_codes = isinstance(node[0], Dequantized)
    if node.p.integer_kernel and is_of_codes and kind != "ConvTranspose":
        found = _on_codes(kind, node)
    elif node.p.storage is node.p.accumulator:
        found = _with_rounded_operands(rule, node)
    else:
        found = node.evaluated(rule(node))
    if not is_of_codes or isinstance(node[2], Dequantized):
        return found
    if node[2]:
        return before_a_bias(found, node[0], node[1], node.attrs.get("beta", 1))
    # Without a bias of its own, it may take in a later Add's.
    return before_a_bias(found, node[0], node[1]).but(stated=found.bounded)


def _with_rounded_operands(rule: Rule, node: Node) -> Tracked:
    """The one rounding of a dequantized operand counts as one more of each product, which is far quicker."""
    plain = [isinstance(x, Dequantized) and is_rounded_once(x.p, x.source) for x in node.inputs[:2]]
    p = replace(node.p, operand_error=sum(plain) * node.p.u)
    pairs = zip(node.inputs, plain, strict=False)
    operands = [Tracked(x.value, p) if is_plain else x.but(p=p) for x, is_plain in pairs]
    own = replace(node, p=p, inputs=[*operands, *node.inputs[2:]])
    found: Tracked = own.evaluated(rule(own))
    return found.but(p=node.p)


def _on_codes(kind: str, node: Node) -> Tracked:
    """For the model of a faulty integer kernel."""
    a, b, bias = node[0].source, node[1].source, node[2]
    if kind == "Conv":
        by_filter = (len(b.values), *[1] * (b.values.ndim - 1))
        is_one = b.scale.value.size == 1
        domain.require(is_one or b.scale.shape == by_filter, "a kernel has a scale for each filter")
        found = products.convolution(node, a, replace(b, scale=b.scale.reshape(-1)))
        return add(found, bias.reshape(-1, *[1] * (b.values.ndim - 2))) if bias else found
    a, b = (_transposed(x) if node.attrs.get(f"trans{n}") else x for x, n in ((a, "A"), (b, "B")))
    found = multiply(products.product(node, a, b), node.attrs.get("alpha", 1))
    return add(found, multiply(bias, node.attrs["beta"])) if bias else found


def _transposed(x: Quantized) -> Quantized:
    assert x.scale
    zero, scale = np.atleast_2d(x.zero_values).T, x.scale.moved(lambda a: np.atleast_2d(a).T)
    return Quantized(x.values.T, zero, scale)
