"""Strategies for the values of ops that sum or compare along rows."""

from collections.abc import Sequence

import numpy as np

from conformance.inputs import regimes
from conformance.inputs.draw import Draw
from conformance.inputs.losses import quarters
from conformance.inputs.regimes import Regime
from reference.numerics import Array

SUMMED = (*regimes.EVERYTHING, regimes.offset, regimes.constant)
TIED = (regimes.ordinary, regimes.grid, regimes.grid, regimes.binary, regimes.constant)


def terms(draw: Draw, name: str, extreme: Sequence[Regime] = SUMMED) -> Array:
    """Now and then all of one sign, on a coarse grid, or in rows of very different scales."""
    style = draw.choice(("any", "any", "any", "any", "one sign", "exact", "scaled rows"))
    if style == "exact" and not draw.is_extreme(name):
        return quarters(draw, name)
    values = draw.reals(name, extreme)
    if style == "one sign":
        draw.note("operands of one sign")
        return np.abs(values) * draw.choice((1, -1))
    if style == "scaled rows" and values.ndim > 1:
        draw.note("rows of different scales")
        return values * 10.0 ** draw.rng.integers(-4, 3, (*values.shape[:-1], 1))
    return values


def all_terms(draw: Draw) -> dict[str, Array]:
    return {tensor.name: terms(draw, tensor.name) for tensor in draw.variant.inputs}


def candidates(draw: Draw, name: str = "input") -> Array:
    """For a maximum: no NaN, many ties, and at times all negative, which a start from 0 gets wrong."""
    values = draw.reals(name, (*regimes.NOT_NAN, regimes.infinite), TIED)
    style = draw.choice(("any", "any", "any", "negative", "masked"))
    if style == "masked" and draw.is_extreme(name):
        draw.note("masked logits")
        return np.where(draw.rng.random(values.shape) < 0.8, -np.inf, values)
    return -np.abs(values) if style == "negative" else values
