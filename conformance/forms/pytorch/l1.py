import torch
from torch import Tensor
from torch.nn import functional

from conformance.forms.pytorch._autograd import gradient


def l1_loss(input: Tensor, target: Tensor, *, reduction: str) -> Tensor:
    return functional.l1_loss(input, target, reduction=reduction)


def l1_loss_grad(grad_output: Tensor, input: Tensor, target: Tensor, *, tie: str) -> Tensor:
    def forward(x: Tensor) -> Tensor:
        if tie == "zero":
            return functional.l1_loss(x, target, reduction="none")
        difference = x - target
        return torch.where(difference >= 0, difference, -difference)

    return gradient(forward, input, grad_output)
