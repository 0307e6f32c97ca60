from dataclasses import replace

import numpy as np

from reference.bounds import Definition, Precision
from reference.families.operands import operands, whole_quotient
from reference.tracked.arithmetic import multiply, subtract
from reference.tracked.array import Tracked
from reference.tracked.named import (
    Values,
    or_not_finite,
    picked,
)


@Definition
def remainder(p: Precision, input: Values, other: Values) -> Tracked:
    """`a − floor(a/b)·b`, which has the sign of b.

    Domain: the operands broadcast. A zero divisor or an infinite dividend gives NaN.

    Bound: that formula is accepted as it stands, with the floor of `div`, so the error is two
    roundings of `|a|`. An infinite divisor may give NaN.

    Conventions: ONNX's Mod takes floats only with `fmod`, which has the sign of a, until opset 28.
    """
    a, b = operands(p, input, other)
    found = subtract(a, multiply(whole_quotient(a, b, np.floor), b))
    true = replace(found, value=np.asarray(np.remainder(a.value, b.value)), addends=None)
    endless = np.isinf(b.value) & np.isfinite(a.value)
    true = picked(~endless, true, Tracked.exact(p, true.value).within(a.radius))
    return or_not_finite(true, endless)
