"""The strategies that the softmaxes share, and those that the norms share."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from conformance.core.op import Arguments, Input, Shapes, Space
from conformance.inputs import regimes, shapes
from conformance.inputs.classes import logits
from conformance.inputs.draw import Draw
from conformance.inputs.operands import terms
from conformance.inputs.regimes import Regime
from reference.numerics import Array, domain

# Variances around the usual values of eps, and offsets such as images and activations have.
_SMALL = Regime(
    "every magnitude", lambda rng, n, form: rng.standard_normal(n) * 10 ** rng.uniform(-7, -1)
)
_SHIFTED = Regime(
    "large common offsets",
    lambda rng, n, form: rng.standard_normal(n) + 10 ** rng.uniform(0.5, 3.5),
)
# The mean's square overflows, and the variance does not.
_FAR = Regime(
    "large common offsets",
    lambda rng, n, form: math.sqrt(form.largest) * (2 + rng.standard_normal(n) / 50),
)
NORMALISED = (
    *(*regimes.EVERYTHING, *[_SMALL] * 3, _SHIFTED, _SHIFTED, _FAR),
    *(regimes.constant, regimes.squares_near_largest),
)
CHANNELS = {"input": Input("n c d h w"), "weight": Input("c"), "bias": Input("c")}
LONGEST = {"n": 301, "d": 4099, "h": 1103, "w": 301, "a": 301, "b": 301}


def masked_logits(draw: Draw) -> Array:
    dim, rank = draw.attrs["dim"], len(draw.shape("input"))
    if not (rank and all(draw.shape("input"))):
        return draw.reals("input")
    return logits(draw, "input", domain.axes("dim", dim, rank)[-1])


def norm_inputs(draw: Draw) -> dict[str, Array]:
    """The sizes are settled."""
    names = [tensor.name for tensor in draw.variant.inputs[1:]]
    found = {"input": terms(draw, "input", NORMALISED)} | {
        name: draw.reals(name, NORMALISED) for name in names
    }
    return found | ({"running_var": np.abs(found["running_var"])} if "running_var" in found else {})


def over_last_axes(draw: Draw) -> dict[str, Array]:
    axes = draw.axes("input")
    if math.prod(domain.listed(draw.attrs["normalized_shape"])) < 100:
        draw.spread(axes)
    else:
        draw.note("sizes of real models")
        for axis in axes:
            draw.size(axis, (1, 2))
    return norm_inputs(draw)


def normalized_axes(attrs: Mapping[str, Any]) -> list[str]:
    return [f"d{at + 1}" for at in range(len(domain.listed(attrs["normalized_shape"])))]


def last_axes_space(
    shape: tuple[int, ...], count: int, given: str, *eps: float | None, dtypes: Sequence[str] = ()
) -> Space:
    """It normalises the last `count` axes, and `given` names the parameters that are present."""
    inner = shape[-count:]
    examples = [{"input": shape} | dict.fromkeys(given.split(), inner)]
    return Space(
        examples, {"normalized_shape": [inner], **({"eps": eps} if eps else {})}, dtypes=dtypes
    )


def over_pixels(draw: Draw, least: int = 0) -> dict[str, Array]:
    pixels = shapes.named(draw.every_axis("input")[2:])
    if not shapes.like_a_model(draw, pixels, shapes.FEATURE_MAPS if len(pixels) < 3 else (8,)):
        draw.spread(draw.axes("input"))
    shapes.filled(draw, pixels, min(least, 1))
    shapes.filled(draw, pixels[-1:], least)
    return norm_inputs(draw)


def with_parameters(shape: tuple[int, ...], given: str) -> Shapes:
    return {"input": shape} | dict.fromkeys(given.split(), shape[1:2])


def fewer_groups(given: Arguments) -> list[Arguments]:
    """Each group of channels alone, and then each beside the next. Without `num_groups`, a group is
    one channel.
    """
    channels = given.inputs["input"].shape[1]
    groups = given.attrs.get("num_groups", channels)
    return [
        _with_groups(given, first, count, channels // groups)
        for count in (1, 2)
        if count < groups
        for first in range(groups - count + 1)
    ]


def _with_groups(given: Arguments, first: int, count: int, members: int) -> Arguments:
    kept = np.arange(first * members, (first + count) * members)
    inputs = {
        name: np.take(array, kept, axis=1 if name == "input" else 0)
        for name, array in given.inputs.items()
    }
    attrs = {**given.attrs, "num_groups": count} if "num_groups" in given.attrs else given.attrs
    return Arguments(inputs, attrs)
