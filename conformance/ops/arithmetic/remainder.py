import reference
from conformance.core.node import Node
from conformance.ops import forms_in
from conformance.ops.arithmetic import binary_op
from reference.numerics import domain
from reference.numerics.definition import Output
from reference.shared.operands import left_over


def _mod(node: Node) -> Output:
    if node.attrs["fmod"]:
        return left_over(node[0], node[1], floored=False)
    domain.require(node.opset >= 28, "below opset 28, a Mod of reals must have fmod")
    return reference.remainder.formula(node.p, node[0], node[1])


OP = binary_op(
    reference.remainder,
    forms_in("arithmetic", "graph", "te", pytorch="torch"),
    {"Mod": _mod},
)
