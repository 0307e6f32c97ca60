"""Products of bounded factors, in any order: what the chain rule makes of a loss's slope."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import domain
from reference.numerics.answers import Bounded
from reference.numerics.precision import Array, Precision
from reference.numerics.quick import some


def times(weight: Array, values: Array) -> Array:
    """A product in which a zero weight removes an infinite value. NaN still propagates."""
    infinite = np.isinf(values)
    return (
        np.where((weight == 0) & infinite, 0, weight * values)
        if some(infinite)
        else weight * values
    )


def product(p: Precision, *factors: Bounded) -> Bounded:
    """k factors take k−1 roundings, and any partial product may underflow or overflow.

    A zero factor removes an infinite one, though NaN conforms there too.
    """
    sizes = [_finite(np.abs(factor.value)) for factor in factors]
    errors = [_finite(factor.bound) for factor in factors]
    highs = [size + error for size, error in zip(sizes, errors, strict=True)]
    lows = [np.maximum(size - error, 0) for size, error in zip(sizes, errors, strict=True)]
    value, bound = np.ones((), p.work), p.error(len(factors) - 1) * _of(highs) + p.tiny
    infinite = unsigned = vanishes = overflows = np.asarray(False)
    for i, factor in enumerate(factors):
        value = np.where(value == 0, times(value, factor.value), times(factor.value, value))
        bound = bound + _of([*sizes[:i], errors[i], *highs[i + 1 :]])
        infinite = infinite | np.isinf(factor.value)
        unsigned = unsigned | (errors[i] > sizes[i])
    for inside, outside in _splits(len(factors)):
        high = _of([highs[i] for i in inside])
        small = _of([lows[i] for i in inside]) < p.storage.smallest_normal * (1 + 8 * p.u)
        small = small & ~np.isinf(sum(np.abs(factors[i].value) for i in inside))
        if len(inside) > 1 and outside:
            lost = np.where(small, np.minimum(high, p.tiny), 0)
            bound = bound + lost * _of([highs[i] for i in outside])
        vanishes, overflows = vanishes | small, overflows | p.overflows(high)
    return Bounded(
        value=value,
        scale=_of([_finite(factor.scale) for factor in factors]),
        bound=bound,
        indeterminate=infinite & vanishes,
        overflows=overflows | (infinite & unsigned),
    )


def reciprocal(p: Precision, values: Array, roundings: int = 1) -> Bounded:
    """`1/values` as a factor, so that a kernel may divide or multiply by the reciprocal."""
    value = 1 / values
    size = np.abs(value)
    lost = np.where(size < p.storage.smallest_normal, np.minimum(size, p.tiny), 0)
    return Bounded(value, size, p.error(roundings) * size + lost)


def upstream(
    p: Precision, grad_output: ArrayLike, shape: tuple[int, ...], reduction: str = "none"
) -> list[Bounded]:
    """The factors that reach each term of a loss: grad_output, and a mean's `1/n`."""
    g = p.real("grad_output", grad_output)
    domain.has_shape("grad_output", g, shape if reduction == "none" else ())
    count = {"mean": math.prod(shape), "batchmean": math.prod(shape[:1])}.get(reduction, 1)
    # Two roundings: n to the dtype, and its reciprocal.
    share = [reciprocal(p, np.asarray(count, p.work), 2)] if count > 1 else []
    return [Bounded.exact(g), *share]


def or_masked(found: Bounded, absent: Array) -> Bounded:
    """Also lets a kernel select 0 where a term is `absent`, whatever NaN its other factors hold."""
    masked = replace(found, value=np.where(absent, 0, found.value))
    return replace(
        found,
        alternatives=lambda: [masked],
        leeway="a kernel may select 0 for a term that is absent",
    )


def _finite(sizes: Array) -> Array:
    """A product with a non-finite factor is not finite or exactly 0, so it needs no bound."""
    return np.where(np.isfinite(sizes), sizes, 0)


def _of(sizes: Sequence[Array]) -> Array:
    return np.asarray(math.prod(sizes[1:], start=sizes[0]))


def _splits(count: int) -> Iterator[tuple[tuple[int, ...], list[int]]]:
    """Each partial product's factors, and the others."""
    for length in range(1, count + 1):
        for inside in itertools.combinations(range(count), length):
            yield inside, [i for i in range(count) if i not in inside]
