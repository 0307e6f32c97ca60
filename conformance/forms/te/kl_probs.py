from tvm import te, tirx

from conformance.forms.te._expressions import (
    Expr,
    Tensor,
    elementwise,
    loss,
    number,
    product,
    summed,
    wide,
)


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
