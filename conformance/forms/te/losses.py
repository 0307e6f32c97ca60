from tvm import te, tirx

from conformance.forms.te._expressions import Expr, Tensor, loss, number, softplus, wide


def kl_div(input: Tensor, target: Tensor, *, reduction: str, log_target: bool) -> Tensor:
    def term(*index: Expr) -> Expr:
        x, t = wide(input, index), wide(target, index)
        if log_target:
            return te.exp(t) * (t - x)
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
