from dataclasses import replace

import numpy as np

import reference
from conformance.core.node import Node
from conformance.ops import forms_in
from conformance.ops.arithmetic import binary_op
from reference.bounds.definition import Output
from reference.families.operands import whole_quotient
from reference.tracked.arithmetic import multiply, subtract
from reference.tracked.array import Tracked


def _mod(node: Node) -> Output:
    a, b = node.inputs
    if not node.attrs["fmod"]:
        return reference.remainder.formula(node.p, a, b)
    found = subtract(a, multiply(whole_quotient(a, b, np.trunc), b))
    exact = np.asarray(np.fmod(a.value, b.value))
    return Tracked(exact, node.p) if a.is_exact and b.is_exact else replace(found, value=exact)


OP = binary_op(
    reference.remainder,
    forms_in("arithmetic", "graph", "te", pytorch="torch"),
    {"Mod": _mod},
)
