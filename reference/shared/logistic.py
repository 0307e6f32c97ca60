"""Pieces that the logistic ops share."""

import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import Array, Precision, domain
from reference.numerics.quick import some


def bce_operands(
    p: Precision,
    input: ArrayLike,
    target: ArrayLike,
    weight: ArrayLike | None,
    pos_weight: ArrayLike | None,
) -> tuple[Array, Array, Array, Array]:
    """The checked inputs of BCE, with 1 for an absent weight."""
    x, t = p.real("input", input), p.real("target", target)
    domain.has_shape("target", t, x.shape)
    domain.require(not some((t < 0) | (t > 1)), "target must lie in [0, 1]")

    def factor(name: str, given: ArrayLike | None) -> Array:
        if given is None:
            return np.ones((), p.work)
        values = p.real(name, given)
        domain.require(not some(np.isinf(values)), f"{name} must not be infinite")
        return domain.broadcast(name, values, x.shape)

    return x, t, factor("weight", weight), factor("pos_weight", pos_weight)
