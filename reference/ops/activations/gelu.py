import numpy as np

from reference.numerics import Definition, Precision, Tracked, domain
from reference.numerics.arithmetic import add, divide, multiply
from reference.numerics.functions import FUNCTIONS, sigmoid
from reference.numerics.named import Values, narrowed, or_not_finite, picked, read, wide
from reference.shared.activations import clipped, gated

_SATURATED = 10  # Below minus this, erf and tanh are −1 in every dtype.
_VANISHED = 40  # Below minus this, the result is 0 in every dtype.
_FAR = 30  # Its cube fits float16.


@Definition
def gelu(p: Precision, input: Values, *, approximate: str = "none") -> Tracked:
    """`x·(1 + erf(x/√2))/2`, or with `approximate` tanh, `x·(1 + tanh(√(2/π)·(x +
    0.044715·x³)))/2`.

    Domain: any input. At −inf, NaN conforms beside 0.

    Bound: the formula's steps, each rounded to the dtype. The sum with 1 cancels for a negative x,
    so the error there is absolute: a few roundings of `|x|`, down to x = −10. The product may
    overflow before it is halved.

    Conventions: ONNX has a Gelu node from opset 20.
    """
    x = read(p, "input", input)
    near = clipped(x, -_FAR, _FAR)
    if domain.one_of("approximate", approximate, "none", "tanh") == "none":
        twice = FUNCTIONS["erfc"](divide(-near, Tracked.constant(p, np.sqrt(p.work(2)))))
        gate = multiply(twice.within(p.error(3)), 0.5)
    else:
        cube = multiply(
            multiply(multiply(near, near), near), Tracked.constant(p, p.work("0.044715"))
        )
        inner = multiply(add(near, cube), Tracked.constant(p, np.sqrt(2 / np.arctan(p.work(1)))))
        gate = narrowed(sigmoid(read(wide(p), "input", inner)), p).within(
            p.error(1, functions=1) / 2
        )
    closed = Tracked.exact(p, gate.value * (x.value > -_FAR))
    left = gate.size * (x.value > -_VANISHED)
    gate = picked(x.value + x.radius < -_SATURATED, closed.within(left, 1), gate)
    return or_not_finite(gated(x, gate), (x.value > 0) & p.overflows(2 * x.value))
