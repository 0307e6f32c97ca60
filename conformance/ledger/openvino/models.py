"""The faults of OpenVINO's ONNX importer and CPU plugin."""

from dataclasses import replace

import numpy as np

import reference
from conformance.core.case import Case
from conformance.core.dtypes import rounded, widened
from conformance.ledger.model import (
    Model,
    changed_answer,
    formula,
    formula_of,
    further_error,
    misshapen,
    tracked,
)
from conformance.ledger.observed import Observed
from conformance.ledger.shared.boxes import suppression
from conformance.ledger.shared.images import interpolated, resampled
from reference.numerics import FORMATS, Array, Bounded, Precision, Tracked, domain
from reference.numerics.arithmetic import add, divide, multiply, subtract
from reference.numerics.functions import FUNCTIONS
from reference.numerics.named import narrowed, unknown, wide
from reference.numerics.sums import total
from reference.patterns.layer_norm_pattern import ROWS, WIDTH
from reference.shared.interpolation import LINEAR, cubic
from reference.shared.rows import reduced
from reference.shared.suppression import Suppression

_FIRST_OVERFLOW = 127.5 * np.log(2)  # From here the power of two that it splits off is 2¹²⁸.


@changed_answer
def rounds_down_at_the_end(case: Case, p: Precision, answer: Bounded) -> Bounded:
    """Gives the number of the dtype next to the result on the side of zero, if not the nearest."""

    def alternatives() -> list[Bounded]:
        every = [answer, *answer.alternatives()]
        return [*every[1:], *(replace(each, value=each.value * (1 - p.u)) for each in every)]

    return replace(answer, alternatives=alternatives) if answer.value.dtype.kind == "f" else answer


def exponential_gives_up(model: Model, input: str = "input") -> Model:
    """Takes NaN in this input, and any exponent from 88.376 on, for inf."""
    x = widened(model.case.inputs[input])
    read = rounded(np.where(x < _FIRST_OVERFLOW, x, np.inf), model.case.dtype)
    return model.with_inputs(**{input: read})


def true_value_is_nan_and_actual_is_not(seen: Observed) -> Array | bool:
    """The true value is NaN, and the backend's is 0 or infinite."""
    found = seen.compared
    if found is None or seen.measured is None:
        return False
    return np.isnan(seen.measured.value) & ((found == 0) | np.isinf(found))


@formula
def misses_an_even_quotient(case: Case, p: Precision) -> Bounded:
    """Takes a whole quotient for the next whole number below, or towards zero if it is truncated.
    Among large numbers that is a rounding away.
    """
    domain.require(not case.op.of_integers, "it is a model of arithmetic on reals")
    a, b, true = tracked(case, p), tracked(case, p, "other"), formula_of(case, p)
    even = (np.fmod(a.value, b.value) == 0) & (a.value != 0) & np.isfinite(b.value)
    if case.op.name == "remainder":
        short, size = add(true, multiply(b, Tracked.exact(p, even * 1.0))), a.size
    else:
        step = np.sign(true.value) if case.attrs["rounding_mode"] == "trunc" else 1.0
        short, size = subtract(true, Tracked.exact(p, even * step)), true.size
    missed = short.within(np.where(even, 2 * p.u_acc * size, 0), 1).bounded()
    return replace(true.bounded(), alternatives=lambda: [missed])


@formula
def adds_an_epsilon_to_the_norm(case: Case, p: Precision) -> Tracked:
    """Adds 2⁻²³ to the sum of a norm's powers."""
    x, squared = tracked(case, wide(p)), case.attrs["p"] == 2
    powers = reduced(total, multiply(x, x) if squared else abs(x), case.attrs["dim"], True)
    norm = add(powers, 2.0**-23)
    return narrowed(divide(x, FUNCTIONS["sqrt"](norm) if squared else norm), p)


@formula
def rounds_after_the_zero_point(case: Case, p: Precision) -> Bounded:
    """Adds the output's zero point before it rounds, so that a half goes to an even code."""
    attrs, codes = case.attrs, case.inputs["input"]
    steps = reference.sigmoid((codes - float(attrs["zero_point"])) * attrs["scale"])
    exact, ends = steps / attrs["output_scale"] + attrs["output_zero_point"], np.iinfo(codes.dtype)
    return Bounded.exact(np.clip(np.rint(exact), ends.min, ends.max).astype(codes.dtype))


@misshapen
def keeps_a_window_in_the_padding(model: Model, output: Array) -> Array:
    """Gives one more row or column, for a window that starts past the input."""
    shape = model.shape
    extra = np.subtract(output.shape, shape) if output.ndim == len(shape) else [2]
    return output[..., : shape[-2], : shape[-1]] if set(extra[-2:]) <= {0, 1} else output


@formula
def takes_each_rows_eps_by_image(case: Case, p: Precision) -> Tracked:
    """Adds the eps of row i to every row of image i. For later images it reads past the constant."""
    images = np.arange(len(x := case.inputs["input"]))
    in_each_row = formula_of(case, p, input=np.repeat(x.reshape(-1, 1, WIDTH), ROWS, 1))
    rows = np.minimum(images, ROWS - 1)
    found = in_each_row.moved(lambda a: a.reshape(-1, ROWS, ROWS, WIDTH)[images, :, rows])
    return unknown(found, np.broadcast_to((images >= ROWS)[:, None, None], x.shape))


@further_error
def cancels_below_zero(case: Case, p: Precision, answer: Bounded, roundings: float) -> Array:
    """Where `beta·x` is negative, errs by up to this many `roundings` of `|x| + 1/beta` in float32."""
    beta = case.attrs["beta"]
    scaled = widened(case.inputs["input"]) * beta
    size = (1 - scaled) / abs(beta)
    return np.where((scaled < 0) & (scaled > -_FIRST_OVERFLOW), roundings * p.u_acc * size, 0)


def has_no_columns(seen: Observed, input: str) -> bool:
    """The input's last axis has size 0."""
    return input in seen.case.inputs and seen.case.inputs[input].shape[-1:] == (0,)


def has_ones_for_zeros(seen: Observed, input: str) -> bool:
    """The backend's output has the shape of this input, but with 1 for a size of 0."""
    shape = seen.case.inputs[input].shape
    return seen.actual is not None and seen.actual.shape == tuple(max(size, 1) for size in shape)


@formula
def takes_a_target_for_nan(case: Case, p: Precision) -> Tracked:
    """Selects the target itself in place of `t·log t`, as the graph does for one that is NaN."""
    target = tracked(case, p, "target")
    return subtract(target, multiply(target, tracked(case, p)))


@changed_answer
def never_goes_below_zero(case: Case, p: Precision, answer: Bounded) -> Bounded:
    """Gives 0 for a negative result."""
    return _floored(answer)


def _floored(answer: Bounded) -> Bounded:
    value = np.maximum(answer.value, 0)
    return replace(answer, value=value, alternatives=lambda: map(_floored, answer.alternatives()))


def a_maximum_is_the_lowest(seen: Observed) -> bool:
    """Some element of the backend's first output is not above the lowest number."""
    return bool((widened(seen.outcome.outputs[0]) <= -FORMATS[seen.case.dtype].largest).any())


@formula
def has_no_antialias(case: Case, p: Precision) -> Tracked:
    """Resizes as without `antialias`, but that bicubic keeps a = −0.5."""
    return interpolated(case, p, 0.5, cubic(-0.5) if case.attrs["mode"] == "bicubic" else LINEAR)


@formula
def rounds_up_where_it_shrinks(case: Case, p: Precision) -> Tracked:
    """Takes the pixel at or after `i·n/m` on an axis that shrinks, and not the one at or before it."""

    def along(x: Tracked, axis: int, count: int, factor: float) -> Tracked:
        scale = np.float32(factor if case.attrs["scale_factor"] else count / x.shape[axis])
        at = np.arange(count, dtype=np.float32) / scale
        places = np.minimum(np.ceil(at) if scale < 1 else np.floor(at), x.shape[axis] - 1)
        return x.moved(lambda array: np.take(array, places.astype(int), axis))

    return resampled(case, p, along)


@suppression
def drops_the_lowest_scores(s: Suppression) -> Suppression:
    """Without a score threshold, takes float32's lowest number for one."""
    lowest = -FORMATS["float32"].largest
    return replace(s, score_threshold=lowest) if s.score_threshold is None else s
