"""Strategies for arithmetic on integers. Values are drawn in their dtype, and never pass through floats."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from conformance.inputs.draw import Draw
from conformance.inputs.regimes import repeated
from conformance.inputs.unary import settle
from reference.numerics import Array

Ends = np.iinfo[Any]
# The kind of input that it counts as, and what makes n values of a dtype.
Regime = tuple[str, Callable[[Generator, int, Ends], Array]]

_PERIOD = 1021  # Long arrays repeat, as those of reals do.
# Past these, a number no longer fits float32 or float64, or a narrower integer.
_EDGES = (7, 8, 15, 16, 24, 24, 31, 31, 32, 53, 53, 63)


def _up_to(most: int) -> Callable[[Generator, int, Ends], Array]:
    return lambda rng, n, ends: rng.integers(
        max(-most, ends.min), min(most, ends.max), n, ends.dtype, endpoint=True
    )


def _any_magnitude(rng: Generator, n: int, ends: Ends) -> Array:
    return _up_to(2**64)(rng, n, ends) >> rng.integers(ends.bits, size=n).astype(ends.dtype)


def _among_small(rng: Generator, n: int, ends: Ends, options: Sequence[int]) -> Array:
    """Those of the options that the dtype holds."""
    held = np.array([each for each in options if ends.min <= each <= ends.max], ends.dtype)
    return np.where(rng.random(n) < 0.7, rng.choice(held, n), _up_to(9)(rng, n, ends))


def _range_ends(rng: Generator, n: int, ends: Ends) -> Array:
    return _among_small(rng, n, ends, (ends.min, ends.min + 1, ends.max - 1, ends.max, -1, 0, 1))


def _neighbours(rng: Generator, n: int, ends: Ends) -> Array:
    """Around one power of two, where a narrower type takes them for equal, or wraps."""
    edge = 2 ** int(rng.choice([each for each in _EDGES if each < ends.bits]))
    near = [sign * edge + step for sign in (1, -1) for step in range(-3, 4)]
    return _among_small(rng, n, ends, near)


SMALL: Regime = ("ordinary values", _up_to(9))
TAME = (SMALL, ("ordinary values", _up_to(100)), ("ordinary values", _up_to(2000)))
TIED = (SMALL, ("ties and exact values", _up_to(2)), TAME[1])
EXTREME: tuple[Regime, ...] = (
    # Within int32, so that a backend that has no int64 can still show its other faults.
    *[("past 2^24", _up_to(2**31 - 1))] * 2,
    ("past 2^24", _up_to(2**26)),
    ("every magnitude", _up_to(2**64)),
    ("every magnitude", _any_magnitude),
    ("ends of the range", _range_ends),
    *[("exact boundaries", _neighbours)] * 2,
)


def values(draw: Draw, name: str, tame: Sequence[Regime] = TAME) -> Array:
    shape, ends = draw.shape(name), np.iinfo(draw.variant.dtype)
    if not (count := math.prod(shape)):
        return np.zeros(shape, ends.dtype)
    kind, make = draw.choice(tuple(EXTREME if draw.is_extreme(name) else tame))
    draw.note(kind)
    return repeated(make(draw.rng, min(count, _PERIOD), ends), shape)


def elementwise(draw: Draw) -> dict[str, Array]:
    settle(draw)
    return {"input": values(draw, "input")}


def pair(draw: Draw) -> tuple[Array, Array]:
    return values(draw, "input"), values(draw, "other")


def division(draw: Draw) -> tuple[Array, Array]:
    """Now and then the dividend is a multiple of the divisor, or one away from that."""
    (a, b), lowest = pair(draw), np.iinfo(draw.variant.dtype).min
    b = np.where(b == 0, 3, b)
    if draw.one_in(3) and np.broadcast_shapes(a.shape, b.shape) == a.shape:
        draw.note("exact boundaries")
        a = a - np.fmod(a, b) + draw.rng.integers(-1, 2, a.shape).astype(a.dtype)
    return np.where(a == lowest, a + bool(lowest and np.any(b == -1)), a), b


def power(draw: Draw) -> tuple[Array, Array]:
    """Each base is brought into the range that its exponent leaves it. A tame power is small."""
    base, ends = values(draw, "input"), np.iinfo(draw.variant.dtype)
    options = draw.choice(
        ((2, 3, 0, 1), (2,), (3,), range(9), range(9), range(ends.bits), range(-3, 4))
    )
    exponent = draw.rng.choice([x for x in options if x >= ends.min], draw.shape("exponent"))
    top = min(ends.max, 2**20 if draw.mood == "tame" else draw.choice((2**64, 2**31 - 1)))
    times = exponent if exponent.shape == base.shape else exponent.max(initial=0)
    limit = np.maximum(float(top) ** (1 / np.maximum(times, 1)) * (1 - 2.0**-40), 1)
    base = np.fmod(base, np.minimum(limit + 1, ends.max * (1 - 2.0**-40)).astype(base.dtype))
    return np.where((base == 0) & np.any(exponent < 0), 1, base), exponent


def candidates(draw: Draw) -> Array:
    """For a maximum: many ties, and at times all negative, which a start from 0 gets wrong."""
    found = values(draw, "input", TIED)
    return np.where(found < 0, found, ~found) if draw.one_in(4) else found


def terms(draw: Draw) -> Array:
    return all_terms(draw)["input"]


def all_terms(draw: Draw) -> dict[str, Array]:
    """They are made smaller, and at last sparser, until the op's result fits the dtype."""
    found = {tensor.name: values(draw, tensor.name) for tensor in draw.variant.inputs}
    while not _fits(draw, found):
        name = max(found, key=lambda name: _size(found[name]))
        x = found[name]
        found[name] = np.asarray(x // 3 if _size(x) > 3 else x * (draw.rng.random(x.shape) < 0.5))
    return found


def _size(x: Array) -> int:
    return max(int(x.max(initial=0)), -int(x.min(initial=0)))


def _fits(draw: Draw, inputs: dict[str, Array]) -> bool:
    try:
        draw.variant.op.definition.on_integers(**inputs, **draw.attrs)
    except ValueError:
        if not any(each.any() for each in inputs.values()):
            raise
        return False
    return True
