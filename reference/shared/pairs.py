"""The checked inputs of losses that compare an input with a target of its shape."""

from numpy.typing import ArrayLike

from reference.numerics import Array, Precision, domain


def pair(p: Precision, input: ArrayLike, target: ArrayLike) -> tuple[Array, Array]:
    x, t = p.real("input", input), p.real("target", target)
    domain.has_shape("target", t, x.shape)
    return x, t


def probabilities(p: Precision, input: ArrayLike, target: ArrayLike) -> tuple[Array, Array]:
    x, t = pair(p, input, target)
    domain.require(not (x < 0).any(), "input must not be negative")
    domain.require(not (t < 0).any(), "target must not be negative")
    return x, t
