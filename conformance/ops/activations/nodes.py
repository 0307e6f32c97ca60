import math

import reference
from conformance.core.node import Node
from reference.numerics.arithmetic import add, multiply
from reference.numerics.definition import Output
from reference.numerics.named import picked
from reference.numerics.selections import maximum, minimum
from reference.shared.activations import clipped, gated, logistic, or_as_it_is


def swish(node: Node) -> Output:
    alpha = node.attrs["alpha"]
    return gated(node[0], logistic(node[0] if alpha == 1 else multiply(node[0], alpha)))


def softplus(node: Node) -> Output:
    return reference.softplus.formula(node.p, node[0], threshold=math.inf)


def hard_sigmoid(node: Node) -> Output:
    return clipped(add(multiply(node[0], node.attrs["alpha"]), node.attrs["beta"]), 0, 1)


def clip(node: Node) -> Output:
    """The limits are attributes below opset 11. An absent one is the largest finite number."""
    found, largest = node[0], node.p.storage.largest
    for at, (name, step, sign) in enumerate((("min", maximum, -1), ("max", minimum, 1)), 1):
        if (limit := node.attrs.get(name, node[at])) is not None:
            found = step(found, limit)
        else:
            found = picked(found.value != sign * math.inf, found, sign * largest)
    return or_as_it_is(found, node[0])
