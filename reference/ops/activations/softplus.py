import math

import numpy as np

from reference.numerics import Definition, Precision, Tracked, Values, domain, read
from reference.numerics.arithmetic import divide, multiply
from reference.numerics.selections import compare, where
from reference.shared.activations import clipped, soft_positive_part


@Definition
def softplus(p: Precision, input: Values, *, beta: float = 1.0, threshold: float = 20.0) -> Tracked:
    """`log(1 + e^(beta·x))/beta`, and x itself where `beta·x` exceeds `threshold`.

    Domain: any input; beta is finite and not 0.

    Bound: relative: two functions and three roundings, so a small result must keep its digits. An
    exponential that overflows below the threshold does not conform.

    Conventions: ONNX's Softplus has neither attribute.
    """
    x = read(p, "input", input)
    domain.require(0 < abs(domain.number("beta", beta)) < math.inf, "beta must be finite and not 0")
    far = max(abs(domain.number("threshold", threshold)) * 2, 12_000) / abs(beta)
    scaled = (
        x if beta == 1 else multiply(clipped(x, -far, far) if far < p.storage.largest else x, beta)
    )
    soft = soft_positive_part(scaled)
    linear = compare(np.greater, scaled, threshold) if threshold < math.inf else Tracked.exact(p, 0)
    return where(linear, x, soft if beta == 1 else divide(soft, beta))
