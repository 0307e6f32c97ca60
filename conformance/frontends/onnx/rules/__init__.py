"""For each type of node that computes with reals: which op it is, or which ops it is made of."""

from conformance.frontends.onnx.moves import PICKS
from conformance.frontends.onnx.node import Rule, same_as
from conformance.frontends.onnx.rules import (
    composed,
    detection,
    elementwise,
    images,
    norms,
    products,
    quantization,
    reductions,
    resize,
)
from conformance.ops import CATALOGUE

_FAMILIES = (
    composed, detection, elementwise, images, norms, products, quantization, reductions, resize
)  # fmt: skip
# A node that has its op's inputs, in their order, and its attributes' names needs no rule of its own.
RULES: dict[str, Rule] = {
    **{
        kind: same_as(op.definition)
        for op in CATALOGUE.ops.values()
        for kind in op.nodes
        if kind not in PICKS
    },
    **{kind: rule for family in _FAMILIES for kind, rule in family.RULES.items()},
}
