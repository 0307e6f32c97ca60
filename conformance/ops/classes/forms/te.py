from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tvm import te, tirx, topi

from conformance.ops.forms.te_expressions import (
    Expr,
    Tensor,
    elementwise,
    loss,
    number,
    summed,
    wide,
    wide_type,
)


def nll_loss(
    input: Tensor, target: Tensor, weight: Tensor | None, *, reduction: str, ignore_index: int
) -> Tensor:
    if weight is None:
        weight = te.compute([input.shape[_class_axis(input)]], lambda c: tirx.const(1, input.dtype))
    return topi.nn.nll_loss(input, target, weight, reduction, ignore_index)


def softmax_cross_entropy(
    logits: Tensor, labels: Tensor, *, axis: int, reduction: str, scale: float
) -> tuple[Tensor, Tensor]:
    axis %= len(logits.shape)
    log_p, shape = _log_softmax(logits, axis), list(logits.shape)

    def term(*index: Expr) -> Expr:
        return -wide(labels, index) * log_p(*index)

    def backprop(*index: Expr) -> Expr:
        value = (te.exp(log_p(*index)) - wide(labels, index)) * number(scale, log_p)
        return value / shape[0].astype(log_p.dtype) if reduction == "mean" else value

    if reduction != "none":
        total = loss(logits, term, "batchmean" if reduction == "mean" else "sum")
        return total, elementwise(logits, backprop)
    rows = summed(
        [*shape[:axis], 1, *shape[axis + 1 :]],
        [shape[axis]],
        lambda *index: term(*index[:axis], index[-1], *index[axis + 1 : -1]),
    )
    return _rounded(rows, logits), elementwise(logits, backprop)


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None,
    *,
    reduction: str,
    ignore_index: int,
    label_smoothing: float,
) -> Tensor:
    batch = _Batch(input, target, weight, ignore_index, label_smoothing)
    log_p = _log_softmax(input, _class_axis(input))
    rows = batch.expectation(lambda at, c: -log_p(*batch.index(at, c)))

    def term(*at: Expr) -> Expr:
        return batch.if_kept(at, rows(*at))

    if reduction == "none":
        return te.compute(batch.positions, lambda *at: term(*at).astype(input.dtype))
    total, divisor = summed((), batch.positions, term), batch.divisor(reduction)
    return te.compute((), lambda: (total() / divisor).astype(input.dtype))


def cross_entropy_grad(
    grad_output: Tensor,
    input: Tensor,
    target: Tensor,
    weight: Tensor | None,
    *,
    reduction: str,
    ignore_index: int,
    label_smoothing: float,
) -> Tensor:
    batch, axis = _Batch(input, target, weight, ignore_index, label_smoothing), _class_axis(input)
    log_p, divisor = _log_softmax(input, axis), batch.divisor(reduction)
    mass = batch.expectation(lambda at, c: batch.number(1))

    def element(*index: Expr) -> Expr:
        at, c = (*index[:axis], *index[axis + 1 :]), index[axis]
        own = batch.share(at, c) * batch.number(1 - label_smoothing)
        slope = te.exp(log_p(*index)) * mass(*at) - batch.weight_of(c) * (own + batch.even_share)
        return batch.if_kept(at, slope * (wide(grad_output, at) / divisor))

    return elementwise(input, element)


@dataclass(frozen=True)
class _Batch:
    """`at` is a position, which is an index without the classes, and `c` is a class."""

    input: Tensor
    target: Tensor
    weight: Tensor | None
    ignore_index: int
    smoothing: float

    @property
    def classes(self) -> Expr:
        return self.input.shape[_class_axis(self.input)]

    @property
    def is_soft(self) -> bool:
        """Whether the target holds probabilities."""
        return len(self.target.shape) == len(self.input.shape)

    @property
    def positions(self) -> list[Expr]:
        return [n for axis, n in enumerate(self.input.shape) if axis != _class_axis(self.input)]

    def share(self, at: Sequence[Expr], c: Expr) -> Expr:
        if self.is_soft:
            return wide(self.target, self.index(at, c))
        return tirx.Select(c == self.target(*at), self.number(1), self.number(0))

    @property
    def even_share(self) -> Expr:
        return self.number(self.smoothing) / self.classes.astype(wide_type(self.input))

    def number(self, value: float) -> Expr:
        return tirx.const(value, wide_type(self.input))

    def index(self, at: Sequence[Expr], c: Expr) -> tuple[Expr, ...]:
        return (*at[:1], c, *at[1:])

    def weight_of(self, c: Expr) -> Expr:
        return self.number(1) if self.weight is None else wide(self.weight, [c])

    def class_at(self, at: Sequence[Expr]) -> Expr:
        """Clamped, since an ignored target is no valid index."""
        return _clamped(self.target(*at), self.classes - 1)

    def if_kept(self, at: Sequence[Expr], value: Expr) -> Expr:
        if self.is_soft:
            return value
        return tirx.Select(self.target(*at) == self.ignore_index, self.number(0), value)

    def divisor(self, reduction: str) -> Expr:
        def term(*at: Expr) -> Expr:
            return (
                self.number(1)
                if self.is_soft
                else self.if_kept(at, self.weight_of(self.class_at(at)))
            )

        return summed((), self.positions, term)() if reduction == "mean" else self.number(1)

    def expectation(self, value: Callable[[Sequence[Expr], Expr], Expr]) -> Tensor:
        """At each position, the weighted `value(at, c)` averaged over the smoothed target."""

        def term(*index: Expr) -> Expr:
            return self.weight_of(index[-1]) * value(index[:-1], index[-1])

        def soft_term(*index: Expr) -> Expr:
            at, c = index[:-1], index[-1]
            share = self.share(at, c) * self.number(1 - self.smoothing) + self.even_share
            return share * self.weight_of(c) * value(at, c)

        if self.is_soft:
            return summed(self.positions, [self.classes], soft_term)
        own = te.compute(self.positions, lambda *at: term(*at, self.class_at(at)))
        if not self.smoothing:
            return own
        every, rest = summed(own.shape, [self.classes], term), self.number(1 - self.smoothing)
        return te.compute(own.shape, lambda *at: rest * own(*at) + self.even_share * every(*at))


def _clamped(index: Expr, last: Expr) -> Expr:
    return tirx.Min(tirx.Max(index.astype("int64"), tirx.const(0, "int64")), last)


def _class_axis(input: Tensor) -> int:
    return min(len(input.shape) - 1, 1)


def _log_softmax(x: Tensor, axis: int) -> Tensor:
    """TOPI's, on widened logits."""
    return topi.nn.log_softmax(te.compute(x.shape, lambda *index: wide(x, index)), axis)


def _rounded(values: Tensor, like: Tensor) -> Tensor:
    return te.compute(values.shape, lambda *index: values(*index).astype(like.dtype))
