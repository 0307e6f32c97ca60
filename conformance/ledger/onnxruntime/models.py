"""The faults of onnxruntime's kernels and fusions."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

import reference
from conformance.core.case import Case
from conformance.core.dtypes import is_float, rounded, widened
from conformance.ledger.general import Special, actual_shape, input_is
from conformance.ledger.model import (
    Model,
    any_of,
    formula,
    formula_of,
    further_error,
    misshapen,
    real,
    revision,
    tracked,
)
from conformance.ledger.observed import Observed
from conformance.ledger.shared.class_losses import Kernel, loss_kernels, plain_kernel, soft_gradient
from conformance.ledger.shared.norms import one_pass_moments
from conformance.ledger.shared.spans import Span
from conformance.ledger.shared.values import keeps_float32_digits
from conformance.ops.forms.arguments import each
from reference.numerics import FORMATS, Answer, Array, Bounded, Precision, Tracked, domain
from reference.numerics.arithmetic import cast, multiply
from reference.numerics.named import picked, read, unknown, wide
from reference.patterns.attention_pattern import attended
from reference.patterns.constants import table
from reference.patterns.skip_layer_norm_pattern import WIDTH, summed
from reference.shared import norms
from reference.shared.classes import ClassBatch
from reference.shared.pooling import sliding
from reference.shared.soft_labels import SoftLabels, are_given

_LEAST_SUM = 1e-20  # It takes the logarithm of max(this, sum), which drops a NaN.


def any_input_is(seen: Observed, special: Special) -> bool:
    """Some element of some real input is this kind of special value."""
    reals = (name for name, each in seen.case.inputs.items() if is_float(each.dtype))
    return any(np.any(input_is(seen, name, special)) for name in reals)


def shaped_like(seen: Observed, input: str) -> bool:
    """The backend's output has the shape of this input."""
    return input in seen.case.inputs and actual_shape(seen, list(seen.case.inputs[input].shape))


def infinite_in_place(seen: Observed, input: str) -> Array | bool:
    """The input has the output's shape, and its element in the same place is infinite."""
    return shaped_like(seen, input) and np.isinf(seen.input(input))


def actual_is_a_difference(seen: Observed) -> Array | bool:
    """The backend's value is a multiple of u/2, as a difference of numbers from 1/4 upwards is."""
    step = Precision.of(seen.case.dtype).accumulator.u / 2
    return seen.actual is not None and np.fmod(widened(seen.actual), step) == 0


@further_error
def accurate_beside_one(case: Case, p: Precision, answer: Bounded, roundings: int) -> float:
    """Errs by up to this many `roundings` of 1 in the accumulator, however small the result is."""
    return roundings * p.u_acc


@revision
def quantizes_a_coarse_sigmoid(model: Model, case: Case, p: Precision) -> Bounded:
    """Quantizes a sigmoid that is only right to an absolute 4u."""
    codes = model.derive(case, p)[0].value
    ends, reach = np.iinfo(codes.dtype), math.ceil(min(4 * p.u / case.attrs["output_scale"], 255))
    whole = codes.astype(np.int64)
    # A code at the top may be saturated from far above, so only a lower one is moved.
    moved = (
        np.where(whole < ends.max, np.clip(whole + steps, ends.min, ends.max), whole)
        for steps in (0, *range(-reach, reach + 1))
    )
    return any_of(Bounded.exact(values.astype(codes.dtype)) for values in moved)


@formula
def hides_a_nan_sum(case: Case, p: Precision) -> Bounded:
    """Takes 1e-20 for a log_softmax's sum where that is NaN. The shift is any logit of the row."""
    x = real(case, p)
    shift = Span.around(*_extremes(x, case.attrs["dim"]))
    return (Span.around(x) - shift - np.log(_LEAST_SUM)).loosened(0, 1e-6).rounded(p, 2).answer()


def takes_a_nan_sum_for_tiny(model: Model) -> Model:
    """Takes 1e-20 for a softmax's sum where that is NaN. The shift is any logit of such a row,
    since a NaN can hide others from a vectorised maximum.
    """
    # The 1e-20 is a float32 number, as an exported smoothing's factors are.
    model, given = keeps_float32_digits(model), model.case.inputs
    is_soft = "grad_output" in given and are_given(given["input"], given["target"])
    return model.computing(_hidden_in_a_soft_gradient) if is_soft else _with_a_hidden_sum(model)


@loss_kernels
def _with_a_hidden_sum(case: Case, p: Precision, batch: ClassBatch) -> Iterator[Kernel]:
    plain = plain_kernel(case, p, batch)
    return (replace(plain, log_p=each) for each in _hidden_logs(p, batch.x, plain.log_p))


def _hidden_in_a_soft_gradient(case: Case, p: Precision) -> Bounded:
    given, attrs = case.inputs, case.attrs
    operands = given["input"], given["target"], given.get("weight")
    labels = SoftLabels.of(p, *operands, attrs["ignore_index"], attrs["label_smoothing"])
    x, right = np.moveaxis(real(case, p), labels.axis, -1), Span.of(labels.log_p.bounded())
    return any_of(soft_gradient(case, p, labels, each) for each in _hidden_logs(p, x, right))


def _hidden_logs(p: Precision, x: Array, right: Span) -> Iterator[Span]:
    ends, lost = _extremes(x, -1), ~np.isfinite(x.max(-1, keepdims=True))
    # The largest also goes alone, since a span whose far end overflows keeps only its near one.
    for shift in (Span.around(*ends), Span.around(ends[-1])):
        hidden = (Span.around(x) - shift - np.log(_LEAST_SUM)).rounded(p, 2)
        pairs = itertools.product(hidden.corners, right.corners)
        yield Span.around(*(np.where(lost, *pair) for pair in pairs))


def _extremes(x: Array, axis: int) -> list[Array]:
    """The least and the largest of each row, and then those of its finite numbers."""
    finite = np.where(np.isfinite(x), x, np.nan)
    return [end.reduce(v, axis, keepdims=True) for v in (x, finite) for end in (np.fmin, np.fmax)]


def row_holds_an_infinity(seen: Observed) -> Array:
    """An element of the reduced row is infinite."""
    attrs = {name: seen.case.attrs[name] for name in ("dim", "keepdim")}
    return reference.sum(np.isinf(seen.input()), **attrs) > 0


def reduces_no_axis_from_the_end(model: Model) -> Model:
    """Leaves alone each axis that `dim` counts from the end."""
    model, dim = model.read_by(lambda output: output), model.case.attrs["dim"]
    if dim is None or all(axis >= 0 for axis in domain.listed(dim)):
        return model
    if reduced := tuple(axis for axis in domain.listed(dim) if axis >= 0):
        return model.with_attributes(dim=reduced)
    # Nothing is left to reduce, which is a reduction over a further axis of size 1.
    model = model.with_inputs(input=model.case.inputs["input"][..., None])
    return model.with_attributes(dim=-1, keepdim=False)


@misshapen
def loses_axes_of_size_one(model: Model, output: Array) -> Array:
    """Gives the result without any of its axes of size 1."""
    squeezed = tuple(size for size in model.shape if size != 1)
    return output.reshape(model.shape) if output.shape == squeezed else output


def beside_a_special_row(seen: Observed) -> Array:
    """A pixel that is not finite lies at most one channel and one image away."""
    rows = np.pad(~np.isfinite(seen.input()).all(-1), 1)
    return np.expand_dims(np.lib.stride_tricks.sliding_window_view(rows, (3, 3)).any((-2, -1)), -1)


@formula
def rounds_the_next_pixels_place(case: Case, p: Precision) -> Tracked:
    """Rounds the place of a point's next pixel, so that far away its two weights add up to 0 or 2."""
    grid = rounded(case.inputs["grid"], "float64" if case.dtype == "float64" else "float32")
    sizes = np.array(case.inputs["input"].shape[:1:-1], grid.dtype)
    aligned = case.attrs["align_corners"]
    first = np.floor((grid + 1) / 2 * (sizes - 1) if aligned else ((grid + 1) * sizes - 1) / 2)
    total = np.expand_dims((first + 1 - first).prod(-1), 1)
    right = formula_of(case, p)
    return picked(total == 1, right, multiply(right, read(p, "total", total)))


def first_pixel_is_the_lowest(seen: Observed) -> bool:
    """Pixel (0, 0) of some channel is not above the lowest number."""
    first = seen.input()[..., 0, 0]
    return not (first > -FORMATS[seen.case.dtype].largest).all()


def reflects_into_a_cut(seen: Observed) -> bool:
    """One end of an axis is cut, and the other is padded by as much as is left."""
    sides = np.reshape(seen.case.attrs["pad"], (-1, 2))
    sizes = seen.case.inputs["input"].shape[::-1][: len(sides)]
    return bool(((sides.min(1) < 0) & (sides.max(1) >= np.maximum(sizes + sides.min(1), 1))).any())


def output_padding_reaches_the_stride(seen: Observed) -> bool:
    """On some axis, output_padding is as large as the stride."""
    attrs = seen.case.attrs
    return bool(np.greater_equal(each(attrs["output_padding"]), each(attrs["stride"])).any())


@formula
def fuses_a_one_pass_norm(
    case: Case, p: Precision, eps: float = 0.001
) -> Tracked | tuple[Tracked, Tracked]:
    """Takes a pattern's norm as one kernel, with this `eps` and with the variance `E[x²] − E[x]²`."""
    x, miss = tracked(case, p), case.attrs["miss"]
    weight, bias = (Tracked.exact(wide(p), table(WIDTH, start=at)) for at in (0, 9))
    if "skip" in case.inputs:
        x = summed(p, x, tracked(case, p, "skip"), miss)
    if not case.attrs.get("centred", True):
        return reference.rms_norm.formula(p, x, table(WIDTH), normalized_shape=WIDTH, eps=eps)
    parts = cast(x, wide(p))[..., None, :]
    found = norms.normalised(p, parts, one_pass_moments(parts), eps, weight, bias).result[..., 0, :]
    if "mask" in case.inputs:
        return attended(p, found, case.inputs["mask"], miss)
    return (found, x) if miss == "used twice" else found


@formula
def pools_without_the_zeros(case: Case, p: Precision) -> Tracked:
    """Takes the Pad before a pattern's max pool for the pool's own padding, which is −inf."""
    _, plain = formula_of(case, p, miss="used twice")
    found = sliding(plain.shape[-2:], 2, None, 1, 1, False).maxima(plain)
    return unknown(found, np.isnan(found.value))


@formula
def coarse_step(
    case: Case, p: Precision, step: str, roundings: int, below: float
) -> tuple[Answer, ...]:
    """In a formula, each result of the ATen op `step` whose size is `below` this errs by up to this
    many `roundings` of 1 in the accumulator. It explains nothing where there is no such result.
    """
    if not case.op.origin:
        raise ValueError(f"{case.op.name} is not a formula")
    return case.op.origin.with_coarse_step(case, p, step, roundings, below)
