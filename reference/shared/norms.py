"""What the norms share. Their steps are in float32 or wider."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from reference.numerics import Array, Precision, Tracked, domain, sums
from reference.numerics.arithmetic import add, cast, multiply, subtract
from reference.numerics.blocks import by_rows
from reference.numerics.functions import FUNCTIONS, power
from reference.numerics.named import Values, either, narrowed, or_not_finite, picked, read, wide
from reference.numerics.normalising import moments, standardised
from reference.numerics.selections import largest
from reference.numerics.sums import along, total
from reference.shared.rows import not_empty


class Normalised(NamedTuple):
    """A norm's result, and the statistics that its gradient starts from."""

    result: Tracked
    mean: Tracked
    scale: Tracked


def parameter(
    p: Precision, name: str, values: Values | None, shape: tuple[int, ...]
) -> Tracked | None:
    if values is None:
        return None
    found = read(wide(p), name, values)
    domain.has_shape(name, found, shape)
    return found


def per_channel(p: Precision, x: Tracked, **given: Values | None) -> list[Tracked | None]:
    """Each as `(C, 1)`."""
    found = (parameter(p, name, values, x.shape[1:2]) for name, values in given.items())
    return [each and each.reshape(x.shape[1], 1) for each in found]


def by_channel(x: Tracked, least_rank: int = 2) -> Tracked:
    """As `(N, C, the rest)`."""
    domain.require(len(x.shape) >= least_rank, f"input must have at least {least_rank} axes")
    return x.reshape(*x.shape[:2], math.prod(x.shape[2:]))


def last_axes(x: Tracked, normalized_shape: int | Sequence[int]) -> tuple[Tracked, tuple[int, ...]]:
    """x as rows, and the shape of one."""
    shape = tuple(
        domain.whole("normalized_shape", each) for each in domain.listed(normalized_shape)
    )
    fits = shape and x.shape[-len(shape) :] == shape
    domain.require(fits, f"normalized_shape must be the end of {x.shape}, not {shape}")
    return x.reshape(math.prod(x.shape[: -len(shape)]), math.prod(shape)), shape


def inverse_root(variance: Tracked, eps: float) -> Tracked:
    return FUNCTIONS["rsqrt"](add(variance, domain.number("eps", eps, 0)))


def inverse_root_mean_square(rows: Tracked, eps: float) -> Tracked:
    return inverse_root(sums.mean(multiply(rows, rows))[..., None], eps)


def normalised(
    p: Precision,
    x: Tracked,
    statistics: Sequence[Tracked],
    eps: float,
    weight: Tracked | None,
    bias: Tracked | None,
) -> Normalised:
    """A variance that is in range may still overflow on its way. Its inverse root is then 0."""
    variance, mean = statistics
    overflows = np.isinf(variance.likely) & np.isfinite(variance.radius)
    if not overflows.any():
        scale = inverse_root(variance, eps)
        return Normalised(narrowed(standardised(x, mean, scale, weight, bias), p), mean, scale)
    in_range = variance.but(likely=np.where(overflows, variance.radius, variance.likely))
    scale = inverse_root(in_range, eps)
    found, vanished = (
        standardised(x, mean, each, weight, bias) for each in (scale, picked(~overflows, scale, 0))
    )
    found = narrowed(or_not_finite(either(found, vanished), overflows), p)
    return Normalised(found, mean, inverse_root(variance, eps))


def by_layer(
    p: Precision, input: Values, weight: Values | None, bias: Values | None, shape: Any, eps: float
) -> Normalised:
    """The statistics have a row each."""
    x = read(wide(p), "input", input)
    rows, shape = last_axes(x, shape)
    w, b = (parameter(p, *given, shape) for given in (("weight", weight), ("bias", bias)))
    w, b = (each and each.reshape(rows.shape[1]) for each in (w, b))
    found, mean, scale = by_rows(lambda some: normalised(p, some, moments(some), eps, w, b), rows)
    return Normalised(found.reshape(*x.shape), mean, scale)


def by_group(
    p: Precision, input: Values, weight: Values | None, bias: Values | None, groups: int, eps: float
) -> Normalised:
    x = read(wide(p), "input", input)
    count, channels, pixels = by_channel(x).shape
    divides = domain.whole("num_groups", groups) > 0 and channels % groups == 0
    domain.require(divides, f"num_groups must divide the {channels} channels")
    runs = x.reshape(count, groups, channels // groups, pixels)
    statistics = [each[..., None] for each in moments(along(runs, (2, 3)))]
    w, b = (
        each and each.reshape(*runs.shape[1:3], 1)
        for each in per_channel(p, x, weight=weight, bias=bias)
    )
    found, mean, scale = normalised(p, runs, statistics, eps, w, b)
    return Normalised(found.reshape(*x.shape), mean, scale)


def by_batch(
    p: Precision, input: Values, weight: Values | None, bias: Values | None, eps: float
) -> tuple[Normalised, tuple[Tracked, Tracked]]:
    """In training. It also gives the mean and the unbiased variance that the running ones move to.

    The statistics may be kept in the dtype: a sum, and then its quotient.
    """

    def slip(statistic: Tracked) -> Array:
        return 2 * p.u * statistic.size + p.tiny

    x = by_channel(read(wide(p), "input", input))
    variance, middle = moments(along(x, (0, 2)))
    mean, scale = (each.within(slip(each)) for each in (middle, inverse_root(variance, eps)))
    found = narrowed(standardised(x, mean, scale, *per_channel(p, x, weight=weight, bias=bias)), p)
    # About a mean that was kept in the dtype, the variance gains the square of that rounding.
    count = x.shape[0] * x.shape[2]
    unbiased = multiply(variance.within(slip(middle) ** 2, 1), count / max(count - 1, 1))
    return Normalised(found, mean, scale), (mean, unbiased.within(slip(unbiased)))


def moved_towards(running: Tracked, new: Tracked, momentum: float) -> Tracked:
    """Plain steps in the running statistic's dtype."""
    share = Tracked.constant(running.p, momentum)
    kept = multiply(running, subtract(Tracked.exact(running.p, 1), share))
    return add(kept, multiply(cast(new, running.p).reshape(*running.shape), share))


def length(sizes: Tracked, order: float) -> Tracked:
    """The norm of that order along the last axis."""
    if order == math.inf:
        return largest(not_empty(sizes), -1)
    if order == 1:
        return total(sizes)
    if order == 2:
        return FUNCTIONS["sqrt"](_not_negative(total(multiply(sizes, sizes))))
    root = Tracked.constant(sizes.p, 1 / sizes.p.work(order))
    return power(_not_negative(total(power(sizes, order))), root)


def _not_negative(x: Tracked) -> Tracked:
    """A sum of powers may underflow to 0, and no further."""
    cap = np.where(np.isinf(x.likely), np.inf, x.size)
    return x.but(radius=np.fmin(x.radius, cap), likely=np.fmin(x.likely, cap))
