"""Strategies for the elementwise functions."""

import math

from numpy.random import Generator

from conformance.inputs import regimes
from conformance.inputs.draw import Draw
from conformance.inputs.regimes import Regime
from reference.numerics import Array, Format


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


def with_bends(*points: float) -> tuple[Regime, ...]:
    """For a function that changes its formula at these points."""
    near = Regime("exact boundaries", lambda rng, n, form: around(rng, n, form, [*points]))
    return (*EXPONENTS, near, near, near)
