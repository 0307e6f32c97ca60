from torch import Tensor
from torch.nn import functional

from conformance.forms.pytorch._autograd import gradient


def kl_div_grad(
    grad_output: Tensor, input: Tensor, target: Tensor, *, reduction: str, log_target: bool
) -> Tensor:
    def forward(x: Tensor) -> Tensor:
        return functional.kl_div(x, target, reduction=reduction, log_target=log_target)

    return gradient(forward, input, grad_output)


def bce_with_logits_grad(
    grad_output: Tensor,
    input: Tensor,
    target: Tensor,
    weight: Tensor | None,
    pos_weight: Tensor | None,
    *,
    reduction: str,
) -> Tensor:
    def forward(x: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(
            x, target, weight, reduction=reduction, pos_weight=pos_weight
        )

    return gradient(forward, input, grad_output)
