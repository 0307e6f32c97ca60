"""Strategies that the losses over classes share."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from conformance.core.op import Arguments, Shapes
from conformance.inputs import regimes
from conformance.inputs.draw import Draw
from conformance.inputs.losses import quarters
from reference.numerics import Array

_LOGITS = (*regimes.EVERYTHING, regimes.offset, regimes.offset)
_TAME_WEIGHTS = (regimes.unit, regimes.wide, regimes.sparse_unit, regimes.grid, regimes.constant)
UNBATCHED: Shapes = {"input": (3,), "target": (), "weight": (3,)}
FURTHER_SHAPES: tuple[Shapes, ...] = (
    {"input": (2, 7, 4), "target": (2, 4)},
    {"input": (2, 7, 3, 4, 5), "target": (2, 3, 4, 5)},
    {"input": (2, 67), "target": (2,), "weight": (67,)},
)


def sizes(draw: Draw, name: str, classes: str) -> bool:
    """Settles the axes, of which only `classes` cannot be empty. True for a long batch."""
    batch = [axis for axis in draw.axes(name) if axis != classes]
    free = [axis for axis in draw.axes(name) if axis == classes]
    if draw.long(batch, reduced=draw.attrs["reduction"] != "none", most=None if free else 4099):
        for axis in free:
            draw.size(axis, (2, 3))
        return True
    if draw.long(free):
        draw.note("many classes")
        for axis in batch:
            draw.size(axis, (1, 2))
    elif free and draw.one_in(2):
        draw.spread(free, empty=False)
    else:
        draw.spread(batch)
    return False


def logits(draw: Draw, name: str, axis: int) -> Array:
    values = draw.reals(name, _LOGITS)
    if not draw.is_extreme(name):
        return values
    style = draw.choice(("plain", "plain", "plain", "masked", "shifted rows"))
    if style == "masked":
        draw.note("masked logits")
        masked = draw.rng.random(values.shape) < 0.3
        if not draw.one_in(4):  # Mostly, each row keeps a class.
            masked &= values < np.max(values, axis, keepdims=True)
        return np.where(masked, draw.choice((-np.inf, -np.inf, -draw.format.largest)), values)
    if style == "shifted rows":
        draw.note("large common offsets")
        rows = np.max(values, axis, keepdims=True).shape
        return values + draw.rng.choice([0, 100, -120, 800, -800, 2e4], rows)
    return values


def indexed_inputs(draw: Draw) -> dict[str, Array]:
    """Logits or log-probabilities, their targets, and whichever other inputs the variant has."""
    exact = sizes(draw, "input", "c") and draw.one_in(2)
    input = (
        _far_apart(draw) if exact else logits(draw, "input", min(len(draw.shape("input")) - 1, 1))
    )
    soft = draw.shape("target") == input.shape
    inputs = {
        "input": input,
        "target": _probabilities(draw, input) if soft else _targets(draw, input),
    }
    if draw.has("weight"):
        weight = weights(draw)
        inputs["weight"] = quarters(draw, "weight") if exact else weight
    if draw.has("grad_output"):
        inputs["grad_output"] = draw.reals("grad_output")
    return inputs


def weights(draw: Draw) -> Array:
    """Finite, and seldom negative."""
    weight = draw.reals("weight", regimes.FINITE, _TAME_WEIGHTS)
    return weight if draw.is_extreme("weight") and draw.one_in(4) else np.abs(weight)


def fewer_classes(given: Arguments) -> Sequence[Arguments]:
    """Keeps the first classes and folds the targets onto them, which plain slicing does not."""
    target, ignored = given.inputs["target"], given.attrs["ignore_index"]
    classes, found = given.inputs["input"].shape[1:2] * (target.dtype.kind == "i"), []
    for count in (count for size in classes for count in (1, 2, size // 2) if 0 < count < size):
        cut = {"input": given.inputs["input"][:, :count]}
        if "weight" in given.inputs:
            cut["weight"] = given.inputs["weight"][:count]
        folded = np.where(target == ignored, target, target % count)
        found.append(given.with_inputs(**cut, target=folded))
    return found


def smoothed_axes(attrs: Mapping[str, Any]) -> Sequence[str]:
    """With smoothing, PyTorch reshapes the weight to a fixed number of classes."""
    return ("c",) if attrs["label_smoothing"] else ()


def _far_apart(draw: Draw) -> Array:
    """The first class leads by so much that the log-softmax is the input, to float32's precision."""
    values = -56 - 4 * quarters(draw, "input")
    values[:, 0] = 0
    return values


def _probabilities(draw: Draw, input: Array) -> Array:
    """As mixup and distillation give them. PyTorch does not ask that they add up to 1."""
    draw.note("class probabilities")
    values = draw.reals("target", regimes.PROBABILITIES, regimes.TAME_PROBABILITIES)
    values = np.where(np.isneginf(input) & draw.one_in(2), 0, values)
    sums = values.sum(min(input.ndim - 1, 1), keepdims=True)
    return values if draw.one_in(4) else values / np.where(sums > 0, sums, 1)


def _targets(draw: Draw, input: Array) -> Array:
    axis = min(input.ndim - 1, 1)
    shape, classes = draw.shape("target"), input.shape[axis]
    target = regimes.repeated(draw.rng.integers(classes, size=min(math.prod(shape), 509)), shape)
    if classes > 255 and target.size:
        target.flat[-1] = classes - 1  # A narrow index type fails here first.
    style = draw.choice(("any", "any", "any", "any", "predicted", "last"))
    if style == "predicted":
        draw.note("cancellation")
        target = np.array(np.argmax(input, axis))
    elif style == "last":
        target = np.full(shape, classes - 1)
    ignored = draw.attrs["ignore_index"]
    share = draw.choice((0, 0, 0, 0, 0.3, 0.3, 0.3, 1))
    if share:
        draw.note("all targets ignored" if share == 1 else "ignored targets")
        target[regimes.repeated(draw.rng.random(61), shape) < share] = ignored
    elif target.size and (target == ignored).all():  # Keep one, so that the mean is a number.
        target.flat[0] = (ignored + 1) % classes
    return target
