import math

from reference.numerics import Definition, Precision, Tracked, Values, domain, read
from reference.numerics.arithmetic import add, divide, multiply
from reference.numerics.functions import FUNCTIONS, power
from reference.patterns.constants import table
from reference.shared.activations import gated, logistic

MISSES = ("none", "bias", "close constant", "constant", "half", "used twice")
WIDTH = 8


def constant_of(gate: str, miss: str) -> float:
    """The number that gives a gate its name."""
    true, close, other = {
        "erf": (math.sqrt(2), 1.41421, 1.5),
        "tanh": (0.044715, 0.044715 * (1 + 9e-6), 0.05),
        "sigmoid": (1.702, 1.0, -2.0),
    }[gate]
    return {"close constant": close, "constant": other}.get(miss, true)


@Definition
def gelu_pattern(
    p: Precision, input: Values, *, gate: str = "erf", miss: str = "none"
) -> Tracked | tuple[Tracked, Tracked]:
    """`x·(1 + erf(x/√2))·0.5`, the same with its tanh approximation, or `x·sigmoid(1.702·x)`, node
    by node. A `miss` changes one thing: a constant bias is added first, the gate's constant is
    nearly the same or clearly another, the half is 0.51, or the gate is a second output.

    Domain: input is `(…, 8)`.

    Bound: its steps, each rounded to the dtype. A gate may be off by a few roundings of 1, as in
    `gelu`.
    """
    x = read(p, "input", input)
    number = constant_of(
        domain.one_of("gate", gate, "erf", "tanh", "sigmoid"), domain.one_of("miss", miss, *MISSES)
    )
    domain.has_shape("input", x, (*x.shape[:-1], WIDTH))
    x = add(x, Tracked.exact(p, table(WIDTH))) if miss == "bias" else x
    if gate == "sigmoid":
        opened = logistic(multiply(x, number))
        found = gated(x, opened)
    else:
        if gate == "erf":
            opened = add(FUNCTIONS["erf"](divide(x, number)), 1)
        else:
            opened = add(
                FUNCTIONS["tanh"](
                    multiply(add(x, multiply(power(x, 3), number)), math.sqrt(2 / math.pi))
                ),
                1,
            )
        found = multiply(gated(x, opened), 0.51 if miss == "half" else 0.5)
    return (found, opened) if miss == "used twice" else found
