"""Models that follow a kernel of the losses over classes step by step."""

import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from conformance.core.case import Case
from conformance.ledger.conditions.classes import UNDIVIDED
from conformance.ledger.conditions.optimizers import keeps_float32_digits
from conformance.ledger.model import Model
from conformance.ledger.spans import Span, any_of
from conformance.ledger.summation import Add, flat, in_any_order, in_cascade, in_dtype, in_turn
from reference.numerics import Answer, Array, Precision
from reference.shared.classes import Batch
from reference.shared.softmax import log_softmax, rows_of

_LEAST_SUM = 1e-20  # onnxruntime takes the logarithm of max(this, sum), which drops a NaN.


@dataclass(frozen=True)
class _Kernel:
    """`log_p` has the classes on its last axis. `add` and `weight` serve the targets' own losses,
    and `add_smoothing` and `smoothing_weight` the losses of every class.
    """

    log_p: Span
    add: Add
    weight: Array
    add_smoothing: Add
    smoothing_weight: Array


def adds_losses_in_cascade(model: Model) -> Model:
    """Adds the targets' losses, and their weights, in the dtype and in PyTorch's blocks of 16."""

    def kernels(case: Case, p: Precision, batch: Batch) -> Iterator[_Kernel]:
        add = functools.partial(in_cascade, case.dtype, batch.kept.ravel())
        yield replace(_plain(case, p, batch), add=add, weight=_total_weight(case, batch, add))

    return _following(model, kernels)


def adds_losses_in_turn(model: Model) -> Model:
    """Adds the targets' losses, and their weights or else ones, one after another in the dtype."""

    def kernels(case: Case, p: Precision, batch: Batch) -> Iterator[_Kernel]:
        add = functools.partial(in_turn, case.dtype)
        yield replace(_plain(case, p, batch), add=add, weight=_added_weights(case, batch, add))

    return _following(model, kernels)


def adds_decomposed_losses(model: Model) -> Model:
    """Runs nll_loss as two sums and a quotient. The sums are taken one term after another in the
    dtype or, where the graph casts their terms to float32, only rounded to it.
    """

    def kernels(case: Case, p: Precision, batch: Batch) -> Iterator[_Kernel]:
        plain, add = _plain(case, p, batch), functools.partial(in_turn, case.dtype)
        yield replace(plain, add=add, weight=_total_weight(case, batch, add))
        yield plain

    return _following(model, kernels)


def rounds_sums_before_smoothing(model: Model) -> Model:
    """Rounds each sum of a loss over classes to the dtype, before it divides it or takes `ε/C` of it."""
    return _following(model, lambda case, p, batch: iter([_plain(case, p, batch)]))


def adds_exponentials_in_turn(model: Model) -> Model:
    """Adds a softmax's exponentials, the terms of the loss after it, or both, one after another
    in the dtype.
    """

    def kernels(case: Case, p: Precision, batch: Batch) -> Iterator[_Kernel]:
        for log_p, add in _with_either_sum(case, p, batch.x):
            weight = _total_weight(case, batch, add)
            yield _Kernel(log_p, add, weight, add, weight)

    fused = model.case.op.name == "softmax_cross_entropy"
    return replace(model, derive=_fused) if fused else _following(model, kernels)


def takes_a_nan_sum_for_tiny(model: Model) -> Model:
    """Takes 1e-20 for a softmax's sum where that is NaN. The shift is any logit of such a row,
    since a NaN can hide others from a vectorised maximum.
    """

    def kernels(case: Case, p: Precision, batch: Batch) -> Iterator[_Kernel]:
        plain, x = _plain(case, p, batch), batch.x
        finite = np.where(np.isfinite(x), x, np.nan)
        ends = [end.reduce(v, -1, keepdims=True) for v in (x, finite) for end in (np.fmin, np.fmax)]
        lost = ~np.isfinite(x.max(-1, keepdims=True))
        # The largest also goes alone, since a span whose far end overflows keeps only its near one.
        for shift in (Span.around(*ends), Span.around(ends[-1])):
            hidden = (Span.around(x) - shift - np.log(_LEAST_SUM)).rounded(p, 2)
            pairs = itertools.product(hidden.corners, plain.log_p.corners)
            yield replace(plain, log_p=Span.around(*(np.where(lost, *pair) for pair in pairs)))

    # The 1e-20 is a float32 number, as an exported smoothing's factors are.
    return _following(keeps_float32_digits(model), kernels)


def _following(
    model: Model, kernels: Callable[[Case, Precision, Batch], Iterator[_Kernel]]
) -> Model:
    def derive(case: Case, p: Precision) -> tuple[Answer, ...]:
        given, ignored = case.inputs, case.attrs["ignore_index"]
        batch = Batch.of(p, given["input"], given["target"], given.get("weight"), ignored)
        every = kernels(case, p, batch)
        if UNDIVIDED in model.faults:
            every = (replace(kernel, weight=np.ones(())) for kernel in every)
        result = _gradient if "grad_output" in given else _loss
        return (any_of(result(case, p, batch, kernel) for kernel in every),)

    return replace(model, derive=derive)


def _plain(case: Case, p: Precision, batch: Batch) -> _Kernel:
    """Each step is right, but rounds its result to the dtype."""
    if case.op.name == "nll_loss":
        log_p = Span.around(batch.x).loosened(0, p.flush)
    else:
        log_p = Span.of(log_softmax(p, rows_of(p, batch.x, -1)))
    add, weight = _wide(p), in_dtype(case.dtype, batch.target_weight.sum())
    return _Kernel(log_p, add, weight, add, weight)


def _wide(p: Precision) -> Add:
    return lambda terms: in_any_order(p, terms).rounded(p)


def _total_weight(case: Case, batch: Batch, add: Add) -> Array:
    if "weight" in case.inputs:
        return _added_weights(case, batch, add)
    return in_dtype(case.dtype, batch.kept.sum())


def _added_weights(case: Case, batch: Batch, add: Add) -> Array:
    return in_dtype(case.dtype, add(Span.around(batch.target_weight.ravel())).answer().value)


def _with_either_sum(case: Case, p: Precision, x: Array) -> Iterator[tuple[Span, Add]]:
    """Graphs cast some sums to float32, and TVM widens bfloat16's within a kernel."""
    adds = (functools.partial(in_turn, case.dtype), _wide(p))
    shifted = Span.around(x - x.max(-1, keepdims=True)).rounded(p)
    # e⁰ is exactly 1, which decides whether a long sum of them stalls.
    exponentials = shifted.map(np.exp).rounded(p, 0, functions=1)
    exponentials = exponentials.map(lambda values: np.where(shifted.low == 0, 1, values))
    for add in adds:
        log_sum = add(exponentials).map(lambda sums: np.log(sums)[..., None])
        log_p = (shifted - log_sum.rounded(p, 0, functions=1)).rounded(p)
        yield from ((log_p, then) for then in adds)


def _loss(case: Case, p: Precision, batch: Batch, kernel: _Kernel) -> Span:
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


def _gradient(case: Case, p: Precision, batch: Batch, kernel: _Kernel) -> Span:
    """`softmax·Σq − q`, where q is what reaches each logarithm."""
    share, mean = case.attrs["label_smoothing"], case.attrs["reduction"] == "mean"
    g = Span.around(p.real("grad_output", case.inputs["grad_output"])[..., None])
    rest, each = _factors(p, batch, share)

    def reaching(factor: Span, weight: Array, where: Array) -> Span:
        found = (g.loosened(0, p.flush) * factor).rounded(p) if share else g
        found = (found / weight).rounded(p, 2) if mean else found
        return (found * batch.weight).rounded(p).map(lambda values: np.where(where, values, 0))

    kept, hot = batch.kept[..., None], np.arange(len(batch.weight)) == batch.target[..., None]
    q = reaching(rest, kernel.weight, kept & hot)
    if share:
        q = (q + reaching(each, kernel.smoothing_weight, kept)).rounded(p)
    mass = kernel.add_smoothing(q).map(lambda sums: sums[..., None])
    found = ((_softmax(p, kernel.log_p) * mass).rounded(p) - q).rounded(p)
    return found.map(lambda values: np.moveaxis(values, -1, min(values.ndim - 1, 1)))


def _factors(p: Precision, batch: Batch, share: float) -> tuple[Span, Span]:
    """`1 − ε` and `ε/C`, which may be constants of the dtype."""
    rest, each = Span.around(1 - share), Span.around(share / len(batch.weight))
    return rest.rounded(p), each.rounded(p, 2)


def _softmax(p: Precision, log_p: Span) -> Span:
    return log_p.map(np.exp).rounded(p, 1, functions=1)


def _fused(case: Case, p: Precision) -> tuple[Answer, ...]:
    axis, reduction = case.attrs["axis"], case.attrs["reduction"]
    x, labels = (p.real(name, case.inputs[name]) for name in ("logits", "labels"))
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
        backprop = (_softmax(p, log_p) - labels).rounded(p) * case.attrs["scale"]
        backprops.append((backprop.rounded(p, 2) / divisor).rounded(p))
    return any_of(losses), any_of(backprops)
