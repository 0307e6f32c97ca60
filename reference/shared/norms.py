"""What the norms share. Their steps are in float32 or wider."""

import math
from collections.abc import Sequence

import numpy as np

from reference.numerics import Precision, domain
from reference.numerics.arithmetic import add
from reference.numerics.functions import FUNCTIONS
from reference.numerics.named import Values, either, narrowed, or_not_finite, picked, read, wide
from reference.numerics.normalising import standardised
from reference.numerics.tracked import Tracked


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


def normalised(
    p: Precision,
    x: Tracked,
    statistics: Sequence[Tracked],
    eps: float,
    weight: Tracked | None,
    bias: Tracked | None,
) -> Tracked:
    """A variance that is in range may still overflow on its way. Its inverse root is then 0."""
    variance, mean = statistics
    overflows = np.isinf(variance.likely) & np.isfinite(variance.radius)
    if not overflows.any():
        return narrowed(standardised(x, mean, inverse_root(variance, eps), weight, bias), p)
    in_range = variance.but(likely=np.where(overflows, variance.radius, variance.likely))
    scale = inverse_root(in_range, eps)
    found, vanished = (
        standardised(x, mean, each, weight, bias) for each in (scale, picked(~overflows, scale, 0))
    )
    return narrowed(or_not_finite(either(found, vanished), overflows), p)
