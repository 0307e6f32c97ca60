"""Follows a kernel of the losses over classes step by step."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from conformance.core.case import Case
from conformance.ledger.model import Model, any_of, describing, in_dtype, real
from conformance.ledger.shared.spans import Span
from conformance.ledger.shared.summation import Add, flat, in_any_order
from reference.numerics import Array, Bounded, Precision
from reference.shared.classes import ClassBatch
from reference.shared.soft_labels import SoftLabels
from reference.shared.softmax import log_softmax, rows_of

UNDIVIDED = "target term undivided"


@dataclass(frozen=True)
class Kernel:
    """`log_p` has the classes on its last axis. `add` and `weight` serve the targets' own losses,
    and `add_smoothing` and `smoothing_weight` the losses of every class.
    """

    log_p: Span
    add: Add
    weight: Array
    add_smoothing: Add
    smoothing_weight: Array


@describing(3)
def loss_kernels(
    model: Model, kernels: Callable[[Case, Precision, ClassBatch], Iterator[Kernel]]
) -> Model:
    """For a function that gives kernels. The result is that of any of them."""

    def formula(case: Case, p: Precision) -> Bounded:
        given, ignored = case.inputs, case.attrs["ignore_index"]
        batch = ClassBatch.of(p, given["input"], given["target"], given.get("weight"), ignored)
        every = kernels(case, p, batch)
        if UNDIVIDED in model.faults:
            every = (replace(kernel, weight=np.ones(())) for kernel in every)
        result = _gradient if "grad_output" in given else _loss
        return any_of(result(case, p, batch, kernel).answer() for kernel in every)

    return model.computing(formula)


@loss_kernels
def rounds_sums_before_smoothing(case: Case, p: Precision, batch: ClassBatch) -> Iterator[Kernel]:
    """Rounds each sum of a loss over classes to the dtype, before it divides it or takes `ε/C` of it."""
    yield plain_kernel(case, p, batch)


def plain_kernel(case: Case, p: Precision, batch: ClassBatch) -> Kernel:
    """Each step is right, but rounds its result to the dtype."""
    if case.op.name == "nll_loss":
        log_p = Span.around(batch.x).loosened(0, p.flush)
    else:
        log_p = Span.of(log_softmax(p, rows_of(p, batch.x, -1)))
    add, weight = in_accumulator(p), in_dtype(case.dtype, batch.target_weight.sum())
    return Kernel(log_p, add, weight, add, weight)


def in_accumulator(p: Precision) -> Add:
    return lambda terms: in_any_order(p, terms).rounded(p)


def total_weight(case: Case, batch: ClassBatch, add: Add) -> Array:
    if "weight" in case.inputs:
        return added_weights(case, batch, add)
    return in_dtype(case.dtype, batch.kept.sum())


def added_weights(case: Case, batch: ClassBatch, add: Add) -> Array:
    return in_dtype(case.dtype, add(Span.around(batch.target_weight.ravel())).answer().value)


def _loss(case: Case, p: Precision, batch: ClassBatch, kernel: Kernel) -> Span:
    reduction, share = case.attrs["reduction"], case.attrs.get("label_smoothing", 0.0)

    def weighted(log_p: Span, weight: Array) -> Span:
        return (log_p * -weight).rounded(p) if "weight" in case.inputs else log_p * -1

    def reduced(terms: Span, add: Add, weight: Array) -> Span:
        terms = terms.map(lambda values: np.where(batch.kept, values, 0))
        found = terms if reduction == "none" else add(flat(terms))
        return (found / weight).rounded(p, 2) if reduction == "mean" else found

    picked = kernel.log_p.map(lambda v: np.take_along_axis(v, batch.target[..., None], -1)[..., 0])
    own = reduced(weighted(picked, batch.target_weight), kernel.add, kernel.weight)
    if not share:
        return own
    rows = kernel.add_smoothing(weighted(kernel.log_p, batch.weight))
    every = reduced(rows, kernel.add_smoothing, kernel.smoothing_weight)
    rest, each = _factors(p, batch, share)
    return ((own * rest).rounded(p) + (every * each).rounded(p)).rounded(p)


def _gradient(case: Case, p: Precision, batch: ClassBatch, kernel: Kernel) -> Span:
    """`softmax·Σq − q`, where q is what reaches each logarithm."""
    share, mean = case.attrs["label_smoothing"], case.attrs["reduction"] == "mean"
    g = Span.around(real(case, p, "grad_output")[..., None])
    rest, each = _factors(p, batch, share)

    def reaching(factor: Span, weight: Array, where: Array) -> Span:
        found = (g.loosened(0, p.flush) * factor).rounded(p) if share else g
        found = (found / weight).rounded(p, 2) if mean else found
        return (found * batch.weight).rounded(p).map(lambda values: np.where(where, values, 0))

    kept, hot = batch.kept[..., None], np.arange(len(batch.weight)) == batch.target[..., None]
    q = reaching(rest, kernel.weight, kept & hot)
    if share:
        q = (q + reaching(each, kernel.smoothing_weight, kept)).rounded(p)
    return _through_the_softmax(p, kernel.log_p, q, kernel.add_smoothing)


def soft_gradient(case: Case, p: Precision, labels: SoftLabels, log_p: Span) -> Bounded:
    """Against class probabilities."""
    g = real(case, p, "grad_output")[..., None]
    g = g / labels.positions if case.attrs["reduction"] == "mean" else g
    q = (Span.of(labels.shares.bounded()) * g).rounded(p, 3)
    return _through_the_softmax(p, log_p, q, in_accumulator(p)).answer()


def _through_the_softmax(p: Precision, log_p: Span, q: Span, add: Add) -> Span:
    mass = add(q).map(lambda sums: sums[..., None])
    found = ((softmax_of(p, log_p) * mass).rounded(p) - q).rounded(p)
    return found.map(lambda values: np.moveaxis(values, -1, min(values.ndim - 1, 1)))


def _factors(p: Precision, batch: ClassBatch, share: float) -> tuple[Span, Span]:
    """`1 − ε` and `ε/C`, which may be constants of the dtype."""
    rest, each = Span.around(1 - share), Span.around(share / len(batch.weight))
    return rest.rounded(p), each.rounded(p, 2)


def softmax_of(p: Precision, log_p: Span) -> Span:
    return log_p.map(np.exp).rounded(p, 1, functions=1)
