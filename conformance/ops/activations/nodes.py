import math

import reference
from conformance.core.node import Node
from reference.bounds.definition import Output
from reference.families.activations import clipped, gated, logistic, or_as_it_is
from reference.tracked.arithmetic import add, multiply
from reference.tracked.selections import maximum, minimum


def swish(node: Node) -> Output:
    alpha = node.attrs["alpha"]
    return gated(node[0], logistic(node[0] if alpha == 1 else multiply(node[0], alpha)))


def softplus(node: Node) -> Output:
    return reference.softplus.formula(node.p, node[0], threshold=math.inf)


def hard_sigmoid(node: Node) -> Output:
    return clipped(add(multiply(node[0], node.attrs["alpha"]), node.attrs["beta"]), 0, 1)


def clip(node: Node) -> Output:
    """The limits are attributes below opset 11."""
    found = node[0]
    for at, (name, step) in enumerate({"min": maximum, "max": minimum}.items(), 1):
        limit = node.attrs.get(name, node[at])
        found = found if limit is None else step(found, limit)
    return or_as_it_is(found, node[0])
