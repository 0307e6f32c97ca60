"""How TVM adds in a 16-bit dtype."""

import functools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from conformance.core.case import Case
from conformance.ledger.model import Model, any_of, formula, formula_of, in_dtype, real, revision
from conformance.ledger.observed import Observed
from conformance.ledger.shared.class_losses import (
    Kernel,
    added_weights,
    in_accumulator,
    loss_kernels,
    plain_kernel,
    softmax_of,
    total_weight,
)
from conformance.ledger.shared.norms import rescaled_variance, row_length
from conformance.ledger.shared.spans import Span
from conformance.ledger.shared.summation import Add, flat, in_any_order, in_turn
from conformance.ledger.shared.sums import loss_terms, loss_weights, quotient_of
from reference.numerics import Answer, Array, Bounded, Precision, Tracked
from reference.numerics.arithmetic import multiply
from reference.shared.classes import ClassBatch


@revision
def adds_terms_in_turn(model: Model, case: Case, p: Precision) -> Bounded | tuple[Answer, ...]:
    """Adds a loss's terms one after another in the dtype, which a mean's divisor has too."""
    if case.op.name == "nll_loss":  # Its divisor is a sum as well.
        return adds_decomposed_losses(model).derive(case, p)
    terms, reduction = loss_terms(case, p, model), case.attrs["reduction"]
    if reduction == "none":
        return terms.answer()
    by_row = reduction == "batchmean" and case.op.name == "kl_div_probs"
    rows = flat(terms, min(terms.low.ndim, 1) if by_row else 0)
    found = in_turn(case.dtype, rows)
    if reduction == "mean" and "weight" in case.inputs and case.op.name == "l1_loss":
        return quotient_of(p, found, in_turn(case.dtype, loss_weights(case, p)))
    if reduction == "batchmean" and not by_row:
        return _mean(case, p, found, len(np.atleast_1d(terms.low)))
    return found.answer() if reduction == "sum" else _mean(case, p, found, rows.low.shape[-1])


@revision
def rounds_a_batchmean_s_sum_and_size(model: Model, case: Case, p: Precision) -> Bounded:
    """Adds a loss's terms in float32, and rounds that sum and the batch's size to the dtype."""
    terms = loss_terms(case, p, model)
    return _mean(case, p, in_any_order(p, flat(terms)).rounded(p), len(np.atleast_1d(terms.low)))


@formula
def adds_pixels_in_turn(case: Case, p: Precision) -> Bounded:
    """Adds a pool's pixels one after another in the dtype, which their number has too."""
    image = real(case, p)
    pixels = flat(Span.of(Bounded.exact(image, p.flush)), image.ndim - 2)
    found = in_turn(case.dtype, pixels).map(lambda sums: sums[..., None, None])
    return _mean(case, p, found, pixels.low.shape[-1])


def _mean(case: Case, p: Precision, total: Span, count: int) -> Bounded:
    # Three roundings: a count that is a product of sizes, its reciprocal, and the quotient.
    return (total / in_dtype(case.dtype, count)).rounded(p, 3).answer()


@loss_kernels
def adds_losses_in_turn(case: Case, p: Precision, batch: ClassBatch) -> Iterator[Kernel]:
    """Adds the targets' losses, and their weights or else ones, one after another in the dtype."""
    add = functools.partial(in_turn, case.dtype)
    yield replace(plain_kernel(case, p, batch), add=add, weight=added_weights(case, batch, add))


@loss_kernels
def adds_decomposed_losses(case: Case, p: Precision, batch: ClassBatch) -> Iterator[Kernel]:
    """Runs nll_loss as two sums and a quotient. The sums are taken one term after another in the
    dtype or, where the graph casts their terms to float32, only rounded to it.
    """
    plain, add = plain_kernel(case, p, batch), functools.partial(in_turn, case.dtype)
    yield replace(plain, add=add, weight=total_weight(case, batch, add))
    yield plain


def adds_exponentials_in_turn(model: Model) -> Model:
    """Adds a softmax's exponentials, the terms of the loss after it, or both, one after another
    in the dtype.
    """
    fused = model.case.op.name == "softmax_cross_entropy"
    return replace(model, derive=_fused) if fused else _unfused(model)


@loss_kernels
def _unfused(case: Case, p: Precision, batch: ClassBatch) -> Iterator[Kernel]:
    for log_p, add in _with_either_sum(case, p, batch.x):
        weight = total_weight(case, batch, add)
        yield Kernel(log_p, add, weight, add, weight)


def _with_either_sum(case: Case, p: Precision, x: Array) -> Iterator[tuple[Span, Add]]:
    """Graphs cast some sums to float32, and TVM widens bfloat16's within a kernel."""
    adds = (functools.partial(in_turn, case.dtype), in_accumulator(p))
    shifted = Span.around(x - x.max(-1, keepdims=True)).rounded(p)
    # e⁰ is exactly 1, which decides whether a long sum of them stalls.
    exponentials = shifted.map(np.exp).rounded(p, 0, functions=1)
    exponentials = exponentials.map(lambda values: np.where(shifted.low == 0, 1, values))
    for add in adds:
        log_sum = add(exponentials).map(lambda sums: np.log(sums)[..., None])
        log_p = (shifted - log_sum.rounded(p, 0, functions=1)).rounded(p)
        yield from ((log_p, then) for then in adds)


def _fused(case: Case, p: Precision) -> tuple[Answer, ...]:
    axis, reduction = case.attrs["axis"], case.attrs["reduction"]
    x, labels = (real(case, p, name) for name in ("logits", "labels"))
    divisor, losses, backprops = len(x) if reduction == "mean" else 1, [], []
    for log_p, add in _with_either_sum(case, p, np.moveaxis(x, axis, -1)):
        log_p = log_p.map(lambda values: np.moveaxis(values, -1, axis))
        terms = (log_p * -labels).rounded(p)
        if reduction == "none":
            rows = add(terms.map(lambda values: np.moveaxis(values, axis, -1)))
            losses.append(rows.map(lambda sums: np.expand_dims(sums, axis)))
        elif reduction == "sum":
            losses.append(add(flat(terms)))
        else:  # The op's form takes a mean in float32.
            losses.append((in_any_order(p, flat(terms)) / divisor).rounded(p))
        backprop = (softmax_of(p, log_p) - labels).rounded(p) * case.attrs["scale"]
        backprops.append((backprop.rounded(p, 2) / divisor).rounded(p))
    return any_of(map(Span.answer, losses)), any_of(map(Span.answer, backprops))


def correction_leaves_no_count(seen: Observed) -> bool:
    """A variance has no more elements than its correction."""
    return row_length(seen.case) <= seen.case.attrs["correction"]


@formula
def scales_the_biased_variance(case: Case, p: Precision, at_once: bool = False) -> Tracked:
    """Takes the biased variance in the dtype, multiplies it by n, and then divides by `n − correction`.
    `at_once`, their quotient is one constant of the dtype.
    """
    count, correction = row_length(case), case.attrs["correction"]
    if count == correction or (at_once and count < correction):  # No rounding is left to model.
        return formula_of(case, p)
    if at_once:
        return multiply(formula_of(case, p, correction=0), count / (count - correction))
    return rescaled_variance(case, p)
