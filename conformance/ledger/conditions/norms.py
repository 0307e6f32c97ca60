"""Predicates and models for the norms."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from conformance.core.case import Case
from conformance.core.dtypes import rounded, widened
from conformance.ledger.model import Model, formula_of, tracked
from conformance.ledger.observed import Observed
from conformance.ledger.spans import Span
from conformance.ledger.summation import in_dtype, running_sums
from reference.numerics import FORMATS, Array, Bounded, Precision, domain, sums
from reference.numerics.arithmetic import add, cast, multiply, subtract
from reference.numerics.named import wide
from reference.numerics.tracked import Tracked, finite
from reference.shared import norms


def variance_in_one_pass(model: Model) -> Model:
    """Takes a layer, group or instance norm's variance as `E[x²] − E[x]²`."""

    def formula(case: Case, p: Precision) -> Tracked:
        shape, case = case.inputs["input"].shape, _as_groups(case)
        x = tracked(case, wide(p))
        count, channels, pixels = norms.by_channel(x).shape
        groups = case.attrs.get("num_groups", channels)
        parts = x.reshape(count, groups, channels // groups, pixels)
        given = norms.per_channel(
            p, x, **{name: case.inputs.get(name) for name in ("weight", "bias")}
        )
        weight, bias = (each and each.reshape(groups, channels // groups, 1) for each in given)
        found = norms.normalised(p, parts, one_pass_moments(parts), case.attrs["eps"], weight, bias)
        return found.reshape(*shape)

    return model.computing(formula)


def one_pass_moments(parts: Tracked) -> tuple[Tracked, Tracked]:
    """The variance and the mean over the last two axes, in one pass."""
    rows = sums.along(parts, (2, 3))
    mean, squares = (sums.mean(each)[..., None, None] for each in (rows, multiply(rows, rows)))
    variance = subtract(squares, multiply(mean, mean))
    # As the worst case, since the sums' errors meet a small difference.
    variance = replace(variance, likely=np.maximum(variance.likely, variance.radius), addends=None)
    return variance, mean


def _as_groups(case: Case) -> Case:
    """A layer norm is a group norm of one group, in which each element of a row is a channel."""
    if "normalized_shape" not in case.attrs:
        return case
    x, inner = case.inputs["input"], np.size(case.attrs["normalized_shape"])
    rows = x.reshape(math.prod(x.shape[:-inner]), math.prod(x.shape[-inner:]))
    inputs = {name: values.ravel() for name, values in case.inputs.items()} | {"input": rows}
    return replace(case, inputs=inputs, attrs={**case.attrs, "num_groups": 1})


def centres_in_dtype(model: Model) -> Model:
    """Adds up a layer norm's mean in turn and takes it off, both in the dtype. The variance and the
    quotient are in float32.
    """

    def formula(case: Case, p: Precision) -> Tracked:
        shape, case = case.inputs["input"].shape, _as_groups(case)
        x = tracked(case, p)
        mean = running_sums(case.dtype, x, np.asarray(x.shape[-1]))[..., -1:]
        centred = cast(subtract(x, mean), wide(p))
        variance = sums.mean(multiply(centred, centred))[..., None]
        found = cast(multiply(centred, norms.inverse_root(variance, case.attrs["eps"])), p)
        for name, step in (("weight", multiply), ("bias", add)):
            found = step(found, tracked(case, p, name)) if name in case.inputs else found
        return found.reshape(*shape)

    return model.computing(formula)


def weights_a_float32_norm(model: Model) -> Model:
    """Takes an RMS norm in float32, and then applies the weight in the dtype."""

    def formula(case: Case, p: Precision) -> Tracked:
        narrow, x = replace(Precision.of("float32"), work=p.work), case.inputs["input"]
        found = formula_of(case, narrow, input=rounded(x, "float32"), weight=None)
        return multiply(replace(found, p=p), tracked(case, p, "weight"))

    return model.computing(formula)


def keeps_the_norm_in_dtype(model: Model) -> Model:
    """Rounds the norm and eps to the dtype before it divides."""

    def formula(case: Case, p: Precision) -> Bounded:
        x, attrs = p.real("input", case.inputs["input"]), case.attrs
        axes = domain.axes("dim", attrs["dim"], x.ndim)
        norm = _norm(np.abs(x), axes, attrs["p"])
        kept = Span.around(norm).loosened(p.u / 2).map(lambda values: in_dtype(case.dtype, values))
        below = kept.map(lambda values: np.maximum(values, in_dtype(case.dtype, attrs["eps"])))
        return (Span.around(x) / below).rounded(p, 2).answer()

    return model.computing(formula)


def norm_is_past_the_range(seen: Observed) -> Array | bool:
    """The vector's norm is above the dtype's largest number."""
    x, attrs = np.abs(widened(seen.case.inputs["input"])), seen.case.attrs
    axes = domain.axes("dim", attrs["dim"], x.ndim)
    return _norm(x / FORMATS[seen.case.dtype].largest, axes, attrs["p"]) > 1 - 2.0**-10


def _norm(size: Array, axes: tuple[int, ...], order: float) -> Array:
    if order == math.inf:
        return size.max(axes, keepdims=True, initial=0)
    return (size**order).sum(axes, keepdims=True) ** (1 / order)


def divided_by_a_limit(seen: Observed) -> ArrayLike:
    """The backend's value is the input over a clamp's limit: eps, the largest number or infinity."""
    x, form = widened(seen.case.inputs["input"]), FORMATS[seen.case.dtype]
    eps = in_dtype(seen.case.dtype, seen.case.attrs["eps"])
    limits = np.array([eps, form.largest, FORMATS["float32"].largest, np.inf])
    quotients = in_dtype(seen.case.dtype, x[..., None] / limits)
    return seen.compared is not None and np.isclose(
        seen.compared[..., None], quotients, max(4 * form.u, 1e-7), form.tiny
    ).any(-1)


def squared_mean_overflows(seen: Observed) -> Array:
    """The square of the mean of this element's row or group is past the range of float32, or of float64."""
    x, attrs = widened(seen.case.inputs["input"]), seen.case.attrs
    inner = np.size(attrs.get("normalized_shape", ()))
    count = math.prod(x.shape[:-inner]) if inner else len(x) * attrs.get("num_groups", x.shape[1])
    rows = np.abs(x).reshape(count, x.size // max(count, 1))
    most = rows.max(-1, keepdims=True, initial=0)
    past = most > math.sqrt(Precision.of(seen.case.dtype).accumulator.largest)
    return np.broadcast_to(past, rows.shape).reshape(x.shape)


def root_is_rounded(model: Model) -> Model:
    """Takes a p-norm's root with 1/p rounded to the dtype, or for float64 to float32."""

    def by(case: Case, p: Precision, answer: Bounded) -> Array:
        norm = np.abs(p.real("input", case.inputs["input"]) / answer.value)
        return max(p.u, FORMATS["float32"].u) * (1 + finite(np.abs(np.log(norm)))) * answer.scale

    return model.widened(by)
