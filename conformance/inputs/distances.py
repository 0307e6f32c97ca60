"""Strategies for L1 and for the KL divergence of two probabilities."""

import numpy as np

from conformance.core.dtypes import rounded, widened
from conformance.inputs import regimes
from conformance.inputs.draw import Draw
from conformance.inputs.losses import quarters, sizes
from reference.numerics import Array

_POSITIVE = (*regimes.PROBABILITIES, *regimes.PROBABILITIES, *regimes.EVERYTHING)


def probability_inputs(draw: Draw) -> dict[str, Array]:
    if sizes(draw):
        # Equal terms err in one direction.
        return {
            "input": np.full(draw.shape("input"), 0.25),
            "target": np.ones(draw.shape("target")),
        }
    # A zero input makes the loss infinite, so it is extreme, however plain a zero target is.
    input = np.abs(draw.reals("input", _POSITIVE, (regimes.unit,)))
    target = np.abs(draw.reals("target", _POSITIVE, regimes.TAME_PROBABILITIES))
    if draw.one_in(4):
        draw.note("cancellation")
        input = target * (1 + np.minimum(input, 1) * draw.choice((0, 1e-3, 0.1)))
    return {"input": input, "target": target}


def l1_inputs(
    draw: Draw, extreme: tuple[regimes.Regime, ...] = regimes.EVERYTHING
) -> dict[str, Array]:
    if sizes(draw):
        return {"input": quarters(draw, "input"), "target": quarters(draw, "target")}
    input, target = draw.reals("input", extreme), draw.reals("target", extreme)
    style = draw.choice(("apart", "ties", "apart", "neighbours"))
    if style == "apart":
        return {"input": input, "target": target}
    draw.note("ties and exact values" if style == "ties" else "cancellation")
    # Zeros tie whatever their signs.
    close = np.where(input == 0, -input, input) if style == "ties" else _neighbours(draw, input)
    return {"input": input, "target": np.where(draw.rng.random(input.shape) < 0.6, close, target)}


def l1_branches(draw: Draw) -> dict[str, Array]:
    """Inputs whose difference is never NaN, since a gradient branches on it."""
    inputs = l1_inputs(draw, regimes.NOT_NAN)
    input, target = (_stored(draw, inputs[name]) for name in ("input", "target"))
    # A broadcast layout may put any row of one beside any of the other, so no infinity is shared.
    if (infinities := input[np.isinf(input)]).size and np.isinf(target).any():
        input = np.where(np.isinf(input), infinities[0], input)
        target = np.where(np.isinf(target), -infinities[0], target)
    return {"input": input, "target": target}


def _stored(draw: Draw, values: Array) -> Array:
    return widened(rounded(values, draw.variant.dtype))


def _neighbours(draw: Draw, values: Array) -> Array:
    """One step of the dtype above or below each value."""
    values = _stored(draw, values)
    step = np.ldexp(1.0, np.frexp(values)[1] - draw.format.digits)
    step = np.maximum(np.where(values == 0, 0, step), regimes.least(draw.format))
    return values + step * regimes.signs(draw.rng, values.size).reshape(values.shape)
