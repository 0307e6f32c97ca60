"""The faults of the TorchScript exporter."""

import math
from dataclasses import replace

import numpy as np

import reference
from conformance.core.case import Case
from conformance.core.dtypes import rounded, widened
from conformance.ledger.model import Model, any_of, changed, formula, in_dtype, revision, tracked
from conformance.ledger.observed import Observed
from conformance.ledger.shared.boxes import suppression
from conformance.ledger.shared.images import interpolated
from reference.numerics import FORMATS, Answer, Array, Bounded, Precision, Tracked
from reference.numerics.arithmetic import divide, multiply
from reference.numerics.named import or_not_finite, picked
from reference.shared.interpolation import LINEAR
from reference.shared.suppression import Suppression


@formula
def has_no_threshold(case: Case, p: Precision) -> Tracked:
    """Takes a softplus's formula past its threshold too, where `beta·x` can overflow."""
    scaled = multiply(tracked(case, p), case.attrs["beta"])
    soft = reference.softplus.formula(p, replace(scaled, likely=scaled.radius), threshold=math.inf)
    found = divide(replace(soft, likely=np.fmin(soft.likely, soft.radius)), case.attrs["beta"])
    return or_not_finite(
        picked(np.isfinite(scaled.likely), found, tracked(case, p)), np.isinf(scaled.likely)
    )


@revision
def loss_rounded_to_float32(model: Model, case: Case, p: Precision) -> tuple[Answer, ...]:
    """Rounds the fused op's summed loss to float32, and divides it there."""
    loss, backprop = model.derive(case, p)
    assert isinstance(loss, Bounded)
    narrow, size = Precision.of("float32"), np.abs(loss.value)
    bound = loss.bound + narrow.error(3) * size + narrow.tiny
    overflows = loss.overflows | narrow.overflows(size * len(case.inputs["logits"]))
    return replace(loss, bound=bound, overflows=overflows), backprop


def divides_grad_output_in_float32(model: Model) -> Model:
    """Works out a mean's `grad_output/n` in float32, and everything else in the dtype under test."""
    inputs = model.case.inputs
    if "grad_output" not in inputs:
        return model
    count = max(inputs["input"].size, 1)
    share = inputs["grad_output"].astype(np.float32) / np.float32(count)
    return model.with_inputs(grad_output=rounded(widened(share) * count, model.case.dtype))


def drops_nan_targets(model: Model) -> Model:
    """Leaves out each term whose target is NaN, whatever its input is."""
    inputs = model.case.inputs
    dropped = np.isnan(inputs["target"])
    zeroed = {k: np.where(dropped, np.zeros_like(v), v) for k, v in inputs.items()}
    return model.with_inputs(**zeroed)


@formula
def resizes_from_the_corner(case: Case, p: Precision) -> Tracked:
    """Reads pixel i at `i·r`, with no half-pixel shift."""
    return interpolated(case, p, 0, LINEAR)


@formula
def wraps_the_uncut_axis(case: Case, p: Precision) -> Tracked:
    """Wraps what a cut has removed, and keeps nothing of an axis that is cut only at its start."""
    x = tracked(case, p)
    for axis, (low, high) in enumerate(np.reshape(case.attrs["pad"], (-1, 2))[::-1].tolist(), 2):
        every = np.arange(x.shape[axis])
        middle = every[max(-low, 0) : min(high, 0)] if min(low, high) < 0 else every
        places = np.concatenate(
            [every[-low:] if low > 0 else every[:0], middle, every[: max(high, 0)]]
        )
        x = x[(*[slice(None)] * axis, places)]
    return x


def one_mean_for_each_row(seen: Observed) -> bool:
    """The backend's output has the input's shape, with only the last axis pooled."""
    rows = seen.case.inputs["input"].shape[:-1]
    return seen.actual is not None and seen.actual.shape == (*rows, 1)


def pools_each_row(model: Model) -> Model:
    """Takes each row of a 3-D input for an image of its own."""
    rows = model.case.inputs["input"][..., None, :]
    return model.with_inputs(input=rows).read_by(lambda output: output[..., None])


def correction_is_fractional(seen: Observed) -> bool:
    """A variance's correction is no whole number."""
    return bool(seen.case.attrs["correction"] % 1)


def truncates_the_correction(model: Model) -> Model:
    """Cuts a variance's correction to a whole number."""
    return model.with_attributes(correction=int(model.case.attrs["correction"]))


@suppression
def suppresses_in_float32(s: Suppression) -> Suppression:
    """Rounds corners and scores to float32, after `score_threshold` has been applied."""
    low, high = _in_float32(s.boxes.low), _in_float32(s.boxes.high)
    boxes = replace(s.boxes, low=low, high=high, drift=np.zeros_like(low))
    s = replace(s, p=Precision.of("float32"), boxes=boxes)
    if s.score_threshold is None:
        return replace(s, scores=_in_float32(s.scores))
    scores = np.where(s.scores > s.score_threshold, _in_float32(s.scores), -np.inf)
    return replace(s, scores=scores, score_threshold=-np.inf)


def _in_float32(values: Array) -> Array:
    largest = FORMATS["float32"].largest
    return in_dtype("float32", np.clip(values, -largest, largest))


@revision
def saturates_as_uint8(model: Model, case: Case, p: Precision) -> Bounded:
    """Quantizes an int8 op's result to uint8, about its zero point modulo 256."""
    attrs, codes = case.attrs, (case.inputs["input"].astype(np.int64) + 128).astype(np.uint8)
    points = {
        "zero_point": attrs["zero_point"] + 128,
        "output_zero_point": attrs["output_zero_point"] % 256,
    }
    (found,) = model.derive(changed(case.with_inputs(input=codes), **points), p)
    others = found.alternatives() if isinstance(found, Bounded) else ()
    return any_of(Bounded.exact(answer.value.astype(np.int8)) for answer in (found, *others))
