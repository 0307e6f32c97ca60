import math

from tvm import te, tirx

from conformance.ops.forms.te_expressions import (
    Expr,
    Tensor,
    dtype_of,
    elementwise,
    loss,
    number,
    product,
    softplus,
    summed,
    wide,
)


def kl_div(input: Tensor, target: Tensor, *, reduction: str, log_target: bool) -> Tensor:
    def term(*index: Expr) -> Expr:
        x, t = wide(input, index), wide(target, index)
        if log_target:
            return tirx.Select(t == number(-math.inf, t), number(0, t), te.exp(t) * (t - x))
        return tirx.Select(t == number(0, t), number(0, t), t * (te.log(t) - x))

    return loss(input, term, reduction)


def bce_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None,
    pos_weight: Tensor | None,
    *,
    reduction: str,
) -> Tensor:
    def term(*index: Expr) -> Expr:
        x, t = wide(input, index), wide(target, index)
        positive = t if pos_weight is None else t * wide(pos_weight, index)
        value = positive * softplus(-x) + (number(1, t) - t) * softplus(x)
        return value if weight is None else value * wide(weight, index)

    return loss(input, term, reduction)


def kl_div_grad(
    grad_output: Tensor, input: Tensor, target: Tensor, *, reduction: str, log_target: bool
) -> Tensor:
    def element(*index: Expr) -> Expr:
        t = wide(target, index)
        slope = -(te.exp(t) if log_target else t)
        return slope * _upstream(grad_output, input, index, reduction)

    return elementwise(input, element)


def bce_with_logits_grad(
    grad_output: Tensor,
    input: Tensor,
    target: Tensor,
    weight: Tensor | None,
    pos_weight: Tensor | None,
    *,
    reduction: str,
) -> Tensor:
    def element(*index: Expr) -> Expr:
        x, t = wide(input, index), wide(target, index)
        positive = t if pos_weight is None else t * wide(pos_weight, index)
        slope = (number(1, t) - t) * te.sigmoid(x) - positive * te.sigmoid(-x)
        value = slope * _upstream(grad_output, input, index, reduction)
        return value if weight is None else value * wide(weight, index)

    return elementwise(input, element)


def _upstream(grad_output: Tensor, like: Tensor, index: tuple[Expr, ...], reduction: str) -> Expr:
    """The share of grad_output that reaches one term."""
    g = wide(grad_output, index)
    if reduction in ("none", "sum"):
        return g
    return g / product(like.shape if reduction == "mean" else like.shape[:1]).astype(dtype_of(g))


def kl_div_probs(input: Tensor, target: Tensor, *, reduction: str) -> Tensor:
    def term(*index: Expr) -> Expr:
        x, t = wide(input, index), wide(target, index)
        return tirx.Select(t == number(0, t), number(0, t), t * (te.log(t) - te.log(x)))

    if reduction != "batchmean":
        return loss(input, term, reduction)
    rows, row = input.shape[:1], input.shape[1:]
    total = summed(rows, row, term)
    count = product(row).astype(total.dtype)
    return te.compute(rows, lambda *index: (total(*index) / count).astype(input.dtype))


def kl_div_probs_grad(grad_output: Tensor, input: Tensor, target: Tensor) -> Tensor:
    def element(*index: Expr) -> Expr:
        g, x, t = (wide(tensor, index) for tensor in (grad_output, input, target))
        return tirx.Select(t == number(0, t), number(0, t), -g * (t / x))

    return elementwise(input, element)


def l1_loss(input: Tensor, target: Tensor, weight: Tensor | None, *, reduction: str) -> Tensor:
    def term(*index: Expr) -> Expr:
        distance = te.abs(wide(input, index) - wide(target, index))
        return distance if weight is None else distance * wide(weight, index)

    if weight is None or reduction != "mean":
        return loss(input, term, reduction)
    total, mass = (summed((), input.shape, each) for each in (term, lambda *at: wide(weight, at)))
    return te.compute((), lambda: (total() / mass()).astype(input.dtype))


def l1_loss_grad(grad_output: Tensor, input: Tensor, target: Tensor, *, tie: str) -> Tensor:
    def element(*index: Expr) -> Expr:
        g, x, t = (wide(tensor, index) for tensor in (grad_output, input, target))
        tied = g if tie == "positive" else number(0, g)
        return tirx.Select(x > t, g, tirx.Select(x < t, -g, tied))

    return elementwise(input, element)
