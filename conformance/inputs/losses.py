"""Strategies and spaces that the elementwise losses and their gradients share."""

import numpy as np

from conformance.core.op import Shapes
from conformance.inputs import regimes
from conformance.inputs.draw import Draw
from reference.numerics import Array

PAIRS: tuple[Shapes, ...] = tuple(
    {"input": shape, "target": shape} for shape in [(2, 3), (2,), (2, 3, 4, 5), ()]
)
FURTHER_PAIRS: tuple[Shapes, ...] = tuple(
    {"input": shape, "target": shape} for shape in [(2, 3, 4), (2, 3, 4, 5, 6)]
)
_WEIGHTS = (*regimes.FINITE, regimes.not_a_number)


# A target that broadcasts, as one distribution for a whole batch does.
SHARED_TARGETS: tuple[Shapes, ...] = (
    {"input": (2, 3), "target": (3,)},
    {"input": (2, 3, 4), "target": (2, 1, 4)},
)


def sizes(draw: Draw, name: str = "input") -> bool:
    """Settles the axes of a loss. True asks for a long reduction of exact terms."""
    axes = draw.axes(name)
    if draw.long(axes, reduced=draw.attrs.get("reduction", "none") != "none"):
        return draw.one_in(2)
    draw.spread(axes)
    return False


def quarters(draw: Draw, name: str) -> Array:
    """Positive multiples of 1/4, so that even a long sum of them is exact in float32."""
    draw.note("exactly representable sums")
    shape = draw.shape(name)
    return regimes.repeated(draw.rng.integers(1, 9, 251), shape) / 4


def kl_inputs(draw: Draw) -> dict[str, Array]:
    log_target = draw.attrs["log_target"]
    nothing = -np.inf if log_target else 0
    if sizes(draw):
        return {
            "input": -quarters(draw, "input"),
            "target": np.full(draw.shape("target"), 1.0 - log_target),
        }
    if draw.is_extreme("target") and draw.one_in(3):
        target = draw.reals("target")
        target = target if log_target else np.abs(target)
    else:
        target = draw.reals("target", regimes.PROBABILITIES, regimes.TAME_PROBABILITIES)
        # A log-target of −inf is extreme, however plain a zero target is.
        floor = 0 if draw.is_extreme("target") else 1e-3
        target = np.log(np.maximum(target, floor)) if log_target else target
    input = draw.reals("input")
    style = draw.choice(("log-probabilities", "any", "log-probabilities", "near the target"))
    if style == "log-probabilities":
        input = -np.abs(input)
    elif style == "near the target":
        draw.note("cancellation")
        log_t = target if log_target else np.log(target)
        input = np.where(np.isfinite(log_t), log_t + input * draw.choice((0, 1e-3)), input)
    if draw.is_extreme("input") and draw.one_in(4):
        draw.note("masked logits")  # Classes that both sides rule out.
        masked = draw.rng.random(target.shape) < 0.3
        input, target = np.where(masked, -np.inf, input), np.where(masked, nothing, target)
    return {"input": input, "target": target}


def bce_inputs(draw: Draw) -> dict[str, Array]:
    weights = [name for name in ("weight", "pos_weight") if draw.has(name)]
    if sizes(draw):
        # Far on the wrong side, the loss is exactly the logit.
        inputs = {
            "input": 56 + 4 * quarters(draw, "input"),
            "target": np.zeros(draw.shape("input")),
        }
        return inputs | {name: np.ones(draw.shape(name)) for name in weights}
    labels = (*regimes.PROBABILITIES, regimes.binary, regimes.not_a_number)
    target = draw.reals("target", labels, regimes.TAME_PROBABILITIES)
    inputs = {"input": draw.reals("input"), "target": np.minimum(np.abs(target), 1)}
    for name in weights:
        values = draw.reals(name, _WEIGHTS, (*regimes.TAME, regimes.constant))
        inputs[name] = values if draw.one_in(6) else np.abs(values)
    return inputs
