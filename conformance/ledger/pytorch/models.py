"""The faults of PyTorch's eager kernels."""

import functools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

import reference
from conformance.core.case import Case
from conformance.core.dtypes import widened
from conformance.ledger.model import (
    Model,
    changed,
    formula,
    formula_of,
    in_dtype,
    real,
    revision,
    tracked,
)
from conformance.ledger.observed import Observed
from conformance.ledger.shared.class_losses import Kernel, loss_kernels, plain_kernel, total_weight
from conformance.ledger.shared.norms import p_norm
from conformance.ledger.shared.spans import Span
from conformance.ledger.shared.summation import flat, in_any_order, in_cascade, running_sums
from conformance.ledger.shared.sums import loss_terms
from conformance.ledger.shared.values import bag_sizes
from reference.numerics import FORMATS, Array, Bounded, Precision, domain
from reference.numerics.arithmetic import add, divide
from reference.numerics.named import either, unknown
from reference.numerics.tracked import Tracked, joined
from reference.shared.classes import ClassBatch


def sum_overflows(seen: Observed) -> Array | bool:
    """With `reduction="sum"`, the result could round past the dtype's largest number."""
    if "reduction" not in seen.case.attrs:
        return False
    total = changed(seen.case, reduction="sum").answers()[0]
    largest = Precision.of(seen.case.dtype).storage.largest
    return isinstance(total, Bounded) and np.abs(total.value) + total.bound > largest


@np.errstate(invalid="ignore")
def shifted_exponentials_overflow(seen: Observed) -> Array:
    """A logsumexp's `Σ exp(x − max)` could round past the dtype's largest number."""
    p, attrs, x = Precision.of(seen.case.dtype), seen.case.attrs, seen.input()
    top = x.max(domain.axes("dim", attrs["dim"], x.ndim), keepdims=True, initial=-np.inf)
    return reference.sum(np.exp(x - top), **attrs) * (1 + p.error(2)) > p.storage.largest


def sum_over_classes_overflows(seen: Observed) -> Array | bool:
    """The losses of every class, over the whole batch if it is reduced, pass the dtype's largest."""
    case, shape = seen.case, seen.case.inputs["input"].shape
    reduction = "none" if case.attrs["reduction"] == "none" else "sum"
    (mean,) = changed(case, reduction=reduction, label_smoothing=1.0).answers()
    classes = shape[min(len(shape) - 1, 1)]
    return isinstance(mean, Bounded) and Precision.of(case.dtype).overflows(mean.scale * classes)


@loss_kernels
def adds_losses_in_cascade(case: Case, p: Precision, batch: ClassBatch) -> Iterator[Kernel]:
    """Adds the targets' losses, and their weights, in the dtype and in PyTorch's blocks of 16."""
    add = functools.partial(in_cascade, case.dtype, batch.kept.ravel())
    yield replace(plain_kernel(case, p, batch), add=add, weight=total_weight(case, batch, add))


@revision
def rounds_sum_before_batchmean(model: Model, case: Case, p: Precision) -> Bounded:
    """Rounds a loss's sum to the dtype, and then divides it by the batch size."""
    terms = loss_terms(case, p, model)
    found = in_any_order(p, flat(terms)).rounded(p) / len(np.atleast_1d(terms.low))
    return found.rounded(p).answer()


def one_bag_short(seen: Observed) -> bool:
    """The backend's output has one row fewer than there are bags."""
    return seen.actual is not None and seen.actual.shape[:1] == (len(bag_sizes(seen.case)) - 1,)


def bag_sum_overflows(seen: Observed) -> Array | bool:
    """The sum of the bag's magnitudes passes the dtype's largest number."""
    (total,) = changed(seen.case, mode="sum").answers()
    return isinstance(total, Bounded) and total.scale > FORMATS[seen.case.dtype].largest


@revision
def divides_bags_in_dtype(model: Model, case: Case, p: Precision) -> Bounded:
    """Rounds a mean bag's sum, and its size, to the dtype before it divides them."""
    total, sizes = model.answer(case, p, mode="sum"), bag_sizes(case, case.attrs["padding_idx"])
    found = Span.of(total).rounded(p) / in_dtype(case.dtype, np.maximum(sizes, 1))
    return found.rounded(p).answer()


def loses_the_last_bag(model: Model) -> Model:
    """Gives no row for the last bag of 2-D indices. The row before is not judged, since it may
    take in that bag's indices.
    """
    inputs = model.case.inputs
    bags = {k: inputs[k][:-2] for k in ("indices", "per_sample_weights") if k in inputs}
    short, width = len(inputs["indices"]) - 1, inputs["weight"].shape[1]

    def read(output: Array) -> Array:
        if output.shape[:1] != (short,):
            return output[None]
        return output[:-1] if short else output.reshape(0, width)  # No rows may have no width.

    return model.with_inputs(**bags).read_by(read)


def odd_channel_is_not_finite(seen: Observed) -> bool:
    """A group has an odd number of input channels, and its first or its last holds inf or NaN."""
    x, weight = seen.input(), seen.case.inputs["weight"]
    channels = np.moveaxis(x, 1 - weight.ndim, 0)
    size = len(channels) // seen.case.attrs["groups"]
    ends = (channels[::size], channels[size - 1 :: size])
    return bool(size % 2) and not np.isfinite(ends).all()


@formula
def adds_taps_in_turn(case: Case, p: Precision, any_layout: bool = False) -> Tracked:
    """Rounds each tap's part of a transposed convolution to the dtype, and adds those in turn.
    With `any_layout`, the kernel may make a plain input channels-last first.
    """
    weight = widened(case.inputs["weight"])
    taps = np.eye(math.prod(weight.shape[2:]), dtype=bool).reshape(-1, *weight.shape[2:])
    parts = [formula_of(case, p, weight=np.where(tap, weight, 0), bias=None) for tap in taps]
    # A channels-last kernel goes through the pixels, and so meets the taps backwards.
    orders = (joined(each, lambda arrays: np.stack(arrays, -1)) for each in (parts, parts[::-1]))
    forwards, backwards = (running_sums(case.dtype, terms, None)[..., -1] for terms in orders)
    found = either(forwards, backwards) if case.layouts or any_layout else forwards
    # The other taps' zeros meet a pixel that is not finite here, and in no kernel.
    special = ~np.isfinite(widened(case.inputs["input"])).all()
    found = unknown(found, np.isnan(found.value) & special)
    return add(found, tracked(case, p, "bias")[:, None, None]) if "bias" in case.inputs else found


def result_is_one_wide(seen: Observed) -> bool:
    """The backend's output has a last axis of size 1."""
    return seen.actual is not None and seen.actual.shape[-1:] == (1,)


@formula
def repeats_the_first_row(case: Case, p: Precision) -> Tracked:
    """Weights every row of the result as it does the first."""
    found: Tracked = formula_of(case, p)
    return found.moved(lambda array: np.broadcast_to(array[..., :1, :], array.shape))


@formula
def keeps_the_norm_in_dtype(case: Case, p: Precision) -> Bounded:
    """Rounds the norm and eps to the dtype before it divides."""
    x, attrs = real(case, p), case.attrs
    axes = domain.axes("dim", attrs["dim"], x.ndim)
    norm = p_norm(np.abs(x), axes, attrs["p"])
    kept = Span.around(norm).loosened(p.u / 2).map(lambda values: in_dtype(case.dtype, values))
    below = kept.map(lambda values: np.maximum(values, in_dtype(case.dtype, attrs["eps"])))
    return (Span.around(x) / below).rounded(p, 2).answer()


def quotient_overflows(seen: Observed) -> Array:
    """The quotient of the operands is past the range of float32, or of float64."""
    a, b = (np.abs(seen.input(name)) for name in ("input", "other"))
    p = Precision.of(seen.case.dtype)
    return a / b >= p.accumulator.largest * (1 - 4 * p.u_acc)


@formula
def rounds_the_sum_first(case: Case, p: Precision) -> Tracked:
    """Rounds a scattered sum to the dtype, and then divides it by its count."""
    ones = {name: np.ones(case.inputs[name].shape) for name in ("input", "src")}
    counts = formula_of(case, p, **ones, reduce="sum").value
    return divide(formula_of(case, p, reduce="sum"), Tracked.constant(p, counts))
