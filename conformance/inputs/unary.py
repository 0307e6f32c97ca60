"""Strategies and specs for the elementwise functions of one input, and for their gradients."""

import math
from collections.abc import Sequence

from numpy.random import Generator

from conformance.inputs import regimes
from conformance.inputs.draw import Draw
from conformance.inputs.exhaustive import every_value
from conformance.inputs.regimes import Regime
from conformance.spec import Input, Op, Space
from reference.precision import Array, Format

_SHAPE = (2, 3)
_FURTHER_SHAPES = ((2,), (), (2, 3, 4, 5), (2, 3, 4), (2, 3, 4, 5, 6))
_OPSETS = (9,)  # No later opset changes what these ops mean.


def around(rng: Generator, n: int, form: Format, points: list[float]) -> Array:
    """These points of either sign, their neighbours in the format, and values a little further."""
    steps = rng.integers(-3, 4, n) * regimes.pick(rng, [2 * form.u, 2 * form.u, 2.0**-9], n)
    return regimes.signs(rng, n) * regimes.pick(rng, points, n) * (1 + steps)


def _range_ends(rng: Generator, n: int, form: Format) -> Array:
    """Where eˣ overflows, turns subnormal, vanishes, or vanishes beside 1."""
    ends = (form.largest, form.smallest_normal, regimes.least(form), form.u)
    return around(rng, n, form, [math.log(end) for end in ends])


def _whole_range(rng: Generator, n: int, form: Format) -> Array:
    return rng.uniform(math.log(regimes.least(form)), math.log(form.largest), n)


EXPONENTS = (
    *regimes.EVERYTHING,
    *[Regime("exact boundaries", _range_ends), Regime("saturation bands", _whole_range)] * 2,
)


def settle(draw: Draw) -> None:
    """Settles the input's axes."""
    axes, mood = draw.axes("input"), draw.mood
    if not draw.long(axes, reduced=False):
        draw.spread(axes)
    draw.mood = mood  # Nothing is summed, so an extreme value hides no other in a long input.


def unary_op(name: str, values: Sequence[Regime] = regimes.EVERYTHING) -> Op:
    def inputs(draw: Draw) -> dict[str, Array]:
        settle(draw)
        return {"input": draw.reals("input", values)}

    spaces = [Space([{"input": _SHAPE}])]
    further = [Space([{"input": shape} for shape in _FURTHER_SHAPES])]
    return Op(
        name, {"input": Input()}, spaces, inputs, _OPSETS, exhaustive=every_value, further=further
    )


def gradient_op(name: str, values: Sequence[Regime]) -> Op:
    def inputs(draw: Draw) -> dict[str, Array]:
        settle(draw)
        return {"grad_output": draw.reals("grad_output"), "input": draw.reals("input", values)}

    spaces = [Space([{"grad_output": _SHAPE, "input": _SHAPE}])]
    further = [Space([{"grad_output": shape, "input": shape} for shape in _FURTHER_SHAPES])]
    return Op(
        name, {"grad_output": Input(), "input": Input()}, spaces, inputs, _OPSETS, further=further
    )
