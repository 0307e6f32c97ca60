from tvm import te

from conformance.forms.te._expressions import (
    Expr,
    Tensor,
    dtype_of,
    elementwise,
    number,
    product,
    wide,
)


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
