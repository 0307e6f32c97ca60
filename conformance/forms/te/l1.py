from tvm import te, tirx

from conformance.forms.te._expressions import Expr, Tensor, elementwise, loss, number, wide


def l1_loss(input: Tensor, target: Tensor, *, reduction: str) -> Tensor:
    return loss(input, lambda *index: te.abs(wide(input, index) - wide(target, index)), reduction)


def l1_loss_grad(grad_output: Tensor, input: Tensor, target: Tensor, *, tie: str) -> Tensor:
    def element(*index: Expr) -> Expr:
        g, x, t = (wide(tensor, index) for tensor in (grad_output, input, target))
        tied = g if tie == "positive" else number(0, g)
        return tirx.Select(x > t, g, tirx.Select(x < t, -g, tied))

    return elementwise(input, element)
