"""The faults of the dynamo exporter."""

from dataclasses import replace

import numpy as np

import reference
from conformance.core.case import Case
from conformance.core.dtypes import rounded
from conformance.inputs.build import example_case
from conformance.ledger.model import (
    Model,
    formula,
    formula_of,
    in_dtype,
    narrower,
    tracked,
)
from conformance.ledger.observed import Observed
from conformance.ledger.shared.class_losses import UNDIVIDED
from conformance.ledger.shared.images import centres, gives_one_pixel, resampled
from reference.numerics import FORMATS, Array, Bounded, Precision, Tracked
from reference.numerics.arithmetic import multiply
from reference.numerics.factors import times
from reference.numerics.named import either, narrowed, picked, wide
from reference.shared.interpolation import LINEAR, cubic
from reference.shared.pooling import Windows
from reference.shared.resizing import filtered
from reference.shared.soft_labels import are_given


def smooths_in_float32(model: Model) -> Model:
    """Works out `ε/C` and `1 − ε` in float32, and everything else in the dtype under test."""
    share, given = model.case.attrs["label_smoothing"], model.case.inputs
    if are_given(given["input"], target := given["target"]):
        classes = target.shape[min(target.ndim - 1, 1)]
        kept, even = in_dtype("float32", np.array([1 - share, share / classes]))
        return model.with_inputs(target=target * kept + even).with_attributes(label_smoothing=0.0)
    error = (3 + (share / (1 - share) if share < 1 else 0)) * FORMATS["float32"].u
    return model.widened(lambda case, p, answer: error * answer.scale)


def target_term_undivided(model: Model) -> Model:
    """Takes the target's part of a mean's gradient as for a sum. Smoothing's part is divided."""

    def formula(case: Case, p: Precision) -> Bounded:
        own = model.answer(case, p, reduction="sum", label_smoothing=0.0)
        if not (share := case.attrs["label_smoothing"]):
            return own
        rest = 1 - np.asarray(share, p.work)

        def mixed(even: Bounded) -> Bounded:
            scale = rest * own.scale + share * even.scale
            return Bounded(
                value=times(rest, own.value) + share * even.value,
                scale=scale,
                bound=own.bound + even.bound + p.error(4) * scale,
                indeterminate=own.indeterminate | even.indeterminate,
                overflows=own.overflows | even.overflows,
                alternatives=lambda: map(mixed, even.alternatives()),
            )

        return mixed(model.answer(case, p, reduction="mean", label_smoothing=1.0))

    return replace(model.computing(formula), faults=model.faults | {UNDIVIDED})


def bias_corrections_near_one(seen: Observed, within: float) -> bool:
    """Both of `1 − beta^step` are `within` this of 1."""
    attrs = seen.case.attrs
    return max(attrs["beta1"], attrs["beta2"]) ** attrs["step"] <= within


def antialiases_or_gives_one_pixel(seen: Observed) -> bool:
    """A resize has `antialias`, or the backend's output has a spatial axis of size 1."""
    return seen.case.attrs["antialias"] or gives_one_pixel(seen.actual)


@formula
def resizes_with_onnx_defaults(case: Case, p: Precision, widens: bool) -> Tracked:
    """Reads a result of one pixel at pixel 0. Antialiasing, if it `widens` the filter at all, goes by the
    sizes, repeats the edge, and keeps bicubic's a = −0.75.
    """

    def along(x: Tracked, axis: int, count: int, factor: float) -> Tracked:
        filter = cubic(-0.75) if case.attrs["mode"] == "bicubic" else LINEAR
        ratio = p.work(x.shape[axis]) / count
        at = (centres(p, count) * ratio - 0.5) * (count > 1)
        stretch = max(ratio, 1) if widens and case.attrs["antialias"] else 1
        return filtered(x, axis, at, filter, stretch, False, p.u)

    # The weights of a repeated edge are added first, so an infinity there need not cancel.
    x = narrowed(resampled(case, wide(p), along), p)
    return either(x, *(picked(~np.isnan(x.value), x, end) for end in (np.inf, -np.inf)))


def differs_from_the_example(seen: Observed) -> bool:
    """The program has dynamic shapes, and was exported with an image of another size."""
    example = example_case(seen.case.variant()).inputs["input"]
    return not seen.case.static and example.shape[-2:] != seen.case.inputs["input"].shape[-2:]


def enlarges_an_axis(seen: Observed) -> bool:
    """The backend's output is higher or wider than the input."""
    sizes = seen.case.inputs["input"].shape[-2:]
    return seen.compared is not None and bool(np.greater(seen.compared.shape[-2:], sizes).any())


@formula
def keeps_the_examples_windows(case: Case, p: Precision) -> Tracked:
    """Adds as many pixels of each adaptive window as the longest had in the export's example, and
    takes the windows to be of one length if they were there.
    """
    x, counts = tracked(case, p), formula_of(case, p).shape[-2:]
    example = example_case(case.variant()).inputs["input"].shape[-2:]
    if not any(np.remainder(example, counts)):
        kernel = np.floor_divide(example, counts).tolist()
        return reference.avg_pool2d.formula(p, x, kernel_size=kernel)
    # Only where the example's windows differ in length is the sum unrolled.
    unrolled = any(_further(*sizes) == 2 for sizes in zip(example, counts, strict=True))
    sides = zip(x.shape[-2:], counts, example, strict=True)
    axes = [_baked(*sizes, unrolled) for sizes in sides]
    if not all(lengths.all() for _, lengths in axes):
        return Tracked.exact(p, np.zeros((*x.shape[:-2], *counts)))
    windows = Windows(x.shape[-2:], [places for places, _ in axes])
    return windows.means(x, np.multiply.outer(*(lengths for _, lengths in axes)))


def _further(example: int, count: int) -> int:
    over = example % count
    return 0 if not over else 1 if count % over == 0 else 2


def _baked(size: int, count: int, example: int, unrolled: bool) -> tuple[Array, Array]:
    """One axis's places, and the lengths that it divides by."""
    more, starts = _further(example, count), np.arange(count) * size // count
    longest = size if not unrolled else example if more == 2 else min(example, size)
    taps = np.arange(longest // count + more)
    if more < 2:
        return starts[:, None] + taps, np.full(count, size // count + more)
    lengths = -(-np.arange(1, count + 1) * size // count) - starts
    return np.where(taps < lengths[:, None], starts[:, None] + taps, -1), lengths


@formula
def weights_a_float32_norm(case: Case, p: Precision) -> Tracked:
    """Takes an RMS norm in float32, and then applies the weight in the dtype."""
    narrow, x = narrower(p, "float32"), case.inputs["input"]
    found = formula_of(case, narrow, input=rounded(x, "float32"), weight=None)
    return multiply(replace(found, p=p), tracked(case, p, "weight"))


@formula
def keeps_the_last_write(case: Case, p: Precision) -> Tracked:
    """Keeps the last element that is sent to each place."""
    x, src = tracked(case, p), tracked(case, p, "src")
    order = np.arange(src.value.size).reshape(src.shape)
    last = formula_of(case, p, input=np.full(x.shape, -1), src=order, reduce="amax").value
    return picked(last < 0, x, Tracked.exact(p, np.append(src.value, 0)[last.astype(np.int64)]))


@formula
def masks_with_the_lowest_number(case: Case, p: Precision) -> Tracked:
    """Adds the lowest number to each score of a query that sees no key, so the weights are even."""
    lowest = np.full(case.inputs["attn_mask"].shape, -FORMATS[case.dtype].largest)
    query, value = tracked(case, p, "query"), tracked(case, p, "value")
    # Beside the lowest number, any ordinary score is rounded away.
    zeros = {name: np.zeros(case.inputs[name].shape) for name in ("query", "key")}
    plain, masked = (
        formula_of(case, p, **zeros, attn_mask=None),
        formula_of(case, p, attn_mask=lowest),
    )
    scores = query.size @ tracked(case, p, "key").size.mT.max(-3, keepdims=True, initial=0)
    ordinary = scores.max(-1, keepdims=True, initial=0) < p.u * -lowest.max(initial=-1) / 4
    return picked(ordinary, plain, masked).within(p.u * value.size.max(initial=0))


def gains_a_last_axis(model: Model) -> Model:
    """Gives the result one more axis, of size 1, at its end."""
    return model.read_by(lambda output: output[..., 0] if output.shape[-1:] == (1,) else output)
