"""Norms and other reductions over rows."""

import math
from dataclasses import replace

import numpy as np

from conformance.core.case import Case
from conformance.ledger.model import any_of, formula, formula_of, real, tracked
from conformance.ledger.observed import Observed
from conformance.ledger.shared.spans import Span
from reference.numerics import FORMATS, Array, Bounded, Precision, Tracked, domain, sums
from reference.numerics.arithmetic import divide, multiply, subtract
from reference.numerics.named import wide
from reference.shared import norms


@formula
def variance_in_one_pass(case: Case, p: Precision) -> Tracked:
    """Takes a layer, group or instance norm's variance as `E[x²] − E[x]²`."""
    shape, case = case.inputs["input"].shape, as_groups(case)
    x = tracked(case, wide(p))
    count, channels, pixels = norms.by_channel(x).shape
    groups = case.attrs.get("num_groups", channels)
    parts = x.reshape(count, groups, channels // groups, pixels)
    given = norms.per_channel(p, x, **{name: case.inputs.get(name) for name in ("weight", "bias")})
    weight, bias = (each and each.reshape(groups, channels // groups, 1) for each in given)
    found = norms.normalised(
        p, parts, one_pass_moments(parts), case.attrs["eps"], weight, bias
    ).result
    return found.reshape(*shape)


def one_pass_moments(parts: Tracked) -> tuple[Tracked, Tracked]:
    """The variance and the mean over the last two axes, in one pass."""
    rows = sums.along(parts, (2, 3))
    mean, squares = (sums.mean(each)[..., None, None] for each in (rows, multiply(rows, rows)))
    variance = subtract(squares, multiply(mean, mean))
    # As the worst case, since the sums' errors meet a small difference.
    variance = replace(variance, likely=np.maximum(variance.likely, variance.radius), addends=None)
    return variance, mean


def as_groups(case: Case) -> Case:
    """A layer norm is a group norm of one group, in which each element of a row is a channel."""
    if "normalized_shape" not in case.attrs:
        return case
    x, inner = case.inputs["input"], np.size(case.attrs["normalized_shape"])
    rows = x.reshape(math.prod(x.shape[:-inner]), math.prod(x.shape[-inner:]))
    inputs = {name: values.ravel() for name, values in case.inputs.items()} | {"input": rows}
    return replace(case, inputs=inputs, attrs={**case.attrs, "num_groups": 1})


def norm_is_past_the_range(seen: Observed) -> Array | bool:
    """The vector's norm is above the dtype's largest number."""
    x, attrs = np.abs(seen.input()), seen.case.attrs
    axes = domain.axes("dim", attrs["dim"], x.ndim)
    return p_norm(x / FORMATS[seen.case.dtype].largest, axes, attrs["p"]) > 1 - 2.0**-10


def p_norm(size: Array, axes: tuple[int, ...], order: float) -> Array:
    if order == math.inf:
        return size.max(axes, keepdims=True, initial=0)
    return (size**order).sum(axes, keepdims=True) ** (1 / order)


def squared_mean_overflows(seen: Observed) -> Array:
    """The square of the mean of this element's row or group is past the range of float32, or of float64."""
    x, attrs = seen.input(), seen.case.attrs
    inner = np.size(attrs.get("normalized_shape", ()))
    count = math.prod(x.shape[:-inner]) if inner else len(x) * attrs.get("num_groups", x.shape[1])
    rows = np.abs(x).reshape(count, x.size // max(count, 1))
    most = rows.max(-1, keepdims=True, initial=0)
    past = most > math.sqrt(Precision.of(seen.case.dtype).accumulator.largest)
    return np.broadcast_to(past, rows.shape).reshape(x.shape)


def rescaled_variance(case: Case, p: Precision) -> Tracked:
    count, biased = row_length(case), formula_of(case, p, correction=0)
    return divide(multiply(biased, count), count - case.attrs["correction"])


@formula
def does_not_shift(case: Case, p: Precision) -> Bounded:
    """Takes a logsumexp's exponentials as they are, in float64, or for a narrower dtype in float32."""
    dtypes = ["float64"] if case.dtype == "float64" else ["float64", "float32"]
    return any_of(_unshifted(case, p, dtype) for dtype in dtypes)


def _unshifted(case: Case, p: Precision, dtype: str) -> Bounded:
    steps, attrs = replace(Precision.of(dtype), work=np.longdouble), case.attrs
    x = real(case, steps)
    terms = Span.around(steps.exp(x)).loosened(2 * steps.u * np.fmin(np.abs(x), 1500))
    axes, terms = domain.axes("dim", attrs["dim"], x.ndim), terms.rounded(steps, 0, 1)
    total = terms.map(lambda values: np.maximum(values, 0).sum(axes, keepdims=attrs["keepdim"]))
    found = total.rounded(steps, row_length(case)).map(lambda sums: np.log(np.maximum(sums, 0)))
    # Where the sum may be 0, its logarithm may be any number up to the highest.
    may_vanish = found.may_be(-np.inf) & np.isfinite(found.low)
    low = np.where(may_vanish, np.log(steps.tiny) - 40, found.low)
    return replace(found, low=low).rounded(p, 1, 1).answer()


def row_length(case: Case) -> int:
    shape = case.inputs["input"].shape
    return math.prod(shape[axis] for axis in domain.axes("dim", case.attrs["dim"], len(shape)))
