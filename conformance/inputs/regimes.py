"""Regimes of values. Each expands a random generator into `n` float64 numbers for a format."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from reference.numerics import Array, Format


@dataclass(frozen=True, eq=False)
class Regime:
    """`kind` is the input kind under which the report counts it."""

    kind: str
    values: Callable[[Generator, int, Format], Array]


def _kind(kind: str) -> Callable[[Callable[[Generator, int, Format], Array]], Regime]:
    return lambda values: Regime(kind, values)


def signs(rng: Generator, n: int) -> Array:
    return np.where(rng.random(n) < 0.5, -1.0, 1.0)


def pick(rng: Generator, options: Array | list[float], n: int) -> Array:
    return np.asarray(options)[rng.integers(len(options), size=n)]


def planted(rng: Generator, values: Array, options: list[float], share: float) -> Array:
    """`values` with at least one of them, and about `share` of them, replaced by `options`."""
    count = 1 + int(share * values.size * 2 * rng.random())
    values[rng.integers(values.size, size=count)] = pick(rng, options, count)
    return values


def repeated(values: Array, shape: tuple[int, ...]) -> Array:
    """As `np.resize`, which takes long even where it has nothing to repeat."""
    count = math.prod(shape)
    return values[:count].reshape(shape) if count <= values.size else np.resize(values, shape)


def least(form: Format) -> float:
    """The smallest subnormal."""
    return form.smallest_normal * 2 * form.u


def _exponents(form: Format) -> tuple[float, float]:
    return math.log2(least(form)), math.log2(form.largest) - 1e-9


@_kind("ordinary values")
def ordinary(rng: Generator, n: int, form: Format) -> Array:
    return rng.standard_normal(n)


@_kind("ordinary values")
def unit(rng: Generator, n: int, form: Format) -> Array:
    return rng.random(n)


@_kind("ordinary values")
def wide(rng: Generator, n: int, form: Format) -> Array:
    return rng.uniform(-10, 10, n)


@_kind("ties and exact values")
def grid(rng: Generator, n: int, form: Format) -> Array:
    return rng.integers(-8, 9, n) / 4


@_kind("ties and exact values")
def constant(rng: Generator, n: int, form: Format) -> Array:
    return np.full(n, pick(rng, [1.0, -1.0, 0.1, 3.0, -0.7], 1)[0])


@_kind("every magnitude")
def moderate(rng: Generator, n: int, form: Format) -> Array:
    return signs(rng, n) * 10 ** rng.uniform(-9, 3, n)


@_kind("every magnitude")
def any_magnitude(rng: Generator, n: int, form: Format) -> Array:
    return signs(rng, n) * 2 ** rng.uniform(*_exponents(form), n)


@_kind("every magnitude")
def one_magnitude(rng: Generator, n: int, form: Format) -> Array:
    return rng.uniform(-1, 1, n) * 2 ** rng.uniform(*_exponents(form))


@_kind("every magnitude")
def near_largest(rng: Generator, n: int, form: Format) -> Array:
    return form.largest * rng.uniform(0.05, 1, n) * (signs(rng, n) if rng.random() < 0.5 else 1)


@_kind("every magnitude")
def squares_near_largest(rng: Generator, n: int, form: Format) -> Array:
    """A few values whose squares are on either side of overflow, among ordinary ones."""
    sizes = math.sqrt(form.largest) * rng.uniform(0.45, 1.15, 2) * signs(rng, 2)
    return planted(rng, rng.standard_normal(n), sizes.tolist(), 0.1 * rng.integers(2))


@_kind("every magnitude")
def near_smallest(rng: Generator, n: int, form: Format) -> Array:
    return signs(rng, n) * form.smallest_normal * 2 ** rng.uniform(-form.digits, 4, n)


@_kind("saturation bands")
def saturating(rng: Generator, n: int, form: Format) -> Array:
    """Around where eˣ vanishes beside 1, underflows or overflows, in this format or in float32."""
    edges = [-math.log(x) for x in (form.u, form.smallest_normal, least(form), 1 / form.largest)]
    return signs(rng, n) * pick(rng, [*edges, 16.6, 88.0, 104.0], n) * rng.uniform(0.7, 1.3, n)


@_kind("large common offsets")
def offset(rng: Generator, n: int, form: Format) -> Array:
    common = min(2 ** rng.uniform(4, form.digits + 2), form.largest / 2)
    return signs(rng, 1) * common + rng.standard_normal(n)


@_kind("cancellation")
def cancelling(rng: Generator, n: int, form: Format) -> Array:
    large = np.repeat(2 ** rng.uniform(2, form.digits - 1, (n + 1) // 2), 2)[:n]
    large[1::2] *= -1
    return large + rng.standard_normal(n)


@_kind("exact zeros")
def zeros(rng: Generator, n: int, form: Format) -> Array:
    return planted(rng, rng.standard_normal(n), [0.0, 0.0, -0.0], 0.5)


@_kind("special values")
def special(rng: Generator, n: int, form: Format) -> Array:
    sizes = [0, 1, 1 - form.u, 1 + 2 * form.u, least(form), form.smallest_normal, form.largest]
    return planted(rng, rng.standard_normal(n), sizes + [-x for x in sizes], 0.3)


@_kind("special values")
def infinite(rng: Generator, n: int, form: Format) -> Array:
    return planted(rng, rng.standard_normal(n), [np.inf, -np.inf], 0.05)


@_kind("special values")
def not_a_number(rng: Generator, n: int, form: Format) -> Array:
    return planted(rng, rng.standard_normal(n), [np.nan], 0.05)


@_kind("saturation bands")
def near_zero_or_one(rng: Generator, n: int, form: Format) -> Array:
    small = 2 ** rng.uniform(-form.digits - 8, -1, n)
    return np.where(rng.random(n) < 0.5, small, 1 - small)


@_kind("every magnitude")
def any_fraction(rng: Generator, n: int, form: Format) -> Array:
    return 2 ** rng.uniform(_exponents(form)[0], 0, n)


@_kind("exact zeros")
def binary(rng: Generator, n: int, form: Format) -> Array:
    return rng.integers(0, 2, n).astype(float)


@_kind("exact zeros")
def sparse_unit(rng: Generator, n: int, form: Format) -> Array:
    return planted(rng, rng.random(n), [0.0, 0.0, 1.0], 0.4)


# Repeats set the odds, and the first of each is the plainest.
TAME = (ordinary, ordinary, wide, grid)
FINITE = (
    *(*TAME, constant, zeros, moderate, any_magnitude, one_magnitude),
    *(near_largest, near_smallest, saturating, saturating, offset, cancelling, special),
)
NOT_NAN = (*FINITE, infinite)
EVERYTHING = (*NOT_NAN, not_a_number)
TAME_PROBABILITIES = (unit, unit, binary, sparse_unit)
PROBABILITIES = (*TAME_PROBABILITIES, near_zero_or_one, any_fraction)
